//! Wrappers around browser APIs. They hold no state of the page.

pub mod assets;
mod callback;
pub mod clipboard;
pub mod download;
pub mod fetch;
pub mod files;
pub mod indexed_db;
pub mod location;
pub mod rasterize;
pub mod web_storage;
