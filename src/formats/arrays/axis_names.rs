//! Recognizes the standard axes in any spelling. Every other axis is a factor, and keeps its name.

use itertools::Itertools;
use unbraid_api::config::LoadConfig;
use unbraid_core::{Error, Result};

use super::variable::{Variable, Variables, format_shape};
use crate::words::split_words;

/// Words that do not change which axis a name refers to, as in `n_trials`, `unit_id` or `time (ms)`.
const QUALIFIERS: &[&str] = &[
    "n", "num", "number", "id", "idx", "index", "name", "axis", "vec", "vector", "s", "sec", "second", "ms", "msec",
    "center", "centre", "edge", "point", "step", "stamp",
];

pub struct StandardAxis {
    pub name: &'static str,
    synonyms: &'static [&'static str],
    /// Words that could also name a factor. They have a lower priority.
    weak_synonyms: &'static [&'static str],
}

pub const NEURON_AXIS: StandardAxis = StandardAxis {
    name: "neuron",
    synonyms: &["unit"],
    weak_synonyms: &["cell", "roi", "channel", "chan", "electrode", "cluster"],
};
pub const TIME_AXIS: StandardAxis =
    StandardAxis { name: "time", synonyms: &["t", "bin", "timebin"], weak_synonyms: &["frame", "sample"] };
pub const TRIAL_AXIS: StandardAxis =
    StandardAxis { name: "trial", synonyms: &[], weak_synonyms: &["repeat", "repetition", "rep"] };
pub const CELL_AXIS: StandardAxis = StandardAxis { name: "cell", synonyms: &["barcode"], weak_synonyms: &["ob"] };
pub const GENE_AXIS: StandardAxis = StandardAxis { name: "gene", synonyms: &["feature"], weak_synonyms: &["var"] };

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameMatch {
    Exact,
    Spelling,
    Synonym,
    WeakSynonym,
}

impl StandardAxis {
    /// Returns how closely `name` refers to this axis, or `None` if it does not.
    pub fn match_name(&self, name: &str) -> Option<NameMatch> {
        if name == self.name {
            return Some(NameMatch::Exact);
        }
        let words = split_words(name).into_iter().filter(|word| !QUALIFIERS.contains(&word.as_str()));
        words.map(|word| self.match_word(&word)).reduce(|left, right| Some(left?.min(right?)))?
    }

    fn match_word(&self, word: &str) -> Option<NameMatch> {
        // Qualifiers are also written without a separator, as in `ntrials` or `timepoints`.
        let has_stem = |stem: &&str| {
            let affix = word.strip_prefix(stem).or_else(|| word.strip_suffix(stem));
            word == *stem || stem.len() > 1 && affix.is_some_and(|affix| QUALIFIERS.contains(&affix))
        };
        let stem_lists = [
            (&[self.name][..], NameMatch::Spelling),
            (self.synonyms, NameMatch::Synonym),
            (self.weak_synonyms, NameMatch::WeakSynonym),
        ];
        stem_lists.into_iter().find(|(stems, _)| stems.iter().any(has_stem)).map(|(_, name_match)| name_match)
    }
}

/// Returns the axis names in the link, or else the file's `axis_count` names, with the standard names of standard axes.
pub fn find_declared_names(config: &LoadConfig, variables: &Variables, axis_count: usize) -> Option<Vec<String>> {
    if !config.axes.is_empty() {
        return Some(standardize_names(config.axes.clone(), variables, NameMatch::Synonym));
    }
    let read_names = |variable: &Variable| {
        let Variable::Strings(strings) = variable else { return None };
        let names = if let [text] = &strings[..] { split_name_list(text) } else { strings.clone() };
        (names.len() == axis_count).then(|| standardize_names(names, variables, NameMatch::WeakSynonym))
    };
    // A list under another name, such as `dims`, is recognized by its values.
    let has_standard_names = |names: &Vec<String>| {
        let standard_axes = [NEURON_AXIS, TIME_AXIS, TRIAL_AXIS, CELL_AXIS, GENE_AXIS];
        standard_axes.iter().filter(|axis| names.iter().any(|name| name == axis.name)).count() > 1
    };
    let mut named_lists = variables.iter().filter(|(name, _)| split_words(name) == ["axis"]);
    (variables.get("axes").and_then(read_names))
        .or_else(|| named_lists.find_map(|(_, variable)| read_names(variable)))
        .or_else(|| variables.values().filter_map(read_names).find(has_standard_names))
}

/// Splits text such as `neurons x time x trials` or `neuron, time, trial`.
fn split_name_list(text: &str) -> Vec<String> {
    text.replace(" x ", ",").split([',', '×']).map(|name| name.trim().to_string()).collect()
}

/// Renames the closest match of each standard axis. A match of the time or the trial axis may not exceed `max_match`.
fn standardize_names(mut names: Vec<String>, variables: &Variables, max_match: NameMatch) -> Vec<String> {
    if let [first, second] = &names[..] {
        let is_cell_gene =
            |cell: &str, gene: &str| CELL_AXIS.match_name(cell).and(GENE_AXIS.match_name(gene)).is_some();
        if is_cell_gene(first, second) {
            return vec!["cell".into(), "gene".into()];
        } else if is_cell_gene(second, first) {
            return vec!["gene".into(), "cell".into()];
        }
    }
    // An axis such as `Timepoint` with the levels `early` and `late` is a factor.
    let has_text_levels = |name: &str| matches!(variables.get(name), Some(Variable::Strings(_)));
    // A matrix such as cell × protein is not a recording.
    let is_recording = names.len() > 2
        || names.iter().any(|name| TIME_AXIS.match_name(name).or(TRIAL_AXIS.match_name(name)).is_some());
    for (axis, max_match) in [(NEURON_AXIS, NameMatch::WeakSynonym), (TIME_AXIS, max_match), (TRIAL_AXIS, max_match)] {
        let matches = names.iter().enumerate().filter_map(|(index, name)| Some((axis.match_name(name)?, index)));
        let is_valid = |&(name_match, index): &(NameMatch, usize)| match axis.name {
            "time" if has_text_levels(&names[index]) => name_match == NameMatch::Exact,
            "neuron" if !is_recording => name_match < NameMatch::WeakSynonym,
            _ => name_match <= max_match,
        };
        if let Some((_, index)) = matches.filter(is_valid).min() {
            names[index] = axis.name.into();
        }
    }
    names
}

pub fn check_axis_names(axis_names: &[String], shape: &[usize]) -> Result<()> {
    if axis_names.len() == shape.len() && axis_names.iter().all_unique() && !axis_names.iter().any(String::is_empty) {
        return Ok(());
    }
    let message = format!(
        "must list {} distinct names for the shape {}, but lists: {}",
        shape.len(),
        format_shape(shape),
        axis_names.join(", ")
    );
    Err(Error::link("axis", message))
}
