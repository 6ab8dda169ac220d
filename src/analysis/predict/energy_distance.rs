//! The energy distance between predicted and measured cells over all features (Székely and Rizzo 2013), as the unbiased
//! estimate `2·mean‖x − y‖ − mean‖x − x′‖ − mean‖y − y′‖` in which no cell is paired with itself.

use std::ops::Range;

use itertools::{Itertools, izip};
use unbraid_math::csr_matrix::CsrMatrix;

/// The estimate uses at most this many cells of each kind.
pub const MAX_SAMPLE_SIZE: usize = 200;
/// Below one entry in this many points, multiplying pairs of entries is faster than vectorized dense rows.
const MIN_SPARSE_STRIDE: usize = 6;

/// Returns the indices of an evenly spaced sample of `count` items.
fn list_sample_indices(count: usize) -> impl Iterator<Item = usize> {
    let sample_size = count.min(MAX_SAMPLE_SIZE);
    (0..sample_size).map(move |index| index * count / sample_size)
}

/// The measured cells that predicted cells are compared with.
pub struct ObservedSample {
    /// Shape [feature_count, sample_size].
    values: CsrMatrix,
    /// The mean distance between two different cells.
    mean_distance: f64,
}

impl ObservedSample {
    /// Returns `None` for fewer than 2 `rows`.
    pub fn new(matrix: &CsrMatrix, rows: &[usize]) -> Option<Self> {
        if rows.len() < 2 {
            return None;
        }
        let sorted_rows = rows.iter().copied().sorted().collect_vec();
        let sample_rows = list_sample_indices(rows.len()).map(|index| sorted_rows[index]).collect_vec();
        let values = matrix.select_rows(&sample_rows).into_transposed();
        let mut gram = PartialGram::new(sample_rows.len(), sample_rows.len());
        (0..values.row_count()).for_each(|feature| gram.add_feature(values.iter_row(feature)));
        Some(Self { mean_distance: gram.compute_mean_distance(0..sample_rows.len()), values })
    }
}

/// Accumulates the energy distance feature by feature, so that the predicted cells are never stored.
pub struct EnergyAccumulator<'a> {
    observed: &'a ObservedSample,
    /// By predicted cell: its index in the sample.
    sample_indices: Vec<Option<usize>>,
    /// Of the predicted sample, followed by the observed sample.
    gram: PartialGram,
}

impl<'a> EnergyAccumulator<'a> {
    /// Returns `None` if `cell_count` is less than 2.
    pub fn new(observed: &'a ObservedSample, cell_count: usize) -> Option<Self> {
        let (mut sample_indices, sample_size) = (vec![None; cell_count], cell_count.min(MAX_SAMPLE_SIZE));
        list_sample_indices(cell_count).enumerate().for_each(|(index, cell)| sample_indices[cell] = Some(index));
        let gram = PartialGram::new(sample_size, sample_size + observed.values.column_count());
        (cell_count > 1).then_some(Self { observed, sample_indices, gram })
    }

    /// `entries` holds the `(cell index, value)` entries of `feature` in all predicted cells.
    pub fn add_feature(&mut self, feature: usize, entries: &[(usize, f32)]) {
        let offset = self.gram.row_count;
        let predicted_entries = entries.iter().filter_map(|&(cell, value)| Some((self.sample_indices[cell]?, value)));
        let observed_entries = self.observed.values.iter_row(feature).map(|(index, value)| (offset + index, value));
        self.gram.add_feature(predicted_entries.chain(observed_entries));
    }

    pub fn compute_distance(&self) -> f64 {
        let (predicted_count, total_count) = (self.gram.row_count, self.gram.squared_norms.len());
        2.0 * self.gram.compute_mean_distance(predicted_count..total_count)
            - self.gram.compute_mean_distance(0..predicted_count)
            - self.observed.mean_distance
    }
}

/// The first `row_count` rows of the Gram matrix of sparse points.
struct PartialGram {
    row_count: usize,
    /// Shape [row_count, point_count], row-major. Only the entries right of the diagonal are computed.
    products: Vec<f32>,
    squared_norms: Vec<f32>,
    /// The current feature's value at each point.
    values: Vec<f32>,
    /// The current feature's `(point index, value)` entries.
    entries: Vec<(usize, f32)>,
}

impl PartialGram {
    fn new(row_count: usize, point_count: usize) -> Self {
        let (products, zeros) = (vec![0.0; row_count * point_count], vec![0.0; point_count]);
        Self { row_count, products, squared_norms: zeros.clone(), values: zeros, entries: Vec::new() }
    }

    /// `entries` holds `(point index, value)` entries, by ascending index.
    fn add_feature(&mut self, entries: impl Iterator<Item = (usize, f32)>) {
        self.entries.clear();
        entries.for_each(|entry| self.entries.push(entry));
        if MIN_SPARSE_STRIDE * self.entries.len() < self.values.len() {
            self.add_sparse_products();
        } else {
            self.add_dense_products();
        }
    }

    fn add_sparse_products(&mut self) {
        for (index, &(row, factor)) in self.entries.iter().enumerate() {
            self.squared_norms[row] += factor * factor;
            if row < self.row_count {
                let row_products = &mut self.products[row * self.values.len()..];
                self.entries[index + 1..].iter().for_each(|&(point, value)| row_products[point] += factor * value);
            }
        }
    }

    fn add_dense_products(&mut self) {
        let Self { row_count, products, squared_norms, values, entries } = self;
        values.fill(0.0);
        entries.iter().for_each(|&(point, value)| values[point] = value);
        // Distances are invariant to translation, and an offset that dwarfs them would cancel their digits.
        if 2 * entries.len() > values.len() {
            let center = values.iter().sum::<f32>() / values.len() as f32;
            values.iter_mut().for_each(|value| *value -= center);
        }
        izip!(&mut *squared_norms, &*values).for_each(|(squared_norm, value)| *squared_norm += value * value);
        for (row, &factor) in values[..*row_count].iter().enumerate().filter(|&(_, &factor)| factor != 0.0) {
            let row_products = &mut products[row * values.len()..][row + 1..values.len()];
            izip!(row_products, &values[row + 1..]).for_each(|(product, value)| *product += factor * value);
        }
    }

    /// Returns the mean distance between each of the first `row_count` points and each later one of `points`.
    fn compute_mean_distance(&self, points: Range<usize>) -> f64 {
        let pairs = (0..self.row_count).cartesian_product(points).filter(|(row, point)| row < point);
        let compute_distance = |(row, point): (usize, usize)| {
            let product = f64::from(self.products[row * self.squared_norms.len() + point]);
            (f64::from(self.squared_norms[row]) + f64::from(self.squared_norms[point]) - 2.0 * product).max(0.0).sqrt()
        };
        pairs.clone().map(compute_distance).sum::<f64>() / pairs.count() as f64
    }
}
