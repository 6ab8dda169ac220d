//! Color palettes. A level has the same color in every figure, and every color is legible in both themes.

/// The colorblind-safe colors of Okabe and Ito and of Paul Tol, the most distinguishable first.
const CATEGORICAL_PALETTE: [&str; 14] = [
    "#2a7fc1", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7d62c9", "#999933", "#44aa99", "#aa3355",
    "#c9b64a", "#8a6a4f", "#ee8866", "#6b8399",
];
/// A factor with two levels is usually displayed beside another factor, so it has a separate palette.
const BINARY_PALETTE: [&str; 2] = ["#5d7f9e", "#e0523c"];

/// The text color of the current theme.
pub const FOREGROUND: &str = "currentColor";
pub const GRAY: &str = "#969ba3";
pub const RED: &str = "#d6452f";
pub const BLUE: &str = "#2a7fc1";

/// Returns color `index` of the categorical palette, which repeats.
pub fn get_categorical_color(index: usize) -> &'static str {
    CATEGORICAL_PALETTE[index % CATEGORICAL_PALETTE.len()]
}

/// Returns the viridis color at `fraction` in [0, 1], from dark to light. Both ends of viridis are omitted, because
/// each lacks contrast with the background of one theme.
pub fn get_sequential_color(fraction: f64) -> String {
    format!("#{:x}", colorous::VIRIDIS.eval_continuous(0.14 + 0.76 * fraction.clamp(0.0, 1.0)))
}

/// Returns the color of `levels[level_index]`. Levels that all start with a number are ordinal and use the sequential
/// palette, unless they are cluster IDs.
pub fn get_level_color(levels: &[String], level_index: usize) -> String {
    let is_numeric = |level: &String| level.starts_with(|prefix: char| prefix.is_ascii_digit() || prefix == '-');
    let has_cluster_ids = levels.len() > 6
        && levels.iter().all(|level| level.parse::<u32>().is_ok_and(|cluster_id| cluster_id as usize <= levels.len()));
    match levels.len() {
        2 => BINARY_PALETTE[level_index % 2].into(),
        level_count @ 3.. if levels.iter().all(is_numeric) && !has_cluster_ids => {
            get_sequential_color(level_index as f64 / (level_count - 1) as f64)
        }
        _ => get_categorical_color(level_index).into(),
    }
}
