//! Runs the stages that a prediction needs, for one fold: no scores, no references and no stage caches.

use futures::future::LocalBoxFuture;
use serde_json::Value;
use unbraid_analysis::predict::{PredictedMeans, PredictionSet, PredictionTask};
use unbraid_api::{config::RunConfig, link::Link};
use unbraid_core::{
    Error, Result,
    progress::{CallbackSink, ProgressSink},
};
use unbraid_data::{Dataset, PreprocessedData};
use wasm_split_helpers::wasm_split;

use super::fold_host::{FOLD_UNIT_COUNT, FoldHost};
use crate::{
    context::RunContext,
    fold::{Fold, FoldJob, MethodScores},
    host::Host,
    job::JobEvent,
    methods::{
        estimator::{FitInput, FitOutput, ModelFit},
        get_estimator,
    },
    prepare_fit::prepare_fit,
    stages::preprocess::PreprocessStage,
};

impl FoldJob {
    /// Sends the result to `sink`. `parent` runs the jobs of the fit, or else the calling thread does.
    pub(crate) async fn run_fold(self, sink: &CallbackSink<'_, JobEvent>, parent: Option<&dyn Host>) -> Result<()> {
        let host = FoldHost::new(sink, parent);
        let fold = predict_fold(&self, &host).await.map_err(|error| add_level_name(error, &self.level))?;
        sink.send_event(JobEvent::Fold(fold));
        host.report_total_progress(FOLD_UNIT_COUNT);
        Ok(())
    }

    async fn predict_level(&self, host: &FoldHost<'_>) -> Result<Fold> {
        let mut context = RunContext::new(host, Link::parse(&self.link));
        context.needs_references = false;
        let config = RunConfig::from_link(&context.link)?;
        host.yield_now().await;
        let stage = PreprocessStage::new(&self.dataset, &config.preprocess)?;
        stage.resolve_link(&mut context.link, &config);
        let (data, config) = (&stage.data, RunConfig::from_link(&context.link)?);
        let input = FitInput { stage: &stage, config: &config, saved_fit: None };
        let task = prepare_fit(&context, input).await?.expect("a fold plan requires a source");
        host.has_fit_started.set(true);
        let FitOutput { fits, dpca, .. } = get_estimator(&config.method).fit_models(&mut context, input).await?;
        host.yield_now().await;
        let ModelFit { model, latent, summary } = &fits[0];
        let baselines = PredictionSet::from_baselines(&task, data, dpca.as_ref().map(|dpca| &dpca.model.conditions));
        let predictions = baselines.with_model(&task, data, &**model, latent, &summary.kl);
        Ok(Fold::new(&self.level, &context.link, &self.dataset, data, &task, &predictions))
    }
}

#[wasm_split(extras, fallible, return_wrapper(let future = _; { future.await } -> Result<Fold>))]
fn predict_fold<'a>(job: &'a FoldJob, host: &'a FoldHost<'a>) -> LocalBoxFuture<'a, Result<Fold>> {
    Box::pin(job.predict_level(host))
}

impl Fold {
    /// `data` is `loaded_dataset` after the fold's preprocessing.
    pub(super) fn new(
        level: &str,
        link: &Link,
        loaded_dataset: &Dataset,
        data: &PreprocessedData,
        task: &PredictionTask,
        predictions: &PredictionSet,
    ) -> Self {
        let has_all_features = data.dataset.feature_names == loaded_dataset.feature_names;
        Self {
            level: level.into(),
            link: link.to_string(),
            target_row_count: task.target.rows.len(),
            feature_names: (!has_all_features).then(|| data.dataset.feature_names.clone()),
            methods: predictions.methods.iter().map(|(name, method)| (name.clone(), extract_scores(method))).collect(),
            predictions_json: Self::serialize_predictions(predictions),
        }
    }
}

fn extract_scores(PredictedMeans { summary, .. }: &PredictedMeans) -> MethodScores {
    let metrics = match serde_json::to_value(summary.metrics) {
        Ok(Value::Object(fields)) => {
            fields.into_iter().filter_map(|(key, value)| Some((key, value.as_f64()?))).collect()
        }
        _ => Default::default(),
    };
    MethodScores { uses_target: summary.uses_target, metrics }
}

/// Prefixes an error about the data with the fold's `level`, since the main run did not have that error.
fn add_level_name(error: Error, level: &str) -> Error {
    let prefix = format!("Cross-validation failed with \"{level}\" held out.");
    match error {
        Error::Data(_) | Error::Diverged { .. } => Error::Data(format!("{prefix} {error}")),
        Error::Fixable { message, fixes } => Error::Fixable { message: format!("{prefix} {message}"), fixes },
        error => error,
    }
}
