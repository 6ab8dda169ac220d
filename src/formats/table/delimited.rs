//! Splits delimited text into a header and data rows.

use std::{cell::OnceCell, io::BufRead, iter};

use csv::StringRecord;
use itertools::{Either, Itertools};
use unbraid_core::{
    Error, Result, bail,
    limits::{Limit, TABLE_ROW_LIMIT},
    text::pluralize,
};
use unbraid_data::{Column, Labels};

use super::{
    header::{Header, count_used_fields, is_comment},
    layout::{Layout, detect_layout},
    numbers::{NumberParser, is_missing},
    records::{RecordReader, count_lines},
    spelling::are_quantities,
};
use crate::{error::convert_io_error, file::File};

const MAX_LABEL_BYTE_COUNT: u64 = 64 * TABLE_ROW_LIMIT.max;
/// The memory that a distinct label needs besides its text.
const DICTIONARY_ENTRY_BYTE_COUNT: usize = 64;

pub struct DelimitedTable {
    /// One name per column. It is empty for a column that the file does not name.
    pub column_names: Vec<String>,
    pub delimiter: u8,
    /// UTF-8 text, which may be gzipped.
    file: File,
    /// An upper bound on the size of the text.
    max_byte_count: u64,
    line_count: OnceCell<Result<u64>>,
    /// The number of records before the first data row.
    data_offset: usize,
}

impl DelimitedTable {
    /// Reads only the first records, unless `file` is UTF-16.
    pub fn open(file: &File) -> Result<Self> {
        let max_byte_count = file.check_stream_size()?;
        let is_utf16 =
            matches!(file.open_stream()?.fill_buf().map_err(convert_io_error)?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let file = if is_utf16 { File::new(&file.name, file.read_text()?.into_bytes()) } else { file.clone() };
        let Some(Layout { delimiter, header, record_count, .. }) = detect_layout(&file)? else {
            bail!(
                "The file is not a table: it has no rows with two or more columns separated by tabs, \
                 semicolons or commas."
            );
        };
        let Header { column_names, data_offset } = header;
        if record_count <= data_offset {
            bail!("The table has a header but no rows.");
        }
        Ok(Self { column_names, delimiter, file, max_byte_count, line_count: OnceCell::new(), data_offset })
    }

    pub fn has_header(&self) -> bool {
        self.column_names.iter().any(|name| !name.is_empty())
    }

    /// Fails if the number of data rows exceeds `limit`. It parses none of them.
    pub fn check_row_count(&self, limit: Limit) -> Result<()> {
        // Each field takes at least one byte.
        if self.max_byte_count / self.column_names.len() as u64 <= limit.max {
            return Ok(());
        }
        let line_count = self.line_count.get_or_init(|| count_lines(&self.file)).clone()?;
        limit.check_size([line_count.saturating_sub(self.data_offset as u64)])
    }

    /// Returns a reader of the data rows that reuses one record.
    pub fn open_rows(&self) -> Result<RowReader> {
        let (mut records, mut row) = (RecordReader::new(&self.file, self.delimiter)?, StringRecord::new());
        for _ in 0..self.data_offset {
            records.read_record(&mut row)?;
        }
        Ok(RowReader { records, row, column_count: self.column_names.len(), row_count: 0 })
    }

    /// Iterates over copies of the data rows, up to the first error. [`Self::open_rows`] is faster.
    pub fn iter_rows(&self) -> impl Iterator<Item = Result<StringRecord>> {
        let rows = match self.open_rows() {
            Ok(mut rows) => Either::Left(iter::from_fn(move || rows.read_row().map(Option::<&_>::cloned).transpose())),
            Err(error) => Either::Right(iter::once(Err(error))),
        };
        rows.take_while_inclusive(Result::is_ok)
    }

    /// Parses the entire table into named columns, which suits a table with few columns.
    pub fn parse_columns(&self) -> Result<Vec<(String, Column)>> {
        self.check_row_count(TABLE_ROW_LIMIT)?;
        let mut label_columns = vec![Labels::default(); self.column_names.len()];
        let (mut rows, mut budget) = (self.open_rows()?, LabelBudget::default());
        while let Some(row) = rows.read_row()? {
            label_columns.iter_mut().zip(row).try_for_each(|(labels, field)| budget.push_field(labels, field))?;
        }
        let mut parser = NumberParser::default();
        let columns = infer_column_types(self.column_names.iter().cloned().zip(label_columns), &mut parser);
        parser.check_separators(self.delimiter)?;
        Ok(columns)
    }
}

pub struct RowReader {
    records: RecordReader,
    row: StringRecord,
    column_count: usize,
    row_count: usize,
}

impl RowReader {
    /// Returns the next data row, which has at least one field for each column. The fields are not trimmed.
    pub fn read_row(&mut self) -> Result<Option<&StringRecord>> {
        let (row, column_count) = (&mut self.row, self.column_count);
        while self.records.read_record(row)? {
            if is_comment(row) && count_used_fields(row) <= 1 {
                continue;
            }
            if row.len() < column_count || row.len() > column_count && count_used_fields(row) > column_count {
                bail!(
                    "Line {} has {}, but the table has {column_count} columns. Check for a truncated file or a \
                     shifted row.",
                    get_line_number(row),
                    pluralize(row.len(), "field")
                );
            }
            self.row_count += 1;
            TABLE_ROW_LIMIT.check_size([self.row_count])?;
            return Ok(Some(row));
        }
        Ok(None)
    }
}

pub fn get_line_number(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

/// Limits the memory of all [`Labels`] of a table.
#[derive(Default)]
pub struct LabelBudget {
    byte_count: u64,
}

impl LabelBudget {
    /// Appends the trimmed `field` to `labels`, or a missing value for a token such as `NA`.
    pub fn push_field(&mut self, labels: &mut Labels, field: &str) -> Result<()> {
        self.push_label(labels, Some(field.trim()).filter(|label| !is_missing(label)).unwrap_or_default())
    }

    pub fn push_label(&mut self, labels: &mut Labels, label: &str) -> Result<()> {
        let entry_count = labels.dictionary.len();
        labels.push(label);
        let added_count = labels.dictionary.len() - entry_count;
        self.byte_count +=
            (size_of::<Option<u32>>() + added_count * (DICTIONARY_ENTRY_BYTE_COUNT + label.len())) as u64;
        if self.byte_count <= MAX_LABEL_BYTE_COUNT {
            return Ok(());
        }
        Err(Error::TooLarge {
            quantity_name: "Bytes of a table's names and labels".into(),
            actual: self.byte_count,
            limit: MAX_LABEL_BYTE_COUNT,
            hint_text: "Save fewer rows, or fewer columns of text.".into(),
        })
    }
}

/// Converts each of `columns` to numbers if that merges and respells no labels, and to text otherwise.
pub fn infer_column_types(
    columns: impl IntoIterator<Item = (String, Labels)>,
    parser: &mut NumberParser,
) -> Vec<(String, Column)> {
    let mut convert_labels = |labels: Labels| {
        if !are_quantities(&labels) {
            return Column::Texts(labels);
        }
        let numbers = labels.dictionary.iter().filter_map(|label| parser.parse(label)).collect_vec();
        Column::Numbers(labels.codes.iter().map(|code| code.map_or(f64::NAN, |code| numbers[code as usize])).collect())
    };
    columns.into_iter().map(|(name, labels)| (name, convert_labels(labels))).collect()
}
