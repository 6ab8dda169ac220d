//! Matches the rows of a table to rows that have no names, such as the trials of an array.

use itertools::Itertools;
use unbraid_api::{
    config::{LoadConfig, format_choice},
    import::Role,
};
use unbraid_core::{
    Error, Result, SuggestedFix, bail,
    text::{format_count, pluralize},
};
use unbraid_data::{Column, Concatenation};

use super::label_table::{LabelTable, RowMatch};

/// Returns `None` unless `data` is one array or matrix, and either its rows have no names or `table` has one column.
pub(super) fn match_in_order(
    data: &Concatenation,
    table: &LabelTable,
    config: &LoadConfig,
) -> Result<Option<RowMatch>> {
    let dataset = &data.dataset;
    let [row_noun, _] = dataset.get_axis_nouns();
    let has_numbered_rows = (1..).zip(&dataset.row_names).all(|(number, name)| *name == format!("{row_noun} {number}"));
    // The trials of a long table are in the order of their first records, which no other file shares.
    let has_row_order = dataset.recording.is_none() || !dataset.read_options.shape.is_empty();
    if !(has_numbered_rows || table.is_single_column) || !has_row_order || data.samples.len() > 1 {
        return Ok(None);
    }
    let (file_rows, file_row_count) = dataset.source.get_file_rows(dataset.row_names.len());
    if table.row_count() != file_row_count {
        bail!(
            "The table has {} below its header, but the data has {}. Give each one row, in the same order.",
            pluralize(table.row_count(), "row"),
            pluralize(file_row_count, row_noun)
        );
    }

    let (mut key_columns, mut rows) = (Vec::new(), (0..file_row_count).collect_vec());
    for &index in &table.key_candidates {
        let (name, column) = &table.columns[index];
        let Some(sorted_rows) = sort_by_row_numbers(column) else { continue };
        if !sorted_rows.is_sorted() && config.get_role(name).is_none() {
            return Err(ask_for_order(name, row_noun, file_row_count));
        }
        key_columns.push(index);
        rows = sorted_rows;
    }
    let order_text = if rows.is_sorted() { "in the order of the rows" } else { "by their numbers" };
    Ok(Some(RowMatch {
        key_columns,
        table_rows: file_rows.into_iter().map(|file_row| Some(rows[file_row])).collect(),
        description: format!("Labels of the {row_noun}s, joined {order_text}."),
        notes: vec![format!("\"{}\" was joined to the {row_noun}s {order_text}.", table.file.name)],
    }))
}

/// Returns the rows in the order of `column`, if it numbers them consecutively from 0 or 1.
fn sort_by_row_numbers(column: &Column) -> Option<Vec<usize>> {
    let Column::Numbers(numbers) = column else { return None };
    let rows = (0..numbers.len()).sorted_by(|&left, &right| numbers[left].total_cmp(&numbers[right])).collect_vec();
    let first_number = Some(numbers[*rows.first()?]).filter(|&number| number == 0.0 || number == 1.0)?;
    rows.iter().enumerate().all(|(rank, &row)| numbers[row] == first_number + rank as f64).then_some(rows)
}

fn ask_for_order(name: &str, row_noun: &str, row_count: usize) -> Error {
    let key = format!("role.{name}");
    let make_fix = |label: String, role| SuggestedFix::set_key(label, &key, format_choice(role));
    Error::Fixable {
        message: format!(
            "The column \"{name}\" numbers the {} {row_noun}s in another order than the rows. Set {key}=identifier if it \
             gives each one's index in the data, or {key}=ignored if the rows are in the order of the data.",
            format_count(row_count)
        ),
        fixes: vec![
            make_fix(format!("Join by {name}"), Role::Identifier),
            make_fix("Join in the order of the rows".into(), Role::Ignored),
        ],
    }
}
