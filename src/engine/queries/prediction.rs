//! The query for the figures of a held-out prediction.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, s};
use unbraid_analysis::predict::{PredictedMeans, PredictionTask, format_verdict, predict_path_means};
use unbraid_api::{
    queries::GetPrediction,
    views::{FeatureMeans, PcaView, PredictionView},
};
use unbraid_core::Result;
use unbraid_data::PreprocessedData;
use unbraid_math::matmul::matmul;

use super::handler::QueryHandler;
use crate::{evaluate::EvaluatedModel, result::RunResult, stages::preprocess::PreprocessStage};

/// The limit on the features in a figure, and on the rows of each kind.
const MAX_POINT_COUNT: usize = 1_500;

impl QueryHandler<GetPrediction> for RunResult {
    fn handle_query(&self, query: GetPrediction) -> Result<Option<PredictionView>> {
        let EvaluatedModel { fit, predictions, .. } = self.get_model(query.model_index)?;
        let (Some(task), Some(predictions)) = (&self.task, predictions) else { return Ok(None) };
        let selected_method = predictions.resolve_method(query.method);
        let prediction: &PredictedMeans = &predictions.methods[&selected_method];
        let traversed_latent_index = match selected_method.as_str() {
            "traversal" => predictions.factor_latent,
            "traversal-best" => predictions.closest_latent,
            _ => None,
        };
        let path_means = traversed_latent_index.map(|latent_index| {
            let positions = &predictions.traversal_paths[&latent_index].positions;
            predict_path_means(task, &*fit.model, &fit.latent, latent_index, positions).mapv(|mean| mean as f32)
        });
        Ok(Some(PredictionView {
            source: task.source.name.clone(),
            target: task.target.name.clone(),
            methods: predictions.methods.iter().map(|(name, method)| (name.clone(), method.summary.clone())).collect(),
            verdict: format_verdict(predictions),
            features: select_features(&self.stage.data, task, prediction),
            paths: predictions.traversal_paths.clone(),
            factor_latent: predictions.factor_latent,
            closest_latent: predictions.closest_latent,
            pca_view: build_pca_view(&self.stage, task, &prediction.feature_means, path_means)?,
            selected_method,
        }))
    }
}

/// Returns the differentially expressed genes, followed by the features with the largest means.
fn select_features(data: &PreprocessedData, task: &PredictionTask, prediction: &PredictedMeans) -> Vec<FeatureMeans> {
    let PredictedMeans { feature_means: predicted_means, other_half_means, .. } = prediction;
    let (source_means, target_means) = (&task.source.feature_means, &task.target.feature_means);
    let get_magnitude = |&column: &usize| {
        f64::from(predicted_means[column].abs()) + source_means[column].abs() + target_means[column].abs()
    };
    let largest_columns =
        (0..predicted_means.len()).k_largest_by(MAX_POINT_COUNT, |a, b| get_magnitude(a).total_cmp(&get_magnitude(b)));
    let columns = task.deg_indices.iter().copied().chain(largest_columns).unique();
    let get_observed_mean =
        |column: usize| other_half_means.as_ref().map_or(target_means[column] as f32, |means| means[column]);
    let describe_feature = |(rank, column)| FeatureMeans {
        name: data.dataset.format_column_name(column),
        source_mean: source_means[column] as f32,
        predicted_mean: predicted_means[column],
        observed_mean: task.is_target_measured().then(|| get_observed_mean(column)),
        deg_rank: (rank < task.deg_indices.len()).then_some(rank),
    };
    columns.enumerate().map(describe_feature).collect()
}

/// Without `path_means`, the path is the straight line from the source to the prediction.
fn build_pca_view(
    stage: &PreprocessStage,
    task: &PredictionTask,
    predicted_means: &Array1<f32>,
    path_means: Option<Array2<f32>>,
) -> Result<Option<PcaView>> {
    let pca = stage.get_any_pca()?;
    if pca.scores.ncols() < 2 {
        return Ok(None);
    }
    let projection = pca.projection.truncate_latents(2);
    let project_means = |means: Array2<f32>| {
        matmul((stage.data.clip_to_range(means) - &projection.mean).view(), projection.to_latents.t())
    };
    let select_points =
        |rows: &[usize]| pca.scores.slice(s![.., ..2]).select(Axis(0), &rows[..rows.len().min(MAX_POINT_COUNT)]);
    let source_means = task.source.feature_means.mapv(|mean| mean as f32);
    let endpoints = project_means(ndarray::stack![Axis(0), source_means, *predicted_means]);
    Ok(Some(PcaView {
        fit_points: select_points(&stage.data.fit_rows),
        source_points: select_points(&task.source.rows),
        target_points: select_points(&task.target.rows),
        predicted_point: [endpoints[[1, 0]], endpoints[[1, 1]]],
        path_points: path_means.map_or(endpoints, project_means),
    }))
}
