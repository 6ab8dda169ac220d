//! Builds a recording from a table with one spike in each row, and its table of trials.

use itertools::{Itertools, chain, izip};
use unbraid_api::import::Role;
use unbraid_core::{
    Result, bail,
    text::{format_list, pluralize},
};
use unbraid_data::Dataset;

use super::{
    column::{RecordColumn, cross_columns, name_groups},
    design::Design,
    partition::Partition,
};
use crate::{
    context::ReadContext,
    spikes::{RelativeSpikes, Session, Trials, build_recording, concatenate_trials, find_range, group_spikes},
    table::trial_table::{make_untimed_trials, take_named_trials, take_session_trials},
};

/// The times count from each trial's start if the trials' ranges add up to this multiple of the overall range.
const MIN_RANGE_OVERLAP: f64 = 1.5;

pub fn build_spike_dataset(design: &Design, context: &mut ReadContext) -> Result<Dataset> {
    let time_column = design.find_column(Role::Time).expect("a table of spikes has a time column");
    time_column.require_numbers()?;
    let (units, unit_names) = name_groups(&design.list_columns(&[Role::Feature]))?;
    let (unit_indices, unit_names) = sort_units(&units, unit_names);
    let trial_numbers = design.cross_roles(&[Role::Identifier]);
    let session = if has_overlapping_trials(&trial_numbers, time_column) {
        let (trials, trial_indices) = read_relative_trials(design, &units, &trial_numbers, context)?;
        let times = izip!(time_column.iter_numbers(), &trial_indices);
        let times = times.map(|(time, &trial)| if trial == u32::MAX { f64::NAN } else { time }).collect_vec();
        let unlisted_count = trial_indices.iter().filter(|&&trial| trial == u32::MAX).count();
        let trial_indices =
            trial_indices.into_iter().map(|trial| if trial == u32::MAX { 0 } else { trial }).collect_vec();
        let spikes =
            RelativeSpikes { unit_names, unit_indices: &unit_indices, trial_indices: &trial_indices, times: &times };
        let mut session = concatenate_trials(spikes, trials, context.config)?;
        if unlisted_count > 0 {
            let count_text = pluralize(unlisted_count, "spike");
            session.notes.push(format!("Left out for a trial that the table of trials does not list: {count_text}."));
        }
        session
    } else {
        let clock_rate = context.config.clock_rate.unwrap_or(1.0);
        let trials =
            take_session_trials(context, find_range(time_column.iter_numbers().map(|time| time / clock_rate)))?;
        Session::new(group_spikes(unit_names.len(), &unit_indices, time_column.iter_numbers()), unit_names, trials)
    };
    check_single_session(design, &units, &session.trials)?;
    let mut dataset = build_recording(session, context.config)?;
    let missing_count = time_column.iter_numbers().filter(|time| !time.is_finite()).count();
    if missing_count > 0 {
        dataset.notes.push(format!("Left out for having no time: {}.", pluralize(missing_count, "spike")));
    }
    Ok(dataset)
}

/// Returns the index of each record's unit and the units' names, in the order of their numbers or names.
fn sort_units(units: &Partition, names: Vec<String>) -> (Vec<u32>, Vec<String>) {
    let order = (0..names.len()).sorted_by_key(|&unit| (names[unit].len(), &names[unit])).collect_vec();
    let mut index_by_code = vec![0; names.len()];
    izip!(0.., &order).for_each(|(index, &code)| index_by_code[code] = index);
    let format_name =
        |name: &String| if name.starts_with(char::is_alphabetic) { name.clone() } else { format!("unit {name}") };
    let unit_indices = units.codes.iter().map(|&code| index_by_code[code as usize]).collect();
    (unit_indices, order.into_iter().map(|code| format_name(&names[code])).collect())
}

fn has_overlapping_trials(trials: &Partition, time_column: &RecordColumn) -> bool {
    let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; trials.group_count];
    for (&trial, time) in izip!(&trials.codes, time_column.iter_numbers()).filter(|(_, time)| time.is_finite()) {
        let [start, end] = &mut ranges[trial as usize];
        (*start, *end) = (start.min(time), end.max(time));
    }
    let total_duration: f64 = ranges.iter().map(|[start, end]| (end - start).max(0.0)).sum();
    find_range(ranges.into_iter().flatten())
        .is_some_and(|[start, end]| total_duration > MIN_RANGE_OVERLAP * (end - start))
}

/// Returns the trials of a table of trials, or else those of the table of spikes, and the trial of each spike. That is
/// `u32::MAX` if the table of trials does not list it.
fn read_relative_trials(
    design: &Design,
    units: &Partition,
    trial_numbers: &Partition,
    context: &mut ReadContext,
) -> Result<(Trials, Vec<u32>)> {
    let trial_columns = design.list_columns(&[Role::Identifier]);
    let (_, trial_names) = name_groups(&trial_columns)?;
    let mut labels = design.list_columns(&[Role::Label, Role::Replicate]);
    labels.retain(|column| !units.determines(&column.groups));
    let pairs = trial_numbers.cross(units);
    let is_shared = |column: &&&RecordColumn| trial_numbers.determines(&column.groups);
    if let Some(label) = labels.iter().find(|column| !is_shared(column) && pairs.determines(&column.groups)) {
        bail!(
            "The units have different values of \"{0}\" in the same trial, so they were recorded separately. Count \
             the spikes into a long table, or set role.{0}=ignored.",
            label.name
        );
    }
    // Trial numbers that restart in each condition do not identify a row of another table.
    if labels.iter().all(|column| is_shared(&column))
        && let Some((mut trials, rows)) = take_named_trials(context, &trial_names)?
    {
        let mut first_records = vec![None; trials.bounds.len()];
        for (row, record) in izip!(&rows, trial_numbers.list_first_records()) {
            row.inspect(|&row| first_records[row as usize] = Some(record));
        }
        let (records, positions) = (first_records.iter().flatten().copied().collect_vec(), &mut (0..));
        let positions = first_records.iter().map(|record| record.and_then(|_| positions.next())).collect_vec();
        labels.retain(|column| trials.labels.iter().all(|(name, _)| *name != column.name));
        let select_label =
            |column: &&RecordColumn| (column.name.clone(), column.select_records(&records).select_rows(&positions));
        trials.labels.extend(labels.iter().map(select_label));
        return Ok((trials, trial_numbers.codes.iter().map(|&code| rows[code as usize].unwrap_or(u32::MAX)).collect()));
    }
    if labels.is_empty() && !context.table_files.is_empty() {
        bail!(
            "No other table has a column that lists each of the trials {} once. Add the column \"{}\" to the table \
             of trials.",
            format_list(&trial_names),
            trial_columns[0].name
        );
    }
    let trial_groups = cross_columns(design.record_count(), chain(&trial_columns, &labels).copied());
    // The trials are in the order of their numbers, whichever unit is listed first.
    let mut first_records = trial_groups.list_first_records();
    first_records
        .sort_by(|&left, &right| trial_columns[0].get_number(left).total_cmp(&trial_columns[0].get_number(right)));
    let mut trial_by_code = vec![0; first_records.len()];
    izip!(0.., &first_records).for_each(|(trial, &record)| trial_by_code[trial_groups.codes[record] as usize] = trial);
    let labels = labels.iter().map(|column| (column.name.clone(), column.select_records(&first_records))).collect();
    let trial_indices = trial_groups.codes.iter().map(|&code| trial_by_code[code as usize]).collect();
    Ok((Trials { labels, ..make_untimed_trials(first_records.len()) }, trial_indices))
}

/// Fails if a label divides both the units and the trials, as the session does. Each unit would be silent in the trials
/// of the other sessions.
fn check_single_session(design: &Design, units: &Partition, trials: &Trials) -> Result<()> {
    let trial_numbers = design.cross_roles(&[Role::Identifier]);
    let is_session = |column: &&RecordColumn| {
        let is_trial_label = trials.labels.iter().any(|(name, _)| *name == column.name);
        column.level_count() > 1
            && units.determines(&column.groups)
            && (is_trial_label || trial_numbers.determines(&column.groups))
    };
    match design.list_columns(&[Role::Label, Role::Replicate]).into_iter().find(is_session) {
        Some(RecordColumn { name, .. }) => bail!(
            "The column \"{name}\" divides both the units and the trials, as several sessions do. Save one session in \
             each table, or set role.{name}=ignored."
        ),
        None => Ok(()),
    }
}
