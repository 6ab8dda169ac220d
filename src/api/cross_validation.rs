//! The summary of a cross-validation: the accuracy of each prediction method on each held-out level.

use serde::{Deserialize, Serialize};
use unbraid_core::NamedMap;

/// The link key that names the factor whose levels are held out in turn.
pub const CROSS_VALIDATION_KEY: &str = "cross-validate";
/// The method that predicts one half of the target's rows from the other half, which bounds the attainable accuracy.
pub const CEILING_METHOD: &str = "split-half";

/// The serialized names are public: see `docs/links.md`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrossValidationView {
    #[serde(rename = "factor")]
    pub factor_name: String,
    /// The level of each fold, with its number of target rows.
    #[serde(rename = "levels")]
    pub target_row_counts: NamedMap<usize>,
    /// The name of the run's own target if it was never measured, so that the folds estimate its accuracy.
    pub unmeasured_target: Option<String>,
    /// By the metric's key in a prediction entry.
    pub metrics: NamedMap<MetricTable>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricTable {
    pub label: String,
    pub is_higher_better: bool,
    pub methods: NamedMap<MethodRow>,
    /// The method with the best mean among those that do not use the target and have a value in every fold.
    pub best_method: Option<String>,
    /// One sentence that compares the methods with the best simple shift, level by level.
    pub verdict: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MethodRow {
    /// By fold. It is `None` if the method made no prediction there.
    pub values: Vec<Option<f64>>,
    pub mean: f64,
    /// The 95 % confidence interval of `mean`.
    pub interval: [f64; 2],
    pub uses_target: bool,
}
