//! Builds a recording from a long table, with one record for each neuron, trial and time bin.

use indexmap::IndexMap;
use itertools::Itertools;
use ndarray::{Array3, ArrayView3};
use unbraid_api::import::Role;
use unbraid_core::{Result, bail, limits};
use unbraid_data::{Column, Dataset};

use super::{
    column::{RecordColumn, name_groups},
    design::Design,
    partition::Partition,
    repeats::DistinctRecords,
    time_axis::TimeAxis,
    trial_index::TrialIndex,
};
use crate::{
    arrays::{find_table_padding, mask_padding_bins},
    table::hints::Hint,
};

/// Counts that are 1 this many times and never 0 omit their zeros.
const MIN_SINGLE_SPIKE_COUNT: usize = 5;

pub fn build_recording_dataset(design: &Design, values: &RecordColumn) -> Result<Dataset> {
    let (neurons, neuron_names) = name_groups(&design.list_columns(&[Role::Feature]))?;
    let trial_columns = design.list_columns(&[Role::Identifier]);
    trial_columns.iter().try_for_each(|column| column.check_identifiers())?;
    let trials = design.cross_roles(&[Role::Identifier]);
    let time_axis = design.find_column(Role::Time).map(|column| TimeAxis::new(column, &trials)).transpose()?;
    let TimeAxis { bin_times, bin_indices, note: time_note } = time_axis.unwrap_or_default();
    let bin_count = bin_times.len().max(1);
    let get_bin = |record: usize| bin_indices.get(record).map_or(0, |&bin| bin as usize);
    let mut labels = design.list_columns(&[Role::Label, Role::Replicate]);
    let (trial_index, unusable_columns) = index_trials(&mut labels, &neurons, &trials);
    // Without time bins, an omitted count looks like a trial in which the neuron was not recorded.
    let has_missing_trials = bin_count == 1
        && !trial_index.has_shared_trials
        && labels.iter().all(|label| trials.determines(&label.groups))
        && values.iter_numbers().filter(|&value| value == 1.0).count() >= MIN_SINGLE_SPIKE_COUNT;
    drop(trials);
    let shape = [trial_index.rows.group_count, neuron_names.len(), bin_count];
    limits::ARRAY_VALUE_LIMIT.check_size(shape)?;

    let bins =
        Partition::from_keys((0..design.record_count()).map(|record| get_bin(record) as u32).collect(), bin_count);
    let records = DistinctRecords::new(design, &trial_index.rows.cross(&neurons).cross(&bins), values)?;
    drop(bins);
    let has_missing_records = records.indices.len() < trial_index.pair_count.saturating_mul(bin_count);
    if (has_missing_records || has_missing_trials)
        && values.iter_numbers().all(|value| value > 0.0 && value.fract() == 0.0)
    {
        bail!(
            "Some trials or time bins have no row, and no count is 0. Add the rows with a count of 0, or with NA if \
             the neuron was not recorded."
        );
    }
    let mut activity = Array3::from_elem(shape, f32::NAN);
    for record in records.indices.into_iter().map(|record| record as usize) {
        let [row, neuron] = [&trial_index.rows, &neurons].map(|groups| groups.codes[record] as usize);
        activity[[row, neuron, get_bin(record)]] = values.get_number(record) as f32;
    }
    let first_records = trial_index.rows.list_first_records();
    let trial_numbers = (trial_columns.iter().exactly_one().ok())
        .filter(|column| column.is_numeric())
        .map(|column| first_records.iter().map(|&record| column.get_number(record)).collect_vec());
    Dataset::from_recording(activity.view(), neuron_names, bin_times, |dataset| {
        let label_columns = labels.iter().map(|column| (column.name.clone(), column.select_records(&first_records)));
        dataset.add_columns(label_columns.chain(unusable_columns));
        dataset.notes.extend(records.note.into_iter().chain(time_note));
        dataset.default_factor_names = select_factorial_design(design, dataset, trial_index.condition_count);
        // The order of the records is arbitrary, so only shared trial numbers show which trials are the last ones.
        if let Some(trial_numbers) = trial_numbers.filter(|_| trial_index.has_shared_trials) {
            mask_trailing_trials(activity.view(), &trial_numbers, dataset);
        }
        mask_padding_bins(activity.view(), dataset);
    })
}

/// Returns the discrete factors if they form a full factorial design, without those that number repeats.
fn select_factorial_design(design: &Design, dataset: &Dataset, condition_count: usize) -> Vec<String> {
    let factors = dataset.columns.iter().filter(|factor| factor.levels.len() > 1 && !factor.is_binned());
    if factors.clone().map(|factor| factor.levels.len()).fold(1, usize::saturating_mul) != condition_count {
        return vec![];
    }
    let is_repeat = |name: &String| {
        design.columns.iter().zip(&design.roles).any(|(column, &role)| {
            column.name == *name && (role == Some(Role::Replicate) || column.has_hint(&[Hint::Trial]))
        })
    };
    factors.map(|factor| factor.name.clone()).filter(|name| !is_repeat(name)).collect()
}

/// Excludes the trials that only pad a condition from the `coverage` of `dataset`. `trial_numbers` has one per row.
fn mask_trailing_trials(activity: ArrayView3<f32>, trial_numbers: &[f64], dataset: &mut Dataset) {
    let factors = dataset.columns.iter().filter(|factor| !factor.is_binned()).collect_vec();
    let mut rows_by_condition = IndexMap::<Vec<Option<usize>>, Vec<usize>>::new();
    for row in (0..trial_numbers.len()).sorted_by(|&left, &right| trial_numbers[left].total_cmp(&trial_numbers[right]))
    {
        rows_by_condition.entry(factors.iter().map(|factor| factor.get_level(row)).collect()).or_default().push(row);
    }
    // Trial numbers that restart in each condition are the indices of an array with factor axes.
    let has_factor_axes = !trial_numbers.iter().map(|number| number.to_bits()).all_unique();
    let condition_rows = rows_by_condition.into_values().collect_vec();
    let (coverage, note) = find_table_padding(activity, &condition_rows, has_factor_axes).unzip();
    dataset.coverage = coverage;
    dataset.notes.extend(note);
}

/// Groups the records into trials. Removes the `labels` that cannot label a trial, and returns them as unusable.
fn index_trials(
    labels: &mut Vec<&RecordColumn>,
    neurons: &Partition,
    trials: &Partition,
) -> (TrialIndex, Vec<(String, Column)>) {
    let make_placeholder = |column: &RecordColumn, reason: &str| (column.name.clone(), Column::Unusable(reason.into()));
    let mut unusable_columns = labels
        .extract_if(.., |column| neurons.determines(&column.groups))
        .map(|column| make_placeholder(column, "the same in all of a neuron's trials"))
        .collect_vec();
    let trial_index = TrialIndex::new(labels, neurons, trials);
    if trial_index.has_shared_trials {
        return (trial_index, unusable_columns);
    }
    // Separately recorded neurons can be matched by condition, but not by a measurement such as the reaction time.
    let (continuous_labels, discrete_labels): (Vec<&RecordColumn>, Vec<_>) =
        labels.iter().copied().partition(|column| column.is_continuous());
    let discrete_index = (!continuous_labels.is_empty()).then(|| TrialIndex::new(&discrete_labels, neurons, trials));
    let Some(discrete_index) = discrete_index.filter(|index| index.pair_count == trial_index.pair_count) else {
        return (trial_index, unusable_columns);
    };
    let reason = "not shared by neurons recorded separately";
    unusable_columns.extend(continuous_labels.into_iter().map(|column| make_placeholder(column, reason)));
    *labels = discrete_labels;
    (discrete_index, unusable_columns)
}
