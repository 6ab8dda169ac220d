//! Diagnostics of the fit: angles between components, demixing indices, the choice of λ, and EM's objective.

use std::cmp::Ordering;

use itertools::Itertools;
use ndarray::Array2;
use unbraid_core::text::format_number;

use crate::{
    panels::training::draw_objective_curve,
    plot::{
        Axes, Axis, Heatmap, Rect, Style, SvgCanvas,
        color::{BLUE, FOREGROUND, GRAY, RED},
        compute_jitter,
    },
    state::DpcaState,
};

const MAX_HEATMAP_COMPONENT_COUNT: usize = 20;

/// Draws encoder dot products above the diagonal, and correlations below it. Returns `None` for a single component.
pub fn draw_angles_and_correlations(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let view = &dpca.view;
    let component_count = view.encoder_dot_products.nrows().min(MAX_HEATMAP_COMPONENT_COUNT);
    if component_count < 2 {
        return None;
    }
    let values = Array2::from_shape_fn([component_count; 2], |(row, column)| match row.cmp(&column) {
        Ordering::Less => view.encoder_dot_products[[row, column]],
        Ordering::Equal => 0.0,
        Ordering::Greater => view.correlations[[row, column]],
    });
    let labels = (1..=component_count).map(|component_number| component_number.to_string()).collect_vec();
    let marked_cells =
        view.non_orthogonal_pairs.iter().copied().filter(|&[_, column]| column < component_count).collect_vec();
    let heatmap = Heatmap {
        values: values.view(),
        row_labels: &labels,
        column_labels: &labels,
        x_label: "component",
        color_bar_label: "",
        max_magnitude: 1.0,
        marked_cells: &marked_cells,
    };
    let Rect { left, top, width, height } = heatmap.draw(canvas);
    canvas.draw_path(&format!("M{left} {top}l{width} {height}"), &Style::new_reference_line());
    Some(())
}

/// Draws the demixing indices of features, principal components and demixed components, and the mean of each.
pub fn draw_demixing_indices(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let categories = [("single features", GRAY), ("PCA", BLUE), ("dPCA", RED)];
    let x_axis = Axis::from_range("demixing index", [0.0, 1.02]);
    let mut axes = Axes::new(canvas, 220.0, x_axis, Axis::from_categories(categories.map(|(label, _)| label)));
    for (row, ((label, color), values)) in categories.into_iter().zip(&dpca.view.demixing_indices).enumerate() {
        if values.is_empty() {
            continue;
        }
        let y = row as f64;
        let points = values.iter().enumerate().map(|(index, &value)| [value, y + 0.6 * compute_jitter(index)]);
        let diameter = if values.len() > 100 { 3.0 } else { 6.0 };
        axes.draw_dots(points, &Style::new(color).with_width(diameter).with_opacity(0.75));
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let mean_line = [-0.4, 0.0, 0.4].map(|y_offset| [mean, y + y_offset]);
        axes.draw_curve(&mean_line, &Style::new(FOREGROUND), |_| format!("{label}: mean {mean:.2}"));
    }
    Some(())
}

/// Plots the cross-validated error against λ. Returns `None` unless cross-validation selected λ.
pub fn draw_lambda_curve(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let result = &dpca.view.result;
    let selected_index = result.lambda_curve.iter().position(|&[lambda, _]| lambda == result.lambda)?;
    let points = result.lambda_curve.iter().map(|&[lambda, error]| [lambda.log10(), error]).collect_vec();
    let x_axis = Axis::from_values("λ", points.iter().map(|&[x, _]| x)).with_logarithmic_ticks();
    let y_axis = Axis::from_values("cross-validated error", points.iter().map(|&[_, y]| y));
    let mut axes = Axes::new(canvas, 220.0, x_axis, y_axis);
    axes.draw_curve(&points, &Style::new(BLUE), |[log_lambda, error]| {
        format!("λ {}: {error:.4}", format_number(10f64.powf(log_lambda)))
    });
    axes.draw_circle(points[selected_index], 5.0, &Style::new(FOREGROUND));
    Some(())
}

/// Plots the objective of probabilistic dPCA. Returns `None` for a fit without EM.
pub fn draw_log_posterior(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    draw_objective_curve(canvas, "log posterior", &dpca.view.result.objective_curve)
}
