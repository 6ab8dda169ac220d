//! Statistics of one row or one column of a matrix, which this module calls a vector.

use itertools::{Itertools, izip};
use unbraid_math::csr_matrix::CsrMatrix;

use super::name_form::sample_indices;

/// The number of a vector's values that are examined.
pub const MAX_SAMPLE_SIZE: usize = 256;
/// With fewer values, a pattern may be chance.
const MIN_PATTERN_LENGTH: usize = 8;
const MAX_LEVEL_COUNT: usize = 24;
const MIN_LEVEL_SIZE: usize = 3;
/// A sum or a mean may have been rounded by this fraction.
const SUM_TOLERANCE: f64 = 2e-3;
const MEAN_TOLERANCE: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Rows,
    Columns,
}

/// The rows or the columns of a matrix, at a sample of their positions.
pub struct VectorSampler<'a> {
    matrix: &'a CsrMatrix,
    axis: Axis,
    pub positions: Vec<usize>,
}

impl<'a> VectorSampler<'a> {
    /// `positions` are the indices on the other axis that may be sampled.
    pub fn new(matrix: &'a CsrMatrix, axis: Axis, positions: &[usize]) -> Self {
        let positions = sample_indices(positions.len(), MAX_SAMPLE_SIZE).into_iter().map(|index| positions[index]);
        Self { matrix, axis, positions: positions.collect() }
    }

    pub fn read_vector(&self, index: usize) -> Vector {
        Vector(self.positions.iter().map(|&position| get_value(self.matrix, self.axis, index, position)).collect())
    }

    /// Returns the sum of the vectors for which `mask` is true, ignoring NaN.
    pub fn sum_vectors(&self, mask: &[bool]) -> Vector {
        let iter_entries = |row| self.matrix.iter_row(row).filter(|(_, value)| !value.is_nan());
        if self.axis == Axis::Columns {
            let sum_row = |&row: &usize| {
                iter_entries(row).filter(|&(column, _)| mask[column]).map(|(_, value)| f64::from(value)).sum::<f64>()
            };
            return Vector(self.positions.iter().map(sum_row).collect());
        }
        let mut sums = vec![0.0; self.matrix.column_count()];
        for row in mask.iter().positions(|&is_included| is_included) {
            iter_entries(row).for_each(|(column, value)| sums[column] += f64::from(value));
        }
        Vector(self.positions.iter().map(|&column| sums[column]).collect())
    }
}

/// Returns the value at `position` of the vector `index` of `axis`.
pub fn get_value(matrix: &CsrMatrix, axis: Axis, index: usize, position: usize) -> f64 {
    let (row, column) = if axis == Axis::Rows { (index, position) } else { (position, index) };
    f64::from(matrix.get_value(row, column))
}

/// NaN is a missing value.
#[derive(Clone)]
pub struct Vector(pub Vec<f64>);

impl Vector {
    fn iter_values(&self) -> impl Iterator<Item = f64> + Clone {
        self.0.iter().copied().filter(|value| value.is_finite())
    }

    /// Returns the fraction of the values that satisfy `predicate`. It is 0 if all are missing.
    pub fn compute_fraction(&self, predicate: impl Fn(f64) -> bool) -> f64 {
        self.iter_values().filter(|&value| predicate(value)).count() as f64 / self.iter_values().count().max(1) as f64
    }

    pub fn compute_zero_fraction(&self) -> f64 {
        1.0 - self.compute_fraction(|value| value != 0.0)
    }

    pub fn compute_mean(&self) -> f64 {
        self.iter_values().sum::<f64>() / self.iter_values().count().max(1) as f64
    }

    pub fn compute_mean_magnitude(&self) -> f64 {
        self.map_values(f64::abs).compute_mean()
    }

    pub fn compute_maximum(&self) -> f64 {
        self.iter_values().fold(f64::NEG_INFINITY, f64::max)
    }

    pub fn compute_variance(&self) -> f64 {
        let mean = self.compute_mean();
        self.map_values(|value| (value - mean).powi(2)).compute_mean()
    }

    pub fn map_values(&self, transform_value: impl Fn(f64) -> f64) -> Self {
        Self(self.0.iter().copied().map(transform_value).collect())
    }

    /// Compresses the range, so that a few large values do not decide a statistic.
    pub fn to_logarithms(&self) -> Self {
        self.map_values(|value| value.abs().ln_1p().copysign(value))
    }

    /// Returns Pearson's correlation, or 0 if it is undefined.
    pub fn compute_correlation(&self, other: &Self) -> f64 {
        let (mean, other_mean) = (self.compute_mean(), other.compute_mean());
        let products = Self(izip!(&self.0, &other.0).map(|(x, y)| (x - mean) * (y - other_mean)).collect());
        let correlation = products.compute_mean() / (self.compute_variance() * other.compute_variance()).sqrt();
        if correlation.is_finite() { correlation } else { 0.0 }
    }

    /// Returns the distinct values in ascending order, each after its count.
    pub fn count_levels(&self) -> Vec<(usize, f64)> {
        self.iter_values().sorted_by(f64::total_cmp).dedup_with_count().collect()
    }

    /// Returns whether there are few distinct values and none is rare. Counts have a tail of rare values.
    pub fn is_categorical(&self) -> bool {
        let levels = self.count_levels();
        let min_size = MIN_LEVEL_SIZE.max(self.0.len() / (8 * levels.len().max(1)));
        (1..=MAX_LEVEL_COUNT).contains(&levels.len()) && levels.iter().all(|&(count, _)| count >= min_size)
    }

    /// Returns whether the values are the levels of an experimental design, which counts do not resemble: they have
    /// wide gaps, or equal frequencies, or far less than Poisson variance. A gene that is on or off has no such levels.
    pub fn has_design_levels(&self) -> bool {
        let levels = self.count_levels();
        let nonzero_level_count = levels.iter().filter(|&&(_, value)| value != 0.0).count();
        if nonzero_level_count < 2 || self.0.len() < 2 * MIN_PATTERN_LENGTH || !self.is_categorical() {
            return false;
        }

        let is_underdispersed =
            nonzero_level_count == levels.len() && 2.0 * self.compute_variance() < self.compute_mean();
        self.has_gaps() || is_underdispersed || self.is_balanced()
    }

    /// Returns whether the distinct values are at most half of the integers in their range.
    pub fn has_gaps(&self) -> bool {
        let levels = self.count_levels();
        levels.first().zip(levels.last()).is_some_and(|((_, min), (_, max))| max - min >= 2.0 * levels.len() as f64)
    }

    /// Returns whether the distinct values are consecutive integers from 0 or 1, as cluster numbers are.
    pub fn has_consecutive_levels(&self) -> bool {
        let levels = self.count_levels();
        levels.len() > 2
            && matches!(levels[0], (_, 0.0 | 1.0))
            && levels.array_windows().all(|[(_, left), (_, right)]| right - left == 1.0)
    }

    /// Returns whether the values are 0 and 1, and neither is rare.
    pub fn is_flag(&self) -> bool {
        matches!(self.count_levels()[..], [(_, 0.0), (_, 1.0)]) && self.is_categorical()
    }

    /// Returns whether the values are consecutive codes with similar frequencies, as randomly assigned classes are.
    pub fn has_uniform_codes(&self) -> bool {
        let counts = self.count_levels().into_iter().map(|(count, _)| count).minmax().into_option();
        self.has_consecutive_levels()
            && counts.is_some_and(|(min, max)| min >= 2 * MIN_PATTERN_LENGTH && 2 * min >= max)
    }

    /// Returns whether there are several distinct values, and all are equally frequent.
    pub fn is_balanced(&self) -> bool {
        let levels = self.count_levels();
        levels.len() > 1 && levels.iter().map(|&(count, _)| count).all_equal()
    }

    /// Returns whether the values count up with `positions`, or are consecutive integers in another order.
    pub fn is_numbering(&self, positions: &[usize]) -> bool {
        let is_sequence = izip!(&self.0, positions).map(|(value, &position)| value - position as f64).all_equal();
        let levels = self.count_levels();
        let is_permutation = self.0.len() >= 2 * MIN_PATTERN_LENGTH
            && levels.array_windows().all(|[(_, left), (_, right)]| right - left == 1.0);
        levels.len() == self.0.len() && levels.len() >= MIN_PATTERN_LENGTH && (is_sequence || is_permutation)
    }

    /// Returns whether the values are the sum or the mean of `vector_count` vectors that add up to `sums`.
    pub fn is_aggregate(&self, sums: &Self, vector_count: usize) -> bool {
        let compute_error = |divisor: f64| {
            Self(izip!(&self.0, &sums.0).map(|(value, sum)| (value - sum / divisor).abs()).collect()).compute_mean()
        };
        let (count, magnitude) = (vector_count as f64, self.compute_mean_magnitude());
        // Any one of several logged intensities is close to their mean, but does not follow its variation.
        let mean_tolerance = MEAN_TOLERANCE * self.compute_variance().sqrt().min(magnitude);
        // One outlying position may dominate the variation.
        let is_close = |(value, sum): (&f64, &f64)| (value - sum / count).abs() <= MEAN_TOLERANCE * (1.0 + value.abs());
        let is_mean = || {
            compute_error(count) < mean_tolerance
                && izip!(&self.0, &sums.0).filter(|(value, _)| !value.is_nan()).all(is_close)
        };
        vector_count > 1
            && self.iter_values().filter(|&value| value != 0.0).count() >= MIN_LEVEL_SIZE
            && (compute_error(1.0) < SUM_TOLERANCE * magnitude
                || vector_count > 2 && self.0.len() >= MIN_PATTERN_LENGTH && is_mean())
    }

    pub fn subtract_vector(&mut self, other: &Self) {
        izip!(&mut self.0, &other.0).filter(|(_, value)| !value.is_nan()).for_each(|(sum, value)| *sum -= value);
    }
}
