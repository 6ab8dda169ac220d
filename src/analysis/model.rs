//! The interface of a fitted model, which is all that metrics, predictions and exports depend on.

use itertools::Itertools;
use ndarray::{Array2, Axis};
use unbraid_math::{TensorMap, csr_matrix::CsrMatrix, matmul::matmul};

use crate::linear::Projection;

/// Groups of rows, each as rows × latents.
pub type LatentGroups<'a> = &'a mut dyn Iterator<Item = Array2<f32>>;

pub trait Model {
    /// Returns rows × latents.
    fn encode(&self, matrix: &CsrMatrix) -> Array2<f32>;

    /// Returns groups × features: the mean of each group's decoded rows.
    fn decode_means(&self, groups: LatentGroups) -> Array2<f32>;

    /// Returns the model's own parameters.
    fn to_tensors(&self) -> TensorMap;

    /// Returns the parameters that the models of a sweep share. It is `None` for a model that a saved run fits again
    /// instead of storing.
    fn to_shared_tensors(&self) -> Option<TensorMap> {
        None
    }

    /// The largest group that `decode_means` decodes at interactive speed.
    fn max_group_size(&self) -> usize {
        usize::MAX
    }

    /// Returns the latents of the first `max_group_size` of `rows`, which must be in random order.
    fn sample_latents(&self, latent: &Array2<f32>, rows: &[usize]) -> Array2<f32> {
        latent.select(Axis(0), &rows[..self.max_group_size().min(rows.len())])
    }
}

/// Returns a matrix whose rows are the column means of each of `groups`.
pub fn stack_group_means(groups: impl Iterator<Item = Array2<f32>>) -> Array2<f32> {
    let means = groups.map(|group| group.mean_axis(Axis(0)).expect("a group has at least one row")).collect_vec();
    ndarray::stack(Axis(0), &means.iter().map(|mean| mean.view()).collect_vec()).expect("the groups have equal widths")
}

impl Model for Projection {
    fn encode(&self, matrix: &CsrMatrix) -> Array2<f32> {
        Projection::encode(self, matrix)
    }

    fn decode_means(&self, groups: LatentGroups) -> Array2<f32> {
        matmul(stack_group_means(groups).view(), self.to_features.view()) + &self.mean
    }

    fn to_tensors(&self) -> TensorMap {
        TensorMap::from([
            ("mean".into(), self.mean.clone().insert_axis(Axis(0))),
            ("to_latents".into(), self.to_latents.clone()),
            ("to_features".into(), self.to_features.clone()),
        ])
    }
}
