//! Grayscale images, drawn as vector paths.

use std::fmt::Write;

use super::{
    geometry::{Point, Rect},
    style::Style,
    svg::SvgCanvas,
};

const GRAY_LEVEL_COUNT: u8 = 12;

impl SvgCanvas {
    /// Draws row-major `pixels` in [0, 1] in a square of `side_length` pixels at `[left, top]`. Each gray level is one
    /// path, which covers all pixels that are at least that bright.
    pub fn draw_image(&mut self, [left, top]: Point, side_length: f64, [height, width]: [usize; 2], pixels: &[f64]) {
        let pixel_size = side_length / height.max(width) as f64;
        self.draw_rect(Rect { left, top, width: side_length, height: side_length }, "#14181f", 1.0);
        for gray_level in 1..=GRAY_LEVEL_COUNT {
            let threshold = (f64::from(gray_level) - 0.5) / f64::from(GRAY_LEVEL_COUNT);
            let mut path_data = String::new();
            for (row, scanline) in pixels.chunks(width).enumerate() {
                let mut column = 0;
                for pixel_run in
                    scanline.chunk_by(|&pixel, &next_pixel| (pixel >= threshold) == (next_pixel >= threshold))
                {
                    if pixel_run[0] >= threshold {
                        let (x, y) = (left + pixel_size * column as f64, top + pixel_size * row as f64);
                        // Rows overlap slightly, so that antialiasing leaves no gap between them.
                        let (run_width, run_height) = (pixel_size * pixel_run.len() as f64, pixel_size + 0.2);
                        _ = write!(path_data, "M{x:.1} {y:.1}h{run_width:.1}v{run_height:.1}h-{run_width:.1}z");
                    }
                    column += pixel_run.len();
                }
            }
            let color = format!("#{0:02x}{0:02x}{0:02x}", 27 + 19 * gray_level);
            self.draw_path(&path_data, &Style::new(color).with_fill());
        }
    }
}
