//! The input rows of a VAE.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use unbraid_math::csr_matrix::CsrMatrix;

#[derive(Serialize, Deserialize)]
pub enum VaeInputs {
    /// Principal component scores, in row-major order.
    Components(Array2<f32>),
    /// `(matrix − mean) · scale`, which is converted to dense form only one batch at a time.
    Features { matrix: CsrMatrix, mean: Array1<f32>, scale: f32 },
}

impl VaeInputs {
    /// Returns the row count and the column count.
    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::Components(scores) => scores.dim(),
            Self::Features { matrix, .. } => (matrix.row_count(), matrix.column_count()),
        }
    }

    /// Returns the number of values in memory, which excludes the zeros of a sparse matrix.
    pub fn stored_value_count(&self) -> usize {
        match self {
            Self::Components(scores) => scores.len(),
            Self::Features { matrix, .. } => matrix.nonzero_count(),
        }
    }

    /// Writes the dense values of `row` to `values`.
    pub(crate) fn write_row(&self, row: usize, values: &mut [f32]) {
        match self {
            Self::Components(scores) => {
                values.copy_from_slice(scores.row(row).to_slice().expect("`scores` is in row-major order"));
            }
            Self::Features { matrix, mean, scale } => {
                let mean = mean.as_slice().expect("`mean` is contiguous");
                values.iter_mut().zip(mean).for_each(|(value, mean)| *value = -mean * scale);
                matrix.iter_row(row).for_each(|(column, value)| values[column] += value * scale);
            }
        }
    }
}
