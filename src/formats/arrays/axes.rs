//! Infers the axis names of an array when neither the link nor the file provides them.

use std::io::{BufRead, Read};

use itertools::{Itertools, chain, iproduct};
use unbraid_data::Column;

use super::{trial_counts::TRIAL_COUNT_NAMES, variable::Variables};
use crate::file::File;

/// The lines of a longer table are not counted.
const MAX_TABLE_BYTE_COUNT: u64 = 1 << 24;

/// Assumes the order of the dPCA toolbox, unless `shape` has at most three axes and labels identify the trial axis:
/// a variable, or else one of `tables`.
pub fn infer_axis_names(array_name: &str, shape: &[usize], variables: &Variables, tables: &[&File]) -> Vec<String> {
    let has_labels =
        |&size: &usize| variables.values().filter_map(|variable| variable.to_column(size)).any(is_categorical);
    if shape.len() <= 3
        && let Some(trial_axis) =
            shape.iter().position(has_labels).or_else(|| tables.iter().find_map(|table| find_table_axis(shape, table)))
    {
        return name_axes_by_size(shape, trial_axis);
    }
    name_toolbox_axes(array_name, shape.len(), variables)
}

/// Returns the axis that has a position for each line of `table`, with or without a header.
fn find_table_axis(shape: &[usize], table: &File) -> Option<usize> {
    let lines = table.open_stream().ok()?.take(MAX_TABLE_BYTE_COUNT).split(b'\n').map_while(Result::ok);
    let blank_flags = lines.map(|line| line.trim_ascii().is_empty()).collect_vec();
    // A blank line is a missing label in a table of one column.
    let line_counts = [blank_flags.iter().filter(|&&is_blank| !is_blank).count(), blank_flags.len()];
    iproduct!(line_counts, [1, 0])
        .find_map(|(line_count, header_count)| shape.iter().position(|&size| size + header_count == line_count))
}

/// Returns whether `column` has at least two discrete levels, with three or more rows per level on average.
fn is_categorical(column: Column) -> bool {
    column
        .to_factor("")
        .is_ok_and(|factor| (2..=column.row_count() / 3).contains(&factor.levels.len()) && !factor.is_binned())
}

/// Of two axes besides `trial_axis`, the longer is time. The remaining axis is the neurons.
fn name_axes_by_size(shape: &[usize], trial_axis: usize) -> Vec<String> {
    let mut axis_names = vec!["neuron".to_string(); shape.len()];
    axis_names[trial_axis] = "trial".into();
    if shape.len() == 3
        && let Some(time_axis) = (0..3).filter(|&axis| axis != trial_axis).max_by_key(|&axis| shape[axis])
    {
        axis_names[time_axis] = "time".into();
    }
    axis_names
}

/// Returns the toolbox's order: neuron, the factors, and optionally time and trial.
fn name_toolbox_axes(array_name: &str, axis_count: usize, variables: &Variables) -> Vec<String> {
    let has_trial_axis = !array_name.to_lowercase().contains("average") && axis_count > 3;
    let non_trial_axis_count = axis_count - usize::from(has_trial_axis);
    // The trial counts have every axis except trial and time.
    let mut trial_counts = TRIAL_COUNT_NAMES.iter().filter_map(|&name| variables.get(name));
    let has_time_axis =
        non_trial_axis_count > 2 && !trial_counts.any(|counts| counts.axis_count() == non_trial_axis_count);
    let factor_names = (1..non_trial_axis_count - usize::from(has_time_axis)).map(|number| format!("factor{number}"));
    chain(["neuron".to_string()], factor_names)
        .chain(has_time_axis.then(|| "time".into()))
        .chain(has_trial_axis.then(|| "trial".into()))
        .collect()
}
