//! Parses the entries of a Matrix Market file from a stream, one block at a time.

use std::io::{BufRead, Read};

use unbraid_core::Result;
use unbraid_math::{csr_matrix::CsrMatrix, parallel::map_in_parallel};

use super::{
    assembler::{Entry, MatrixAssembler},
    header::{EntryFormat, MAX_LINE_LENGTH, MatrixHeader},
};
use crate::error::{convert_io_error, make_corruption_error};

/// The number of bytes in memory at a time, and the number that one thread parses at a time.
const BLOCK_LENGTH: usize = 4 << 20;
const CHUNK_LENGTH: usize = 128 << 10;
/// An `f64` represents every integer of this many digits.
const MAX_INTEGER_DIGITS: usize = 15;

/// Returns the matrix as cells × genes.
pub fn read_matrix(header: &MatrixHeader, mut stream: Box<dyn BufRead>, has_cells_in_rows: bool) -> Result<CsrMatrix> {
    let is_array = header.entry_format == EntryFormat::Array;
    let mut assembler = MatrixAssembler::new(header.shape, if is_array { 0 } else { header.entry_count as usize });
    let (mut block, mut line_count, mut entry_count, mut is_complete) = (Vec::new(), header.line_count, 0, false);
    while !is_complete {
        let mut block_stream = stream.by_ref().take(BLOCK_LENGTH as u64);
        is_complete = block_stream.read_to_end(&mut block).map_err(convert_io_error)? < BLOCK_LENGTH;
        let line_end = block.iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index + 1);
        let length = if is_complete { block.len() } else { line_end };
        if block.len() - length > MAX_LINE_LENGTH {
            return Err(make_corruption_error(format!("a line has more than {MAX_LINE_LENGTH} bytes")));
        }
        for mut chunk in map_in_parallel(split_chunks(&block[..length]), |text| parse_chunk(text, header)) {
            line_count += chunk.line_count;
            if let Some(problem) = chunk.problem {
                return Err(make_corruption_error(format!("line {line_count} {problem}")));
            }
            let start_index = entry_count;
            entry_count += chunk.entries.len() as u64;
            if entry_count > header.entry_count {
                return Err(make_corruption_error(format!("it has more than its {} entries", header.entry_count)));
            }
            if is_array {
                locate_array_entries(&mut chunk.entries, start_index, header.shape[0] as u64);
            }
            assembler.add_entries(&chunk.entries)?;
        }
        block.drain(..length);
    }
    if entry_count < header.entry_count {
        return Err(make_corruption_error(format!("it declares {} entries and has {entry_count}", header.entry_count)));
    }
    assembler.build(usize::from(!has_cells_in_rows))
}

/// Splits `text` after the first line break that follows each [`CHUNK_LENGTH`] bytes.
fn split_chunks(mut text: &[u8]) -> Vec<&[u8]> {
    let mut chunks = Vec::new();
    while !text.is_empty() {
        let start = CHUNK_LENGTH.min(text.len());
        let (chunk, remainder) = text.split_at(text.len() - skip_line(&text[start..]).len());
        chunks.push(chunk);
        text = remainder;
    }
    chunks
}

/// Sets the coordinates of `entries`, the first of which is at `start_index` of an array, and removes the zeros.
fn locate_array_entries(entries: &mut Vec<Entry>, start_index: u64, row_count: u64) {
    let [mut row, mut column] = [start_index % row_count, start_index / row_count].map(|index| index as u32);
    entries.retain_mut(|entry| {
        entry.coordinates = [row, column];
        row += 1;
        if u64::from(row) == row_count {
            (row, column) = (0, column + 1);
        }
        entry.value != 0.0
    });
}

struct ParsedChunk {
    entries: Vec<Entry>,
    line_count: u64,
    /// Describes the last of the counted lines, if it is invalid.
    problem: Option<&'static str>,
}

fn parse_chunk(mut text: &[u8], header: &MatrixHeader) -> ParsedChunk {
    let mut chunk = ParsedChunk { entries: Vec::with_capacity(text.len() / 8), line_count: 0, problem: None };
    while !text.is_empty() && chunk.problem.is_none() {
        chunk.line_count += 1;
        skip_spaces(&mut text);
        if !matches!(text, [] | [b'%' | b'\n', ..]) {
            match parse_entry(&mut text, header) {
                Ok(entry) => chunk.entries.push(entry),
                Err(problem) => chunk.problem = Some(problem),
            }
        }
        text = skip_line(text);
    }
    chunk
}

/// Advances `text` to the end of its first line. The error describes what is wrong with that line.
#[inline(always)]
fn parse_entry(text: &mut &[u8], header: &MatrixHeader) -> Result<Entry, &'static str> {
    let format_problem = match header.entry_format {
        EntryFormat::Coordinate => "is not three numbers",
        EntryFormat::Pattern => "is not two numbers",
        EntryFormat::Array => "is not one number",
    };
    let mut entry = Entry { coordinates: [0; 2], value: 1.0 };
    if header.entry_format != EntryFormat::Array {
        for (coordinate, size) in entry.coordinates.iter_mut().zip(header.shape) {
            let index = match parse_integer(text) {
                Some(index) => index,
                // R writes 100000 as 1e+05.
                None => parse_real(text).filter(|index| index.fract() == 0.0).ok_or(format_problem)? as u64,
            };
            if !(1..=size as u64).contains(&index) {
                return Err("has a row or a column outside the matrix");
            }
            *coordinate = index as u32 - 1;
        }
    }
    if header.entry_format != EntryFormat::Pattern {
        entry.value = match parse_integer(text) {
            Some(value) => value as i64 as f32,
            None => parse_real(text).ok_or(format_problem)? as f32,
        };
    }
    if matches!(text, [] | [b'\n', ..]) { Ok(entry) } else { Err(format_problem) }
}

/// Advances `text` to its next field, if its first field has only digits.
#[inline(always)]
fn parse_integer(text: &mut &[u8]) -> Option<u64> {
    let (mut integer, mut length) = (0_u64, 0);
    while let Some(&digit @ b'0'..=b'9') = text.get(length) {
        integer = integer.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        length += 1;
    }
    if !(1..=MAX_INTEGER_DIGITS).contains(&length) || text.get(length).is_some_and(|byte| !byte.is_ascii_whitespace()) {
        return None;
    }
    *text = &text[length..];
    skip_spaces(text);
    Some(integer)
}

/// Advances `text` to its next field.
fn parse_real(text: &mut &[u8]) -> Option<f64> {
    let (field, remainder) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
    *text = remainder;
    skip_spaces(text);
    str::from_utf8(field).ok()?.parse().ok()
}

#[inline(always)]
fn skip_spaces(text: &mut &[u8]) {
    while let [b' ' | b'\t' | b'\r', remainder @ ..] = *text {
        *text = remainder;
    }
}

/// Returns what follows the first line break of `text`.
#[inline(always)]
fn skip_line(text: &[u8]) -> &[u8] {
    text.iter().position(|&byte| byte == b'\n').map_or(&[], |index| &text[index + 1..])
}
