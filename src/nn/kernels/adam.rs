//! The in-place Adam update (Kingma and Ba 2015), fused with a dense layer's weight gradient.

use itertools::izip;
use multiversion::multiversion;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use unbraid_math::{matmul::add_matmul, parallel::for_each_in_parallel};

use super::coefficients::Coefficients;
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{Product, Shader},
    sparse_batch::SparseSource,
    tape::WeightGradient,
};

pub const BETA_1: f32 = 0.9;
pub const BETA_2: f32 = 0.999;
const EPSILON: f32 = 1e-7;
/// Moments below this magnitude are flushed to zero. Those of a rarely expressed gene would otherwise decay to
/// subnormal numbers, which are slow.
const FLUSH_THRESHOLD: f32 = 1e-25;
/// The CPU computes a weight gradient in blocks of this many values, which stay in the L2 cache.
const BLOCK_VALUE_COUNT: usize = 1 << 16;
const MAX_BLOCK_WIDTH: usize = 1_024;

/// Returns the learning rate multiplied by the bias corrections of `step`, which counts from 1.
pub fn compute_adam_step_size(step: usize, learning_rate: f32) -> f32 {
    let compute_correction = |beta: f32| 1.0 - f64::from(beta).powf(step as f64);
    learning_rate * (compute_correction(BETA_2).sqrt() / compute_correction(BETA_1)) as f32
}

/// Updates `weights` with their gradient from the recorded backward pass. Returns the moving averages of the gradient
/// and of its square.
pub fn update_with_adam(graph: &mut Graph, weights: Matrix, coefficients: Matrix) -> [Matrix; 2] {
    let moments = [(); 2].map(|()| graph.add_zeros(weights.shape));
    let (outputs, gradient) = ([weights, moments[0], moments[1]], graph.take_gradient(weights));
    match graph.tape.weight_gradients.remove(&weights.index) {
        Some(WeightGradient { x, dy }) => {
            // An unused operand is any matrix that is already an input.
            let inputs = [x.values, dy, coefficients, gradient.unwrap_or(dy), x.get_row_indices()];
            let kernel = DenseUpdate { has_other_gradient: gradient.is_some(), sparse_source: x.sparse_source };
            graph.add_operation(kernel, &inputs, &outputs);
        }
        None => {
            graph.add_operation(Update, &[gradient.expect("the loss depends on `weights`"), coefficients], &outputs)
        }
    }
    moments
}

#[multiversion(targets("x86_64+avx2"))]
fn update_values(
    step_size: f32,
    gradients: &[f32],
    weights: &mut [f32],
    first_moments: &mut [f32],
    second_moments: &mut [f32],
) {
    let flush_to_zero = |moment: f32| if moment.abs() < FLUSH_THRESHOLD { 0.0 } else { moment };
    for (&gradient, weight, first_moment, second_moment) in izip!(gradients, weights, first_moments, second_moments) {
        let m = flush_to_zero(BETA_1 * *first_moment + (1.0 - BETA_1) * gradient);
        let v = flush_to_zero(BETA_2 * *second_moment + (1.0 - BETA_2) * gradient * gradient);
        (*weight, *first_moment, *second_moment) = (*weight - step_size * m / (v.sqrt() + EPSILON), m, v);
    }
}

/// `state` holds blocks of the weights and of both moments.
fn update_block(step_size: f32, gradient: ArrayView2<f32>, state: [ArrayViewMut2<f32>; 3]) {
    const EXPECTATION: &str = "the rows of a block are contiguous";
    let [mut weights, mut first_moment, mut second_moment] = state;
    for (gradient, weights, first_moment, second_moment) in izip!(
        gradient.outer_iter(),
        weights.outer_iter_mut(),
        first_moment.outer_iter_mut(),
        second_moment.outer_iter_mut()
    ) {
        let [weights, first_moments, second_moments] =
            [weights, first_moment, second_moment].map(|row| row.into_slice().expect(EXPECTATION));
        update_values(step_size, gradient.to_slice().expect(EXPECTATION), weights, first_moments, second_moments);
    }
}

fn create_shader(input_names: &[&'static str]) -> Shader<'static> {
    Shader::new(&[input_names, &["weights", "first_moment", "second_moment"]].concat()).with_scalars(&[
        ("beta_1", BETA_1),
        ("beta_2", BETA_2),
        ("epsilon", EPSILON),
    ])
}

struct Update;

impl Kernel for Update {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [gradient, coefficients] = unpack_operands(inputs);
        update_block(Coefficients::from_view(coefficients).step_size, gradient, unpack_operands(outputs));
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let sources = [Coefficients::SOURCE, include_str!("wgsl/adam.wgsl"), include_str!("wgsl/adam_update.wgsl")];
        create_shader(&["gradient", "coefficients"]).with_elementwise_pass(&sources, shapes[0], false)
    }
}

struct DenseUpdate {
    /// Whether the weights have another use, whose gradient is added.
    has_other_gradient: bool,
    sparse_source: Option<SparseSource>,
}

impl Kernel for DenseUpdate {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [x, dy, coefficients, other_gradient, row_indices] = unpack_operands(inputs);
        let [mut weights, mut first_moment, mut second_moment] = unpack_operands(outputs);
        let step_size = Coefficients::from_view(coefficients).step_size;
        let sparse_batch = self.sparse_source.as_ref().map(|source| source.load_batch(row_indices));
        let (dy_sums, column_count) = (dy.sum_axis(Axis(0)), dy.ncols());
        let block_width = column_count.min(MAX_BLOCK_WIDTH);
        let block_height = (BLOCK_VALUE_COUNT / block_width).next_multiple_of(4);
        let row_blocks = izip!(
            weights.axis_chunks_iter_mut(Axis(0), block_height),
            first_moment.axis_chunks_iter_mut(Axis(0), block_height),
            second_moment.axis_chunks_iter_mut(Axis(0), block_height)
        );
        for_each_in_parallel(row_blocks.enumerate(), |(block_index, row_block)| {
            let mut state: [_; 3] = row_block.into();
            let rows = block_index * block_height..block_index * block_height + state[0].nrows();
            let input_columns = rows.start..rows.end.min(x.ncols());
            let mut buffer = Array2::zeros([rows.len(), block_width]);
            for start in (0..column_count).step_by(block_width) {
                let columns = start..column_count.min(start + block_width);
                let mut gradient = buffer.slice_mut(s![.., ..columns.len()]);
                let (dy, dy_sums) = (dy.slice(s![.., columns.clone()]), dy_sums.slice(s![columns.clone()]));
                let (mut product, mut bias_gradient) = gradient.view_mut().split_at(Axis(0), input_columns.len());
                bias_gradient.assign(&dy_sums);
                match &sparse_batch {
                    Some(batch) => batch.write_transposed_product(rows.start, dy, dy_sums, product),
                    None => {
                        if start > 0 {
                            product.fill(0.0);
                        }
                        add_matmul(x.slice(s![.., input_columns.clone()]).t(), dy, product);
                    }
                }
                if self.has_other_gradient {
                    gradient += &other_gradient.slice(s![rows.clone(), columns.clone()]);
                }
                let state = state.each_mut().map(|block| block.slice_mut(s![.., columns.clone()]));
                update_block(step_size, gradient.view(), state);
            }
        });
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let ([row_count, input_count], shape) = (shapes[0], shapes[5]);
        let sources = [Coefficients::SOURCE, include_str!("wgsl/adam.wgsl"), include_str!("wgsl/dense_update.wgsl")];
        let product = Product { shape, depth: row_count, is_depth_contiguous: [false; 2], is_row_wise: false };
        create_shader(&["x", "dy", "coefficients", "other_gradient", "row_indices"])
            .with_sizes(&[("input_count", input_count)])
            .with_flag("has_other_gradient", self.has_other_gradient)
            .with_product(&sources, product)
    }
}
