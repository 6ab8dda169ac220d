//! A heatmap of signed values: red is positive, and blue is negative.

use ndarray::ArrayView2;
use unbraid_core::text::format_number;

use super::{
    color::{BLUE, FOREGROUND, RED},
    geometry::Rect,
    grid::{Grid, GridLabels},
    style::Style,
    svg::{SvgCanvas, TextAnchor, TextStyle},
};

const MAX_OPACITY: f64 = 0.9;
const MAX_CELL_WIDTH: f64 = 64.0;
/// Every point of a cell of this width is within the figure's hit radius of its center.
const MAX_SELECTABLE_CELL_WIDTH: f64 = 48.0;
/// The distance between the hit targets of a row label, in pixels.
const LABEL_TARGET_SPACING: usize = 40;

pub struct Heatmap<'a> {
    /// Shape `[row_labels.len(), column_labels.len()]`.
    pub values: ArrayView2<'a, f64>,
    pub row_labels: &'a [String],
    pub column_labels: &'a [String],
    pub x_label: &'a str,
    pub color_bar_label: &'a str,
    /// The absolute value at which the color saturates.
    pub max_magnitude: f64,
    /// The `[row, column]` of each cell that is marked with an asterisk.
    pub marked_cells: &'a [[usize; 2]],
}

impl Heatmap<'_> {
    /// Draws the heatmap in new rows of `canvas`, and returns the area of its cells.
    pub fn draw(&self, canvas: &mut SvgCanvas) -> Rect {
        self.draw_cells(canvas, None).area
    }

    /// As [`Self::draw`], for columns that have names, and rows that a click selects. A click on a row passes its entry
    /// of `item_indices` to the figure, and the row of `selected_item` is outlined.
    pub fn draw_selectable(&self, canvas: &mut SvgCanvas, item_indices: &[usize], selected_item: Option<usize>) {
        let grid = self.draw_cells(canvas, Some(item_indices));
        for (row, &item_index) in item_indices.iter().enumerate() {
            let [_, y] = grid.get_center([row, 0]);
            for x in (0..grid.area.left as usize).step_by(LABEL_TARGET_SPACING) {
                canvas.add_hit_target([x as f64, y], self.row_labels[row].clone(), "").item_index = Some(item_index);
            }
            if selected_item == Some(item_index) {
                let (top, right, height) = (y - grid.cell_height / 2.0, grid.area.right(), grid.cell_height - 1.0);
                let outline = format!("M1 {top:.1}H{right:.1}v{height:.1}H1z");
                canvas.draw_path(&outline, &Style::new(FOREGROUND).with_width(1.3));
            }
        }
    }

    fn draw_cells(&self, canvas: &mut SvgCanvas, item_indices: Option<&[usize]>) -> Grid {
        let Self { values, row_labels, column_labels, x_label, color_bar_label, max_magnitude, marked_cells } = *self;
        let limit_labels = [-max_magnitude, max_magnitude].map(|limit| format_number(limit).replace('-', "−"));
        canvas.draw_color_bar(color_bar_label, limit_labels, &|fraction| {
            let (color, opacity) = self.get_fill_style(max_magnitude * (2.0 * fraction - 1.0));
            (color.into(), opacity)
        });

        let has_named_columns = item_indices.is_some();
        let labels = GridLabels { row_labels, column_labels, x_label, has_named_columns };
        let grid =
            Grid::new(canvas, &labels, if has_named_columns { MAX_SELECTABLE_CELL_WIDTH } else { MAX_CELL_WIDTH });
        let Grid { area, cell_width, cell_height } = grid;
        canvas.draw_rect(area, FOREGROUND, 0.03);
        for ((row, column), &value) in values.indexed_iter() {
            let [x, y] = grid.get_center([row, column]);
            let (color, opacity) = self.get_fill_style(value);
            let (left, top) = (x - cell_width / 2.0, y - cell_height / 2.0);
            canvas.draw_rect(Rect { left, top, width: cell_width, height: cell_height - 1.0 }, color, opacity);
            let tooltip = format!("{}, {x_label} {}: {}", row_labels[row], column_labels[column], format_number(value));
            canvas.add_hit_target([x, y], tooltip, "").item_index = item_indices.map(|indices| indices[row]);
        }
        for &cell in marked_cells {
            canvas.draw_text(grid.get_center(cell), TextAnchor::Middle, "✱", TextStyle::Normal);
        }
        grid
    }

    /// Returns the color and the opacity of `value`.
    fn get_fill_style(&self, value: f64) -> (&'static str, f64) {
        let opacity = (MAX_OPACITY * value.abs() / self.max_magnitude.max(1e-30)).min(MAX_OPACITY);
        (if value < 0.0 { BLUE } else { RED }, opacity)
    }
}
