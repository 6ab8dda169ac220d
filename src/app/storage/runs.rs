//! Reads and changes saved runs. A run has up to three records: its entry, its fit, and a dataset that runs share.

use std::sync::Arc;

use unbraid_api::link::Link;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::Blob;

use super::{
    entry::SavedRunEntry,
    link_match::{has_same_digest, matches_data, matches_fit},
    stored_run::StoredRun,
};
use crate::browser::indexed_db::{self, Record, StorageError, StoreName};

pub const FIT_FILE_NAME: &str = "fit.unbraid";

/// The contents of the database within one transaction.
#[derive(Default)]
pub struct Database {
    records: Vec<Record>,
    /// The records of the `runs` store, from newest to oldest.
    pub runs: Vec<Arc<StoredRun>>,
}

/// A finished run to store.
pub struct NewRun {
    pub entry: SavedRunEntry,
    /// `None` if the run was restored from the fit that is stored.
    pub fit: Option<Blob>,
    pub is_restored: bool,
    /// The key of the stored dataset that the engine read.
    pub source_data_key: Option<String>,
}

/// Reads the database, and writes to it only if it has orphaned records. `cached_runs` are not parsed again.
pub async fn read_database(cached_runs: Vec<Arc<StoredRun>>) -> Result<Database, StorageError> {
    let mut database = Database { records: indexed_db::read_records().await?, runs: cached_runs };
    let record_count = database.records.len();
    database.parse_runs();
    database.remove_orphans();
    if database.records.len() == record_count {
        Ok(database)
    } else {
        update_database(database.runs, &mut |_| ()).await
    }
}

/// Applies `update` and removes orphaned records, in one transaction. `cached_runs` are not parsed again.
pub async fn update_database(
    cached_runs: Vec<Arc<StoredRun>>,
    update: &mut dyn FnMut(&mut Database),
) -> Result<Database, StorageError> {
    let mut database = Database { records: Vec::new(), runs: cached_runs };
    let mut update_records = |records: &mut Vec<Record>| {
        database.records.append(records);
        database.parse_runs();
        update(&mut database);
        database.parse_runs();
        database.remove_orphans();
        records.clone_from(&database.records);
    };
    indexed_db::update_records(&mut update_records).await?;
    Ok(database)
}

/// Returns whether `record` is the entry, the fit or the dataset of `run`.
fn belongs_to_run(record: &Record, run: &StoredRun) -> bool {
    if record.store_name == StoreName::Data { run.uses_data(&record.key) } else { record.key == run.key }
}

/// Returns the keys of the datasets of the run `key` and of all `runs` with its `sha`. These are copies of the same
/// values, from another release or with other read options.
fn list_data_copies(records: &[Record], runs: &[Arc<StoredRun>], key: &str) -> Vec<String> {
    let link = Link::parse(key);
    let has_copy = |data_key: &str| {
        let mut runs = runs.iter().filter(|run| run.uses_data(data_key));
        runs.any(|run| run.key == key || has_same_digest(&link, &Link::parse(&run.key), "sha"))
    };
    let data_copies = records.iter().filter(|record| record.store_name == StoreName::Data && has_copy(&record.key));
    data_copies.map(|record| record.key.clone()).collect()
}

/// Applies [`Database::remove_data`] to the `records` of deleted runs.
pub fn remove_data_copies(records: &mut Vec<Record>, key: &str) {
    let mut database = Database { records: std::mem::take(records), runs: Vec::new() };
    database.parse_runs();
    database.remove_data(key);
    *records = database.records;
}

impl Database {
    fn parse_runs(&mut self) {
        let mut runs: Vec<Arc<StoredRun>> = Vec::new();
        for Record { key, value, .. } in self.records.iter().filter(|record| record.store_name == StoreName::Runs) {
            let json = value.as_string().unwrap_or_default();
            let cached_run = self.runs.iter().find(|run| run.key == *key && run.json == json).cloned();
            let run = cached_run.unwrap_or_else(|| Arc::new(StoredRun::parse(key.clone(), json)));
            runs.insert(runs.partition_point(|other_run| other_run.timestamp_ms() >= run.timestamp_ms()), run);
        }
        self.runs = runs;
    }

    fn remove_orphans(&mut self) {
        self.records.retain(|record| self.runs.iter().any(|run| belongs_to_run(record, run)));
    }

    fn get_record(&self, store_name: StoreName, key: &str) -> Option<&Record> {
        self.records.iter().find(|record| record.has_key(store_name, key))
    }

    fn remove_record(&mut self, store_name: StoreName, key: &str) {
        self.records.retain(|record| !record.has_key(store_name, key));
    }

    fn put_record(&mut self, store_name: StoreName, key: &str, value: JsValue) {
        self.remove_record(store_name, key);
        self.records.push(Record { store_name, key: key.into(), value });
    }

    fn put_entry(&mut self, key: &str, entry: &SavedRunEntry) {
        let json = serde_json::to_string(entry).expect("every map in `SavedRunEntry` has string keys");
        self.put_record(StoreName::Runs, key, json.into());
    }

    pub fn get_run(&self, key: &str) -> Option<&Arc<StoredRun>> {
        self.runs.iter().find(|run| run.key == key)
    }

    pub fn get_data(&self, run: &StoredRun) -> Option<&Record> {
        self.records.iter().find(|record| record.store_name == StoreName::Data && run.uses_data(&record.key))
    }

    /// Returns the number of stored copies of the data of the run `key`, including those that it cannot open.
    pub fn count_data_copies(&self, key: &str) -> usize {
        list_data_copies(&self.records, &self.runs, key).len()
    }

    pub fn has_fit(&self, key: &str) -> bool {
        self.get_record(StoreName::Fits, key).is_some()
    }

    fn get_fit(&self, run: &StoredRun) -> Option<&Record> {
        self.get_record(StoreName::Fits, &run.key)
    }

    /// Returns the runs that have a fit and satisfy `matches_link`, with those of the engine of `link` first.
    fn find_runs(&self, link: &Link, matches_link: fn(&Link, &Link) -> bool) -> Vec<&Arc<StoredRun>> {
        let (mut runs, mut other_runs) = (Vec::new(), Vec::new());
        for run in self.runs.iter().filter(|run| self.get_fit(run).is_some()) {
            let saved_link = Link::parse(&run.key);
            if matches_link(link, &saved_link) {
                if saved_link.get("engine") == link.get("engine") { &mut runs } else { &mut other_runs }.push(run);
            }
        }
        runs.append(&mut other_runs);
        runs
    }

    /// Returns the fit that `link` requests.
    pub fn find_fit(&self, link: &Link) -> Option<&Record> {
        self.get_fit(self.find_runs(link, matches_fit).first()?)
    }

    /// Returns a fit and the dataset of `link`. The fit is that of another run if `link` has none, because the engine
    /// reads a stored dataset only together with a fit.
    pub fn find_fit_and_data(&self, link: &Link) -> Option<[&Record; 2]> {
        let mut runs =
            [matches_fit, matches_data].into_iter().flat_map(|matches_link| self.find_runs(link, matches_link));
        let (run, data) = runs.find_map(|run| Some((run, self.get_data(run)?)))?;
        Some([self.find_fit(link).or(self.get_fit(run))?, data])
    }

    pub fn count_bytes(&self) -> f64 {
        let blob_sizes = self.records.iter().filter_map(|record| record.value.dyn_ref().map(Blob::size));
        blob_sizes.sum::<f64>() + self.runs.iter().map(|run| run.json.len() as f64).sum::<f64>()
    }

    /// Stores `new_run`. A restored run that is already stored keeps its fit and its time, and any run keeps its name.
    /// A run that is not stored is added only if `can_add_run` is true.
    pub fn save_run(&mut self, new_run: &NewRun, can_add_run: bool) {
        let (mut entry, key) = (new_run.entry.clone(), &new_run.entry.link);
        let stored_run = self.get_run(key).cloned();
        let stored_data = stored_run.as_ref().and_then(|run| self.get_data(run));
        // Release 0.1.0 keyed datasets by `sha`, so a stored dataset's key may differ from `entry.data_key`.
        let data_key = (stored_data.map(|data| &data.key).or(new_run.source_data_key.as_ref()))
            .or_else(|| Some(&self.find_fit_and_data(&Link::parse(key))?[1].key))
            .unwrap_or(&entry.data_key)
            .clone();
        let is_fit_stored = new_run.is_restored && self.has_fit(key);
        match stored_run.as_ref().map(|run| &run.entry) {
            None if can_add_run => {}
            // A later release may be able to read an entry that does not parse.
            None | Some(None) => return,
            Some(Some(stored_entry)) if is_fit_stored && stored_entry.data_key == data_key => return,
            Some(Some(stored_entry)) if is_fit_stored => entry = stored_entry.clone(),
            Some(Some(stored_entry)) => entry.name.clone_from(&stored_entry.name),
        }
        if !is_fit_stored {
            // Without a fit, the run was deleted while it was being restored.
            let Some(fit) = &new_run.fit else { return };
            self.put_record(StoreName::Fits, key, fit.into());
        }
        self.put_entry(key, &SavedRunEntry { data_key, ..entry });
    }

    pub fn rename_run(&mut self, key: &str, name: &str) {
        if let Some(entry) = self.get_run(key).and_then(|run| run.entry.clone()) {
            self.put_entry(key, &SavedRunEntry { name: name.into(), ..entry });
        }
    }

    /// Stores the dataset of the run `key`.
    pub fn put_data(&mut self, key: &str, data: &Blob) {
        if let Some(entry) = self.get_run(key).and_then(|run| run.entry.clone()) {
            self.put_record(StoreName::Data, &entry.data_key, data.into());
        }
    }

    /// Deletes every copy of the data of the run `key`.
    pub fn remove_data(&mut self, key: &str) {
        for data_key in list_data_copies(&self.records, &self.runs, key) {
            self.remove_record(StoreName::Data, &data_key);
        }
    }

    /// Deletes the run `key`, or all runs if it is `None`. Returns the records that `restore_records` needs to undo that.
    pub fn delete_runs(&mut self, key: Option<&str>) -> Vec<Record> {
        let mut records = self.records.clone();
        let is_deleted = |run_key: &str| key.is_none_or(|key| key == run_key);
        records.retain(|record| self.runs.iter().any(|run| is_deleted(&run.key) && belongs_to_run(record, run)));
        self.records.retain(|record| record.store_name != StoreName::Runs || !is_deleted(&record.key));
        records
    }

    /// Adds those `records` whose keys are not in use.
    pub fn restore_records(&mut self, records: &[Record]) {
        for record in records {
            if self.get_record(record.store_name, &record.key).is_none() {
                self.records.push(record.clone());
            }
        }
    }
}
