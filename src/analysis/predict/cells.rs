//! Generates predicted cells: measured rows, changed so that each feature has a predicted mean. Scores, figures and the
//! export all call [`CellGenerator::generate_feature`], so they describe the same cells.

use std::iter::repeat_n;

use itertools::Itertools;
use unbraid_data::PreprocessedData;
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

use super::hurdle::{HurdleFit, HurdleShape};

/// A prediction has at most this many cells.
pub const MAX_CELL_COUNT: usize = 2_000;
/// A feature is copied if its mean changes by at most this fraction, which covers the rounding to `f32`.
const MEAN_TOLERANCE: f64 = 2e-7;
/// The mean number of times that a cell occurs in `CellGenerator::weighted_cells`.
const MEAN_REPEAT_COUNT: usize = 8;
/// After this many weighted draws of cells that are already positive, the next cell with a zero is taken.
const MAX_DRAW_COUNT: usize = 4;
const CELL_SEED: u32 = 4;

/// The `(cell index, value)` entries of one feature, by ascending index. The other cells are 0.
pub type FeatureEntries = Vec<(usize, f32)>;

#[derive(Clone)]
pub struct CellGenerator {
    /// The row that each cell is generated from, in ascending order.
    pub rows: Vec<usize>,
    /// The values of `rows`, with shape [feature_count, cell_count].
    values: CsrMatrix,
    /// `None` if the data has negative values.
    hurdle_fit: Option<HurdleFit>,
    reference_fit: Option<HurdleFit>,
    min_positive_value: f64,
    /// Each cell index, repeated in proportion to the cell's number of stored values.
    weighted_cells: Vec<usize>,
}

impl CellGenerator {
    /// `rows` must be in random order, and not empty. `reference_rows` are fit rows that resemble the target.
    pub(super) fn new(data: &PreprocessedData, rows: &[usize], reference_rows: Option<&[usize]>) -> Self {
        let matrix = &data.dataset.matrix;
        let rows = rows.iter().copied().take(MAX_CELL_COUNT).sorted().collect_vec();
        let stored_values = rows.iter().flat_map(|&row| matrix.get_row_values(row)).copied();
        let is_non_negative = data.is_non_negative && stored_values.clone().all(|value| value >= 0.0);
        let value_counts = rows.iter().map(|&row| matrix.get_row_values(row).len()).collect_vec();
        let mean_value_count = (value_counts.iter().sum::<usize>() / rows.len()).max(1);
        let repeat_cell =
            |(cell, count): (usize, usize)| repeat_n(cell, (MEAN_REPEAT_COUNT * count / mean_value_count).max(1));
        Self {
            values: matrix.select_rows(&rows).into_transposed(),
            hurdle_fit: is_non_negative.then(|| HurdleFit::new(matrix, &rows)),
            reference_fit: reference_rows.filter(|_| is_non_negative).map(|rows| HurdleFit::new(matrix, rows)),
            min_positive_value: stored_values.filter(|&value| value > 0.0).fold(f32::MAX, f32::min).into(),
            weighted_cells: value_counts.into_iter().enumerate().flat_map(repeat_cell).collect(),
            rows,
        }
    }

    /// Returns values of `feature` whose mean over the cells is `mean`. Data with negative values is shifted, and other
    /// data follows the hurdle model. The result depends only on the arguments.
    pub fn generate_feature(&self, feature: usize, mean: f32) -> FeatureEntries {
        let (mean, cell_count) = (f64::from(mean), self.rows.len());
        let entries = self.values.iter_row(feature).filter(|&(_, value)| value != 0.0).collect_vec();
        let shift = mean - entries.iter().map(|&(_, value)| f64::from(value)).sum::<f64>() / cell_count as f64;
        match &self.hurdle_fit {
            _ if shift.abs() <= MEAN_TOLERANCE * mean.abs() => entries,
            None => {
                let mut shifted_entries = (0..cell_count).map(|cell| (cell, shift as f32)).collect_vec();
                entries.into_iter().for_each(|(cell, value)| shifted_entries[cell].1 += value);
                shifted_entries
            }
            Some(_) if mean <= 0.0 => Vec::new(),
            Some(fit) => {
                let shape = fit.predict_shape(feature, mean, self.reference_fit.as_ref());
                self.resample_feature(entries, mean, shape, &mut Rng::new(RngStream::Subset, CELL_SEED, feature))
            }
        }
    }

    /// Removes or adds positive `entries` until their number matches `shape`, and maps their z-scores to its moments.
    fn resample_feature(
        &self,
        mut entries: FeatureEntries,
        mean: f64,
        shape: HurdleShape,
        rng: &mut Rng,
    ) -> FeatureEntries {
        let sum = mean * self.rows.len() as f64;
        let positive_count = ((sum / (mean + shape.mean_gap)).round() as usize).clamp(1, self.rows.len());
        if entries.len() > positive_count {
            retain_sample(&mut entries, positive_count, rng);
        } else if entries.len() < positive_count {
            standardize_values(&mut entries);
            self.add_entries(&mut entries, positive_count, rng);
        }
        standardize_values(&mut entries);
        let positive_mean = sum / positive_count as f64;
        let min_value = self.min_positive_value.min(positive_mean / 2.0);
        let compute_value = |z: f32| (positive_mean + shape.positive_deviation * f64::from(z)).max(min_value);
        let scale = sum / entries.iter().map(|&(_, z)| compute_value(z)).sum::<f64>();
        entries.iter_mut().for_each(|(_, value)| *value = (scale * compute_value(*value)) as f32);
        entries
    }

    /// Extends `entries` to `entry_count` with standard normal values. A cell with more detected features is more
    /// likely to get one, as it is in sequencing data.
    fn add_entries(&self, entries: &mut FeatureEntries, entry_count: usize, rng: &mut Rng) {
        let cell_count = self.rows.len();
        let mut has_entry = vec![false; cell_count];
        entries.iter().for_each(|&(cell, _)| has_entry[cell] = true);
        let first_cell = rng.sample_index(cell_count);
        let mut fallback_cells = (first_cell..cell_count).chain(0..first_cell);
        while entries.len() < entry_count {
            let drawn_cells = (0..MAX_DRAW_COUNT).map(|_| rng.sample_item(&self.weighted_cells));
            let cell = (drawn_cells.chain(&mut fallback_cells))
                .find(|&cell| !has_entry[cell])
                .expect("entry_count is at most the number of cells");
            has_entry[cell] = true;
            entries.push((cell, rng.sample_normal()));
        }
        entries.sort_by_key(|&(cell, _)| cell);
    }
}

/// Retains a uniform random sample of `sample_size` entries, in order (selection sampling; Knuth's Algorithm S).
fn retain_sample(entries: &mut FeatureEntries, mut sample_size: usize, rng: &mut Rng) {
    let mut remaining_count = entries.len();
    entries.retain(|_| {
        let is_selected = rng.sample_index(remaining_count) < sample_size;
        (remaining_count, sample_size) = (remaining_count - 1, sample_size - usize::from(is_selected));
        is_selected
    });
}

/// Replaces the values with their z-scores, or with 0 if they are equal.
fn standardize_values(entries: &mut FeatureEntries) {
    let (values, count) = (entries.iter().map(|&(_, value)| f64::from(value)), entries.len() as f64);
    let mean = values.clone().sum::<f64>() / count;
    let deviation = (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    let scale = if deviation > 0.0 { deviation.recip() } else { 0.0 };
    entries.iter_mut().for_each(|(_, value)| *value = (scale * (f64::from(*value) - mean)) as f32);
}
