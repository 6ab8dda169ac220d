//! Converts a list with one matrix for each trial to a recording. The trials may have different lengths.

use std::{iter, ops::Range};

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Array3, Axis, CowArray, Ix2, s};
use unbraid_api::factor::Factor;
use unbraid_core::{Result, bail, limits, text::pluralize};
use unbraid_data::{Column, Coverage, Dataset};

use super::{
    axis_names::{NEURON_AXIS, TIME_AXIS},
    axis_values::{AxisLookup, convert_times, is_regular},
    list_axes::is_axis_label,
    time_padding::mask_padding_bins,
    variable::{Variable, VariableList, list_columns, round_fraction},
};
use crate::bin_range::select_bins;

/// Has shape [neuron, bin]. It has no bins if the trial is empty.
type TrialMatrix<'a> = CowArray<'a, f32, Ix2>;

/// The trials' common time axis.
struct Timeline {
    times: Vec<f64>,
    /// For each trial, the index in `times` of its first bin.
    offsets: Vec<usize>,
}

/// The last two of the axes of `lookup` must be neuron and time, in either order. The others are the axes of `list`.
pub fn build_trial_list_dataset(list: &VariableList, lookup: AxisLookup) -> Result<Dataset> {
    limits::ROW_LIMIT.check_size([list.elements.len()])?;
    let is_time_first = lookup.axis_names[list.shape.len()] == "time";
    let neuron_count = lookup.shape[list.shape.len() + usize::from(is_time_first)];
    let trials = orient_trials(list, neuron_count, is_time_first)?;
    let max_length = trials.iter().map(|trial| trial.ncols()).max().unwrap_or(0);
    let (time_name, times) = lookup.find_times(max_length).unzip();
    let Timeline { times, offsets } = align_trials(&trials, lookup).unwrap_or_else(|| Timeline {
        times: times.unwrap_or_else(|| (0..max_length).map(|bin| bin as f64).collect()),
        offsets: vec![0; trials.len()],
    });
    let (neuron_list_name, neuron_names) = lookup.find_names(&NEURON_AXIS, neuron_count).unzip();
    let mut columns = build_axis_columns(list, lookup)?;
    let excluded_names = [Some("axes"), time_name, neuron_list_name].into_iter().flatten().collect_vec();
    columns.extend(list_columns(lookup.variables, trials.len(), &excluded_names));

    let trial_runs = izip!(&trials, &offsets).map(|(trial, &offset)| find_observed_runs(trial, offset)).collect_vec();
    let factors = columns.iter().filter_map(|(name, column)| column.to_factor(name).ok()).collect_vec();
    let Some(bins) = select_bins(&trial_runs, &factors) else { bail!("The trials hold no values: all are NaN.") };
    let contains_bins = |run: &Range<usize>| run.start <= bins.start && bins.end <= run.end;
    let is_covered = trial_runs.iter().map(|runs| runs.iter().any(contains_bins)).collect_vec();
    let mut notes = describe_cropping(&trial_runs, &is_covered, &bins, times.len());

    let shape = [trials.len(), neuron_count, bins.len()];
    limits::ARRAY_VALUE_LIMIT.check_size(shape)?;
    let mut array = Array3::zeros(shape);
    for row in is_covered.iter().positions(|&is_covered| is_covered) {
        let source = trials[row].slice(s![.., bins.start - offsets[row]..bins.end - offsets[row]]);
        array.index_axis_mut(Axis(0), row).assign(&source);
    }
    Dataset::from_recording(array.view(), neuron_names.unwrap_or_default(), times[bins.clone()].to_vec(), |dataset| {
        dataset.coverage = is_covered.contains(&false).then(|| Coverage {
            trial_mask: Array2::from_shape_fn([trials.len(), neuron_count], |(row, _)| is_covered[row]),
            bins: 0..bins.len(),
        });
        dataset.notes.append(&mut notes);
        dataset.add_columns(columns);
        mask_padding_bins(array.view(), dataset);
    })
}

fn orient_trials(list: &VariableList, neuron_count: usize, is_time_first: bool) -> Result<Vec<TrialMatrix<'_>>> {
    let mut trials = Vec::with_capacity(list.elements.len());
    for (index, element) in list.elements.iter().enumerate() {
        let trial: TrialMatrix = match element {
            Variable::Array(array) if !array.is_empty() => {
                let matrix = array.view().into_dimensionality::<Ix2>().expect("the elements have at most two axes");
                if is_time_first { matrix.reversed_axes() } else { matrix }.into()
            }
            Variable::Vector(values) if !values.is_empty() => {
                Array1::from_iter(values.iter().map(|&value| value as f32)).insert_axis(Axis(1)).into()
            }
            _ => Array2::zeros([neuron_count, 0]).into(),
        };
        if trial.nrows() != neuron_count {
            bail!(
                "Trial {} has {}, but another has {neuron_count}. Every trial must have the same neurons: check the \
                 axis names (axis), or save each session in its own file.",
                index + 1,
                pluralize(trial.nrows(), "neuron")
            );
        }
        trials.push(trial);
    }
    Ok(trials)
}

/// Aligns `trials` by a field with the times of each. Returns `None` unless these have one step and all overlap, which
/// times since the start of a session do not.
fn align_trials(trials: &[TrialMatrix], lookup: AxisLookup) -> Option<Timeline> {
    let read_trial_times = |variable: &Variable| {
        let Variable::List(list) = variable else { return None };
        let read_times = |(trial, times): (&TrialMatrix, &Variable)| {
            if trial.is_empty() { Some(vec![]) } else { convert_times(times, trial.ncols()) }
        };
        (list.elements.len() == trials.len()).then(|| izip!(trials, &list.elements).map(read_times).collect())?
    };
    let named_lists = lookup.list_named(&TIME_AXIS).map(|(_, variable)| variable);
    let trial_times: Vec<Vec<f64>> = (named_lists.chain(lookup.variables.values()).filter_map(read_trial_times))
        .find(|trial_times: &Vec<Vec<f64>>| trial_times.iter().all(|times| times.len() < 3 || is_regular(times)))?;

    let longest_times = trial_times.iter().max_by_key(|times| times.len()).filter(|times| times.len() > 1)?;
    let step = (longest_times.last()? - longest_times[0]) / (longest_times.len() - 1) as f64;
    let (start, last_start) = trial_times.iter().filter_map(|times| times.first().copied()).minmax().into_option()?;
    let find_bin = |time: f64| ((time - start) / step).round() as usize;
    let offsets = trial_times.iter().map(|times| times.first().map_or(0, |&time| find_bin(time))).collect_vec();
    let is_aligned = izip!(&trial_times, &offsets).all(|(times, &offset)| {
        times.last().is_none_or(|&end| {
            end >= last_start && (find_bin(end).saturating_sub(offset)).abs_diff(times.len() - 1) <= 1
        })
    });
    if !is_aligned {
        return None;
    }
    let bin_count = izip!(&trial_times, &offsets).map(|(times, offset)| offset + times.len()).max()?;
    let mut times = (0..bin_count).map(|bin| round_fraction(start + step * bin as f64)).collect_vec();
    // The file's own values have no rounding error of `step`.
    for (source, &offset) in izip!(&trial_times, &offsets).sorted_by_key(|(source, _)| source.len()) {
        times[offset..][..source.len()].copy_from_slice(source);
    }
    Some(Timeline { times, offsets })
}

/// Returns a column for each axis of `list` that is a factor, unless a label has the same levels.
fn build_axis_columns(list: &VariableList, lookup: AxisLookup) -> Result<Vec<(String, Column)>> {
    let mut columns = Vec::new();
    for (axis, (&level_count, name)) in izip!(&list.shape, lookup.axis_names).enumerate() {
        if name != "trial" && !lookup.variables.values().any(|labels| is_axis_label(list, axis, labels)) {
            let codes = (0..list.elements.len()).map(|index| Some(list.get_subscript(index, axis)));
            let factor = Factor::new(name, lookup.resolve_levels(name, level_count)?, codes);
            columns.push((name.clone(), Column::from(&factor)));
        }
    }
    Ok(columns)
}

/// Returns the range from the first to the last bin of `trial` that is not all NaN, shifted by `offset`, if it has one.
fn find_observed_runs(trial: &TrialMatrix, offset: usize) -> Vec<Range<usize>> {
    let is_observed = |bin: &usize| trial.column(*bin).iter().any(|value| !value.is_nan());
    let (first_bin, last_bin) = ((0..trial.ncols()).find(is_observed), (0..trial.ncols()).rfind(is_observed));
    iter::zip(first_bin, last_bin).map(|(first_bin, last_bin)| offset + first_bin..offset + last_bin + 1).collect()
}

fn describe_cropping(
    trial_runs: &[Vec<Range<usize>>],
    is_covered: &[bool],
    bins: &Range<usize>,
    bin_count: usize,
) -> Vec<String> {
    let mut notes = Vec::new();
    if bins.len() < bin_count {
        notes
            .push(format!("Only {} of {bin_count} time bins are used, since the trials differ in length.", bins.len()));
    }
    let empty_count = trial_runs.iter().filter(|runs| runs.is_empty()).count();
    let short_count = is_covered.iter().filter(|&&is_covered| !is_covered).count() - empty_count;
    for (trial_count, reason) in [(short_count, "too short"), (empty_count, "empty")] {
        if trial_count > 0 {
            notes.push(format!("Left out for being {reason}: {}.", pluralize(trial_count, "trial")));
        }
    }
    notes
}
