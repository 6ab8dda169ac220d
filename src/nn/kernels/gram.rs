//! The kernel for the Gram matrices of dPCA.

use unbraid_math::gram::GramAxis;

use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{Product, Shader},
};

pub fn compute_gram_matrix(graph: &mut Graph, axis: GramAxis, x: Matrix) -> Matrix {
    graph.apply_kernel(axis, &[x], [axis.get_gram_size(x.shape); 2])
}

impl Kernel for GramAxis {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([x], [mut gram]) = (unpack_operands(inputs), unpack_operands(outputs));
        gram.fill(0.0);
        self.write_gram(x, gram);
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let [row_count, column_count] = shapes[0];
        let [depth, vector_stride, element_stride] = match self {
            Self::Rows => [column_count, column_count, 1],
            Self::Columns => [row_count, 1, column_count],
        };
        let is_depth_contiguous = [*self == Self::Rows; 2];
        let product = Product { shape: shapes[1], depth, is_depth_contiguous, is_row_wise: false };
        Shader::new(&["x", "gram"])
            .with_sizes(&[("vector_stride", vector_stride), ("element_stride", element_stride)])
            .with_product(&[include_str!("wgsl/gram.wgsl")], product)
    }
}
