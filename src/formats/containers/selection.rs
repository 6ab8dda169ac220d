//! Decides from their names which files are unpacked, kept or inspected.

use itertools::Itertools;
use unbraid_core::Result;

use crate::{
    file::File,
    groups::{R_EXTENSIONS, TABLE_EXTENSIONS, find_group},
};

pub const ARCHIVE_EXTENSIONS: [&str; 3] = ["zip", "tar", "tgz"];
pub const WORKBOOK_EXTENSIONS: [&str; 2] = ["xlsx", "xlsm"];
/// The other files of formats that have several: Zarr's metadata, Kilosort's parameters and the lists of a matrix.
const MEMBER_EXTENSIONS: [&str; 7] = ["json", "zgroup", "zarray", "zattrs", "py", "mtx_rows", "mtx_cols"];
const ZARR_METADATA_NAMES: [&str; 4] = [".zgroup", ".zarray", ".zattrs", "zarr.json"];

/// Maps the path and the size of an archive's entry to its file name, or to `None` if it is skipped.
pub type SelectEntryFn<'a> = dyn FnMut(&str, u64) -> Result<Option<String>> + 'a;

/// Returns the `path` of an archive's entry as a relative path. Some tools for Windows separate it with `\`.
pub fn normalize_path(path: &str) -> String {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).join("/")
}

/// Returns whether a file or a directory of this base `name` is the system's or an editor's, and no part of the data.
pub fn is_hidden_name(name: &str) -> bool {
    // Excel's lock file for an open workbook has the prefix `~$`.
    name.starts_with('.') && !ZARR_METADATA_NAMES.contains(&name) || name.starts_with("~$") || name == "__MACOSX"
}

pub fn is_archive(file: &File) -> bool {
    has_extension(file, &ARCHIVE_EXTENSIONS)
}

pub fn is_workbook(file: &File) -> bool {
    has_extension(file, &WORKBOOK_EXTENSIONS)
}

pub fn is_r_file(file: &File) -> bool {
    has_extension(file, R_EXTENSIONS)
}

pub fn is_supported(file: &File) -> bool {
    find_group(&file.extension()).is_some() || is_archive(file) || is_workbook(file)
}

/// Returns whether a reader may need the archive entry that is named like `file`.
pub fn is_needed(file: &File) -> bool {
    // A Zarr chunk is named by its indices, such as `0`, `0.1`, `c` or `c.0.1`.
    let is_chunk = file.base_name().trim_start_matches('c').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    is_chunk || is_supported(file) || has_extension(file, &MEMBER_EXTENSIONS)
}

/// Returns the index of each file whose format must be inferred from its content, and whether it may be a table.
///
/// Beside data of a known format, other files are not inspected: `cells.h5ad.bak` must not become a second sample.
pub fn find_untyped_files(files: &[File]) -> Vec<(usize, bool)> {
    if files.iter().any(|file| ZARR_METADATA_NAMES.contains(&file.base_name())) {
        return vec![];
    }
    let is_visible = |file: &File| !is_hidden_name(file.base_name());
    let is_only_file = files.iter().filter(|file| is_visible(file)).count() == 1;
    let has_supported_file = files.iter().any(|file| is_visible(file) && is_supported(file));
    let has_matrix_file = files.iter().any(|file| is_supported(file) && !has_extension(file, TABLE_EXTENSIONS));
    let is_candidate = |file: &File| {
        let is_in_directory = file.name.contains('/');
        !has_supported_file || !is_in_directory && (!has_matrix_file || !file.name.contains('.'))
    };
    let untyped_files = files.iter().enumerate().filter(|(_, file)| is_visible(file) && !is_supported(file));
    untyped_files.filter(|(_, file)| is_candidate(file)).map(|(index, _)| (index, is_only_file)).collect()
}

fn has_extension(file: &File, extensions: &[&str]) -> bool {
    !is_hidden_name(file.base_name()) && extensions.contains(&file.extension().as_str())
}
