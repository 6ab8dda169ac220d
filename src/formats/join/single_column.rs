//! Reads a file of one column, which has the labels of the cells or the trials in their order.

use csv::WriterBuilder;
use itertools::Itertools;
use unbraid_core::limits::ROW_LIMIT;

use crate::{
    file::File,
    table::{NumberParser, is_missing},
};

/// A longer file is not a list of labels.
const MAX_BYTE_COUNT: u64 = 16 * ROW_LIMIT.max;

/// Returns `file` as a table with a header and row numbers, if each line has one label. A blank line is a missing one.
///
/// `row_count` is the expected number of labels.
pub(super) fn convert_single_column(file: &File, row_count: usize) -> Option<File> {
    let text = (file.byte_count() <= MAX_BYTE_COUNT).then(|| file.read_text().ok())??;
    let lines = text.trim_start_matches("# ").lines().take(ROW_LIMIT.max as usize + 1);
    let mut labels: Vec<_> = lines.map(parse_field).collect::<Option<_>>()?;
    let line_count = labels.iter().rposition(|label| !label.is_empty())? + 1;
    let header = has_header(&labels[..line_count], row_count).then(|| labels.remove(0));
    labels.truncate(row_count.max(line_count - usize::from(header.is_some())));
    // Distinct texts are names.
    let text_count = labels.iter().filter(|label| !is_numeric(label)).unique().count();
    if labels.len() < 2 || 2 * text_count > labels.len() {
        return None;
    }
    let stem = file.base_name().split('.').next().unwrap_or_default();
    let mut writer = WriterBuilder::new().delimiter(b'\t').from_writer(Vec::new());
    writer.write_record(["", header.filter(|name| !is_numeric(name)).unwrap_or(stem)]).ok()?;
    for (number, label) in (1..).zip(labels) {
        writer.write_record([format!("{number}").as_str(), label]).ok()?;
    }
    Some(File::new(&file.name, writer.into_inner().ok()?))
}

/// Returns `None` if `line` has a delimiter outside quotes.
fn parse_field(line: &str) -> Option<&str> {
    let line = line.trim_matches(' ');
    let quoted_text = line.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    let reserved_characters: &[char] = if quoted_text.is_some() { &['"'] } else { &['"', '\t', ',', ';'] };
    Some(quoted_text.unwrap_or(line)).filter(|text| !text.contains(reserved_characters))
}

/// The number of lines alone must not decide, since a header would then make up for a missing label.
fn has_header(lines: &[&str], row_count: usize) -> bool {
    // pandas names a column 0 by default.
    let is_default_name =
        lines[0] == "0" && (lines.len() == row_count + 1 || !lines.iter().all(|line| is_numeric(line)));
    is_default_name || !is_numeric(lines[0]) && !lines[1..].contains(&lines[0])
}

fn is_numeric(text: &str) -> bool {
    is_missing(text) || NumberParser::default().parse(text).is_some()
}
