//! Converts data frames to tab-separated tables, in which the table reader infers the roles of the columns.

use std::{fmt::Write, io, sync::Arc};

use csv::WriterBuilder;
use itertools::Itertools;
use unbraid_core::Result;
use unbraid_data::Column;

use super::{
    frame::{Frame, VectorReader, is_data_frame},
    parser::{parse_file, peek_frame_shape},
    variables::{MAX_LABEL_COLUMN_COUNT, count_numbers, is_container, is_matrix, list_variables},
};
use crate::{
    budget::{Budget, Buffer},
    error::convert_io_error,
    file::File,
};

/// A larger data frame with many columns is read as a matrix, which needs no copy as text.
const MAX_TABLE_VALUE_COUNT: u64 = 10_000_000;

/// Returns a table for each data frame of `file` if it has no other data, and otherwise `file` itself.
pub fn convert_data_frames(file: &File, budget: &Arc<Budget>) -> Result<Vec<File>> {
    let is_table =
        |column_count, value_count| column_count <= MAX_LABEL_COLUMN_COUNT || value_count <= MAX_TABLE_VALUE_COUNT;
    // The reader reports a file whose start is invalid.
    let shape = peek_frame_shape(file).ok().flatten();
    if !shape.is_some_and(|[row_count, column_count]| is_table(column_count, row_count.saturating_mul(column_count))) {
        return Ok(vec![file.clone()]);
    }
    let (parsed_file, mut vectors) = (parse_file(file)?, VectorReader::new(file));
    let (frames, other_variables): (Vec<_>, Vec<_>) =
        list_variables(&mut vectors, &parsed_file)?.into_iter().partition(|&(_, object)| is_data_frame(object));
    if frames.is_empty()
        || frames.iter().any(|&(_, frame)| !is_table(frame.iter_elements().count() as u64, count_numbers(frame)))
        || other_variables.iter().any(|&(_, object)| is_container(object) || is_matrix(object))
    {
        return Ok(vec![file.clone()]);
    }
    budget.count_files(frames.len())?;
    let mut tables = Vec::new();
    for (name, object) in &frames {
        let suffix = if frames.len() == 1 { String::new() } else { format!("/{}", name.replace('/', "_")) };
        let mut table = Buffer::with_capacity(budget, 0)?;
        write_table(vectors.read_frame(*object)?, &mut table).map_err(convert_io_error)?;
        tables.push(File::new(format!("{}{suffix}.tsv", file.name), table));
    }
    Ok(tables)
}

/// As in `write.csv`, the row names are a first column without a name. An unusable column is empty.
fn write_table(mut frame: Frame, table: &mut Buffer) -> io::Result<()> {
    if !frame.row_names.is_empty() {
        frame.columns.insert(0, (String::new(), Column::Texts(frame.row_names.iter().collect())));
    }
    let mut writer = WriterBuilder::new().delimiter(b'\t').from_writer(table);
    writer.write_record(frame.columns.iter().map(|(name, _)| name)).map_err(unwrap_io_error)?;
    // Only a column with values shows that the declared row count is true.
    let row_count = frame.columns.iter().map(|(_, column)| column.row_count()).max().unwrap_or(0);
    let mut fields = frame.columns.iter().map(|_| String::new()).collect_vec();
    for row in 0..row_count {
        fields.iter_mut().zip(&frame.columns).for_each(|(field, (_, column))| format_field(field, column, row));
        writer.write_record(&fields).map_err(unwrap_io_error)?;
    }
    writer.flush()
}

fn format_field(field: &mut String, column: &Column, row: usize) {
    field.clear();
    match column {
        Column::Numbers(numbers) => {
            if let Some(number) = numbers.get(row).filter(|number| !number.is_nan()) {
                write!(field, "{number}").expect("writing to a String does not fail");
            }
        }
        Column::Texts(labels) | Column::Categories(labels) => {
            let code = labels.codes.get(row).copied().flatten();
            field.extend(code.and_then(|code| labels.dictionary.get_index(code as usize)).map(String::as_str));
        }
        Column::Unusable(_) => {}
    }
}

/// Preserves the error for an exceeded limit, which the conversion of the csv crate would wrap.
fn unwrap_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        _ => io::ErrorKind::InvalidData.into(),
    }
}
