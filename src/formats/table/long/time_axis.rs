//! Assigns the records of a long table to the time bins of a recording.

use itertools::{Itertools, izip};
use unbraid_core::{Result, bail, limits, text::format_count};

use super::{column::RecordColumn, partition::Partition};
use crate::spikes::compute_median_spacing;

#[derive(Default)]
pub struct TimeAxis {
    /// In ascending order.
    pub bin_times: Vec<f64>,
    /// One for each record.
    pub bin_indices: Vec<u32>,
    pub note: Option<String>,
}

/// Returns whether each of the `trials` has several values of `time`, and shares none with another.
pub fn has_session_times(time: &RecordColumn, trials: &Partition) -> bool {
    (2..=time.level_count() / 2).contains(&trials.group_count) && time.groups.determines(trials)
}

impl TimeAxis {
    pub fn new(column: &RecordColumn, trials: &Partition) -> Result<Self> {
        let parsed_times = column.parse_numbered_texts();
        let times = parsed_times.as_deref().map_or_else(|| column.require_numbers(), Ok)?;
        let codes = &column.groups.codes;
        if let Some(record) = codes.iter().position(|&code| !times[code as usize].is_finite()) {
            bail!("The time is missing in row {} of the data.", format_count(record + 1));
        }
        let mut bin_times = times.iter().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
        if !has_session_times(column, trials) {
            let bins =
                times.iter().map(|time| bin_times.partition_point(|bin_time| bin_time < time) as u32).collect_vec();
            let bin_indices = codes.iter().map(|&code| bins[code as usize]).collect();
            return Ok(Self { bin_times, bin_indices, note: None });
        }

        let iter_records = || izip!(&trials.codes, codes).map(|(&trial, &code)| (trial as usize, times[code as usize]));
        let mut start_times = vec![f64::INFINITY; trials.group_count];
        iter_records().for_each(|(trial, time)| start_times[trial] = start_times[trial].min(time));
        let step = estimate_step(&bin_times);
        let bin_indices = iter_records().map(|(trial, time)| ((time - start_times[trial]) / step).round() as u32);
        let bin_indices = bin_indices.collect_vec();
        let bin_count = bin_indices.iter().max().map_or(0, |&bin| bin.saturating_add(1));
        limits::ARRAY_VALUE_LIMIT.check_size([trials.group_count, bin_count as usize])?;
        bin_times = (0..bin_count).map(|bin| (f64::from(bin) * step * 1e6).round() / 1e6).collect();
        let note = format!("No two trials share a \"{}\", so each trial was aligned to its first one.", column.name);
        Ok(Self { bin_times, bin_indices, note: Some(note) })
    }
}

/// Returns the mean of the differences near the median. With rounded times, the median itself is biased.
fn estimate_step(sorted_times: &[f64]) -> f64 {
    let median = compute_median_spacing(sorted_times.iter().copied()).unwrap_or(1.0);
    let steps = sorted_times.array_windows().map(|[earlier, later]| later - earlier);
    let steps = steps.filter(|step| (step - median).abs() < median / 2.0).collect_vec();
    steps.iter().sum::<f64>() / steps.len() as f64
}
