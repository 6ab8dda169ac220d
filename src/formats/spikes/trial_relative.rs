//! Converts spike times that count from the start of each trial to the times of a session.

use itertools::{Itertools, chain, izip};
use unbraid_api::config::LoadConfig;
use unbraid_core::{Error, Result, bail, text::format_number};

use super::{
    binning::DEFAULT_BIN_WIDTH,
    clock::{
        MAX_INTERSPIKE_INTERVAL, TRIAL_SPACING_RANGE, USUAL_RATES, find_min_interspike_interval, find_range,
        make_clock_fixes,
    },
    gaps::{Interval, get_duration},
    session::{Session, Trials, compute_median_spacing, group_spikes},
};

/// In seconds. Spike times with a longer range may be in a smaller unit.
const MAX_PLAUSIBLE_DURATION: f64 = 50.0;
/// In seconds. It is the range of the link's `span`.
const MAX_SPAN_BOUND: f64 = 3600.0;

/// Each slice has one element per spike.
pub struct RelativeSpikes<'a> {
    pub unit_names: Vec<String>,
    pub unit_indices: &'a [u32],
    pub trial_indices: &'a [u32],
    /// Not finite for a spike to omit.
    pub times: &'a [f64],
}

/// Returns a session in seconds whose trials are far enough apart that no span includes the spikes of another.
///
/// The events of `trials` must count from the start of each trial. `trials.bounds` is in the order of the trials.
pub fn concatenate_trials(spikes: RelativeSpikes, mut trials: Trials, config: &LoadConfig) -> Result<Session> {
    let spike_rate = config.clock_rate.unwrap_or(1.0);
    let Some(spike_range) = find_range(spikes.times.iter().map(|time| time / spike_rate)) else {
        bail!("The file has no spike times.");
    };
    let window @ [window_start, window_end] = round_outward(spike_range, config.bin_width.unwrap_or(DEFAULT_BIN_WIDTH));
    let trial_rate = infer_trial_rate(&trials, get_duration(window), spike_rate);
    let event_times = trials.events.iter().flat_map(|(_, times)| times).map(|time| time / trial_rate);
    let offsets = chain!(event_times, window, config.time_range.into_iter().flatten());
    let spacing = 4.0 * offsets.filter(|time| time.is_finite()).map(f64::abs).fold(2.0, f64::max).ceil();
    let get_start_time = |trial: usize| (trial + 1) as f64 * spacing;

    let spike_times = izip!(spikes.times, spikes.trial_indices)
        .map(|(time, &trial)| time / spike_rate + get_start_time(trial as usize));
    let units = group_spikes(spikes.unit_names.len(), spikes.unit_indices, spike_times);
    let has_slow_units = || find_min_interspike_interval(&units) >= MAX_INTERSPIKE_INTERVAL;
    let is_implausible = config.clock_rate.is_none() && get_duration(window) >= MAX_PLAUSIBLE_DURATION;
    if is_implausible && has_slow_units() || window.iter().any(|bound| bound.abs() > MAX_SPAN_BOUND) {
        return Err(make_duration_error(spike_range, spike_rate));
    }

    // The durations of the trials apply unless spikes were also stored before or after them.
    let durations = trials.bounds.iter().map(|&bounds| get_duration(bounds) / trial_rate).collect_vec();
    let has_durations = spike_range[0] >= 0.0 && durations.iter().any(|&duration| duration >= spike_range[1]);
    let get_bounds = |(trial, duration): (usize, f64)| {
        let end = if has_durations && duration > 0.0 { duration.min(spacing / 2.0) } else { window_end };
        [window_start, end].map(|time| time + get_start_time(trial))
    };
    trials.bounds = durations.into_iter().enumerate().map(get_bounds).collect();
    trials.start_times = (0..trials.bounds.len()).map(get_start_time).collect();
    for (_, times) in &mut trials.events {
        izip!(times, &trials.start_times).for_each(|(time, start_time)| *time = *time / trial_rate + start_time);
    }
    let notes = vec![format!("The spike times were taken to count from each trial's {}.", trials.start_event)];
    Ok(Session { default_span: Some(window), notes, ..Session::new(units, spikes.unit_names, trials) })
}

/// Returns the smallest range of whole bins that contains `start` and `end`.
fn round_outward([start, end]: Interval, bin_width: f64) -> Interval {
    let [start_bin, end_bin] = [start, end].map(|time| time / bin_width);
    let start_bin = (start_bin + 1e-6).floor();
    [start_bin, (end_bin - 1e-6).ceil().max(start_bin + 1.0)].map(|bin| (bin * bin_width * 1e6).round() / 1e6 + 0.0)
}

/// Returns the units of trial time in a second, such that the trials are about as long as `window_duration`.
fn infer_trial_rate(trials: &Trials, window_duration: f64, spike_rate: f64) -> f64 {
    let start_times = trials.start_times.iter().copied().sorted_by(f64::total_cmp);
    let spacing = compute_median_spacing(start_times).or_else(|| {
        find_range(trials.events.iter().flat_map(|(_, times)| times.iter().copied())).map(|[_, max_time]| max_time)
    });
    let Some(spacing) = spacing.filter(|&spacing| spacing >= TRIAL_SPACING_RANGE[1]) else { return 1.0 };
    let compute_error = |rate: &f64| (spacing / rate / window_duration).ln().abs();
    let rates = [1.0, 1e3, spike_rate].into_iter();
    rates.min_by(|left, right| compute_error(left).total_cmp(&compute_error(right))).unwrap_or(1.0)
}

fn make_duration_error(spike_range: Interval, spike_rate: f64) -> Error {
    let [start, end] = spike_range.map(format_number);
    let [min_duration, max_duration] = TRIAL_SPACING_RANGE;
    let duration = get_duration(spike_range) * spike_rate;
    let is_plausible = |&rate: &f64| {
        (min_duration..max_duration).contains(&(duration / rate)) || rate == 1.0 && duration < MAX_SPAN_BOUND
    };
    Error::Fixable {
        message: format!(
            "The spike times within a trial are from {start} s to {end} s, which is implausibly long: they may be in \
             milliseconds or samples. Set clock to the units of spike time in a second, such as clock=1000."
        ),
        fixes: make_clock_fixes(USUAL_RATES.into_iter().filter(is_plausible)),
    }
}
