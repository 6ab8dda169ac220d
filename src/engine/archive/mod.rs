//! A saved run: a `.unbraid` zip archive of JSON and safetensors entries. Its two parts, the fit and the data, may also
//! be two archives.
//!
//! Every later release must open these files. A change to the format needs a new `FORMAT_VERSION` and a migration, and
//! `tests/data/saved` holds a file of each version.

mod container;
mod saved_annotation;
mod saved_data;
mod saved_fit;
mod saved_link;

pub use container::{is_archive, read_archive, write_archive};
pub use saved_fit::{RunManifest, SavedFit};
pub use saved_link::read_saved_link;
