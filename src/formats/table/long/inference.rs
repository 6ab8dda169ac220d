//! Recognizes a long table, and gives each of its columns a role.

use itertools::{Itertools, chain};
use unbraid_api::import::{FeatureKind, Role};
use unbraid_core::{Result, bail};

use super::{
    axes::{
        MAX_FACTOR_LEVEL_COUNT, assign_evident_axes, assign_feature_parts, assign_remaining_axes, assign_unnamed_time,
    },
    column::RecordColumn,
    design::Design,
    documented::{assign_documented_roles, rank_value_name},
    key::{MIN_AXIS_UNIFORMITY, find_key, is_crossed_by_design, list_measures},
    measures::{are_one_quantity, ask_for_value, has_numbered_names, is_condition, is_derived_name, select_value},
    partition::Partition,
};
use crate::table::hints::Hint;

/// A table with more measures is a matrix, unless both its features and its values have a hint.
const MAX_MEASURE_COUNT: usize = 4;
/// Fewer records do not show a crossing.
const MIN_RECORD_COUNT: usize = 8;

/// Returns false if the table is a matrix, which it cannot be if `is_forced`. `documented_kind` is that of its header.
pub fn assign_long_roles(design: &mut Design, documented_kind: Option<FeatureKind>, is_forced: bool) -> Result<bool> {
    let has_linked_features = design.has_role(Role::Feature);
    let has_linked_axes = has_linked_features || design.has_role(Role::Identifier);
    let linked_roles = design.roles.clone();
    let mut is_documented = false;
    if let Some(kind) = documented_kind {
        is_documented = assign_documented_roles(design, kind);
        if is_documented {
            design.feature_kind.get_or_insert(kind);
        } else if is_forced {
            design.roles = linked_roles;
        } else {
            return Ok(false);
        }
    }
    let is_row_name = |column: &RecordColumn| column.is_row_counter() || is_documented && column.name.is_empty();
    design.assign_role(design.list_unassigned(is_row_name), Role::Ignored);
    design.key = find_key(design);
    let has_value = design.has_role(Role::Value);
    let is_long = is_forced || is_documented;
    if !is_long && design.key.len() < 2 {
        return Ok(false);
    }
    let measures = if is_long && has_value { vec![] } else { list_measures(design, &design.key) };
    let needs_axes = !is_documented || has_linked_axes || !design.has_role(Role::Feature);
    if needs_axes && !assign_evident_axes(design) {
        if is_long {
            bail!("No column names the genes or the neurons of the long table. Select one with role.NAME=feature.");
        }
        return Ok(false);
    }
    if !is_long && !has_long_structure(design, &measures)? {
        return Ok(false);
    }
    if !has_value {
        select_value(design, measures)?;
    }
    if needs_axes {
        assign_remaining_axes(design)?;
    } else if design.feature_kind == Some(FeatureKind::Neurons) {
        assign_unnamed_time(design, MAX_FACTOR_LEVEL_COUNT);
    }
    if !has_linked_features {
        assign_feature_parts(design);
    }
    assign_other_roles(design, is_documented);
    Ok(true)
}

/// Returns whether the key is crossed, and the `measures` are too few or too alike to be the features of a matrix.
fn has_long_structure(design: &Design, measures: &[usize]) -> Result<bool> {
    let (columns, measures) =
        (design.columns, chain(design.list_indices(&[Role::Value]), measures.to_vec()).collect_vec());
    let has_row_names = columns.iter().any(|column| !column.is_numeric() && column.groups.is_unique());
    // A matrix of one feature is useless, so text identifiers need not be crossed evenly.
    let has_named_key = design.key.iter().all(|&index| !columns[index].is_numeric() || columns[index].hint.is_some());
    if measures.len() == 1 && has_named_key && !has_row_names && design.record_count() >= MIN_RECORD_COUNT {
        return Ok(2 * design.cross_columns(design.key.clone()).group_count >= design.record_count());
    }
    if measures.is_empty() || has_numbered_names(design, &measures) || !is_crossed_by_design(design) {
        return Ok(false);
    }
    let is_recording = design
        .find_column(Role::Identifier)
        .is_some_and(|row| row.has_hint(&[Hint::Trial]) || design.has_role(Role::Time));
    let has_feature_hint = design.find_column(Role::Feature).is_some_and(|feature| {
        feature.has_hint(&[Hint::Gene, Hint::Neuron]) || is_recording && feature.uniformity >= MIN_AXIS_UNIFORMITY
    });
    let is_value_name =
        |column: &RecordColumn| column.has_hint(&[Hint::Value]) || rank_value_name(&column.name).is_some();
    let has_value_hint = design.has_role(Role::Value) || measures.iter().any(|&index| is_value_name(&columns[index]));
    if has_feature_hint && has_value_hint {
        return Ok(true);
    }
    if measures.len() > MAX_MEASURE_COUNT || has_row_names {
        return Ok(false);
    }
    if measures.len() == 1 || has_feature_hint || has_value_hint || are_one_quantity(design, &measures) {
        return Ok(true);
    }
    if measures.len() > 2 || design.key.len() < 3 {
        return Ok(false);
    }
    if measures.iter().any(|&index| is_derived_name(&columns[index].name)) {
        return Ok(true);
    }
    Err(ask_for_value(design, &measures))
}

/// Makes each remaining column a label, unless it varies within a cell or a trial.
fn assign_other_roles(design: &mut Design, is_documented: bool) {
    let open_indices = design.list_unassigned(|_| true);
    if open_indices.is_empty() {
        return;
    }
    let is_recording = design.feature_kind == Some(FeatureKind::Neurons);
    let time = design.find_column(Role::Time).filter(|time| is_recording && time.level_count() > 1);
    let features = design.cross_roles(&[Role::Feature]);
    let varying_role = Some(if is_recording { Role::Time } else { Role::Feature });
    let axes = chain(design.key.clone(), design.list_indices(&[Role::Identifier]));
    let rows = design.cross_columns(axes.unique().filter(|&index| design.roles[index] != varying_role));
    for index in open_indices {
        let column = &design.columns[index];
        let is_constant = design.key.contains(&index) || rows.determines(&column.groups);
        let is_attribute = time.map_or(&features, |time| &time.groups).determines(&column.groups);
        let is_measure = column.is_numeric()
            && !is_attribute
            && !design.key.contains(&index)
            && if is_recording && time.is_none() {
                is_measure_of_trial(design, column, &features, is_documented)
            } else {
                !is_constant
            };
        let is_unused_index = column.is_unnamed() && column.is_numeric() && !design.key.contains(&index);
        if is_measure && !is_unused_index {
            design.other_measures.push(index);
        }
        let is_ignored = is_measure || is_unused_index || time.is_some() && !is_constant;
        design.roles[index] = Some(if is_ignored { Role::Ignored } else { Role::Label });
    }
}

/// Returns whether `column` is a second measure in a recording without time, where a label of separately recorded
/// neurons also varies from record to record.
fn is_measure_of_trial(design: &Design, column: &RecordColumn, neurons: &Partition, is_documented: bool) -> bool {
    let trial_indices = design.key.iter().copied().filter(|&index| design.roles[index] != Some(Role::Feature));
    let trials = design.cross_columns(trial_indices);
    if !trials.is_unique() && trials.determines(&column.groups) {
        return false;
    }
    let [value_groups, column_groups] =
        [design.cross_roles(&[Role::Feature, Role::Value]), neurons.cross(&column.groups)];
    let is_transformed_value = !value_groups.is_unique()
        && value_groups.group_count == column_groups.group_count
        && value_groups.determines(&column_groups);
    is_transformed_value
        || column.has_hint(&[Hint::Value]) && column.is_continuous()
        || !is_documented && !is_condition(column)
}
