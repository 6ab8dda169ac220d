//! Replaces archives, workbooks and data frames by the files that they contain, and names files by their content.

mod archives;
mod limited_reader;
mod selection;
mod sheet;
mod tar_archive;
mod workbook;
mod zip_archive;

use std::sync::Arc;

pub use selection::{ARCHIVE_EXTENSIONS, WORKBOOK_EXTENSIONS, is_hidden_name};
use unbraid_core::Result;
use wasm_split_helpers::wasm_split;

use self::selection::{find_untyped_files, is_archive, is_r_file, is_workbook};
use crate::{budget::Budget, file::File, rds, signature};

/// Returns `files` with each archive replaced by its entries, and each sheet or R data frame by a table.
///
/// A file without a supported extension gets that of its content. In a browser, this may fetch modules.
pub async fn unpack_files(files: &[File]) -> Result<Vec<File>> {
    let (mut files, budget) = (files.to_vec(), Arc::new(Budget::default()));
    budget.count_files(files.len())?;
    if let [file] = &files[..] {
        signature::reject_web_page(file).map_err(|error| error.with_file_name(&file.name))?;
    }
    for (index, may_be_table) in find_untyped_files(&files) {
        append_inferred_extension(&mut files[index], may_be_table).await?;
    }
    if files.iter().any(is_archive) {
        files = unpack_archives(files, &budget).await?;
    }
    if files.iter().any(is_workbook) {
        files = convert_workbooks(files, &budget).await?;
    }
    if files.iter().any(is_r_file) {
        files = convert_r_files(files, &budget).await?;
    }
    Ok(files)
}

/// Appends the extension of the format of `file` to its name, unless the name has a supported one.
///
/// Text is taken as a table only if `may_be_table`, since a README or a script has no signature either.
pub async fn append_inferred_extension(file: &mut File, may_be_table: bool) -> Result<()> {
    if selection::is_supported(file) {
        return Ok(());
    }
    let extension = infer_extension(file, may_be_table).await.map_err(|error| error.with_file_name(&file.name))?;
    if let Some(extension) = extension {
        file.name = format!("{}.{extension}", file.name);
    }
    Ok(())
}

#[wasm_split(archive, fallible)]
fn infer_extension(file: &File, may_be_table: bool) -> Result<Option<&'static str>> {
    // Sequencing services name their tab-separated tables `.xls`.
    let is_spreadsheet = matches!(file.extension().as_str(), "xls" | "xlsb" | "ods");
    match signature::infer_extension(file)? {
        None if is_spreadsheet && !file.name.contains('/') => Err(signature::make_spreadsheet_error()),
        Some(signature::TABLE_EXTENSION) if !may_be_table && !is_spreadsheet => Ok(None),
        extension => Ok(extension),
    }
}

#[wasm_split(archive, fallible)]
fn unpack_archives(files: Vec<File>, budget: &Arc<Budget>) -> Result<Vec<File>> {
    archives::unpack_archives(files, budget)
}

#[wasm_split(workbook, fallible)]
fn convert_workbooks(files: Vec<File>, budget: &Arc<Budget>) -> Result<Vec<File>> {
    let (workbooks, mut files): (Vec<_>, Vec<_>) = files.into_iter().partition(is_workbook);
    for file in workbooks {
        files.extend(workbook::convert_workbook(&file, budget).map_err(|error| error.with_file_name(&file.name))?);
    }
    Ok(files)
}

#[wasm_split(rds, fallible)]
fn convert_r_files(files: Vec<File>, budget: &Arc<Budget>) -> Result<Vec<File>> {
    let (r_files, mut files): (Vec<_>, Vec<_>) = files.into_iter().partition(is_r_file);
    for file in r_files {
        files.extend(rds::convert_data_frames(&file, budget).map_err(|error| error.with_file_name(&file.name))?);
    }
    Ok(files)
}
