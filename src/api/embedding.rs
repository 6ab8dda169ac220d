//! The query for a two-dimensional embedding of the plot sample.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetEmbedding {
    pub model_index: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddingView {
    /// The x and y of each row of the plot sample.
    pub points: Array2<f32>,
    /// Whether it is a UMAP of the model's latents, because the file has no embedding.
    pub is_computed: bool,
}

impl EmbeddingView {
    pub fn format_axis_labels(&self) -> [String; 2] {
        if self.is_computed { ["UMAP 1", "UMAP 2"] } else { ["map 1", "map 2"] }.map(String::from)
    }
}
