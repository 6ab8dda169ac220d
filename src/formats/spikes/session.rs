//! The spike times and the trials of one session.

use itertools::{Itertools, izip};
use unbraid_data::Column;

use super::{binning::Unit, gaps::Interval};

/// In seconds. Subtracting rounded times can move a spike that is exactly on a bin edge into the earlier bin.
const EDGE_TOLERANCE: f64 = 1e-9;

#[derive(Default)]
pub struct Trials {
    /// The name of the default event. Its times are `start_times`.
    pub start_event: String,
    pub start_times: Vec<f64>,
    /// The start and the stop of each trial, in chronological order. A stop is NaN if it is unknown.
    pub bounds: Vec<Interval>,
    /// Whether the stops are only the times of the last event, after which the trial may continue.
    pub has_inferred_stops: bool,
    /// The times of each event in each trial, which count from the start of the session or of the trial.
    pub events: Vec<(String, Vec<f64>)>,
    pub labels: Vec<(String, Column)>,
}

#[derive(Default)]
pub struct Session {
    pub units: Vec<Unit>,
    /// Empty if the units have no identifiers.
    pub unit_names: Vec<String>,
    pub trials: Trials,
    pub invalid_intervals: Vec<Interval>,
    /// The units of spike time in a second, if the file declares or implies them.
    pub clock_rate: Option<f64>,
    /// The default span around the start event, if it does not follow from the spacing of the trials.
    pub default_span: Option<Interval>,
    /// A spike that precedes a bin by at most this many seconds is counted in it.
    pub edge_tolerance: f64,
    pub notes: Vec<String>,
}

impl Session {
    /// Creates a session whose units were observed throughout.
    pub fn new(units: Vec<Unit>, unit_names: Vec<String>, trials: Trials) -> Self {
        Self { units, unit_names, trials, edge_tolerance: EDGE_TOLERANCE, ..Self::default() }
    }
}

/// Returns the spike train of each unit. `unit_indices` has one element for each of `spike_times`. A spike whose time
/// is not finite is omitted.
pub fn group_spikes(unit_count: usize, unit_indices: &[u32], spike_times: impl IntoIterator<Item = f64>) -> Vec<Unit> {
    let mut spike_counts = vec![0; unit_count];
    unit_indices.iter().for_each(|&unit| spike_counts[unit as usize] += 1);
    let mut spike_trains = spike_counts.into_iter().map(Vec::with_capacity).collect_vec();
    for (&unit, time) in izip!(unit_indices, spike_times).filter(|(_, time)| time.is_finite()) {
        spike_trains[unit as usize].push(time);
    }
    spike_trains.into_iter().map(|spike_times| Unit::new(spike_times, None)).collect()
}

/// Returns the median of the positive differences between consecutive `times`.
pub fn compute_median_spacing(times: impl IntoIterator<Item = f64>) -> Option<f64> {
    let differences = times.into_iter().tuple_windows().map(|(earlier, later)| later - earlier);
    let mut differences = differences.filter(|&difference| difference > 0.0).collect_vec();
    let median_index = differences.len() / 2;
    (!differences.is_empty()).then(|| *differences.select_nth_unstable_by(median_index, f64::total_cmp).1)
}
