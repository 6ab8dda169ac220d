//! The choice of device and precision for Gram matrices.

use futures::{FutureExt, future::LocalBoxFuture};
use ndarray::{Array2, ArrayView2};
use unbraid_core::Result;

use crate::gram::GramAxis;

pub trait GramBackend {
    /// Returns the Gram matrix of each of `matrices`, which are row-major and have one shape.
    fn compute_grams<'a>(
        &'a self,
        axis: GramAxis,
        matrices: &'a [ArrayView2<'_, f64>],
    ) -> LocalBoxFuture<'a, Result<Vec<Array2<f64>>>>;

    fn is_double_precision(&self) -> bool;
}

/// Computes on the calling thread.
#[derive(Clone, Copy, PartialEq)]
pub enum CpuGram {
    F32,
    F64,
}

impl GramBackend for CpuGram {
    fn compute_grams<'a>(
        &'a self,
        axis: GramAxis,
        matrices: &'a [ArrayView2<'_, f64>],
    ) -> LocalBoxFuture<'a, Result<Vec<Array2<f64>>>> {
        let grams = matrices.iter().map(|matrix| match self {
            Self::F32 => axis.compute_gram(matrix.mapv(|value| value as f32).view()).mapv(f64::from),
            Self::F64 => axis.compute_gram(matrix.view()),
        });
        std::future::ready(Ok(grams.collect())).boxed_local()
    }

    fn is_double_precision(&self) -> bool {
        *self == Self::F64
    }
}
