//! The accuracy of predicted feature means, and of the distribution of predicted cells.

use itertools::izip;
use ndarray::Array1;
use unbraid_api::report::PredictionMetrics;
use unbraid_math::correlation::compute_pearson;

use super::{
    cells::CellGenerator,
    energy_distance::{EnergyAccumulator, ObservedSample},
    group::MeanVector,
};

/// Compares `predicted_means` with `target_means`, over all features and over `deg_indices`. The `delta` metrics
/// compare their differences from `source_means`. The metrics of the distribution are `None`.
pub fn compute_prediction_metrics(
    predicted_means: &MeanVector,
    source_means: &MeanVector,
    target_means: &MeanVector,
    deg_indices: &[usize],
) -> PredictionMetrics {
    let get_means = |feature: usize| (predicted_means[feature], target_means[feature]);
    let compute_deltas = |feature: usize| {
        (predicted_means[feature] - source_means[feature], target_means[feature] - source_means[feature])
    };
    let (features, degs) = (0..target_means.len(), deg_indices.iter().copied());
    let squared_errors = degs.clone().map(|feature| (predicted_means[feature] - target_means[feature]).powi(2));
    PredictionMetrics {
        r2: compute_pearson(features.clone().map(get_means)).powi(2),
        r2_deg: compute_pearson(degs.clone().map(get_means)).powi(2),
        delta_pearson: compute_pearson(features.map(compute_deltas)),
        delta_pearson_deg: compute_pearson(degs.map(compute_deltas)),
        mse_deg: squared_errors.sum::<f64>() / deg_indices.len() as f64,
        r2_variance: None,
        energy_distance: None,
    }
}

/// Generates the cells that have `feature_means`. Returns the variance of each feature (with Bessel's correction), and
/// the energy distance from `observed_sample`.
pub fn measure_cells(
    generator: &CellGenerator,
    feature_means: &Array1<f32>,
    observed_sample: Option<&ObservedSample>,
) -> (Array1<f32>, Option<f64>) {
    let cell_count = generator.rows.len();
    let mut accumulator = observed_sample.and_then(|sample| EnergyAccumulator::new(sample, cell_count));
    let measure_feature = |(feature, &mean): (usize, &f32)| {
        let entries = generator.generate_feature(feature, mean);
        accumulator.iter_mut().for_each(|accumulator| accumulator.add_feature(feature, &entries));
        let square_sum = entries.iter().map(|&(_, value)| f64::from(value - mean).powi(2)).sum::<f64>()
            + (cell_count - entries.len()) as f64 * f64::from(mean).powi(2);
        (square_sum / (cell_count - 1).max(1) as f64) as f32
    };
    let variances = feature_means.iter().enumerate().map(measure_feature).collect();
    (variances, accumulator.map(|accumulator| accumulator.compute_distance()))
}

pub fn compute_variance_r2(predicted_variances: &Array1<f32>, target_variances: &Array1<f64>) -> f64 {
    let pairs = izip!(predicted_variances, target_variances);
    compute_pearson(pairs.map(|(&predicted, &target)| (predicted.into(), target))).powi(2)
}
