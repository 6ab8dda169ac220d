//! The data that the page draws. Its size is bounded by a few thousand rows, whatever the size of the data set.

use std::collections::BTreeMap;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_core::{
    NamedMap,
    training::{FitSummary, Split},
};

use crate::{
    cross_validation::CrossValidationView,
    device::DeviceSelection,
    factor::Factor,
    link::Link,
    read_options::ReadOptions,
    report::{DpcaResult, PredictionMetrics, PredictionSummary, Scores, Timings},
};

/// The data set as it was loaded, before preprocessing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatasetSummary {
    pub title: String,
    /// The hash of the values and labels.
    pub sha: String,
    /// The hash of everything that was read.
    pub hash: String,
    pub row_count: usize,
    pub feature_count: usize,
    /// Summed over all layers.
    pub nonzero_count: usize,
    pub value_sum: f64,
    /// The singular nouns for a row and for a feature.
    pub nouns: [String; 2],
    pub notes: Vec<String>,
    /// The row count of each level of each label column. The page receives them with the link's edits.
    pub columns: NamedMap<NamedMap<usize>>,
    /// The levels of each of `columns` before the link renames and orders them.
    pub unedited_levels: NamedMap<Vec<String>>,
    pub default_factor_names: Vec<String>,
    pub read_options: ReadOptions,
    pub is_recording: bool,
    pub has_velocity: bool,
    /// The height and the width, if each row is an image.
    pub image_shape: Option<[usize; 2]>,
}

impl DatasetSummary {
    /// Whether the features are genes, so that a latent is a program.
    pub fn has_programs(&self) -> bool {
        !self.is_recording && self.image_shape.is_none()
    }

    /// Returns the first of `sha` and `hash` for which `link` has another value. An empty value is not compared.
    pub fn find_mismatched_hash(&self, link: &Link) -> Option<&'static str> {
        let is_mismatched = |&(key, actual): &(&str, &str)| {
            link.get(key).is_some_and(|expected| !expected.is_empty() && !expected.eq_ignore_ascii_case(actual))
        };
        [("sha", self.sha.as_str()), ("hash", self.hash.as_str())].into_iter().find(is_mismatched).map(|(key, _)| key)
    }
}

/// The rows that plots show: a random sample, with the held-out rows last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlotSample {
    pub row_names: Vec<String>,
    pub splits: Vec<Split>,
    /// The selected factors, followed by the derived ones.
    pub factors: Vec<Factor>,
    pub selected_factor_count: usize,
    /// The two-dimensional embedding that the file provides.
    pub embedding: Option<Array2<f32>>,
    /// The number of rows, sampled or not, in each combination of the first two selected factors.
    pub combination_counts: Array2<usize>,
    pub notes: Vec<String>,
}

impl PlotSample {
    pub fn selected_factors(&self) -> &[Factor] {
        &self.factors[..self.selected_factor_count]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub link: String,
    pub fingerprint: String,
    pub device_selection: DeviceSelection,
    pub timings: Timings,
    /// Whether the fit was loaded from a saved run.
    pub is_restored: bool,
    /// The scores that a shared link records, for comparison with the recipient's.
    pub headline_scores: NamedMap<f64>,
    /// The keys of `Scores::summary` that tables show, with their labels.
    pub metric_labels: NamedMap<String>,
    /// The scores of the baseline representations.
    pub references: NamedMap<Scores>,
    pub models: Vec<ModelSummary>,
    pub dpca: Option<DpcaView>,
    pub cross_validation: Option<CrossValidationView>,
    /// A factor whose cross-validation would estimate the accuracy for a target that was never measured.
    pub suggested_cross_validation_factor: Option<String>,
    pub notes: Vec<String>,
    /// The methods paragraph, a blank line, and one line for each work that it cites.
    pub methods_text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelSummary {
    pub fit: FitSummary,
    pub scores: Scores,
}

/// The details of one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelView {
    /// Plot rows × latents.
    pub latent: Array2<f32>,
    /// By factor, level and latent: η² of the level against all other rows, with the sign of their difference in means.
    pub level_eta2: NamedMap<NamedMap<Vec<f64>>>,
    /// By latent: the features that decrease most along it and those that increase most, with their changes.
    pub top_features: Vec<[Vec<(String, f32)>; 2]>,
}

/// The decoded mean of a group of rows at each position of one latent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traversal {
    pub positions: Vec<f32>,
    /// The group's mean on that latent.
    pub start_position: f32,
    /// The features that change most. It is empty for images, which have all pixels decoded.
    pub feature_names: Vec<String>,
    /// Positions × features.
    pub decoded_means: Array2<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PredictionView {
    pub source: String,
    pub target: String,
    pub methods: NamedMap<PredictionSummary>,
    pub verdict: String,
    /// The method whose means are in `features` and `pca_view`.
    pub selected_method: String,
    pub features: Vec<FeatureMeans>,
    /// By the index of each active latent.
    pub paths: BTreeMap<usize, TraversalPath>,
    /// The latent with the highest η² for the factor in which source and target differ.
    pub factor_latent: Option<usize>,
    /// The latent whose path comes closest to the target.
    pub closest_latent: Option<usize>,
    pub pca_view: Option<PcaView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureMeans {
    pub name: String,
    pub source_mean: f32,
    pub predicted_mean: f32,
    /// The mean that `predicted_mean` is scored against: the target's, or for `split-half` that of its other half.
    pub observed_mean: Option<f32>,
    /// The feature's index among the differentially expressed genes.
    pub deg_rank: Option<usize>,
}

/// The accuracy of the prediction at each position of one latent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraversalPath {
    pub positions: Vec<f32>,
    pub metrics: Vec<PredictionMetrics>,
}

/// Points on the first two principal components.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PcaView {
    pub fit_points: Array2<f32>,
    pub source_points: Array2<f32>,
    pub target_points: Array2<f32>,
    pub path_points: Array2<f32>,
    pub predicted_point: [f32; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DpcaView {
    pub result: DpcaResult,
    pub factor_names: Vec<String>,
    /// Empty without a time axis.
    pub bin_times: Vec<f64>,
    /// Each group's terms, in the syntax of the link key `group`.
    pub group_terms: Vec<String>,
    /// By tested group.
    pub chance_accuracy: NamedMap<f64>,
    /// By principal component, condition and time bin.
    pub pca_projection: Vec<Vec<Vec<f64>>>,
    pub pca_percent_by_group: NamedMap<Vec<f64>>,
    /// Components × components.
    pub encoder_dot_products: Array2<f64>,
    /// Components × components: the correlations of their projections.
    pub correlations: Array2<f64>,
    pub non_orthogonal_pairs: Vec<[usize; 2]>,
    /// The demixing indices of single features, of principal components and of demixed components.
    pub demixing_indices: [Vec<f64>; 3],
    /// By component: the features with the largest encoder weights.
    pub top_features: Vec<Vec<(String, f32)>>,
}

/// A sample of single trials or cells, projected onto the decoders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialsView {
    /// The condition index of each trial.
    pub conditions: Vec<usize>,
    /// By component: trials × time bins.
    pub projection: Vec<Array2<f32>>,
}
