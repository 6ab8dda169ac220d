//! Counts the spikes in time bins around each event, and marks the bins that were not observed.

use itertools::{Itertools, izip};
use ndarray::{Array2, Array3, Axis, s};
use unbraid_core::{Result, limits};

use super::gaps::{Interval, complement_intervals, get_duration, merge_intervals};

/// In seconds.
pub const DEFAULT_BIN_WIDTH: f64 = 0.05;
/// A bin is observed if at most this fraction of it is not, which allows for rounded times.
const BIN_TOLERANCE: f64 = 0.01;

/// Consecutive time bins, in seconds relative to an event.
pub struct TimeBins {
    pub start: f64,
    pub width: f64,
    pub count: usize,
}

impl TimeBins {
    /// Returns the start of `bin`, rounded to a microsecond.
    pub fn get_time(&self, bin: f64) -> f64 {
        ((self.start + bin * self.width) * 1e6).round() / 1e6
    }
}

pub struct Unit {
    /// In ascending order.
    pub spike_times: Vec<f64>,
    /// Disjoint and ascending. `None` if the unit was observed throughout.
    pub observed_intervals: Option<Vec<Interval>>,
}

impl Unit {
    pub fn new(mut spike_times: Vec<f64>, observed_intervals: Option<&[Interval]>) -> Self {
        spike_times.sort_unstable_by(f64::total_cmp);
        let observed_intervals = observed_intervals.map(|intervals| merge_intervals(intervals.iter().copied()));
        Self { spike_times, observed_intervals }
    }

    fn is_observed_at(&self, time: f64) -> bool {
        self.observed_intervals.as_ref().is_none_or(|intervals| {
            intervals.get(intervals.partition_point(|&[_, end]| end < time)).is_some_and(|&[start, _]| start <= time)
        })
    }
}

/// Returns spike counts of shape [trial, unit, bin]. They are NaN where the event is missing or the unit was not
/// observed at the event. The link's `sha` is computed from them, so all other unobserved time is masked afterwards.
pub fn count_spikes(units: &[Unit], event_times: &[f64], bins: &TimeBins, edge_tolerance: f64) -> Result<Array3<f32>> {
    let shape = [event_times.len(), units.len(), bins.count];
    limits::ARRAY_VALUE_LIMIT.check_size(shape)?;
    let mut spike_counts = Array3::from_elem(shape, f32::NAN);
    for (unit_index, unit) in units.iter().enumerate() {
        for (trial, &event_time) in event_times.iter().enumerate() {
            if !event_time.is_finite() || !unit.is_observed_at(event_time) {
                continue;
            }
            let count_earlier_spikes = |spike_times: &[f64], edge_index: usize| {
                let edge = bins.start + edge_index as f64 * bins.width - edge_tolerance;
                spike_times.partition_point(|time| time - event_time < edge)
            };
            let spike_times = &unit.spike_times[..count_earlier_spikes(&unit.spike_times, bins.count)];
            let spike_times = &spike_times[count_earlier_spikes(spike_times, 0)..];
            let edge_indices = (0..=bins.count).map(|edge_index| count_earlier_spikes(spike_times, edge_index));
            let trial_counts = spike_counts.slice_mut(s![trial, unit_index, ..]);
            for (spike_count, (start, end)) in trial_counts.into_iter().zip(edge_indices.tuple_windows()) {
                *spike_count = end.saturating_sub(start) as f32;
            }
        }
    }
    Ok(spike_counts)
}

/// Clears the bins of `is_observed`, of shape [trial, unit, bin], that overlap `shared_gaps` or are outside the unit's
/// observed intervals. Returns whether any was set.
pub fn mask_gaps(
    is_observed: &mut Array3<bool>,
    units: &[Unit],
    shared_gaps: Vec<Interval>,
    event_times: &[f64],
    bins: &TimeBins,
) -> bool {
    let shared_mask = find_gap_bins(merge_intervals(shared_gaps), event_times, bins);
    let mut has_gaps = false;
    for (unit, mut unit_mask) in izip!(units, is_observed.axis_iter_mut(Axis(1))) {
        let unit_gaps = unit.observed_intervals.iter().flat_map(|intervals| complement_intervals(intervals.clone()));
        let gap_mask = find_gap_bins(merge_intervals(unit_gaps), event_times, bins) | &shared_mask;
        unit_mask.zip_mut_with(&gap_mask, |is_observed, &is_gap| {
            has_gaps |= *is_observed && is_gap;
            *is_observed &= !is_gap;
        });
    }
    has_gaps
}

/// Returns a mask of shape [trial, bin] of the bins that overlap `gaps`, which are disjoint and ascending.
fn find_gap_bins(mut gaps: Vec<Interval>, event_times: &[f64], bins: &TimeBins) -> Array2<bool> {
    gaps.retain(|&gap| get_duration(gap) > BIN_TOLERANCE * bins.width);
    let mut gap_mask = Array2::from_elem([event_times.len(), bins.count], false);
    for (mut bin_mask, event_time) in izip!(gap_mask.outer_iter_mut(), event_times) {
        let to_bin = |time: f64| (time - event_time - bins.start) / bins.width;
        let remaining_gaps = &gaps[gaps.partition_point(|&[_, end]| to_bin(end) <= 0.0)..];
        for &[start, end] in remaining_gaps.iter().take_while(|&&[start, _]| to_bin(start) < bins.count as f64) {
            let (start_bin, end_bin) = ((to_bin(start) + BIN_TOLERANCE).floor(), (to_bin(end) - BIN_TOLERANCE).ceil());
            (start_bin as usize..(end_bin as usize).min(bins.count)).for_each(|bin| bin_mask[bin] = true);
        }
    }
    gap_mask
}
