//! A scatter plot of the rows of a `PlotSample`, colored by a factor or by a continuous value.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2};
use unbraid_api::{factor::Factor, views::PlotSample};
use unbraid_core::{text::format_number, training::Split};

use super::{
    axes::Axes,
    axis::Axis,
    color::{FOREGROUND, GRAY, get_categorical_color, get_sequential_color},
    geometry::get_point,
    overlay::Overlay,
    style::Style,
    svg::SvgCanvas,
};

/// The number of colors into which continuous values are quantized.
const COLOR_BIN_COUNT: usize = 16;
/// The levels of a factor are interleaved in this many layers, so that the last level does not occlude the others.
const FACTOR_LAYER_COUNT: usize = 4;

#[derive(Clone, Copy)]
pub enum ColorBy<'a> {
    /// With `None`, all rows have the same color.
    Factor(Option<&'a Factor>),
    Values {
        label: &'a str,
        values: &'a [f32],
    },
    /// As `Values`, with the values of the darkest and the lightest color, in either order.
    Range {
        label: &'a str,
        values: &'a [f32],
        range: [f64; 2],
    },
}

pub struct ScatterPlot<'a> {
    pub sample: &'a PlotSample,
    /// Shape `[row_count, 2]`, for the first `row_count` rows of `sample`.
    pub coordinates: ArrayView2<'a, f32>,
    pub axis_labels: [String; 2],
    pub color_by: ColorBy<'a>,
    /// Shape `[arrow_count, 4]`, with the columns x, y, dx and dy.
    pub arrows: Option<&'a Array2<f32>>,
}

impl ScatterPlot<'_> {
    /// Draws the legend and the plot in new rows of `canvas`.
    pub fn draw(&self, canvas: &mut SvgCanvas) {
        self.draw_with_overlay(canvas, None);
    }

    /// As [`Self::draw`], with the rows of any `overlay` on top.
    pub fn draw_with_overlay(&self, canvas: &mut SvgCanvas, overlay: Option<Overlay>) {
        let Self { sample, coordinates, color_by, arrows, .. } = *self;
        let row_count = coordinates.nrows().min(sample.row_names.len());
        let row_styles = match color_by {
            ColorBy::Factor(None) => RowStyles::new_uniform(row_count),
            ColorBy::Factor(Some(factor)) => {
                canvas.draw_factor_legend(factor);
                RowStyles::from_factor(factor)
            }
            ColorBy::Values { label, values } => {
                let color_by = ColorBy::Range { label, values, range: compute_color_range(values) };
                let plot = Self { color_by, axis_labels: self.axis_labels.clone(), ..*self };
                return plot.draw_with_overlay(canvas, overlay);
            }
            ColorBy::Range { label, values, range } => {
                canvas
                    .draw_color_bar(label, range.map(format_number), &|fraction| (get_sequential_color(fraction), 1.0));
                RowStyles::from_values(values, range)
            }
        };
        let (held_out_rows, fit_rows): (Vec<_>, Vec<_>) =
            (0..row_count).partition(|&row| sample.splits[row] == Split::HeldOut);
        if !held_out_rows.is_empty() {
            canvas.draw_legend([("Held out (with a rim)".into(), Style::new(FOREGROUND).with_dot_marker())]);
        }
        let color_factor = if let ColorBy::Factor(factor) = color_by { factor } else { None };
        overlay.inspect(|overlay| overlay.draw_legend(canvas, color_factor));

        let [x_axis, y_axis] = [0, 1].map(|column| {
            let overlay_values = overlay.iter().flat_map(|overlay| overlay.coordinates.column(column));
            let values = coordinates.column(column).into_iter().chain(overlay_values);
            Axis::from_values(&self.axis_labels[column], values.map(|&value| value.into()))
        });
        let height = (0.8 * canvas.width()).clamp(260.0, 400.0);
        let mut axes = Axes::new(canvas, height, x_axis, y_axis);
        let diameter = (200.0 / (row_count as f64).sqrt()).clamp(3.2, 7.0).round();
        let layer_count = if matches!(color_by, ColorBy::Factor(_)) { FACTOR_LAYER_COUNT } else { 1 };
        let opacity = if overlay.is_some() { 0.35 } else { 0.8 };
        for layer_rows in fit_rows.chunks(fit_rows.len().div_ceil(layer_count).max(1)) {
            self.draw_layer(&mut axes, layer_rows, &row_styles, diameter, opacity);
        }
        let outline_style = Style::new(FOREGROUND).with_width(diameter + 2.0);
        axes.draw_dots(held_out_rows.iter().map(|&row| get_point(coordinates, row)), &outline_style);
        self.draw_layer(&mut axes, &held_out_rows, &row_styles, diameter, 1.0);
        overlay.inspect(|overlay| overlay.draw_markers(&mut axes, color_factor));

        for arrow in arrows.iter().flat_map(|arrows| arrows.outer_iter()) {
            let [x, y, dx, dy] = [0, 1, 2, 3].map(|column| f64::from(arrow[column]));
            axes.draw_arrow([x, y], [x + dx, y + dy], &Style::new(FOREGROUND).with_width(1.3));
        }
        for row in 0..row_count {
            let highlight_key = row_styles.get_style(row).map_or("", |style| &style.highlight_key);
            axes.add_hit_target(get_point(coordinates, row), self.format_tooltip(row), highlight_key);
        }
    }

    /// Draws `rows` as one path for each style. A row without a level is gray.
    fn draw_layer(&self, axes: &mut Axes, rows: &[usize], row_styles: &RowStyles, diameter: f64, opacity: f64) {
        let get_style_index = |&row: &usize| row_styles.get_style_index(row);
        let sorted_rows = rows.iter().copied().sorted_by_key(get_style_index).collect_vec();
        for path_rows in sorted_rows.chunk_by(|left, right| get_style_index(left) == get_style_index(right)) {
            let style = row_styles.get_style(path_rows[0]).cloned().unwrap_or_else(|| Style::new(GRAY));
            let points = path_rows.iter().map(|&row| get_point(self.coordinates, row));
            axes.draw_dots(points, &style.with_width(diameter).with_opacity(opacity));
        }
    }

    /// Returns the name of `row` and its level in each selected factor.
    fn format_tooltip(&self, row: usize) -> String {
        let mut tooltip = self.sample.row_names[row].clone();
        for level in self.sample.selected_factors().iter().filter_map(|factor| factor.get_label(row)) {
            tooltip.extend([" · ", level]);
        }
        tooltip
    }
}

/// A palette, and each row's index into it.
struct RowStyles {
    palette: Vec<Style>,
    style_indices: Vec<Option<usize>>,
}

impl RowStyles {
    fn new_uniform(row_count: usize) -> Self {
        Self { palette: vec![Style::new(get_categorical_color(0))], style_indices: vec![Some(0); row_count] }
    }

    fn from_factor(factor: &Factor) -> Self {
        Self {
            palette: (0..factor.levels.len()).map(|level_index| Style::from_level(factor, level_index)).collect(),
            style_indices: factor.iter_codes().collect(),
        }
    }

    fn from_values(values: &[f32], [min, max]: [f64; 2]) -> Self {
        let max_bin = COLOR_BIN_COUNT - 1;
        let get_bin = |value: f64| (((value - min) / (max - min) * COLOR_BIN_COUNT as f64) as usize).min(max_bin);
        Self {
            palette: (0..=max_bin).map(|bin| Style::new(get_sequential_color(bin as f64 / max_bin as f64))).collect(),
            style_indices: values.iter().map(|&value| Some(get_bin(value.into()))).collect(),
        }
    }

    fn get_style_index(&self, row: usize) -> Option<usize> {
        *self.style_indices.get(row)?
    }

    fn get_style(&self, row: usize) -> Option<&Style> {
        Some(&self.palette[self.get_style_index(row)?])
    }
}

/// Returns the 1st and 99th percentiles of `values`, so that outliers do not compress the color scale. If the two are
/// equal, the upper limit is the maximum.
fn compute_color_range(values: &[f32]) -> [f64; 2] {
    let sorted_values = values.iter().map(|&value| f64::from(value)).sorted_by(f64::total_cmp).collect_vec();
    let get_value = |rank: usize| sorted_values.get(rank).copied().unwrap_or_default();
    let max_rank = sorted_values.len().saturating_sub(1);
    let lower_limit = get_value(sorted_values.len() / 100);
    let upper_limit = get_value(max_rank - max_rank / 100);
    [lower_limit, if upper_limit > lower_limit { upper_limit } else { get_value(max_rank) }]
}
