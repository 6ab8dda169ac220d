//! Converts a session to a recording of spike counts.

use itertools::Itertools;
use ndarray::Axis;
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::{
    Error, Result, bail,
    text::{format_number, pluralize},
};
use unbraid_data::Dataset;

use super::{
    binning::{DEFAULT_BIN_WIDTH, TimeBins, count_spikes, mask_gaps},
    clock::convert_to_seconds,
    coverage::{describe_coverage, select_coverage},
    gaps::{Interval, PooledSpikes, find_recording_end, find_unrecorded_intervals},
    session::{Session, Trials, compute_median_spacing},
};

/// In seconds, relative to any event other than the start of the trial.
const DEFAULT_EVENT_TIME_RANGE: Interval = [-1.0, 1.5];

pub fn build_recording(mut session: Session, config: &LoadConfig) -> Result<Dataset> {
    // A session with a default span has concatenated trials, which are in seconds.
    if session.default_span.is_none() {
        convert_to_seconds(&mut session, config.clock_rate)?;
    }
    let mut read_options = ReadOptions::default();
    let (event_name, event_times) = resolve_event(&mut session, &mut read_options, config)?;
    let bins = resolve_bins(&mut session, &event_name, &mut read_options, config)?;
    config.clock_rate.inspect(|rate| read_options.record_value("clock", rate));
    let shared_gaps = list_shared_gaps(&session);
    let Session { units, unit_names, trials: Trials { labels, .. }, mut notes, .. } = session;
    let missing_count = event_times.iter().filter(|time| !time.is_finite()).count();
    if missing_count > 0 {
        notes.push(format!("Left out for having no {event_name}: {}.", pluralize(missing_count, "trial")));
    }

    let spike_counts = count_spikes(&units, &event_times, &bins, session.edge_tolerance)?;
    let is_counted = spike_counts.index_axis(Axis(2), 0).mapv(|count| !count.is_nan());
    let mut is_observed = spike_counts.mapv(|count| !count.is_nan());
    let has_gaps = mask_gaps(&mut is_observed, &units, shared_gaps, &event_times, &bins);
    drop(units);
    let factors = labels.iter().filter_map(|(name, column)| column.to_factor(name).ok()).collect_vec();
    let coverage = has_gaps.then(|| select_coverage(&is_observed, is_counted.view(), &factors));
    if let Some(coverage) = &coverage {
        notes.extend(describe_coverage(coverage, is_counted.view(), &bins)?);
    }
    if !spike_counts.iter().any(|&count| count > 0.0) {
        let [start, end] = [0, bins.count].map(|bin| bins.get_time(bin as f64));
        bail!("No trial has a spike from {start} s to {end} s around {event_name}. Check event, span and clock.");
    }

    let bin_centers = (0..bins.count).map(|bin| bins.get_time(bin as f64 + 0.5)).collect();
    let mut dataset = Dataset::from_recording(spike_counts.view(), unit_names, bin_centers, |dataset| {
        dataset.coverage = coverage;
        dataset.add_columns(labels)
    })?;
    if let Some(recording) = &mut dataset.recording {
        recording.is_simultaneous = recording.trial_mask.iter().all(|&is_recorded| is_recorded);
    }
    dataset.notes.extend(notes);
    Ok(Dataset { read_options, ..dataset })
}

/// Returns the name and the session times of the event that the link key `event` selects.
fn resolve_event(session: &mut Session, options: &mut ReadOptions, config: &LoadConfig) -> Result<(String, Vec<f64>)> {
    let Trials { start_event, start_times, events, .. } = &mut session.trials;
    events.retain(|(_, times)| times.iter().any(|time| time.is_finite()));
    let event_names = events.iter().map(|(name, _)| name.clone()).collect_vec();
    let Some(default_index) = event_names.iter().position(|name| name == start_event) else {
        bail!("The trials have no finite {start_event}.")
    };
    let (name, mut times) =
        events.swap_remove(options.resolve_index("event", config.event.as_deref(), event_names, default_index)?);
    if name != *start_event && is_trial_relative(&times, start_times) {
        times.iter_mut().zip(start_times).for_each(|(time, start_time)| *time += *start_time);
        session.notes.push(format!("The times in {name} were taken to count from each trial's start."));
    }
    Ok((name, times))
}

/// Returns whether most `event_times` are below half of their trial's start time, and so cannot be session times.
fn is_trial_relative(event_times: &[f64], start_times: &[f64]) -> bool {
    let relative_time_count = event_times.iter().zip(start_times).filter(|&(time, start)| *time < start / 2.0).count();
    2 * relative_time_count > event_times.iter().filter(|time| time.is_finite()).count()
}

fn resolve_bins(
    session: &mut Session,
    event: &str,
    options: &mut ReadOptions,
    config: &LoadConfig,
) -> Result<TimeBins> {
    let [start, end] = match config.time_range {
        Some(span) => span,
        None if event != session.trials.start_event => DEFAULT_EVENT_TIME_RANGE,
        None => session.default_span.unwrap_or_else(|| [0.0, estimate_trial_duration(&session.trials)]),
    };
    let width = config.bin_width.unwrap_or(DEFAULT_BIN_WIDTH);
    let count = ((end - start) / width + 1e-6) as usize;
    if count == 0 {
        return Err(Error::link("span", format!("is shorter than one bin of {width} s")));
    }
    options.record_value("span", format!("{start},{end}"));
    options.record_value("bin", width);
    session.notes.push(format!(
        "Spikes were counted in {} of {} s, from {start} s to {end} s around {event}.",
        pluralize(count, "bin"),
        format_number(width)
    ));
    Ok(TimeBins { start, width, count })
}

/// Returns the median interval between the starts, rounded down to a multiple of 0.5 s and clamped to 0.5–5 s.
fn estimate_trial_duration(trials: &Trials) -> f64 {
    let spacing = compute_median_spacing(trials.bounds.iter().map(|&[start, _]| start));
    spacing.map_or(1.0, |spacing| (2.0 * spacing).floor().clamp(1.0, 10.0) / 2.0)
}

/// Returns the intervals in which no unit was observed: the invalid ones, and the time that was not recorded.
fn list_shared_gaps(session: &Session) -> Vec<Interval> {
    let bounds = &session.trials.bounds;
    // A trial without a valid stop lasts until the next one starts.
    let get_interval = |(trial, &[start, stop]): (usize, &Interval)| {
        let is_valid = |stop: &f64| start.is_finite() && stop.is_finite() && *stop > start;
        let next_start = bounds.get(trial + 1).map(|&[next_start, _]| next_start);
        Some([start, Some(stop).filter(is_valid).or(next_start.filter(is_valid))?])
    };
    let mut trials = bounds.iter().enumerate().filter_map(get_interval).collect_vec();
    let spikes = PooledSpikes::new(&session.units.iter().map(|unit| unit.spike_times.as_slice()).collect_vec());
    let mut gaps = session.invalid_intervals.clone();
    if let Some(end_time) = find_recording_end(&trials, &spikes) {
        gaps.push([end_time, f64::INFINITY]);
        trials.retain(|&[start, _]| start <= end_time);
    }
    if bounds.iter().any(|[_, stop]| stop.is_finite()) {
        gaps.extend(find_unrecorded_intervals(&trials, &spikes, session.trials.has_inferred_stops));
    }
    gaps
}
