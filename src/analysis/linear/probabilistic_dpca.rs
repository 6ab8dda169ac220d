//! Probabilistic dPCA (after Brendel, Romo and Machens 2011): `x_φ = W z_φ + ε`, with `z_φ ~ N(0, diag Λ_φ)`,
//! orthonormal `W`, and a log prior of `−α Σ √Λ_φᵢ` that concentrates each component's variance in one group.
//!
//! With little noise, EM rotates the axes within their span very slowly, so each iteration first optimizes that
//! rotation directly on the objective (ECME; Liu and Rubin 1994).

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayViewMut2, Axis, Zip, s};
use unbraid_math::matmul::matmul;

use super::{
    component::Component,
    linalg::{orthonormalize_rows, stack_rows},
    ridge_problem::RidgeProblem,
};

const MAX_ITERATIONS: usize = 300;
/// EM stops when an iteration increases the objective by less than this value per entry of `X`.
const CONVERGENCE_TOLERANCE: f64 = 1e-8;
/// The minimum of σ², as a fraction of the mean square of `X`. It applies when the axes span all of `X`, where a
/// smaller σ² would let rounding errors dominate the objective.
const MIN_NOISE_FRACTION: f64 = 1e-5;

/// Runs EM from `initial_axes`. Returns the components and the log posterior after each iteration.
pub(super) fn fit_components(problem: &RidgeProblem, initial_axes: Array2<f64>) -> (Vec<Component>, Vec<f64>) {
    let (point_count, feature_count) = (problem.x.nrows() as f64, problem.x.ncols() as f64);
    // Shape [group_count, 1], which broadcasts over the components.
    let group_sizes =
        Array1::from_iter(problem.groups.iter().map(|group| group.row_range.len() as f64)).insert_axis(Axis(1));
    let mean_square = problem.total_variance / (point_count * feature_count);
    let alpha = (point_count / mean_square).sqrt() / feature_count.sqrt();
    let mut w = select_independent_axes(initial_axes);
    let (mut sigma2, mut lambda) = (mean_square, None::<Array2<f64>>);
    let mut objective_history = Vec::new();
    loop {
        // `Wᵀ X_φ X_φᵀ` for each group.
        let mut gram_products = (0..group_sizes.len())
            .map(|group_index| problem.multiply_by_group_gram(group_index, w.view()))
            .collect_vec();
        if let Some(variances) = &lambda {
            let axis_grams = gram_products.iter().map(|product| matmul(product.view(), w.t())).collect();
            let rotation = compute_jacobi_rotation(axis_grams, &(variances / (variances + sigma2)));
            for matrix in gram_products.iter_mut().chain([&mut w]) {
                *matrix = matmul(rotation.view(), matrix.view());
            }
        }
        // Rounding can make a sum of squares slightly negative.
        let compute_sums_of_squares = |product: &Array2<f64>| {
            izip!(product.rows(), w.rows()).map(|(product_row, axis)| product_row.dot(&axis).max(0.0)).collect()
        };
        let sums_of_squares = stack_rows(&gram_products.iter().map(compute_sums_of_squares).collect_vec());
        let variances = lambda.get_or_insert_with(|| &sums_of_squares / &group_sizes);
        let shrinkage = &*variances / (&*variances + sigma2);
        let log_determinant = ((&*variances + sigma2).ln() * &group_sizes).sum()
            + point_count * (feature_count - w.nrows() as f64) * sigma2.ln();
        let trace_term = (problem.total_variance - (&shrinkage * &sums_of_squares).sum()) / sigma2;
        let log_posterior = -0.5 * (log_determinant + trace_term) - alpha * variances.sqrt().sum();
        let is_objective_converged = objective_history.last().is_some_and(|previous_log_posterior| {
            log_posterior - previous_log_posterior < CONVERGENCE_TOLERANCE * point_count * feature_count
        });
        objective_history.push(log_posterior);
        if is_objective_converged || objective_history.len() == MAX_ITERATIONS {
            let components = izip!(w.rows(), sums_of_squares.columns()).map(|(axis, group_sums)| {
                let group_index = group_sums.iter().copied().position_max_by(f64::total_cmp).unwrap_or(0);
                Component::from_axis(group_index, axis.to_owned())
            });
            return (components.collect(), objective_history);
        }

        // `Σ E[z²]` for each group and component, and `Σ E[z] xᵀ`.
        let second_moments = &shrinkage * &shrinkage * &sums_of_squares + &shrinkage * &group_sizes * sigma2;
        let cross_moments = izip!(&gram_products, shrinkage.rows())
            .map(|(product, group_shrinkage)| product * &group_shrinkage.insert_axis(Axis(1)))
            .reduce(|sum, group_moments| sum + group_moments)
            .expect("the design has at least one group");
        // A small proximal term keeps an axis with zero variance fixed, and cannot decrease the objective.
        w = orthonormalize_rows((&cross_moments + &(&w * (1e-4 * problem.total_variance))).view());
        sigma2 = ((problem.total_variance - 2.0 * (&cross_moments * &w).sum() + second_moments.sum())
            / (point_count * feature_count))
            .max(MIN_NOISE_FRACTION * mean_square);
        Zip::from(variances).and(&second_moments).and_broadcast(&group_sizes).for_each(
            |variance, &second_moment, &group_size| {
                *variance = solve_standard_deviation(alpha, group_size, second_moment).powi(2);
            },
        );
    }
}

/// Returns the product of one sweep of Jacobi rotations.
///
/// Each rotation maximizes `Σ_φ Σᵢ shrinkage[φ, i] · axis_grams[φ][i, i]` over one pair of axes. `axis_grams` holds
/// `Wᵀ X_φ X_φᵀ W` for each group.
fn compute_jacobi_rotation(mut axis_grams: Vec<Array2<f64>>, shrinkage: &Array2<f64>) -> Array2<f64> {
    let mut rotation = Array2::eye(shrinkage.ncols());
    for [i, j] in (0..shrinkage.ncols()).array_combinations() {
        let (mut diagonal_sum, mut off_diagonal_sum) = (0.0, 0.0);
        for (gram, group_shrinkage) in izip!(&axis_grams, shrinkage.rows()) {
            let shrinkage_difference = group_shrinkage[i] - group_shrinkage[j];
            diagonal_sum += shrinkage_difference * (gram[[i, i]] - gram[[j, j]]);
            off_diagonal_sum += 2.0 * shrinkage_difference * gram[[i, j]];
        }
        let (sin, cos) = (0.5 * f64::atan2(off_diagonal_sum, diagonal_sum)).sin_cos();
        let rotate_rows = |mut matrix: ArrayViewMut2<f64>| {
            let (row_i, row_j) = matrix.multi_slice_mut((s![i, ..], s![j, ..]));
            izip!(row_i, row_j).for_each(|(x, y)| (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x));
        };
        rotate_rows(rotation.view_mut());
        for gram in &mut axis_grams {
            rotate_rows(gram.view_mut());
            rotate_rows(gram.view_mut().reversed_axes());
        }
    }
    rotation
}

/// Orthonormalizes the rows of `axes` by Gram–Schmidt, and drops those that depend linearly on the preceding rows.
fn select_independent_axes(axes: Array2<f64>) -> Array2<f64> {
    let mut basis: Vec<Array1<f64>> = Vec::new();
    for axis in axes.outer_iter() {
        let residual = basis
            .iter()
            .fold(axis.to_owned(), |residual, basis_vector| &residual - basis_vector * residual.dot(basis_vector));
        let norm = residual.dot(&residual).sqrt();
        if norm > 1e-3 {
            basis.push(residual / norm);
        }
    }
    stack_rows(&basis)
}

/// Returns the root `r` of `alpha · r³ + group_size · r² = second_moment`, by Newton's method from an upper bound.
fn solve_standard_deviation(alpha: f64, group_size: f64, second_moment: f64) -> f64 {
    let apply_newton_step = |r: f64, _| {
        if r > 0.0 {
            r - ((alpha * r + group_size) * r * r - second_moment) / ((3.0 * alpha * r + 2.0 * group_size) * r)
        } else {
            0.0
        }
    };
    (0..30).fold((second_moment / group_size).sqrt(), apply_newton_step)
}
