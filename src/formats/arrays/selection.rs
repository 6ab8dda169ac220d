//! Selects the data among a file's variables.

use std::cmp::Reverse;

use itertools::Itertools;
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::{Result, bail, text::format_list};
use unbraid_data::MIN_ROW_COUNT;

use super::{
    axis_names::find_declared_names,
    variable::{Variable, Variables},
};

/// Substrings of the names of neural activity. A trial's behavior or field potentials may have more values.
const ACTIVITY_HINTS: [&str; 8] = ["spik", "spk", "rate", "count", "neur", "raster", "activity", "dff"];

/// Removes the array or the list of arrays that the link key `matrix` selects from `variables`.
pub fn take_data_variable(
    variables: &mut Variables,
    read_options: &mut ReadOptions,
    config: &LoadConfig,
) -> Result<(String, Variable)> {
    let candidates = variables.iter().filter_map(|(name, variable)| Candidate::new(name, variable)).collect_vec();
    let Some(default_index) = select_default(&candidates, variables, config) else {
        let descriptions = variables.iter().map(|(name, variable)| format!("{name} ({})", variable.describe_type()));
        bail!(
            "The file has no trial array: no numeric array with two or more axes and at least {MIN_ROW_COUNT} values. \
             Its variables are: {}.",
            if variables.is_empty() { "none".into() } else { format_list(descriptions) }
        );
    };
    let names = candidates.iter().map(|candidate| candidate.name.to_string()).collect_vec();
    let index = read_options.resolve_index("matrix", config.matrix_name.as_deref(), names.clone(), default_index)?;
    let (name, variable) = variables.shift_remove_entry(&names[index]).expect("each candidate is a variable");
    // The labels of a list of trials may be at any level of the structs that contain it.
    let prefix_count = if matches!(variable, Variable::List(_)) { usize::MAX } else { 1 };
    for (dot_index, _) in name.rmatch_indices('.').take(prefix_count) {
        strip_prefix(variables, &name[..=dot_index]);
    }
    Ok((name, variable))
}

struct Candidate<'a> {
    name: &'a str,
    is_list: bool,
    /// Of the array, or of a list's elements.
    axis_count: usize,
    value_count: usize,
}

impl<'a> Candidate<'a> {
    fn new(name: &'a str, variable: &Variable) -> Option<Self> {
        let (is_list, axis_count) = match variable {
            Variable::Array(array) => (false, array.ndim()),
            Variable::List(list) => (true, list.compute_element_shape()?.len()),
            _ => return None,
        };
        let value_count = variable.count_values();
        (value_count >= MIN_ROW_COUNT).then_some(Self { name, is_list, axis_count, value_count })
    }
}

/// Returns the largest array, unless a list of matrices is larger and the declared axes are not those of the array.
fn select_default(candidates: &[Candidate], variables: &Variables, config: &LoadConfig) -> Option<usize> {
    let (lists, arrays): (Vec<_>, Vec<_>) = candidates.iter().enumerate().partition(|(_, candidate)| candidate.is_list);
    let array = arrays.into_iter().min_by_key(|(_, array)| Reverse(array.value_count));
    let list = lists.into_iter().min_by_key(|(_, list)| {
        let field_name = list.name.rsplit('.').next().unwrap_or_default().to_lowercase();
        Reverse((list.axis_count > 1, ACTIVITY_HINTS.iter().any(|hint| field_name.contains(hint)), list.value_count))
    });
    let (Some((array_index, array)), Some((list_index, list))) = (array, list) else {
        return array.or(list).map(|(index, _)| index);
    };
    let has_declared_axes = find_declared_names(config, variables, array.axis_count)
        .is_some_and(|names| names.len() == array.axis_count && !names.iter().sorted().eq(["neuron", "time"]));
    let is_list_preferred = list.axis_count > 1 && list.value_count > array.value_count && !has_declared_axes;
    Some(if is_list_preferred { list_index } else { array_index })
}

/// Renames the fields of the struct whose qualified names start with `prefix` to their unqualified names.
fn strip_prefix(variables: &mut Variables, prefix: &str) {
    let fields = variables.extract_if(.., |name, _| name.starts_with(prefix)).collect_vec();
    variables.extend(fields.into_iter().map(|(name, variable)| (name[prefix.len()..].to_string(), variable)));
}
