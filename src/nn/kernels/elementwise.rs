//! Sums and copies of matrices.

use ndarray::Zip;

use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::Shader,
};

pub fn add_matrices(graph: &mut Graph, left: Matrix, right: Matrix) -> Matrix {
    graph.apply_kernel(Sum, &[left, right], left.shape)
}

pub fn copy_matrix(graph: &mut Graph, source: Matrix, destination: Matrix) {
    graph.add_operation(CopyMatrix, &[source], &[destination]);
}

struct Sum;

impl Kernel for Sum {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([left, right], [sum]) = (unpack_operands(inputs), unpack_operands(outputs));
        Zip::from(sum).and(left).and(right).for_each(|sum, left, right| *sum = left + right);
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        Shader::new(&["left", "right", "sum"]).with_elementwise_pass(&[include_str!("wgsl/sum.wgsl")], shapes[0], true)
    }
}

struct CopyMatrix;

impl Kernel for CopyMatrix {
    fn run_on_cpu(&self, inputs: InputViews, mut outputs: OutputViews) {
        outputs[0].assign(&inputs[0]);
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        Shader::new(&["source", "destination"]).with_elementwise_pass(
            &[include_str!("wgsl/copy.wgsl")],
            shapes[0],
            false,
        )
    }
}
