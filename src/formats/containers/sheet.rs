//! Collects the cells of a sheet, and writes them as a tab-separated table.

use std::{collections::HashMap, fmt::Write, sync::Arc};

use calamine::{DataRef, Dimensions, ExcelDateTime};
use itertools::Itertools;
use unbraid_core::Result;

use crate::{
    budget::{Budget, Buffer},
    error::make_corruption_error,
};

const MAX_COLUMN_COUNT: usize = 16_384;
/// It does not occur in UTF-8.
const FIELD_TERMINATOR: u8 = 0xff;
/// Text with any delimiter is quoted, so that a sheet with one column is not split.
const QUOTED_CHARACTERS: [char; 8] = ['\t', '\n', '\r', '"', ',', ';', '|', ' '];

/// The cells that have a value, in row-major order. Empty rows and columns take no memory, and are not written.
pub struct SparseSheet {
    /// Each is followed by [`FIELD_TERMINATOR`].
    fields: Buffer,
    /// One for each field.
    column_indices: Vec<u16>,
    /// The index and the number of fields of each row.
    rows: Vec<(u32, usize)>,
    last_position: Option<(u32, u32)>,
    field_text: String,
}

impl SparseSheet {
    pub fn new(budget: &Arc<Budget>) -> Result<Self> {
        let fields = Buffer::with_capacity(budget, 0)?;
        Ok(Self { fields, column_indices: vec![], rows: vec![], last_position: None, field_text: String::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn push_cell(&mut self, position @ (row, column): (u32, u32), value: &DataRef) -> Result<()> {
        self.field_text.clear();
        format_value(&mut self.field_text, value);
        if self.field_text.is_empty() {
            return Ok(());
        }
        if self.last_position.replace(position) >= Some(position) || column as usize >= MAX_COLUMN_COUNT {
            return Err(make_corruption_error(format!("the cells of row {} are out of order", u64::from(row) + 1)));
        }
        match self.rows.last_mut() {
            Some((last_row, field_count)) if *last_row == row => *field_count += 1,
            _ => self.rows.push((row, 1)),
        }
        self.column_indices.push(column as u16);
        self.fields.append_bytes(self.field_text.as_bytes())?;
        self.fields.append_bytes(&[FIELD_TERMINATOR])
    }

    /// The value of a merged range is repeated in its cells, except across a row that has no other value: a title.
    pub fn write_table(self, merged_ranges: &[Dimensions], budget: &Arc<Budget>) -> Result<Buffer> {
        let columns = self.list_used_columns();
        let text_length = (self.fields.as_bytes().len() - self.column_indices.len()) as u64;
        let mut table = Buffer::with_capacity(budget, text_length + self.rows.len() as u64 * columns.len() as u64)?;
        let range_ends: HashMap<_, _> = merged_ranges.iter().map(|range| (range.start, range.end)).collect();
        let mut cells = self.column_indices.iter().zip(self.fields.as_bytes().split(|&byte| byte == FIELD_TERMINATOR));
        // For each column, the last field and the last row that it covers.
        let mut column_fields: Vec<Option<(&[u8], u32)>> = vec![None; columns.last().map_or(0, |column| column + 1)];
        for &(row, field_count) in &self.rows {
            let mut next_column = 0;
            for (&column, field) in cells.by_ref().take(field_count) {
                let column = usize::from(column);
                // Some programs keep the values that a merged range hides.
                if column < next_column {
                    continue;
                }
                let (last_row, last_column) = range_ends.get(&(row, column as u32)).copied().unwrap_or((row, 0));
                let last_column = if field_count == 1 { column } else { column.max(last_column as usize) };
                next_column = column_fields.len().min(last_column + 1);
                column_fields[column..next_column].fill(Some((field, last_row)));
            }
            for (index, &column) in columns.iter().enumerate() {
                if let Some((field, _)) = column_fields[column].filter(|&(_, last_row)| row <= last_row) {
                    table.append_bytes(field)?;
                }
                table.append_bytes(if index + 1 == columns.len() { b"\n" } else { b"\t" })?;
            }
        }
        Ok(table)
    }

    fn list_used_columns(&self) -> Vec<usize> {
        let mut is_used = vec![false; MAX_COLUMN_COUNT];
        self.column_indices.iter().for_each(|&column| is_used[usize::from(column)] = true);
        is_used.into_iter().positions(|is_used| is_used).collect()
    }
}

fn format_value(field: &mut String, value: &DataRef) {
    let result = match value {
        DataRef::Int(number) => write!(field, "{number}"),
        DataRef::Float(number) => write!(field, "{number}"),
        DataRef::Bool(flag) => field.write_str(if *flag { "TRUE" } else { "FALSE" }),
        DataRef::SharedString(text) => format_text(field, text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => format_text(field, text),
        DataRef::DateTime(time) => field.write_str(&format_time(time)),
        DataRef::Error(_) => field.write_str("NA"),
        DataRef::Empty => Ok(()),
    };
    result.expect("writing to a String does not fail");
}

fn format_text(field: &mut String, text: &str) -> std::fmt::Result {
    if text.trim().is_empty() {
        Ok(())
    } else if text.contains(QUOTED_CHARACTERS) {
        write!(field, "\"{}\"", text.replace('"', "\"\""))
    } else {
        field.write_str(text)
    }
}

/// Returns a date as in ISO 8601, and a duration or a time of day as `hh:mm:ss`.
fn format_time(time: &ExcelDateTime) -> String {
    let format_clock = |milliseconds: u64| {
        let (seconds, fraction) = (milliseconds / 1_000, milliseconds % 1_000);
        let fraction_text = if fraction == 0 { String::new() } else { format!(".{fraction:03}") };
        format!("{:02}:{:02}:{:02}{fraction_text}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
    };
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{}", format_clock((days.abs() * 86_400_000.0).round() as u64));
    }
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    let seconds = [hour, minute, second].into_iter().fold(0, |total, part| total * 60 + u64::from(part));
    match seconds * 1_000 + u64::from(millisecond) {
        0 => format!("{year:04}-{month:02}-{day:02}"),
        milliseconds => format!("{year:04}-{month:02}-{day:02}T{}", format_clock(milliseconds)),
    }
}
