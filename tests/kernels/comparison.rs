//! Compares the outputs and the gradients of two implementations.

use itertools::Itertools;
use ndarray::{Array3, Zip};

/// The largest relative error that `f32` rounding explains.
const TOLERANCE: f32 = 1e-4;

#[derive(Default)]
pub struct Comparison {
    pub array_count: usize,
    pub failures: Vec<String>,
}

impl Comparison {
    /// `min_scale` is the lower bound on the denominator of a relative error.
    pub fn compare_arrays(&mut self, name: &str, actual: &[Array3<f32>], expected: &[Array3<f32>], min_scale: f32) {
        for (index, (actual, expected)) in actual.iter().zip_eq(expected).enumerate() {
            let error = compute_relative_error(actual, expected, min_scale);
            self.array_count += 1;
            if error.is_nan() || error > TOLERANCE {
                self.failures.push(format!("{name}, array {index}: relative error {error}, tolerance {TOLERANCE}"));
            }
        }
    }
}

/// Returns the maximum over models of `max |actual − expected| / max(max |expected|, min_scale)`. The result is
/// infinite if the shapes differ or a value is not finite.
fn compute_relative_error(actual: &Array3<f32>, expected: &Array3<f32>, min_scale: f32) -> f32 {
    if actual.dim() != expected.dim() || actual.iter().chain(expected).any(|value| !value.is_finite()) {
        return f32::INFINITY;
    }
    let model_errors = actual.outer_iter().zip_eq(expected.outer_iter()).map(|(actual, expected)| {
        let max_error = Zip::from(actual)
            .and(expected)
            .fold(0.0, |max_error: f32, actual, expected| max_error.max((actual - expected).abs()));
        max_error / expected.fold(min_scale.max(f32::MIN_POSITIVE), |scale, value| scale.max(value.abs()))
    });
    model_errors.fold(0.0, f32::max)
}
