//! A dense layer: matrix product, bias and optional LeakyReLU.

use ndarray::{Axis, Zip};
use unbraid_math::matmul::add_matmul;

use super::coefficients::{Coefficients, get_slope};
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    layer_input::LayerInput,
    shader::{Product, Shader},
    sparse_batch::SparseSource,
    tape::WeightGradient,
};

/// Returns `x · weights`. If `weights` has one more row than `x` has columns, its last row is the bias. With
/// `activation`, the result passes through a LeakyReLU with the slope in those coefficients.
pub fn apply_dense_layer(graph: &mut Graph, weights: Matrix, x: LayerInput, activation: Option<Matrix>) -> Matrix {
    let kernel = Dense { has_activation: activation.is_some(), sparse_source: x.sparse_source.clone() };
    let inputs = [weights, x.values, activation.unwrap_or(weights), x.get_row_indices()];
    let y = graph.apply_kernel(kernel, &inputs, [x.values.row_count(), weights.column_count()]);
    graph.on_backward(y, move |graph, dy| {
        let dy = activation
            .map_or(dy, |coefficients| graph.apply_kernel(ActivationGradient, &[y, dy, coefficients], y.shape));
        if graph.is_tracked(x.values) {
            let dx = graph.apply_kernel(InputGradient, &[weights, dy], x.values.shape);
            graph.add_gradient(x.values, dx);
        }
        let other_use = graph.tape.weight_gradients.insert(weights.index, WeightGradient { x, dy });
        assert!(other_use.is_none(), "two dense layers share their weights");
    });
    y
}

struct Dense {
    has_activation: bool,
    sparse_source: Option<SparseSource>,
}

impl Kernel for Dense {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [weights, x, coefficients, row_indices] = unpack_operands(inputs);
        let [mut y] = unpack_operands(outputs);
        let (weights, bias) = weights.split_at(Axis(0), x.ncols());
        match bias.to_slice().expect("`weights` is contiguous") {
            [] => y.fill(0.0),
            bias => {
                let values = y.as_slice_mut().expect("`y` is contiguous");
                values.chunks_exact_mut(bias.len()).for_each(|row| row.copy_from_slice(bias));
            }
        }
        match &self.sparse_source {
            Some(source) => source.load_batch(row_indices).add_product(weights, y.view_mut()),
            None => add_matmul(x, weights, y.view_mut()),
        }
        if self.has_activation {
            let negative_slope = Coefficients::from_view(coefficients).negative_slope;
            y.mapv_inplace(|value| value * get_slope(value, negative_slope));
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let ([weight_row_count, _], [_, depth]) = (shapes[0], shapes[1]);
        let product = Product { shape: shapes[4], depth, is_depth_contiguous: [true, false], is_row_wise: true };
        Shader::new(&["weights", "x", "coefficients", "row_indices", "y"])
            .with_sizes(&[("weight_row_count", weight_row_count)])
            .with_flag("has_activation", self.has_activation)
            .with_product(&[Coefficients::SOURCE, include_str!("wgsl/dense.wgsl")], product)
    }
}

struct ActivationGradient;

impl Kernel for ActivationGradient {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([y, dy, coefficients], [d_input]) = (unpack_operands(inputs), unpack_operands(outputs));
        let negative_slope = Coefficients::from_view(coefficients).negative_slope;
        Zip::from(d_input).and(y).and(dy).for_each(|d_input, &y, dy| *d_input = dy * get_slope(y, negative_slope));
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let sources = [Coefficients::SOURCE, include_str!("wgsl/activation_gradient.wgsl")];
        Shader::new(&["y", "dy", "coefficients", "d_input"]).with_elementwise_pass(&sources, shapes[0], true)
    }
}

struct InputGradient;

impl Kernel for InputGradient {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([weights, dy], [mut dx]) = (unpack_operands(inputs), unpack_operands(outputs));
        let (weights, _bias) = weights.split_at(Axis(0), dx.ncols());
        dx.fill(0.0);
        add_matmul(dy, weights.t(), dx);
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let [weight_row_count, depth] = shapes[0];
        let product = Product { shape: shapes[2], depth, is_depth_contiguous: [true; 2], is_row_wise: true };
        Shader::new(&["weights", "dy", "dx"])
            .with_sizes(&[("weight_row_count", weight_row_count)])
            .with_product(&[include_str!("wgsl/dense_input_gradient.wgsl")], product)
    }
}
