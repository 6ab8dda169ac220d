//! The embedding of a run's rows: the file's own, or else a UMAP of a model's active latents.

use std::{cell::RefCell, collections::BTreeMap};

use itertools::izip;
use ndarray::{Array2, Axis};
use unbraid_analysis::embedding::{compute_umap, interpolate_points};
use unbraid_api::embedding::EmbeddingView;
use unbraid_data::PreprocessedData;

use crate::methods::estimator::ModelFit;

/// The UMAP of the plot rows, by model index. Each is computed on first use.
#[derive(Default)]
pub struct EmbeddingCache(RefCell<BTreeMap<usize, Array2<f32>>>);

impl EmbeddingCache {
    /// Returns the embedding of the plot rows of `data`. `fit` is the model `model_index`.
    pub fn get_plot_embedding(&self, data: &PreprocessedData, fit: &ModelFit, model_index: usize) -> EmbeddingView {
        if let Some(embedding) = &data.dataset.embedding {
            return EmbeddingView { points: embedding.select(Axis(0), &data.plot_rows), is_computed: false };
        }
        let compute_points =
            || compute_umap(select_active_latents(fit, &fit.latent.select(Axis(0), &data.plot_rows)).view());
        let points = self.0.borrow_mut().entry(model_index).or_insert_with(compute_points).clone();
        EmbeddingView { points, is_computed: true }
    }

    /// Returns a point for each row of `latents`, near the plot rows that have similar latents.
    pub fn embed_latents(
        &self,
        data: &PreprocessedData,
        fit: &ModelFit,
        model_index: usize,
        latents: &Array2<f32>,
    ) -> Array2<f32> {
        let plot_latents = select_active_latents(fit, &fit.latent.select(Axis(0), &data.plot_rows));
        let plot_points = self.get_plot_embedding(data, fit, model_index).points;
        interpolate_points(select_active_latents(fit, latents).view(), plot_latents.view(), plot_points.view())
    }

    /// Returns the UMAP of all rows of `data`, or `None` if the file has an embedding.
    pub fn compute_full_umap(
        &self,
        data: &PreprocessedData,
        fit: &ModelFit,
        model_index: usize,
    ) -> Option<Array2<f32>> {
        if data.dataset.embedding.is_some() {
            return None;
        }
        let mut points = self.embed_latents(data, fit, model_index, &fit.latent);
        let plot_points = self.get_plot_embedding(data, fit, model_index).points;
        izip!(&data.plot_rows, plot_points.outer_iter()).for_each(|(&row, point)| points.row_mut(row).assign(&point));
        Some(points)
    }
}

/// Returns the columns of `latents` that are active in `fit`, or all of them if none is. They are not standardized,
/// since that would give a latent that is mostly noise the weight of a cell type.
fn select_active_latents(fit: &ModelFit, latents: &Array2<f32>) -> Array2<f32> {
    let columns = fit.list_active_latents();
    if columns.is_empty() {
        latents.clone()
    } else {
        latents.select(Axis(1), &columns).as_standard_layout().into_owned()
    }
}
