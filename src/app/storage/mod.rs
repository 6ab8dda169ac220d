//! Saved runs in IndexedDB, and the timing cache.

mod entry;
mod link_match;
mod runs;
mod stored_run;
mod timing_cache;

pub use self::{
    entry::SavedRunEntry,
    link_match::has_user_data,
    runs::{Database, FIT_FILE_NAME, NewRun, read_database, remove_data_copies, update_database},
    stored_run::StoredRun,
    timing_cache::{read_timing_cache, write_timing_cache},
};
pub use crate::browser::indexed_db::Record;
