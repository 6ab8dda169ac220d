//! The product of a matrix with its transpose, which dominates the cost of every dPCA refit.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};
use serde::{Deserialize, Serialize};

use crate::matmul::{SimdScalar, add_matmul};

/// The vectors of `x` whose dot products form the Gram matrix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GramAxis {
    /// `x·xᵀ`
    Rows,
    /// `xᵀ·x`
    Columns,
}

impl GramAxis {
    pub fn compute_gram<T: SimdScalar>(self, x: ArrayView2<T>) -> Array2<T> {
        let mut gram = Array2::zeros([self.get_gram_size([x.nrows(), x.ncols()]); 2]);
        self.write_gram(x, gram.view_mut());
        gram
    }

    /// Returns the side length of the Gram matrix of a matrix with this shape.
    pub fn get_gram_size(self, [row_count, column_count]: [usize; 2]) -> usize {
        if self == Self::Rows { row_count } else { column_count }
    }

    /// Computes blocks of rows of the upper triangle and mirrors them. `gram` must be zero.
    pub fn write_gram<T: SimdScalar>(self, x: ArrayView2<T>, mut gram: ArrayViewMut2<T>) {
        let x = if self == Self::Rows { x } else { x.reversed_axes() };
        let (gram_size, block_size) = (x.nrows(), (x.nrows() / 4).next_multiple_of(4).max(32));
        for start in (0..gram_size).step_by(block_size) {
            let end = gram_size.min(start + block_size);
            add_matmul(
                x.slice(s![start..end, ..]),
                x.slice(s![start.., ..]).t(),
                gram.slice_mut(s![start..end, start..]),
            );
            let (upper_block, mut lower_block) = gram.multi_slice_mut((s![start..end, end..], s![end.., start..end]));
            lower_block.assign(&upper_block.t());
        }
    }
}
