//! A dot plot of genes × levels: a dot's area is the fraction of cells that express the gene, and its color the mean.

use ndarray::ArrayView2;
use unbraid_api::programs::Expression;
use unbraid_core::text::format_number;

use super::{
    color::{FOREGROUND, GRAY, get_sequential_color},
    grid::{Grid, GridLabels},
    style::Style,
    svg::{SvgCanvas, TextAnchor, TextStyle},
};

const MAX_CELL_WIDTH: f64 = 36.0;
const MAX_DIAMETER: f64 = 16.0;
const LEGEND_FRACTIONS: [f64; 3] = [0.25, 0.5, 1.0];

pub struct DotPlot<'a> {
    /// Shape `[gene_names.len(), level_names.len()]`.
    pub expression: ArrayView2<'a, Expression>,
    pub gene_names: &'a [String],
    pub level_names: &'a [String],
    pub x_label: &'a str,
}

impl DotPlot<'_> {
    /// Draws the plot and its legends in new rows of `canvas`.
    pub fn draw(&self, canvas: &mut SvgCanvas) {
        let Self { expression, gene_names, level_names, x_label } = *self;
        let limit_labels = ["0", "highest"].map(String::from);
        canvas.draw_color_bar("mean of the gene", limit_labels, &|fraction| (get_sequential_color(fraction), 1.0));
        let labels =
            GridLabels { row_labels: gene_names, column_labels: level_names, x_label, has_named_columns: true };
        let grid = Grid::new(canvas, &labels, MAX_CELL_WIDTH);
        canvas.draw_rect(grid.area, FOREGROUND, 0.03);
        let max_diameter = MAX_DIAMETER.min(grid.cell_width).min(grid.cell_height);
        let get_diameter = |fraction: f64| (10.0 * max_diameter * fraction.sqrt()).round() / 10.0;

        for (row, gene_expression) in expression.outer_iter().enumerate() {
            let max_mean = gene_expression.iter().map(|entry| f64::from(entry.mean)).fold(1e-30, f64::max);
            for (column, entry) in gene_expression.iter().enumerate() {
                let (fraction, mean) = (f64::from(entry.positive_fraction), f64::from(entry.mean));
                let position @ [x, y] = grid.get_center([row, column]);
                let style = Style::new(get_sequential_color(mean / max_mean)).with_width(get_diameter(fraction));
                canvas.draw_path(&format!("M{x:.1} {y:.1}h0"), &style);
                let (gene, level, mean_text) = (&gene_names[row], &level_names[column], format_number(mean));
                let tooltip = format!("{gene} in {level}: {:.0} % of cells, mean {mean_text}", 100.0 * fraction);
                canvas.add_hit_target(position, tooltip, "");
            }
        }
        let y = canvas.allocate_row(22.0) + 10.0;
        canvas.draw_text([0.0, y], TextAnchor::Start, "cells", TextStyle::Muted);
        for (index, fraction) in LEGEND_FRACTIONS.into_iter().enumerate() {
            let x = 48.0 + 64.0 * index as f64;
            canvas.draw_path(&format!("M{x} {y}h0"), &Style::new(GRAY).with_width(get_diameter(fraction)));
            canvas.draw_text([x + 12.0, y], TextAnchor::Start, &format!("{} %", 100.0 * fraction), TextStyle::Normal);
        }
    }
}
