//! Points and rectangles.

use ndarray::ArrayView2;

/// `[x, y]`, in data coordinates or in pixels.
pub type Point = [f64; 2];

/// An axis-aligned rectangle, in pixels.
#[derive(Clone, Copy)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn right(self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(self) -> f64 {
        self.top + self.height
    }
}

/// Returns the first two columns of `coordinates` at `row`.
pub fn get_point(coordinates: ArrayView2<f32>, row: usize) -> Point {
    [0, 1].map(|column| coordinates[[row, column]].into())
}

/// Returns a deterministic offset in [-0.5, 0.5) for `index`. Multiples of the golden ratio cover the range evenly.
pub fn compute_jitter(index: usize) -> f64 {
    (index as f64 * 0.618).fract() - 0.5
}
