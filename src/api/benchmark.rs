//! The results of the benchmark, formatted for display.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BenchmarkView {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The adapter, the platform and the method, and why a timing is missing.
    pub notes: Vec<String>,
    /// The table and the notes.
    pub markdown: String,
}
