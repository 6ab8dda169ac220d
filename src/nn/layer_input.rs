//! The input of a dense layer.

use crate::{matrix::Matrix, sparse_batch::SparseSource};

#[derive(Clone)]
pub struct LayerInput {
    pub values: Matrix,
    /// The origin of `values`, if they are sparse rows. The CPU then skips their zeros.
    pub(crate) sparse_source: Option<SparseSource>,
}

impl From<Matrix> for LayerInput {
    fn from(values: Matrix) -> Self {
        Self { values, sparse_source: None }
    }
}

impl LayerInput {
    /// Without a sparse source, the result only fills an unused operand.
    pub(crate) fn get_row_indices(&self) -> Matrix {
        self.sparse_source.as_ref().map_or(self.values, |source| source.row_indices)
    }
}
