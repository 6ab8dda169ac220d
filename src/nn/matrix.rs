//! The matrices of a graph.

use ndarray::{ArcArray, Ix3};

/// The row count and the column count of a matrix.
pub type Shape = [usize; 2];
/// The values of a matrix, with shape [model_count, row_count, column_count] and in standard layout. Integers are stored
/// as `f32` too, which is exact up to 2²⁴.
pub type Values = ArcArray<f32, Ix3>;

/// The handle of a matrix in a graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix {
    pub index: usize,
    pub shape: Shape,
}

impl Matrix {
    pub fn row_count(self) -> usize {
        self.shape[0]
    }

    pub fn column_count(self) -> usize {
        self.shape[1]
    }
}
