//! Unpacks archives recursively, and selects and names their entries.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;
use unbraid_core::{Error, Result, bail, text::format_list};

use super::{
    selection::{is_archive, is_hidden_name, is_needed, normalize_path},
    tar_archive::read_tar_entries,
    zip_archive::read_zip_entries,
};
use crate::{budget::Budget, error::make_corruption_error, file::File};

/// A repository's zip file may contain GEO's tar file, which contains an archive for each sample.
const MAX_NESTING_DEPTH: usize = 4;
const MAX_NAME_LENGTH: usize = 4_096;

pub fn unpack_archives(files: Vec<File>, budget: &Arc<Budget>) -> Result<Vec<File>> {
    let (mut files, mut skipped_names) = (files, Vec::new());
    let archive_names = files.iter().filter(|file| is_archive(file)).map(|file| file.name.clone()).collect_vec();
    for depth in 0.. {
        let archives = files.extract_if(.., |file| is_archive(file)).collect_vec();
        if archives.is_empty() {
            break;
        }
        let unpacked_files = files.iter().map(|file| (file.name.clone(), file.byte_count())).collect();
        for archive in archives {
            let (unpacked_files, skipped_names) = (&unpacked_files, &mut skipped_names);
            let selector = EntrySelector { archive: &archive, budget, unpacked_files, skipped_names };
            files.extend(read_entries(selector, depth).map_err(|error| error.with_file_name(&archive.name))?);
        }
    }
    if files.is_empty() {
        let content_text = if skipped_names.is_empty() { "no files".into() } else { format_list(skipped_names) };
        let message = format!("The archive has no file in a supported format. It contains {content_text}.");
        return Err(Error::File { name: format_list(archive_names), message });
    }
    Ok(files)
}

fn read_entries(mut selector: EntrySelector, depth: usize) -> Result<Vec<File>> {
    if depth == MAX_NESTING_DEPTH {
        bail!("Archives are nested more than {MAX_NESTING_DEPTH} levels deep. Extract them, and open their files.");
    }
    let EntrySelector { archive, budget, .. } = selector;
    let select_entry = &mut |path: &str, byte_count| selector.select_entry(path, byte_count);
    match archive.extension().as_str() {
        "zip" => read_zip_entries(archive, budget, select_entry),
        _ => read_tar_entries(archive, budget, select_entry),
    }
}

struct EntrySelector<'a> {
    archive: &'a File,
    budget: &'a Arc<Budget>,
    /// The name and the size of each file of the input that is not an archive.
    unpacked_files: &'a HashSet<(String, u64)>,
    /// The base names of the entries in an unsupported format.
    skipped_names: &'a mut Vec<String>,
}

impl EntrySelector<'_> {
    /// Returns the file name for the entry at `path`, or `None` if it is not needed.
    fn select_entry(&mut self, path: &str, byte_count: u64) -> Result<Option<String>> {
        self.budget.count_files(1)?;
        if self.archive.name.len() + path.len() > MAX_NAME_LENGTH {
            return Err(make_corruption_error(format!("a path is longer than {MAX_NAME_LENGTH} bytes")));
        }
        let path = normalize_path(path);
        if path.is_empty() || path.split('/').any(is_hidden_name) || self.is_extracted(&path, byte_count) {
            return Ok(None);
        }
        let file = File::new(format!("{}/{path}", self.archive.name), Vec::new());
        if !is_needed(&file) {
            self.skipped_names.push(file.base_name().into());
            return Ok(None);
        }
        Ok(Some(file.name))
    }

    /// Returns whether the input also has the entry as a file, extracted beside the archive or into a directory that
    /// is named after it. It would otherwise be a second sample.
    fn is_extracted(&self, path: &str, byte_count: u64) -> bool {
        let name = self.archive.name.as_str();
        let directory = name.strip_suffix(self.archive.base_name()).unwrap_or_default();
        let stem = name.trim_end_matches(".gz").rsplit_once('.').map_or(name, |(stem, _)| stem);
        let names = [format!("{directory}{path}"), format!("{stem}/{path}")];
        names.into_iter().any(|name| self.unpacked_files.contains(&(name, byte_count)))
    }
}
