//! A record of the `runs` store, parsed.

use unbraid_api::link::Link;

use super::{entry::SavedRunEntry, link_match::has_user_data};

pub struct StoredRun {
    /// The link under which the run was saved.
    pub key: String,
    /// It is empty if the record is not a string.
    pub(super) json: String,
    /// `None` if `json` does not parse.
    pub entry: Option<SavedRunEntry>,
}

impl StoredRun {
    pub(super) fn parse(key: String, json: String) -> Self {
        Self { entry: serde_json::from_str(&json).ok(), key, json }
    }

    /// An entry that does not parse is the newest, so that the list shows it first.
    pub fn timestamp_ms(&self) -> f64 {
        self.entry.as_ref().map_or(f64::MAX, |entry| entry.timestamp_ms)
    }

    /// Returns whether the run's data is a file or a URL, and not an example.
    pub fn has_user_data(&self) -> bool {
        has_user_data(&Link::parse(&self.key))
    }

    /// Returns whether the run refers to the dataset `data_key`. An entry that does not parse refers to every dataset
    /// whose digest occurs in its record.
    pub fn uses_data(&self, data_key: &str) -> bool {
        match &self.entry {
            Some(entry) => entry.data_key == data_key,
            None => (data_key.split(' ').next())
                .is_some_and(|digest| self.key.contains(digest) || self.json.contains(digest)),
        }
    }
}
