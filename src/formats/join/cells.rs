//! Matches the rows of a table to cells by name. The table may describe one sample, or several.

use std::cmp::Reverse;

use itertools::{Itertools, iproduct, izip};
use unbraid_core::{
    Result, bail,
    text::{format_list, pluralize},
};
use unbraid_data::{Column, Concatenation, Sample};

use super::{
    cell_match::{CellMatch, NameIndex, count_matches},
    label_table::{LabelTable, RowMatch},
    sample_sheet::find_sample_indices,
};
use crate::{
    samples::{count_common_items, find_best_matches, split_tokens},
    table::normalize_barcode,
};

/// The samples that the rows of a table may belong to.
struct Scope {
    /// For each sample, whether the table's name allows it.
    sample_mask: Vec<bool>,
    /// The rows of each sample, if a column names the samples.
    sample_rows: Option<Vec<Vec<usize>>>,
    /// The words of the table's path.
    file_tokens: Vec<String>,
}

/// The key is the first column that matches the most cells. Returns `None` if none matches any.
pub(super) fn match_cells(data: &Concatenation, table: &LabelTable) -> Result<Option<RowMatch>> {
    // A label such as the condition may have the names of the samples as its levels, and yet vary within a sample.
    let mut scopes = vec![Scope::new(&data.samples, table, true)];
    if scopes[0].sample_rows.is_some() {
        scopes.push(Scope::new(&data.samples, table, false));
    }
    let has_numeric_names = data.samples.iter().any(|sample| sample.cell_names[0].parse::<f64>().is_ok());
    let may_name_cells = |&&index: &&usize| match &table.columns[index].1 {
        Column::Texts(labels) => 2 * data.samples.len() * labels.dictionary.len() >= labels.codes.len(),
        _ => has_numeric_names,
    };
    let candidates = iproduct!(&scopes, table.key_candidates.iter().filter(may_name_cells)).map(|(scope, &index)| {
        let names = table.columns[index].1.to_strings();
        let sample_matches = scope.match_names(&data.samples, &names);
        (sample_matches.iter().flatten().flatten().unique().count(), scope, index, names, sample_matches)
    });
    let Some((1.., scope, key_index, names, mut sample_matches)) =
        candidates.min_by_key(|&(row_count, ..)| Reverse(row_count))
    else {
        return Ok(None);
    };
    let (key_name, file_name) = (&table.columns[key_index].0, &table.file.name);
    scope.check_unique_names(&names)?;
    scope.assign_shared_rows(&data.samples, &mut sample_matches)?;
    let unmatched_cell_names = izip!(&data.samples, &sample_matches)
        .filter(|(_, cell_match)| count_matches(cell_match) > 0)
        .flat_map(|(sample, cell_match)| {
            cell_match.iter().positions(Option::is_none).map(|cell| &sample.cell_names[cell])
        })
        .collect_vec();
    if unmatched_cell_names.iter().any(|name| normalize_barcode(name) == normalize_barcode(key_name)) {
        bail!("The first row contains the cell {key_name}. Add a header row that names the columns.");
    }

    let table_rows = sample_matches.concat();
    let mut match_mask = vec![false; names.len()];
    table_rows.iter().flatten().for_each(|&row| match_mask[row] = true);
    let table_only_names = match_mask.iter().positions(|is_matched| !is_matched).map(|row| &names[row]).collect_vec();
    let describe_names = |names: Vec<&String>, location: String| {
        (!names.is_empty())
            .then(|| format!("{} in {location}: {}.", pluralize(names.len(), "unmatched cell"), format_list(names)))
    };
    let notes = [
        describe_names(unmatched_cell_names, format!("the matrix but not in \"{file_name}\"")),
        describe_names(table_only_names, format!("\"{file_name}\" but not in the matrix")),
    ];
    Ok(Some(RowMatch {
        key_columns: vec![key_index],
        description: format!("Labels of {}, joined by name.", pluralize(count_matches(&table_rows), "cell")),
        table_rows,
        notes: notes.into_iter().flatten().collect(),
    }))
}

impl Scope {
    fn new(samples: &[Sample], table: &LabelTable, may_use_column: bool) -> Self {
        if samples.len() == 1 {
            return Self { sample_mask: vec![true], sample_rows: None, file_tokens: vec![] };
        }
        let find_sample_rows = |(_, column): &(String, Column)| {
            let (Column::Texts(labels) | Column::Categories(labels)) = column else { return None };
            if labels.dictionary.len() > labels.codes.len() / 2 {
                return None;
            }
            let sample_indices = find_sample_indices(samples, &labels.dictionary.iter().cloned().collect_vec());
            let mut sample_rows = vec![vec![]; samples.len()];
            for (row, code) in labels.codes.iter().enumerate() {
                code.and_then(|code| sample_indices[code as usize]).inspect(|&sample| sample_rows[sample].push(row));
            }
            let named_count = sample_indices.iter().flatten().count();
            (named_count >= 2 && named_count == samples.len().min(sample_indices.len())).then_some(sample_rows)
        };
        let sample_tokens = samples.iter().map(|sample| split_tokens(&sample.name)).collect_vec();
        // A directory that also contains every sample identifies none.
        let paths = samples.iter().map(|sample| &sample.path).chain([&table.file.name]);
        let directory_count = count_common_items(paths.map(|path| path.split('/')));
        let file_tokens = table.file.name.split('/').skip(directory_count).flat_map(split_tokens).collect_vec();
        let named_samples = find_best_matches(&sample_tokens, &file_tokens);
        let is_own_table = find_closest_sample(samples, 0..samples.len(), &file_tokens)
            .is_some_and(|sample| table.row_count() <= samples[sample].rows.len());
        let sample_rows = table.columns.iter().filter(|_| may_use_column && !is_own_table).find_map(find_sample_rows);
        let is_allowed = |sample| sample_rows.is_some() || named_samples.is_empty() || named_samples.contains(&sample);
        Self { sample_mask: (0..samples.len()).map(is_allowed).collect(), sample_rows, file_tokens }
    }

    /// Returns the match of each of `samples` with `names`.
    fn match_names(&self, samples: &[Sample], names: &[String]) -> Vec<CellMatch> {
        let has_several_samples = samples.len() > 1;
        if let Some(sample_rows) = &self.sample_rows {
            let match_sample = |(sample, rows): (_, &Vec<usize>)| {
                NameIndex::new(names, rows.iter().copied(), true).match_sample(sample)
            };
            return izip!(samples, sample_rows).map(match_sample).collect();
        }
        let index = NameIndex::new(names, 0..names.len(), has_several_samples);
        let match_sample = |(sample, &is_allowed): (&Sample, &bool)| {
            if is_allowed { index.match_sample(sample) } else { vec![None; sample.cell_names.len()] }
        };
        let mut matches = izip!(samples, &self.sample_mask).map(match_sample).collect_vec();
        remove_chance_matches(&mut matches, names.len());
        matches
    }

    /// If most rows match cells of several samples, keeps only the sample whose name has the most words of the table's.
    fn assign_shared_rows(&self, samples: &[Sample], matches: &mut [CellMatch]) -> Result<()> {
        let matched_samples = matches.iter().positions(|cell_match| count_matches(cell_match) > 0).collect_vec();
        let rows = matches.iter().flatten().flatten();
        if matched_samples.len() < 2 || 2 * rows.clone().count() <= 3 * rows.unique().count() {
            return Ok(());
        }
        let Some(own_sample) = find_closest_sample(samples, matched_samples.iter().copied(), &self.file_tokens) else {
            bail!(
                "The samples {} have the same cell names, so it is ambiguous which one the table labels. Add the \
                 name of the sample to that of the file, or add a column with the name of each sample.",
                format_list(matched_samples.iter().map(|&sample| &samples[sample].name))
            );
        };
        matched_samples.iter().filter(|&&sample| sample != own_sample).for_each(|&sample| matches[sample].fill(None));
        Ok(())
    }

    /// Fails if two rows of one sample have the same name.
    fn check_unique_names(&self, names: &[String]) -> Result<()> {
        let all_rows = [(0..names.len()).collect_vec()];
        for rows in self.sample_rows.as_deref().unwrap_or(&all_rows) {
            if let Some(name) = rows.iter().map(|&row| &names[row]).filter(|name| !name.is_empty()).duplicates().next()
            {
                let hint_text =
                    if self.sample_mask.len() > 1 { ", or add a column with the name of each sample" } else { "" };
                bail!("The cell {name} has more than one row of labels. Remove the duplicates{hint_text}.");
            }
        }
        Ok(())
    }
}

/// Returns the one of `indices` whose name in `samples` has more of `file_tokens` than the others have.
fn find_closest_sample(
    samples: &[Sample],
    indices: impl Iterator<Item = usize>,
    file_tokens: &[String],
) -> Option<usize> {
    let count_tokens =
        |&index: &usize| split_tokens(&samples[index].name).iter().filter(|token| file_tokens.contains(token)).count();
    indices.max_set_by_key(count_tokens).into_iter().exactly_one().ok()
}

/// A few barcodes occur in two samples by chance. Gives such a row of the table only to the sample with far more matches.
fn remove_chance_matches(matches: &mut [CellMatch], table_row_count: usize) {
    let match_counts = matches.iter().map(|cell_match| count_matches(cell_match)).collect_vec();
    let mut max_counts = vec![0; table_row_count];
    for (cell_match, &match_count) in izip!(matches.iter(), &match_counts) {
        cell_match.iter().flatten().for_each(|&row| max_counts[row] = match_count.max(max_counts[row]));
    }
    for (cell_match, match_count) in izip!(matches, match_counts) {
        cell_match.iter_mut().for_each(|row| *row = row.filter(|&row| max_counts[row] <= 2 * match_count));
    }
}
