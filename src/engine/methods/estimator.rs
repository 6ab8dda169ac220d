//! The interface between the pipeline and a method.

use futures::future::LocalBoxFuture;
use ndarray::Array2;
use unbraid_analysis::{
    linear::{DpcaModel, Projection},
    model::Model,
};
use unbraid_api::{config::RunConfig, views::DpcaView};
use unbraid_core::{NamedMap, Result, limits, training::FitSummary};
use unbraid_data::{MIN_ROW_COUNT, PreprocessedData};

use crate::{
    archive::SavedFit,
    context::RunContext,
    stages::preprocess::{DEFAULT_PC_COUNT, PreprocessStage, ReferenceSize},
};

pub trait Estimator {
    /// Returns the size of the PCA and dPCA references, or `None` to omit them.
    fn get_reference_size(&self, data: &PreprocessedData) -> Option<ReferenceSize>;

    fn get_min_row_count(&self, _data: &PreprocessedData) -> usize {
        MIN_ROW_COUNT
    }

    /// Returns an error, before any long computation, if the fit would not fit in memory.
    fn check_limits(&self, _input: FitInput) -> Result<()> {
        Ok(())
    }

    /// Whether `fit_models` uses the reference's PCA, which the pipeline then computes first.
    fn uses_pca(&self) -> bool {
        true
    }

    fn fit_models<'a>(
        &'a self,
        context: &'a mut RunContext,
        input: FitInput<'a>,
    ) -> LocalBoxFuture<'a, Result<FitOutput>>;
}

#[derive(Clone, Copy)]
pub struct FitInput<'a> {
    pub stage: &'a PreprocessStage,
    pub config: &'a RunConfig,
    /// A saved fit with the same settings, whose slow steps need not be repeated.
    pub saved_fit: Option<&'a SavedFit>,
}

impl FitInput<'_> {
    pub fn check_latent_limit(self, latent_count: usize) -> Result<()> {
        limits::LATENT_VALUE_LIMIT.check_size([self.config.sweep.len(), self.stage.data.row_splits.len(), latent_count])
    }
}

#[derive(Default)]
pub struct FitOutput {
    /// Never empty.
    pub fits: Vec<ModelFit>,
    /// Latents of all rows to score as additional references.
    pub reference_latents: NamedMap<Array2<f32>>,
    pub dpca: Option<DpcaFit>,
    pub notes: Vec<String>,
    /// The sentences of the methods paragraph for the steps that this fit performed, with the sizes that it used.
    pub description: Vec<String>,
}

pub struct ModelFit {
    pub summary: FitSummary,
    /// All rows × latents.
    pub latent: Array2<f32>,
    pub model: Box<dyn Model>,
}

impl ModelFit {
    pub fn from_projection(projection: Projection, summary: FitSummary, data: &PreprocessedData) -> Self {
        Self { summary, latent: projection.encode(&data.dataset.matrix), model: Box::new(projection) }
    }
}

pub struct DpcaFit {
    pub model: DpcaModel,
    pub view: DpcaView,
}

impl ReferenceSize {
    /// Returns the size for a method that has `latent_count` latents and reads `pc_count` principal components.
    pub fn for_unsupervised(latent_count: usize, pc_count: usize) -> Self {
        Self { latent_count, pc_count: DEFAULT_PC_COUNT.max(pc_count).max(latent_count), includes_nmf: true }
    }
}
