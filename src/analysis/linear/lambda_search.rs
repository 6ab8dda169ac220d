//! The cross-validated reconstruction error by which λ is selected.

use itertools::izip;
use ndarray::{Array2, s};
use unbraid_core::{Result, progress::ProgressThrottle};
use unbraid_math::{gram::GramAxis, matmul::matmul};

use super::{
    component::{Component, stack_decoders, stack_encoders},
    moments::Moments,
    resampler::Resampler,
    ridge_problem::RidgeProblem,
    ridge_regression::RidgeRegression,
    trials::Trials,
};

/// The split index of repeat 0. The offset separates these random streams from those of the significance test.
const FIRST_SEARCH_SPLIT_INDEX: usize = 1 << 30;

/// Returns `Σ_φ ‖X_φ,train − F D X_test‖² / ‖X_train‖²` at each of `lambdas`, on the split of repeat `repeat_index`.
///
/// `moments` must be the moments of `trials`. `component_counts` has one entry per group.
pub async fn compute_test_errors<E>(
    resampler: Resampler<'_>,
    trials: &Trials,
    moments: &Moments,
    repeat_index: usize,
    lambdas: &[f64],
    component_counts: &[usize],
    progress: &mut ProgressThrottle<'_, E>,
) -> Result<Vec<f64>> {
    let split_index = FIRST_SEARCH_SPLIT_INDEX + repeat_index;
    let (splits, problems) = resampler.build_splits(trials, moments, split_index..split_index + 1).await?;
    let (problem, x_test) = (&problems[0], resampler.design.marginalize_means(splits[0].test_points.view()));
    let test_gram = if x_test.ncols() <= x_test.nrows() {
        resampler.backend.compute_grams(GramAxis::Columns, &[x_test.view()]).await?.pop()
    } else {
        None
    };
    // Each group's components are the warm start for the next λ.
    let mut group_components = vec![Vec::new(); component_counts.len()];
    let (mut errors, mut fitted_ridge, mut relative_error) = (Vec::new(), None, 0.0);
    for &lambda in lambdas {
        let effective_ridge = Some(problem.compute_effective_ridge(lambda));
        if effective_ridge != fitted_ridge {
            let regression = RidgeRegression::new(problem, lambda, resampler.backend).await?;
            let mut error = problem.total_variance;
            for (group_index, components, &max_count) in izip!(0.., &mut group_components, component_counts) {
                *components = regression.compute_components(group_index, max_count, components);
                if !components.is_empty() {
                    error += compute_error_change(problem, group_index, components, &x_test, test_gram.as_ref());
                }
            }
            (fitted_ridge, relative_error) = (effective_ridge, error / problem.total_variance.max(1e-30));
        }
        errors.push(relative_error);
        progress.record_progress(1).await;
    }
    Ok(errors)
}

/// Returns `‖D X_test‖² − 2⟨Fᵀ X_φ,train, D X_test⟩` for group `group_index`.
///
/// Because `F` is orthonormal, this is the only part of the group's error that depends on `components`.
fn compute_error_change(
    problem: &RidgeProblem,
    group_index: usize,
    components: &[Component],
    x_test: &Array2<f64>,
    test_gram: Option<&Array2<f64>>,
) -> f64 {
    let (encoders, decoders) = (stack_encoders(components), stack_decoders(components));
    let test_block = x_test.slice(s![problem.groups[group_index].row_range.clone(), ..]);
    let test_scores = matmul(decoders.view(), test_block.t());
    let sum_of_squares = match test_gram {
        Some(gram) => (matmul(decoders.view(), gram.view()) * &decoders).sum(),
        None => matmul(decoders.view(), x_test.t()).pow2().sum(),
    };
    sum_of_squares - 2.0 * (matmul(encoders.view(), problem.get_group_block(group_index).t()) * test_scores).sum()
}
