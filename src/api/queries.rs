//! Typed requests for the details of a finished run.

use ndarray::Array2;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use unbraid_core::Result;

use crate::{
    embedding::{EmbeddingView, GetEmbedding},
    predicted_feature::{GetPredictedFeature, PredictedFeatureView},
    programs::{
        EnrichmentView, FindGenePrograms, GenePrograms, GetEnrichment, GetProgramDetails, GetPrograms, ProgramDetails,
        ProgramsView,
    },
    response::{GetResponse, ResponseView},
    views::{ModelView, PredictionView, Traversal, TrialsView},
};

pub trait Query: Into<AnyQuery> {
    type Response: Serialize + DeserializeOwned;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetModel {
    pub model_index: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetTraversal {
    pub model_index: usize,
    pub latent_index: usize,
    /// A factor index and a level index. `None` selects all rows.
    pub group: Option<[usize; 2]>,
}

/// The response is `None` for a run without a prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetPrediction {
    pub model_index: usize,
    /// `None` selects the default prediction method.
    pub method: Option<String>,
}

/// Finds the feature names that contain `text`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchFeatures {
    pub text: String,
}

/// The response has a value for each row of the plot sample, or none if `feature_name` is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetFeatureValues {
    pub feature_name: String,
}

/// `points` holds the x and y of each row of the plot sample. The response has rows of x, y, dx and dy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetVelocityArrows {
    pub points: Array2<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetTrials;

macro_rules! register_queries {
    ($($query:ident => $response:ty,)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum AnyQuery {
            $($query($query),)*
        }

        $(
            impl From<$query> for AnyQuery {
                fn from(query: $query) -> Self {
                    Self::$query(query)
                }
            }

            impl Query for $query {
                type Response = $response;
            }
        )*
    };
}

register_queries! {
    GetModel => ModelView,
    GetPrograms => ProgramsView,
    GetProgramDetails => ProgramDetails,
    FindGenePrograms => Option<GenePrograms>,
    GetEnrichment => Result<EnrichmentView>,
    GetTraversal => Traversal,
    GetPrediction => Option<PredictionView>,
    GetPredictedFeature => Option<PredictedFeatureView>,
    SearchFeatures => Vec<String>,
    GetFeatureValues => Vec<f32>,
    GetEmbedding => EmbeddingView,
    GetVelocityArrows => Array2<f32>,
    GetTrials => TrialsView,
    GetResponse => ResponseView,
}
