//! Batch normalization (Ioffe and Szegedy 2015), fused with the LeakyReLU and the dropout that follow it.
//!
//! A `statistics` matrix holds the mean of each unit in row 0 and the variance in row 1. An `affine` matrix holds the
//! scale in row 0 and the shift in row 1.

use ndarray::{Array1, ArrayView2, Axis, Zip, aview2};

use super::coefficients::{Coefficients, LEAKY_RELU_SLOPE, get_slope};
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{ACCESS_COST, Shader, WORKGROUP_SIZE},
};

/// The constant that is added to each variance.
pub const BATCH_NORM_EPSILON: f32 = 1e-3;
const OPERAND_SOURCE: &str = include_str!("wgsl/batch_norm_operands.wgsl");

/// Returns the statistics of `x`, and moves `running_statistics` toward them by the momentum in `coefficients`.
pub fn compute_batch_statistics(
    graph: &mut Graph,
    x: Matrix,
    running_statistics: Matrix,
    coefficients: Matrix,
) -> Matrix {
    let batch_statistics = graph.add_matrix(running_statistics.shape);
    graph.add_operation(BatchStatistics, &[x, coefficients], &[running_statistics, batch_statistics]);
    batch_statistics
}

/// Normalizes `x`, applies `affine` and LeakyReLU, and multiplies by `mask`. The result is differentiable only with a
/// mask, and the gradient assumes that `statistics` were computed from `x`.
pub fn apply_batch_norm(
    graph: &mut Graph,
    x: Matrix,
    affine: Matrix,
    statistics: Matrix,
    mask: Option<Matrix>,
) -> Matrix {
    let y = graph.apply_kernel(
        BatchNorm { has_mask: mask.is_some() },
        &[x, affine, statistics, mask.unwrap_or(x)],
        x.shape,
    );
    if let Some(mask) = mask {
        graph.on_backward(y, move |graph, dy| {
            let [dx, d_affine] = [x, affine].map(|input| graph.add_matrix(input.shape));
            graph.add_operation(BatchNormGradient, &[x, affine, statistics, mask, y, dy], &[dx, d_affine]);
            graph.add_gradient(x, dx);
            graph.add_gradient(affine, d_affine);
        });
    }
    y
}

fn create_shader(operand_names: &[&'static str], [row_count, unit_count]: Shape) -> Shader<'static> {
    Shader::new(operand_names)
        .with_sizes(&[("row_count", row_count), ("unit_count", unit_count)])
        .with_scalars(&[("epsilon", BATCH_NORM_EPSILON), ("negative_slope", LEAKY_RELU_SLOPE)])
}

/// Adds a pass with one thread per unit.
fn add_unit_pass<'a>(shader: Shader<'a>, sources: &[&'static str], [row_count, unit_count]: Shape) -> Shader<'a> {
    shader.with_pass(sources, unit_count.div_ceil(WORKGROUP_SIZE), 4 * WORKGROUP_SIZE * row_count * ACCESS_COST)
}

fn compute_inverse_std(statistics: ArrayView2<f32>) -> Array1<f32> {
    statistics.row(1).mapv(|variance| 1.0 / (variance + BATCH_NORM_EPSILON).sqrt())
}

struct BatchStatistics;

impl Kernel for BatchStatistics {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [x, coefficients] = unpack_operands(inputs);
        let momentum = Coefficients::from_view(coefficients).statistics_momentum;
        let [mut running_statistics, mut batch_statistics] = unpack_operands(outputs);
        let row_count = x.nrows() as f32;
        let mean = x.sum_axis(Axis(0)) / row_count;
        let variance = (&x - &mean).mapv_into(|deviation| deviation * deviation).sum_axis(Axis(0)) / row_count;
        batch_statistics.row_mut(0).assign(&mean);
        batch_statistics.row_mut(1).assign(&variance);
        running_statistics.zip_mut_with(&batch_statistics, |running_value, batch_value| {
            *running_value += momentum * (batch_value - *running_value);
        });
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let shader = create_shader(&["x", "coefficients", "running_statistics", "batch_statistics"], shapes[0]);
        add_unit_pass(
            shader,
            &[Coefficients::SOURCE, OPERAND_SOURCE, include_str!("wgsl/batch_statistics.wgsl")],
            shapes[0],
        )
    }
}

struct BatchNorm {
    has_mask: bool,
}

impl Kernel for BatchNorm {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([x, affine, statistics, mask], [y]) = (unpack_operands(inputs), unpack_operands(outputs));
        let gain = compute_inverse_std(statistics) * affine.row(0);
        Zip::from(y)
            .and(x)
            .and_broadcast(statistics.row(0))
            .and_broadcast(&gain)
            .and_broadcast(affine.row(1))
            .and_broadcast(if self.has_mask { mask } else { aview2(&[[1.0]]) })
            .for_each(|y, x, mean, gain, shift, mask| {
                let value = (x - mean) * gain + shift;
                *y = value * get_slope(value, LEAKY_RELU_SLOPE) * mask;
            });
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        create_shader(&["x", "affine", "statistics", "mask", "y"], shapes[0])
            .with_flag("has_mask", self.has_mask)
            .with_elementwise_pass(&[OPERAND_SOURCE, include_str!("wgsl/batch_norm.wgsl")], shapes[0], true)
    }
}

struct BatchNormGradient;

impl Kernel for BatchNormGradient {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [x, affine, statistics, mask, y, dy] = unpack_operands(inputs);
        let [dx, mut d_affine] = unpack_operands(outputs);
        let inverse_std = compute_inverse_std(statistics);
        let x_hat = (&x - &statistics.row(0)) * &inverse_std;
        let d_preactivation = Zip::from(dy)
            .and(y)
            .and_broadcast(mask)
            .map_collect(|dy, &y, mask| dy * mask * get_slope(y, LEAKY_RELU_SLOPE));
        d_affine.row_mut(0).assign(&(&d_preactivation * &x_hat).sum_axis(Axis(0)));
        d_affine.row_mut(1).assign(&d_preactivation.sum_axis(Axis(0)));
        let mean_d_affine = &d_affine / x.nrows() as f32;
        Zip::from(dx)
            .and(&d_preactivation)
            .and(&x_hat)
            .and_broadcast(mean_d_affine.row(0))
            .and_broadcast(mean_d_affine.row(1))
            .and_broadcast(&(inverse_std * affine.row(0)))
            .for_each(|dx, d_preactivation, x_hat, mean_d_scale, mean_d_shift, gain| {
                *dx = gain * (d_preactivation - mean_d_shift - x_hat * mean_d_scale);
            });
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let sources = [OPERAND_SOURCE, include_str!("wgsl/batch_norm_gradient.wgsl")];
        let shader = create_shader(&["x", "affine", "statistics", "mask", "y", "dy", "dx", "d_affine"], shapes[0]);
        let affine_sources = [sources[0], sources[1], include_str!("wgsl/batch_norm_affine_gradient.wgsl")];
        add_unit_pass(shader, &affine_sources, shapes[0]).with_elementwise_pass(&sources, shapes[0], true)
    }
}
