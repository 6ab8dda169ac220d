//! Summarizes the first rows of a table: whether its numbers are a matrix, and what its text columns contain.

use std::io::{BufRead, Read};

use itertools::Itertools;
use unbraid_core::Error;

use super::{
    delimited::DelimitedTable,
    names::{has_barcode, has_gene_annotation_word, is_cell_name, is_gene_property_name},
    numbers::{NumberParser, is_number},
};
use crate::file::File;

const SAMPLE_ROW_COUNT: usize = 50;
/// A table of labels seldom has this many numeric columns of one type.
pub(super) const MIN_MATRIX_COLUMN_COUNT: usize = 10;
/// This many numeric columns are a matrix whatever their types, as estimated counts mix integers and fractions.
const MIN_MIXED_COLUMN_COUNT: usize = 100;
/// A typical ratio for gzip on a table. It only serves to compare the sizes of tables.
const COMPRESSION_RATIO: u64 = 5;
/// The number of leading bytes that show whether a malformed table is a matrix.
const PREFIX_BYTE_COUNT: u64 = 1 << 20;

/// The columns of a matrix have one type, whereas statistics of cells or genes have several.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum ValueType {
    #[default]
    Zero,
    Binary,
    Count,
    Fraction,
    Signed,
}

#[derive(Default)]
pub struct TableProfile {
    pub(super) is_malformed_matrix: bool,
    pub(super) estimated_row_count: u64,
    pub(super) column_names: Vec<String>,
    pub(super) numeric_column_count: usize,
    /// The number of columns that are the values of cells or genes. It is 0 if the table is not a matrix.
    pub(super) matrix_column_count: usize,
    pub(super) value_type: ValueType,
    /// Whether the names of the numeric columns are barcodes, or differ only in their numbers.
    pub(super) has_serial_names: bool,
    /// The first values of the first column and of each text column.
    pub(super) text_columns: Vec<Vec<String>>,
}

impl TableProfile {
    /// A table that is malformed is reported when it is read or joined.
    pub fn read(file: &File) -> Self {
        let table = match DelimitedTable::open(file) {
            Ok(table) => table,
            // Outside a directory, this is an error whatever the table holds.
            Err(Error::TooLarge { .. }) if !file.name.contains('/') => return Self::default(),
            Err(_) => return Self { is_malformed_matrix: may_be_matrix(file), ..Self::default() },
        };
        let (rows, errors): (Vec<_>, Vec<_>) = table.iter_rows().take(SAMPLE_ROW_COUNT).partition_result();
        let is_numeric = |&column: &usize| 2 * rows.iter().filter(|row| is_number(&row[column])).count() > rows.len();
        let (numeric_columns, text_columns): (Vec<_>, Vec<_>) = (0..table.column_names.len()).partition(is_numeric);
        let row_byte_count = rows.iter().map(|row| row.as_slice().len() + row.len()).sum::<usize>() / rows.len().max(1);
        let estimated_row_count = if rows.len() < SAMPLE_ROW_COUNT {
            rows.len() as u64
        } else {
            file.byte_count() * if file.name.ends_with(".gz") { COMPRESSION_RATIO } else { 1 } / row_byte_count as u64
        };
        let read_texts = |column: usize| rows.iter().map(|row| row[column].trim().to_string()).collect();
        let read_numbers = |column: usize| -> Vec<f64> {
            rows.iter().filter_map(|row| NumberParser::default().parse(&row[column])).collect()
        };
        let mut profile = Self {
            is_malformed_matrix: !errors.is_empty() && may_be_matrix(file),
            estimated_row_count,
            numeric_column_count: numeric_columns.len(),
            text_columns: [0].into_iter().chain(text_columns).dedup().map(read_texts).collect(),
            column_names: table.column_names.clone(),
            ..Self::default()
        };
        let named_columns = numeric_columns.into_iter().map(|column| (table.column_names[column].as_str(), column));
        let value_columns = named_columns.filter(|&(name, column)| column > 0 && !is_gene_property_name(name));
        profile.find_matrix(&value_columns.map(|(name, column)| (name, read_numbers(column))).collect_vec());
        profile
    }

    /// Sets the fields that describe the matrix, given the name and the first values of each numeric column.
    fn find_matrix(&mut self, columns: &[(&str, Vec<f64>)]) {
        let is_statistic = |name: &str| has_gene_annotation_word(name) && !name.contains(char::is_numeric);
        let value_types =
            columns.iter().filter(|(name, _)| !is_statistic(name)).map(|(_, values)| infer_value_type(values));
        let mut type_counts = value_types.counts();
        // A sparse column may show no other value in the first rows.
        let sparse_count: usize =
            [ValueType::Zero, ValueType::Binary].iter().filter_map(|value_type| type_counts.remove(value_type)).sum();
        let is_large = columns.len() >= MIN_MIXED_COLUMN_COUNT;
        let is_signed = type_counts.get(&ValueType::Signed).is_some_and(|&count| 4 * count > columns.len());
        let (column_count, value_type) = (type_counts.into_iter().map(|(value_type, count)| (count, value_type)).max())
            .unwrap_or((0, if is_large { ValueType::Count } else { ValueType::Binary }));
        let column_count = if is_large { columns.len() } else { column_count + sparse_count };

        let has_numbered_names = columns.iter().all(|(name, _)| name.contains(char::is_numeric))
            && columns.iter().map(|(name, _)| name.replace(char::is_numeric, "")).all_equal();
        self.has_serial_names = has_numbered_names || columns.iter().all(|(name, _)| is_cell_name(name));
        self.value_type = if is_signed { ValueType::Signed } else { value_type };
        // Identifiers, positions and lengths are never 0.
        let has_zero = columns.iter().any(|(_, values)| values.contains(&0.0));
        let is_small_matrix = self.has_serial_names && !is_signed || value_type == ValueType::Count && has_zero;
        if 2 * column_count > columns.len()
            && (column_count >= MIN_MATRIX_COLUMN_COUNT || column_count >= 2 && is_small_matrix)
        {
            self.matrix_column_count = column_count;
        }
    }

    pub(super) fn is_matrix(&self) -> bool {
        self.matrix_column_count > 0
    }

    /// Returns whether the table is a matrix of counts by its values alone, whatever its names are.
    pub(super) fn is_count_matrix(&self) -> bool {
        self.value_type == ValueType::Count
            && self.matrix_column_count >= MIN_MATRIX_COLUMN_COUNT
            && 5 * self.matrix_column_count >= 4 * (self.column_names.len() - 1)
            // A sample sheet has labels and few rows.
            && (!self.has_label_column() || self.estimated_row_count >= MIN_MATRIX_COLUMN_COUNT as u64)
    }

    pub(super) fn has_label_column(&self) -> bool {
        self.text_columns.iter().skip(1).any(|values| !is_mostly_unique(values.iter()))
    }

    pub(super) fn has_row_names(&self) -> bool {
        self.text_columns
            .first()
            .is_some_and(|values| is_mostly_unique(values.iter()) && !values.iter().all(|value| is_number(value)))
    }

    /// Returns whether the table lists genes by symbol and by identifier. Unlike cell names, symbols have many stems.
    pub fn is_gene_table(&self) -> bool {
        let has_symbols = |values: &Vec<String>| {
            !values.iter().any(|value| has_barcode(value))
                && is_mostly_unique(values.iter().map(|value| value.replace(char::is_numeric, "")))
        };
        let name_columns = self.text_columns.iter().filter(|values| is_mostly_unique(values.iter())).collect_vec();
        !self.is_matrix()
            && self.estimated_row_count >= MIN_MATRIX_COLUMN_COUNT as u64
            && name_columns.len() > 1
            && name_columns.into_iter().any(has_symbols)
    }
}

fn is_mostly_unique(values: impl ExactSizeIterator<Item = impl AsRef<str>>) -> bool {
    let value_count = values.len();
    4 * values.unique_by(|value| value.as_ref().to_string()).count() > 3 * value_count
}

fn infer_value_type(values: &[f64]) -> ValueType {
    let classify_value = |&value: &f64| match value {
        ..0.0 => ValueType::Signed,
        _ if value.fract() > 0.0 => ValueType::Fraction,
        2.0.. => ValueType::Count,
        1.0.. => ValueType::Binary,
        _ => ValueType::Zero,
    };
    values.iter().map(classify_value).max().unwrap_or_default()
}

/// Returns whether `file` cannot be decompressed, or starts with a row of barcodes, of numbers or of many fields.
fn may_be_matrix(file: &File) -> bool {
    let Ok(stream) = file.open_stream() else { return true };
    let lines = stream.take(PREFIX_BYTE_COUNT).split(b'\n').filter_ok(|line| !line.starts_with(b"#"));
    lines.take(2).any(|line| {
        let Ok(line) = line else { return true };
        let line = String::from_utf8_lossy(&line);
        let fields = line.split(['\t', ',', ';']).collect_vec();
        let number_count = fields.iter().filter(|field| is_number(field)).count();
        fields.len() >= MIN_MATRIX_COLUMN_COUNT
            && 2 * fields.iter().filter(|field| has_barcode(field)).count() > fields.len()
            || fields.len() >= MIN_MIXED_COLUMN_COUNT
            || number_count > 2 && 5 * number_count >= 4 * (fields.len() - 1)
    })
}
