//! Measures the variance that a label column explains, in a sample of the rows and the most variable features.
//!
//! It uses only correctly rounded operations in a fixed order, so that every build has the same result.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView1, s};
use unbraid_api::factor::{Combinations, Factor};
use unbraid_math::rng::{Rng, RngStream};

use crate::{dataset::Dataset, value_scale::has_negative_values};

const MIN_ROW_COUNT: usize = 300;
const MAX_ROW_COUNT: usize = 1_500;
/// Above `MIN_ROW_COUNT` rows, the sample has about this many stored values at most.
const MAX_VALUE_COUNT: usize = 1_000_000;
const MAX_FEATURE_COUNT: usize = 100;
/// The time bins of a neuron are summed within this many periods.
const PERIOD_COUNT: usize = 4;
/// With fewer features, the total of a row is mostly signal, and is not divided out.
const MIN_NORMALIZED_FEATURE_COUNT: usize = 10;
/// Standardized values are clipped here, so that an outlier does not make its level significant.
const MAX_Z_SCORE: f64 = 4.0;

#[derive(Clone, Copy, Default)]
pub struct Effect {
    /// The fraction of the sample's variance that the column explains beyond chance.
    pub variance_fraction: f64,
    /// The explained variance relative to that of random labels with as many levels.
    pub mean_square_ratio: f64,
    pub is_significant: bool,
}

/// Standardized values, without the effects of the factors that have been selected.
pub struct Residuals {
    /// Indices into the rows that [`Self::new`] was given.
    row_indices: Vec<usize>,
    /// Has shape [feature_count, row_count].
    values: Array2<f64>,
    degrees_of_freedom: f64,
    initial_square_sum: f64,
    square_sum: f64,
    /// The number of independent features whose mean squares vary as much (Satterthwaite 1946).
    effective_feature_count: f64,
    critical_z_score: f64,
}

impl Residuals {
    /// The columns that the other methods take must have an entry for each of `rows`. Among `test_count`
    /// random columns, one is significant with a probability of about 0.005.
    pub fn new(dataset: &Dataset, rows: &[usize], test_count: usize) -> Self {
        let row_length = dataset.matrix.nonzero_count() / dataset.matrix.row_count().max(1);
        let row_count = (MAX_VALUE_COUNT / row_length.max(1)).clamp(MIN_ROW_COUNT, MAX_ROW_COUNT);
        let measured_indices = rows.iter().positions(|&row| !dataset.matrix.is_row_missing(row)).collect();
        let row_indices = Rng::new(RngStream::Subset, 5, 0).sample_subset(measured_indices, row_count);
        let values = standardize_features(dataset, &row_indices.iter().map(|&index| rows[index]).collect_vec());
        let square_sum = values.iter().map(|value| value * value).sum();
        let degrees_of_freedom = row_indices.len() as f64 - 1.0;
        let effective_feature_count = estimate_feature_count(&values, square_sum, degrees_of_freedom);
        Self {
            row_indices,
            values,
            degrees_of_freedom,
            initial_square_sum: square_sum,
            square_sum,
            effective_feature_count,
            // It approximates the normal quantile of 0.005 / test_count.
            critical_z_score: 2.6 + 0.2 * f64::from(test_count.next_power_of_two().ilog2()),
        }
    }

    pub fn measure_effect(&self, column: &Factor) -> Effect {
        self.test_levels(column, 0.0)
    }

    /// Returns the effect of `column` within the levels of `factor`, whose own effect must have been removed.
    pub fn measure_interaction(&self, column: &Factor, factor: &Factor) -> Effect {
        let combinations = Combinations(vec![column.levels.len(), factor.levels.len()]);
        let codes = izip!(column.iter_codes(), factor.iter_codes())
            .map(|(left, right)| combinations.encode_levels([left, right]));
        let pairs = Factor::new("", vec![String::new(); combinations.combination_count()], codes);
        self.test_levels(&pairs, factor.levels.len() as f64 - 1.0)
    }

    /// Compares the mean square between the levels of `column` with its scaled χ² distribution under random labels.
    fn test_levels(&self, column: &Factor, removed_degrees_of_freedom: f64) -> Effect {
        let (level_means, row_counts) = self.compute_level_means(column);
        let degrees_of_freedom = count_degrees_of_freedom(&row_counts) - removed_degrees_of_freedom;
        // What remains of values that the selected factors determine is rounding error.
        if !(1.0..self.degrees_of_freedom).contains(&degrees_of_freedom)
            || self.square_sum <= 1e-9 * self.initial_square_sum
        {
            return Effect::default();
        }
        let sum_between_squares = |means: ArrayView1<f64>| {
            let sums = &means * &row_counts;
            sums.dot(&means) - sums.sum() * sums.sum() / row_counts.sum()
        };
        let square_sum: f64 = level_means.outer_iter().map(sum_between_squares).sum();
        let expected_square_sum = self.square_sum * degrees_of_freedom / self.degrees_of_freedom;
        // Wilson and Hilferty (1931): the cube root of χ²/k is nearly normal, with variance 2/(9k).
        let variance = 2.0 / (9.0 * degrees_of_freedom * self.effective_feature_count);
        let critical_root = 1.0 - variance + self.critical_z_score * variance.sqrt();
        Effect {
            variance_fraction: (square_sum - expected_square_sum) / self.initial_square_sum,
            mean_square_ratio: square_sum / expected_square_sum,
            is_significant: square_sum > expected_square_sum * critical_root * critical_root * critical_root,
        }
    }

    /// Subtracts the mean of each level of `factor`.
    pub fn remove_effect(&mut self, factor: &Factor) {
        let (level_means, row_counts) = self.compute_level_means(factor);
        for (mut values, means) in izip!(self.values.outer_iter_mut(), level_means.outer_iter()) {
            for (value, &row) in izip!(&mut values, &self.row_indices) {
                *value -= factor.get_level(row).map_or(0.0, |level| means[level]);
            }
        }
        self.degrees_of_freedom -= count_degrees_of_freedom(&row_counts);
        self.square_sum = self.values.iter().map(|value| value * value).sum();
        self.effective_feature_count = estimate_feature_count(&self.values, self.square_sum, self.degrees_of_freedom);
    }

    /// Returns the means, with shape [feature_count, level_count], and the row count of each level.
    fn compute_level_means(&self, column: &Factor) -> (Array2<f64>, Array1<f64>) {
        let mut sums = Array2::<f64>::zeros([self.values.nrows(), column.levels.len()]);
        let mut row_counts = Array1::<f64>::zeros(column.levels.len());
        for (values, &row) in izip!(self.values.columns(), &self.row_indices) {
            if let Some(level) = column.get_level(row) {
                sums.column_mut(level).zip_mut_with(&values, |sum, value| *sum += value);
                row_counts[level] += 1.0;
            }
        }
        (sums / row_counts.mapv(|row_count| row_count.max(1.0)), row_counts)
    }
}

fn count_degrees_of_freedom(row_counts: &Array1<f64>) -> f64 {
    row_counts.iter().filter(|&&row_count| row_count > 0.0).count() as f64 - 1.0
}

/// Returns (Σλ)² / Σλ² for the eigenvalues λ of the covariance, where Σλ² is corrected for its sampling bias.
fn estimate_feature_count(values: &Array2<f64>, square_sum: f64, degrees_of_freedom: f64) -> f64 {
    let mut gram_square_sum = 0.0;
    for (feature, left) in values.outer_iter().enumerate() {
        for (offset, right) in values.slice(s![feature.., ..]).outer_iter().enumerate() {
            let product = left.dot(&right);
            gram_square_sum += product * product * if offset == 0 { 1.0 } else { 2.0 };
        }
    }
    let concentration = gram_square_sum / (square_sum * square_sum) - 1.0 / degrees_of_freedom;
    1.0 / concentration.max(1.0 / values.nrows() as f64)
}

/// Returns the most variable features of `rows`, centered, with shape [feature_count, row_count]. A missing value is
/// replaced by the mean.
fn standardize_features(dataset: &Dataset, rows: &[usize]) -> Array2<f64> {
    let is_signed = has_negative_values(&dataset.matrix, rows);
    let period_count = dataset.recording.as_ref().map_or(1, |recording| PERIOD_COUNT.min(recording.bin_count()));
    let mut sums = vec![[rows.len() as f64, 0.0, 0.0]; dataset.feature_names.len() * period_count];
    for (feature, value) in rows.iter().flat_map(|&row| list_entries(dataset, row, is_signed)) {
        let ([count, sum, square_sum], value) = (&mut sums[feature], f64::from(value));
        if value.is_finite() {
            (*sum, *square_sum) = (*sum + value, *square_sum + value * value);
        } else {
            *count -= 1.0;
        }
    }
    let moments = sums.iter().enumerate().filter_map(|(feature, &[count, sum, square_sum])| {
        let (mean, mean_square) = (sum / count, square_sum / count);
        let variance = mean_square - mean * mean;
        (variance > 1e-10 * mean_square).then(|| (feature, mean, variance.sqrt()))
    });
    let moments =
        moments.k_largest_by(MAX_FEATURE_COUNT, |left, right| left.2.total_cmp(&right.2).then(right.0.cmp(&left.0)));
    let moments = moments.collect_vec();
    let mut values = Array2::<f64>::zeros([moments.len(), rows.len()]);
    for (mut row_values, &row) in izip!(values.columns_mut(), rows) {
        let entries = list_entries(dataset, row, is_signed);
        for (z_score, &(feature, mean, deviation)) in izip!(&mut row_values, &moments) {
            let entry_index = entries.binary_search_by_key(&feature, |&(feature, _)| feature);
            let value = entry_index.map_or(0.0, |entry_index| f64::from(entries[entry_index].1));
            if value.is_finite() {
                *z_score = ((value - mean) / deviation).clamp(-MAX_Z_SCORE, MAX_Z_SCORE);
            }
        }
    }
    for mut feature_values in values.outer_iter_mut() {
        let mean = feature_values.sum() / rows.len() as f64;
        feature_values -= mean;
    }
    values
}

/// Returns the ascending features of `row` with their values. An omitted value is 0, and a missing one is NaN.
fn list_entries(dataset: &Dataset, row: usize, is_signed: bool) -> Vec<(usize, f32)> {
    let entries = dataset.matrix.iter_row(row);
    if let Some(recording) = &dataset.recording {
        let bin_count = recording.bin_count();
        let period_count = PERIOD_COUNT.min(bin_count);
        let mut sums = (recording.trial_mask.row(row).iter())
            .flat_map(|&is_recorded| std::iter::repeat_n(if is_recorded { 0.0 } else { f32::NAN }, period_count))
            .collect_vec();
        for (column, value) in entries {
            sums[column / bin_count * period_count + column % bin_count * period_count / bin_count] += value;
        }
        return sums.into_iter().enumerate().filter(|&(_, sum)| sum != 0.0).collect();
    }
    if is_signed || dataset.feature_names.len() < MIN_NORMALIZED_FEATURE_COUNT {
        return entries.collect();
    }
    // The square root stabilizes the variance of counts.
    let total = dataset.matrix.sum_row(row) as f32;
    entries.map(|(feature, value)| (feature, (value / total).sqrt())).collect()
}
