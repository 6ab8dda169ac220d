//! The change that one latent makes to the source of a prediction.

use itertools::{Itertools, chain, izip};
use ndarray::{Array2, s};
use unbraid_api::views::TraversalPath;
use unbraid_data::PreprocessedData;

use super::{
    accuracy::compute_prediction_metrics,
    group::{MeanVector, compute_squared_distance},
    task::PredictionTask,
    traversal,
};
use crate::model::Model;

const POSITION_COUNT: usize = 41;

/// The point of a path that is closest to the target.
pub(super) struct ClosestPoint {
    pub position: f32,
    pub feature_means: MeanVector,
    /// The squared distance from `feature_means` to the target's means.
    pub squared_distance: f64,
}

/// Returns the source's means plus the decoded change from setting its `latent` to each of `positions`, with shape
/// [positions.len(), feature_count]. `latents` holds the latents of all rows.
///
/// Decoding alone moves any source toward the overall mean, which resembles most targets. Subtracting the decoded
/// source leaves only the latent's effect.
pub fn predict_path_means(
    task: &PredictionTask,
    model: &dyn Model,
    latents: &Array2<f32>,
    latent: usize,
    positions: &[f32],
) -> Array2<f64> {
    let z = model.sample_latents(latents, &task.source.rows);
    let mut groups = chain!([z.clone()], traversal::vary_latent(&z, latent, positions));
    let decoded_means = model.decode_means(&mut groups).mapv(f64::from);
    &decoded_means.slice(s![1.., ..]) - &decoded_means.row(0) + &task.source.feature_means
}

/// Scores the predictions along the range of `latent` in the fit rows. The target must be measured.
pub(super) fn evaluate_path(
    task: &PredictionTask,
    data: &PreprocessedData,
    model: &dyn Model,
    latents: &Array2<f32>,
    latent: usize,
) -> (TraversalPath, ClosestPoint) {
    let (source_means, target_means) = (&task.source.feature_means, &task.target.feature_means);
    let positions = traversal::compute_positions(latents, &data.fit_rows, latent, POSITION_COUNT);
    let path_means = data.clip_to_range(predict_path_means(task, model, latents, latent, &positions));
    let path_means = path_means.outer_iter().map(|means| means.to_owned()).collect_vec();
    let metrics = (path_means.iter())
        .map(|means| compute_prediction_metrics(means, source_means, target_means, &task.deg_indices))
        .collect();
    let closest_point = izip!(&positions, path_means)
        .map(|(&position, feature_means)| ClosestPoint {
            position,
            squared_distance: compute_squared_distance(&feature_means, target_means),
            feature_means,
        })
        .min_by(|left, right| left.squared_distance.total_cmp(&right.squared_distance))
        .expect("POSITION_COUNT is positive");
    (TraversalPath { positions, metrics }, closest_point)
}
