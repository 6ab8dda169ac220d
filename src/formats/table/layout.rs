//! Detects the delimiter and the header of a table from its first records.

use csv::StringRecord;
use itertools::Itertools;
use unbraid_core::Result;

use super::{
    header::{Header, is_comment},
    records::RecordReader,
};
use crate::file::File;

/// In order of preference, since a table with semicolons may have a decimal comma in every field.
const DELIMITERS: [u8; 5] = *b"\t;,| ";
/// The number of records from which the layout is inferred.
const SAMPLE_RECORD_COUNT: usize = 60;
/// Beyond this many bytes, the sample ends with `MIN_SAMPLE_RECORD_COUNT` records.
const SAMPLE_BYTE_COUNT: u64 = 8_000_000;
const MIN_SAMPLE_RECORD_COUNT: usize = 5;

pub struct Layout {
    pub delimiter: u8,
    pub header: Header,
    /// The number of records in the sample.
    pub record_count: usize,
    /// Whether every record has several fields, and as many as the others, except that R's header lacks one.
    is_rectangular: bool,
}

/// Returns `None` if no delimiter splits most records.
pub fn detect_layout(file: &File) -> Result<Option<Layout>> {
    let mut first_layout: Option<Layout> = None;
    for delimiter in DELIMITERS {
        // With a wrong delimiter, a quote may start a field that never ends.
        let result = try_delimiter(file, delimiter).or_else(|error| first_layout.as_ref().map(|_| None).ok_or(error));
        let Some(layout) = result? else { continue };
        // A delimiter that splits fewer fields, and not the header, is a character in the labels.
        let has_more_columns = |first: &Layout| layout.header.column_names.len() > first.header.column_names.len();
        if layout.is_rectangular && first_layout.as_ref().is_none_or(has_more_columns) {
            return Ok(Some(layout));
        }
        first_layout.get_or_insert(layout);
    }
    Ok(first_layout)
}

fn try_delimiter(file: &File, delimiter: u8) -> Result<Option<Layout>> {
    let sample = read_sample(file, delimiter)?;
    let lengths = sample.iter().filter(|record| !is_comment(record)).map(StringRecord::len).collect_vec();
    if 2 * lengths.iter().filter(|&&length| length > 1).count() <= lengths.len() {
        return Ok(None);
    }
    let is_rectangular = lengths[0] > 1
        && lengths[1..].iter().all_equal()
        && (0..=1).any(|gap| lengths.last() == Some(&(lengths[0] + gap)));
    Ok(Header::detect(&sample).map(|header| Layout { delimiter, header, record_count: sample.len(), is_rectangular }))
}

fn read_sample(file: &File, delimiter: u8) -> Result<Vec<StringRecord>> {
    let (mut records, mut record, mut sample) = (RecordReader::new(file, delimiter)?, StringRecord::new(), Vec::new());
    while sample.len() < SAMPLE_RECORD_COUNT
        && (sample.len() < MIN_SAMPLE_RECORD_COUNT || records.get_offset() < SAMPLE_BYTE_COUNT)
        && records.read_record(&mut record)?
    {
        sample.push(record.clone());
    }
    Ok(sample)
}
