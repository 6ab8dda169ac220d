//! Converts an array with neuron, time, trial and factor axes to a recording.

use itertools::Itertools;
use ndarray::{ArrayD, Axis};
use unbraid_api::factor::{Combinations, Factor};
use unbraid_core::{Error, Result, limits};
use unbraid_data::Dataset;

use super::{
    axis_names::NEURON_AXIS, axis_values::AxisLookup, padding::find_padding, time_padding::mask_padding_bins,
    variable::list_columns,
};

/// In the order of a recording's axes. Every other axis is a factor.
const STANDARD_AXES: [&str; 3] = ["trial", "neuron", "time"];

/// Reshapes `array` to [condition × trial, neuron, time], and labels it from the variables of `lookup`.
pub fn build_recording_dataset(mut array: ArrayD<f32>, lookup: AxisLookup) -> Result<Dataset> {
    let (variables, mut axis_names) = (lookup.variables, lookup.axis_names.to_vec());
    let has_time_axis = axis_names.iter().any(|name| name == "time");
    let is_single_neuron = axis_names.iter().sorted().eq(["time", "trial"]);
    if !is_single_neuron && !axis_names.iter().any(|name| name == "neuron") {
        return Err(Error::link("axis", "must name one axis neuron, or the two axes of a matrix cell and gene"));
    }
    for standard_name in STANDARD_AXES {
        if !axis_names.iter().any(|name| name == standard_name) {
            array.insert_axis_inplace(Axis(axis_names.len()));
            axis_names.push(standard_name.into());
        }
    }
    // The factor axes have the key `None`, which sorts first.
    let axis_order = (0..axis_names.len())
        .sorted_by_key(|&axis| STANDARD_AXES.iter().position(|&name| name == axis_names[axis]))
        .collect_vec();
    let array = array.permuted_axes(axis_order.clone());
    let (level_counts, &[trial_count, neuron_count, bin_count]) =
        array.shape().split_last_chunk().expect("the array has the three standard axes");
    limits::FACTOR_LIMIT.check_size([level_counts.len()])?;
    limits::ROW_LIMIT.check_size(level_counts.iter().copied().chain([trial_count]))?;

    let combinations = Combinations(level_counts.to_vec());
    let row_count = combinations.combination_count() * trial_count;
    let mut factors = Vec::new();
    for (factor_index, &level_count) in level_counts.iter().enumerate() {
        let name = &axis_names[axis_order[factor_index]];
        let codes = (0..row_count).map(|row| Some(combinations.decode_levels(row / trial_count)[factor_index]));
        factors.push(Factor::new(name, lookup.resolve_levels(name, level_count)?, codes));
    }
    let resolve_times = || lookup.find_times(bin_count).unwrap_or(("", (0..bin_count).map(|bin| bin as f64).collect()));
    let (time_name, bin_times) = has_time_axis.then(resolve_times).unwrap_or_default();
    let (neuron_list_name, neuron_names) = lookup.find_names(&NEURON_AXIS, neuron_count).unwrap_or_default();
    let trials = array.to_shape([row_count, neuron_count, bin_count]).expect("the reshape preserves the element count");
    let condition_shape = [combinations.combination_count(), trial_count, neuron_count, bin_count];
    let condition_trials = trials.to_shape(condition_shape).expect("the reshape preserves the element count");
    let (coverage, padding_note) = find_padding(condition_trials.view(), &combinations, variables).unzip();
    Dataset::from_recording(trials.view(), neuron_names, bin_times, |dataset| {
        dataset.coverage = coverage;
        dataset.notes.extend(padding_note);
        if factors.is_empty() {
            let excluded_names = ["axes", "neuron", "time", "t", time_name, neuron_list_name];
            dataset.add_columns(list_columns(variables, trial_count, &excluded_names));
        } else {
            dataset.default_factor_names = factors.iter().map(|factor| factor.name.clone()).collect();
            dataset.columns = factors;
        }
        mask_padding_bins(trials.view(), dataset);
    })
}
