//! The distribution of one feature in the source, the predicted cells and the target.

use serde::{Deserialize, Serialize};

/// The response is `None` for a run without a prediction, and if `feature_name` is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetPredictedFeature {
    pub model_index: usize,
    /// `None` selects the default prediction method.
    pub method: Option<String>,
    /// `None` selects the top differentially expressed feature, or the one with the largest predicted change if the
    /// target was not measured.
    pub feature_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PredictedFeatureView {
    pub feature_name: String,
    pub method: String,
    pub source: ValueDistribution,
    pub predicted: ValueDistribution,
    /// The rows that `predicted` is scored against. It is `None` if the target was not measured.
    pub observed: Option<ValueDistribution>,
}

/// The statistics cover all values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueDistribution {
    pub count: usize,
    pub mean: f64,
    pub standard_deviation: f64,
    pub zero_fraction: f64,
    /// All values in ascending order, or evenly spaced quantiles if there are many.
    pub quantiles: Vec<f32>,
}
