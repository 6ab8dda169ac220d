//! The input and the output of one fold of a cross-validation. `cross_validation` computes one from the other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unbraid_core::NamedMap;
use unbraid_data::Dataset;

/// A run from the loaded data to the predictions of one held-out level.
#[derive(Serialize, Deserialize)]
pub struct FoldJob {
    pub(crate) dataset: Arc<Dataset>,
    pub(crate) level: String,
    pub(crate) link: String,
}

impl FoldJob {
    pub(crate) fn count_values(&self) -> usize {
        count_fold_values(&self.dataset)
    }
}

/// Returns the number of values that a fold of `loaded_dataset` holds: the loaded and the normalized matrix.
pub fn count_fold_values(loaded_dataset: &Dataset) -> usize {
    2 * loaded_dataset.matrix.nonzero_count()
}

/// Saved runs store this type as JSON, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fold {
    pub(crate) level: String,
    /// The link that the fold ran, with the settings that it derived from its fit rows.
    pub(crate) link: String,
    pub(crate) target_row_count: usize,
    /// The features that the fold selected, unless it kept all.
    pub(crate) feature_names: Option<Vec<String>>,
    pub(crate) methods: NamedMap<MethodScores>,
    /// The report's entry for this fold. Only the report reads its vectors, and its keys are stable across releases.
    pub(crate) predictions_json: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MethodScores {
    pub uses_target: bool,
    /// The finite metrics, by their keys in the report.
    pub metrics: NamedMap<f64>,
}
