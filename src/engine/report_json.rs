//! Serializes the report. Its keys are public: see `docs/links.md`.

use ndarray::Array2;
use serde::{Serialize, Serializer};
use unbraid_analysis::predict::{PredictedMeans, PredictionSet, PredictionTask, format_verdict};
use unbraid_api::{
    device::Device,
    factor::Factor,
    import::Role,
    link::Link,
    report::{DpcaResult, PredictionMetrics, Scores, Timings},
};
use unbraid_core::{
    Error, NamedMap,
    training::{FitSummary, Split},
};

use crate::{
    evaluate::EvaluatedModel,
    fold::Fold,
    methods::estimator::DpcaFit,
    report_programs::{ProgramEntries, describe_omitted_effects},
    result::RunResult,
    stages::{load::LoadedData, preprocess::PreprocessStage},
};

#[derive(Serialize)]
struct Report<'a> {
    link: &'a str,
    fingerprint: &'a str,
    device: Device,
    device_reason: &'a str,
    #[serde(rename = "restored")]
    is_restored: bool,
    #[serde(rename = "seconds")]
    timings: Timings,
    data: DataEntry<'a>,
    notes: Vec<String>,
    #[serde(rename = "methods")]
    methods_text: String,
    #[serde(rename = "split")]
    row_splits: &'a [Split],
    references: &'a NamedMap<Scores>,
    models: Vec<ModelEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<TargetEntry<'a>>,
    dpca: Option<DpcaEntry<'a>>,
}

#[derive(Serialize)]
struct DataEntry<'a> {
    #[serde(rename = "rows")]
    row_count: usize,
    #[serde(rename = "features")]
    feature_count: usize,
    #[serde(rename = "bins")]
    bin_count: usize,
    #[serde(rename = "total")]
    value_sum: f64,
    sha: &'a str,
    hash: &'a str,
    row_names: &'a [String],
    feature_names: &'a [String],
    factors: NamedMap<NamedMap<usize>>,
    roles: &'a NamedMap<Role>,
    columns: NamedMap<NamedMap<usize>>,
    #[serde(rename = "replicate")]
    replicate_column_name: Option<&'a str>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct ModelEntry<'a> {
    #[serde(flatten)]
    summary: &'a FitSummary,
    #[serde(serialize_with = "serialize_rows")]
    latent: &'a Array2<f32>,
    scores: &'a Scores,
    programs: ProgramEntries<'a>,
    prediction: Option<NamedMap<PredictionEntry<'a>>>,
    verdict: Option<String>,
}

#[derive(Serialize)]
struct PredictionEntry<'a> {
    mean: &'a [f32],
    variance: &'a [f32],
    #[serde(skip_serializing_if = "Option::is_none")]
    other_half_mean: Option<Vec<f32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_half_variance: Option<Vec<f32>>,
    #[serde(flatten)]
    metrics: Option<PredictionMetrics>,
    uses_target: bool,
    #[serde(rename = "chosen")]
    selection: Option<&'a str>,
}

/// The measured target of the predictions.
#[derive(Serialize)]
struct TargetEntry<'a> {
    mean: Vec<f32>,
    variance: Vec<f32>,
    /// Indices into `mean`, by descending absolute Welch t.
    deg_indices: &'a [usize],
}

#[derive(Serialize)]
struct DpcaEntry<'a> {
    #[serde(flatten)]
    result: &'a DpcaResult,
    #[serde(rename = "factors")]
    factor_names: &'a [String],
    #[serde(rename = "time")]
    bin_times: &'a [f64],
    pca_percent_by_group: &'a NamedMap<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signal_percent: Option<f64>,
    #[serde(rename = "noise_gap_percent")]
    noise_gaps: Vec<f64>,
    #[serde(rename = "centre")]
    feature_means: Vec<f64>,
    #[serde(serialize_with = "serialize_rows")]
    encoder: Array2<f64>,
    #[serde(serialize_with = "serialize_rows")]
    decoder: Array2<f64>,
}

fn serialize_rows<T: Serialize + Clone, S: Serializer>(matrix: &Array2<T>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(matrix.outer_iter().map(|row| row.to_vec()))
}

impl<'a> DataEntry<'a> {
    /// Describes the preprocessed rows, or all loaded rows if preprocessing failed.
    fn new(loaded_data: &'a LoadedData, link: &Link, stage: Result<&'a PreprocessStage, &Error>) -> Self {
        let (dataset, summary) =
            (stage.map_or(&loaded_data.dataset, |stage| &stage.data.dataset), &loaded_data.summary);
        let count_levels = |factor: &Factor| (factor.name.clone(), factor.count_rows_by_level());
        let columns = loaded_data.summarize_with_edits(link).columns;
        let is_default_factor = |(name, _): &(String, _)| dataset.default_factor_names.contains(name);
        let (factors, notes) = match stage {
            Ok(stage) => (stage.data.selected_factors().iter().map(count_levels).collect(), stage.data.notes.clone()),
            Err(error) => (columns.clone().into_iter().filter(is_default_factor).collect(), vec![error.to_string()]),
        };
        Self {
            row_count: dataset.matrix.row_count(),
            feature_count: dataset.feature_names.len(),
            bin_count: dataset.matrix.column_count() / dataset.feature_names.len(),
            value_sum: summary.value_sum,
            sha: &summary.sha,
            hash: &summary.hash,
            row_names: &dataset.row_names,
            feature_names: &dataset.feature_names,
            factors,
            roles: &summary.read_options.roles,
            columns,
            replicate_column_name: loaded_data.dataset.replicate_column_name.as_deref(),
            notes: [summary.notes.clone(), notes].concat(),
        }
    }
}

impl<'a> ModelEntry<'a> {
    fn new(result: &'a RunResult, model_index: usize) -> Self {
        let EvaluatedModel { fit, scores, predictions } = &result.models[model_index];
        let programs = ProgramEntries { result, model_index };
        let prediction = predictions.as_ref().map(create_prediction_entries);
        let verdict = predictions.as_ref().map(format_verdict);
        Self { summary: &fit.summary, latent: &fit.latent, scores, programs, prediction, verdict }
    }
}

impl<'a> PredictionEntry<'a> {
    fn new(prediction: &'a PredictedMeans) -> Self {
        let PredictedMeans { feature_means, feature_variances, other_half_means, other_half_variances, summary } =
            prediction;
        Self {
            mean: feature_means.as_slice().expect("the means are contiguous"),
            variance: feature_variances.as_slice().expect("the variances are contiguous"),
            other_half_variance: other_half_variances.as_ref().map(|variances| variances.to_vec()),
            other_half_mean: other_half_means.as_ref().map(|means| means.to_vec()),
            metrics: summary.metrics,
            uses_target: summary.uses_target,
            selection: summary.selection.as_deref(),
        }
    }
}

fn create_prediction_entries(predictions: &PredictionSet) -> NamedMap<PredictionEntry<'_>> {
    predictions.methods.iter().map(|(name, method)| (name.clone(), PredictionEntry::new(method))).collect()
}

impl Fold {
    /// Returns `predictions` in the form of `models[].prediction`.
    pub(crate) fn serialize_predictions(predictions: &PredictionSet) -> String {
        serde_json::to_string(&create_prediction_entries(predictions)).expect("every map key is a string")
    }
}

impl<'a> TargetEntry<'a> {
    fn new(task: &'a PredictionTask) -> Self {
        let mean = task.target.feature_means.iter().map(|&mean| mean as f32).collect();
        let variance = task.target.feature_variances.iter().map(|&variance| variance as f32).collect();
        Self { mean, variance, deg_indices: &task.deg_indices }
    }
}

impl<'a> DpcaEntry<'a> {
    fn new(DpcaFit { model, view }: &'a DpcaFit) -> Self {
        Self {
            result: &view.result,
            factor_names: &view.factor_names,
            bin_times: &view.bin_times,
            pca_percent_by_group: &view.pca_percent_by_group,
            signal_percent: view.result.compute_signal_percent(),
            noise_gaps: view.result.compute_noise_gaps(),
            feature_means: model.compute_feature_means().to_vec(),
            encoder: model.stack_encoders(),
            decoder: model.stack_decoders(),
        }
    }
}

pub fn serialize_data_report(
    loaded_data: &LoadedData,
    link: &Link,
    stage: Result<&PreprocessStage, &Error>,
) -> Vec<u8> {
    serde_json::to_vec(&DataEntry::new(loaded_data, link, stage)).expect("every map key is a string")
}

impl RunResult {
    pub fn to_report_json(&self) -> Vec<u8> {
        let report = Report {
            link: &self.link,
            fingerprint: &self.fingerprint,
            device: self.device_selection.device,
            device_reason: &self.device_selection.reason,
            is_restored: self.is_restored,
            timings: self.timings,
            data: DataEntry::new(&self.loaded_data, &Link::parse(&self.link), Ok(&self.stage)),
            notes: self.notes.iter().cloned().chain(describe_omitted_effects(self)).collect(),
            methods_text: self.format_methods_text(),
            row_splits: &self.stage.data.row_splits,
            references: &self.references,
            models: (0..self.models.len()).map(|model_index| ModelEntry::new(self, model_index)).collect(),
            target: self.task.as_ref().filter(|task| task.is_target_measured()).map(TargetEntry::new),
            dpca: self.dpca.as_ref().map(DpcaEntry::new),
        };
        let mut json = serde_json::to_vec(&report).expect("every map key is a string");
        if let Some(cross_validation) = &self.cross_validation {
            cross_validation.append_to_report(&mut json);
        }
        json
    }
}
