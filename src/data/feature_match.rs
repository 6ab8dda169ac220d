//! Matches the features of another file to those of the training data, by name.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};
use unbraid_core::{
    Result, bail,
    text::{format_count, format_list, pluralize},
};
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};

use crate::{column::Column, dataset::Dataset};

/// The file must have at least this percentage of the model's features.
const MIN_OVERLAP_PERCENT: usize = 50;
/// Other names replace the files' own only if they match this many more percent of the model's features.
const MIN_GAIN_PERCENT: usize = 10;

pub struct FeatureMatch {
    /// For each feature of the training data, its column in the other file. No column occurs twice.
    pub columns: Vec<Option<usize>>,
    /// Names the rule, unless it is the equality of the files' own names.
    pub note: Option<String>,
}

impl FeatureMatch {
    /// `model_features` are the features of `training_dataset` that the model reads. Returns an error if `dataset` has
    /// fewer than `MIN_OVERLAP_PERCENT` of them.
    pub fn new(training_dataset: &Dataset, model_features: &[usize], dataset: &Dataset) -> Result<Self> {
        let [_, feature_noun] = training_dataset.get_axis_nouns();
        let best_match = Self::find_best(training_dataset, model_features, dataset, "the training data")?;
        let match_count = best_match.count_matches(model_features);
        if 100 * match_count < MIN_OVERLAP_PERCENT * model_features.len() {
            let missing_features = model_features.iter().filter(|&&feature| best_match.columns[feature].is_none());
            bail!(
                "The file has only {} of the model's {} ({} %), and an overlap of at least {MIN_OVERLAP_PERCENT} % is \
                 required. It lacks {}. Its own {feature_noun}s are {}. Check that both files are of one species, and \
                 use the same kind of names.",
                format_count(match_count),
                pluralize(model_features.len(), feature_noun),
                100 * match_count / model_features.len(),
                format_list(missing_features.map(|&feature| &training_dataset.feature_names[feature])),
                format_list(&dataset.feature_names)
            );
        }
        Ok(best_match)
    }

    /// Returns the rule that finds the most of the `features` of `reference`, which messages call `reference_name`.
    pub(crate) fn find_best(
        reference: &Dataset,
        features: &[usize],
        dataset: &Dataset,
        reference_name: &str,
    ) -> Result<Self> {
        let [_, feature_noun] = reference.get_axis_nouns();
        let [reference_count, count] = [reference, dataset].map(|dataset| dataset.feature_names.len());
        if has_numbered_features(reference) && has_numbered_features(dataset) && reference_count != count {
            bail!(
                "The file has {} and {reference_name} has {}, but both only number them, so they cannot be matched. \
                 Save both files with {feature_noun} names.",
                pluralize(count, feature_noun),
                format_count(reference_count)
            );
        }

        let count_matches = |candidate: &Self| candidate.count_matches(features);
        let min_gain = (MIN_GAIN_PERCENT * features.len()).div_ceil(100);
        let [reference_lists, lists] = [reference, dataset].map(list_name_sources);
        let candidates = iproduct!([false, true], &reference_lists, &lists).map(
            |(is_case_ignored, (reference_source, reference_names), (source, names))| Self {
                columns: match_names(reference_names, names, is_case_ignored),
                note: describe_rule(feature_noun, [*source, *reference_source], reference_name, is_case_ignored),
            },
        );
        let best_match = candidates
            .reduce(
                |best, candidate| {
                    if count_matches(&candidate) >= count_matches(&best) + min_gain { candidate } else { best }
                },
            )
            .expect("each data set has its own names");

        Ok(best_match)
    }

    fn count_matches(&self, features: &[usize]) -> usize {
        features.iter().filter_map(|&feature| self.columns[feature]).count()
    }

    /// Returns the match of the training data to itself, without the features that `self` lacks.
    #[must_use]
    pub fn to_training_match(&self) -> Self {
        let columns = self.columns.iter().enumerate().map(|(feature, column)| column.and(Some(feature))).collect();
        Self { columns, note: None }
    }

    /// Returns `rows` of `matrix` with the columns of the training data, and 0 in each column that `matrix` lacks.
    pub fn align_rows(&self, matrix: &CsrMatrix, rows: &[usize]) -> Result<CsrMatrix> {
        let mut features = vec![None; matrix.column_count()];
        for (feature, column) in self.columns.iter().enumerate() {
            column.inspect(|&column| features[column] = Some(feature));
        }
        let capacity = rows.iter().map(|&row| matrix.get_row_values(row).len()).sum();
        let mut builder = CsrMatrixBuilder::new(self.columns.len(), capacity);
        for &row in rows {
            builder.add_row(matrix.iter_row(row).filter_map(|(column, value)| Some((features[column]?, value))))?;
        }
        Ok(builder.build())
    }
}

/// Whether the names are those that a reader generates for a file without any, such as `gene 1`.
fn has_numbered_features(dataset: &Dataset) -> bool {
    (1..).zip(&dataset.feature_names).all(|(number, name)| name.ends_with(&format!(" {number}")))
}

/// Returns the names of the features, followed by each text column that can identify them, with that column's name.
pub(crate) fn list_name_sources(dataset: &Dataset) -> Vec<(Option<&str>, Vec<String>)> {
    let name_columns = dataset.source.feature_columns.iter().filter_map(|(column_name, column)| {
        let (Column::Categories(labels) | Column::Texts(labels)) = column else { return None };
        (2 * labels.dictionary.len() > labels.codes.len()).then(|| (Some(column_name.as_str()), labels.to_strings()))
    });
    [(None, dataset.feature_names.clone())].into_iter().chain(name_columns).collect()
}

/// Returns the index in `names` of each of `training_names`. The occurrences of a repeated name are paired in order.
fn match_names(training_names: &[String], names: &[String], is_case_ignored: bool) -> Vec<Option<usize>> {
    let get_key = |name: &String| {
        let name = strip_gene_version(name);
        if is_case_ignored { name.to_lowercase() } else { name.into() }
    };
    let mut indices_by_key: HashMap<_, _> = names
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, name)| !name.is_empty())
        .map(|(index, name)| (get_key(name), index))
        .into_group_map();
    training_names.iter().map(|name| indices_by_key.get_mut(&get_key(name))?.pop()).collect()
}

/// Returns `ENSG01` for `ENSG01.4`, since the version of an Ensembl identifier changes between annotations.
pub fn strip_gene_version(name: &str) -> &str {
    let is_versioned = |(id, version): &(&str, &str)| {
        id.starts_with("ENS") && id.ends_with(char::is_numeric) && version.parse::<u32>().is_ok()
    };
    name.split_once('.').filter(is_versioned).map_or(name, |(id, _)| id)
}

fn describe_rule(
    feature_noun: &str,
    [source, reference_source]: [Option<&str>; 2],
    reference_name: &str,
    is_case_ignored: bool,
) -> Option<String> {
    let clauses = [
        source.map(|name| format!("by this file's column \"{name}\"")),
        reference_source.map(|name| format!("by {reference_name}'s column \"{name}\"")),
        is_case_ignored.then(|| "ignoring case, which also pairs the names of different species".into()),
    ];
    let rule = clauses.into_iter().flatten().join(", and ");
    (!rule.is_empty()).then(|| format!("The {feature_noun}s were matched {rule}."))
}
