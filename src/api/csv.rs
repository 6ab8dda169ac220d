//! Writes tables as CSV that a spreadsheet opens unchanged.

/// Prefixes an apostrophe to a cell that a spreadsheet would evaluate as a formula.
fn escape_formula(cell: String) -> String {
    let is_formula = cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !cell.parse::<f64>().is_ok_and(f64::is_finite);
    if is_formula { format!("'{cell}") } else { cell }
}

pub fn write_csv(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Vec<u8> {
    // The byte order mark makes Excel decode the file as UTF-8.
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::from("\u{feff}"));
    for row in rows {
        writer.write_record(row.into_iter().map(escape_formula)).expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}
