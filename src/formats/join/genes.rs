//! Names and annotates the genes from a table of identifiers and symbols.

use std::collections::HashMap;

use itertools::{Itertools, chain, iproduct, izip};
use unbraid_core::text::{format_count, pluralize};
use unbraid_data::{Column, Dataset, strip_gene_version};

use super::{
    cell_match::count_matches,
    label_table::{LabelTable, RowMatch},
};
use crate::gene_names::find_symbol_column;

/// A table of transcripts has several rows for each gene.
const MAX_ROWS_PER_GENE: usize = 10;

/// Returns `None`, and changes nothing, unless a column has half of the genes, or half of its values are genes.
pub(super) fn join_gene_table(dataset: &mut Dataset, table: &LabelTable) -> Option<RowMatch> {
    if dataset.recording.is_some() {
        return None;
    }
    // A list without a header, such as Cell Ranger's, has its first gene in the header's position.
    let text_columns = table
        .columns
        .iter()
        .map(|(name, column)| chain([name.clone()], column.to_strings()).collect_vec())
        .collect_vec();
    let aliases = dataset.source.feature_columns.iter().filter(|(_, column)| !matches!(column, Column::Numbers(_)));
    let name_lists =
        chain([dataset.feature_names.clone()], aliases.map(|(_, column)| column.to_strings())).collect_vec();
    let matches = iproduct!(
        name_lists.iter().filter(|names| 2 * names.iter().unique().count() > names.len()),
        &table.key_candidates
    )
    .map(|(names, &index)| (index, match_genes(names, &text_columns[index])));
    let (key_index, rows) = matches.min_by_key(|(_, rows)| usize::MAX - count_matches(rows))?;
    let match_count = count_matches(&rows);
    if match_count < 2 || 2 * match_count < rows.len().min(table.row_count()) {
        return None;
    }
    // A table of counts in long format repeats each gene for many cells.
    let has_numbers = table.columns.iter().any(|(_, column)| matches!(column, Column::Numbers(_)));
    if has_numbers && table.row_count() > MAX_ROWS_PER_GENE * text_columns[key_index].iter().unique().count() {
        return None;
    }

    let has_header = table.table.has_header() && !rows.contains(&Some(0));
    let mut columns = Vec::new();
    for (index, ((name, column), texts)) in izip!(&table.columns, &text_columns).enumerate() {
        let selected_column = match column {
            Column::Numbers(_) if has_header => {
                column.select_rows(&rows.iter().map(|row| Some((*row)? - 1)).collect_vec())
            }
            _ => Column::Texts(rows.iter().map(|row| row.map_or("", |row| &texts[row])).collect()),
        };
        let name = if has_header && !name.is_empty() { name.clone() } else { format!("column {}", index + 1) };
        columns.extend((index != key_index).then_some((name, selected_column)));
    }
    let note = rename_genes(dataset, &mut columns, &table.file.name);
    columns.retain(|(name, _)| dataset.source.feature_columns.iter().all(|(other_name, _)| other_name != name));
    dataset.add_feature_columns(columns);
    let description = format!("Annotation of {}, joined by name.", pluralize(match_count, "gene"));
    dataset.notes.push(note.unwrap_or_else(|| format!("\"{}\" is not a sample. {description}", table.file.name)));
    Some(RowMatch { key_columns: vec![key_index], table_rows: vec![], description, notes: vec![] })
}

/// Returns the first row of `keys` that has each of `names`, whatever the version of an Ensembl identifier.
fn match_genes(names: &[String], keys: &[String]) -> Vec<Option<usize>> {
    let row_by_key: HashMap<_, _> =
        keys.iter().enumerate().rev().map(|(row, key)| (strip_gene_version(key), row)).collect();
    names.iter().map(|name| row_by_key.get(strip_gene_version(name)).copied().filter(|_| !name.is_empty())).collect()
}

/// Replaces identifiers by the symbols among `columns`, and adds the identifiers to those. Returns a note if it does.
fn rename_genes(dataset: &mut Dataset, columns: &mut Vec<(String, Column)>, file_name: &str) -> Option<String> {
    let text_columns = columns.iter().filter(|(_, column)| !matches!(column, Column::Numbers(_)));
    let mut candidates = text_columns.map(|(name, column)| (name.clone(), column.to_strings())).collect_vec();
    let (_, symbols) = candidates.swap_remove(find_symbol_column(&dataset.feature_names, &candidates)?);
    columns.push(("gene_ids".into(), Column::Texts(dataset.feature_names.iter().collect())));
    let named_genes = izip!(&mut dataset.feature_names, symbols).filter(|(_, symbol)| !symbol.is_empty());
    let named_count = named_genes.map(|(name, symbol)| *name = symbol).count();
    let gene_count = format_count(dataset.feature_names.len());
    Some(format!("\"{file_name}\" named {} of the {gene_count} genes.", format_count(named_count)))
}
