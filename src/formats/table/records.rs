//! Reads the records of delimited text as a stream, so that the text is never held in memory.

use std::io::{BufRead, Read, Take};

use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord};
use unbraid_core::{
    Error, Result, bail,
    limits::{DECOMPRESSED_BYTE_LIMIT, FEATURE_LIMIT},
    text::format_count,
};

use super::header::count_used_fields;
use crate::{
    error::{convert_io_error, make_corruption_error},
    file::File,
};

/// A record needs a word of memory for each field, so its length is limited before it is parsed.
const MAX_RECORD_BYTE_COUNT: u64 = 32 * FEATURE_LIMIT.max;
const BUFFER_SIZE: usize = 1 << 16;

pub struct RecordReader {
    reader: Reader<Take<Box<dyn BufRead>>>,
    /// Consecutive spaces align columns, and count as one delimiter.
    is_space_delimited: bool,
}

impl RecordReader {
    /// `file` is UTF-8 text, which may be gzipped.
    pub fn new(file: &File, delimiter: u8) -> Result<Self> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(BUFFER_SIZE);
        Ok(Self { reader: builder.from_reader(file.open_stream()?.take(0)), is_space_delimited: delimiter == b' ' })
    }

    /// Returns the number of bytes that have been parsed.
    pub fn get_offset(&self) -> u64 {
        self.reader.position().byte()
    }

    /// Overwrites `record` with the next one that is not blank. Returns false at the end of the file.
    pub fn read_record(&mut self, record: &mut StringRecord) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(MAX_RECORD_BYTE_COUNT);
            let line_number = self.reader.position().line();
            let result = self.reader.read_record(record);
            if self.reader.get_ref().limit() == 0 {
                bail!(
                    "Line {line_number} is longer than the limit of {} bytes. Check for an unclosed quote, or save \
                     the cells as .h5ad.",
                    format_count(MAX_RECORD_BYTE_COUNT)
                );
            }
            if !result.map_err(convert_csv_error)? {
                return Ok(false);
            }
            DECOMPRESSED_BYTE_LIMIT.check_size([self.get_offset()])?;
            if self.is_space_delimited && record.iter().any(str::is_empty) {
                let mut fields = StringRecord::with_capacity(record.as_slice().len(), 0);
                fields.extend(record.iter().filter(|field| !field.is_empty()));
                fields.set_position(record.position().cloned());
                *record = fields;
            }
            FEATURE_LIMIT.check_size([record.len()])?;
            if count_used_fields(record) > 0 {
                return Ok(true);
            }
        }
    }
}

fn convert_csv_error(error: csv::Error) -> Error {
    let message = error.to_string();
    match error.into_kind() {
        ErrorKind::Io(error) => convert_io_error(error),
        ErrorKind::Utf8 { .. } => {
            Error::Data("The file is not valid UTF-8 text. In a spreadsheet, save it as \"CSV UTF-8\".".into())
        }
        _ => make_corruption_error(message),
    }
}

/// Returns the number of lines of `file` that are not empty. It is far faster than parsing them.
pub fn count_lines(file: &File) -> Result<u64> {
    let is_line_break = |byte: u8| (byte == b'\n') | (byte == b'\r');
    let is_line_start = |previous_byte: u8, byte: u8| is_line_break(previous_byte) & !is_line_break(byte);
    let (mut stream, mut line_count, mut byte_count, mut previous_byte) = (file.open_stream()?, 0, 0, b'\n');
    loop {
        let bytes = stream.fill_buf().map_err(convert_io_error)?;
        let (Some(&first_byte), Some(&last_byte)) = (bytes.first(), bytes.last()) else { return Ok(line_count) };
        let start_flags = bytes.iter().zip(&bytes[1..]).map(|(&left, &right)| u32::from(is_line_start(left, right)));
        line_count += u64::from(start_flags.sum::<u32>() + u32::from(is_line_start(previous_byte, first_byte)));
        let length = bytes.len();
        (previous_byte, byte_count) = (last_byte, byte_count + length as u64);
        DECOMPRESSED_BYTE_LIMIT.check_size([byte_count])?;
        stream.consume(length);
    }
}
