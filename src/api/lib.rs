//! What the page and the engine share: links and their settings, the protocol, and the results that the page draws.

pub mod apply;
pub mod benchmark;
pub mod column_edits;
pub mod config;
pub mod cross_validation;
pub mod csv;
pub mod device;
pub mod embedding;
pub mod factor;
pub mod file_name;
mod fit_settings;
pub mod import;
pub mod link;
pub mod methods;
pub mod predicted_feature;
pub mod programs;
pub mod protocol;
pub mod queries;
pub mod read_options;
pub mod rename_record;
pub mod report;
pub mod response;
mod scores;
mod setting_spec;
pub mod settings;
pub mod share;
mod variance_gap;
pub mod views;

pub use share::ENGINE_VERSION;
