//! The result of applying a fitted model to another file, as the page draws it.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::factor::Factor;

/// The percentage of cells like the training cells that is expected to be flagged.
pub const EXPECTED_FLAGGED_PERCENT: usize = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppliedView {
    pub title: String,
    pub row_count: usize,
    pub flagged_count: usize,
    /// The number of features that the model reads.
    pub model_feature_count: usize,
    pub missing_feature_count: usize,
    /// For each default factor of the file: its name, and each level's name, row count and flagged count.
    pub level_counts: Vec<(String, Vec<LevelCount>)>,
    pub notes: Vec<String>,
    pub sample: AppliedSample,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelCount {
    pub level: String,
    pub row_count: usize,
    pub flagged_count: usize,
}

/// The random sample of the new rows that plots show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppliedSample {
    pub row_names: Vec<String>,
    /// Has shape [row_count, latent_count].
    pub latent: Array2<f32>,
    /// The position of each row on the embedding of the training rows, with shape [row_count, 2].
    pub embedding: Array2<f32>,
    pub is_flagged: Vec<bool>,
    /// The file's default factors, followed by its other columns that are named like a factor of the run.
    pub factors: Vec<Factor>,
}
