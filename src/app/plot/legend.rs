//! Legends and color bars.

use unbraid_api::factor::Factor;

use super::{
    geometry::Rect,
    style::Style,
    svg::{SvgCanvas, TextAnchor, TextStyle},
    text::{measure_width, truncate_middle},
};

const MAX_LEGEND_ENTRY_COUNT: usize = 36;
/// A style that is wider than this, in pixels, has a dot as its marker.
const MAX_LINE_MARKER_WIDTH: f64 = 3.0;
const COLOR_BAR_STEP_COUNT: u8 = 20;
const COLOR_BAR_STEP_WIDTH: f64 = 4.0;

impl SvgCanvas {
    /// Draws a marker and a label for each of `entries`, in as many new rows as they need.
    pub fn draw_legend(&mut self, entries: impl IntoIterator<Item = (String, Style)>) {
        self.draw_legend_entries(entries.into_iter().collect());
    }

    /// Draws a legend of the levels of `factor` that have at least one row.
    pub fn draw_factor_legend(&mut self, factor: &Factor) {
        let level_rows = factor.group_rows_by_level();
        let level_indices = (0..level_rows.len()).filter(|&level_index| !level_rows[level_index].is_empty());
        self.draw_legend(level_indices.map(|level_index| {
            (factor.levels[level_index].clone(), Style::from_level(factor, level_index).with_dot_marker())
        }));
    }

    /// This function is not generic, so that the binary contains one copy of it.
    fn draw_legend_entries(&mut self, mut entries: Vec<(String, Style)>) {
        if entries.len() > MAX_LEGEND_ENTRY_COUNT {
            let omitted_count = entries.drain(MAX_LEGEND_ENTRY_COUNT..).count();
            entries.push((format!("and {omitted_count} more"), Style::new_invisible_marker()));
        }
        // The initial `x` makes the first entry allocate a row.
        let (mut x, mut y) = (f64::MAX, 0.0);
        for (name, style) in entries {
            let label = truncate_middle(&name, f64::min(200.0, self.width() - 40.0));
            let marker_length = if style.width > MAX_LINE_MARKER_WIDTH { 0.0 } else { 16.0 };
            let entry_width = marker_length + 26.0 + measure_width(&label);
            if x + entry_width - 12.0 > self.width() {
                (x, y) = (0.0, self.allocate_row(18.0) + 9.0);
            }
            let marker_style = Style { opacity: 1.0, is_filled: false, ..style };
            self.draw_path(&format!("M{:.1} {y}h{marker_length}", x + 5.0), &marker_style);
            self.draw_text([x + marker_length + 14.0, y], TextAnchor::Start, &label, TextStyle::Normal);
            self.add_hit_target([x + marker_length + 8.0, y], name.clone(), &marker_style.highlight_key);
            self.add_hit_target([x + entry_width - 28.0, y], name, &marker_style.highlight_key);
            x += entry_width;
        }
        self.allocate_row(4.0);
    }

    /// Draws a color bar in a new row. `get_fill_style` maps a fraction in [0, 1] to a color and an opacity.
    pub(super) fn draw_color_bar(
        &mut self,
        label: &str,
        [min_label, max_label]: [String; 2],
        get_fill_style: &dyn Fn(f64) -> (String, f64),
    ) {
        let y = self.allocate_row(24.0) + 10.0;
        let bar_left = measure_width(&min_label) + 6.0;
        self.draw_text([bar_left - 6.0, y], TextAnchor::End, &min_label, TextStyle::Normal);
        for step in 0..COLOR_BAR_STEP_COUNT {
            let (color, opacity) = get_fill_style(f64::from(step) / f64::from(COLOR_BAR_STEP_COUNT - 1));
            let left = bar_left + COLOR_BAR_STEP_WIDTH * f64::from(step);
            self.draw_rect(Rect { left, top: y - 5.0, width: COLOR_BAR_STEP_WIDTH, height: 10.0 }, &color, opacity);
        }
        let max_label_left = bar_left + COLOR_BAR_STEP_WIDTH * f64::from(COLOR_BAR_STEP_COUNT) + 6.0;
        self.draw_text([max_label_left, y], TextAnchor::Start, &max_label, TextStyle::Normal);
        let label_left = max_label_left + measure_width(&max_label) + 12.0;
        let label = truncate_middle(label, self.width() - label_left);
        self.draw_text([label_left, y], TextAnchor::Start, &label, TextStyle::Muted);
    }
}
