//! Sparse regression of every feature on the same predictors (Zou and Hastie 2005), by coordinate descent.

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, s};
use unbraid_api::factor::Factor;
use unbraid_math::{csr_matrix::CsrMatrix, gram::GramAxis, matmul::matmul, parallel::for_each_in_parallel};

/// The L1 penalty, in standard errors of a feature's covariance with a standardized predictor.
const L1_STANDARD_ERRORS: f32 = 1.5;
/// The L2 penalty, relative to a predictor's variance. It shares an effect among almost collinear predictors.
const L2_PENALTY: f32 = 0.03;
/// A predictor is scaled by its standard deviation plus this fraction of the mean one, so that one that is almost
/// constant gets no weight.
const SCALE_FLOOR: f32 = 0.01;
const SWEEP_COUNT: usize = 15;

/// Returns (predictors + 1) × features, with the intercepts in the last row. `predictors` and each of `covariates` have
/// one row for each of the `rows` of `matrix`. Differences between the levels of a covariate are not fitted.
pub fn fit_elastic_net(
    predictors: ArrayView2<f32>,
    matrix: &CsrMatrix,
    rows: &[usize],
    covariates: &[Factor],
) -> Array2<f32> {
    let (row_count, predictor_count) = (rows.len() as f32, predictors.ncols());
    let predictor_means = predictors.sum_axis(Axis(0)) / row_count;
    let mut x = (&predictors - &predictor_means).as_standard_layout().into_owned();
    for level_rows in covariates.iter().flat_map(Factor::group_rows_by_level) {
        let level_mean = x.select(Axis(0), &level_rows).sum_axis(Axis(0)) / level_rows.len() as f32;
        level_rows.iter().for_each(|&row| x.row_mut(row).scaled_add(-1.0, &level_mean));
    }
    let deviations = (x.pow2().sum_axis(Axis(0)) / row_count).sqrt();
    let scales = &deviations + (SCALE_FLOOR * deviations.sum() / predictor_count as f32).max(1e-6);
    x /= &scales;

    let [feature_means, feature_variances] =
        matrix.compute_moments(rows).map(|moments| moments.mapv(|moment| moment as f32));
    let thresholds = (feature_variances / row_count).sqrt() * L1_STANDARD_ERRORS;
    let gram = GramAxis::Columns.compute_gram(x.view()) / row_count;
    let covariances = compute_covariances(x.view(), matrix, rows, &feature_means);
    let mut weights = Array2::zeros([predictor_count + 1, matrix.column_count()]);
    for predictor in (0..SWEEP_COUNT).flat_map(|_| 0..predictor_count) {
        let mut residuals = covariances.row(predictor).to_owned();
        for other in (0..predictor_count).filter(|&other| other != predictor) {
            residuals.scaled_add(-gram[[predictor, other]], &weights.row(other));
        }
        let divisor = gram[[predictor, predictor]] + L2_PENALTY;
        Zip::from(weights.row_mut(predictor)).and(&residuals).and(&thresholds).for_each(
            |weight, &residual: &f32, threshold| {
                *weight = (residual.abs() - threshold).max(0.0).copysign(residual) / divisor;
            },
        );
    }
    let (mut slopes, mut intercepts) = weights.multi_slice_mut((s![..predictor_count, ..], s![predictor_count.., ..]));
    slopes /= &scales.insert_axis(Axis(1));
    intercepts.assign(&(&feature_means - &matmul(predictor_means.view().insert_axis(Axis(0)), slopes.view())));
    weights
}

/// Returns predictors × features, for the centered predictors `x`.
fn compute_covariances(
    x: ArrayView2<f32>,
    matrix: &CsrMatrix,
    rows: &[usize],
    feature_means: &Array1<f32>,
) -> Array2<f32> {
    // The sums of `x` are zero only up to rounding, which matters for a feature with a large mean.
    let mut sums =
        matmul((-feature_means).insert_axis(Axis(1)).view(), x.sum_axis(Axis(0)).insert_axis(Axis(0)).view());
    let flat_sums = sums.as_slice_mut().expect("a product is row-major");
    let (stripe_width, predictor_count) = (matrix.compute_stripe_width(rows), x.ncols());
    for_each_in_parallel(flat_sums.chunks_mut(stripe_width * predictor_count).enumerate(), |(stripe_index, sums)| {
        let stripe = stripe_index * stripe_width..(stripe_index + 1) * stripe_width;
        for (&row, predictors) in izip!(rows, x.outer_iter()) {
            let predictors = predictors.to_slice().expect("`x` is row-major");
            let (columns, values) = matrix.find_entries(row, &stripe);
            for (&column, value) in izip!(columns, values) {
                izip!(&mut sums[(column as usize - stripe.start) * predictor_count..][..predictor_count], predictors)
                    .for_each(|(sum, predictor)| *sum += value * predictor);
            }
        }
    });
    sums.t().as_standard_layout().into_owned() / rows.len() as f32
}
