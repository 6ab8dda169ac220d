//! The preprocessing of a recording: neuron filtering, imputation of missing trials, smoothing and windowing.

use indexmap::IndexMap;
use itertools::Itertools;
use ndarray::Axis;
use unbraid_api::{config::PreprocessConfig, factor::Factor};
use unbraid_core::{
    Error, Result,
    text::{format_list, pluralize},
};
use unbraid_math::{
    csr_matrix::CsrMatrixBuilder,
    rng::{Rng, RngStream},
};

use crate::{
    dataset::Dataset,
    shared_noise::{get_time_series, has_shared_noise},
};

/// The Gaussian kernel is truncated at this many standard deviations.
const KERNEL_RADIUS_IN_SIGMAS: f64 = 4.0;

/// Applies the `min-trials`, `smooth` and `window` settings of `config` to `dataset`, and returns notes. Does nothing
/// unless `dataset` is a recording. `feature_indices` is restricted to the neurons that remain.
///
/// Some methods require complete rows, so a neuron's missing trial is imputed with a random one of its trials of the
/// same condition. `trial_mask` remains false for an imputed trial.
pub(crate) fn preprocess_recording(
    dataset: &mut Dataset,
    feature_indices: &mut Vec<usize>,
    factors: &[Factor],
    held_out_mask: &[bool],
    config: &PreprocessConfig,
) -> Result<Vec<String>> {
    let Some(recording) = &mut dataset.recording else { return Ok(vec![]) };
    let (bin_count, row_count) = (recording.bin_count(), dataset.matrix.row_count());
    let [first_bin, last_bin] = recording.resolve_window(config.window)?.unwrap_or([0, bin_count - 1]);
    if last_bin >= bin_count {
        return Err(Error::link("window", format!("ends at bin {last_bin}, but the last bin is {}", bin_count - 1)));
    }

    let get_condition =
        |row: usize| (factors.iter().map(|factor| factor.get_level(row)).collect_vec(), held_out_mask[row]);
    let mut rows_by_condition = IndexMap::<_, Vec<usize>>::new();
    (0..row_count).for_each(|row| rows_by_condition.entry(get_condition(row)).or_default().push(row));
    let filter_recorded_rows = |rows: &[usize], neuron: usize| {
        rows.iter().copied().filter(|&row| recording.trial_mask[[row, neuron]]).collect_vec()
    };
    let fit_row_groups = rows_by_condition
        .iter()
        .filter(|((levels, is_held_out), _)| !is_held_out && levels.iter().all(Option::is_some))
        .map(|(_, rows)| rows.clone())
        .collect_vec();
    let count_trials = |neuron: usize| fit_row_groups.iter().map(move |rows| filter_recorded_rows(rows, neuron).len());
    let (neurons, excluded_neurons): (Vec<_>, Vec<_>) = (0..dataset.feature_names.len())
        .partition(|&neuron| count_trials(neuron).all(|trial_count| trial_count >= config.min_trial_count));
    if neurons.is_empty() {
        let message = format!(
            "is {}, which leaves no neuron: each has fewer trials in some condition. Set a lower value",
            config.min_trial_count
        );
        return Err(Error::link("min-trials", message));
    }
    let (min_trial_count, max_trial_count) =
        neurons.iter().flat_map(|&neuron| count_trials(neuron)).minmax().into_option().unwrap_or_default();

    // A neuron without any trial in a condition is imputed from all its trials that are not held out.
    let fit_rows = (0..row_count).filter(|&row| !held_out_mask[row]).collect_vec();
    let build_imputation_pool = |rows: &[usize], neuron: usize| {
        let recorded_rows = filter_recorded_rows(rows, neuron);
        if recorded_rows.is_empty() { filter_recorded_rows(&fit_rows, neuron) } else { recorded_rows }
    };
    let pools_by_condition: IndexMap<_, _> = rows_by_condition
        .iter()
        .map(|(condition, rows)| {
            (condition, neurons.iter().map(|&neuron| build_imputation_pool(rows, neuron)).collect_vec())
        })
        .collect();

    let kernels = compute_smoothing_kernels(bin_count, first_bin..=last_bin, config.smoothing_sigma);
    let column_count = neurons.len() * kernels.len();
    let mut builder = CsrMatrixBuilder::new(column_count, row_count * column_count);
    for row in 0..row_count {
        let mut rng = Rng::new(RngStream::Subset, 1, row);
        let mut values = Vec::with_capacity(column_count);
        for (&neuron, pool) in neurons.iter().zip(&pools_by_condition[&&get_condition(row)]) {
            let source_row =
                if recording.trial_mask[[row, neuron]] || pool.is_empty() { row } else { rng.sample_item(pool) };
            let time_series = get_time_series(&dataset.matrix, source_row, neuron, bin_count);
            values.extend(kernels.iter().map(|(start_bin, weights)| {
                weights.iter().zip(&time_series[*start_bin..]).map(|(weight, value)| weight * value).sum::<f32>()
            }));
        }
        builder.add_row(values.into_iter().enumerate())?;
    }

    feature_indices.clone_from(&neurons);
    recording.trial_mask = recording.trial_mask.select(Axis(1), &neurons);
    recording.bin_times = recording.bin_times.get(first_bin..=last_bin).unwrap_or_default().to_vec();
    dataset.matrix = builder.build();
    // The noise is also tested for an explicit `recorded=together`, so that the resolved link gives the same note.
    let is_simultaneous_in_file = recording.is_simultaneous;
    let may_share_noise = !is_simultaneous_in_file
        && config.is_simultaneous != Some(false)
        && has_shared_noise(&dataset.matrix, recording, &fit_row_groups, &(0..neurons.len()).collect_vec());
    recording.is_simultaneous = config.is_simultaneous.unwrap_or(is_simultaneous_in_file || may_share_noise);
    let has_missing_trials = recording.trial_mask.iter().any(|&is_recorded| !is_recorded);

    let mut notes = Vec::new();
    if !excluded_neurons.is_empty() {
        let formatted_neurons = format_list(excluded_neurons.iter().map(|&neuron| &dataset.feature_names[neuron]));
        notes.push(format!("Left out for too few trials: {formatted_neurons}."));
    }
    let trial_range = if min_trial_count == max_trial_count {
        pluralize(max_trial_count, "trial")
    } else {
        format!("{min_trial_count} to {max_trial_count} trials")
    };
    if recording.is_simultaneous && !is_simultaneous_in_file {
        let noise_text = if may_share_noise { ", and its trials do not rule out shared noise" } else { "" };
        notes.push(format!(
            "The file does not show whether the neurons were recorded simultaneously{noise_text}. Trials with the same \
             index are paired across neurons (recorded=together), with {trial_range} in each condition."
        ));
    } else {
        let recording_mode = if recording.is_simultaneous { "together" } else { "separately" };
        notes
            .push(format!("The neurons are taken as recorded {recording_mode}, with {trial_range} in each condition."));
    }
    if has_missing_trials {
        notes.push(
            "Where a neuron lacks a trial, another of its trials of that condition stands in for the scores and VAEs, \
             but not for dPCA."
                .into(),
        );
    }
    dataset.feature_names = neurons.iter().map(|&neuron| dataset.feature_names[neuron].clone()).collect();
    Ok(notes)
}

/// Returns the number of bins that the smoothing kernel covers on each side of its center.
pub(crate) fn compute_kernel_radius(sigma: f64) -> usize {
    (KERNEL_RADIUS_IN_SIGMAS * sigma).round() as usize
}

/// Returns, for each of `output_bins`, the first input bin and the weights of a Gaussian kernel with standard deviation
/// `sigma`. The weights sum to 1 even where the kernel is truncated at the ends of `0..bin_count`.
fn compute_smoothing_kernels(
    bin_count: usize,
    output_bins: impl Iterator<Item = usize>,
    sigma: f64,
) -> Vec<(usize, Vec<f32>)> {
    let radius = compute_kernel_radius(sigma);
    let compute_kernel = |center_bin: usize| {
        let start_bin = center_bin.saturating_sub(radius);
        let compute_weight = |bin: usize| {
            if bin == center_bin { 1.0 } else { (-0.5 * (bin.abs_diff(center_bin) as f64 / sigma).powi(2)).exp() }
        };
        let weights = (start_bin..bin_count.min(center_bin + radius + 1)).map(compute_weight).collect_vec();
        let weight_sum: f64 = weights.iter().sum();
        (start_bin, weights.iter().map(|weight| (weight / weight_sum) as f32).collect())
    };
    output_bins.map(compute_kernel).collect()
}
