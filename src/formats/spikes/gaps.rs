//! The intervals of a session in which spikes were not recorded.

use std::ops::Range;

use itertools::{Itertools, chain};

/// A start and an end in seconds.
pub type Interval = [f64; 2];

/// The spikes of all units are thinned to about this many.
const MAX_POOLED_SPIKE_COUNT: usize = 2_000_000;
/// A time without spikes was not recorded if this many were expected in it.
const MIN_EXPECTED_SPIKE_COUNT: f64 = 15.0;
/// Spikes were stored only within trials if their rate next to the trials is below this fraction of that within them.
const MAX_MARGIN_RATE_FRACTION: f64 = 0.02;
/// Bursting units pause for longer than their rate predicts, so an unrecorded time must also exceed the longest pause
/// of the median trial by this factor.
const MIN_INTERSPIKE_INTERVAL_RATIO: f64 = 5.0;
/// Trials after the last spike were recorded if the frequency of earlier silent trials gives them this probability.
const MIN_SILENT_TRIALS_PROBABILITY: f64 = 1e-3;

/// Returns the union of `intervals` as disjoint, ascending intervals. One with a NaN bound is ignored.
pub fn merge_intervals(intervals: impl IntoIterator<Item = Interval>) -> Vec<Interval> {
    (intervals.into_iter().filter(|[start, end]| start <= end))
        .sorted_by(|[left_start, _], [right_start, _]| left_start.total_cmp(right_start))
        .coalesce(
            |left, right| if right[0] <= left[1] { Ok([left[0], left[1].max(right[1])]) } else { Err((left, right)) },
        )
        .collect()
}

/// Returns the time outside `intervals`. The first and the last of the results are unbounded.
pub fn complement_intervals(intervals: impl IntoIterator<Item = Interval>) -> Vec<Interval> {
    let bounds = chain!([f64::NEG_INFINITY], merge_intervals(intervals).into_iter().flatten(), [f64::INFINITY]);
    bounds.tuples().map(|(start, end)| [start, end]).collect()
}

/// Returns the time of the last spike, if the `trials` that start after it are too long to be silent by chance.
pub fn find_recording_end(trials: &[Interval], spikes: &PooledSpikes) -> Option<f64> {
    let last_spike_time = *spikes.0.last()?;
    let (earlier_trials, later_trials): (Vec<Interval>, Vec<Interval>) =
        trials.iter().copied().partition(|&[start, _]| start <= last_spike_time);
    if earlier_trials.is_empty() || later_trials.is_empty() {
        return None;
    }
    let rate = spikes.count_spikes_within(&earlier_trials) / sum_durations(&earlier_trials);
    // Tuned units may be silent in entire trials, whatever their mean rate.
    let silent_count = earlier_trials.iter().filter(|&&trial| spikes.select_spikes_within(trial).is_empty()).count();
    let silence_probability = (silent_count as f64 / earlier_trials.len() as f64).powi(later_trials.len() as i32);
    (silence_probability < MIN_SILENT_TRIALS_PROBABILITY
        && sum_durations(&later_trials) > spikes.compute_min_gap_duration(&earlier_trials, rate))
    .then_some(last_spike_time)
}

/// Returns the intervals outside `trials` in which no spikes were stored.
///
/// Some rigs record continuously, and others from just before `start_time` to just after `stop_time`. The file does not
/// state which, but the spikes between the trials show it. With `has_inferred_stops`, the spikes may end before the
/// recording does, so a pause that could occur by chance counts as recorded.
pub fn find_unrecorded_intervals(
    trials: &[Interval],
    spikes: &PooledSpikes,
    has_inferred_stops: bool,
) -> Vec<Interval> {
    let gaps = complement_intervals(trials.iter().copied());
    let ([[_, first_start_time], inner_gaps @ .., [last_stop_time, _]], Some(first_spike_time), Some(last_spike_time)) =
        (gaps.as_slice(), spikes.0.first(), spikes.0.last())
    else {
        return vec![];
    };
    let trial_rate = spikes.count_spikes_within(trials) / sum_durations(trials);
    // Only the time next to a trial counts, so that one long interruption does not outweigh all recorded gaps.
    let mean_trial_duration = sum_durations(trials) / trials.len() as f64;
    let get_margins = |&[start, end]: &Interval| {
        let width = mean_trial_duration.min((end - start) / 2.0);
        [[start, start + width], [end - width, end]]
    };
    let margins = inner_gaps.iter().flat_map(get_margins).collect_vec();
    let (margin_spike_count, expected_count) =
        (spikes.count_spikes_within(&margins), trial_rate * sum_durations(&margins));
    if expected_count >= MIN_EXPECTED_SPIKE_COUNT && margin_spike_count < MAX_MARGIN_RATE_FRACTION * expected_count {
        return gaps;
    }

    let (gap_spike_count, gap_duration) = (spikes.count_spikes_within(inner_gaps), sum_durations(inner_gaps));
    let mut unrecorded_intervals =
        inner_gaps.iter().map(|&gap| spikes.find_longest_interspike_interval(gap)).collect_vec();
    // The rate between trials may be lower than within them. `min` ignores the NaN of trials without gaps.
    let rate = trial_rate.min(gap_spike_count / (gap_duration - sum_durations(&unrecorded_intervals)));
    let min_duration = spikes.compute_min_gap_duration(trials, rate);
    unrecorded_intervals.retain(|&interval| get_duration(interval) > min_duration);
    if has_inferred_stops {
        unrecorded_intervals
            .iter_mut()
            .for_each(|[start, end]| (*start, *end) = (*start + min_duration, *end - min_duration));
    }
    unrecorded_intervals.push([f64::NEG_INFINITY, first_start_time.min(first_spike_time - min_duration)]);
    unrecorded_intervals.push([last_stop_time.max(last_spike_time + min_duration), f64::INFINITY]);
    unrecorded_intervals
}

pub fn get_duration([start, end]: Interval) -> f64 {
    end - start
}

fn sum_durations(intervals: &[Interval]) -> f64 {
    intervals.iter().copied().map(get_duration).sum()
}

/// The ascending spike times of all units.
pub struct PooledSpikes(Vec<f64>);

impl PooledSpikes {
    pub fn new(spike_trains: &[&[f64]]) -> Self {
        let stride =
            spike_trains.iter().map(|times| times.len()).sum::<usize>().div_ceil(MAX_POOLED_SPIKE_COUNT).max(1);
        let times = spike_trains.iter().copied().flatten().copied().step_by(stride).filter(|time| time.is_finite());
        Self(times.sorted_unstable_by(f64::total_cmp).collect())
    }

    /// Returns the indices of the spikes strictly within the interval.
    fn find_spike_range(&self, [start, end]: Interval) -> Range<usize> {
        let start_index = self.0.partition_point(|&time| time <= start);
        start_index..start_index + self.0[start_index..].partition_point(|&time| time < end)
    }

    fn select_spikes_within(&self, interval: Interval) -> &[f64] {
        &self.0[self.find_spike_range(interval)]
    }

    fn count_spikes_within(&self, intervals: &[Interval]) -> f64 {
        intervals.iter().map(|&interval| self.select_spikes_within(interval).len() as f64).sum()
    }

    /// Returns the duration above which a time without spikes was not recorded, at `rate` spikes per second.
    fn compute_min_gap_duration(&self, trials: &[Interval], rate: f64) -> f64 {
        // Trials may overlap, so a scan of each trial's spikes would take quadratic time.
        let interval_tree = MaxTree::new(&self.0.array_windows().map(|&bounds| get_duration(bounds)).collect_vec());
        let max_trial_intervals = trials.iter().map(|&[start, end]| match self.find_spike_range([start, end]) {
            spikes if spikes.is_empty() => end - start,
            Range { start: first, end: after_last } => (interval_tree.find_max(first..after_last - 1))
                .max(self.0[first] - start)
                .max(end - self.0[after_last - 1]),
        });
        let median_max_interval = max_trial_intervals.sorted_by(f64::total_cmp).nth(trials.len() / 2).unwrap_or(0.0);
        (MIN_EXPECTED_SPIKE_COUNT / rate).max(MIN_INTERSPIKE_INTERVAL_RATIO * median_max_interval)
    }

    /// Returns the longest part of `interval` that has no spike.
    fn find_longest_interspike_interval(&self, interval @ [start, end]: Interval) -> Interval {
        let bounds = chain!([start], self.select_spikes_within(interval).iter().copied(), [end]);
        let interspike_intervals = bounds.tuple_windows().map(|(start, end)| [start, end]);
        interspike_intervals
            .max_by(|&left, &right| get_duration(left).total_cmp(&get_duration(right)))
            .unwrap_or(interval)
    }
}

/// A segment tree of non-negative values. The children of the node `i` are `2i` and `2i + 1`, and the leaves are last.
struct MaxTree(Vec<f64>);

impl MaxTree {
    fn new(values: &[f64]) -> Self {
        let mut nodes = values.repeat(2);
        (1..values.len()).rev().for_each(|node| nodes[node] = nodes[2 * node].max(nodes[2 * node + 1]));
        Self(nodes)
    }

    /// Returns the maximum of the values at `indices`, or 0 if there are none.
    fn find_max(&self, indices: Range<usize>) -> f64 {
        let [mut start, mut end] = [indices.start, indices.end].map(|index| index + self.0.len() / 2);
        let mut max_value = 0.0_f64;
        while start < end {
            max_value = max_value.max(self.0[start]).max(self.0[end - 1]);
            (start, end) = (start.div_ceil(2), end / 2);
        }
        max_value
    }
}
