//! Converts the times of a session to seconds, and checks that the spikes and the trials then fit each other.
//!
//! A rate is the number of a file's time units in a second.

use itertools::{Itertools, chain};
use unbraid_core::{Error, Result, SuggestedFix, bail, text::format_number};

use super::{
    binning::Unit,
    gaps::{Interval, get_duration},
    session::{Session, compute_median_spacing},
};

const MILLISECOND_RATE: f64 = 1e3;
/// Milliseconds, the sampling rates of acquisition systems, microseconds and seconds, with the most common first.
pub const USUAL_RATES: [f64; 13] =
    [MILLISECOND_RATE, 3e4, 2e4, 4e4, 2.5e4, 24_414.062_5, 3.2e4, 1e4, 44_100.0, 4.8e4, 5e4, 1e6, 1.0];
const MAX_FIX_COUNT: usize = 4;
/// The ranges do not fit if less than this fraction of the spikes or of the trials' range is in the other range.
const MIN_OVERLAP_FRACTION: f64 = 0.05;
/// An inferred rate must put this fraction of the trials within the range of the spikes.
const MIN_COVERED_TRIAL_FRACTION: f64 = 0.8;
/// The plausible range of the time from one trial to the next, in seconds.
pub const TRIAL_SPACING_RANGE: Interval = [0.2, 100.0];
/// In seconds. Some unit of a population has a shorter median interspike interval, which no unit has in milliseconds.
pub const MAX_INTERSPIKE_INTERVAL: f64 = 1.0;

/// In seconds. A rate that gives every unit a longer median interspike interval is suggested after the others.
const MAX_USUAL_INTERSPIKE_INTERVAL: f64 = 0.3;
/// A rate fits as well as the best one if its overlap is this fraction of the best one's.
const SIMILAR_OVERLAP_RATIO: f64 = 0.9;

/// Summarizes the times of a session, in the units of its files.
struct TimeRanges<'a> {
    session: &'a Session,
    spike_range: Interval,
    trial_range: Interval,
    trial_spacing: f64,
    interspike_interval: f64,
}

/// `linked_rate` is the link's `clock`. Only with it may the trials have another unit than seconds.
pub fn convert_to_seconds(session: &mut Session, linked_rate: Option<f64>) -> Result<()> {
    let spike_rate = linked_rate.or(session.clock_rate).unwrap_or(1.0);
    let ranges = TimeRanges::new(session)?;
    let trial_rate = match linked_rate {
        Some(_) => ranges.infer_trial_rate(spike_rate),
        None => (ranges.has_overlap(spike_rate, 1.0) && !ranges.has_implausible_spacing(spike_rate)).then_some(1.0),
    };
    let Some(trial_rate) = trial_rate else { return Err(ranges.make_mismatch_error(spike_rate)) };
    for unit in &mut session.units {
        unit.spike_times.iter_mut().for_each(|time| *time /= spike_rate);
    }
    let trials = &mut session.trials;
    let observed_intervals = session.units.iter_mut().flat_map(|unit| unit.observed_intervals.iter_mut().flatten());
    let bounds = chain!(&mut trials.bounds, &mut session.invalid_intervals, observed_intervals).flatten();
    let event_times = trials.events.iter_mut().flat_map(|(_, times)| times);
    chain!(bounds, event_times, &mut trials.start_times).for_each(|time| *time /= trial_rate);
    if trial_rate != 1.0 {
        session.notes.push(format!("The trial times were read as {}, to fit the spikes.", describe_rate(trial_rate)));
    }
    Ok(())
}

/// Returns the smallest of the units' median interspike intervals.
pub fn find_min_interspike_interval(units: &[Unit]) -> f64 {
    let medians = units.iter().filter_map(|unit| compute_median_spacing(unit.spike_times.iter().copied()));
    medians.fold(f64::INFINITY, f64::min)
}

/// Returns the fixes that set `clock` to the first of `rates`.
pub fn make_clock_fixes(rates: impl IntoIterator<Item = f64>) -> Vec<SuggestedFix> {
    let make_fix = |rate| SuggestedFix::set_key(format!("Spike times are {}", describe_rate(rate)), "clock", rate);
    rates.into_iter().unique_by(|rate| rate.to_bits()).take(MAX_FIX_COUNT).map(make_fix).collect()
}

pub fn describe_rate(rate: f64) -> String {
    match rate {
        1.0 => "seconds".into(),
        MILLISECOND_RATE => "milliseconds".into(),
        1e6 => "microseconds".into(),
        _ => format!("samples at {rate} Hz"),
    }
}

/// Returns the range of the finite `times`.
pub fn find_range(times: impl IntoIterator<Item = f64>) -> Option<Interval> {
    times.into_iter().filter(|time| time.is_finite()).minmax().into_option().map(Interval::from)
}

impl<'a> TimeRanges<'a> {
    fn new(session: &'a Session) -> Result<Self> {
        let Session { units, trials, .. } = session;
        let Some(spike_range) = find_range(units.iter().flat_map(|unit| unit.spike_times.iter().copied())) else {
            bail!("The file has no spike times.");
        };
        let Some([first_start, last_start]) = find_range(trials.start_times.iter().copied()) else {
            bail!("The trials have no finite {}.", trials.start_event);
        };
        let start_times = trials.start_times.iter().copied().sorted_by(f64::total_cmp);
        let trial_spacing = (compute_median_spacing(start_times))
            .or_else(|| compute_median_spacing(*trials.bounds.first()?))
            .unwrap_or(1.0);
        let trial_range = [first_start, last_start + trial_spacing];
        let interspike_interval = find_min_interspike_interval(units);
        Ok(Self { session, spike_range, trial_range, trial_spacing, interspike_interval })
    }

    /// Returns the intersection of the two ranges as a fraction of the trials' range, and of their union.
    fn compute_overlap(&self, spike_rate: f64, trial_rate: f64) -> [f64; 2] {
        let spikes = self.spike_range.map(|time| time / spike_rate);
        let trials = self.trial_range.map(|time| time / trial_rate);
        let intersection = (spikes[1].min(trials[1]) - spikes[0].max(trials[0])).max(0.0);
        let union = get_duration(spikes) + get_duration(trials) - intersection;
        [intersection / get_duration(trials), intersection / union]
    }

    fn has_overlap(&self, spike_rate: f64, trial_rate: f64) -> bool {
        let [start, end] = self.trial_range.map(|time| time / trial_rate * spike_rate);
        let (mut inner_count, mut spike_count) = (0, 0);
        for Unit { spike_times, .. } in &self.session.units {
            let count_earlier_spikes = |bound: f64| spike_times.partition_point(|&time| time < bound);
            inner_count += count_earlier_spikes(end).saturating_sub(count_earlier_spikes(start));
            spike_count += spike_times.len();
        }
        // The trials may be a short part of a long recording, in which case the units have ordinary firing rates.
        let has_inner_spikes = inner_count as f64 >= MIN_OVERLAP_FRACTION * spike_count as f64
            || inner_count > 0 && self.interspike_interval / spike_rate < MAX_INTERSPIKE_INTERVAL;
        has_inner_spikes && self.compute_overlap(spike_rate, trial_rate)[0] >= MIN_OVERLAP_FRACTION
    }

    /// Returns whether the trials are too far apart for seconds, and the spikes also indicate a smaller unit.
    fn has_implausible_spacing(&self, spike_rate: f64) -> bool {
        self.trial_spacing >= TRIAL_SPACING_RANGE[1]
            && (self.interspike_interval / spike_rate >= MAX_INTERSPIKE_INTERVAL
                || self.compute_overlap(spike_rate, 1.0)[0] < 0.5)
    }

    fn covers_trials(&self, spike_rate: f64, trial_rate: f64) -> bool {
        let [start, end] = self.spike_range.map(|time| time / spike_rate * trial_rate);
        let start_times = self.session.trials.start_times.iter().filter(|time| time.is_finite());
        let covered_times = start_times.clone().filter(|time| (start - self.trial_spacing..=end).contains(*time));
        covered_times.count() as f64 >= MIN_COVERED_TRIAL_FRACTION * start_times.count() as f64
            && self.trial_spacing / trial_rate >= TRIAL_SPACING_RANGE[0]
    }

    /// Selects among seconds, milliseconds and `spike_rate`. The ranges cannot distinguish similar sampling rates.
    fn infer_trial_rate(&self, spike_rate: f64) -> Option<f64> {
        let rates = [1.0, MILLISECOND_RATE, spike_rate].into_iter().filter(|&rate| self.has_overlap(spike_rate, rate));
        let rates = rates.sorted_by(f64::total_cmp).collect_vec();
        let second_rate = rates.iter().copied().find(|&rate| rate == 1.0);
        (second_rate.filter(|_| self.trial_spacing < TRIAL_SPACING_RANGE[1]))
            .or_else(|| rates.iter().copied().find(|&rate| self.covers_trials(spike_rate, rate)))
            .or(second_rate)
    }

    /// Returns the rates of the spikes and of the trials with which the ranges fit, with the best first.
    fn list_plausible_rates(&self, current_rate: f64) -> Vec<[f64; 2]> {
        let declared_rate = self.session.clock_rate;
        // Only the trials' unit is in doubt if the declared rate can fit.
        let spike_rates = declared_rate.filter(|&rate| self.infer_trial_rate(rate).is_some());
        let spike_rates = spike_rates.map_or_else(|| chain(USUAL_RATES, [current_rate]).collect(), |rate| vec![rate]);
        let pairs = spike_rates.into_iter().filter_map(|rate| Some([rate, self.infer_trial_rate(rate)?]));
        let mut pairs =
            pairs.filter(|&[spike_rate, trial_rate]| self.covers_trials(spike_rate, trial_rate)).collect_vec();
        let get_percentage = |&[spike_rate, trial_rate]: &[f64; 2]| {
            (100.0 * self.compute_overlap(spike_rate, trial_rate)[1]).round() as u32
        };
        let max_percentage = pairs.iter().map(get_percentage).max().unwrap_or(0);
        pairs.retain(|pair| get_percentage(pair) > 0 && 2 * get_percentage(pair) >= max_percentage);
        // The ranges cannot distinguish similar rates, so the more common one is first.
        pairs.sort_by_key(|pair| {
            let has_slow_units = self.interspike_interval / pair[0] > MAX_USUAL_INTERSPIKE_INTERVAL;
            (f64::from(get_percentage(pair)) < SIMILAR_OVERLAP_RATIO * f64::from(max_percentage), has_slow_units)
        });
        pairs
    }

    fn make_mismatch_error(&self, spike_rate: f64) -> Error {
        let [spike_start, spike_end] = self.spike_range.map(|time| format_number(time / spike_rate));
        let [trial_start, trial_end] = self.trial_range.map(format_number);
        let cause = if self.has_overlap(spike_rate, 1.0) {
            format!("The trials are {} s apart, which is implausibly long", format_number(self.trial_spacing))
        } else {
            "The spike times lie outside the trials, or in few of them".into()
        };
        let summary = format!(
            "{cause}: with clock={spike_rate}, the spikes are from {spike_start} s to {spike_end} s, and the trials \
             from {trial_start} s to {trial_end} s. The times may be in milliseconds or samples."
        );
        let rates = self.list_plausible_rates(spike_rate);
        let Some(&[best_spike_rate, best_trial_rate]) = rates.first() else {
            return Error::Data(format!(
                "{summary} Set clock to the units of spike time in a second, and save the trial times in seconds from \
                 the start of the same recording."
            ));
        };
        let caveat_text = if rates.len() > 1 { " Other rates also fit, so check that of the recording." } else { "" };
        let message = format!(
            "{summary} Set clock to the units of spike time in a second: clock={best_spike_rate} reads the spike times \
             as {} and the trial times as {}.{caveat_text}",
            describe_rate(best_spike_rate),
            describe_rate(best_trial_rate)
        );
        Error::Fixable { message, fixes: make_clock_fixes(rates.into_iter().map(|[spike_rate, _]| spike_rate)) }
    }
}
