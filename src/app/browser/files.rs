//! Files from a file input or a drop, including the contents of directories.

use js_sys::{Array, Reflect};
use unbraid_core::{Error, Result, limits::FILE_LIMIT};
use unbraid_rpc::Attachment;
use wasm_bindgen::prelude::*;
use web_sys::{DataTransfer, File, FileList, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry};

use super::callback::wait_for_callback;

pub type Files = Vec<Attachment>;

/// The attachment's name is the file name, or the relative path of a file in a selected directory.
pub fn to_attachment(file: File) -> Attachment {
    let path = Reflect::get(&file, &"webkitRelativePath".into()).ok().and_then(|path| path.as_string());
    Attachment { name: path.filter(|path| !path.is_empty()).unwrap_or_else(|| file.name()), blob: file.into() }
}

pub fn collect_files(file_list: Option<FileList>) -> Files {
    let Some(file_list) = file_list else { return Files::new() };
    let files = (0..file_list.length()).filter_map(|index| file_list.get(index)).map(to_attachment);
    files.filter(|file| !file.name.rsplit_once('/').is_some_and(|(path, _)| is_hidden_directory(path))).collect()
}

/// A hidden subdirectory, such as `.ipynb_checkpoints`, may have copies of the data. Hidden files are kept for Zarr.
fn is_hidden_directory(path: &str) -> bool {
    path.contains("/.")
}

/// Reads `data_transfer` before it returns the future, because the browser clears it when the drop event ends.
pub fn collect_dropped_files(data_transfer: &DataTransfer) -> impl Future<Output = Result<Files>> + use<> {
    let (top_level_files, items) = (collect_files(data_transfer.files()), data_transfer.items());
    let entries: Vec<FileSystemEntry> =
        (0..items.length()).filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?).collect();
    async move {
        if entries.iter().all(FileSystemEntry::is_file) { Ok(top_level_files) } else { walk_entries(entries).await }
    }
}

/// An unreadable entry is an error, because a Zarr store without one of its chunks would be read with zeros.
async fn walk_entries(mut pending_entries: Vec<FileSystemEntry>) -> Result<Files> {
    let mut pending_files = Vec::new();
    while let Some(entry) = pending_entries.pop() {
        let name = entry.full_path().trim_start_matches('/').to_string();
        if entry.is_file() {
            FILE_LIMIT.check_size([pending_files.len() + 1])?;
            let entry: &FileSystemFileEntry = entry.unchecked_ref();
            // The requests run concurrently with the traversal.
            let file =
                wait_for_callback(|on_success, on_error| entry.file_with_callback_and_callback(on_success, on_error));
            pending_files.push((name, file));
        } else if !is_hidden_directory(&name) {
            pending_entries.extend(read_directory(entry.unchecked_ref()).await.map_err(|_| make_read_error(name))?);
        }
    }
    let mut files = Files::new();
    for (name, file) in pending_files {
        match file.await {
            Ok(file) => files.push(Attachment { blob: file.unchecked_into(), name }),
            // An editor's lock file is a dangling symbolic link.
            Err(_) if name.contains("/.#") => {}
            Err(_) => return Err(make_read_error(name)),
        }
    }
    Ok(files)
}

fn make_read_error(name: String) -> Error {
    Error::File { name, message: "The browser could not read it. Check its permissions, and drop it again.".into() }
}

async fn read_directory(directory: &FileSystemDirectoryEntry) -> Result<Vec<FileSystemEntry>, JsValue> {
    let (reader, mut entries) = (directory.create_reader(), Vec::new());
    loop {
        let batch = wait_for_callback(|on_success, on_error| {
            _ = reader.read_entries_with_callback_and_callback(on_success, on_error)
        });
        let batch = Array::from(&batch.await?);
        if batch.length() == 0 {
            return Ok(entries);
        }
        entries.extend(batch.iter().map(JsCast::unchecked_into));
    }
}
