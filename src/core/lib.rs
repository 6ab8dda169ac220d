//! What every other crate shares: errors, limits, text formatting, progress reporting and the types of a training run.

pub mod code_splitting;
mod error;
pub mod limits;
pub mod progress;
pub mod text;
pub mod training;

pub use error::{Error, Result, SuggestedFix};

/// Values by name, in insertion order.
pub type NamedMap<T> = indexmap::IndexMap<String, T>;
