//! Combines the label columns, the notes and the read options of several samples.

use indexmap::IndexMap;
use itertools::{Itertools, izip};
use unbraid_api::read_options::ReadOptions;
use unbraid_core::text::format_list;

use super::sample::Sample;
use crate::{
    column::{Column, Labels},
    dataset::{Dataset, UNUSABLE_COLUMN_NOTE_PREFIX},
};

/// Returns every column that any of `datasets` has, with missing values for the samples that lack it.
pub fn concatenate_row_columns(datasets: &[Dataset], samples: &[Sample]) -> Vec<(String, Column)> {
    let mut parts_by_name = IndexMap::<_, Vec<_>>::new();
    for (dataset, sample) in izip!(datasets, samples) {
        for (name, column) in &dataset.source.row_columns {
            parts_by_name.entry(name).or_default().push((column, sample.rows.clone().zip(0..)));
        }
    }
    let row_count = samples.last().map_or(0, |sample| sample.rows.end);
    parts_by_name.into_iter().map(|(name, parts)| (name.clone(), Column::from_parts(parts, row_count))).collect()
}

impl Column {
    /// Builds a column of `row_count` rows. Each of `parts` is a column, with pairs of a row of the result and its own
    /// row. The result keeps the type that all parts have, and is text otherwise.
    pub fn from_parts(parts: Vec<(&Self, impl Iterator<Item = (usize, usize)>)>, row_count: usize) -> Self {
        if parts.iter().all(|(column, _)| matches!(column, Self::Numbers(_))) {
            let mut numbers = vec![f64::NAN; row_count];
            for (column, rows) in parts {
                let Self::Numbers(part_numbers) = column else { continue };
                rows.for_each(|(row, part_row)| numbers[row] = part_numbers[part_row]);
            }
            return Self::Numbers(numbers);
        }
        let has_categories = parts.iter().all(|(column, _)| matches!(column, Self::Categories(_)));
        let mut labels = Labels { dictionary: Default::default(), codes: vec![None; row_count] };
        for (column, rows) in parts {
            let Labels { dictionary, codes } = match column {
                Self::Categories(labels) | Self::Texts(labels) => labels.clone(),
                column => column.to_strings().iter().collect(),
            };
            let new_codes =
                dictionary.into_iter().map(|label| labels.dictionary.insert_full(label).0 as u32).collect_vec();
            let convert_code = |part_row: usize| new_codes.get((*codes.get(part_row)?)? as usize).copied();
            rows.for_each(|(row, part_row)| labels.codes[row] = convert_code(part_row));
        }
        if has_categories { Self::Categories(labels) } else { Self::Texts(labels) }
    }
}

/// Returns each distinct note once, after the names of its samples unless all have it.
pub fn merge_notes(datasets: &[Dataset], samples: &[Sample]) -> Vec<String> {
    let mut names_by_note = IndexMap::<_, Vec<_>>::new();
    for (dataset, sample) in izip!(datasets, samples) {
        // A column with one value in each sample is a factor of their concatenation.
        for note in dataset.notes.iter().filter(|note| !note.starts_with(UNUSABLE_COLUMN_NOTE_PREFIX)).unique() {
            names_by_note.entry(note).or_default().push(&sample.name);
        }
    }
    let format_note = |(note, names): (&String, Vec<_>)| {
        if names.len() == samples.len() { note.clone() } else { format!("{}: {note}", format_list(names)) }
    };
    names_by_note.into_iter().map(format_note).collect()
}

/// A link applies a key to every sample, so it keeps only the values that are valid for each sample that has the key.
pub fn merge_read_options(datasets: &[Dataset]) -> ReadOptions {
    let links = datasets.iter().map(|dataset| dataset.read_options.to_link()).collect_vec();
    let mut options = ReadOptions::default();
    for key in links.iter().flat_map(|link| link.pairs().map(|(key, _)| key)).unique() {
        let value_lists = links.iter().map(|link| link.get_values(key)).filter(|values| !values.is_empty());
        value_lists
            .into_iter()
            .all_equal_value()
            .into_iter()
            .flatten()
            .for_each(|value| options.record_value(key, value));
    }
    let mut values_by_key = IndexMap::<_, Vec<String>>::new();
    for (key, values) in datasets.iter().flat_map(|dataset| &dataset.read_options.available_values) {
        values_by_key.entry(key.clone()).or_insert_with(|| values.clone()).retain(|value| values.contains(value));
    }
    options.available_values = values_by_key.into_iter().collect();
    if let Some(dataset) = datasets.iter().find(|dataset| dataset.read_options.has_inferred_axes) {
        (options.shape, options.has_inferred_axes) = (dataset.read_options.shape.clone(), true);
    }
    options
}
