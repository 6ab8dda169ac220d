//! Selects time bins and trials such that every selected bin was observed in every selected trial.

use std::ops::Range;

use itertools::{Itertools, izip};
use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use unbraid_api::factor::Factor;
use unbraid_core::{Result, bail, text::pluralize};
use unbraid_data::Coverage;

use super::binning::TimeBins;
use crate::bin_range::select_bins;

/// Trials that only some units lack are removed for all units, which then remain a simultaneous recording, if they are
/// at most this fraction of the trials.
const MAX_PARTIAL_TRIAL_FRACTION: f64 = 0.2;

/// `is_observed` has shape [trial, unit, bin], and `factors` label its trials. `is_counted` has shape [trial, unit].
pub fn select_coverage(is_observed: &Array3<bool>, is_counted: ArrayView2<bool>, factors: &[Factor]) -> Coverage {
    let trial_runs = is_observed.outer_iter().map(find_observed_runs).collect_vec();
    let bins = select_bins(&trial_runs, factors).unwrap_or(0..is_observed.len_of(Axis(2)));
    let mut trial_mask: Array2<bool> =
        is_observed.slice(s![.., .., bins.clone()]).map_axis(Axis(2), |bins| !bins.iter().contains(&false));
    let is_partial =
        |&trial: &usize| trial_mask.row(trial).iter().contains(&true) && trial_mask.row(trial) != is_counted.row(trial);
    let partial_trials = (0..trial_runs.len()).filter(is_partial).collect_vec();
    if partial_trials.len() as f64 <= MAX_PARTIAL_TRIAL_FRACTION * trial_runs.len() as f64 {
        partial_trials.into_iter().for_each(|trial| trial_mask.row_mut(trial).fill(false));
    }
    Coverage { trial_mask, bins }
}

/// Returns the maximal ranges of bins in which most of a trial's units were observed. `is_observed` has shape
/// [unit, bin]. Units that were never observed in the trial do not count.
fn find_observed_runs(is_observed: ArrayView2<bool>) -> Vec<Range<usize>> {
    let unit_count = is_observed.outer_iter().filter(|bins| bins.iter().contains(&true)).count();
    let is_majority = |&bin: &usize| 2 * is_observed.column(bin).iter().filter(|&&flag| flag).count() > unit_count;
    ((0..is_observed.ncols()).filter(is_majority).map(|bin| bin..bin + 1))
        .coalesce(|left, right| if left.end == right.start { Ok(left.start..right.end) } else { Err((left, right)) })
        .collect()
}

/// Returns notes on what `coverage` removes from the pairs of a trial and a unit in `is_counted`.
pub fn describe_coverage(coverage: &Coverage, is_counted: ArrayView2<bool>, bins: &TimeBins) -> Result<Vec<String>> {
    const UNOBSERVED_REASON: &str = "obs_intervals, invalid_times, or no spikes stored";
    let Coverage { trial_mask, bins: observed_bins } = coverage;
    if !trial_mask.iter().contains(&true) {
        bail!("No time bin was observed in any trial ({UNOBSERVED_REASON}). Select another event or span.");
    }
    let mut notes = Vec::new();
    if observed_bins.len() < bins.count {
        let [start, end] = [observed_bins.start, observed_bins.end].map(|bin| bins.get_time(bin as f64));
        notes.push(format!(
            "Only {start} s to {end} s is used, since many trials were not observed beyond it ({UNOBSERVED_REASON})."
        ));
    }
    let removed_trials = izip!(trial_mask.rows(), is_counted.rows()).filter(|(mask, is_counted)| mask != is_counted);
    let (partial_trials, full_trials): (Vec<_>, Vec<_>) =
        removed_trials.partition(|(mask, _)| mask.iter().contains(&true));
    for (trial_count, quantifier) in [(full_trials.len(), "all"), (partial_trials.len(), "some")] {
        if trial_count > 0 {
            notes.push(format!(
                "Left out for unobserved time ({UNOBSERVED_REASON}): {} of {quantifier} units.",
                pluralize(trial_count, "trial")
            ));
        }
    }
    Ok(notes)
}
