//! Finds the columns that together identify a record, and tests whether they are crossed by design.

use std::cmp::Reverse;

use itertools::{Itertools, chain};
use unbraid_api::import::Role;

use super::{column::RecordColumn, design::Design};
use crate::table::hints::Hint;

/// The identifiers of a nearly complete crossing have at least this uniformity.
pub const MIN_AXIS_UNIFORMITY: f64 = 0.8;
/// Numbers with more levels than this are not taken for a condition.
pub const MAX_CONDITION_LEVEL_COUNT: usize = 12;
const MAX_KEY_LENGTH: usize = 12;
/// A column that adds so few combinations only tells repeated records apart.
const MIN_RETAINED_FRACTION: f64 = 0.7;
/// A key is crossed by design if its repeated pairs of records are at most this fraction of those that independent
/// columns would have, and fewer by `MIN_AVOIDED_COLLISION_COUNT`. Chance avoids 8 with a probability of 0.0003.
const MAX_COLLISION_RATIO: f64 = 0.6;
const MIN_AVOIDED_COLLISION_COUNT: f64 = 8.0;
const AXIS_HINTS: &[Hint] = &[Hint::Gene, Hint::Neuron, Hint::Source, Hint::Cell, Hint::Sample, Hint::Trial];

/// Returns the columns with the role of an axis, and a minimal set of others that distinguishes as many records as all
/// repeating columns do.
pub fn find_key(design: &Design) -> Vec<usize> {
    let (columns, fixed_indices) =
        (design.columns, design.list_indices(&[Role::Feature, Role::Identifier, Role::Time]));
    let labels = design.list_indices(&[Role::Label, Role::Replicate]);
    let candidates =
        design.list_unassigned(is_repeating).into_iter().sorted_by_key(|&index| rank_axis(&columns[index]));
    let (mut groups, mut key) = (design.cross_columns(fixed_indices.clone()), fixed_indices.clone());
    for index in chain(labels, candidates) {
        if !groups.is_unique() && key.len() < MAX_KEY_LENGTH && !groups.determines(&columns[index].groups) {
            groups = groups.cross(&columns[index].groups);
            key.push(index);
        }
    }
    let mut group_count = groups.group_count;
    drop(groups);
    for position in (fixed_indices.len()..key.len()).rev() {
        let index = key.remove(position);
        let retained_count = design.cross_columns(key.clone()).group_count;
        let is_nearly_redundant = retained_count as f64 >= MIN_RETAINED_FRACTION * group_count as f64;
        if retained_count == group_count || is_nearly_redundant && is_probable_measure(design, &key, index) {
            group_count = retained_count;
        } else {
            key.insert(position, index);
        }
    }
    key
}

/// Returns whether the column `index`, which only tells a few records of `key` apart, holds conflicting values.
fn is_probable_measure(design: &Design, key: &[usize], index: usize) -> bool {
    let column = &design.columns[index];
    let is_irregular = column.level_count() > MAX_CONDITION_LEVEL_COUNT && column.uniformity < MIN_AXIS_UNIFORMITY;
    let is_only_measure = || !design.has_role(Role::Value) && list_measures(design, key) == [index];
    design.roles[index].is_none()
        && column.is_numeric()
        && (column.has_hint(&[Hint::Value]) || column.hint.is_none() && (is_irregular || is_only_measure()))
}

pub fn is_repeating(column: &RecordColumn) -> bool {
    let is_named = !column.is_numeric() || column.has_hint(AXIS_HINTS);
    !column.groups.is_unique() && (is_named || !column.is_mostly_distinct())
}

/// Returns a sort key that is least for the column that is most likely an axis.
fn rank_axis(column: &RecordColumn) -> (u8, Reverse<usize>, usize) {
    let level_count = column.level_count();
    match column.hint {
        // The finest identifier makes the others redundant.
        _ if column.has_hint(AXIS_HINTS) => (0, Reverse(level_count), 0),
        Some(Hint::Time | Hint::Condition) => (1, Reverse(0), level_count),
        _ if !column.is_numeric() => (1, Reverse(0), level_count),
        Some(_) => (5, Reverse(0), level_count),
        None if column.uniformity < MIN_AXIS_UNIFORMITY => {
            (4, Reverse((100.0 * column.uniformity) as usize), level_count)
        }
        None if column.is_unnamed() || !column.is_integer() && column.find_grid().is_none() => {
            (3, Reverse(0), level_count)
        }
        None => (2, Reverse(0), level_count),
    }
}

/// Returns the numeric columns without a role that vary along every column of `key`.
pub fn list_measures(design: &Design, key: &[usize]) -> Vec<usize> {
    let mut measures = design.list_unassigned(|column| column.is_numeric() && !column.is_unnamed());
    measures.retain(|index| !key.contains(index) && design.columns[*index].level_count() > 1);
    for &omitted_index in key {
        let groups = design.cross_columns(key.iter().copied().filter(|&index| index != omitted_index));
        // An axis that another one implies leaves every record in a group of its own.
        if !groups.is_unique() {
            measures.retain(|&index| !groups.determines(&design.columns[index].groups));
        }
    }
    measures
}

/// Returns whether the records repeat the key far less often than they would if its columns were independent.
pub fn is_crossed_by_design(design: &Design) -> bool {
    let record_count = design.record_count() as f64;
    let probabilities = design.key.iter().map(|&index| design.columns[index].groups.compute_collision_probability());
    let expected_count = probabilities.product::<f64>() * record_count * (record_count - 1.0) / 2.0;
    let probability = design.cross_columns(design.key.clone()).compute_collision_probability();
    let actual_count = (probability * record_count - 1.0) * record_count / 2.0;
    actual_count <= MAX_COLLISION_RATIO * expected_count && expected_count - actual_count >= MIN_AVOIDED_COLLISION_COUNT
}
