//! Queries for values to draw on the plotted rows: the embedding, features, velocities and single trials.

use itertools::Itertools;
use ndarray::Array2;
use unbraid_api::{
    embedding::{EmbeddingView, GetEmbedding},
    programs::get_gene_symbol,
    queries::{GetFeatureValues, GetTrials, GetVelocityArrows, SearchFeatures},
    views::TrialsView,
};
use unbraid_core::{Error, Result};

use super::handler::QueryHandler;
use crate::result::RunResult;

const MAX_MATCH_COUNT: usize = 20;

impl RunResult {
    /// Iterates over the names of the columns that [`unbraid_data::PreprocessedData::get_loaded_column`] takes. They
    /// include the genes that were not kept.
    fn iter_column_names(&self) -> impl Iterator<Item = String> {
        let data = &self.stage.data;
        let dataset = if data.dataset.recording.is_some() { &data.dataset } else { &self.loaded_data.dataset };
        (0..dataset.matrix.column_count()).map(|column| dataset.format_column_name(column))
    }

    /// Returns the index and the name of the column `name`. Without an equal name, it matches symbols too.
    pub(super) fn find_loaded_column(&self, name: &str) -> Option<(usize, String)> {
        let is_similar = |column_name: &String| {
            [column_name.as_str(), get_gene_symbol(column_name)].iter().any(|text| text.eq_ignore_ascii_case(name))
        };
        (self.iter_column_names().find_position(|column_name| column_name == name))
            .or_else(|| self.iter_column_names().find_position(is_similar))
    }
}

impl QueryHandler<SearchFeatures> for RunResult {
    fn handle_query(&self, query: SearchFeatures) -> Result<Vec<String>> {
        let text = query.text.to_lowercase();
        let matching_names = self.iter_column_names().filter(|name| name.to_lowercase().contains(&text));
        let get_sort_key = |name: &String| (!name.to_lowercase().starts_with(&text), name.len(), name.clone());
        Ok(matching_names.k_smallest_by_key(MAX_MATCH_COUNT, get_sort_key).collect())
    }
}

impl QueryHandler<GetFeatureValues> for RunResult {
    fn handle_query(&self, GetFeatureValues { feature_name }: GetFeatureValues) -> Result<Vec<f32>> {
        let data = &self.stage.data;
        let column = self.find_loaded_column(&feature_name);
        let values = column.map(|(column, _)| data.get_loaded_column(column, &data.plot_rows)).unwrap_or_default();
        // The genes that were not kept are not imputed, so a missing value takes the color of the mean.
        let measured_values = values.iter().filter(|value| !value.is_nan());
        let mean = measured_values.clone().sum::<f32>() / measured_values.count().max(1) as f32;
        Ok(values.into_iter().map(|value| if value.is_nan() { mean } else { value }).collect())
    }
}

impl QueryHandler<GetEmbedding> for RunResult {
    fn handle_query(&self, GetEmbedding { model_index }: GetEmbedding) -> Result<EmbeddingView> {
        Ok(self.embeddings.get_plot_embedding(&self.stage.data, &self.get_model(model_index)?.fit, model_index))
    }
}

impl QueryHandler<GetVelocityArrows> for RunResult {
    fn handle_query(&self, GetVelocityArrows { points }: GetVelocityArrows) -> Result<Array2<f32>> {
        if points.dim() != (self.stage.data.plot_rows.len(), 2) {
            return Err(Error::Canceled);
        }
        Ok(self.stage.get_velocity()?.compute_arrows(points.view()))
    }
}

impl QueryHandler<GetTrials> for RunResult {
    fn handle_query(&self, _: GetTrials) -> Result<TrialsView> {
        Ok(self.dpca.as_ref().ok_or(Error::Canceled)?.model.build_trials_view(&self.stage.data))
    }
}
