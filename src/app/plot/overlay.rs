//! The rows of another file, drawn over a scatter plot of the training rows.

use itertools::Itertools;
use ndarray::ArrayView2;
use unbraid_api::{apply::AppliedSample, factor::Factor};

use super::{
    axes::Axes,
    color::{FOREGROUND, GRAY, get_categorical_color},
    geometry::get_point,
    style::Style,
    svg::SvgCanvas,
};

/// Path data relative to the center of a marker, in pixels.
const DIAMOND_PATH: &str = "m0-4 4 4-4 4-4-4z";
const CROSS_PATH: &str = "m-3.5-3.5 7 7m0-7-7 7";
const SMALL_DIAMOND_PATH: &str = "m0-2.5 2.5 2.5-2.5 2.5-2.5-2.5z";
/// With more rows the diamonds are small, so that they cover less of the training rows.
const MAX_LARGE_MARKER_COUNT: usize = 300;

#[derive(Clone, Copy)]
pub struct Overlay<'a> {
    pub sample: &'a AppliedSample,
    /// Shape `[row_count, 2]`, for the rows of `sample`.
    pub coordinates: ArrayView2<'a, f32>,
}

impl Overlay<'_> {
    /// Returns the factor that colors the rows: the one named like `training_factor`, or else the first.
    fn select_factor(&self, training_factor: Option<&Factor>) -> Option<&Factor> {
        let (factors, name) = (&self.sample.factors, training_factor.map(|factor| &factor.name));
        factors.iter().find(|factor| Some(&factor.name) == name).or(factors.first())
    }

    /// Draws the meaning of the markers, and the levels that the legend of `training_factor` lacks.
    pub(super) fn draw_legend(&self, canvas: &mut SvgCanvas, training_factor: Option<&Factor>) {
        let mut entries = ["◆ Other file", "✕ Other file, flagged"]
            .map(|label| (label.into(), Style::new_invisible_marker()))
            .to_vec();
        if let Some(factor) = self.select_factor(training_factor) {
            let shown_levels = training_factor.map(Factor::count_rows_by_level).unwrap_or_default();
            let (levels, styles) = (factor.count_rows_by_level(), list_level_styles(factor, training_factor));
            let level_entries = factor.levels.iter().cloned().zip(styles.into_iter().map(Style::with_dot_marker));
            entries.extend(
                level_entries.filter(|(level, _)| levels.contains_key(level) && !shown_levels.contains_key(level)),
            );
        }
        canvas.draw_legend(entries);
    }

    /// Draws each row as a diamond, or as a cross if it is flagged.
    pub(super) fn draw_markers(&self, axes: &mut Axes, training_factor: Option<&Factor>) {
        let (sample, factor) = (self.sample, self.select_factor(training_factor));
        let level_styles = factor.map(|factor| list_level_styles(factor, training_factor)).unwrap_or_default();
        let diamond_path =
            if sample.row_names.len() > MAX_LARGE_MARKER_COUNT { SMALL_DIAMOND_PATH } else { DIAMOND_PATH };
        let training_levels = training_factor.map(Factor::count_rows_by_level).unwrap_or_default();
        // Flagged rows are drawn last, and those of a level that the training rows lack just before them.
        let get_key = |&row: &usize| {
            let label = factor.and_then(|factor| factor.get_label(row));
            let is_new_level = label.is_some_and(|label| !training_levels.contains_key(label));
            (sample.is_flagged[row], is_new_level, factor.and_then(|factor| factor.get_level(row)))
        };
        let rows = (0..sample.row_names.len()).sorted_by_key(get_key).collect_vec();
        for path_rows in rows.chunk_by(|left, right| get_key(left) == get_key(right)) {
            let (is_flagged, _, level) = get_key(&path_rows[0]);
            let style = level.map_or_else(|| Style::new(GRAY), |level| level_styles[level].clone());
            let points = path_rows.iter().map(|&row| get_point(self.coordinates, row)).collect_vec();
            let outline_style = Style { color: FOREGROUND.into(), ..style.clone() };
            if is_flagged {
                axes.draw_markers(&points, CROSS_PATH, &outline_style.with_width(3.6));
                axes.draw_markers(&points, CROSS_PATH, &style.clone().with_width(1.8));
            } else {
                axes.draw_markers(&points, diamond_path, &outline_style.with_width(1.4));
                axes.draw_markers(&points, diamond_path, &style.clone().with_fill());
            }
            for (&row, point) in path_rows.iter().zip(points) {
                let labels = sample.factors.iter().filter_map(|factor| factor.get_label(row));
                let mut parts = [sample.row_names[row].as_str(), "other file"]
                    .into_iter()
                    .chain(labels)
                    .chain(is_flagged.then_some("flagged"));
                axes.add_hit_target(point, parts.join(" · "), &style.highlight_key);
            }
        }
    }
}

/// A level that `training_factor` also has keeps its style. The others take the colors that follow in the palette.
fn list_level_styles(factor: &Factor, training_factor: Option<&Factor>) -> Vec<Style> {
    let mut color_index = training_factor.map_or(1, |training_factor| training_factor.levels.len());
    let get_style = |level: &String| {
        if let Some(training_factor) = training_factor
            && let Some(level_index) = training_factor.levels.iter().position(|name| name == level)
        {
            return Style::from_level(training_factor, level_index);
        }
        color_index += 1;
        Style::new(get_categorical_color(color_index - 1)).with_highlight_key(&factor.name, level)
    };
    factor.levels.iter().map(get_style).collect()
}
