//! A pair of axes on a canvas, and the marks that are drawn in its data coordinates.

use std::fmt::Write;

use super::{
    axis::{Axis, Tick},
    color::FOREGROUND,
    geometry::{Point, Rect},
    style::Style,
    svg::{HitTarget, SvgCanvas, TextAnchor, TextStyle},
    text::{measure_max_width, measure_width, truncate_middle},
};

/// The height of a line of text, in pixels.
const LINE_HEIGHT: f64 = 13.0;
const MAX_HIT_TARGETS_PER_CURVE: usize = 40;

pub struct Axes<'a> {
    canvas: &'a mut SvgCanvas,
    /// The area between the axes, which excludes the title and the labels.
    plot_area: Rect,
    x_axis: Axis,
    y_axis: Axis,
}

impl<'a> Axes<'a> {
    /// Draws the axes in a new row of `canvas` that is `height` pixels high.
    pub fn new(canvas: &'a mut SvgCanvas, height: f64, x_axis: Axis, y_axis: Axis) -> Self {
        let bounds = Rect { left: 0.0, top: canvas.allocate_row(height), width: canvas.width(), height };
        Self::with_bounds(canvas, bounds, "", x_axis, y_axis)
    }

    /// Draws the axes, their labels and `title` inside `bounds`.
    pub fn with_bounds(canvas: &'a mut SvgCanvas, bounds: Rect, title: &str, x_axis: Axis, y_axis: Axis) -> Self {
        let y_ticks = y_axis.compute_ticks(bounds.height / 55.0);
        let tick_label_width = measure_max_width(y_ticks.iter().map(|tick| &tick.label))
            .min(0.4 * bounds.width)
            .max(if y_axis.is_categorical() { 0.0 } else { 20.0 });
        let left_margin = tick_label_width + if y_axis.label.is_empty() { 10.0 } else { 26.0 };
        let top_margin = if title.is_empty() { 8.0 } else { 24.0 };
        let bottom_margin = if x_axis.label.is_empty() { 22.0 } else { 40.0 };
        let plot_area = Rect {
            left: bounds.left + left_margin,
            top: bounds.top + top_margin,
            width: bounds.width - left_margin - 14.0,
            height: bounds.height - top_margin - bottom_margin,
        };
        let mut axes = Self { canvas, plot_area, x_axis, y_axis };
        axes.draw_grid(&y_ticks, tick_label_width);
        axes.draw_titles(bounds, title);
        axes
    }

    /// Draws the tick labels, the grid lines and the two axis lines.
    fn draw_grid(&mut self, y_ticks: &[Tick], tick_label_width: f64) {
        let Rect { left, top, width, height } = self.plot_area;
        let mut grid_path = String::new();
        for Tick { value, label } in self.x_axis.compute_ticks(width / 80.0) {
            let [x, _] = self.to_pixels([value, 0.0]);
            _ = write!(grid_path, "M{x:.1} {top:.1}v{height:.1}");
            self.canvas.draw_text([x, top + height + 11.0], TextAnchor::Middle, &label, TextStyle::TickLabel);
        }
        let tick_stride = (LINE_HEIGHT * y_ticks.len() as f64 / height).ceil().max(1.0) as usize;
        let label_style = if self.y_axis.is_categorical() { TextStyle::Normal } else { TextStyle::TickLabel };
        for Tick { value, label } in y_ticks.iter().step_by(tick_stride) {
            let [_, y] = self.to_pixels([0.0, *value]);
            _ = write!(grid_path, "M{left:.1} {y:.1}h{width:.1}");
            let label = truncate_middle(label, tick_label_width);
            self.canvas.draw_text([left - 6.0, y], TextAnchor::End, &label, label_style);
        }
        let line_style = Style::new(FOREGROUND).with_width(1.0);
        self.canvas.draw_path(&grid_path, &line_style.clone().with_opacity(0.08));
        self.canvas.draw_path(&format!("M{left:.1} {top:.1}v{height:.1}h{width:.1}"), &line_style.with_opacity(0.35));
    }

    /// Draws the labels of both axes, and `title`.
    fn draw_titles(&mut self, bounds: Rect, title: &str) {
        let Rect { left, top, width, height } = self.plot_area;
        let x_label = truncate_middle(&self.x_axis.label, width + 30.0);
        let y_label = truncate_middle(&self.y_axis.label, bounds.height);
        let title = truncate_middle(title, width + 14.0);
        let canvas = &mut *self.canvas;
        canvas.draw_text([left + width / 2.0, top + height + 28.0], TextAnchor::Middle, &x_label, TextStyle::Normal);
        canvas.draw_text([-top - height / 2.0, bounds.left + 8.0], TextAnchor::Middle, &y_label, TextStyle::Rotated);
        canvas.draw_text([left, bounds.top + 11.0], TextAnchor::Start, &title, TextStyle::Title);
    }

    /// Converts data coordinates to pixels. A point outside the range of an axis is clamped to it.
    fn to_pixels(&self, [x, y]: Point) -> Point {
        let Rect { left, top, width, height } = self.plot_area;
        [left + width * self.x_axis.normalize_value(x), top + height * (1.0 - self.y_axis.normalize_value(y))]
    }

    /// Returns path data with each of `points` between `prefix` and `suffix`. Coordinates are formatted as integer
    /// tenths of a pixel, which is faster than formatting floats.
    fn format_path(&self, points: &mut dyn Iterator<Item = Point>, prefix: &str, suffix: &str) -> String {
        let mut path_data = String::new();
        for point in points {
            let [x, y] = self.to_pixels(point).map(|coordinate| (10.0 * coordinate + 0.5) as u32);
            _ = write!(path_data, "{prefix}{}.{} {}.{}{suffix}", x / 10, x % 10, y / 10, y % 10);
        }
        path_data
    }

    pub fn draw_line(&mut self, points: impl IntoIterator<Item = Point>, style: &Style) {
        let path_data = self.format_path(&mut points.into_iter(), "L", "").replacen('L', "M", 1);
        self.canvas.draw_path(&path_data, style);
    }

    /// Draws a line with tooltips at evenly spaced `points`.
    pub fn draw_curve(&mut self, points: &[Point], style: &Style, format_tooltip: impl Fn(Point) -> String) {
        self.draw_line(points.iter().copied(), style);
        for &point in points.iter().step_by(points.len().div_ceil(MAX_HIT_TARGETS_PER_CURVE).max(1)) {
            self.add_hit_target(point, format_tooltip(point), &style.highlight_key);
        }
    }

    /// Draws dots of diameter `style.width`. They form one `<path>`, so thousands of dots add only one DOM node.
    pub fn draw_dots(&mut self, points: impl IntoIterator<Item = Point>, style: &Style) {
        let path_data = self.format_path(&mut points.into_iter(), "M", "h0");
        self.canvas.draw_path(&path_data, style);
    }

    /// Draws the relative path data `marker_path` at each of `points`, as one `<path>`.
    pub fn draw_markers(&mut self, points: &[Point], marker_path: &str, style: &Style) {
        let path_data = self.format_path(&mut points.iter().copied(), "M", marker_path);
        self.canvas.draw_path(&path_data, style);
    }

    /// Draws the outline of a circle. `radius` is in pixels.
    pub fn draw_circle(&mut self, center: Point, radius: f64, style: &Style) {
        let [x, y] = self.to_pixels(center);
        self.canvas.draw_path(&format!("M{x:.1} {:.1}a{radius} {radius} 0 1 0 0.01 0", y - radius), style);
    }

    /// Draws a filled rectangle between two opposite corners, with `tooltip` at its center.
    pub fn draw_bar(&mut self, [x0, y0]: Point, [x1, y1]: Point, style: &Style, tooltip: String) {
        self.draw_line([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], &style.clone().with_fill());
        self.add_hit_target([x0.midpoint(x1), y0.midpoint(y1)], tooltip, &style.highlight_key);
    }

    pub fn draw_horizontal_line(&mut self, y: f64, style: &Style) {
        self.draw_line(self.x_axis.range.map(|x| [x, y]), style);
    }

    pub fn draw_vertical_line(&mut self, x: f64, style: &Style) {
        self.draw_line(self.y_axis.range.map(|y| [x, y]), style);
    }

    pub fn draw_arrow(&mut self, start: Point, end: Point, style: &Style) {
        let ([x0, y0], [x1, y1]) = (self.to_pixels(start), self.to_pixels(end));
        let angle = (y0 - y1).atan2(x0 - x1);
        let head_length = (x0 - x1).hypot(y0 - y1).min(12.0) / 2.0;
        let mut path_data = format!("M{x0:.1} {y0:.1}L{x1:.1} {y1:.1}");
        for head_angle in [angle + 0.5, angle - 0.5] {
            let (dx, dy) = (head_length * head_angle.cos(), head_length * head_angle.sin());
            _ = write!(path_data, "M{x1:.1} {y1:.1}l{dx:.1} {dy:.1}");
        }
        self.canvas.draw_path(&path_data, style);
    }

    /// Draws each label beside its point, and shifts it down if it would overlap a previous label.
    pub fn draw_labels(&mut self, labels: impl IntoIterator<Item = (Point, String)>) {
        let mut labels: Vec<_> = labels.into_iter().map(|(point, text)| (self.to_pixels(point), text)).collect();
        labels.sort_by(|([_, y0], _), ([_, y1], _)| y0.total_cmp(y1));
        let leader_style = Style::new(FOREGROUND).with_width(0.7).with_opacity(0.6);
        let mut label_positions: Vec<Point> = Vec::new();
        for ([x, y], text) in labels {
            let text = truncate_middle(&text, 130.0);
            let label_y = label_positions
                .iter()
                .filter(|[previous_x, _]| (previous_x - x).abs() < 70.0)
                .fold(y, |label_y, [_, previous_y]| label_y.max(previous_y + LINE_HEIGHT));
            let is_label_overflowing = x + measure_width(&text) + 12.0 > self.plot_area.right();
            let (anchor, x_offset) =
                if is_label_overflowing { (TextAnchor::End, -12.0) } else { (TextAnchor::Start, 12.0) };
            self.canvas.draw_path(&format!("M{x:.1} {y:.1}L{:.1} {label_y:.1}", x + 0.8 * x_offset), &leader_style);
            self.canvas.draw_text([x + x_offset, label_y], anchor, &text, TextStyle::PointLabel);
            label_positions.push([x, label_y]);
        }
    }

    pub fn add_hit_target(&mut self, point: Point, tooltip: String, highlight_key: &str) -> &mut HitTarget {
        let position = self.to_pixels(point);
        self.canvas.add_hit_target(position, tooltip, highlight_key)
    }
}
