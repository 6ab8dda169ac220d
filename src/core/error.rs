//! The errors that users see, with the messages that the page shows.

use serde::{Deserialize, Serialize};

use crate::text::format_count;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    #[error("The link's \"{key}\" {message}.")]
    Link { key: String, message: String },
    #[error("\"{name}\": {message}")]
    File { name: String, message: String },
    /// The data was read, but cannot be analyzed as requested.
    #[error("{0}")]
    Data(String),
    #[error("{quantity_name}: {} needed, and the limit is {}. {hint_text}", format_count(*actual), format_count(*limit))]
    TooLarge { quantity_name: String, actual: u64, limit: u64, hint_text: String },
    /// An error that each of `fixes` resolves.
    #[error("{message}")]
    Fixable { message: String, fixes: Vec<SuggestedFix> },
    #[error("This link was made from a local file (data=file), and holds none of its values. Drop that file here.")]
    FileRequired,
    #[error(
        "A saved run holds its data as it was imported. To change the import options, drop the original file here."
    )]
    OriginalFileRequired,
    /// The `.h5ad` export of a saved run needs the AnnData file of this name.
    #[error(
        "A saved run does not hold the raw, layers, obsm and uns of \"{0}\". Drop that file here, with any label tables, and export again. The run is not trained again."
    )]
    AnnDataFileRequired(String),
    #[error(
        "Training diverged by step {step}{model}: the loss is too large or not finite. Lower the learning rate (rate)."
    )]
    Diverged { step: usize, model: String },
    #[error("The GPU failed: {0}")]
    Device(String),
    #[error("The computation stopped unexpectedly ({0}). Your files and finished runs are safe: start the run again.")]
    WorkerCrashed(String),
    #[error(
        "A module of Unbraid could not be loaded, or is from another version. Check the connection, and reload the page."
    )]
    LoadFailed,
    #[error("The run was stopped, or replaced by a newer one.")]
    Canceled,
}

impl Error {
    pub fn link(key: &str, message: impl Into<String>) -> Self {
        Self::Link { key: key.into(), message: message.into() }
    }

    /// Prefixes an error about the data with the `name` of the file that it is in.
    #[must_use]
    pub fn with_file_name(self, name: &str) -> Self {
        match self {
            Self::Data(message) => Self::File { name: name.into(), message },
            Self::Fixable { message, fixes } => Self::Fixable { message: format!("\"{name}\": {message}"), fixes },
            error => error,
        }
    }
}

/// A change to the link that the page offers as a button.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuggestedFix {
    pub label: String,
    /// Link keys and their new values. `None` removes the key.
    pub edits: Vec<(String, Option<String>)>,
}

impl SuggestedFix {
    pub fn set_key(label: impl Into<String>, key: &str, value: impl ToString) -> Self {
        Self { label: label.into(), edits: vec![(key.into(), Some(value.to_string()))] }
    }

    pub fn remove_keys(label: impl Into<String>, keys: &[&str]) -> Self {
        Self { label: label.into(), edits: keys.iter().map(|&key| (key.into(), None)).collect() }
    }

    pub fn edits_key(&self, key: &str) -> bool {
        self.edits.iter().any(|(edited_key, _)| edited_key == key)
    }
}

/// Returns early with an [`Error::Data`] of the formatted message.
#[macro_export]
macro_rules! bail {
    ($($format_arguments:tt)*) => {
        return Err($crate::Error::Data(format!($($format_arguments)*)))
    };
}
