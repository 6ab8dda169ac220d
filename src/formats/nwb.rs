//! Neurodata Without Borders: the units and the trials table.

use std::iter;

use itertools::{Itertools, chain, izip};
use unbraid_api::config::LoadConfig;
use unbraid_core::{Result, bail};
use unbraid_data::{Column, Dataset};

use crate::{
    error::make_corruption_error,
    hdf5::Hdf5File,
    spec::FormatSpec,
    spikes::{Interval, Session, Trials, Unit, build_recording},
};

pub const FORMAT: FormatSpec = FormatSpec::new(&["nwb"], |context| context.read_hdf5(read_nwb));

const TRIALS_PATH: &str = "intervals/trials";
const SPIKE_TIMES_PATH: &str = "units/spike_times";
const OBSERVATION_INTERVALS_PATH: &str = "units/obs_intervals";
const INVALID_TIMES_PATH: &str = "intervals/invalid_times";
const START_EVENT: &str = "start_time";

fn read_nwb(hdf5: &Hdf5File, config: &LoadConfig) -> Result<Dataset> {
    if !hdf5.has_object(SPIKE_TIMES_PATH) {
        bail!("The file has no units with spike times ({SPIKE_TIMES_PATH}).");
    }
    let (trials, units) = (read_trials(hdf5)?, read_units(hdf5)?);
    let unit_ids = hdf5.read_strings("units/id").ok().filter(|ids| ids.len() == units.len()).unwrap_or_default();
    let unit_names = unit_ids.iter().map(|id| format!("unit {id}")).collect();
    let invalid_intervals = read_intervals(hdf5, INVALID_TIMES_PATH)?;
    build_recording(Session { units, unit_names, trials, invalid_intervals, ..Session::default() }, config)
}

fn read_trials(hdf5: &Hdf5File) -> Result<Trials> {
    if !hdf5.has_object(&format!("{TRIALS_PATH}/{START_EVENT}")) {
        bail!("The file has no table of trials ({TRIALS_PATH}/{START_EVENT}).");
    }
    let bounds = read_intervals(hdf5, TRIALS_PATH)?;
    let start_times = bounds.iter().map(|&[start, _]| start).collect_vec();
    let mut trials = Trials { start_event: START_EVENT.into(), start_times, bounds, ..Trials::default() };
    for (name, column) in hdf5.read_columns(TRIALS_PATH)? {
        match column {
            _ if name == "id" || name.ends_with("_index") || column.row_count() != trials.bounds.len() => {}
            Column::Numbers(times) if is_event_column(&name, &times, &trials.start_times) => {
                trials.events.push((name, times));
            }
            column => trials.labels.push((name, column)),
        }
    }
    Ok(trials)
}

/// Reads the `start_time` and the `stop_time` of each row of the table at `path`. A missing stop is NaN.
fn read_intervals(hdf5: &Hdf5File, path: &str) -> Result<Vec<Interval>> {
    let read_times = |path: String| if hdf5.has_object(&path) { hdf5.read_numbers(&path) } else { Ok(vec![]) };
    let [start_times, stop_times] = [START_EVENT, "stop_time"].map(|name| read_times(format!("{path}/{name}")));
    Ok(izip!(start_times?, chain(stop_times?, iter::repeat(f64::NAN))).map(Interval::from).collect())
}

/// Returns whether a column contains times, by its `name` or because each value is within its trial.
fn is_event_column(name: &str, times: &[f64], start_times: &[f64]) -> bool {
    let end_times = start_times.iter().skip(1).chain(&[f64::INFINITY]);
    // The negated comparison accepts NaN.
    let is_within_trials =
        izip!(times, start_times, end_times).all(|(time, start, end)| !(time < start || time >= end));
    is_within_trials || ["time", "onset", "offset"].iter().any(|keyword| name.contains(keyword))
}

fn read_units(hdf5: &Hdf5File) -> Result<Vec<Unit>> {
    let has_intervals = hdf5.has_object(OBSERVATION_INTERVALS_PATH);
    let interval_bounds = if has_intervals { read_ragged_column(hdf5, OBSERVATION_INTERVALS_PATH, 2)? } else { vec![] };
    let build_unit = |(unit, spike_times): (usize, Vec<f64>)| {
        Unit::new(spike_times, interval_bounds.get(unit).map(|bounds| bounds.as_chunks().0))
    };
    Ok(read_ragged_column(hdf5, SPIKE_TIMES_PATH, 1)?.into_iter().enumerate().map(build_unit).collect())
}

/// Reads one flat list for each unit from the column at `path`, whose items have `item_length` numbers each.
fn read_ragged_column(hdf5: &Hdf5File, path: &str, item_length: usize) -> Result<Vec<Vec<f64>>> {
    let values = hdf5.read_numbers(path)?;
    let item_offsets = hdf5.read_numbers(&format!("{path}_index"))?;
    let end_offsets = item_offsets.into_iter().map(|offset| (offset as usize).saturating_mul(item_length));
    let row_values = chain([0], end_offsets).tuple_windows().map(|(start, end)| Some(values.get(start..end)?.to_vec()));
    row_values.collect::<Option<_>>().ok_or_else(|| make_corruption_error(format!("{path}_index has invalid offsets")))
}
