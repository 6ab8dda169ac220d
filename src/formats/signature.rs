//! Identifies the format of a file from its content.

use std::io::Read;

use unbraid_core::{Error, Result, bail};
use zip::ZipArchive;

use crate::{
    file::{File, read_bytes_with_limit},
    groups::find_group,
};

pub const TABLE_EXTENSION: &str = "txt";
/// The signature of Microsoft's compound files: `.xls` workbooks, and encrypted `.xlsx` workbooks.
pub const COMPOUND_FILE_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

const HEADER_LENGTH: u64 = 1_024;
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// The offset of the first entry's name in a zip file.
const ZIP_NAME_OFFSET: usize = 30;
const SAVED_RUN_ENTRY_NAME: &str = "run.json";

/// The offset, the bytes and the extension. The first match applies: a v7.3 MAT-file is also HDF5, and a tar file
/// starts with an arbitrary name.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (257, b"ustar\0", "tar"),
    (257, b"ustar  \0", "tar"),
    (0, b"MATLAB 5.0 MAT-file", "mat"),
    (0, b"MATLAB 7.3 MAT-file", "mat"),
    (0, b"\x89HDF", "h5"),
    (512, b"\x89HDF", "h5"),
    (0, b"\x93NUMPY", "npy"),
    (0, b"%%MatrixMarket", "mtx"),
    (0, b"X\n\0\0\0", "rds"),
    (0, b"A\n2\n", "rds"),
    (0, b"A\n3\n", "rds"),
    (0, b"RDX2\n", "rdata"),
    (0, b"RDX3\n", "rdata"),
    (0, b"RDA2\n", "rdata"),
    (0, b"RDA3\n", "rdata"),
];
/// bzip2, xz and Zstandard, which only R's formats may use.
const R_COMPRESSION_MAGICS: [&[u8]; 3] = [b"BZh91AY", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"];
const COMPRESSION_EXTENSIONS: [&str; 6] = ["bz2", "tbz", "tbz2", "xz", "txz", "zst"];

/// Returns whether `file` is a saved run, by its extension or else by the first entry of its zip file.
pub fn is_saved_run(file: &File) -> bool {
    let has_run_entry = |header: Vec<u8>| {
        has_bytes_at(&header, 0, ZIP_MAGIC) && has_bytes_at(&header, ZIP_NAME_OFFSET, SAVED_RUN_ENTRY_NAME.as_bytes())
    };
    let extension = file.extension();
    // The files of a directory are not inspected, since they may be thousands of chunks.
    extension == "unbraid"
        || !file.name.contains('/')
            && find_group(&extension).is_none()
            && file.read_prefix(HEADER_LENGTH).is_ok_and(has_run_entry)
}

/// Fails if `file` is the page that a server sends in place of a download, whatever its extension.
pub fn reject_web_page(file: &File) -> Result<()> {
    let header = file.read_prefix(HEADER_LENGTH)?.to_ascii_lowercase();
    let has_tag = |tag: &[u8]| header.windows(tag.len()).any(|window| window == tag);
    if trim_text_start(&header).starts_with(b"<") && (has_tag(b"<html") || has_tag(b"<!doctype html")) {
        bail!(
            "This is a web page (HTML), such as a login or landing page, and not a data file. Use the address of the \
             direct download, or download the file in a browser and open it."
        );
    }
    Ok(())
}

/// Returns the extension of the format of `file`, which may be gzipped.
pub fn infer_extension(file: &File) -> Result<Option<&'static str>> {
    let header = read_bytes_with_limit(file.open_stream()?.take(HEADER_LENGTH))?;
    let signature = SIGNATURES.iter().find(|(offset, magic, _)| has_bytes_at(&header, *offset, magic));
    Ok(if let Some(&(.., extension)) = signature {
        Some(extension)
    } else if header.starts_with(ZIP_MAGIC) {
        infer_zip_extension(file)?
    } else if R_COMPRESSION_MAGICS.iter().any(|magic| header.starts_with(magic)) {
        (!COMPRESSION_EXTENSIONS.contains(&file.extension().as_str())).then_some("rds")
    } else {
        is_delimited_text(&header).then_some(TABLE_EXTENSION)
    })
}

/// Returns the error for a spreadsheet that calamine would expand into a dense range of unbounded size.
pub fn make_spreadsheet_error() -> Error {
    Error::Data("The workbook is encrypted, or not in the .xlsx format. Save it as .xlsx, without a password.".into())
}

fn infer_zip_extension(file: &File) -> Result<Option<&'static str>> {
    // Unpacking reports why the file is unreadable.
    let Ok(archive) = ZipArchive::new(file.open_seekable()?.open_reader()) else { return Ok(Some("zip")) };
    let has_entry = |name: &str| archive.index_for_name(name).is_some();
    Ok(if has_entry("xl/workbook.xml") {
        Some("xlsx")
    } else if has_entry("[Content_Types].xml") || has_entry("mimetype") {
        // Another kind of office document.
        None
    } else if archive.file_names_raw().all(|name| name.ends_with(b".npy") && !name.contains(&b'/')) {
        Some("npz")
    } else {
        Some("zip")
    })
}

fn is_delimited_text(header: &[u8]) -> bool {
    let is_utf16 = matches!(header, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    // XML, JSON and PDF start as text.
    is_utf16 || !header.iter().any(is_binary) && !matches!(trim_text_start(header), [] | [b'<' | b'{' | b'%', ..])
}

fn has_bytes_at(header: &[u8], offset: usize, bytes: &[u8]) -> bool {
    header.get(offset..).is_some_and(|rest| rest.starts_with(bytes))
}

fn trim_text_start(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start()
}
