//! Single trials, indexed by session and condition.

use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_math::csr_matrix::CsrMatrix;

/// The single trials, or cells, from which the condition means are computed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trials {
    /// One row per trial. The column index is `feature * bin_count + bin`.
    pub matrix: CsrMatrix,
    pub feature_count: usize,
    pub sessions: Vec<Session>,
    /// The sample of each row. The trials of one sample share noise. Empty if all trials are independent.
    pub row_samples: Vec<usize>,
    /// The samples that consecutive test splits hold out in turn. Empty if each split draws them at random.
    pub sample_cycle: Vec<usize>,
}

/// Features that were recorded simultaneously, and therefore share their trials.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub feature_range: Range<usize>,
    /// The trials of each condition.
    pub condition_trials: Vec<Vec<Trial>>,
    /// Added to `Trials::row_samples`, so that independent sessions have different samples in the same row.
    pub sample_offset: usize,
}

/// A reference to one session's nonzero entries in a row of `Trials::matrix`, which avoids copying the recording.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Trial {
    row: u32,
    /// The start and end offsets within the row's nonzero entries.
    entry_range: [u32; 2],
}

impl Trial {
    pub fn row(self) -> usize {
        self.row as usize
    }
}

impl Session {
    /// Builds a session from the rows of each condition in `condition_rows` for which `is_recorded` returns true.
    pub fn new(
        matrix: &CsrMatrix,
        feature_range: Range<usize>,
        bin_count: usize,
        condition_rows: &[Vec<usize>],
        is_recorded: impl Fn(usize) -> bool,
    ) -> Self {
        let build_trial = |row: usize| {
            let find_entry_offset = |feature: usize| {
                matrix.get_column_indices(row).partition_point(|&column| (column as usize) < feature * bin_count) as u32
            };
            Trial { row: row as u32, entry_range: [feature_range.start, feature_range.end].map(find_entry_offset) }
        };
        let condition_trials = condition_rows
            .iter()
            .map(|rows| rows.iter().copied().filter(|&row| is_recorded(row)).map(build_trial).collect())
            .collect();
        Self { feature_range, condition_trials, sample_offset: 0 }
    }
}

impl Trials {
    /// Returns every second trial of each condition, starting at `offset` (0 or 1). A single trial is in both halves.
    #[must_use]
    pub fn select_half(&self, offset: usize) -> Self {
        let mut subset = self.clone();
        for trials in subset.sessions.iter_mut().flat_map(|session| &mut session.condition_trials) {
            if trials.len() > 1 {
                *trials = trials.iter().copied().skip(offset).step_by(2).collect();
            }
        }
        subset
    }

    /// Returns, for each condition, whether every session has at least 2 trials, so that one can be held out.
    pub fn compute_testable_mask(&self) -> Vec<bool> {
        (0..self.sessions[0].condition_trials.len())
            .map(|condition| self.sessions.iter().all(|session| session.condition_trials[condition].len() > 1))
            .collect()
    }

    /// Returns the sample of `trial` in `session`, or `None` if all trials are independent.
    pub(super) fn get_sample(&self, session: &Session, trial: Trial) -> Option<usize> {
        Some(self.row_samples.get(trial.row())? + session.sample_offset)
    }

    /// Returns an exclusive upper bound of [`Self::get_sample`].
    pub(super) fn count_samples(&self) -> usize {
        let max_offset = self.sessions.iter().map(|session| session.sample_offset).fold(0, usize::max);
        self.row_samples.iter().max().map_or(0, |max_sample| max_sample + max_offset + 1)
    }

    /// Calls `visit_entry` with the column index and the value of each nonzero entry of `trial`.
    #[inline(always)]
    pub(super) fn visit_entries(&self, trial: Trial, mut visit_entry: impl FnMut(usize, f32)) {
        let [start, end] = trial.entry_range;
        let entry_range = start as usize..end as usize;
        let columns = &self.matrix.get_column_indices(trial.row())[entry_range.clone()];
        let values = &self.matrix.get_row_values(trial.row())[entry_range];
        columns.iter().zip(values).for_each(|(&column, &value)| visit_entry(column as usize, value));
    }

    /// Merges `trials`, one per session, and appends them to `point_values` with shape [bin_count, feature_count].
    ///
    /// `row_buffer` is scratch space for one dense row of `matrix`.
    pub(super) fn append_trials(
        &self,
        trials: impl IntoIterator<Item = Trial>,
        row_buffer: &mut [f32],
        point_values: &mut Vec<f64>,
    ) {
        row_buffer.fill(0.0);
        trials.into_iter().for_each(|trial| self.visit_entries(trial, |column, value| row_buffer[column] = value));
        append_values_by_bin(point_values, row_buffer, row_buffer.len() / self.feature_count, f64::from);
    }

    /// Returns `point_values` as a matrix with `feature_count` columns.
    pub(super) fn reshape_to_points(&self, point_values: Vec<f64>) -> Array2<f64> {
        Array2::from_shape_vec([point_values.len() / self.feature_count, self.feature_count], point_values)
            .expect("the length of `point_values` is a multiple of `feature_count`")
    }
}

/// Appends the transpose of `entries`, which has shape [feature_count, bin_count], to `point_values`.
pub(super) fn append_values_by_bin<T: Copy>(
    point_values: &mut Vec<f64>,
    entries: &[T],
    bin_count: usize,
    get_value: impl Fn(T) -> f64,
) {
    for bin in 0..bin_count {
        point_values.extend(entries.chunks_exact(bin_count).map(|time_series| get_value(time_series[bin])));
    }
}
