//! Matches the rows of a table to samples: to the files, or to the levels of a label column.

use std::collections::HashMap;

use itertools::Itertools;
use unbraid_api::factor::Factor;
use unbraid_core::{Result, bail, text::format_list};
use unbraid_data::{Column, Concatenation, Sample};

use super::{
    cell_match::count_matches,
    label_table::{LabelTable, RowMatch},
};
use crate::{
    samples::{find_best_matches, split_tokens},
    words::split_words,
};

/// A longer table is not about samples, and comparing it with each of their paths would be slow.
const MAX_SHEET_ROW_COUNT: usize = 10_000;
const KEY_WORDS: [&str; 5] = ["sample", "id", "library", "file", "name"];

/// A column of a table that names the levels of a factor.
struct SheetKey<'a> {
    column_index: usize,
    factor: &'a Factor,
    /// For each level, its rows in the table.
    level_rows: Vec<Vec<usize>>,
}

/// Returns the sample that each of `names` identifies: by its name, or by a part of its path that no other sample has.
pub(super) fn find_sample_indices(samples: &[Sample], names: &[String]) -> Vec<Option<usize>> {
    let sample_tokens = samples.iter().map(|sample| split_tokens(&sample.name)).collect_vec();
    let path_tokens = samples.iter().map(|sample| split_tokens(&sample.path)).collect_vec();
    let joined_names = sample_tokens.iter().map(|tokens| tokens.concat()).collect_vec();
    // Returns the index of the first rule that identifies a sample, and that sample.
    let find_sample = |name: &String| {
        let tokens = split_tokens(name);
        let joined_name = tokens.concat();
        let is_number_of = |sample_name: &String| {
            let number = sample_name.trim_matches(char::is_alphabetic).parse::<u64>();
            number.is_ok() && number == name.parse()
        };
        let rules: [&dyn Fn() -> Vec<usize>; 6] = [
            &|| samples.iter().positions(|sample| sample.name == *name).collect(),
            &|| sample_tokens.iter().positions(|other_tokens| *other_tokens == tokens).collect(),
            &|| joined_names.iter().positions(|other_name| *other_name == joined_name).collect(),
            &|| path_tokens.iter().positions(|path| !find_best_matches(&[&tokens], path).is_empty()).collect(),
            &|| find_best_matches(&sample_tokens, &tokens),
            &|| joined_names.iter().positions(is_number_of).collect(),
        ];
        rules.iter().enumerate().find_map(|(rank, rule)| Some((rank, rule().into_iter().exactly_one().ok()?)))
    };
    let matches = names.iter().map(find_sample).collect_vec();
    // `ctrl 2` does not identify the sample `ctrl` if another name equals it.
    let best_ranks = matches.iter().flatten().map(|&(rank, sample)| (sample, rank)).into_grouping_map().min();
    let is_best = |(rank, sample): &(usize, usize)| best_ranks[sample] == *rank;
    matches.into_iter().map(|entry| Some(entry.filter(is_best)?.1)).collect()
}

/// Returns `None` unless a column names at least half of the samples, or of the levels of a label column.
pub(super) fn match_samples(data: &Concatenation, table: &LabelTable) -> Result<Option<RowMatch>> {
    if table.row_count() > MAX_SHEET_ROW_COUNT {
        return Ok(None);
    }
    let Concatenation { dataset, samples } = data;
    // The dataset has no such factor if each sample is one cell.
    let sample_codes =
        samples.iter().enumerate().flat_map(|(index, sample)| sample.rows.clone().map(move |_| Some(index)));
    let sample_factor = Factor::new("sample", samples.iter().map(|sample| sample.name.clone()).collect(), sample_codes);
    let mut keys = Vec::new();
    for &column_index in &table.key_candidates {
        let (column_name, column) = &table.columns[column_index];
        let names = column.to_strings();
        // Unnamed numbers are row numbers, and match numbered samples by chance.
        if samples.len() > 1 && !(column_name.is_empty() && is_row_index(column)) {
            keys.push(SheetKey::new(column_index, &sample_factor, find_sample_indices(samples, &names)));
        }
        // Small integers match by chance, so only the name of their column can relate them.
        let is_comparable = |factor: &&Factor| {
            !matches!(column, Column::Numbers(_)) || split_tokens(column_name) == split_tokens(&factor.name)
        };
        for factor in dataset.columns.iter().filter(is_comparable) {
            let level_by_name: HashMap<_, _> = factor.levels.iter().zip(0..).collect();
            keys.push(SheetKey::new(column_index, factor, names.iter().map(|name| level_by_name.get(name).copied())));
        }
    }
    let count_levels = |key: &SheetKey, row_count| key.level_rows.iter().filter(|rows| rows.len() >= row_count).count();
    // Replicates or batches may have the same numbers as the samples, so text and then the column's name break a tie.
    let compute_rank = |key: &SheetKey| {
        let (name, column) = &table.columns[key.column_index];
        let is_key_name = split_words(name).iter().any(|word| KEY_WORDS.contains(&word.as_str()));
        let is_numeric = matches!(column, Column::Numbers(_));
        (count_levels(key, 2) > 0, usize::MAX - count_levels(key, 1), is_numeric, !is_key_name)
    };
    let best_key =
        keys.into_iter().filter(|key| 2 * count_levels(key, 1) >= key.level_rows.len()).min_by_key(compute_rank);
    match best_key {
        // A longer table with repeated keys describes something else, such as trials or other cells.
        Some(key) if count_levels(&key, 2) > 0 && table.row_count() > 2 * key.level_rows.len() => Ok(None),
        Some(key) => key.to_row_match(&table.file.name).map(Some),
        None => Ok(None),
    }
}

fn is_row_index(column: &Column) -> bool {
    matches!(column, Column::Numbers(numbers) if numbers.array_windows().all(|[left, right]| right - left == 1.0))
}

impl<'a> SheetKey<'a> {
    /// `levels` has the level of `factor` that each row of the table names.
    fn new(column_index: usize, factor: &'a Factor, levels: impl IntoIterator<Item = Option<usize>>) -> Self {
        let mut level_rows = vec![vec![]; factor.levels.len()];
        for (row, level) in levels.into_iter().enumerate() {
            level.inspect(|&level| level_rows[level].push(row));
        }
        Self { column_index, factor, level_rows }
    }

    fn to_row_match(&self, file_name: &str) -> Result<RowMatch> {
        let Factor { name, levels, .. } = self.factor;
        if let Some(level) = self.level_rows.iter().position(|rows| rows.len() > 1) {
            bail!("The {name} {} has more than one row of labels. Remove the duplicates.", levels[level]);
        }
        let level_rows = self.level_rows.iter().map(|rows| rows.first().copied()).collect_vec();
        let missing_levels = level_rows.iter().positions(Option::is_none).map(|level| &levels[level]);
        let note = format!("\"{file_name}\" has no row for these levels of {name}: {}.", format_list(missing_levels));
        Ok(RowMatch {
            key_columns: vec![self.column_index],
            table_rows: self.factor.iter_codes().map(|level| level_rows[level?]).collect(),
            description: format!("A sample sheet, joined by {name}."),
            notes: Vec::from_iter((count_matches(&level_rows) < levels.len()).then_some(note)),
        })
    }
}
