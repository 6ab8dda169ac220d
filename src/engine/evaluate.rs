//! Scores the fitted models and their references, and predicts the held-out rows.

use unbraid_analysis::{
    linear::Conditions,
    predict::{PredictionSet, PredictionTask},
};
use unbraid_api::{protocol::RunEvent, report::Scores};
use unbraid_core::{NamedMap, Result};
use unbraid_data::PreprocessedData;
use wasm_split_helpers::wasm_split;

use crate::{
    context::RunContext,
    methods::estimator::{DpcaFit, FitInput, FitOutput, ModelFit},
    stages::preprocess::ReferenceSize,
};

pub struct EvaluatedModel {
    pub fit: ModelFit,
    pub scores: Scores,
    pub predictions: Option<PredictionSet>,
}

pub struct Evaluation {
    pub models: Vec<EvaluatedModel>,
    pub dpca: Option<DpcaFit>,
    pub references: NamedMap<Scores>,
    pub notes: Vec<String>,
}

pub async fn evaluate_models(
    context: &RunContext<'_>,
    FitInput { stage, config, .. }: FitInput<'_>,
    FitOutput { fits, reference_latents, dpca, mut notes, .. }: FitOutput,
    reference_size: Option<ReferenceSize>,
    task: Option<&PredictionTask>,
) -> Result<Evaluation> {
    context.start_stage("Scoring").await;
    let (data, evaluator, seed) = (&stage.data, &stage.evaluator, config.seed());
    let mut references = NamedMap::new();
    if let Some(reference_size) = reference_size {
        let linear_references = stage.get_references(context.host, reference_size, seed).await?;
        references.clone_from(&linear_references.scores);
        notes.extend_from_slice(&linear_references.notes);
    }
    for (name, latent) in reference_latents {
        references.insert(name, evaluator.compute_scores(latent.view(), seed));
    }
    references
        .insert("shuffled".into(), evaluator.compute_shuffled_scores(fits[0].latent.view(), &fits[0].summary.kl, seed));

    let conditions = dpca.as_ref().map(|dpca| &dpca.model.conditions);
    let baselines = match task {
        Some(task) => Some((task, predict_baselines(task, data, conditions).await?)),
        None => None,
    };
    let (model_count, mut models) = (fits.len(), Vec::new());
    for fit in fits {
        let predictions = match &baselines {
            Some((task, baselines)) => Some(predict_with_model(task, data, baselines, &fit).await?),
            None => None,
        };
        let scores =
            evaluator.compute_model_scores(fit.latent.view(), &fit.summary.kl, fit.summary.hyperparameters.seed);
        models.push(EvaluatedModel { fit, scores, predictions });
        context.host.send_event(RunEvent::Progress(models.len() as f64 / model_count as f64));
        context.host.yield_now().await;
    }
    if model_count < config.sweep.len() {
        notes.push("Only the first seed was used: a list of seeds makes a sweep for the VAEs only.".into());
    }
    if task.is_none() && !config.preprocess.held_out_levels.is_empty() {
        notes.push("Rows are held out, but nothing is predicted, since no source was chosen (from).".into());
    }
    Ok(Evaluation { models, dpca, references, notes })
}

#[wasm_split(extras, fallible)]
fn predict_baselines(
    task: &PredictionTask,
    data: &PreprocessedData,
    conditions: Option<&Conditions>,
) -> Result<PredictionSet> {
    Ok(PredictionSet::from_baselines(task, data, conditions))
}

#[wasm_split(extras, fallible)]
fn predict_with_model(
    task: &PredictionTask,
    data: &PreprocessedData,
    baselines: &PredictionSet,
    fit: &ModelFit,
) -> Result<PredictionSet> {
    Ok(baselines.with_model(task, data, &*fit.model, &fit.latent, &fit.summary.kl))
}
