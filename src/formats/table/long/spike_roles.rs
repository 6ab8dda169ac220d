//! Recognizes a table with one spike in each row, and gives each of its columns a role.

use itertools::{Itertools, izip};
use unbraid_api::import::Role;
use unbraid_core::{Result, bail};

use super::{
    column::RecordColumn,
    design::{Design, make_question},
    documented::rank_value_name,
    key::MAX_CONDITION_LEVEL_COUNT,
    partition::Partition,
};
use crate::table::{
    hints::{ANIMAL_NOUNS, Hint, LOCATION_NOUNS, has_word, is_time_name},
    trial_table::is_mostly_ascending,
};

/// The number of properties of each spike, such as its amplitude, that the table may have.
const MAX_PROPERTY_COUNT: usize = 4;
/// A table has at least this many spikes for each pair of a unit and a trial that it lists.
const MIN_SPIKES_PER_GROUP: f64 = 1.2;
/// The number of records from which the intervals between spikes are sampled.
const INTERVAL_SAMPLE_SIZE: usize = 20_000;
/// The third quartile of the intervals between spikes exceeds the first by at least this factor.
const MIN_INTERVAL_SPREAD: f64 = 1.2;
/// Trials have similar numbers of spikes, unlike the levels of a property such as the amplitude.
const MIN_TRIAL_UNIFORMITY: f64 = 0.7;
const UNIT_HINTS: &[Hint] = &[Hint::Neuron, Hint::Source, Hint::Cell];

/// Returns false if the table does not list spikes, which it must if `is_forced`. `has_other_tables` says whether a
/// table of trials may accompany it.
pub fn assign_spike_roles(design: &mut Design, has_other_tables: bool, is_forced: bool) -> Result<bool> {
    let Some(time) = assign_time(design, has_other_tables, is_forced) else {
        if is_forced {
            bail!("No column holds spike times. Select one with role.NAME=time.");
        }
        return Ok(false);
    };
    let is_continuous = time.is_mostly_distinct();
    // A unit's mean firing rate may accompany each of its spikes.
    let is_unit_attribute = |column: &RecordColumn| {
        let mut units = design.columns.iter().filter(|unit| unit.has_hint(UNIT_HINTS) && !unit.is_mostly_distinct());
        is_continuous && units.any(|unit| unit.groups.determines(&column.groups))
    };
    let is_value = |column: &RecordColumn| {
        column.is_numeric() && rank_value_name(&column.name).is_some() && !is_unit_attribute(column)
    };
    let is_row_name =
        |column: &RecordColumn| column.groups.is_unique() && (!column.is_numeric() || column.has_hint(UNIT_HINTS));
    let has_other_layout = design.has_role(Role::Value)
        || !design.list_unassigned(|column| is_row_name(column) || is_value(column)).is_empty();
    if has_other_layout && !is_forced {
        return Ok(false);
    }
    let has_linked_units = design.has_role(Role::Feature);
    let is_unused = |column: &RecordColumn| column.is_row_counter() || column.is_unnamed() && !time.is_unnamed();
    design.assign_role(design.list_unassigned(is_unused), Role::Ignored);
    if !design.has_role(Role::Identifier) {
        design.assign_role(design.list_unassigned(|column| column.has_hint(&[Hint::Trial])), Role::Identifier);
    }
    let can_ask = is_forced || has_other_tables && is_continuous && is_time_name(&time.name);
    if !assign_units(design, can_ask)? {
        if is_forced {
            bail!("No column names the unit of each spike. Select one with role.NAME=feature.");
        }
        return Ok(false);
    }
    if !has_linked_units {
        assign_unit_groups(design);
    }
    if !design.has_role(Role::Identifier) && (is_continuous || is_forced) {
        let units = design.cross_roles(&[Role::Feature]);
        let is_trial = |column: &RecordColumn| {
            let is_plausible =
                column.level_count() > MAX_CONDITION_LEVEL_COUNT && column.uniformity >= MIN_TRIAL_UNIFORMITY;
            column.is_unhinted_identifier() && !units.determines(&column.groups) && (is_plausible || !has_other_tables)
        };
        let indices = design.list_unassigned(is_trial).into_iter();
        design.assign_role(indices.max_by_key(|&index| design.columns[index].level_count()), Role::Identifier);
    }

    let groups = design.cross_roles(&[Role::Feature, Role::Identifier]);
    let is_label = |column: &RecordColumn| {
        !column.is_numeric()
            || column.has_hint(&[Hint::Condition])
            || groups.determines(&column.groups)
            || is_continuous && column.level_count() <= MAX_CONDITION_LEVEL_COUNT
    };
    design.assign_role(design.list_unassigned(is_label), Role::Label);
    let properties = design.list_unassigned(|column| !is_time_name(&column.name));
    let has_values = properties.iter().any(|&index| design.columns[index].has_hint(&[Hint::Value]));
    design.assign_role(design.list_unassigned(|_| true), Role::Ignored);
    if is_forced {
        return Ok(true);
    }
    let units = design.list_columns(&[Role::Feature]);
    let has_spike_word = has_word(&time.name, &["spike"]);
    let has_spike_names = has_spike_word
        || has_other_tables && time.has_hint(&[Hint::Time])
        || units.iter().any(|unit| unit.has_hint(&[Hint::Neuron]) || has_other_tables && unit.has_hint(UNIT_HINTS));
    let has_plausible_properties = properties.is_empty()
        || is_continuous && has_spike_names && !has_values && properties.len() <= MAX_PROPERTY_COUNT;
    let series_count = design.cross_roles(&[Role::Feature, Role::Identifier, Role::Label]).group_count;
    let has_repeats = design.record_count() as f64 >= MIN_SPIKES_PER_GROUP * series_count as f64;
    Ok(has_plausible_properties && has_repeats && (has_spike_word || !is_sampled_regularly(design, time, &groups)))
}

/// Assigns the numeric column whose order or name shows that it holds spike times, and returns it.
fn assign_time<'a>(design: &mut Design<'a>, has_other_tables: bool, is_forced: bool) -> Option<&'a RecordColumn> {
    if !design.has_role(Role::Time) {
        let columns = design.columns;
        let has_two_columns = columns.iter().filter(|column| !column.is_row_counter()).count() == 2;
        let is_candidate = |column: &RecordColumn| {
            let is_other_axis = column.hint.is_some() && !is_time_name(&column.name);
            column.is_numeric() && column.level_count() > 1 && !column.is_row_counter() && !is_other_axis
        };
        let scores = design.list_unassigned(is_candidate).into_iter().filter_map(|index| {
            let column = &columns[index];
            let is_continuous = column.is_mostly_distinct();
            let is_ordered = is_continuous && is_mostly_ascending(column.iter_numbers());
            let is_named = is_time_name(&column.name);
            let is_only_option = is_forced || has_other_tables && is_continuous && has_two_columns;
            let score = (is_named, is_ordered, !column.is_integer(), column.level_count());
            (is_named || is_ordered || is_only_option).then_some((score, index))
        });
        let scores = scores.collect_vec();
        // A column with far fewer levels than another is a property of the trials, such as their start.
        let max_level_count = scores.iter().map(|((.., level_count), _)| *level_count).max()?;
        let (_, index) = scores.into_iter().filter(|((.., level_count), _)| 2 * level_count > max_level_count).max()?;
        design.roles[index] = Some(Role::Time);
    }
    design.find_column(Role::Time)
}

/// Adds the columns in whose levels the unit numbers restart, such as the probe, unless they label the trials.
fn assign_unit_groups(design: &mut Design) {
    let [units, trials] = [Role::Feature, Role::Identifier].map(|role| design.cross_roles(&[role]));
    let is_group = |column: &RecordColumn| {
        column.is_unhinted_identifier()
            && [ANIMAL_NOUNS, LOCATION_NOUNS].iter().any(|nouns| has_word(&column.name, nouns))
            && !units.determines(&column.groups)
            && !trials.determines(&column.groups)
    };
    design.assign_role(design.list_unassigned(is_group), Role::Feature);
}

/// Returns false if no column names the units, or if several may and not `can_ask`.
fn assign_units(design: &mut Design, can_ask: bool) -> Result<bool> {
    let columns = design.columns;
    if !design.has_role(Role::Feature) {
        // Unit numbers may restart on each channel, but a channel that the unit implies is redundant.
        let named_indices = design.list_unassigned(|column| column.has_hint(UNIT_HINTS));
        for index in named_indices.into_iter().sorted_by_key(|&index| columns[index].level_count()).rev() {
            if !design.has_role(Role::Feature)
                || !design.cross_roles(&[Role::Feature]).determines(&columns[index].groups)
            {
                design.roles[index] = Some(Role::Feature);
            }
        }
        if let [channel] = design.list_indices(&[Role::Feature])[..]
            && let [unit] = design.list_unassigned(|column| column.subdivides_channel(&columns[channel]))[..]
        {
            (design.roles[channel], design.roles[unit]) = (None, Some(Role::Feature));
        }
    }
    if design.has_role(Role::Feature) {
        return Ok(true);
    }
    let trials = design.cross_roles(&[Role::Identifier]);
    let identifiers =
        design.list_unassigned(|column| column.is_unhinted_identifier() && !trials.determines(&column.groups));
    let is_implied = |index: usize| {
        identifiers.iter().any(|&other| {
            (columns[other].level_count(), index) > (columns[index].level_count(), other)
                && columns[other].groups.determines(&columns[index].groups)
        })
    };
    match identifiers.iter().copied().filter(|&index| !is_implied(index)).collect_vec()[..] {
        [index] => design.roles[index] = Some(Role::Feature),
        ref indices @ [_, ..] if can_ask => {
            return Err(make_question(design.ask_for_role(indices, "feature", "names the units")));
        }
        _ => {}
    }
    Ok(design.has_role(Role::Feature))
}

/// Returns whether the times are those of bins or frames: evenly spaced within `groups`, or within each trial.
fn is_sampled_regularly(design: &Design, time: &RecordColumn, groups: &Partition) -> bool {
    let has_even_intervals = |groups: &Partition| {
        let samples = izip!(&groups.codes, time.iter_numbers()).take(INTERVAL_SAMPLE_SIZE);
        let samples = samples.sorted_by(|left, right| left.0.cmp(right.0).then(left.1.total_cmp(&right.1)));
        let intervals =
            samples.tuple_windows().filter_map(|(left, right)| (left.0 == right.0).then_some(right.1 - left.1));
        let intervals = intervals.sorted_by(f64::total_cmp).collect_vec();
        let [lower_quartile, upper_quartile] = [1, 3].map(|quarter| intervals.get(quarter * intervals.len() / 4));
        lower_quartile.zip(upper_quartile).is_some_and(|(lower, upper)| *upper <= MIN_INTERVAL_SPREAD * lower)
    };
    let has_unit_hint = design.list_columns(&[Role::Feature]).iter().any(|column| column.has_hint(UNIT_HINTS));
    let has_other_values = design.columns.iter().enumerate().any(|(index, column)| {
        (column.is_numeric() || !groups.determines(&column.groups))
            && !column.is_row_counter()
            && matches!(design.roles[index], Some(Role::Label | Role::Ignored))
    });
    // The supposed unit or label may be the counts of a long table.
    (has_other_values || !has_unit_hint) && has_even_intervals(groups)
        || !has_unit_hint && has_even_intervals(&design.cross_roles(&[Role::Identifier]))
}
