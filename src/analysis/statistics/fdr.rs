//! The false discovery rate of a family of tests.

use itertools::Itertools;

/// Returns the adjusted p-values of Benjamini and Hochberg (1995), in the order of `p_values`. NaN stays NaN, and does
/// not count as a test.
pub fn adjust_p_values(p_values: &[f64]) -> Vec<f64> {
    let mut sorted_indices = p_values.iter().positions(|p_value| !p_value.is_nan()).collect_vec();
    sorted_indices.sort_by(|&left, &right| p_values[left].total_cmp(&p_values[right]));
    let test_count = sorted_indices.len() as f64;
    let (mut adjusted_values, mut running_min) = (vec![f64::NAN; p_values.len()], 1.0_f64);
    for (rank_index, &index) in sorted_indices.iter().enumerate().rev() {
        running_min = running_min.min(p_values[index] * test_count / (rank_index + 1) as f64);
        adjusted_values[index] = running_min;
    }
    adjusted_values
}
