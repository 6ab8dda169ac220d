//! Assigns the records of a long table to the rows of a recording.

use std::mem;

use super::{
    column::{RecordColumn, cross_columns},
    partition::Partition,
};

pub struct TrialIndex {
    /// Groups the records by their row of the recording.
    pub rows: Partition,
    pub condition_count: usize,
    /// The number of distinct pairs of a neuron and a trial.
    pub pair_count: usize,
    /// Whether every neuron has every trial.
    pub has_shared_trials: bool,
}

impl TrialIndex {
    /// Identifies a trial by its number and its `labels`, since trial numbers often restart in each condition.
    pub fn new(labels: &[&RecordColumn], neurons: &Partition, trial_numbers: &Partition) -> Self {
        let conditions = cross_columns(neurons.codes.len(), labels.iter().copied());
        let trials = conditions.cross(trial_numbers);
        let pairs = trials.cross(neurons);
        let has_shared_trials = trials.group_count.saturating_mul(neurons.group_count) == pairs.group_count;
        let rows =
            if has_shared_trials { trials } else { conditions.cross(&number_repeats(&pairs, &conditions, neurons)) };
        Self { rows, condition_count: conditions.group_count, pair_count: pairs.group_count, has_shared_trials }
    }
}

/// Groups the records by the rank of their trial among those of their neuron and condition, because neurons from
/// different sessions have unrelated trial numbers.
fn number_repeats(pairs: &Partition, conditions: &Partition, neurons: &Partition) -> Partition {
    let series = conditions.cross(neurons).select_records(&pairs.list_first_records());
    let mut repeat_counts = vec![0; series.group_count];
    let count_repeat = |&code: &u32| {
        let repeat_count = &mut repeat_counts[code as usize];
        mem::replace(repeat_count, *repeat_count + 1)
    };
    let repeat_indices: Vec<u32> = series.codes.iter().map(count_repeat).collect();
    Partition::from_keys(pairs.codes.iter().map(|&pair| repeat_indices[pair as usize]).collect(), pairs.group_count)
}
