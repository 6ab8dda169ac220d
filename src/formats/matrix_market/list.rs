//! A text file beside a matrix, which may list its cells or its genes. Its line count shows whether it has a header.

use std::ops::Range;

use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;
use unbraid_core::{Result, limits};
use unbraid_data::Labels;

use super::list_hints::{ListHints, is_barcode, is_header_name};
use crate::{error::make_corruption_error, file::File, gene_names::is_identifier};

/// A table with more columns is a matrix, and only this many of them are read.
const MAX_COLUMN_COUNT: usize = 1_000;
/// The number of lines from which the delimiter and the kind of names are inferred.
const SAMPLE_LINE_COUNT: usize = 100;

pub struct List<'a> {
    pub file: &'a File,
    pub hints: ListHints,
    /// Includes the header, if there is one.
    pub line_count: usize,
    columns: Vec<Labels>,
    can_have_header: bool,
    must_have_header: bool,
}

impl<'a> List<'a> {
    /// Reads `file`. Of the lines after the first `max_line_count`, it keeps only the number.
    pub fn read(file: &'a File, hints: ListHints, max_line_count: usize) -> Result<Self> {
        let text = file.read_text()?;
        let sample = text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE_LINE_COUNT).collect_vec();
        let mut builder = ReaderBuilder::new();
        builder.delimiter(select_delimiter(&sample)).has_headers(false).flexible(true);
        let mut reader = builder.from_reader(text.as_bytes());
        let (mut record, mut columns, mut line_count) = (StringRecord::new(), Vec::<Labels>::new(), 0);
        let mut is_first_line_short = false;
        while reader.read_record(&mut record).map_err(make_corruption_error)? {
            if record.iter().all(|field| field.trim().is_empty()) {
                continue;
            }
            let field_count = record.len().min(MAX_COLUMN_COUNT);
            if line_count == 0 {
                columns = vec![Labels::default(); field_count];
            } else if line_count == 1 && field_count == columns.len() + 1 {
                // R writes no name above the row names.
                columns.insert(0, Labels::from_iter([""]));
                is_first_line_short = true;
            }
            line_count += 1;
            if line_count <= max_line_count {
                limits::DECOMPRESSED_BYTE_LIMIT.check_size([line_count, columns.len(), size_of::<Option<u32>>()])?;
                for (index, column) in columns.iter_mut().enumerate() {
                    column.push(record.get(index).unwrap_or_default().trim());
                }
            }
        }
        let mut list = Self { file, hints, line_count, columns, can_have_header: false, must_have_header: false };
        (list.can_have_header, list.must_have_header) = list.classify_first_line(is_first_line_short);
        list.hints.add_content(&list.columns);
        Ok(list)
    }

    /// Returns whether the first line can be a header, and whether it must be one.
    fn classify_first_line(&self, is_short: bool) -> (bool, bool) {
        let Some(names) = self.columns.first().filter(|_| self.line_count > 1) else { return (false, false) };
        let (first_name, second_name) = (get_field(names, 0), get_field(names, 1));
        if is_short || first_name.is_empty() {
            return (true, true);
        }
        let is_recognized_name = |name: &str| is_barcode(name) || is_identifier(name) && name != "0";
        let remove_digits = |name: &str| name.replace(|character: char| character.is_ascii_digit(), "");
        let is_numbered_alike = first_name.contains(|character: char| character.is_ascii_digit())
            && remove_digits(first_name) == remove_digits(second_name);
        let has_repeated_value = self.columns.iter().any(|column| {
            let is_text = get_field(column, 0).contains(char::is_alphabetic);
            is_text && column.codes[1..].contains(&column.codes[0])
        });
        if is_recognized_name(first_name) || is_numbered_alike || has_repeated_value {
            return (false, false);
        }
        let is_header = is_header_name(first_name);
        // X is also the symbol of a viral gene.
        (is_header || self.columns.len() > 1 || is_recognized_name(second_name), is_header && first_name != "X")
    }

    /// Returns the list as one of `row_count` rows, if it has that many with or without a header.
    pub fn fit_rows(&self, row_count: usize) -> Option<ListView<'_>> {
        let has_header = self.line_count != row_count;
        let is_match =
            if has_header { self.can_have_header && self.line_count == row_count + 1 } else { !self.must_have_header };
        is_match.then_some(ListView { list: self, has_header })
    }

    /// Returns the number of lines, without a header that is certain.
    pub fn count_rows(&self) -> usize {
        self.line_count - usize::from(self.must_have_header)
    }
}

/// A space separates only quoted fields, or follows an identifier, since a name may contain spaces.
fn select_delimiter(lines: &[&str]) -> u8 {
    let data_lines = &lines[usize::from(lines.len() > 1)..];
    let has_first_field = |line: &&str| {
        line.split_once(' ').is_some_and(|(first, others)| {
            first.ends_with('"') || others.starts_with('"') || is_barcode(first) || is_identifier(first)
        })
    };
    if lines.iter().any(|line| line.contains('\t')) {
        return b'\t';
    }
    // The text of a quoted field may contain any delimiter.
    let is_delimiter = |delimiter: &u8| {
        data_lines.iter().all(|line| line.split('"').step_by(2).any(|text| text.as_bytes().contains(delimiter)))
    };
    let space = data_lines.iter().all(has_first_field).then_some(b' ');
    b";,".iter().copied().chain(space).find(is_delimiter).unwrap_or(b'\t')
}

fn get_field(column: &Labels, line_index: usize) -> &str {
    column.codes[line_index].map_or("", |code| column.dictionary[code as usize].as_str())
}

/// A list whose header is decided.
#[derive(Clone, Copy)]
pub struct ListView<'a> {
    pub list: &'a List<'a>,
    pub has_header: bool,
}

impl<'a> ListView<'a> {
    /// Returns the indices of the columns, without that of R's or pandas' row numbers.
    pub fn list_column_indices(self) -> Range<usize> {
        let column_count = self.list.columns.len();
        let counts_from = |start: usize| self.iter_column(0).zip(start..).all(|(field, row)| field.parse() == Ok(row));
        usize::from(column_count > 1 && (counts_from(0) || counts_from(1)))..column_count
    }

    /// Returns an empty string if the column has no name.
    pub fn get_column_name(self, column_index: usize) -> &'a str {
        if self.has_header { get_field(&self.list.columns[column_index], 0) } else { "" }
    }

    pub fn iter_column(self, column_index: usize) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        let column = &self.list.columns[column_index];
        (usize::from(self.has_header)..column.codes.len()).map(|line_index| get_field(column, line_index))
    }

    pub fn read_column(self, column_index: usize) -> Vec<String> {
        self.iter_column(column_index).map(String::from).collect()
    }

    /// Returns whether most values of the column are distinct, as names are and labels are not.
    pub fn has_names(self, column_index: usize) -> bool {
        let distinct_count = self.list.columns[column_index].dictionary.len().saturating_sub(self.has_header.into());
        2 * distinct_count > self.iter_column(column_index).len()
    }

    /// Returns whether most values at the start of the column satisfy `predicate`.
    pub fn is_mostly(self, column_index: usize, predicate: impl Fn(&str) -> bool) -> bool {
        let fields = self.iter_column(column_index).take(SAMPLE_LINE_COUNT);
        2 * fields.clone().filter(|field| predicate(field)).count() > fields.len()
    }

    /// Returns the first column of names. Names other than barcodes are in the first column, or are text.
    pub fn find_name_column(self) -> Option<usize> {
        let mut indices = self.list_column_indices();
        let first_index = indices.start;
        let is_name_column = |&index: &usize| {
            let is_text = self.is_mostly(index, |field| field.parse::<f64>().is_err());
            let is_integer = self.is_mostly(index, |field| field.parse::<u64>().is_ok());
            self.has_names(index) && (is_text || is_integer && index == first_index)
                || self.is_mostly(index, is_barcode)
        };
        indices.find(is_name_column)
    }
}
