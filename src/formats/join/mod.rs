//! Joins tables to the samples: labels by cell, by sample or in the order of the rows, and the names of genes.

mod by_order;
mod cell_match;
mod cells;
mod genes;
mod label_table;
mod sample_sheet;
mod single_column;

use std::cell::RefCell;

use indexmap::IndexMap;
use itertools::Itertools;
use unbraid_api::{config::LoadConfig, import::TablePreview};
use unbraid_core::{Error, Result, bail, text::format_list};
use unbraid_data::{Column, Concatenation, Dataset};

use self::label_table::{LabelTable, RowMatch};
use crate::{file::File, gene_names::is_identifier, table::DelimitedTable};

/// Adds the columns of `files` to the dataset. Tables of cells come first, since a sample sheet may refer to them.
pub fn join_tables(
    data: &mut Concatenation,
    files: &[&File],
    config: &LoadConfig,
    previews: &RefCell<Vec<TablePreview>>,
) -> Result<()> {
    let (mut cell_tables, mut other_tables) = (Vec::new(), Vec::new());
    for &file in files {
        if let Some(table) = open_single_column(&data.dataset, file, config) {
            other_tables.push(table);
            continue;
        }
        let result = LabelTable::open(file, config).and_then(|table| {
            match cells::match_cells(data, &table).inspect_err(|_| table.add_preview(previews, None))? {
                Some(row_match) => cell_tables.push((table, row_match)),
                None => other_tables.push(table),
            }
            Ok(())
        });
        result.or_else(|error| handle_error(data, file, error))?;
    }
    add_labels(data, &cell_tables, previews);

    for table in other_tables {
        if !table.is_single_column
            && let Some(gene_match) = genes::join_gene_table(&mut data.dataset, &table)
        {
            table.add_preview(previews, Some(&gene_match));
            continue;
        }
        match match_unnamed_cells(data, &table, config) {
            Ok(row_match) => add_labels(data, &[(table, row_match)], previews),
            Err(error) => {
                table.add_preview(previews, None);
                handle_error(data, table.file, error)?;
            }
        }
    }
    Ok(())
}

/// Applies the tables of genes among `files` to the `datasets` that have identifiers, if others have symbols.
pub fn name_sample_genes(datasets: &mut [Dataset], files: &[&File], config: &LoadConfig) {
    let has_identifiers = |dataset: &Dataset| dataset.feature_names.iter().all(|name| is_identifier(name));
    if datasets.iter().map(has_identifiers).all_equal() {
        return;
    }
    // A table that cannot be opened is reported when it is joined.
    for table in files.iter().filter_map(|file| LabelTable::open(file, config).ok()) {
        for dataset in datasets.iter_mut().filter(|dataset| has_identifiers(dataset)) {
            genes::join_gene_table(dataset, &table);
        }
    }
}

/// Returns `None` unless `file` has one column of labels. Its spaces are delimiters only if they follow row names, or
/// separate the names in the header of a text file.
fn open_single_column<'a>(dataset: &Dataset, file: &'a File, config: &LoadConfig) -> Option<LabelTable<'a>> {
    if let Ok(table) = DelimitedTable::open(file) {
        let has_columns = |columns: Vec<(String, Column)>| {
            let (name, values) = (&columns[0].0, columns[0].1.to_strings());
            values.iter().all_unique() || file.extension() == "txt" && !name.is_empty() && !values.contains(name)
        };
        if table.delimiter != b' ' || table.parse_columns().is_ok_and(has_columns) {
            return None;
        }
    }
    let (_, row_count) = dataset.source.get_file_rows(dataset.row_names.len());
    let table = DelimitedTable::open(&single_column::convert_single_column(file, row_count)?).ok()?;
    let table =
        LabelTable { is_single_column: true, key_candidates: vec![0], ..LabelTable::new(file, table, config).ok()? };
    // A pipeline's directory has lists of numbers, such as the sorted totals of the cells.
    let is_statistic = matches!(table.columns[1].1, Column::Numbers(_)) && file.name.contains('/');
    (!is_statistic || dataset.recording.is_some()).then_some(table)
}

/// Matches a table without cell names: by sample, or else by the order of its rows.
fn match_unnamed_cells(data: &Concatenation, table: &LabelTable, config: &LoadConfig) -> Result<RowMatch> {
    if !table.is_single_column
        && let Some(row_match) = sample_sheet::match_samples(data, table)?
    {
        return Ok(row_match);
    }
    let Some(row_match) = by_order::match_in_order(data, table, config)? else {
        let sample_names = format_list(data.samples.iter().map(|sample| &sample.name));
        bail!(
            "No column contains the cell names of the matrix, such as {}, or the names of its genes or samples \
             ({sample_names}), so the table cannot be joined.",
            data.samples[0].cell_names[0]
        );
    };
    Ok(row_match)
}

/// Turns the error about `file` into a note if the user did not choose that file, or cannot have fixed it yet.
fn handle_error(data: &mut Concatenation, file: &File, error: Error) -> Result<()> {
    match error.with_file_name(&file.name) {
        // A directory may contain tables that are unrelated to the cells.
        error @ (Error::File { .. } | Error::TooLarge { .. })
            if file.name.contains('/') || data.dataset.read_options.has_inferred_axes =>
        {
            data.dataset.notes.push(format!("Not used: {error}"));
            Ok(())
        }
        error => Err(error),
    }
}

/// Adds the columns of `tables` but their keys. Columns of one name become one if they label different rows.
fn add_labels(data: &mut Concatenation, tables: &[(LabelTable, RowMatch)], previews: &RefCell<Vec<TablePreview>>) {
    let row_count = data.dataset.row_names.len();
    let mut parts_by_name = IndexMap::<_, Vec<_>>::new();
    for (table, row_match) in tables {
        table.add_preview(previews, Some(row_match));
        data.dataset.notes.extend_from_slice(&row_match.notes);
        for (index, (name, column)) in table.columns.iter().enumerate() {
            if !row_match.key_columns.contains(&index) {
                let rows =
                    row_match.table_rows.iter().enumerate().filter_map(|(row, &table_row)| Some((row, table_row?)));
                parts_by_name.entry(name).or_default().push((column, rows));
            }
        }
    }
    let mut columns = Vec::new();
    for (name, parts) in parts_by_name {
        // Each group has a mask of the rows that it labels.
        let mut groups: Vec<(Vec<bool>, Vec<_>)> = Vec::new();
        for (column, rows) in parts {
            let index = groups.iter().position(|(mask, _)| rows.clone().all(|(row, _)| !mask[row]));
            let index = index.unwrap_or_else(|| {
                groups.push((vec![false; row_count], vec![]));
                groups.len() - 1
            });
            rows.clone().for_each(|(row, _)| groups[index].0[row] = true);
            groups[index].1.push((column, rows));
        }
        columns.extend(groups.into_iter().map(|(_, parts)| (name.clone(), Column::from_parts(parts, row_count))));
    }
    data.dataset.add_label_columns(columns);
}
