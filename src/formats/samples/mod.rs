//! Finds the samples among the files of an input, and their names.

mod grouping;
mod names;
mod tokens;

pub use grouping::{InputFiles, SampleFiles, get_directory};
pub use names::derive_sample_names;
pub use tokens::{count_common_items, find_best_matches, split_tokens};
