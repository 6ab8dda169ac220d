//! Infers the axes of a list of trials: which axis of its matrices is time, and which of its own axes are conditions.

use itertools::{Itertools, chain};
use ndarray::{Array2, ArrayView2, Axis, Ix2};

use super::{
    axis_names::{NEURON_AXIS, TIME_AXIS},
    axis_values::{AxisLookup, convert_times},
    variable::{Variable, VariableList, Variables},
};

/// The values decide which axis is time if it is smoother than the other by this factor.
const MIN_SMOOTHNESS_RATIO: f64 = 2.0;
/// The steps between an axis's means are signal above the first multiple of the noise, and noise below the second.
const MIN_SIGNAL_RATIO: f64 = 4.0;
const MAX_NOISE_RATIO: f64 = 2.0;

/// Returns a name for each axis of `list` and of its elements, and whether the names are certain.
pub fn infer_list_axes(
    list_name: &str,
    list: &VariableList,
    element_shape: &[usize],
    variables: &Variables,
) -> (Vec<String>, bool) {
    let to_names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect_vec();
    let (element_names, is_certain) = match element_shape.len() {
        1 => (to_names(&["neuron"]), false),
        2 => match infer_time_axis(list, variables) {
            (0, is_certain) => (to_names(&["time", "neuron"]), is_certain),
            (_, is_certain) => (to_names(&["neuron", "time"]), is_certain),
        },
        axis_count => {
            let factor_names = (1..axis_count - 2).map(|number| format!("factor{number}"));
            let element_names = chain!(to_names(&["neuron"]), factor_names, to_names(&["time", "trial"]));
            return (chain(name_list_axes(list, None, variables), element_names).collect(), false);
        }
    };
    // A cell array without labels may also have a matrix of trials × time for each neuron.
    let has_trials = list.shape.len() > 1
        || list_name.to_lowercase().contains("trial")
        || variables.values().any(|variable| variable.list_length() == Some(list.elements.len()));
    let list_names = name_list_axes(list, Some(infer_trial_axis(list, variables)), variables);
    ([list_names, element_names].concat(), is_certain && has_trials)
}

fn name_list_axes(list: &VariableList, trial_axis: Option<usize>, variables: &Variables) -> Vec<String> {
    let is_label = |name: &String| variables.get(name).and_then(Variable::list_length) == Some(list.elements.len());
    let numbered_names = (2..).map(|number| format!("condition{number}"));
    let mut factor_names =
        chain(["condition".into()], numbered_names).filter(|name| trial_axis.is_none() || !is_label(name));
    let name_axis = |axis| if Some(axis) == trial_axis { Some("trial".into()) } else { factor_names.next() };
    (0..list.shape.len()).filter_map(name_axis).collect()
}

/// Returns the longest axis of `list`, other than those whose positions correspond to the levels of a text label.
fn infer_trial_axis(list: &VariableList, variables: &Variables) -> usize {
    let is_labeled = |axis: usize| {
        let mut text_labels = variables.values().filter(|variable| matches!(variable, Variable::Strings(_)));
        text_labels.any(|labels| is_axis_label(list, axis, labels))
    };
    (0..list.shape.len()).rev().max_by_key(|&axis| (!is_labeled(axis), list.shape[axis])).unwrap_or(0)
}

/// Returns whether `labels` has a value for each element of `list`, and one level for each position on `list_axis`.
pub fn is_axis_label(list: &VariableList, list_axis: usize, labels: &Variable) -> bool {
    let Some(labels) = labels.to_column(list.elements.len()).map(|column| column.to_strings()) else { return false };
    let pairs = labels.iter().enumerate().filter(|(_, label)| !label.is_empty());
    let pairs = pairs.map(|(index, label)| (list.get_subscript(index, list_axis), label)).unique().collect_vec();
    pairs.len() == list.shape[list_axis]
        && pairs.iter().map(|(position, _)| position).all_unique()
        && pairs.iter().map(|(_, label)| label).all_unique()
}

/// Returns the time axis of the matrices in `list`, and whether it is certain.
fn infer_time_axis(list: &VariableList, variables: &Variables) -> (usize, bool) {
    let (indices, matrices): (Vec<usize>, Vec<_>) = (list.elements.iter().enumerate())
        .filter_map(|(index, element)| match element {
            Variable::Array(array) => Some((index, array.view().into_dimensionality::<Ix2>().ok()?)),
            _ => None,
        })
        .unzip();
    let lookup = AxisLookup { variables, axis_names: &[], shape: &[] };
    let get_length = |axis: usize| matrices[0].len_of(Axis(axis));
    let select_axis = |is_time: &dyn Fn(usize) -> bool| (0..2).filter(|&axis| is_time(axis)).exactly_one().ok();

    let has_varying_length = |axis| !matrices.iter().map(|matrix| matrix.len_of(Axis(axis))).all_equal();
    let has_times = |axis| {
        lookup.list_named(&TIME_AXIS).any(|(_, variable)| {
            let times =
                if let Variable::List(times) = variable { times.elements.get(indices[0]) } else { Some(variable) };
            times.and_then(|times| convert_times(times, get_length(axis))).is_some()
        })
    };
    let has_neuron_names = |axis: usize| {
        lookup.list_named(&NEURON_AXIS).any(|(_, variable)| variable.list_length() == Some(get_length(1 - axis)))
    };
    match select_axis(&has_varying_length)
        .or_else(|| select_axis(&has_times))
        .or_else(|| select_axis(&has_neuron_names))
    {
        Some(time_axis) => (time_axis, true),
        None if has_varying_length(0) => (1, false),
        None => select_smoother_axis(&matrices),
    }
}

/// Adjacent time bins have similar means, whereas neurons are in no order and differ in their rates.
fn select_smoother_axis(matrices: &[ArrayView2<f32>]) -> (usize, bool) {
    let mut sums = Array2::<f64>::zeros(matrices[0].dim());
    for matrix in matrices {
        sums.zip_mut_with(matrix, |sum, &value| *sum += if value.is_finite() { f64::from(value) } else { 0.0 });
    }
    if let Some(neuron_axis) = find_irregular_axis(&sums) {
        return (1 - neuron_axis, true);
    }
    // The mean squared successive difference, absolute and relative to the variance (von Neumann 1941).
    let [row_roughness, column_roughness] = [Axis(0), Axis(1)].map(|axis| {
        let difference = sums.diff(1, axis).pow2().mean().unwrap_or(f64::NAN);
        [difference, difference / sums.var_axis(axis, 1.0).mean().unwrap_or(f64::NAN)]
    });
    let ratios = [0, 1].map(|index| row_roughness[index] / column_roughness[index]);
    let time_axis = usize::from(ratios[0] * ratios[1] >= 1.0);
    let ratios = ratios.map(|ratio| if time_axis == 1 { ratio } else { ratio.recip() });
    if ratios.iter().all(|ratio| ratio * MIN_SMOOTHNESS_RATIO > 1.0) {
        (time_axis, ratios[0] * ratios[1] >= MIN_SMOOTHNESS_RATIO)
    } else {
        (1, false)
    }
}

/// Returns the axis of `sums` whose means differ beyond noise and in no order, if those of the other change by noise
/// alone. It decides for sparse spikes, in which noise dominates each value.
fn find_irregular_axis(sums: &Array2<f64>) -> Option<usize> {
    let noise_variance = sums.diff(1, Axis(0)).diff(1, Axis(1)).pow2().mean()? / 4.0;
    let means = [sums.mean_axis(Axis(1))?, sums.mean_axis(Axis(0))?];
    // It equals the variance of means that are in no order.
    let step_variances = means.each_ref().map(|means| means.diff(1, Axis(0)).pow2().mean().unwrap_or(f64::NAN) / 2.0);
    let compute_noise_ratio = |axis: usize| step_variances[axis] * means[1 - axis].len() as f64 / noise_variance;
    (0..2).find(|&axis| {
        compute_noise_ratio(axis) > MIN_SIGNAL_RATIO
            && compute_noise_ratio(1 - axis) < MAX_NOISE_RATIO
            && MIN_SMOOTHNESS_RATIO * step_variances[axis] > means[axis].var(1.0)
    })
}
