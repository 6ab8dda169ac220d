//! The banner and the size line of a Matrix Market file.

use std::io::{BufRead, Cursor, Read};

use itertools::Itertools;
use unbraid_core::{Result, bail, limits};

use crate::{
    error::{convert_io_error, make_corruption_error},
    file::File,
};

pub const MAX_LINE_LENGTH: usize = 1 << 20;
/// An entry of an array has a digit and a line break, and deflate compresses by at most 1,032 to 1.
const MAX_ENTRIES_PER_BYTE: u64 = 516;

#[derive(Clone, Copy, PartialEq)]
pub enum EntryFormat {
    /// A row, a column and a value.
    Coordinate,
    /// A row and a column, whose value is 1.
    Pattern,
    /// A value, in column-major order.
    Array,
}

pub struct MatrixHeader {
    pub entry_format: EntryFormat,
    pub has_integers: bool,
    /// [row_count, column_count]
    pub shape: [usize; 2],
    pub entry_count: u64,
    /// The number of lines before the first entry.
    pub line_count: u64,
}

/// Returns the header of `file`, checked against the limits, and the stream of its entries.
pub fn open_matrix(file: &File) -> Result<(MatrixHeader, Box<dyn BufRead>)> {
    let mut stream = file.open_stream()?;
    if matches!(stream.fill_buf().map_err(convert_io_error)?, [0xef | 0xfe | 0xff, ..]) {
        // The text starts with a byte order mark.
        stream = Box::new(Cursor::new(file.read_text()?));
    }
    let (entry_format, has_integers) = parse_banner(&read_line(&mut stream)?.to_lowercase())?;
    let mut line_count = 1;
    let size_line = loop {
        let line = read_line(&mut stream)?;
        line_count += 1;
        if line.is_empty() {
            return Err(make_corruption_error("the size line is missing"));
        } else if !line.starts_with('%') && !line.trim().is_empty() {
            break line;
        }
    };
    let parse_size = |field: &str| field.parse().ok().filter(|size: &f64| *size >= 0.0 && size.fract() == 0.0);
    let sizes: Option<Vec<_>> = size_line.split_whitespace().map(|field| Some(parse_size(field)? as u64)).collect();
    let (row_count, column_count, entry_count) = match (sizes.as_deref(), entry_format) {
        (Some(&[row_count, column_count]), EntryFormat::Array) => {
            limits::DENSE_VALUE_LIMIT.check_size([row_count, column_count])?;
            (row_count, column_count, row_count * column_count)
        }
        (Some(&[row_count, column_count, entry_count]), EntryFormat::Coordinate | EntryFormat::Pattern) => {
            limits::NONZERO_VALUE_LIMIT.check_size([entry_count])?;
            (row_count, column_count, entry_count)
        }
        _ => return Err(make_corruption_error(format!("line {line_count} is not the size of the matrix"))),
    };
    limits::ROW_LIMIT.check_size([row_count.max(column_count)])?;
    if row_count == 0 || column_count == 0 {
        bail!("The matrix is empty: it has {row_count} rows and {column_count} columns.");
    } else if entry_count / MAX_ENTRIES_PER_BYTE > file.byte_count() {
        return Err(make_corruption_error(format!(
            "{} bytes are too few for {entry_count} entries",
            file.byte_count()
        )));
    }
    let shape = [row_count as usize, column_count as usize];
    Ok((MatrixHeader { entry_format, has_integers, shape, entry_count, line_count }, stream))
}

/// Returns the next line with its line break, or an empty string at the end of `stream`.
fn read_line(stream: &mut dyn BufRead) -> Result<String> {
    let mut line = Vec::new();
    stream.take(MAX_LINE_LENGTH as u64).read_until(b'\n', &mut line).map_err(convert_io_error)?;
    Ok(String::from_utf8_lossy(&line).into_owned())
}

/// Returns the format of the entries, and whether their values are integers.
fn parse_banner(banner: &str) -> Result<(EntryFormat, bool)> {
    let Some(("%%matrixmarket", "matrix", format, field, symmetry)) = banner.split_whitespace().collect_tuple() else {
        bail!("The first line must be a banner such as \"%%MatrixMarket matrix coordinate integer general\".");
    };
    if symmetry != "general" {
        bail!("The matrix is {symmetry}, as a graph or a table of distances is. One of cells and genes is general.");
    }
    let has_integers = matches!(field, "integer" | "unsigned-integer");
    let is_real = has_integers || matches!(field, "real" | "double");
    match format {
        "coordinate" if is_real => Ok((EntryFormat::Coordinate, has_integers)),
        "coordinate" if field == "pattern" => Ok((EntryFormat::Pattern, false)),
        "array" if is_real => Ok((EntryFormat::Array, has_integers)),
        _ => {
            bail!("The matrix is \"{format} {field}\", expected a coordinate matrix or an array of integers or reals.")
        }
    }
}
