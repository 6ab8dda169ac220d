//! ANOVA terms, and the syntax of the `group` setting that assigns them to groups.

use itertools::Itertools;
use unbraid_core::{Error, Result, text::format_list};

/// A set of axes as a bit mask: one bit for each factor, in order, then one for time.
pub type Term = u32;

/// Returns the term of the rotated condition with `levels`: the factors along which that condition is a contrast.
pub fn get_contrast_term(levels: &[usize]) -> Term {
    levels.iter().positions(|&level| level > 0).map(|factor_index| 1 << factor_index).sum()
}

pub fn has_axis(term: Term, axis_index: usize) -> bool {
    term >> axis_index & 1 == 1
}

/// Returns `term` in link syntax, such as `stimulus:time`.
pub fn format_term(axis_names: &[&str], term: Term) -> String {
    axis_names.iter().enumerate().filter_map(|(axis_index, name)| has_axis(term, axis_index).then_some(name)).join(":")
}

fn parse_term(axis_names: &[&str], text: &str) -> Result<Term> {
    let find_axis_bit =
        |name: &str| axis_names.iter().position(|axis_name| *axis_name == name.trim()).map(|index| 1 << index);
    // An axis name may contain a colon, so `text` is compared with every formatted term before it is split.
    (1..1 << axis_names.len())
        .find(|&term| format_term(axis_names, term) == text.trim())
        .or_else(|| text.split(':').try_fold(0, |term, name| Some(term | find_axis_bit(name)?)))
        .ok_or_else(|| {
            let formatted_axes = format_list(axis_names);
            Error::link(
                "group",
                format!("has the term \"{text}\"; expected colon-separated names from {formatted_axes}"),
            )
        })
}

/// Returns the terms of each group: first the groups of `group_specs`, then the default groups of the remaining terms.
///
/// By default a term is grouped with its interaction with time. `time_term` is 0 if there is no time axis.
pub fn group_terms(axis_names: &[&str], time_term: Term, group_specs: &[String]) -> Result<Vec<Vec<Term>>> {
    let mut groups: Vec<Vec<Term>> = group_specs
        .iter()
        .map(|group_spec| group_spec.split(',').map(|text| parse_term(axis_names, text)).collect())
        .try_collect()?;
    if let Some(&term) = groups.iter().flatten().duplicates().next() {
        let term_name = format_term(axis_names, term);
        return Err(Error::link(
            "group",
            format!("has the term \"{term_name}\" twice; each term belongs to one group"),
        ));
    }
    let factor_count = axis_names.len() - usize::from(time_term != 0);
    let factor_terms = (1..=factor_count)
        .flat_map(|order| (0..factor_count).combinations(order))
        .map(|factor_indices| factor_indices.iter().map(|factor_index| 1 << factor_index).sum());
    for factor_term in factor_terms.chain([0]) {
        let ungrouped_terms = [factor_term, factor_term | time_term]
            .into_iter()
            .dedup()
            .filter(|term| *term != 0 && !groups.iter().flatten().contains(term))
            .collect_vec();
        if !ungrouped_terms.is_empty() {
            groups.push(ungrouped_terms);
        }
    }
    Ok(groups)
}
