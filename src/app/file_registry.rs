//! The file sets that the user has opened in this tab.

use std::sync::Arc;

use unbraid_api::{link::Link, settings::Stage, views::DatasetSummary};
use unbraid_rpc::Attachment;

use crate::{browser::files::Files, storage::FIT_FILE_NAME};

/// The input files of a run. The default value, with id 0, has no files.
#[derive(Clone, Default)]
pub struct FileSet {
    pub id: u32,
    pub files: Files,
    /// The link's `data` when the files were opened.
    pub data_source: String,
    /// The settings that the engine has inferred from the files. A canonical link does not distinguish them.
    pub inferred_settings: Link,
    /// The dataset for each combination of read options that has been used.
    datasets: Vec<Arc<DatasetSummary>>,
}

impl FileSet {
    pub fn count_bytes(&self) -> f64 {
        self.files.iter().map(|file| file.blob.size()).sum()
    }

    /// Returns the files, of which a single one gets the extension that the reader has inferred from its content.
    /// Beside other files, it would not be inspected.
    pub fn list_files_with_extensions(&self) -> Files {
        let mut files = self.files.clone();
        if let ([file], Some(dataset)) = (&mut files[..], self.datasets.last())
            && let Some(name) = dataset.title.split('/').next()
            && name.strip_prefix(&file.name).is_some_and(|extension| extension.starts_with('.'))
        {
            file.name = name.into();
        }
        files
    }

    /// Returns whether the files are from the browser's store.
    pub fn is_stored(&self) -> bool {
        self.files.iter().any(|file| file.name == FIT_FILE_NAME)
    }

    /// Returns whether these are the files of `link`. A saved run replaces the original data only if the link has its
    /// hash, or has `data=file` and is therefore an edit of that run. An empty hash matches no files.
    fn matches_link(&self, link: &Link) -> bool {
        let (data_source, hashes) = (link.get_or_default("data"), [link.get("sha"), link.get("hash")]);
        if hashes == [None; 2] {
            return self.data_source == data_source && (data_source == "file" || !self.is_stored());
        }
        hashes.iter().flatten().any(|hash| !hash.is_empty())
            && self.datasets.iter().any(|dataset| dataset.find_mismatched_hash(link).is_none())
    }
}

/// Returns whether `files` include a `.unbraid` archive, or a part of one.
pub fn contains_archive(files: &[Attachment]) -> bool {
    files.iter().any(|file| file.name.ends_with(".unbraid"))
}

#[derive(Default)]
pub struct FileRegistry {
    /// The active file set is last. The blobs are handles to files on disk, so retaining them uses no memory.
    file_sets: Vec<FileSet>,
}

impl FileRegistry {
    pub fn get_active_files(&self) -> Files {
        self.file_sets.last().map(|file_set| file_set.files.clone()).unwrap_or_default()
    }

    pub fn get_file_set(&self, file_set_id: u32) -> Option<&FileSet> {
        self.file_sets.iter().find(|file_set| file_set.id == file_set_id)
    }

    /// Activates the file set that consists of `files`, and adds it first if it is new.
    pub fn register_files(&mut self, data_source: &str, files: Files) -> FileSet {
        if let Some(file_set) = self.activate_file_set(|file_set| file_set.files == files) {
            return file_set;
        }
        let id = self.file_sets.len() as u32 + 1;
        self.file_sets.push_mut(FileSet { id, files, data_source: data_source.into(), ..FileSet::default() }).clone()
    }

    /// Activates the most recently used file set that has the data of `link`.
    pub fn activate_for_link(&mut self, link: &Link) -> Option<FileSet> {
        self.activate_file_set(|file_set| file_set.matches_link(link))
    }

    /// Records that `dataset` was read from the file set `file_set_id`.
    pub fn record_dataset(&mut self, file_set_id: u32, dataset: &Arc<DatasetSummary>) {
        if let Some(file_set) = self.file_sets.iter_mut().find(|file_set| file_set.id == file_set_id)
            && !file_set.datasets.contains(dataset)
        {
            file_set.datasets.push(dataset.clone());
        }
    }

    /// Records the settings for reading the file set `file_set_id` that `resolved_link` has and `requested_link` lacks.
    pub fn record_inferences(&mut self, file_set_id: u32, requested_link: &Link, resolved_link: &Link) {
        let mut settings = resolved_link.filter_stages(|stage| stage == Stage::Load);
        for key in ["values", "recorded"] {
            settings.set_values(key, resolved_link.get(key));
        }
        settings.remove_keys(&requested_link.pairs().map(|(key, _)| key).collect::<Vec<_>>());
        if let Some(file_set) = self.file_sets.iter_mut().find(|file_set| file_set.id == file_set_id) {
            file_set.inferred_settings = std::mem::take(&mut file_set.inferred_settings).with_overrides(&settings);
        }
    }

    /// Reactivates the previous file set if `file_set_id` is active and has never been read successfully.
    pub fn deactivate_unreadable_file_set(&mut self, file_set_id: u32) {
        if self.file_sets.last().is_some_and(|file_set| file_set.id == file_set_id && file_set.datasets.is_empty()) {
            self.file_sets.rotate_right(1);
        }
    }

    /// Moves the last file set that matches `predicate` to the end of `file_sets`.
    fn activate_file_set(&mut self, predicate: impl Fn(&FileSet) -> bool) -> Option<FileSet> {
        let index = self.file_sets.iter().rposition(predicate)?;
        self.file_sets[index..].rotate_left(1);
        self.file_sets.last().cloned()
    }
}
