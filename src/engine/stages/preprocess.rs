//! The preprocessed rows and everything derived from them alone, which a change of a method's settings reuses.

use std::{cell::OnceCell, rc::Rc};

use futures::future::try_join;
use itertools::Itertools;
use ndarray::{Array2, Axis, s};
use unbraid_analysis::{
    linear::{Conditions, DpcaModel, Pca},
    metrics::Evaluator,
    predict::{PredictionTask, Velocity},
};
use unbraid_api::{
    config::{DpcaConfig, PreprocessConfig, RunConfig, format_choice},
    link::Link,
    report::Scores,
};
use unbraid_core::{NamedMap, Result, bail, progress::ProgressThrottle, text::pluralize};
use unbraid_data::{Dataset, PreprocessedData};

use super::smoothed_nmf;
use super::{
    cache::StageCache,
    progress::StageProgress,
    response::{ResponseKey, ResponseStage},
};
use crate::host::Host;

/// The number of principal components that is computed unless a method needs more, so that most settings share one PCA.
pub const DEFAULT_PC_COUNT: usize = 50;
/// The dPCA reference is omitted above this number of operations, which take one to two seconds.
const MAX_REFERENCE_OPERATIONS: f64 = 8e9;

/// The dimensions of the reference representations.
#[derive(Clone, Copy, PartialEq)]
pub struct ReferenceSize {
    pub latent_count: usize,
    /// The size of the PCA whose first `latent_count` components are scored.
    pub pc_count: usize,
    /// Whether smoothed NMF is a reference, if the data permits it.
    pub includes_nmf: bool,
}

#[derive(Clone, Default)]
pub struct ReferenceScores {
    pub scores: NamedMap<Scores>,
    /// Explains each reference that was omitted.
    pub notes: Vec<String>,
}

pub struct PreprocessStage {
    pub data: PreprocessedData,
    pub evaluator: Evaluator,
    /// The sentences of the methods paragraph for this stage.
    pub description: Vec<String>,
    /// Keyed by the number of components.
    pca_cache: StageCache<usize, Pca>,
    /// Keyed by size and seed.
    reference_cache: StageCache<(ReferenceSize, u32), ReferenceScores>,
    /// The latents of smoothed NMF, which do not depend on the seed.
    nmf_cache: StageCache<ReferenceSize, Array2<f32>>,
    pub(crate) response_cache: StageCache<ResponseKey, ResponseStage>,
    velocity: OnceCell<Velocity>,
}

impl PreprocessStage {
    pub fn new(dataset: &Dataset, config: &PreprocessConfig) -> Result<Self> {
        let dataset = &dataset.edit_columns(&config.column_edits)?;
        let data = PreprocessedData::new(dataset, config)?;
        Ok(Self {
            evaluator: Evaluator::new(&data.factors, data.selected_factor_count, &data.fit_rows),
            description: data.describe_steps(dataset, config)?,
            data,
            pca_cache: StageCache::default(),
            reference_cache: StageCache::default(),
            nmf_cache: StageCache::default(),
            response_cache: StageCache::default(),
            velocity: OnceCell::new(),
        })
    }

    /// Writes every setting that preprocessing has resolved into `link`, of which `config` is the parsed form.
    pub fn resolve_link(&self, link: &mut Link, config: &RunConfig) {
        link.set_values("values", self.data.value_scale.map(format_choice));
        let factor_names = self.data.selected_factors().iter().map(|factor| factor.name.as_str());
        link.set_values("factor", factor_names.pad_using(1, |_| ""));
        if link.get_method().is_dpca() {
            link.set("min-level-trials", self.data.rare_conditions.min_trial_count);
        }
        if let Some(recording) = &self.data.dataset.recording {
            link.set("recorded", if recording.is_simultaneous { "together" } else { "separately" });
            link.set("smooth", config.preprocess.smoothing_sigma);
        }
        if config.source_levels.is_empty()
            && let Some((factor_name, level)) =
                PredictionTask::find_default_source(&self.data, &config.preprocess.held_out_levels)
        {
            link.set(&format!("from.{factor_name}"), level);
        }
    }

    pub fn get_pca(&self, pc_count: usize) -> Result<Rc<Pca>> {
        match self.pca_cache.get_or_evict(&pc_count) {
            Some(pca) => Ok(pca),
            None => Ok(self.pca_cache.insert(pc_count, Pca::fit(&self.data, pc_count)?)),
        }
    }

    /// Computes the PCA that [`Self::get_pca`] returns, with progress events and yields.
    pub async fn prepare_pca(&self, host: &dyn Host, pc_count: usize) -> Result<()> {
        if self.pca_cache.get_or_evict(&pc_count).is_none() {
            let sink = StageProgress::new(host, Pca::count_progress_units(&self.data, pc_count));
            let pca = Pca::fit_with_progress(&self.data, pc_count, &mut ProgressThrottle::new(&sink)).await?;
            self.pca_cache.insert(pc_count, pca);
        }
        Ok(())
    }

    /// Returns the cached PCA, whatever its size, or else one of the default size.
    pub fn get_any_pca(&self) -> Result<Rc<Pca>> {
        self.pca_cache.get_latest_value().map_or_else(|| self.get_pca(DEFAULT_PC_COUNT), Ok)
    }

    /// Returns the result of `fit_future`, during which another core, if there is one, computes the smoothed NMF.
    pub async fn prefetch_references_during<T>(
        &self,
        host: &dyn Host,
        size: Option<ReferenceSize>,
        fit_future: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let row_count_range = smoothed_nmf::MIN_BACKGROUND_ROW_COUNT..=smoothed_nmf::MAX_FIT_ROW_COUNT;
        let is_worthwhile = host.core_count() > 1 && row_count_range.contains(&self.data.fit_rows.len());
        let prefetch_future = async {
            if let Some(size) = size.filter(|&size| is_worthwhile && self.has_nmf_reference(size)) {
                // If the other thread fails, `get_references` repeats the computation on this one.
                _ = self.get_nmf_latent(host, size, true).await;
            }
            Ok(())
        };
        Ok(try_join(prefetch_future, fit_future).await?.1)
    }

    fn has_nmf_reference(&self, size: ReferenceSize) -> bool {
        size.includes_nmf && smoothed_nmf::is_applicable(&self.data)
    }

    async fn get_nmf_latent(
        &self,
        host: &dyn Host,
        size: ReferenceSize,
        is_background: bool,
    ) -> Result<Rc<Array2<f32>>> {
        if let Some(latent) = self.nmf_cache.get_or_evict(&size) {
            return Ok(latent);
        }
        if self.data.fit_rows.len() > smoothed_nmf::MAX_FIT_ROW_COUNT {
            let limit_text = pluralize(smoothed_nmf::MAX_FIT_ROW_COUNT, "cell");
            bail!("Its neighbor search is slow with more than {limit_text}: use a subset to see it.");
        }
        let pca = self.get_pca(size.pc_count)?;
        let latent = smoothed_nmf::compute_latent(host, &self.data, &pca, size.latent_count, is_background).await?;
        Ok(self.nmf_cache.insert(size, latent))
    }

    /// Returns the scores of PCA, dPCA and smoothed NMF.
    pub async fn get_references(&self, host: &dyn Host, size: ReferenceSize, seed: u32) -> Result<Rc<ReferenceScores>> {
        if let Some(references) = self.reference_cache.get_or_evict(&(size, seed)) {
            return Ok(references);
        }
        let (pca, mut references) = (self.get_pca(size.pc_count)?, ReferenceScores::default());
        let pca_latent = pca.scores.slice(s![.., ..size.latent_count.min(pca.scores.ncols())]);
        references.scores.insert("pca".into(), self.evaluator.compute_scores(pca_latent, seed));
        if !self.data.list_fitted_factors().is_empty() {
            match self.compute_dpca_latent(size.latent_count).await {
                Ok(latent) => {
                    _ = references.scores.insert("dpca".into(), self.evaluator.compute_scores(latent.view(), seed))
                }
                Err(error) => references.notes.push(format!("The scores have no dPCA row. {error}")),
            }
        }
        if self.has_nmf_reference(size) {
            match self.get_nmf_latent(host, size, false).await {
                Ok(latent) => {
                    _ = references.scores.insert("nmf".into(), self.evaluator.compute_scores(latent.view(), seed))
                }
                Err(error) => references.notes.push(format!("The scores have no smoothed NMF row. {error}")),
            }
        }
        Ok(self.reference_cache.insert((size, seed), references))
    }

    async fn compute_dpca_latent(&self, latent_count: usize) -> Result<Array2<f32>> {
        let config = DpcaConfig { component_count: latent_count, ..DpcaConfig::default() };
        let conditions = Conditions::new(&self.data, &config)?;
        if conditions.estimate_fit_operations() > MAX_REFERENCE_OPERATIONS {
            bail!("With so many conditions its fit is slow: choose Demixed PCA as the method to see it.");
        }
        let mut model = DpcaModel::new(conditions).await?;
        model.fit(model.default_lambda(), 3 * latent_count).await?;
        Ok(model.build_projection(&self.data, true, latent_count).encode(&self.data.dataset.matrix))
    }

    /// Returns the RNA velocity of the plot rows.
    pub fn get_velocity(&self) -> Result<&Velocity> {
        if let Some(velocity) = self.velocity.get() {
            return Ok(velocity);
        }
        let PreprocessedData { dataset, plot_rows, .. } = &self.data;
        let Some(layers) = &dataset.splicing_layers else { bail!("The file has no spliced and unspliced layers.") };
        // The neighbors do not depend on the method's PCA, which stays cached if it has another size.
        let pca = match self.pca_cache.get(&DEFAULT_PC_COUNT) {
            Some(pca) => pca,
            None => Rc::new(Pca::fit(&self.data, DEFAULT_PC_COUNT)?),
        };
        let layers = layers.each_ref().map(|layer| layer.select_rows(plot_rows));
        Ok(self.velocity.get_or_init(|| Velocity::new(&layers, pca.scores.select(Axis(0), plot_rows).view())))
    }
}
