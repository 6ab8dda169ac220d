//! One of the samples in a concatenation.

use std::ops::Range;

pub struct Sample {
    pub name: String,
    /// The name of its file.
    pub path: String,
    pub rows: Range<usize>,
    /// As they are in its file.
    pub cell_names: Vec<String>,
}
