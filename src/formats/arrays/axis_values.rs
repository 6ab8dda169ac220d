//! Finds the variables that hold the times, the names or the levels of an array's axes.

use itertools::Itertools;
use unbraid_core::{Error, Result, limits, text::format_count};

use super::{
    axis_names::{NEURON_AXIS, NameMatch, StandardAxis, TIME_AXIS, TRIAL_AXIS},
    variable::{Variable, Variables, find_strings, round_fraction},
};
use crate::words::split_words;

/// The steps of regular times differ from their mean by at most this fraction, since times are often rounded.
const MAX_STEP_DEVIATION: f64 = 0.05;
/// Any two increasing numbers are regular.
const MIN_REGULAR_TIME_COUNT: usize = 3;

/// The variables of a file, and the name and the length of each axis of its array.
#[derive(Clone, Copy)]
pub struct AxisLookup<'a> {
    pub variables: &'a Variables,
    pub axis_names: &'a [String],
    pub shape: &'a [usize],
}

impl<'a> AxisLookup<'a> {
    /// Returns the name of the variable with the times of `bin_count` bins, and the times. Bin edges give centers.
    pub fn find_times(self, bin_count: usize) -> Option<(&'a str, Vec<f64>)> {
        let read_times = |(name, variable)| Some((name, convert_times(variable, bin_count)?));
        let find_regular_times = |length: usize| {
            let lists = self.list_unnamed(length, usize::from(length == bin_count));
            let lists = lists.filter(|(_, variable)| matches!(variable, Variable::Vector(times) if is_regular(times)));
            lists.filter_map(read_times).exactly_one().ok()
        };
        (self.list_named(&TIME_AXIS).filter_map(read_times).next())
            .or_else(|| find_regular_times(bin_count))
            .or_else(|| find_regular_times(bin_count + 1))
    }

    /// Returns the name of the variable with the `length` names of `axis`, and the names.
    pub fn find_names(self, axis: &StandardAxis, length: usize) -> Option<(&'a str, Vec<String>)> {
        let read_names = |(name, variable): (&'a str, &Variable)| {
            let names = variable.to_column(length)?.to_strings();
            (name == axis.name || is_identifier_list(variable) && names.iter().all_unique()).then_some((name, names))
        };
        // Distinct numbers in any order are more often measurements, such as depths.
        let is_unordered = |variable: &Variable| matches!(variable, Variable::Vector(ids) if !ids.is_sorted());
        let unnamed_lists = self.list_unnamed(length, 1).filter(|(_, variable)| length > 2 && !is_unordered(variable));
        (self.list_named(axis).find_map(read_names)).or_else(|| unnamed_lists.filter_map(read_names).exactly_one().ok())
    }

    /// Returns the variables that are named after `axis`, the closest match first.
    pub fn list_named(self, axis: &StandardAxis) -> impl Iterator<Item = (&'a str, &'a Variable)> + use<'a> {
        let match_variable = |(name, variable): (&'a String, &'a Variable)| {
            let name_match = axis.match_name(name.rsplit('.').next()?)?;
            let is_other_axis = name_match != NameMatch::Exact && self.axis_names.contains(name);
            (!is_other_axis).then_some(((name.contains('.'), name_match), (name.as_str(), variable)))
        };
        self.variables.iter().filter_map(match_variable).sorted_by_key(|&(rank, _)| rank).map(|(_, entry)| entry)
    }

    /// Returns the lists of `length` that are named after no axis, if exactly `axis_count` axes have that length.
    fn list_unnamed(self, length: usize, axis_count: usize) -> impl Iterator<Item = (&'a str, &'a Variable)> {
        let is_unambiguous = self.shape.iter().filter(|&&size| size == length).count() == axis_count;
        let is_axis_name = move |name: &str| {
            [NEURON_AXIS, TIME_AXIS, TRIAL_AXIS].iter().any(|axis| axis.match_name(name).is_some())
                || name == "axes"
                || self.axis_names.iter().any(|axis_name| split_words(axis_name) == split_words(name))
        };
        let variables = self.variables.iter().map(|(name, variable)| (name.as_str(), variable));
        variables.filter(move |(name, variable)| {
            is_unambiguous && variable.list_length() == Some(length) && !is_axis_name(name)
        })
    }

    /// Returns the variable named after `factor_name` if it has `level_count` distinct values, or else 1, 2, ….
    pub fn resolve_levels(self, factor_name: &str, level_count: usize) -> Result<Vec<String>> {
        if level_count > limits::MAX_LEVEL_COUNT {
            let message = format!(
                "makes {factor_name} a factor of {} levels, and the limit is {}",
                format_count(level_count),
                format_count(limits::MAX_LEVEL_COUNT)
            );
            return Err(Error::link("axis", message));
        }
        let factor_words = split_words(factor_name).concat();
        let similar_names = self.variables.keys().filter(|name| split_words(name).concat() == factor_words);
        let levels = ([factor_name].into_iter().chain(similar_names.map(String::as_str)))
            .filter_map(|name| find_strings(self.variables, name, level_count))
            .find(|levels| levels.iter().all_unique());
        Ok(levels.unwrap_or_else(|| (1..=level_count).map(|level| level.to_string()).collect()))
    }
}

/// Returns the times of `bin_count` bins, if `variable` has their finite and increasing centers or edges.
pub fn convert_times(variable: &Variable, bin_count: usize) -> Option<Vec<f64>> {
    let Variable::Vector(values) = variable else { return None };
    let values = values.iter().copied().map(round_fraction);
    let times = match values.len().checked_sub(bin_count)? {
        0 => values.collect_vec(),
        1 => values.tuple_windows().map(|(start, end)| round_fraction(f64::midpoint(start, end))).collect(),
        _ => return None,
    };
    (times.is_sorted_by(f64::lt) && times.iter().all(|time| time.is_finite())).then_some(times)
}

/// Returns whether `times` increase in equal steps.
pub fn is_regular(times: &[f64]) -> bool {
    let [first, .., last] = times else { return false };
    let mean_step = (last - first) / (times.len() - 1) as f64;
    let is_mean_step = |[start, end]: &[f64; 2]| (end - start - mean_step).abs() < MAX_STEP_DEVIATION * mean_step;
    times.len() >= MIN_REGULAR_TIME_COUNT && times.array_windows().all(is_mean_step)
}

fn is_identifier_list(variable: &Variable) -> bool {
    !matches!(variable, Variable::Vector(numbers) if numbers.iter().any(|number| number.fract() != 0.0))
}
