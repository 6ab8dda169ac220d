//! The layout and styles of dPCA's conditions.
//!
//! With a time axis, a condition is a line: the first factor selects its color, and the remaining factors select its
//! dash pattern. Without one, a condition is a dot: the first factor selects its row, and the second selects its color.

use itertools::Itertools;
use unbraid_api::{factor::Factor, views::DpcaView};
use unbraid_core::text::format_number;

use crate::{
    plot::{Axes, Axis, Point, Rect, Style, SvgCanvas, color::FOREGROUND},
    state::DpcaState,
};

/// The maximum number of subplots in a row of a figure.
pub const MAX_COLUMN_COUNT: usize = 3;
const MIN_SUBPLOT_WIDTH: f64 = 250.0;
/// Time series are subsampled so that the lines of one subplot have about this many points in total.
const MAX_POINT_COUNT: usize = 4_000;

pub struct ConditionStyles<'a> {
    view: &'a DpcaView,
    /// The index in `view.factor_names` of the factor that selects the color.
    color_factor_index: usize,
    color_factor: Option<&'a Factor>,
    /// The levels of the first factor.
    primary_levels: Vec<&'a String>,
    /// The level combinations of the remaining factors.
    secondary_combinations: Vec<&'a [String]>,
}

impl<'a> ConditionStyles<'a> {
    pub fn new(dpca: &'a DpcaState) -> Self {
        let view = &dpca.view;
        let conditions = &view.result.conditions;
        let color_factor_index = usize::from(view.bin_times.is_empty() && view.factor_names.len() > 1);
        let color_factor_name = view.factor_names.get(color_factor_index);
        Self {
            view,
            color_factor_index,
            color_factor: dpca.plot_sample.factors.iter().find(|factor| Some(&factor.name) == color_factor_name),
            primary_levels: conditions.iter().filter_map(|levels| levels.first()).dedup().collect(),
            secondary_combinations: conditions.iter().filter_map(|levels| levels.get(1..)).unique().collect(),
        }
    }

    pub fn has_time_axis(&self) -> bool {
        !self.view.bin_times.is_empty()
    }

    pub fn format_name(&self, condition_index: usize) -> String {
        let result = &self.view.result;
        let suffix = if result.is_imputed[condition_index] { " (filled in)" } else { "" };
        format!("{}{suffix}", result.conditions[condition_index].join(", "))
    }

    fn find_level_style(&self, level: &str) -> Option<Style> {
        let factor = self.color_factor?;
        Some(Style::from_level(factor, factor.levels.iter().position(|candidate| candidate == level)?))
    }

    pub fn get_style(&self, condition_index: usize) -> Style {
        let result = &self.view.result;
        let style = result.conditions[condition_index]
            .get(self.color_factor_index)
            .and_then(|level| self.find_level_style(level))
            .unwrap_or_else(|| Style::new(FOREGROUND))
            .with_width(1.6);
        if !self.has_time_axis() {
            return style;
        }
        let style = style.with_dash_pattern(condition_index % self.secondary_combinations.len().max(1));
        if result.is_imputed[condition_index] { to_background_line(style) } else { style }
    }

    pub fn draw_legend(&self, canvas: &mut SvgCanvas) {
        let result = &self.view.result;
        let color_levels = result.conditions.iter().filter_map(|levels| levels.get(self.color_factor_index)).unique();
        let mut entries = color_levels
            .filter_map(|level| Some((level.clone(), self.find_level_style(level)?.with_dot_marker())))
            .collect_vec();
        if self.has_time_axis() && self.secondary_combinations.len() > 1 {
            entries.extend(self.secondary_combinations.iter().enumerate().map(|(combination_index, levels)| {
                (levels.join(", "), Style::new(FOREGROUND).with_dash_pattern(combination_index))
            }));
        }
        if result.is_imputed.contains(&true) {
            entries.push(if self.has_time_axis() {
                ("filled in".into(), to_background_line(Style::new(FOREGROUND)))
            } else {
                ("○ filled in".into(), Style::new_invisible_marker())
            });
        }
        canvas.draw_legend(entries);
    }

    /// Returns the height of a subplot, in pixels.
    pub fn subplot_height(&self) -> f64 {
        if self.has_time_axis() { 190.0 } else { 56.0 + 17.0 * self.primary_levels.len().clamp(4, 40) as f64 }
    }

    /// Extends `canvas` by a grid of `subplot_count` subplots, and returns their bounds.
    pub fn allocate_subplots(&self, canvas: &mut SvgCanvas, subplot_count: usize) -> Vec<Rect> {
        canvas.allocate_grid(subplot_count, MAX_COLUMN_COUNT, MIN_SUBPLOT_WIDTH, self.subplot_height())
    }

    /// Returns the x axis and the y axis of a subplot that covers the projected `values`.
    pub fn create_axes(&self, values: impl IntoIterator<Item = f64>) -> [Axis; 2] {
        let value_axis = Axis::from_values("projection", values);
        match self.view.bin_times[..] {
            [start_time, .., end_time] => [Axis::from_range("time", [start_time, end_time]), value_axis],
            _ => [value_axis, Axis::from_categories(&self.primary_levels)],
        }
    }

    /// Returns the y coordinate of a condition without a time axis. Conditions in one row have different offsets.
    pub fn get_y_coordinate(&self, condition_index: usize) -> f64 {
        let combination_count = self.secondary_combinations.len().max(1);
        let (row, combination_index) = (condition_index / combination_count, condition_index % combination_count);
        row as f64 + 0.5 * ((combination_index as f64 + 0.5) / combination_count as f64 - 0.5)
    }

    /// Pairs `values` with the bin times, and subsamples them to no fewer than 25 points.
    pub fn to_time_series(&self, values: impl IntoIterator<Item = f64>) -> Vec<Point> {
        let bin_times = &self.view.bin_times;
        let point_count = bin_times.len() * self.view.result.conditions.len();
        let stride = point_count.div_ceil(MAX_POINT_COUNT).min(bin_times.len() / 25).max(1);
        bin_times.iter().zip(values).step_by(stride).map(|(&time, value)| [time, value]).collect()
    }

    /// Draws `projection`, which has shape `[condition_count, bin_count]`.
    pub fn draw_projection(&self, axes: &mut Axes, projection: &[Vec<f64>]) {
        for (condition_index, values) in projection.iter().enumerate() {
            let (style, name) = (self.get_style(condition_index), self.format_name(condition_index));
            if self.has_time_axis() {
                axes.draw_curve(&self.to_time_series(values.iter().copied()), &style, |[time, value]| {
                    format!("{name} at {}: {}", format_number(time), format_number(value))
                });
                continue;
            }
            let point = [values[0], self.get_y_coordinate(condition_index)];
            axes.add_hit_target(point, format!("{name}: {}", format_number(values[0])), &style.highlight_key);
            if self.view.result.is_imputed[condition_index] {
                axes.draw_circle(point, 3.5, &style);
            } else {
                axes.draw_dots([point], &style.with_width(8.0));
            }
        }
    }
}

/// Makes `style` wide and translucent, so that it does not compete with the normal lines of a plot.
pub fn to_background_line(style: Style) -> Style {
    style.with_width(3.0).with_opacity(0.3)
}
