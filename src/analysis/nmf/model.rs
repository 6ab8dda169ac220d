//! A fitted NMF.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_math::{TensorMap, csr_matrix::CsrMatrix, gram::GramAxis, matmul::matmul};

use super::least_squares::refine_solutions;
use crate::{
    linear::sparse_product::multiply_by_axes,
    model::{LatentGroups, Model, stack_group_means},
};

const MAX_ENCODING_SWEEP_COUNT: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Nmf {
    /// Has shape [latent_count, feature_count]. The rows have unit norm, and descend by the norm of their latent.
    pub components: Array2<f32>,
}

impl Model for Nmf {
    /// Returns each row's non-negative least-squares coefficients on the components.
    fn encode(&self, matrix: &CsrMatrix) -> Array2<f32> {
        let products = multiply_by_axes(matrix, self.components.view());
        let gram = GramAxis::Rows.compute_gram(self.components.view());
        let mut latents = Array2::zeros(products.dim());
        refine_solutions(&mut latents, &products, &gram, MAX_ENCODING_SWEEP_COUNT);
        latents
    }

    fn decode_means(&self, groups: LatentGroups) -> Array2<f32> {
        matmul(stack_group_means(groups).view(), self.components.view())
    }

    fn to_tensors(&self) -> TensorMap {
        TensorMap::from([("to_features".into(), self.components.clone())])
    }
}
