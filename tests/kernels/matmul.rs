//! The matrix product, whose bits must not depend on the vector width, the core count or the memory layout.

use itertools::iproduct;
use ndarray::{Array2, ArrayView2, s};
use unbraid_math::{
    matmul::matmul,
    rng::{Rng, RngStream},
};

/// Sums each block of 256 terms in order, and then the blocks in order.
fn multiply_in_order(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    Array2::from_shape_fn([left.nrows(), right.ncols()], |(row, column)| {
        let terms = (&left.row(row) * &right.column(column)).to_vec();
        terms.chunks(256).fold(0.0, |total, block| total + block.iter().fold(0.0, |sum, term| sum + term))
    })
}

#[test]
fn product_has_the_bits_of_a_scalar_loop() {
    let mut rng = Rng::new(RngStream::Simulation, 0, 0);
    let values = Array2::from_shape_simple_fn([1_200, 1_200], || rng.sample_normal());
    // Row-major, column-major, and strided along both axes.
    let layouts = [values.view(), values.t(), values.slice(s![..;2, ..;2])];
    let shapes = [[1, 1, 1], [3, 0, 2], [5, 7, 3], [37, 300, 67], [130, 515, 131], [131, 515, 130], [2, 9, 590]];
    for ([row_count, depth, column_count], left, right) in iproduct!(shapes, layouts, layouts) {
        let (left, right) = (left.slice(s![..row_count, ..depth]), right.slice(s![..depth, ..column_count]));
        let strides = [left.strides(), right.strides()];
        assert!(
            matmul(left, right) == multiply_in_order(left, right),
            "{row_count} × {depth} × {column_count}, {strides:?}"
        );
    }
}
