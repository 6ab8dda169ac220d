//! Finds the trials that only pad an array, in which conditions or neurons have different numbers of trials.

use itertools::{Itertools, iproduct, izip};
use ndarray::{Array2, ArrayView2, ArrayView3, ArrayView4, Axis, s};
use unbraid_api::factor::Combinations;
use unbraid_core::text::pluralize;
use unbraid_data::Coverage;

use super::{
    trailing_blanks::{TrialSeries, infer_trial_counts},
    trial_counts::find_trial_counts,
    variable::Variables,
};

/// Without factor axes, the trials may be sorted by their labels, and the last level may silence fewer neurons than this.
pub const MIN_POPULATION_SIZE: usize = 3;
const MIN_POSITIVE_FILL_VALUE: f32 = 99.0;

/// Returns the trials that are not padding, and a note, or `None` if there is no padding other than NaN.
///
/// `trials` has shape [condition, trial, neuron, bin]. The rows of the coverage are the pairs of a condition and a trial.
pub fn find_padding(
    trials: ArrayView4<f32>,
    combinations: &Combinations,
    variables: &Variables,
) -> Option<(Coverage, String)> {
    let (condition_count, trial_count, neuron_count, bin_count) = trials.dim();
    if trial_count < 2 || trials.is_empty() {
        return None;
    }
    let fill_value = select_fill_value(trials);
    let is_active = |value: &&f32| **value != fill_value && !value.is_nan();
    let active_bin_counts = trials.map_axis(Axis(3), |time_series| time_series.iter().filter(is_active).count() as u32);
    let min_counts = active_bin_counts.map_axis(Axis(1), |counts| TrialSeries::new(counts).min_trial_count);
    if min_counts.iter().all(|&min_count| min_count == trial_count) {
        return None;
    }
    let (trial_counts, source) = match find_trial_counts(variables, combinations, &min_counts, trial_count) {
        Some((name, trial_counts)) => (trial_counts, format!("the trials beyond the counts in {name}")),
        // An array that is padded with NaN has no other padding.
        None if has_nan_padding(trials, &min_counts) => return None,
        None => (
            infer_neuron_trial_counts(&active_bin_counts.outer_iter().collect_vec(), !combinations.0.is_empty()),
            describe_trailing_trials(fill_value),
        ),
    };
    let is_padding = |&(condition, trial, neuron): &(usize, usize, usize)| {
        trial >= trial_counts[[condition, neuron]] && !trials[[condition, trial, neuron, 0]].is_nan()
    };
    let padding_count = iproduct!(0..condition_count, 0..trial_count, 0..neuron_count).filter(is_padding).count();
    let trial_mask = Array2::from_shape_fn([condition_count * trial_count, neuron_count], |(row, neuron)| {
        row % trial_count < trial_counts[[row / trial_count, neuron]]
    });
    let note = describe_padding(padding_count, &source);
    (padding_count > 0).then_some((Coverage { trial_mask, bins: 0..bin_count }, note))
}

/// Returns the trials of a long table that are not zero padding, and a note, or `None` if there is no such padding.
///
/// `trials` has shape [trial, neuron, bin], and `condition_rows` has the rows of each condition in chronological order.
/// `has_factor_axes` is whether the table has the layout of an array with factor axes.
pub fn find_table_padding(
    trials: ArrayView3<f32>,
    condition_rows: &[Vec<usize>],
    has_factor_axes: bool,
) -> Option<(Coverage, String)> {
    let (row_count, neuron_count, bin_count) = trials.dim();
    let active_bin_counts =
        trials.map_axis(Axis(2), |time_series| time_series.iter().filter(|value| value.abs() > 0.0).count() as u32);
    let is_missing = |row: usize, neuron: usize| trials.slice(s![row, neuron, ..]).iter().all(|value| value.is_nan());
    let is_nan_padded = iproduct!(condition_rows, 0..neuron_count).any(|(rows, neuron)| {
        rows.last().is_some_and(|&row| is_missing(row, neuron))
            && rows.iter().any(|&row| active_bin_counts[[row, neuron]] > 0)
    });
    if is_nan_padded || condition_rows.is_empty() {
        return None;
    }
    let condition_counts = condition_rows.iter().map(|rows| active_bin_counts.select(Axis(0), rows)).collect_vec();
    let condition_views = condition_counts.iter().map(|counts| counts.view()).collect_vec();
    let trial_counts = infer_neuron_trial_counts(&condition_views, has_factor_axes);
    let (mut trial_mask, mut padding_count) = (Array2::from_elem([row_count, neuron_count], true), 0);
    for ((condition, neuron), &trial_count) in trial_counts.indexed_iter() {
        for &row in &condition_rows[condition][trial_count..] {
            trial_mask[[row, neuron]] = false;
            padding_count += usize::from(!is_missing(row, neuron));
        }
    }
    let note = describe_padding(padding_count, &describe_trailing_trials(0.0));
    (padding_count > 0).then_some((Coverage { trial_mask, bins: 0..bin_count }, note))
}

fn describe_padding(padding_count: usize, source: &str) -> String {
    format!("Left out as padding: {}, {source}.", pluralize(padding_count, "neuron-trial"))
}

fn describe_trailing_trials(fill_value: f32) -> String {
    format!("trailing trials that are all {fill_value}, which are too many to be silent by chance")
}

/// Returns whether a neuron's last trial is all NaN in a condition in which it has data. Other NaN is not padding.
fn has_nan_padding(trials: ArrayView4<f32>, min_counts: &Array2<usize>) -> bool {
    let last_trials = trials.slice(s![.., -1, .., ..]);
    let is_missing = last_trials.map_axis(Axis(2), |time_series| time_series.iter().all(|value| value.is_nan()));
    izip!(&is_missing, min_counts).any(|(&is_missing, &min_count)| is_missing && min_count > 0)
}

/// Returns 0, unless more time series of the last trial equal an extreme value such as −1 or 999.
fn select_fill_value(trials: ArrayView4<f32>) -> f32 {
    let last_trials = trials.slice(s![.., -1, .., ..]);
    let (min, max) = trials.fold((0.0, 0.0), |(min, max), &value| (value.min(min), value.max(max)));
    let count_filled_series = |fill_value: &f32| {
        let is_filled =
            last_trials.map_axis(Axis(2), |time_series| time_series.iter().all(|value| value == fill_value));
        is_filled.iter().filter(|&&is_filled| is_filled).count()
    };
    // The maximum of small counts or of flags is a measurement, and so is an extreme that occurs once.
    let extreme_values = [min].into_iter().chain((max >= MIN_POSITIVE_FILL_VALUE).then_some(max));
    extreme_values
        .filter(|value| count_filled_series(value) > 1)
        .chain([0.0])
        .max_by_key(count_filled_series)
        .unwrap_or(0.0)
}

/// Returns the trial counts, of shape [condition, neuron]. `active_bin_counts` has an array of shape [trial, neuron] for
/// each condition, and must not be empty.
///
/// The counts that all neurons share are inferred first, because the population is silent less often than a neuron.
fn infer_neuron_trial_counts(active_bin_counts: &[ArrayView2<u32>], has_factor_axes: bool) -> Array2<usize> {
    let (condition_count, neuron_count) = (active_bin_counts.len(), active_bin_counts[0].ncols());
    let population_counts = active_bin_counts.iter().map(|counts| counts.sum_axis(Axis(1))).collect_vec();
    let population_series = population_counts.iter().map(|counts| TrialSeries::new(counts.view())).collect_vec();
    let shared_counts = (has_factor_axes || neuron_count >= MIN_POPULATION_SIZE)
        .then(|| infer_trial_counts(Array2::from_shape_vec([condition_count, 1], population_series).ok()?.view()))
        .flatten()
        .unwrap_or_else(|| {
            Array2::from_shape_fn([condition_count, 1], |(condition, _)| active_bin_counts[condition].nrows())
        });
    let shape = [condition_count, neuron_count];
    let neuron_series = Array2::from_shape_fn(shape, |(condition, neuron)| {
        TrialSeries::new(active_bin_counts[condition].slice(s![..shared_counts[[condition, 0]], neuron]))
    });
    // Without factor axes, a trial has the same labels for all neurons, so they share their trials.
    let neuron_counts = has_factor_axes.then(|| infer_trial_counts(neuron_series.view())).flatten();
    neuron_counts.unwrap_or_else(|| Array2::from_shape_fn(shape, |(condition, _)| shared_counts[[condition, 0]]))
}
