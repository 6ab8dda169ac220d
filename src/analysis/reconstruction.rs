//! Compares the reconstruction error of a new row with that of training rows of the same sequencing depth.
//!
//! The plain squared error of a cell is mostly count noise, and depends more on its depth than on its type. So each
//! gene's residual is divided by its usual size, and the error by the value that the cell's depth predicts. The few
//! marker genes of a new cell type still hardly exceed the noise of one cell, so a row is also flagged if it shares
//! large residuals with the rows that have similar latents.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, array};
use unbraid_api::apply::EXPECTED_FLAGGED_PERCENT;
use unbraid_core::Result;

use crate::{linear::linalg::Cholesky, neighbors::find_clusters};

/// This fraction of the mean residual variance is added to that of each feature, so that one count of a gene that the
/// training rows lack does not decide the error.
const VARIANCE_OFFSET_FRACTION: f64 = 0.1;
/// Residuals below this fraction of the data's variance are rounding errors.
const MIN_VARIANCE_FRACTION: f64 = 1e-6;
/// Keeps the logarithm of an exact reconstruction finite. A typical error is at least 1.
const ERROR_OFFSET: f64 = 1e-3;
/// The ridge penalty per row, for depths that are constant or collinear.
const RIDGE_PENALTY: f64 = 1e-6;
const MAX_LEVERAGE: f64 = 0.5;
/// Keeps the fourth power of a standardized residual finite in `f32`.
const MAX_STANDARDIZED_RESIDUAL: f32 = 1e6;
const MEAN_CLUSTER_SIZE: usize = 20;
/// The calibration has at most this many clusters, and a finer partition of new rows would find more misfit.
const MAX_CLUSTER_COUNT: usize = 100;
const CLUSTER_ITERATION_COUNT: usize = 8;
/// A cluster shares a feature's residual if its mean is at least this many residual standard deviations of the
/// training rows, and at least `MIN_SHARED_Z_SCORE` standard errors. The first bound ignores a weak batch effect.
const MIN_SHARED_RESIDUAL: f32 = 1.0;
const MIN_SHARED_Z_SCORE: f32 = 3.0;
/// The mean over the other rows of a cluster includes this many rows of zeros, which shrinks that of a small cluster.
const PRIOR_ROW_COUNT: usize = 5;
/// Added to the threshold of the shared fraction, since the model was fitted to the rows that calibrate it.
const SHARED_FRACTION_MARGIN: f64 = 0.005;

/// The mean squared residual of each feature over training rows.
pub struct ResidualVariances {
    square_sums: Array1<f64>,
    row_counts: Array1<f64>,
}

impl ResidualVariances {
    pub fn new(feature_count: usize) -> Self {
        Self { square_sums: Array1::zeros(feature_count), row_counts: Array1::zeros(feature_count) }
    }

    /// `residuals` has shape [row_count, feature_count], and NaN for each value that was not measured.
    pub fn add_rows(&mut self, residuals: ArrayView2<f32>) {
        for row_residuals in residuals.outer_iter() {
            for (square_sum, row_count, &residual) in izip!(&mut self.square_sums, &mut self.row_counts, row_residuals)
            {
                if !residual.is_nan() {
                    (*square_sum, *row_count) = (*square_sum + f64::from(residual).powi(2), *row_count + 1.0);
                }
            }
        }
    }

    /// Returns the factor that standardizes each feature's residual. `total_variance` is that of the data.
    pub fn compute_scales(&self, total_variance: f64) -> Array1<f32> {
        let mean_variance = self.square_sums.sum() / self.row_counts.sum().max(1.0);
        let min_variance = MIN_VARIANCE_FRACTION * total_variance / self.square_sums.len() as f64;
        let offset = VARIANCE_OFFSET_FRACTION * mean_variance + min_variance;
        let variances = izip!(&self.square_sums, &self.row_counts).map(|(sum, count)| sum / count.max(1.0) + offset);
        variances.map(|variance| variance.sqrt().recip() as f32).collect()
    }
}

/// Partitions the rows of `latent`, which must have one, into clusters of at most `max_size` similar rows.
pub fn cluster_rows(latent: ArrayView2<f32>, max_size: usize) -> Vec<Vec<usize>> {
    let cluster_count = (latent.nrows() / MEAN_CLUSTER_SIZE).clamp(1, MAX_CLUSTER_COUNT);
    let (_, clusters) = find_clusters(latent, cluster_count, CLUSTER_ITERATION_COUNT);
    let parts = clusters.iter().flat_map(|rows| rows.chunks(rows.len().div_ceil(rows.len().div_ceil(max_size))));
    parts.map(<[usize]>::to_vec).collect()
}

/// What the reconstruction error and the flag of one row are computed from.
#[derive(Clone, Copy, Default)]
pub struct RowError {
    /// The logarithm of the root mean square of the squared standardized residuals. Compared with their mean, it gives
    /// more weight to a few marker genes.
    log_error: f64,
    /// The logarithms of the total count and of the number of detected genes.
    log_depth: [f64; 2],
    /// The product of the row's residuals with the mean ones of the other rows of its cluster, over the features whose
    /// residual the cluster shares, as a fraction of the row's sum of squares.
    shared_fraction: f64,
}

/// Returns the error of each row of one cluster. `residuals` has shape [row_count, feature_count], and NaN for each
/// value that was not measured. `depths` holds each row's total count and number of detected genes.
pub fn compute_cluster_errors(mut residuals: Array2<f32>, scales: &Array1<f32>, depths: &[[f64; 2]]) -> Vec<RowError> {
    let (mut sums, mut square_sums) = (Array1::<f32>::zeros(scales.len()), Array1::<f32>::zeros(scales.len()));
    let mut measured_counts = Vec::new();
    for mut values in residuals.outer_iter_mut() {
        measured_counts.push(values.fold(0_u32, |count, value| count + u32::from(!value.is_nan())));
        Zip::from(&mut values).and(scales).and(&mut sums).and(&mut square_sums).for_each(
            |value, scale, sum, square_sum| {
                let residual = if value.is_nan() { 0.0 } else { *value * scale };
                *value = residual.clamp(-MAX_STANDARDIZED_RESIDUAL, MAX_STANDARDIZED_RESIDUAL);
                *sum += *value;
                *square_sum += *value * *value;
            },
        );
    }
    let row_count = residuals.nrows();
    let is_shared = |(sum, square_sum): (&f32, &f32)| {
        sum.abs() > (MIN_SHARED_RESIDUAL * row_count as f32).max(MIN_SHARED_Z_SCORE * square_sum.sqrt())
    };
    let shared_features = izip!(&sums, &square_sums).positions(is_shared).collect_vec();
    izip!(residuals.outer_iter(), measured_counts, depths)
        .map(|(values, measured_count, depth)| {
            let squares = values.pow2();
            let error = (f64::from(squares.dot(&squares)) / f64::from(measured_count.max(1))).sqrt();
            let products = shared_features.iter().map(|&feature| values[feature] * (sums[feature] - values[feature]));
            let mean_product = products.sum::<f32>() / (row_count - 1 + PRIOR_ROW_COUNT) as f32;
            RowError {
                log_error: (error + ERROR_OFFSET).ln(),
                log_depth: depth.map(f64::ln_1p),
                shared_fraction: (mean_product / squares.sum().max(f32::MIN_POSITIVE)).into(),
            }
        })
        .collect()
}

/// Returns the leverage of each of `rows` among `fit_rows`, as if the columns of `latent` were uncorrelated.
pub fn compute_leverages(latent: &Array2<f32>, fit_rows: &[usize], rows: &[usize]) -> Array1<f64> {
    let [fit_latent, row_latent] = [fit_rows, rows].map(|rows| latent.select(Axis(0), rows).mapv(f64::from));
    let means = fit_latent.sum_axis(Axis(0)) / fit_rows.len() as f64;
    let square_sums = (fit_latent - &means).pow2().sum_axis(Axis(0)) + f64::MIN_POSITIVE;
    ((row_latent - &means).pow2() / square_sums).sum_axis(Axis(1))
}

/// The linear regression of the log error on the log depth, over training rows.
pub struct ErrorCalibration {
    mean_log_error: f64,
    mean_log_depth: Array1<f64>,
    slopes: Array1<f64>,
    max_relative_error: f64,
    max_shared_fraction: f64,
}

impl ErrorCalibration {
    /// `errors` must not be empty. The principal axes were fitted to its rows, so each residual is divided by
    /// `1 − leverage`, which estimates the residual of a fit without that row (Allen 1974).
    pub fn fit(errors: &[RowError], leverages: &Array1<f64>) -> Result<Self> {
        let row_count = errors.len();
        let correct_error = |(error, leverage): (&RowError, &f64)| RowError {
            log_error: error.log_error - 2.0 * (-leverage.min(MAX_LEVERAGE)).ln_1p(),
            ..*error
        };
        let errors = izip!(errors, leverages).map(correct_error).collect_vec();
        let log_errors: Array1<f64> = errors.iter().map(|error| error.log_error).collect();
        let log_depths = Array2::from(errors.iter().map(|error| error.log_depth).collect_vec());
        let mean_log_depth = log_depths.sum_axis(Axis(0)) / row_count as f64;
        let predictors = log_depths - &mean_log_depth;
        let gram_matrix = Array2::from_shape_fn([2, 2], |(left, right)| {
            let penalty = if left == right { RIDGE_PENALTY * row_count as f64 } else { 0.0 };
            predictors.column(left).dot(&predictors.column(right)) + penalty
        });
        let products = predictors.columns().into_iter().map(|predictor| predictor.dot(&log_errors)).collect();
        let slopes = Cholesky::new(gram_matrix.view())?.solve(products);
        let mean_log_error = log_errors.sum() / row_count as f64;
        let max_shared_fraction =
            compute_threshold(errors.iter().map(|error| error.shared_fraction)) + SHARED_FRACTION_MARGIN;
        let calibration =
            Self { mean_log_error, mean_log_depth, slopes, max_relative_error: f64::INFINITY, max_shared_fraction };
        let relative_errors = errors.iter().map(|&error| calibration.compute_relative_error(error));
        let max_relative_error = compute_threshold(relative_errors);
        Ok(Self { max_relative_error, ..calibration })
    }

    pub fn is_flagged(&self, error: RowError) -> bool {
        self.compute_relative_error(error) > self.max_relative_error || error.shared_fraction > self.max_shared_fraction
    }

    /// Returns the ratio of `error` to the typical error of a training row of the same depth.
    pub fn compute_relative_error(&self, error: RowError) -> f64 {
        let [log_total, log_detected_count] = error.log_depth;
        let depth_term = self.slopes.dot(&(array![log_total, log_detected_count] - &self.mean_log_depth));
        (error.log_error - self.mean_log_error - depth_term).exp()
    }
}

/// Returns the value that half of `EXPECTED_FLAGGED_PERCENT` of new values like `values` exceed, since either of two
/// statistics flags a row.
fn compute_threshold(values: impl Iterator<Item = f64>) -> f64 {
    let values = values.sorted_by(f64::total_cmp).collect_vec();
    // The rank of the conformal quantile, which counts the new value among the values.
    let rank = ((200 - EXPECTED_FLAGGED_PERCENT) * (values.len() + 1)).div_ceil(200).min(values.len());
    values[rank - 1]
}
