//! The variable that holds the number of trials of each neuron or condition, such as the dPCA toolbox's `trialNum`.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayD, Axis, Dimension, Zip};
use unbraid_api::factor::Combinations;

use super::variable::{Variable, Variables};

pub const TRIAL_COUNT_NAMES: [&str; 2] = ["trialNum", "n_trials"];

/// Sets the trials of `array` beyond the toolbox's trial counts to NaN, unless `array` already has NaN. These trials may
/// have any values. They are not part of the link's `sha`, unlike other padding, so the conditions must not change.
///
/// Returns a note for the user if it changed `array`.
pub fn mask_padding_trials(array: &mut ArrayD<f32>, axis_names: &[String], variables: &Variables) -> Option<String> {
    let trial_axis = axis_names.iter().position(|name| name == "trial")?;
    let (name, Variable::Array(trial_counts)) =
        TRIAL_COUNT_NAMES.iter().find_map(|&name| variables.get_key_value(name))?
    else {
        return None;
    };
    let trial_count_axes =
        (0..axis_names.len()).filter(|&axis| axis != trial_axis && axis_names[axis] != "time").collect_vec();
    let has_matching_shape = trial_counts.shape().iter().eq(trial_count_axes.iter().map(|&axis| &array.shape()[axis]));
    if !has_matching_shape
        || trial_counts.iter().all(|&trial_count| trial_count >= array.shape()[trial_axis] as f32)
        || array.iter().any(|value| value.is_nan())
    {
        return None;
    }
    for (index, value) in array.indexed_iter_mut() {
        let trial_count_index = trial_count_axes.iter().map(|&axis| index.slice()[axis]).collect_vec();
        if index[trial_axis] as f32 >= trial_counts[trial_count_index.as_slice()] {
            *value = f32::NAN;
        }
    }
    Some(format!("Trials beyond the counts in {name} were taken as padding."))
}

/// Returns the name of the variable that holds the trial counts, and the counts with shape [condition, neuron].
///
/// It has a count for each condition, for each neuron or for both, with the axes in either order. It is recognized by its
/// values: they are integers up to `max_count`, and never below `min_counts`, which end at the last non-blank trial.
pub fn find_trial_counts<'a>(
    variables: &'a Variables,
    combinations: &Combinations,
    min_counts: &Array2<usize>,
    max_count: usize,
) -> Option<(&'a str, Array2<usize>)> {
    let (condition_count, neuron_count) = min_counts.dim();
    let reversed_combinations = Combinations(combinations.0.iter().rev().copied().collect());
    let reverse_condition = |condition: usize| {
        let levels = combinations.decode_levels(condition).into_iter().rev().map(Some);
        reversed_combinations.encode_levels(levels).expect("every factor has a level")
    };
    let condition_orders = [(0..condition_count).collect_vec(), (0..condition_count).map(reverse_condition).collect()];
    // The length of the variable, and the strides of the condition and of the neuron in it.
    let layouts = [
        (min_counts.len(), [1, condition_count]),
        (min_counts.len(), [neuron_count, 1]),
        (condition_count, [1, 0]),
        (neuron_count, [0, 1]),
    ];

    let mut candidates = Vec::new();
    for (name, variable) in variables {
        let Some(values) = extract_counts(variable, min_counts.len(), max_count) else { continue };
        let matching_layouts = layouts.iter().filter(|&&(length, _)| length == values.len() && length > 1);
        for (&(_, [condition_stride, neuron_stride]), order) in matching_layouts.cartesian_product(&condition_orders) {
            let counts = Array2::from_shape_fn(min_counts.dim(), |(condition, neuron)| {
                values[order[condition] * condition_stride + neuron * neuron_stride]
            });
            // Trailing silent trials make the counts exceed `min_counts`, so a name that mentions trials is also evidence.
            let has_name_hint =
                condition_stride > 0 && ["trial", "rep"].iter().any(|hint| name.to_lowercase().contains(hint));
            if izip!(&counts, min_counts).all(|(count, min_count)| count >= min_count)
                && (has_name_hint || matches_min_counts(&counts, min_counts, neuron_stride == 0))
            {
                candidates.push((name.as_str(), counts));
            }
        }
    }
    candidates.into_iter().min_by_key(|(_, counts)| counts.sum())
}

/// Returns the values of `variable` in row-major order, if it has at most `max_length` integers from 0 to `max_count`.
fn extract_counts(variable: &Variable, max_length: usize, max_count: usize) -> Option<Vec<usize>> {
    let to_count =
        |value: f64| (value.fract() == 0.0 && (0.0..=max_count as f64).contains(&value)).then_some(value as usize);
    match variable {
        Variable::Array(array) if array.len() <= max_length => {
            array.iter().map(|&value| to_count(value.into())).collect()
        }
        Variable::Vector(values) => values.iter().copied().map(to_count).collect(),
        _ => None,
    }
}

/// Returns whether most `counts` equal `min_counts`. A count that all neurons share needs to equal that of one neuron.
fn matches_min_counts(counts: &Array2<usize>, min_counts: &Array2<usize>, is_shared: bool) -> bool {
    let mut is_equal = Zip::from(counts).and(min_counts).map_collect(|count, min_count| count == min_count);
    if is_shared {
        is_equal = is_equal.map_axis(Axis(1), |neurons| neurons.iter().contains(&true)).insert_axis(Axis(1));
    }
    2 * is_equal.iter().filter(|&&is_equal| is_equal).count() > is_equal.len()
}
