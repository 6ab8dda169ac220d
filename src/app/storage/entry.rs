//! The stored JSON of a saved run.

use serde::{Deserialize, Serialize};
use unbraid_api::report::Scores;
use unbraid_core::NamedMap;

/// An entry of the saved-run list. Later releases must read it, so its keys are fixed and a new field needs a default.
/// `model_label`, `scores`, `kl`, `axes` and `points` describe one model, which in the store is the run's first.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedRunEntry {
    pub link: String,
    pub name: String,
    /// Milliseconds since the Unix epoch.
    #[serde(rename = "time")]
    pub timestamp_ms: f64,
    /// The key of the dataset in the `data` store, which has it only if the user chose to store it.
    #[serde(rename = "data")]
    pub data_key: String,
    #[serde(rename = "headline")]
    pub headline_scores: NamedMap<f64>,
    /// The hyperparameters of the model if the run is a sweep. It is empty in the entries of release 0.1.0.
    #[serde(default)]
    pub model_label: String,
    /// The words that identify the data, the run and the model in a file name. It is empty in the entries of release 0.1.0.
    #[serde(default)]
    pub download_prefix: String,
    pub scores: Scores,
    /// The keys of `scores.summary` that tables show, with their labels.
    #[serde(default = "create_v1_metric_labels")]
    pub metric_labels: NamedMap<String>,
    pub kl: Vec<f64>,
    /// The indices of the two latents in `points`.
    pub axes: [usize; 2],
    /// For each level of the first factor, the coordinates of a sample of its rows.
    pub points: NamedMap<Vec<[f32; 2]>>,
}

/// Returns the labels for an entry that was stored without `metric_labels`.
fn create_v1_metric_labels() -> NamedMap<String> {
    [("higgins", "Higgins"), ("mig", "MIG"), ("dci", "DCI")]
        .into_iter()
        .map(|(key, label)| (key.into(), label.into()))
        .collect()
}
