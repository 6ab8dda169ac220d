//! The results that appear in a report. The serialized names are public: see `docs/links.md`.

use serde::{Deserialize, Serialize};
use unbraid_core::NamedMap;

pub use crate::scores::{INACTIVE_KL, Scores, find_best_latent, is_latent_active};

/// The family-wise error rate of dPCA's significance test.
pub const SIGNIFICANCE_LEVEL: f64 = 0.05;
/// The smallest number of shuffles with which a p-value can reach [`SIGNIFICANCE_LEVEL`].
pub const MIN_SHUFFLE_COUNT: usize = 19;

/// The duration of each stage, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timings {
    #[serde(rename = "read")]
    pub load_seconds: f64,
    #[serde(rename = "prepare")]
    pub preprocess_seconds: f64,
    #[serde(rename = "fit")]
    pub fit_seconds: f64,
    #[serde(rename = "score")]
    pub evaluate_seconds: f64,
}

/// The accuracy of a prediction. The `_deg` fields cover the differentially expressed genes only.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PredictionMetrics {
    pub r2: f64,
    pub r2_deg: f64,
    pub delta_pearson: f64,
    pub delta_pearson_deg: f64,
    pub mse_deg: f64,
    /// The squared correlation of the features' variances. Like `energy_distance`, it is `None` on a traversal's path,
    /// and with fewer than 2 predicted or measured cells.
    pub r2_variance: Option<f64>,
    pub energy_distance: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PredictionSummary {
    /// `None` if the target was not measured.
    pub metrics: Option<PredictionMetrics>,
    pub uses_target: bool,
    /// The candidate that the method selected, if it has several.
    pub selection: Option<String>,
}

/// Components are in descending order of variance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DpcaResult {
    #[serde(rename = "regularisation")]
    pub lambda: f64,
    pub total_variance: f64,
    pub group_variance: NamedMap<f64>,
    /// `group_variance` minus the noise that remains in the means. It is empty without repeated trials.
    pub signal_variance: NamedMap<f64>,
    pub component_group: Vec<String>,
    pub component_percent: Vec<f64>,
    pub component_percent_by_group: NamedMap<Vec<f64>>,
    pub cumulative_percent: Vec<f64>,
    pub cumulative_pca_percent: Vec<f64>,
    /// The levels of each condition, with the last factor varying fastest.
    pub conditions: Vec<Vec<String>>,
    /// By condition: whether its mean was imputed from the other conditions.
    #[serde(rename = "filled")]
    pub is_imputed: Vec<bool>,
    /// By component, condition and time bin: the decoder times the centered means.
    pub projection: Vec<Vec<Vec<f64>>>,
    /// Pairs of λ and its cross-validated error.
    pub lambda_curve: Vec<[f64; 2]>,
    /// EM's objective after each iteration.
    #[serde(rename = "objective")]
    pub objective_curve: Vec<f64>,
    /// By group, component of that group and time bin, as are `is_significant` and `p_value`.
    pub accuracy: NamedMap<Vec<Vec<f64>>>,
    #[serde(rename = "significant")]
    pub is_significant: NamedMap<Vec<Vec<bool>>>,
    /// Corrected for all groups, components and time bins.
    pub p_value: NamedMap<Vec<Vec<f64>>>,
    /// By group and time bin: the highest accuracy on shuffled trials.
    pub shuffled_accuracy: NamedMap<Vec<f64>>,
    #[serde(rename = "shuffles")]
    pub shuffle_count: usize,
    /// By factor: the number of distinct permutations that were evaluated, which is at most `shuffle_count`.
    #[serde(default, rename = "permutations")]
    pub permutation_counts: NamedMap<usize>,
    /// The column whose levels were the replicates of the test. It is empty if there was none.
    #[serde(default, rename = "replicates")]
    pub replicate_column: String,
    /// By group: the lowest p-value that the permutations allow.
    #[serde(default)]
    pub min_p_value: NamedMap<f64>,
    /// For each group whose `min_p_value` exceeds [`SIGNIFICANCE_LEVEL`]: the reason.
    #[serde(default, rename = "untestable")]
    pub untestable_reasons: NamedMap<String>,
}
