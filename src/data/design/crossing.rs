//! How the levels of two label columns occur together.

use ndarray::{Array2, ArrayView1, Axis};
use unbraid_api::factor::Factor;

fn iter_level_pairs(left: &Factor, right: &Factor) -> impl Iterator<Item = (usize, usize)> {
    left.iter_codes().zip(right.iter_codes()).filter_map(|(left, right)| left.zip(right))
}

/// Returns the cell count of each pair of levels, with shape [left level count, right level count].
pub(super) fn cross_tabulate(left: &Factor, right: &Factor) -> Array2<usize> {
    let mut cell_counts = Array2::zeros([left.levels.len(), right.levels.len()]);
    for (left_level, right_level) in iter_level_pairs(left, right) {
        cell_counts[[left_level, right_level]] += 1;
    }
    cell_counts
}

pub(super) fn count_nonzero_entries(cell_counts: ArrayView1<usize>) -> usize {
    cell_counts.iter().filter(|&&cell_count| cell_count > 0).count()
}

pub(super) fn count_pairs(left: &Factor, right: &Factor) -> usize {
    cross_tabulate(left, right).outer_iter().map(count_nonzero_entries).sum()
}

pub(super) fn is_nested(inner_factor: &Factor, outer_factor: &Factor) -> bool {
    let mut outer_levels = vec![None; inner_factor.levels.len()];
    iter_level_pairs(inner_factor, outer_factor)
        .all(|(inner, outer)| *outer_levels[inner].get_or_insert(outer) == outer)
}

/// Returns whether `inner_factor` is nested in `outer_factor`, with at least 1.5 times as many levels.
pub(super) fn is_coarser(outer_factor: &Factor, inner_factor: &Factor) -> bool {
    2 * inner_factor.levels.len() >= 3 * outer_factor.levels.len() && is_nested(inner_factor, outer_factor)
}

/// Returns whether `predictor` halves the error of guessing the level of `target` (Goodman and Kruskal's λ > 0.5).
pub(super) fn is_predictive(predictor: &Factor, target: &Factor) -> bool {
    let count_errors = |cell_counts: ArrayView1<usize>| cell_counts.sum() - cell_counts.iter().max().unwrap_or(&0);
    let cell_counts = cross_tabulate(predictor, target);
    2 * cell_counts.outer_iter().map(count_errors).sum::<usize>() < count_errors(cell_counts.sum_axis(Axis(0)).view())
}

/// Returns whether the level pairs that occur are at least 1.5 times the larger level count. Nested factors fail this.
pub(super) fn are_crossed(left: &Factor, right: &Factor) -> bool {
    2 * count_pairs(left, right) >= 3 * left.levels.len().max(right.levels.len())
}

/// Returns whether the two columns divide the rows in the same way.
pub(super) fn are_equivalent(left: &Factor, right: &Factor) -> bool {
    left.levels.len() == right.levels.len() && is_nested(left, right) && is_nested(right, left)
}
