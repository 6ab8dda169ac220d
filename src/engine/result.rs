//! A finished run, with its fingerprint and its headline scores.

use std::{cell::RefCell, rc::Rc};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use unbraid_analysis::{metrics::get_metric_labels, predict::PredictionTask, programs::ProgramEffects};
use unbraid_api::{
    device::DeviceSelection,
    report::{DpcaResult, Scores, Timings},
    views::{ModelSummary, RunSummary},
};
use unbraid_core::{Error, NamedMap, Result, text::format_hex};

use crate::{
    cross_validation::CrossValidation,
    embedding::EmbeddingCache,
    evaluate::EvaluatedModel,
    methods::estimator::DpcaFit,
    methods_text::{append_bibliography, describe_evaluation, describe_software},
    stages::{load::LoadedData, preprocess::PreprocessStage},
};

/// The number of dPCA groups whose variance is a headline score.
const HEADLINE_GROUP_COUNT: usize = 4;

pub struct RunResult {
    /// In canonical form.
    pub link: String,
    pub fingerprint: String,
    pub device_selection: DeviceSelection,
    pub timings: Timings,
    pub is_restored: bool,
    pub loaded_data: Rc<LoadedData>,
    pub stage: Rc<PreprocessStage>,
    pub task: Option<PredictionTask>,
    pub models: Vec<EvaluatedModel>,
    pub embeddings: EmbeddingCache,
    /// The effects of the most recently used model, with its index. Those of a whole sweep would take too much memory.
    pub(crate) effect_cache: RefCell<Option<(usize, Rc<ProgramEffects>)>>,
    pub dpca: Option<DpcaFit>,
    pub cross_validation: Option<CrossValidation>,
    pub suggested_cross_validation_factor: Option<String>,
    pub references: NamedMap<Scores>,
    pub notes: Vec<String>,
    /// The estimator's sentences of the methods paragraph.
    pub fit_description: Vec<String>,
}

impl RunResult {
    pub fn to_summary(&self) -> RunSummary {
        let summarize_model =
            |model: &EvaluatedModel| ModelSummary { fit: model.fit.summary.clone(), scores: model.scores.clone() };
        RunSummary {
            link: self.link.clone(),
            fingerprint: self.fingerprint.clone(),
            device_selection: self.device_selection.clone(),
            timings: self.timings,
            is_restored: self.is_restored,
            headline_scores: match &self.dpca {
                Some(dpca) => compute_dpca_headline_scores(&dpca.view.result),
                None => self.compute_latent_headline_scores(),
            },
            metric_labels: get_metric_labels(),
            references: self.references.clone(),
            models: self.models.iter().map(summarize_model).collect(),
            dpca: self.dpca.as_ref().map(|dpca| dpca.view.clone()),
            cross_validation: self.cross_validation.as_ref().map(|result| result.view.clone()),
            suggested_cross_validation_factor: self.suggested_cross_validation_factor.clone(),
            notes: self.notes.clone(),
            methods_text: self.format_methods_text(),
        }
    }

    /// Returns the methods paragraph, a blank line, and one line for each work that it cites.
    pub fn format_methods_text(&self) -> String {
        let evaluation = describe_evaluation(&self.stage, self.task.as_ref(), &self.models, &self.references);
        let sections = [&describe_software(&self.link), &self.stage.description, &self.fit_description, &evaluation];
        let cross_validation = self.cross_validation.iter().map(|result| &result.description);
        append_bibliography(&sections.into_iter().chain(cross_validation).flatten().join(" "))
    }

    /// An index out of range belongs to a request for an earlier run.
    pub(crate) fn get_model(&self, model_index: usize) -> Result<&EvaluatedModel> {
        self.models.get(model_index).ok_or(Error::Canceled)
    }

    /// Returns scores between 0 and 1, averaged over the models. Shared links depend on their order.
    fn compute_latent_headline_scores(&self) -> NamedMap<f64> {
        let mut headline_scores = NamedMap::new();
        for EvaluatedModel { fit, scores, predictions } in &self.models {
            let factor_names = self.stage.data.selected_factors().iter().map(|factor| factor.name.as_str());
            let factor_scores = factor_names
                .filter(|&name| scores.table.contains_key(name))
                .map(|name| (name, Some(scores.get_best_score(name, &fit.summary.kl).unwrap_or(0.0))));
            let prediction_score = predictions.as_ref().and_then(|predictions| {
                Some(predictions.methods[predictions.get_default_method()].summary.metrics?.delta_pearson_deg)
            });
            let overall_scores = [("Higgins", scores.get_summary_score("higgins")), ("prediction", prediction_score)];
            for (name, score) in factor_scores.chain(overall_scores) {
                if let Some(score) = score {
                    *headline_scores.entry(name.into()).or_default() += score / self.models.len() as f64;
                }
            }
        }
        headline_scores
    }
}

fn compute_dpca_headline_scores(result: &DpcaResult) -> NamedMap<f64> {
    let group_variances = result.group_variance.iter().take(HEADLINE_GROUP_COUNT);
    group_variances
        .map(|(group, variance)| (format!("{group} variance"), variance / result.total_variance))
        .chain(result.cumulative_percent.last().map(|percent| ("explained".into(), percent / 100.0)))
        .collect()
}

/// Hashes the numerical results, without names, notes or timings. Shared links depend on the bytes and their order.
pub fn compute_fingerprint(
    models: &[EvaluatedModel],
    dpca: Option<&DpcaFit>,
    cross_validation: Option<&CrossValidation>,
) -> String {
    let mut hasher = Sha256::new();
    for EvaluatedModel { fit, scores, predictions } in models {
        let methods = predictions.iter().flat_map(|predictions| predictions.methods.values());
        let predicted_means = methods.flat_map(|method| &method.feature_means);
        fit.latent.iter().chain(predicted_means).for_each(|value| hasher.update(value.to_le_bytes()));
        fit.summary
            .kl
            .iter()
            .chain(&fit.summary.stability)
            .chain(scores.table.values().flatten())
            .for_each(|value| hasher.update(value.to_le_bytes()));
    }
    if let Some(result) = dpca.map(|dpca| &dpca.view.result) {
        let fit_values = [&result.lambda]
            .into_iter()
            .chain(&result.component_percent)
            .chain(result.projection.iter().flatten().flatten());
        let test_values = result.accuracy.values().chain(result.p_value.values()).flatten().flatten();
        fit_values.chain(test_values).for_each(|value| hasher.update(value.to_le_bytes()));
    }
    cross_validation.inspect(|result| result.update_fingerprint(&mut hasher));
    format_hex(&hasher.finalize()[..8])
}
