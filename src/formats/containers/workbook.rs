//! Converts the sheets of an Excel workbook to tab-separated tables.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read, Seek},
    sync::Arc,
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use itertools::Itertools;
use quick_xml::events::Event;
use unbraid_core::{Error, Result, bail, limits::DECOMPRESSED_BYTE_LIMIT};

use super::{limited_reader::LimitedReader, sheet::SparseSheet, zip_archive::open_zip};
use crate::{
    budget::Budget,
    error::{convert_io_error, make_corruption_error},
    file::File,
    signature::{COMPOUND_FILE_MAGIC, make_spreadsheet_error},
};

/// The ratio of the memory of calamine's shared strings to the size of their XML, for empty strings.
const SHARED_STRING_SIZE_RATIO: u64 = 4;
/// An upper bound on the memory of one of calamine's styles, without its names.
const STYLE_BYTE_COUNT: usize = 512;

/// Returns a table for each visible sheet of `file` that has a value.
pub fn convert_workbook(file: &File, budget: &Arc<Budget>) -> Result<Vec<File>> {
    let file = budget.open_seekable(file)?;
    if file.read_prefix(COMPOUND_FILE_MAGIC.len() as u64)? == COMPOUND_FILE_MAGIC {
        return Err(make_spreadsheet_error());
    }
    verify_parts(&file, budget)?;
    // Each sheet is read twice: for its cells, and for its merged ranges.
    let remaining_byte_count = &Cell::new(3 * file.byte_count() + (1 << 18));
    let reader =
        LimitedReader { reader: file.open_reader(), remaining_byte_count, error_message: "its sheets overlap" };
    let mut workbook = Xlsx::new(reader).map_err(make_corruption_error)?;
    let sheets = workbook.sheets_metadata().iter();
    let sheets = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let sheet_names = sheets.map(|sheet| sheet.name.clone()).collect_vec();
    budget.count_files(sheet_names.len())?;
    let mut tables = Vec::new();
    for sheet_name in sheet_names {
        let sheet = read_sheet(&mut workbook, &sheet_name, budget)?;
        if !sheet.is_empty() {
            let merged_ranges = workbook.merge_cells_by_sheet_name(&sheet_name).map_err(make_corruption_error)?;
            let name = format!("{}/{}.tsv", file.name, sheet_name.replace('/', "_").trim_start_matches('.'));
            tables.push(File::new(name, sheet.write_table(&merged_ranges, budget)?));
        }
    }
    if tables.is_empty() && !file.name.contains('/') {
        bail!("The workbook has no visible sheet with values.");
    }
    Ok(tables)
}

/// Checks the sizes and the checksums of the zip entries, since calamine neither limits them nor reads to their end.
fn verify_parts(file: &File, budget: &Budget) -> Result<()> {
    let mut archive = open_zip(file)?;
    let entries: Vec<_> =
        (0..archive.len()).map(|index| archive.by_index_data(index)).try_collect().map_err(make_corruption_error)?;
    let byte_count = entries.iter().map(|entry| entry.size()).fold(0, u64::saturating_add);
    budget.check_memory(byte_count)?;
    budget.count_streamed_bytes(byte_count)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(make_corruption_error)?;
        let name = entry.name_raw().to_ascii_lowercase();
        if name.ends_with(b"sharedstrings.xml") {
            budget.check_memory(entry.size() * SHARED_STRING_SIZE_RATIO)?;
        } else if name.ends_with(b"styles.xml") {
            check_style_size(BufReader::new(&mut entry))?;
        }
        io::copy(&mut entry, &mut io::sink()).map_err(convert_io_error)?;
    }
    Ok(())
}

/// calamine copies a font's name and a number format into each style, so their memory is a product of two sizes.
fn check_style_size(reader: impl BufRead) -> Result<()> {
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(reader), Vec::new());
    let (mut tag_count, mut max_tag_length) = (0, 0);
    loop {
        match reader.read_event_into(&mut buffer).map_err(make_corruption_error)? {
            Event::Start(_) | Event::Empty(_) => tag_count += 1,
            Event::Eof => return Ok(()),
            _ => {}
        }
        max_tag_length = max_tag_length.max(buffer.len());
        DECOMPRESSED_BYTE_LIMIT.check_size([tag_count, STYLE_BYTE_COUNT + max_tag_length])?;
        buffer.clear();
    }
}

fn read_sheet<R: Read + Seek>(workbook: &mut Xlsx<R>, sheet_name: &str, budget: &Arc<Budget>) -> Result<SparseSheet> {
    let mut cells = workbook.worksheet_cells_reader(sheet_name).map_err(make_corruption_error)?;
    let mut sheet = SparseSheet::new(budget)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(make_corruption_error)? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            return Err(Error::Data(format!(
                "The formula in row {}, column {} of the sheet \"{sheet_name}\" has no stored result. Open the \
                 workbook in a spreadsheet program, and save it again.",
                cell.pos.0 + 1,
                cell.pos.1 + 1
            )));
        }
        sheet.push_cell(cell.pos, &cell.value)?;
    }
    Ok(sheet)
}
