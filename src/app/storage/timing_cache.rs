//! The engine's timing cache in `localStorage`. Only the engine parses it.

use crate::browser::{
    assets::get_asset_url,
    web_storage::{get_local_item, set_local_item},
};

const STORAGE_KEY: &str = "unbraid-timings";

/// Returns an empty string if the storage is blocked, or if another build, whose speed may differ, wrote the item.
pub fn read_timing_cache() -> String {
    let item = get_local_item(STORAGE_KEY).ok().flatten().unwrap_or_default();
    item.strip_prefix(&get_asset_url("")).unwrap_or_default().into()
}

/// If the storage is blocked or full, the timings last only as long as the engine worker.
pub fn write_timing_cache(json: &str) {
    _ = set_local_item(STORAGE_KEY, &(get_asset_url("") + json));
}
