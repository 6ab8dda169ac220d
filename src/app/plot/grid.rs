//! The layout and the labels of a matrix of cells, which heatmaps and dot plots share.

use super::{
    geometry::{Point, Rect},
    svg::{SvgCanvas, TextAnchor, TextStyle},
    text::{measure_max_width, truncate_middle},
};

const MAX_VERTICAL_LABEL_LENGTH: f64 = 150.0;
/// The distance between vertical labels that keeps them apart, in pixels.
const MIN_VERTICAL_LABEL_SPACING: f64 = 11.0;

pub(super) struct GridLabels<'a> {
    pub row_labels: &'a [String],
    pub column_labels: &'a [String],
    pub x_label: &'a str,
    /// Whether column labels that are wider than a cell are rotated. Otherwise some are omitted.
    pub has_named_columns: bool,
}

pub(super) struct Grid {
    pub area: Rect,
    pub cell_width: f64,
    pub cell_height: f64,
}

impl Grid {
    /// Draws `labels` in a new row of `canvas`, around an empty area for the cells.
    pub fn new(canvas: &mut SvgCanvas, labels: &GridLabels, max_cell_width: f64) -> Self {
        let GridLabels { row_labels, column_labels, x_label, has_named_columns } = *labels;
        let left = measure_max_width(row_labels).min(0.4 * canvas.width()) + 8.0;
        let cell_width = ((canvas.width() - left - 10.0) / column_labels.len().max(1) as f64).min(max_cell_width);
        let cell_height = (400.0 / row_labels.len() as f64).clamp(14.0, 24.0);
        let (width, height) = (cell_width * column_labels.len() as f64, cell_height * row_labels.len() as f64);
        let label_width = measure_max_width(column_labels);
        let is_rotated = has_named_columns && label_width + 8.0 > cell_width;
        let label_height = if is_rotated { label_width.min(MAX_VERTICAL_LABEL_LENGTH) + 8.0 } else { 18.0 };
        let area = Rect { left, top: canvas.allocate_row(height + label_height + 22.0), width, height };
        let grid = Self { area, cell_width, cell_height };

        for (row, label) in row_labels.iter().enumerate() {
            let [_, y] = grid.get_center([row, 0]);
            canvas.draw_text([left - 6.0, y], TextAnchor::End, &truncate_middle(label, left - 8.0), TextStyle::Normal);
        }
        let label_spacing = if is_rotated { MIN_VERTICAL_LABEL_SPACING } else { label_width + 8.0 };
        let label_stride = (label_spacing / cell_width).ceil().max(1.0) as usize;
        for (column, label) in column_labels.iter().enumerate().step_by(label_stride) {
            let [x, _] = grid.get_center([0, column]);
            if is_rotated {
                let label = truncate_middle(label, MAX_VERTICAL_LABEL_LENGTH);
                canvas.draw_text([-area.bottom() - 5.0, x], TextAnchor::End, &label, TextStyle::Rotated);
            } else {
                canvas.draw_text([x, area.bottom() + 10.0], TextAnchor::Middle, label, TextStyle::TickLabel);
            }
        }
        let x_label_position = [left + width / 2.0, area.bottom() + label_height + 10.0];
        canvas.draw_text(x_label_position, TextAnchor::Middle, x_label, TextStyle::Normal);
        grid
    }

    pub fn get_center(&self, [row, column]: [usize; 2]) -> Point {
        [
            self.area.left + self.cell_width * (column as f64 + 0.5),
            self.area.top + self.cell_height * (row as f64 + 0.5),
        ]
    }
}
