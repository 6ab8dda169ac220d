//! A linear latent model.

use ndarray::{Array1, Array2, s};
use unbraid_math::csr_matrix::CsrMatrix;

use super::sparse_product::{project_rows, run_without_progress};

/// The affine maps `z = to_latents · (x − mean)` and `x̂ = mean + z · to_features`.
///
/// Both matrices have shape [latent_count, feature_count].
#[derive(Clone)]
pub struct Projection {
    pub mean: Array1<f32>,
    pub to_latents: Array2<f32>,
    pub to_features: Array2<f32>,
}

impl Projection {
    /// Returns the latents of each row of `matrix`, with shape [row_count, latent_count].
    pub fn encode(&self, matrix: &CsrMatrix) -> Array2<f32> {
        run_without_progress(async |progress| {
            project_rows(matrix, self.to_latents.view(), self.mean.view(), progress).await
        })
    }

    /// Returns a copy with at most the first `latent_count` latents.
    #[must_use]
    pub fn truncate_latents(&self, latent_count: usize) -> Self {
        let [to_latents, to_features] = [&self.to_latents, &self.to_features]
            .map(|axes| axes.slice(s![..latent_count.min(axes.nrows()), ..]).to_owned());
        Self { mean: self.mean.clone(), to_latents, to_features }
    }
}
