//! The penalty that makes each unit of an additive decoder act on few features.

use ndarray::{Axis, Zip, s};

use super::coefficients::Coefficients;
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{ACCESS_COST, Shader},
};

/// Keeps the gradient of a root mean square finite at zero.
pub const SPARSITY_EPSILON: f32 = 1e-8;

/// Returns `γ·Σᵢ rms(hᵢ)·‖loadingsᵢ‖₁ / row_count` for each row, over the units `i`, which are the columns of `h` and
/// the leading rows of `loadings`. It does not depend on a unit's scale, and it grows if a program is divided among
/// units.
pub fn compute_sparsity_penalty(graph: &mut Graph, h: Matrix, loadings: Matrix, coefficients: Matrix) -> Matrix {
    let [penalty, dh, d_loadings] = [[h.row_count(), 1], h.shape, loadings.shape].map(|shape| graph.add_matrix(shape));
    graph.add_operation(Sparsity, &[h, loadings, coefficients], &[penalty, dh, d_loadings]);
    graph.add_gradient(h, dh);
    graph.add_gradient(loadings, d_loadings);
    penalty
}

struct Sparsity;

impl Kernel for Sparsity {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [h, loadings, coefficients] = unpack_operands(inputs);
        let [mut penalty, dh, mut d_loadings] = unpack_operands(outputs);
        let (row_count, gamma) = (h.nrows() as f32, Coefficients::from_view(coefficients).gamma);
        let activities = (h.pow2().sum_axis(Axis(0)) / row_count + SPARSITY_EPSILON).sqrt();
        let norms = loadings.slice(s![..h.ncols(), ..]).abs().sum_axis(Axis(1));
        penalty.fill(gamma * activities.dot(&norms) / row_count);

        // This is γ with the rounding that the pinned fingerprints have.
        let scale = gamma * row_count / row_count;
        d_loadings.slice_mut(s![h.ncols().., ..]).fill(0.0);
        Zip::from(dh)
            .and(h)
            .and_broadcast(&(norms / &activities * (scale / row_count)))
            .for_each(|dh, h, weight| *dh = h * weight);
        for (unit, activity) in activities.into_iter().enumerate() {
            d_loadings.row_mut(unit).zip_mut_with(&loadings.row(unit), |d_loading, &loading| {
                *d_loading = scale * activity * (f32::from(loading > 0.0) - f32::from(loading < 0.0));
            });
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let ([row_count, unit_count], [loading_row_count, feature_count]) = (shapes[0], shapes[1]);
        let gradient_sources = [Coefficients::SOURCE, include_str!("wgsl/sparsity_gradient.wgsl")];
        Shader::new(&["h", "loadings", "coefficients", "penalty", "dh", "d_loadings"])
            .with_sizes(&[
                ("row_count", row_count),
                ("unit_count", unit_count),
                ("loading_row_count", loading_row_count),
                ("feature_count", feature_count),
            ])
            .with_scalars(&[("epsilon", SPARSITY_EPSILON)])
            .with_scratch("unit_penalties", loading_row_count)
            .with_pass(&gradient_sources, loading_row_count, 3 * (row_count + feature_count) * ACCESS_COST)
            .with_elementwise_pass(&[include_str!("wgsl/sparsity.wgsl")], [row_count, 1], true)
    }
}
