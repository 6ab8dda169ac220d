//! Selects gene symbols as the feature names when a file's index holds database identifiers.

use itertools::{Itertools, chain, izip};
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::Result;
use unbraid_data::Column;

/// An identifier such as `ENSG00000075624`, `FBgn0000042` or `P60709` has at least this many digits.
const MIN_IDENTIFIER_DIGITS: usize = 5;
const MAX_SYMBOL_LENGTH: usize = 24;
const MIN_IDENTIFIER_FRACTION: f64 = 0.8;
/// Many non-coding genes have no symbol.
const MIN_SYMBOL_FRACTION: f64 = 0.3;
/// Substrings of the names of symbol columns, in descending priority.
const SYMBOL_HINTS: [&str; 2] = ["symbol", "name"];

/// Returns the one of `columns` that the link key `names` selects. The default is `columns[index_column]`, unless that
/// holds identifiers and another holds symbols. A gene without a name has that of `columns[index_column]`.
pub fn resolve_gene_names(
    read_options: &mut ReadOptions,
    config: &LoadConfig,
    columns: Vec<(String, Vec<String>)>,
    index_column: usize,
) -> Result<Vec<String>> {
    let (_, index) = &columns[index_column];
    let default_column = find_symbol_column(index, &columns).unwrap_or(index_column);
    let column_names = columns.iter().map(|(name, _)| name.clone()).collect();
    let column = read_options.resolve_index("names", config.name_column.as_deref(), column_names, default_column)?;
    let mut names = columns[column].1.clone();
    izip!(&mut names, index).filter(|(name, _)| name.is_empty()).for_each(|(name, id)| name.clone_from(id));
    Ok(names)
}

/// Returns `None` unless `index` holds identifiers. Among the `columns` of symbols, the earliest of [`SYMBOL_HINTS`]
/// decides, and then the number of symbols.
pub fn find_symbol_column(index: &[String], columns: &[(String, Vec<String>)]) -> Option<usize> {
    if compute_fraction(index, is_identifier) < MIN_IDENTIFIER_FRACTION {
        return None;
    }
    let compute_rank = |(name, values): &(String, Vec<String>)| {
        let hint_index = SYMBOL_HINTS.iter().position(|hint| name.to_lowercase().contains(hint));
        let symbol_count = values.iter().filter(|value| is_symbol(value)).unique().count();
        (symbol_count as f64 >= MIN_SYMBOL_FRACTION * values.len() as f64)
            .then_some((hint_index.unwrap_or(SYMBOL_HINTS.len()), values.len() - symbol_count))
    };
    let ranks = columns.iter().enumerate().filter_map(|(index, column)| Some((compute_rank(column)?, index)));
    ranks.min().map(|(_, index)| index)
}

fn compute_fraction(names: &[String], predicate: fn(&str) -> bool) -> f64 {
    names.iter().filter(|name| predicate(name)).count() as f64 / names.len() as f64
}

/// Entrez identifiers and row numbers have no letters.
pub fn is_identifier(name: &str) -> bool {
    name.bytes().filter(u8::is_ascii_digit).count() >= MIN_IDENTIFIER_DIGITS || !name.chars().any(char::is_alphabetic)
}

/// Excludes descriptions, loci and probe sequences.
fn is_symbol(name: &str) -> bool {
    !is_identifier(name) && name.len() <= MAX_SYMBOL_LENGTH && !name.contains([' ', ':'])
}

/// Returns `index`, followed by the non-numeric `columns` whose values, where present, are mostly unique.
pub fn list_name_columns(index: Vec<String>, columns: &[(String, Column)]) -> Vec<(String, Vec<String>)> {
    let string_columns = columns
        .iter()
        .filter(|(_, column)| !matches!(column, Column::Numbers(_)))
        .map(|(name, column)| (name.clone(), column.to_strings()));
    let is_mostly_unique = |values: &[String]| {
        let distinct_count = values.iter().unique().count();
        2 * distinct_count > values.iter().filter(|value| !value.is_empty()).count()
            && 4 * distinct_count > values.len()
    };
    chain([("index".to_string(), index)], string_columns)
        .filter(|(name, values)| name == "index" || is_mostly_unique(values))
        .collect()
}
