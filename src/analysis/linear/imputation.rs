//! Linear imputation of the means of conditions that have no trials.

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis};
use unbraid_api::factor::Combinations;
use unbraid_core::Result;

use super::linalg::Cholesky;

/// The weight of the total variance in the penalty, relative to the highest-order term.
const LOWER_TERM_WEIGHT: f64 = 1e-7;

/// Returns the matrix that maps all condition means to the imputed ones, with shape [imputed_count, condition_count].
///
/// The imputed means minimize the highest-order term, which is equivalent to a least-squares fit of the lower-order
/// terms. Where that is underdetermined, the solution with the smallest effects is selected.
pub fn compute_imputation_weights(combinations: &Combinations, is_imputed: &[bool]) -> Result<Array2<f64>> {
    let condition_count = is_imputed.len();
    let imputed_conditions = (0..condition_count).filter(|&condition| is_imputed[condition]).collect_vec();
    if imputed_conditions.is_empty() {
        return Ok(Array2::zeros([0, condition_count]));
    }
    let condition_levels = (0..condition_count).map(|condition| combinations.decode_levels(condition)).collect_vec();
    let penalty = Array2::from_shape_fn([condition_count, imputed_conditions.len()], |(condition, column)| {
        let imputed_condition = imputed_conditions[column];
        let factor_entries = izip!(&condition_levels[condition], &condition_levels[imputed_condition], &combinations.0)
            .map(|(level, imputed_level, &level_count)| get_centering_entry(level == imputed_level, level_count));
        factor_entries.product::<f64>()
            + LOWER_TERM_WEIGHT * get_centering_entry(condition == imputed_condition, condition_count)
    });
    let mut weights = -Cholesky::new(penalty.select(Axis(0), &imputed_conditions).view())?.solve_rows(penalty);
    imputed_conditions.iter().for_each(|&condition| weights.row_mut(condition).fill(0.0));
    Ok(weights.reversed_axes())
}

/// Returns an entry of the centering matrix `I − 11ᵀ / size`.
fn get_centering_entry(is_diagonal: bool, size: usize) -> f64 {
    f64::from(u8::from(is_diagonal)) - 1.0 / size as f64
}
