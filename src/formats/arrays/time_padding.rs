//! Finds the zeros that pad the time axis of trials of unequal length. A bin is blank if it is 0 in all neurons.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1, ArrayView3, Axis, s};
use unbraid_core::text::pluralize;
use unbraid_data::{Coverage, Dataset};

use super::padding::MIN_POPULATION_SIZE;
use crate::bin_range::select_bins;

/// Trailing blank bins are padding if their log probability as silence is below this.
const MAX_SILENCE_LOG_PROBABILITY: f64 = -15.0;
/// A response may decay, so the rate is estimated from this last fraction of the bins before the trailing blanks.
const REFERENCE_BIN_FRACTION: f64 = 0.25;
/// Bursting neurons pause for longer than their rate predicts, so padding must exceed every other run of blank bins by
/// this factor.
const MIN_BLANK_RUN_RATIO: usize = 5;

/// Restricts the `coverage` of `dataset` to bins and trials without padding on the time axis, and adds notes.
///
/// `trials` has shape [trial, neuron, bin]. `dataset` must have all these trials, and its factors.
pub fn mask_padding_bins(trials: ArrayView3<f32>, dataset: &mut Dataset) {
    let (trial_count, _, bin_count) = trials.dim();
    let Some(recording) = dataset.recording.as_ref().filter(|_| bin_count > 1) else { return };
    let mut trial_mask = recording.trial_mask.clone();
    if let Some(coverage) = &dataset.coverage {
        trial_mask &= &coverage.trial_mask;
    }
    let neuron_counts = trial_mask.map_axis(Axis(1), |mask| mask.iter().filter(|&&is_recorded| is_recorded).count());
    let mut active_counts = Array2::<u32>::zeros([trial_count, bin_count]);
    for ((trial, neuron), &is_recorded) in trial_mask.indexed_iter() {
        if is_recorded && neuron_counts[trial] >= MIN_POPULATION_SIZE {
            let time_series = trials.slice(s![trial, neuron, ..]);
            active_counts.row_mut(trial).zip_mut_with(&time_series, |count, &value| *count += u32::from(value != 0.0));
        }
    }
    let blank_probability = estimate_blank_probability(&active_counts);

    // The trials of a level are pooled first, because they are silent together less often than one of them is.
    let mut lengths = vec![bin_count; trial_count];
    for rows in dataset.columns.iter().flat_map(|factor| factor.group_rows_by_level()) {
        let pooled_counts = active_counts.select(Axis(0), &rows).sum_axis(Axis(0));
        let pooled_trial_count = rows.iter().filter(|&&row| neuron_counts[row] >= MIN_POPULATION_SIZE).count();
        let length = infer_length(pooled_counts.view(), blank_probability.powi(pooled_trial_count as i32));
        rows.into_iter().for_each(|row| lengths[row] = lengths[row].min(length));
    }
    for (length, counts) in izip!(&mut lengths, active_counts.rows()) {
        *length = infer_length(counts.slice(s![..*length]), blank_probability);
    }
    if lengths.iter().all(|&length| length == bin_count) {
        return;
    }

    let trial_runs = izip!(&lengths, &neuron_counts)
        .map(|(&length, &neuron_count)| (neuron_count > 0).then_some(0..length).into_iter().collect_vec())
        .collect_vec();
    let Some(bins) = select_bins(&trial_runs, &dataset.columns) else { return };
    let short_trials = (0..trial_count).filter(|&row| neuron_counts[row] > 0 && lengths[row] < bins.end).collect_vec();
    if bins.end < bin_count {
        dataset.notes.push(format!(
            "Only {} of {bin_count} time bins are used, since many trials end in padding: zeros in all neurons, which \
             are too many to be silence by chance.",
            bins.end
        ));
    }
    if !short_trials.is_empty() {
        let count_text = pluralize(short_trials.len(), "trial");
        dataset.notes.push(format!("Left out for padding on the time axis (zeros in all neurons): {count_text}."));
    }
    short_trials.into_iter().for_each(|row| trial_mask.row_mut(row).fill(false));
    dataset.coverage = Some(Coverage { trial_mask, bins });
}

/// Returns the fraction of blank bins before each trial's last active bin. `active_counts` has shape [trial, bin].
fn estimate_blank_probability(active_counts: &Array2<u32>) -> f64 {
    let (mut blank_count, mut interior_count) = (0_usize, 0_usize);
    for counts in active_counts.rows() {
        let last_active_bin = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
        blank_count += counts.iter().take(last_active_bin).filter(|&&count| count == 0).count();
        interior_count += last_active_bin;
    }
    blank_count as f64 / interior_count.max(1) as f64
}

/// Returns the number of bins before the padding. `active_counts` has the number of nonzero values in each bin.
///
/// `blank_probability` is that of one bin. It also covers neurons that are silent together.
fn infer_length(active_counts: ArrayView1<u32>, blank_probability: f64) -> usize {
    let bin_count = active_counts.len();
    let Some(last_active_bin) = active_counts.iter().rposition(|&count| count > 0) else { return bin_count };
    let (length, blank_count) = (last_active_bin + 1, bin_count - last_active_bin - 1);
    let (mut blank_run, mut max_blank_run) = (0_usize, 0_usize);
    for &count in active_counts.iter().take(length) {
        blank_run = if count == 0 { blank_run + 1 } else { 0 };
        max_blank_run = max_blank_run.max(blank_run);
    }
    let reference_count = (REFERENCE_BIN_FRACTION * length as f64).ceil() as usize;
    let event_count = f64::from(active_counts.slice(s![length - reference_count..length]).sum());
    // At a constant rate, an event is in the reference bins with a probability of their share of the time.
    let log_probability = event_count * (reference_count as f64 / (reference_count + blank_count) as f64).ln();
    let is_trial_padded = blank_count > MIN_BLANK_RUN_RATIO * max_blank_run
        && log_probability.max(blank_count as f64 * blank_probability.ln()) < MAX_SILENCE_LOG_PROBABILITY;
    if is_trial_padded { length } else { bin_count }
}
