//! Infers whether values are counts, log-transformed or scaled, and log-normalizes counts.

use std::{
    cell::LazyCell,
    f64::consts::{LN_2, LN_10},
};

use itertools::Itertools;
use ndarray::Array1;
use unbraid_api::config::ValueScale;
use unbraid_core::{Error, Result, SuggestedFix};
use unbraid_math::{csr_matrix::CsrMatrix, parallel::map_in_parallel};

use crate::count_structure::{are_corrected_counts, compute_multiple_error, has_constant_row_sum};

/// An upper bound on the logarithm of an expression level, in any common base.
pub(crate) const MAX_LOG_VALUE: f32 = 30.0;
/// Values are long-tailed, as counts are, if their maximum exceeds their median by this factor.
const LONG_TAIL_RATIO: f32 = 30.0;
/// The distribution of the values is estimated from this many nonzero values.
const MAX_SAMPLE_SIZE: usize = 200_000;
/// The relative tolerance of equal row totals, which allows for rounding in a text file.
const ROW_TOTAL_TOLERANCE: f64 = 1e-3;
/// Logarithms have equal row totals only if all rows have the same distribution, as after quantile normalization. Their
/// sums of squares are then equal within this tolerance.
const SQUARE_SUM_TOLERANCE: f64 = 0.05;
/// The range of `log1p` of a normalized count of 1, from a deep library to counts per million of a shallow one.
const UNIT_LOG_RANGE: [f64; 2] = [1e-3, 14.0];
const BISECTION_STEP_COUNT: usize = 32;
/// The number of a row's smallest distinct values from which counts are recovered, and an upper bound on those counts.
const RECOVERED_VALUE_COUNT: usize = 4;
const MAX_RECOVERED_COUNT: f64 = 6.5;
/// Rescaled logarithms have a fitted parameter in each row, so their error must be lower by this factor.
const RESCALED_ERROR_RATIO: f64 = 10.0;
/// Most counts are integers below this, so their logarithms are tabulated for each row.
const LOOKUP_TABLE_SIZE: usize = 8;

/// Returns whether each of `values` is a non-negative integer or NaN.
pub fn are_counts(values: &[f32]) -> bool {
    values.iter().all(|&value| is_count(value))
}

/// Unlike `fract`, this has no library call or branch, so a loop over it is vectorized.
fn is_count(value: f32) -> bool {
    // Every `f32` from 2²³ on is an integer, so adding 2²³ to a smaller one rounds it.
    const MIN_INTEGRAL_VALUE: f32 = 8_388_608.0;
    let is_integer = (value >= MIN_INTEGRAL_VALUE) | (value + MIN_INTEGRAL_VALUE - MIN_INTEGRAL_VALUE == value);
    value.is_nan() | (value >= 0.0) & value.is_finite() & is_integer
}

/// Returns whether any stored value in `rows` satisfies `predicate`.
pub(crate) fn has_matching_value(matrix: &CsrMatrix, rows: &[usize], predicate: impl Fn(f32) -> bool + Sync) -> bool {
    // A fold without an early exit is vectorized.
    let has_match =
        |&row: &usize| matrix.get_row_values(row).iter().fold(false, |has_match, &value| has_match | predicate(value));
    rows.first().is_some_and(has_match) || map_in_parallel(rows, has_match).contains(&true)
}

pub(crate) fn has_negative_values(matrix: &CsrMatrix, rows: &[usize]) -> bool {
    has_matching_value(matrix, rows, |value| value < 0.0)
}

/// Returns the scale of the values in `rows` of `matrix`, and the evidence as a clause of a note.
pub(crate) fn infer_value_scale(matrix: &CsrMatrix, rows: &[usize]) -> (ValueScale, &'static str) {
    if has_negative_values(matrix, rows) {
        return (ValueScale::Scaled, "some are negative");
    }
    if !has_matching_value(matrix, rows, |value| !is_count(value)) {
        return (ValueScale::Counts, "all are whole numbers");
    }
    let sorted_rows = sample_sorted_rows(matrix, rows);
    let sorted_values = sorted_rows.iter().flatten().copied().sorted_by(f32::total_cmp).collect_vec();
    let (median, max_value) = (sorted_values[sorted_values.len() / 2], sorted_values[sorted_values.len() - 1]);
    let are_values_small = max_value <= MAX_LOG_VALUE;
    // `log1p` is almost linear near 0, so the low counts of a deep library are within the tolerance on both scales.
    let linear_error = compute_multiple_error(&sorted_rows, |value| value);
    let is_logarithm =
        |log_base: f64| compute_multiple_error(&sorted_rows, |value| (value * log_base).exp_m1()) < linear_error;
    if are_values_small && [1.0, LN_2, LN_10].into_iter().any(is_logarithm) {
        (ValueScale::Logged, "they are logarithms of counts")
    } else if RESCALED_ERROR_RATIO * compute_rescaled_log_error(&sorted_rows) < linear_error {
        (ValueScale::Logged, "they are rescaled logarithms of counts")
    } else if linear_error.is_finite() {
        (ValueScale::Counts, "each row's values are multiples of its smallest one")
    } else if has_constant_row_sum(matrix, rows, 1, ROW_TOTAL_TOLERANCE)
        && !(are_values_small && has_constant_row_sum(matrix, rows, 2, SQUARE_SUM_TOLERANCE))
    {
        (ValueScale::Counts, "every row has the same total")
    } else if are_corrected_counts(&sorted_values) {
        (ValueScale::Counts, "they cluster at whole numbers, like corrected counts")
    } else if are_values_small {
        (ValueScale::Logged, "they are small and not whole numbers")
    } else if max_value > LONG_TAIL_RATIO * median {
        (ValueScale::Counts, "they have the long tail of normalized counts")
    } else {
        (ValueScale::Scaled, "they are neither whole numbers nor skewed like counts")
    }
}

/// Returns the [`compute_multiple_error`] of the counts, if each row is `a * log1p(b * count)` with its own a and b.
fn compute_rescaled_log_error(sorted_rows: &[Vec<f32>]) -> f64 {
    let recovered_counts = sorted_rows.iter().filter_map(|values| recover_counts(values)).collect_vec();
    compute_multiple_error(&recovered_counts, |count| count)
}

/// Returns the counts of the smallest distinct `sorted_values`, given that the first two are rescaled logarithms of the
/// counts 1 and 2. An implausible count is infinite. Returns `None` if there is no third value to test.
fn recover_counts(sorted_values: &[f32]) -> Option<Vec<f32>> {
    let values = sorted_values.iter().dedup().take(RECOVERED_VALUE_COUNT).map(|&value| f64::from(value)).collect_vec();
    let &[first_value, second_value, _, ..] = values.as_slice() else { return None };
    // `unit_log` is `log1p(b)`. The count of every value but the first increases with it.
    let compute_count = |value: f64, unit_log: f64| (unit_log * value / first_value).exp_m1() / unit_log.exp_m1();
    let [mut lower_bound, mut upper_bound] = UNIT_LOG_RANGE;
    if compute_count(second_value, lower_bound) > 2.0 || compute_count(second_value, upper_bound) < 2.0 {
        return Some(vec![1.0, f32::INFINITY]);
    }
    for _ in 0..BISECTION_STEP_COUNT {
        let midpoint = lower_bound.midpoint(upper_bound);
        if compute_count(second_value, midpoint) < 2.0 {
            lower_bound = midpoint;
        } else {
            upper_bound = midpoint;
        }
    }
    let counts = values.iter().map(|&value| compute_count(value, lower_bound));
    Some(counts.map(|count| if count < MAX_RECOVERED_COUNT { count as f32 } else { f32::INFINITY }).collect())
}

/// Returns the ascending positive values of each of the first `rows`, up to [`MAX_SAMPLE_SIZE`] values in total.
fn sample_sorted_rows(matrix: &CsrMatrix, rows: &[usize]) -> Vec<Vec<f32>> {
    let mut remaining_count = MAX_SAMPLE_SIZE;
    let sample_row = |&row: &usize| {
        (remaining_count > 0).then(|| {
            let values = matrix.get_row_values(row).iter().copied().filter(|&value| value > 0.0).take(remaining_count);
            let sorted_values = values.sorted_by(f32::total_cmp).collect_vec();
            remaining_count -= sorted_values.len();
            sorted_values
        })
    };
    rows.iter().map_while(sample_row).collect()
}

/// Scales each row of a count matrix from its own sum to `target_sum`, and applies `log1p`.
pub(crate) struct CountScaling {
    pub target_sum: f64,
    pub row_sums: Vec<f64>,
}

impl CountScaling {
    /// Takes the median sum of `fit_rows` as the target.
    pub fn fit(matrix: &CsrMatrix, fit_rows: &[usize]) -> Result<Self> {
        if has_negative_values(matrix, fit_rows) {
            return Err(Error::Fixable {
                message: "The values are set to be counts (values=counts), but some are negative.".into(),
                fixes: vec![SuggestedFix::set_key("Use them as they are", "values", "scaled")],
            });
        }
        let row_sums = estimate_row_sums(matrix, || compute_count_means(matrix, fit_rows));
        let positive_sums = fit_rows.iter().map(|&row| row_sums[row]).filter(|&row_sum| row_sum > 0.0);
        let sorted_sums = positive_sums.sorted_by(f64::total_cmp).collect_vec();
        let target_sum = sorted_sums
            .get(sorted_sums.len() / 2)
            .map_or(1.0, |upper_median| (upper_median + sorted_sums[(sorted_sums.len() - 1) / 2]) / 2.0);
        Ok(Self { target_sum, row_sums })
    }

    /// Preserves NaN.
    pub fn normalize_value(&self, row: usize, count: f32) -> f32 {
        if count <= 0.0 { 0.0 } else { (count * (self.target_sum / self.row_sums[row]) as f32).ln_1p() }
    }

    pub fn normalize_matrix(&self, matrix: &CsrMatrix) -> CsrMatrix {
        let lookup_tables: Vec<[f32; LOOKUP_TABLE_SIZE]> = map_in_parallel(0..matrix.row_count(), |row| {
            std::array::from_fn(|count| self.normalize_value(row, count as f32))
        });
        matrix.map_values(|row, _, value| match lookup_tables[row].get(value as usize) {
            Some(&log_value) if (value as usize) as f32 == value => log_value,
            _ => self.normalize_value(row, value),
        })
    }
}

/// Returns the mean count of each feature over `rows`, or 0 if it has no measured value.
pub(crate) fn compute_count_means(matrix: &CsrMatrix, rows: &[usize]) -> Array1<f64> {
    matrix.compute_measured_means(rows).mapv(|mean| mean.max(0.0))
}

/// Returns the sum of each row's positive values. A missing value counts with its feature's share of the means.
pub(crate) fn estimate_row_sums(matrix: &CsrMatrix, compute_means: impl FnOnce() -> Array1<f64>) -> Vec<f64> {
    let feature_means = LazyCell::new(compute_means);
    let measured_sums = map_in_parallel(0..matrix.row_count(), |row| {
        let measured_sum: f64 = matrix.get_row_values(row).iter().map(|&value| f64::from(value.max(0.0))).sum();
        (measured_sum, matrix.count_missing_values(row))
    });
    let estimate_sum = |(row, (measured_sum, missing_count)): (usize, (f64, usize))| {
        if missing_count == 0 {
            return measured_sum;
        }
        let missing_entries = matrix.iter_row(row).filter(|(_, value)| value.is_nan());
        let missing_sum: f64 = missing_entries.map(|(column, _)| feature_means[column]).sum();
        measured_sum / (1.0 - missing_sum / feature_means.sum()).max(f64::EPSILON)
    };
    measured_sums.into_iter().enumerate().map(estimate_sum).collect()
}
