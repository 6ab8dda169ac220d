//! Recognizes the traces that integer counts leave in values that were scaled, corrected or logged.

use itertools::Itertools;
use unbraid_math::csr_matrix::CsrMatrix;

/// The number of a row's smallest distinct values that are tested for being multiples.
const MULTIPLE_COUNT: usize = 4;
/// The tolerance of a multiple, which allows for rounding in a text file: relative, and at most an absolute one.
const MULTIPLE_TOLERANCE: f64 = 0.03;
const MAX_MULTIPLE_ERROR: f64 = 0.15;
/// The fraction of rows that must consist of multiples. The others may lack a count of 1.
const MIN_MULTIPLE_ROW_FRACTION: f64 = 0.6;
/// The ranges between the counts 1 and 2 that remain empty: the first if a correction only subtracts, and the second
/// if it is small.
const EMPTY_RANGES: [[f32; 2]; 2] = [[1.0, 1.15], [1.3, 1.45]];
/// The range of the corrected counts 1 and 2.
const LOW_COUNT_RANGE: [f32; 2] = [0.5, 2.15];
/// The range above log2(1 + 2) that is empty in base-2 logarithms of corrected counts, which also cluster at 1 and 2.
const LOG2_EMPTY_RANGE: [f32; 2] = [1.6, 1.75];

/// Returns the error within which the values of most rows are integer multiples of the row's smallest one, after
/// `transform_value`, or infinity if it exceeds the tolerance. Each of `sorted_rows` holds a row's positive values in
/// ascending order.
pub(crate) fn compute_multiple_error(sorted_rows: &[Vec<f32>], transform_value: impl Fn(f64) -> f64) -> f64 {
    let compute_residual = |value: f64| (value - value.round()).abs();
    let compute_ratio_error = |ratio: f64| {
        let (residual, tolerance) = (compute_residual(ratio), (MULTIPLE_TOLERANCE * ratio).min(MAX_MULTIPLE_ERROR));
        if ratio > 1.5 && residual < tolerance { residual } else { f64::INFINITY }
    };
    let compute_row_error = |values: &Vec<f32>| {
        let values =
            values.iter().dedup().take(MULTIPLE_COUNT).map(|&value| transform_value(value.into())).collect_vec();
        let &[unit, _, ..] = values.as_slice() else { return None };
        // All values that were rounded to a few decimals are multiples of a power of ten.
        if unit < 0.5 && compute_residual(unit.log10()) < 1e-5 {
            return Some(f64::INFINITY);
        }
        Some(values[1..].iter().map(|value| compute_ratio_error(value / unit)).fold(0.0, f64::max))
    };
    let errors = sorted_rows.iter().filter_map(compute_row_error).sorted_by(f64::total_cmp).collect_vec();
    errors.get((MIN_MULTIPLE_ROW_FRACTION * errors.len() as f64) as usize).copied().unwrap_or(f64::INFINITY)
}

/// Returns whether `sorted_values` cluster at 1 and at 2, as counts do after ambient RNA is subtracted: the density in
/// a range between them is under a quarter of that on either side.
pub(crate) fn are_corrected_counts(sorted_values: &[f32]) -> bool {
    let compute_density = |start: f32, end: f32| {
        let [start_index, end_index] = [start, end].map(|bound| sorted_values.partition_point(|&value| value <= bound));
        (end_index - start_index) as f32 / (end - start)
    };
    // The added value prevents a decision on a range that is empty by chance.
    let is_empty = |[start, end]: [f32; 2], side_density: f32| {
        4.0 * (compute_density(start, end) + 1.0 / (end - start)) < side_density
    };
    let separates_counts = |[start, end]: [f32; 2]| {
        is_empty([start, end], compute_density(LOW_COUNT_RANGE[0], start).min(compute_density(end, LOW_COUNT_RANGE[1])))
    };
    let [log2_start, log2_end] = LOG2_EMPTY_RANGE;
    let is_log2 = is_empty(LOG2_EMPTY_RANGE, compute_density(2.0 * log2_start - log2_end, log2_start));
    !is_log2 && EMPTY_RANGES.into_iter().any(separates_counts)
}

/// Returns whether the non-empty `rows` have equal sums of `value.powi(exponent)`, within the relative `tolerance`.
pub(crate) fn has_constant_row_sum(matrix: &CsrMatrix, rows: &[usize], exponent: i32, tolerance: f64) -> bool {
    let sum_row = |&row: &usize| matrix.get_row_values(row).iter().map(|&value| f64::from(value).powi(exponent)).sum();
    // The comparison also excludes the rows with missing values.
    let row_sums = rows.iter().map(sum_row).filter(|&row_sum: &f64| row_sum > 0.0).collect_vec();
    2 * row_sums.len() > rows.len()
        && row_sums
            .into_iter()
            .minmax()
            .into_option()
            .is_some_and(|(min_sum, max_sum)| max_sum < (1.0 + tolerance) * min_sum)
}
