//! Detects the header among the first records of a table, below any titles and comments.

use csv::StringRecord;
use itertools::Itertools;

use super::{
    names::is_index_name,
    numbers::{NumberParser, is_number},
};

pub struct Header {
    /// One name per column. It is empty for a column that the file does not name.
    pub column_names: Vec<String>,
    /// The number of records before the first data row.
    pub data_offset: usize,
}

impl Header {
    /// Returns `None` if every one of `records` is a comment.
    pub fn detect(records: &[StringRecord]) -> Option<Self> {
        let content_records = records.iter().filter(|record| !is_comment(record));
        // The most frequent length defines the table, so that a single longer row is reported as an error.
        let length_frequencies = content_records.clone().map(StringRecord::len).counts();
        let (modal_length, _) =
            length_frequencies.into_iter().max_by_key(|&(length, frequency)| (frequency, length))?;
        let column_count =
            content_records.filter(|record| record.len() == modal_length).map(count_used_fields).max()?;
        let is_full_width = |record: &StringRecord| {
            count_used_fields(record) >= column_count
                || record.len() == modal_length && 2 * count_fields(record, is_number) > column_count
        };
        let mut start_index = records.iter().position(|record| !is_comment(record) && is_full_width(record))?;
        if let Some(next_record) = records.get(start_index + 1)
            && is_full_width(next_record)
            && is_group_header(&records[start_index], next_record, column_count)
        {
            start_index += 1;
        }

        let (preamble, rows) = records.split_at(start_index);
        let first_row = trim_fields(&rows[0]);
        let is_numeric = is_numeric_data_row(&first_row[..column_count]);
        let is_possible_data =
            is_numeric || !first_row[0].is_empty() && (1..column_count).any(|column| is_column_value(rows, column));
        let preamble_names = preamble.last().filter(|_| is_possible_data).and_then(|record| {
            if is_comment(record) {
                parse_comment_header(record, column_count, is_numeric)
            } else {
                complete_short_header(record, rows, column_count, is_numeric)
            }
        });
        let (mut column_names, data_offset) = match preamble_names {
            Some(names) => (names, start_index),
            None if is_numeric => (vec![String::new(); column_count], start_index),
            None => (first_row, start_index + 1),
        };
        let used_length = column_names.iter().rposition(|name| !name.is_empty()).map_or(0, |index| index + 1);
        column_names.truncate(used_length.max(column_count));
        Some(Self { column_names, data_offset })
    }
}

/// Returns the length of `record` without its trailing blank fields.
pub fn count_used_fields(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|field| field.trim().is_empty()).count()
}

pub fn is_comment(record: &StringRecord) -> bool {
    record[0].starts_with('#')
}

/// Returns the number of fields of `record` that satisfy `predicate` after trimming.
pub fn count_fields(record: &StringRecord, predicate: impl Fn(&str) -> bool) -> usize {
    record.iter().filter(|field| predicate(field.trim())).count()
}

fn trim_fields(record: &StringRecord) -> Vec<String> {
    record.iter().map(|field| field.trim().to_string()).collect()
}

/// Returns whether `record` names groups of columns in merged cells, and `next_record` names the columns.
fn is_group_header(record: &StringRecord, next_record: &StringRecord, column_count: usize) -> bool {
    let count_names = |record| count_fields(record, |field| !field.is_empty());
    count_names(record) + 1 < column_count
        && count_names(record) < count_names(next_record)
        && count_fields(record, is_number) + count_fields(next_record, is_number) == 0
}

/// Returns whether `fields` are numbers, other than an increasing sequence of column numbers or times.
fn is_numeric_data_row(fields: &[String]) -> bool {
    let Some((index_field, value_fields)) = fields.split_first() else { return false };
    let numbers = value_fields.iter().filter_map(|field| NumberParser::default().parse(field)).collect_vec();
    let are_numbers_increasing = value_fields.len() >= 4 && numbers.is_sorted_by(f64::lt);
    !is_index_name(index_field) && numbers.len() == value_fields.len() && !are_numbers_increasing
}

/// Returns whether the first of `rows` has a value in `column`: a number, or a label that a later row repeats.
fn is_column_value(rows: &[StringRecord], column: usize) -> bool {
    let field = &rows[0][column];
    is_number(field) || rows[1..].iter().any(|row| row.get(column) == Some(field))
}

/// Returns the column names in `comment`, which is where NumPy and some command-line tools write them.
fn parse_comment_header(comment: &StringRecord, column_count: usize, is_above_numbers: bool) -> Option<Vec<String>> {
    let mut names = trim_fields(comment);
    names.truncate(count_used_fields(comment));
    names[0] = names[0].trim_start_matches(['#', ' ']).into();
    if names.len() != column_count && is_above_numbers {
        names = names.join(" ").split_whitespace().map(String::from).collect();
    }
    if names.len() + 1 == column_count && is_above_numbers {
        names.insert(0, String::new());
    }
    (names.len() == column_count).then_some(names)
}

/// Inserts an empty name into a header `record` that lacks exactly one.
///
/// R omits the name of the first column. In a padded header, the last column may be the one without a name.
fn complete_short_header(
    record: &StringRecord,
    rows: &[StringRecord],
    column_count: usize,
    is_above_numbers: bool,
) -> Option<Vec<String>> {
    let mut names = trim_fields(record);
    names.truncate(count_used_fields(record));
    let is_record_padded = record.len() >= column_count;
    let is_spreadsheet_title = is_record_padded && names.len() == 1 && !is_above_numbers;
    if names.len() + 1 != column_count || is_spreadsheet_title {
        return None;
    }
    let count_labels =
        |column| rows.iter().filter_map(|row| row.get(column)).filter(|field| !is_number(field)).unique().count();
    let last_column_index = column_count - 1;
    let index_column =
        if is_record_padded && count_labels(last_column_index) > count_labels(0) { last_column_index } else { 0 };
    names.insert(index_column, String::new());
    Some(names)
}
