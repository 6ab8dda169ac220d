//! The interface of a reader.

use unbraid_core::Result;
use unbraid_data::Dataset;

use crate::context::ReadContext;

pub struct FormatSpec {
    /// In lowercase, without the dot. Each may be followed by `.gz`.
    pub extensions: &'static [&'static str],
    /// Tests the content of a file, to distinguish formats that share an extension.
    pub matches_content: fn(&ReadContext) -> Result<bool>,
    /// Reads one sample. The caller adds the file name to errors, joins the remaining tables and finalizes the dataset.
    pub read: fn(&mut ReadContext) -> Result<Dataset>,
}

impl FormatSpec {
    /// Returns a format that accepts every file with one of `extensions`.
    pub const fn new(extensions: &'static [&'static str], read: fn(&mut ReadContext) -> Result<Dataset>) -> Self {
        Self { extensions, matches_content: |_| Ok(true), read }
    }
}
