//! The value of the link key `rename.`: a CSV record of an old and a new name.

use csv_core::{ReadFieldResult, Reader};

/// Returns the old and the new name in the CSV `record`, or `None` unless it has two fields and the second has text.
pub fn parse_rename(record: &str) -> Option<[String; 2]> {
    let (mut reader, mut fields, mut field) = (Reader::new(), Vec::new(), Vec::new());
    let (mut input, mut buffer) = (record.as_bytes(), vec![0; record.len() + 1]);
    loop {
        let (result, read_count, written_count) = reader.read_field(input, &mut buffer);
        input = &input[read_count..];
        field.extend_from_slice(&buffer[..written_count]);
        match result {
            ReadFieldResult::Field { .. } => fields.push(String::from_utf8(std::mem::take(&mut field)).ok()?),
            ReadFieldResult::End => return fields.try_into().ok().filter(|[_, name]: &[String; 2]| !name.is_empty()),
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
        }
    }
}

pub fn format_rename(names: [&str; 2]) -> String {
    let needs_quotes = |name: &str| name.contains([',', '"', '\r', '\n', '\u{feff}']);
    names
        .map(|name| if needs_quotes(name) { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.into() })
        .join(",")
}
