//! The stroke and fill of a mark.

use unbraid_api::factor::Factor;

use super::color::{FOREGROUND, get_level_color};

/// Separates the group from the member in a highlight key. It is U+2063 INVISIBLE SEPARATOR, which names do not contain.
pub const KEY_SEPARATOR: char = '\u{2063}';

const DASH_PATTERNS: [&str; 5] = ["", "5 4", "1 4", "9 4 1 4", "12 5"];

#[derive(Clone)]
pub struct Style {
    pub color: String,
    /// The stroke width or the dot diameter, in pixels.
    pub width: f64,
    pub opacity: f64,
    /// The value of `stroke-dasharray`. It is empty for a solid line.
    pub dash_pattern: &'static str,
    /// A group and a member, such as a factor and a level. Hovering over a mark dims the group's other members.
    pub highlight_key: String,
    pub is_filled: bool,
}

impl Style {
    pub fn new(color: impl Into<String>) -> Self {
        Self {
            color: color.into(),
            width: 1.8,
            opacity: 1.0,
            dash_pattern: "",
            highlight_key: String::new(),
            is_filled: false,
        }
    }

    /// Returns the style of level `level_index` of `factor`.
    pub fn from_level(factor: &Factor, level_index: usize) -> Self {
        Self::new(get_level_color(&factor.levels, level_index))
            .with_highlight_key(&factor.name, &factor.levels[level_index])
    }

    /// Returns the style of a reference line, such as the chance level.
    pub fn new_reference_line() -> Self {
        Self::new(FOREGROUND).with_width(1.0).with_opacity(0.6).with_dash_pattern(1)
    }

    /// Returns the style of a legend entry that has a label and no visible marker.
    pub fn new_invisible_marker() -> Self {
        Self::new("none").with_dot_marker()
    }

    pub fn with_highlight_key(self, group: &str, member: &str) -> Self {
        Self { highlight_key: format!("{group}{KEY_SEPARATOR}{member}"), ..self }
    }

    pub fn with_width(self, width: f64) -> Self {
        Self { width, ..self }
    }

    /// Sets the width at which a legend draws a dot instead of a line.
    pub fn with_dot_marker(self) -> Self {
        self.with_width(9.0)
    }

    pub fn with_opacity(self, opacity: f64) -> Self {
        Self { opacity, ..self }
    }

    /// Selects a dash pattern. Pattern 0 is a solid line, and the patterns repeat.
    pub fn with_dash_pattern(self, pattern_index: usize) -> Self {
        Self { dash_pattern: DASH_PATTERNS[pattern_index % DASH_PATTERNS.len()], ..self }
    }

    /// Fills the path and removes its stroke.
    pub fn with_fill(self) -> Self {
        Self { is_filled: true, width: 0.0, ..self }
    }
}
