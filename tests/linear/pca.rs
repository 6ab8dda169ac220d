//! The randomized PCA of a sparse matrix, compared with an exact eigendecomposition.

use std::{
    cell::Cell,
    future::{pending, ready},
    thread::sleep,
};

use futures::FutureExt;
use ndarray::{Array1, Array2, Axis, s};
use unbraid_analysis::linear::{Pca, Projection, linalg::compute_eigenpairs};
use unbraid_api::config::{PreprocessConfig, ValueScale};
use unbraid_core::progress::{CallbackSink, JobUpdate, ProgressThrottle, YIELD_INTERVAL};
use unbraid_data::{Dataset, PreprocessedData};
use unbraid_math::csr_matrix::CsrMatrix;

use crate::{
    assertions::{assert_close, assert_same_axes, assert_scalar_close},
    simulation::sample_normal_matrix,
};

/// Returns a rank-8 signal with decreasing amplitudes plus noise, thresholded so that most values are zero.
pub fn simulate_sparse_matrix(row_count: usize, feature_count: usize) -> Array2<f64> {
    let latents = sample_normal_matrix(row_count, 8, 1) * Array1::linspace(1.0, 0.3, 8);
    let dense_values =
        latents.dot(&sample_normal_matrix(8, feature_count, 2)) + sample_normal_matrix(row_count, feature_count, 3);
    dense_values.mapv(|value| f64::from((value - 1.0).max(0.0) as f32))
}

pub fn preprocess_matrix(values: &Array2<f64>) -> PreprocessedData {
    let matrix = CsrMatrix::from_dense(values.mapv(|value| value as f32).view()).unwrap();
    let config = PreprocessConfig { value_scale: Some(ValueScale::Scaled), ..PreprocessConfig::default() };
    PreprocessedData::new(&Dataset::new(matrix, vec![], vec![]).unwrap(), &config).unwrap()
}

pub struct ExactPca {
    pub centered_values: Array2<f64>,
    pub variances: Array1<f64>,
    /// One eigenvector of the covariance per row.
    pub axes: Array2<f64>,
}

pub fn compute_exact_pca(values: &Array2<f64>) -> ExactPca {
    let centered_values = values - values.mean_axis(Axis(0)).unwrap();
    let covariance = centered_values.t().dot(&centered_values) / values.nrows() as f64;
    let (variances, axes) = compute_eigenpairs(covariance.view());
    ExactPca { centered_values, variances, axes }
}

#[test]
fn top_components_match_exact_decomposition() {
    for (row_count, feature_count) in [(500, 200), (60, 200), (500, 20)] {
        let values = simulate_sparse_matrix(row_count, feature_count);
        let pca = Pca::fit(&preprocess_matrix(&values), 5).unwrap();
        let ExactPca { centered_values, variances, axes } = compute_exact_pca(&values);
        let top_axes = axes.slice_move(s![..5, ..]);
        assert_close("variance", &pca.variances, variances.slice(s![..5]), 1e-5 * variances[0]);
        assert_scalar_close("total variance", pca.total_variance, variances.sum(), 1e-6 * variances.sum());
        assert_same_axes("axis", &pca.projection.to_latents.mapv(f64::from), &top_axes, 1e-3);
        assert_same_axes("score", &pca.scores.t().mapv(f64::from), &top_axes.dot(&centered_values.t()), 1e-2);
    }
}

#[test]
fn component_count_is_limited_to_rank_of_data() {
    for feature_count in [12, 200] {
        let values = sample_normal_matrix(80, 3, 1).dot(&sample_normal_matrix(3, feature_count, 2));
        let pca = Pca::fit(&preprocess_matrix(&values), 10).unwrap();
        let exact_variances = compute_exact_pca(&values).variances;
        assert_close("variance", &pca.variances, exact_variances.slice(s![..3]), 1e-5 * pca.total_variance);
    }
}

#[test]
fn long_rows_have_the_components_of_their_gram_matrix() {
    let values = simulate_sparse_matrix(50, 4_501);
    let pca = Pca::fit(&preprocess_matrix(&values), 5).unwrap();
    let centered_values = &values - values.mean_axis(Axis(0)).unwrap();
    let (variances, row_axes) = compute_eigenpairs((centered_values.dot(&centered_values.t()) / 50.0).view());
    assert_close("variance", &pca.variances, variances.slice(s![..5]), 1e-5 * variances[0]);
    let expected_scores = &row_axes.slice(s![..5, ..]) * (&variances.slice(s![..5]) * 50.0).sqrt().insert_axis(Axis(1));
    assert_same_axes("score", &pca.scores.t().mapv(f64::from), &expected_scores, 1e-2);
}

/// Links pin the bits of a result, so the tiles of the product must not reorder a sum.
#[test]
fn projection_sums_each_row_in_the_order_of_its_columns() {
    for (threshold, axis_count) in [(-9.0, 40), (0.5, 12), (2.0, 3)] {
        let values =
            sample_normal_matrix(19, 17_001, 1).mapv(|value| if value > threshold { value as f32 } else { 0.0 });
        let axes = sample_normal_matrix(axis_count, 17_001, 2).mapv(|weight| weight as f32);
        let expected = Array2::from_shape_fn([19, axis_count], |(row, axis)| {
            values.row(row).iter().zip(axes.row(axis)).fold(0.0, |sum, (value, weight)| sum + value * weight)
        });
        let projection = Projection { mean: Array1::zeros(17_001), to_latents: axes.clone(), to_features: axes };
        assert_eq!(projection.encode(&CsrMatrix::from_dense(values.view()).unwrap()), expected);
    }
}

#[test]
fn fit_reports_progress_and_can_be_canceled_at_a_yield() {
    let (data, completed_count) = (preprocess_matrix(&simulate_sparse_matrix(100, 200)), Cell::new(0));
    let on_update = |update| {
        if let JobUpdate::Progress(unit_count) = update {
            completed_count.update(|count| count + unit_count);
        }
    };
    let sink = CallbackSink::new(on_update, || pending().boxed_local());
    let mut progress = ProgressThrottle::new(&sink);
    sleep(YIELD_INTERVAL);
    assert!(Pca::fit_with_progress(&data, 50, &mut progress).now_or_never().is_none());
    assert!((1..Pca::count_progress_units(&data, 50) / 4).contains(&completed_count.take()));

    let sink = CallbackSink::new(on_update, || ready(()).boxed_local());
    let mut progress = ProgressThrottle::new(&sink);
    Pca::fit_with_progress(&data, 50, &mut progress).now_or_never().unwrap().unwrap();
    // The throttle reports its remaining units once the interval has passed.
    sleep(YIELD_INTERVAL);
    progress.record_progress(0).now_or_never().unwrap();
    assert_eq!(completed_count.get(), Pca::count_progress_units(&data, 50));
}
