//! Recent timings, which the page stores between visits.

use std::{cell::RefCell, cmp::Reverse};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use web_time::{SystemTime, UNIX_EPOCH};

/// A timing that another program disturbed decides for at most this long.
const MAX_AGE_SECONDS: u64 = 24 * 60 * 60;
const MAX_ENTRY_COUNT: usize = 64;
const MAX_KEY_LENGTH: usize = 512;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// The duration of everything before the first step.
    pub setup_ms: f64,
    pub step_ms: f64,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The adapter, the device and the sizes that determine the cost of a step.
    key: String,
    timing: Timing,
    unix_seconds: u64,
}

impl Entry {
    fn is_valid(&self) -> bool {
        get_unix_seconds().checked_sub(self.unix_seconds).is_some_and(|age_seconds| age_seconds <= MAX_AGE_SECONDS)
            && self.key.len() <= MAX_KEY_LENGTH
            && self.timing.setup_ms >= 0.0
            && self.timing.step_ms >= 0.0
    }
}

fn get_unix_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[derive(Default)]
pub struct TimingCache(RefCell<Vec<Entry>>);

impl TimingCache {
    pub fn get_timing(&self, key: &str) -> Option<Timing> {
        self.0.borrow().iter().find(|entry| entry.key == key && entry.is_valid()).map(|entry| entry.timing)
    }

    pub fn insert_timing(&self, key: String, timing: Timing) {
        self.merge_entries(vec![Entry { key, timing, unix_seconds: get_unix_seconds() }]);
    }

    /// Adds the entries of `json`, a result of [`Self::to_json`]. Any other text is ignored.
    pub fn merge_json(&self, json: &str) {
        self.merge_entries(serde_json::from_str(json).unwrap_or_default());
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&*self.0.borrow()).unwrap_or_default()
    }

    /// Keeps the newest valid entry of each key, up to `MAX_ENTRY_COUNT`.
    fn merge_entries(&self, new_entries: Vec<Entry>) {
        let mut entries = Vec::<Entry>::new();
        let valid_entries = new_entries.into_iter().chain(self.0.take()).filter(Entry::is_valid);
        for entry in valid_entries.sorted_by_key(|entry| Reverse(entry.unix_seconds)) {
            if entries.len() < MAX_ENTRY_COUNT && entries.iter().all(|newer_entry| newer_entry.key != entry.key) {
                entries.push(entry);
            }
        }
        self.0.replace(entries);
    }
}
