//! The column names that `docs/data.md` lists. They identify a long table of any size, unless its values disagree.

use itertools::Itertools;
use unbraid_api::import::{FeatureKind, Role};

use super::{column::RecordColumn, design::Design, time_axis::has_session_times};
use crate::table::{hints::Hint, names::normalize_name};

#[rustfmt::skip]
const VALUE_KEYWORDS: &[&str] = &[
    "value", "count", "rate", "firingrate", "spikes", "spikecount", "nspikes", "activity", "dff", "expression",
    "response",
];
const NEURON_KEYWORDS: &[&str] = &["neuron", "unit", "roi", "cell", "channel"];
/// These identify a recording even if there is no trial column.
const UNAMBIGUOUS_NEURON_KEYWORDS: &[&str] = &["neuron", "unit"];
const TRIAL_KEYWORDS: &[&str] = &["trial"];
const TIME_KEYWORDS: &[&str] = &["time", "t", "bin"];
const CELL_KEYWORDS: &[&str] = &["cell", "barcode"];
const GENE_KEYWORDS: &[&str] = &["gene"];
/// The suffixes that may follow a keyword in a column name.
const KEYWORD_SUFFIXES: &[&str] = &["", "s", "id", "name", "number", "num", "index", "idx", "bin", "ms", "sec", "hz"];
/// A matrix has at least this many columns of numbers besides those with documented names.
const MIN_MATRIX_COLUMN_COUNT: usize = 3;
/// A numeric column with more levels is not taken for a behavioral response, unless another has the name of values.
const MAX_RESPONSE_LEVEL_COUNT: usize = 4;

/// Returns the kind of long table that has the header `names`.
pub fn find_documented_kind(names: &[String]) -> Option<FeatureKind> {
    let has_column = |keywords| names.iter().any(|name| find_keyword(name, keywords).is_some());
    if has_column(CELL_KEYWORDS) && has_column(GENE_KEYWORDS) && has_column(VALUE_KEYWORDS) {
        return Some(FeatureKind::Genes);
    }
    let is_recording = has_column(NEURON_KEYWORDS) && has_column(TRIAL_KEYWORDS)
        || has_column(UNAMBIGUOUS_NEURON_KEYWORDS) && has_column(VALUE_KEYWORDS);
    is_recording.then_some(FeatureKind::Neurons)
}

/// Returns the priority of `name` as that of the values, where 0 is the highest.
pub fn rank_value_name(name: &str) -> Option<usize> {
    find_keyword(name, VALUE_KEYWORDS)
}

fn find_keyword(name: &str, keywords: &[&str]) -> Option<usize> {
    let name = normalize_name(name);
    keywords
        .iter()
        .position(|keyword| name.strip_prefix(keyword).is_some_and(|suffix| KEYWORD_SUFFIXES.contains(&suffix)))
}

/// Assigns the roles that the names document and the link leaves open. Returns false if the table is a matrix.
pub fn assign_documented_roles(design: &mut Design, kind: FeatureKind) -> bool {
    let columns = design.columns;
    let mut assign_keywords = |keywords, role| {
        let ranks = design.list_unassigned(|_| true).into_iter();
        let ranks = ranks.filter_map(|index| Some((find_keyword(&columns[index].name, keywords)?, index)));
        let index = ranks.min().map(|(_, index)| index).filter(|_| !design.has_role(role));
        design.assign_role(index, role);
        index
    };
    let value = assign_keywords(VALUE_KEYWORDS, Role::Value);
    let [feature, identifier, time] = match kind {
        FeatureKind::Genes => {
            [assign_keywords(GENE_KEYWORDS, Role::Feature), assign_keywords(CELL_KEYWORDS, Role::Identifier), None]
        }
        FeatureKind::Neurons => [
            assign_keywords(NEURON_KEYWORDS, Role::Feature),
            assign_keywords(TRIAL_KEYWORDS, Role::Identifier),
            assign_keywords(TIME_KEYWORDS, Role::Time),
        ],
    };
    // Separately recorded neurons may number their trials throughout the table.
    let row_name = identifier.filter(|_| kind == FeatureKind::Genes || value.is_none());
    let numeric_count = design.list_unassigned(|column| column.is_numeric() && column.level_count() > 1).len();
    let has_unique_names = [feature, row_name].into_iter().flatten().any(|index| columns[index].groups.is_unique());
    if has_unique_names && numeric_count >= MIN_MATRIX_COLUMN_COUNT {
        return false;
    }
    if let Some(feature) = feature {
        refine_feature(design, feature, kind);
    }
    // A time that is constant within each trial is a label, such as a reaction time. One that counts from the start of
    // the session is used only if no other column has the time within the trial.
    if let (Some(time), Some(identifier)) = (time, identifier)
        && columns[time].level_count() > 1
        && (columns[identifier].groups.determines(&columns[time].groups)
            || has_session_times(&columns[time], &columns[identifier].groups))
    {
        design.roles[time] = None;
    }
    if let Some(value) = value.filter(|&value| is_label(design, &columns[value])) {
        design.roles[value] = Some(Role::Label);
    }
    true
}

/// Replaces the `feature` column by one that subdivides it, as clusters do a channel.
fn refine_feature(design: &mut Design, feature: usize, kind: FeatureKind) {
    let hints: &[Hint] = if kind == FeatureKind::Genes { &[Hint::Gene] } else { &[Hint::Neuron, Hint::Source] };
    let coarse_column = &design.columns[feature];
    let finer_indices = design.list_unassigned(|column| {
        column.has_hint(hints)
            && column.level_count() > coarse_column.level_count()
            && !column.groups.is_unique()
            && column.groups.determines(&coarse_column.groups)
            || column.subdivides_channel(coarse_column)
    });
    if let Some(&index) = finer_indices.first() {
        (design.roles[feature], design.roles[index]) = (None, Some(Role::Feature));
    }
}

/// Returns whether `value` describes whole trials, as a behavioral response does, while another column does not.
fn is_label(design: &Design, value: &RecordColumn) -> bool {
    if !design.has_role(Role::Identifier) || value.level_count() == 1 {
        return false;
    }
    let has_time = design.has_role(Role::Time);
    let trials = design.cross_roles(if has_time { &[Role::Identifier, Role::Feature] } else { &[Role::Identifier] });
    let attribute_groups = design.list_columns(&[Role::Time, Role::Feature]).into_iter().map(|column| &column.groups);
    let attribute_groups = attribute_groups.chain([&trials]).collect_vec();
    // No measure is constant over the time bins of each trial.
    let is_evident_label = value.level_count() <= MAX_RESPONSE_LEVEL_COUNT
        || value.has_no_numbers()
        || has_time && 2 * trials.group_count <= design.record_count();
    let is_measure = |column: &RecordColumn| {
        column.is_numeric()
            && (is_evident_label || column.has_hint(&[Hint::Value]))
            && !column.is_unnamed()
            && !column.is_row_counter()
            && !attribute_groups.iter().any(|groups| groups.determines(&column.groups))
    };
    (value.has_no_numbers() || trials.determines(&value.groups)) && !design.list_unassigned(is_measure).is_empty()
}
