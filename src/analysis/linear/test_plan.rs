//! Decides which units of the data are exchangeable under the null hypothesis, and which factors can be tested.

use std::ops::Range;

use indexmap::IndexSet;
use itertools::Itertools;
use ndarray::Axis;
use serde::{Deserialize, Serialize};
use unbraid_api::{config::DpcaConfig, factor::Factor};
use unbraid_core::Result;
use unbraid_data::{CellLabels, PreprocessedData, Recording, has_shared_noise};

use super::{conditions::Conditions, trials::Trials};

/// The splits of a shuffle are divided among the permuted factors, but each factor gets at least this many.
const MIN_FACTOR_SPLIT_COUNT: usize = 25;
/// Rows are permuted only among those with the same missing neurons if there are this many for each such pattern.
const MIN_ROWS_PER_PATTERN: usize = 4;

/// The specification of a significance test. A *sample* is a set of trials that share noise.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TestPlan {
    /// The indices of the factors that have replicates.
    pub permuted_factors: Vec<usize>,
    /// The number of splits over which the observed accuracy is averaged.
    pub split_count: usize,
    /// The number of splits of each permutation, and of the observed test statistic.
    pub statistic_split_count: usize,
    /// Whether the trials are the means of cells.
    pub(super) is_pseudobulk: bool,
    /// Replaces `Trials::row_samples`.
    row_samples: Vec<usize>,
    /// The `Session::sample_offset` of each session. Empty if all are 0.
    sample_offsets: Vec<usize>,
    /// The block of each sample. Samples are exchanged only within a block. Empty if there is one block.
    pub(super) sample_blocks: Vec<usize>,
    /// The name of the column whose levels are the samples of pseudobulk trials.
    pub replicate_column: Option<String>,
    /// Without `replicate_column`: the name of the column that most likely holds replicates.
    pub(super) suggested_column: Option<String>,
}

impl TestPlan {
    pub fn new(data: &PreprocessedData, conditions: &Conditions, config: &DpcaConfig) -> Result<Self> {
        let mut plan = Self { permuted_factors: (0..conditions.factors.len()).collect(), ..Self::default() };
        let labels = CellLabels::new(data);
        if let Some(sample_name) = config.sample_column.as_deref().filter(|name| !name.is_empty()) {
            let donor_name = labels.as_ref().and_then(|labels| labels.find_pairing_column(sample_name));
            let [samples, donors] =
                [sample_name, donor_name.unwrap_or(sample_name)].map(|name| data.dataset.find_sample_column(name));
            plan.group_trials_by_donor(&conditions.trials, &samples?, &donors?);
        } else if let Some(labels) = labels {
            let annotation_mask = labels.compute_annotation_mask();
            plan.permuted_factors.retain(|&factor_index| annotation_mask[factor_index]);
            plan.suggested_column = labels.suggest_replicate_column().map(String::from);
        } else if let Some(recording) = &data.dataset.recording
            && recording.is_simultaneous
            && conditions.trials.sessions.len() > 1
        {
            plan.group_trials_by_row(data, recording, conditions);
        }
        plan.split_count = config.split_count;
        plan.statistic_split_count = (config.split_count.div_ceil(plan.permuted_factors.len().max(1)))
            .max(config.split_count.min(MIN_FACTOR_SPLIT_COUNT));
        Ok(plan)
    }

    /// Makes each level of `donors` one sample. `samples` is the column by which the cells of `trials` were averaged.
    fn group_trials_by_donor(&mut self, trials: &Trials, samples: &Factor, donors: &Factor) {
        let mut sample_donors = (donors.levels.len()..).take(samples.levels.len() + 1).collect_vec();
        for (row, sample) in samples.iter_labeled_rows() {
            sample_donors[sample] = donors.get_level(row).unwrap_or(sample_donors[sample]);
        }
        self.row_samples = trials.row_samples.iter().map(|&sample| sample_donors[sample]).collect();
        (self.is_pseudobulk, self.replicate_column) = (true, Some(donors.name.clone()));
    }

    /// Makes each row of a recording with missing trials one sample, or one for each recording session.
    ///
    /// Neurons with the same missing trials are taken as one recording session. A padded array puts unrelated trials of
    /// several sessions into one row, so sessions that share no noise are permuted independently.
    fn group_trials_by_row(&mut self, data: &PreprocessedData, recording: &Recording, conditions: &Conditions) {
        let index_patterns = |axis| {
            let mut patterns = IndexSet::new();
            let indices = recording.trial_mask.axis_iter(axis).map(|mask| patterns.insert_full(mask).0).collect_vec();
            (indices, patterns.len())
        };
        let (row_count, (neuron_groups, group_count)) = (recording.trial_mask.nrows(), index_patterns(Axis(1)));
        let condition_rows = (0..conditions.design.condition_count())
            .map(|condition| {
                conditions.row_conditions.iter().positions(|&row_condition| row_condition == Some(condition)).collect()
            })
            .collect_vec();
        self.row_samples = (0..row_count).collect();
        if has_shared_noise(&data.dataset.matrix, recording, &condition_rows, &neuron_groups) {
            let (row_patterns, pattern_count) = index_patterns(Axis(0));
            if MIN_ROWS_PER_PATTERN * pattern_count <= row_count {
                self.sample_blocks = row_patterns;
            }
        } else {
            self.sample_offsets = neuron_groups.iter().map(|group| group * row_count).collect();
            self.sample_blocks = (0..group_count * row_count).map(|sample| sample / row_count).collect();
        }
    }

    /// Returns the units of `trials` whose labels are permuted, as a phrase of the methods paragraph.
    pub(super) fn describe_units(&self, trials: &Trials, row_noun: &str) -> String {
        if let Some(name) = &self.replicate_column {
            return format!(
                "within each {name} that had several levels of the factor, and between the other levels of {name}"
            );
        }
        let restriction_text = if !self.sample_offsets.is_empty() {
            ", independently for each set of neurons with the same missing trials"
        } else if !self.sample_blocks.is_empty() {
            " with the same missing neurons"
        } else if self.row_samples.is_empty() && trials.sessions.len() > 1 {
            ", independently for each neuron"
        } else {
            ""
        };
        format!("among single {row_noun}s{restriction_text}")
    }

    /// Returns a copy of `trials` with the samples of this plan.
    pub(super) fn assign_samples(&self, trials: &Trials) -> Trials {
        let mut trials = Trials { row_samples: self.row_samples.clone(), ..trials.clone() };
        // A permutation that relabels only donors that are never held out would score as high as the true labels.
        if self.is_pseudobulk {
            trials.sample_cycle = self.row_samples.iter().copied().unique().collect();
        }
        trials
            .sessions
            .iter_mut()
            .zip(&self.sample_offsets)
            .for_each(|(session, &offset)| session.sample_offset = offset);
        trials
    }

    /// Returns the indices of the splits of shuffle `shuffle_index`. Shuffle 0 is the unshuffled data.
    pub(super) fn get_split_indices(&self, shuffle_index: usize) -> Range<usize> {
        let start_index = shuffle_index * self.split_count;
        start_index..start_index + if shuffle_index == 0 { self.split_count } else { self.statistic_split_count }
    }

    /// Returns the maximum number of refits in a test with `shuffle_count` shuffles.
    pub fn count_refits(&self, shuffle_count: usize) -> usize {
        self.split_count + shuffle_count * self.permuted_factors.len() * self.statistic_split_count
    }
}
