//! An SVG document of fixed width whose height grows as rows are allocated. All text passes through [`escape_xml`].

use std::fmt::Write;

use super::{
    geometry::{Point, Rect},
    style::Style,
    text::{escape_xml, truncate_middle},
};

/// A point that shows a tooltip when the pointer is near it.
#[derive(Clone)]
pub struct HitTarget {
    /// The position in pixels.
    pub position: Point,
    pub tooltip: String,
    /// The key that is highlighted in all figures while the tooltip is shown. It can be empty.
    pub highlight_key: String,
    /// The value that a click passes to the figure's `on_select` callback.
    pub item_index: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum TextAnchor {
    Start,
    Middle,
    End,
}

impl TextAnchor {
    fn as_str(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Middle => "middle",
            Self::End => "end",
        }
    }
}

#[derive(Clone, Copy)]
pub enum TextStyle {
    Normal,
    Muted,
    TickLabel,
    PointLabel,
    Title,
    Heading,
    /// The text and its position are rotated by 90° counterclockwise around the origin.
    Rotated,
}

impl TextStyle {
    fn as_attributes(self) -> &'static str {
        match self {
            Self::Normal => "",
            Self::Muted => r#"opacity="0.75""#,
            Self::TickLabel => r#"font-size="11" opacity="0.75""#,
            Self::PointLabel => r#"font-weight="600" font-size="11""#,
            Self::Title => r#"font-weight="600""#,
            Self::Heading => r#"font-weight="600" font-size="13""#,
            Self::Rotated => r#"transform="rotate(-90)""#,
        }
    }
}

/// All coordinates and sizes are in pixels.
pub struct SvgCanvas {
    width: f64,
    height: f64,
    markup: String,
    hit_targets: Vec<HitTarget>,
}

impl SvgCanvas {
    pub fn new(width: f64) -> Self {
        Self { width, height: 0.0, markup: String::new(), hit_targets: Vec::new() }
    }

    pub fn width(&self) -> f64 {
        self.width
    }

    /// Returns markup that inherits the page's text color and background.
    pub fn to_inline_svg(&self, title: &str) -> String {
        self.format_document(title, "", "")
    }

    /// Returns a document with dark text on a white background, independent of the theme.
    pub fn to_standalone_svg(&self, title: &str) -> String {
        self.format_document(title, r##" color="#1d2127""##, r##"<rect width="100%" height="100%" fill="#fff"/>"##)
    }

    fn format_document(&self, title: &str, color_attribute: &str, background: &str) -> String {
        let Self { width, height, markup, .. } = self;
        let title = escape_xml(title);
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" role="img" aria-label="{title}" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12" fill="currentColor"{color_attribute}>{background}{markup}</svg>"#
        )
    }

    /// Extends the canvas by `height`, and returns the top of the new row.
    pub fn allocate_row(&mut self, height: f64) -> f64 {
        self.height += height;
        self.height - height
    }

    /// Extends the canvas by a grid of `cell_count` cells, and returns them in row-major order.
    pub fn allocate_grid(
        &mut self,
        cell_count: usize,
        max_column_count: usize,
        min_cell_width: f64,
        cell_height: f64,
    ) -> Vec<Rect> {
        let column_count = ((self.width / min_cell_width) as usize).clamp(1, max_column_count);
        let grid_top = self.allocate_row(cell_height * cell_count.div_ceil(column_count) as f64);
        let cell_width = self.width / column_count as f64;
        (0..cell_count)
            .map(|cell_index| Rect {
                left: cell_width * (cell_index % column_count) as f64,
                top: grid_top + cell_height * (cell_index / column_count) as f64,
                width: cell_width,
                height: cell_height,
            })
            .collect()
    }

    /// Draws `text`, vertically centered on `y`.
    pub fn draw_text(&mut self, [x, y]: Point, anchor: TextAnchor, text: &str, style: TextStyle) {
        _ = write!(
            self.markup,
            r#"<text x="{x:.1}" y="{:.1}" text-anchor="{}" {}>{}</text>"#,
            y + 4.0,
            anchor.as_str(),
            style.as_attributes(),
            escape_xml(text)
        );
    }

    pub fn draw_rect(&mut self, Rect { left, top, width, height }: Rect, color: &str, opacity: f64) {
        _ = write!(
            self.markup,
            r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" fill="{color}" fill-opacity="{opacity:.2}"/>"#
        );
    }

    /// Draws a `<path>` whose `d` attribute is `path_data`.
    pub fn draw_path(&mut self, path_data: &str, style: &Style) {
        let Style { color, width, opacity, dash_pattern, highlight_key, is_filled } = style;
        let fill = if *is_filled { color } else { "none" };
        _ = write!(
            self.markup,
            r#"<path d="{path_data}" fill="{fill}" stroke="{color}" stroke-width="{width}" stroke-opacity="{opacity}" fill-opacity="{opacity}" stroke-linecap="round" stroke-linejoin="round""#
        );
        if !dash_pattern.is_empty() {
            _ = write!(self.markup, r#" stroke-dasharray="{dash_pattern}""#);
        }
        if !highlight_key.is_empty() {
            _ = write!(self.markup, r#" data-key="{}""#, escape_xml(highlight_key));
        }
        self.markup += "/>";
    }

    /// Draws `text` in a new row, after a marker in `color`.
    pub fn draw_heading(&mut self, text: &str, color: &str) {
        let row_top = self.allocate_row(26.0);
        self.draw_rect(Rect { left: 0.0, top: row_top + 7.0, width: 4.0, height: 14.0 }, color, 1.0);
        let text = truncate_middle(text, self.width - 20.0);
        self.draw_text([10.0, row_top + 14.0], TextAnchor::Start, &text, TextStyle::Heading);
    }

    pub fn add_hit_target(&mut self, position: Point, tooltip: String, highlight_key: &str) -> &mut HitTarget {
        self.hit_targets.push_mut(HitTarget {
            position,
            tooltip,
            highlight_key: highlight_key.into(),
            item_index: None,
        })
    }

    /// Returns the hit target nearest to `[x, y]`, if its distance is less than `max_distance`.
    pub fn find_hit_target(&self, [x, y]: Point, max_distance: f64) -> Option<&HitTarget> {
        let measure_distance =
            |&HitTarget { position: [target_x, target_y], .. }: &HitTarget| (target_x - x).hypot(target_y - y);
        self.hit_targets
            .iter()
            .min_by(|left, right| measure_distance(left).total_cmp(&measure_distance(right)))
            .filter(|target| measure_distance(target) < max_distance)
    }
}
