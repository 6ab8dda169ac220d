//! Converts vectors to names and label columns, and data frames to tables of them.

use std::{collections::HashMap, iter};

use itertools::{Itertools, chain, izip};
use unbraid_core::{Result, limits::DECOMPRESSED_BYTE_LIMIT};
use unbraid_data::{Column, Labels, select_column_rows};

use super::{
    numbers::{NumberReader, NumberType, Numbers},
    tree::{Object, Value},
};
use crate::file::File;

/// Estimates of the memory for one decoded value.
const NUMBER_BYTE_COUNT: u64 = 8;
const STRING_BYTE_COUNT: u64 = 64;
const UNSUPPORTED_REASON: &str = "neither numbers nor text";

#[derive(Default)]
pub struct Frame {
    pub row_count: usize,
    /// Empty if the rows have no names.
    pub row_names: Vec<String>,
    pub columns: Vec<(String, Column)>,
}

/// Returns whether `object` is a `data.frame` or Bioconductor's `DataFrame`.
pub fn is_data_frame(object: Object) -> bool {
    object.has_class("data.frame") || !object.get_attribute("nrows").is_null()
}

/// Returns the row of each of `names`, or `None` if rows correspond by position, as when dplyr has dropped `row_names`.
pub fn match_rows(row_names: &[String], row_count: usize, names: &[String]) -> Option<Vec<Option<usize>>> {
    if row_names == names {
        return None;
    }
    let row_by_name: HashMap<_, _> = row_names.iter().zip(0..).collect();
    let rows = names.iter().map(|name| row_by_name.get(name).copied()).collect_vec();
    (row_count != names.len() || rows.iter().any(Option::is_some)).then_some(rows)
}

pub struct VectorReader<'a> {
    pub number_reader: NumberReader<'a>,
    /// The memory of all results. A sequence or a run of a few bytes can expand to any length.
    byte_count: u64,
}

impl<'a> VectorReader<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { number_reader: NumberReader::new(file), byte_count: 0 }
    }

    /// Accounts for `length` more values in memory.
    pub fn add_byte_count(&mut self, length: u64, element_size: u64) -> Result<()> {
        self.byte_count = self.byte_count.saturating_add(length.saturating_mul(element_size));
        DECOMPRESSED_BYTE_LIMIT.check_size([self.byte_count])
    }

    fn read_numbers(&mut self, numbers: &Numbers, element_size: u64) -> Result<&[f64]> {
        self.add_byte_count(numbers.length, element_size)?;
        self.number_reader.read_range(numbers, 0..numbers.length)
    }

    /// Returns `object` as strings. The result is empty unless it is a vector.
    pub fn read_names(&mut self, object: Object) -> Result<Vec<String>> {
        if object.has_class("factor") { Ok(self.read_column(object)?.to_strings()) } else { self.read_strings(object) }
    }

    fn read_strings(&mut self, object: Object) -> Result<Vec<String>> {
        match object.value() {
            Value::Numbers(numbers) | Value::DeferredStrings(numbers) => {
                let values = self.read_numbers(numbers, STRING_BYTE_COUNT)?;
                Ok(Column::Numbers(values.to_vec()).to_strings())
            }
            _ => Ok(object.iter_strings().map(String::from).collect()),
        }
    }

    /// Returns the elements of a list with their names. An element without a name has its position, from 1.
    pub fn read_named_elements<'t>(&mut self, list: Object<'t>) -> Result<Vec<(String, Object<'t>)>> {
        let names = chain(self.read_names(list.get_attribute("names"))?, iter::repeat(String::new()));
        let elements = izip!(names, 1_usize.., list.iter_elements());
        Ok(elements
            .map(|(name, number, element)| (if name.is_empty() { number.to_string() } else { name }, element))
            .collect())
    }

    pub fn read_column(&mut self, object: Object) -> Result<Column> {
        if object.has_class("Rle") {
            return self.read_run_length_column(object);
        }
        let numbers = match object.value() {
            Value::Numbers(numbers) => numbers,
            Value::Strings(strings) => return Ok(Column::Texts(strings.iter().collect())),
            Value::DeferredStrings(_) => return Ok(Column::Texts(self.read_strings(object)?.iter().collect())),
            _ => return Ok(Column::Unusable(UNSUPPORTED_REASON.into())),
        };
        let values = self.read_numbers(numbers, NUMBER_BYTE_COUNT)?.iter().copied();
        Ok(if object.has_class("factor") {
            let level_indices = values.map(|code| (code as usize).checked_sub(1)).collect_vec();
            let levels: Labels = self.read_strings(object.get_attribute("levels"))?.iter().collect();
            Column::Categories(levels).select_rows(&level_indices)
        } else if numbers.number_type == NumberType::Logical {
            Column::Texts(values.map(format_logical).collect())
        } else if object.has_class("Date") {
            Column::Texts(values.map(format_date).collect())
        } else if object.has_class("integer64") {
            let integers = values.map(|value| value.to_bits().cast_signed());
            Column::Numbers(integers.map(|value| if value == i64::MIN { f64::NAN } else { value as f64 }).collect())
        } else {
            Column::Numbers(values.collect())
        })
    }

    fn read_run_length_column(&mut self, object: Object) -> Result<Column> {
        let (values, lengths) = (object.get_attribute("values"), object.get_attribute("lengths"));
        let Some(lengths) = lengths.as_numbers().filter(|_| !values.has_class("Rle")) else {
            return Ok(Column::Unusable(UNSUPPORTED_REASON.into()));
        };
        let values = self.read_column(values)?;
        let lengths = self.read_numbers(lengths, NUMBER_BYTE_COUNT)?.to_vec();
        lengths.iter().try_for_each(|&length| self.add_byte_count(length as u64, NUMBER_BYTE_COUNT))?;
        let runs = lengths.iter().enumerate().flat_map(|(run, &length)| iter::repeat_n(Some(run), length as usize));
        Ok(values.select_rows(&runs.collect_vec()))
    }

    /// Returns the row count and the row names of a `data.frame` or of Bioconductor's `DataFrame`.
    pub fn read_frame_index(&mut self, object: Object) -> Result<Frame> {
        let row_names = object.get_attribute("row.names");
        // Automatic row names are stored as NA and the row count, which may be negated.
        let row_count = match row_names.get_number(0) {
            Some(first_name) if first_name.is_nan() => row_names.get_number(1),
            _ => object.get_attribute("nrows").get_number(0),
        };
        let names = if row_count.is_some() { object.get_attribute("rownames") } else { row_names };
        let row_names = self.read_names(names)?;
        let row_count = row_count.map_or(row_names.len(), |row_count| row_count.abs() as usize);
        Ok(Frame { row_count, row_names, columns: Vec::new() })
    }

    /// Reads a `data.frame` or a `DataFrame`. The columns of a nested one are named `OUTER.INNER`, as `write.csv` does.
    pub fn read_frame(&mut self, object: Object) -> Result<Frame> {
        let mut frame = self.read_frame_index(object)?;
        let mut pending_columns = self.list_columns(object, "")?;
        while let Some((name, object)) = pending_columns.pop() {
            if is_data_frame(object) {
                pending_columns.extend(self.list_columns(object, &format!("{name}."))?);
                continue;
            }
            let column = match self.read_column(object)? {
                column @ Column::Unusable(_) => column,
                column if column.row_count() == frame.row_count => column,
                _ => Column::Unusable("not one value for each row".into()),
            };
            frame.columns.push((name, column));
        }
        Ok(frame)
    }

    /// Returns the columns of `frame` with one row for each of `names`.
    pub fn align_columns(&mut self, frame: Frame, names: &[String]) -> Result<Vec<(String, Column)>> {
        let Some(rows) = match_rows(&frame.row_names, frame.row_count, names) else { return Ok(frame.columns) };
        let added_row_count = rows.len().saturating_sub(frame.row_count) as u64;
        self.add_byte_count(frame.columns.len() as u64, added_row_count * NUMBER_BYTE_COUNT)?;
        Ok(select_column_rows(&frame.columns, &rows))
    }

    /// Returns the columns in reverse order, with `prefix` before each name.
    fn list_columns<'t>(&mut self, frame: Object<'t>, prefix: &str) -> Result<Vec<(String, Object<'t>)>> {
        let columns = self.read_named_elements(frame.get_attribute("listData").or(frame))?;
        self.add_byte_count(columns.len() as u64, prefix.len() as u64)?;
        Ok(columns.into_iter().rev().map(|(name, column)| (format!("{prefix}{name}"), column)).collect())
    }
}

fn format_logical(value: f64) -> &'static str {
    match value {
        0.0 => "FALSE",
        _ if value.is_nan() => "",
        _ => "TRUE",
    }
}

/// Formats `day_count` days since 1970-01-01 as an ISO date, by counting in years that start on 1 March.
fn format_date(day_count: f64) -> String {
    if !day_count.is_finite() {
        return String::new();
    }
    let mut day = i64::from(day_count.floor() as i32) + 719_468;
    let mut year = 400 * day.div_euclid(146_097);
    day = day.rem_euclid(146_097);
    // A leap day ends its period, so it must not start another century or another year.
    for (period_year_count, period_day_count, max_period_count) in [(100, 36_524, 3), (4, 1_461, 24), (1, 365, 3)] {
        let period_count = (day / period_day_count).min(max_period_count);
        (year, day) = (year + period_count * period_year_count, day - period_count * period_day_count);
    }
    // From March, each five months have 153 days.
    let month = (5 * day + 2) / 153;
    format!("{:04}-{:02}-{:02}", year + (month + 2) / 12, (month + 2) % 12 + 1, day - (153 * month + 2) / 5 + 1)
}
