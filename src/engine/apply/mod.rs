//! Applies a fitted model to the rows of another file. The latents and the error of a row do not depend on the other
//! rows of that file. Only its flag does.

mod encoder;
mod input;
mod output;

use itertools::Itertools;
use ndarray::{Array2, Axis};
use unbraid_api::apply::AppliedView;
use unbraid_core::{
    Result, bail, limits,
    text::{format_count, format_list, pluralize},
};
use unbraid_data::Dataset;
use unbraid_formats::File;
use unbraid_math::rng::{Rng, RngStream};

use self::{
    encoder::{EncodedRows, encode_new_rows},
    input::read_new_data,
};
use crate::result::RunResult;

/// Plots show at most this many of the new rows.
const MAX_PLOT_ROW_COUNT: usize = 2_000;

/// The rows of another file under a fitted model.
pub struct AppliedRows {
    /// The file's rows that have a measured value, with its own features and values.
    pub dataset: Dataset,
    /// Has shape [row_count, latent_count].
    pub latent: Array2<f32>,
    /// Each row's error, relative to the typical one of a training row of the same depth.
    pub reconstruction_errors: Vec<f32>,
    pub is_flagged: Vec<bool>,
    /// The model's features that the file lacks.
    pub missing_feature_names: Vec<String>,
    pub notes: Vec<String>,
}

impl RunResult {
    /// Calls [`Self::apply_model_async`], which never waits in a native build.
    #[cfg(not(target_family = "wasm"))]
    pub fn apply_model(&self, model_index: usize, files: &[File]) -> Result<AppliedRows> {
        unbraid_core::code_splitting::run_synchronously(self.apply_model_async(model_index, files))
    }

    /// Encodes the data in `files` with the model `model_index`.
    pub async fn apply_model_async(&self, model_index: usize, files: &[File]) -> Result<AppliedRows> {
        let (fit, data) = (&self.get_model(model_index)?.fit, &self.stage.data);
        let Some(value_scale) = data.value_scale else {
            bail!(
                "A model of a recording cannot be applied to another file, since it is specific to the recorded \
                 neurons. Open that file to analyze it."
            )
        };
        let training_dataset = &self.loaded_data.dataset;
        let (dataset, feature_match) = read_new_data(self, value_scale, files).await?;
        limits::LATENT_VALUE_LIMIT.check_size([dataset.matrix.row_count(), fit.latent.ncols()])?;

        let EncodedRows { latent, relative_errors, is_flagged } =
            encode_new_rows(training_dataset, data, fit, value_scale, &dataset.matrix, &feature_match)?;
        let missing_features = data.feature_indices.iter().filter(|&&feature| feature_match.columns[feature].is_none());
        let missing_feature_names =
            missing_features.map(|&feature| training_dataset.feature_names[feature].clone()).collect_vec();

        let [row_noun, feature_noun] = training_dataset.get_axis_nouns();
        let missing_note = (!missing_feature_names.is_empty()).then(|| {
            format!(
                "The file lacks {} of the model's {}: {}. Their values were predicted from each {row_noun}'s other \
                 {feature_noun}s, and do not count in its error.",
                format_count(missing_feature_names.len()),
                pluralize(data.feature_indices.len(), feature_noun),
                format_list(&missing_feature_names)
            )
        });
        let extra_count = dataset.feature_names.len() - feature_match.columns.iter().flatten().count();
        let extra_note = (extra_count > 0)
            .then(|| format!("Ignored for not being in the training data: {}.", pluralize(extra_count, feature_noun)));
        let notes = [feature_match.note.clone(), missing_note, extra_note].into_iter().flatten();
        Ok(AppliedRows {
            notes: notes.chain(dataset.notes.iter().cloned()).collect(),
            is_flagged,
            reconstruction_errors: relative_errors,
            dataset,
            latent,
            missing_feature_names,
        })
    }

    /// Returns what the page draws of `applied_rows`, which the model `model_index` has encoded.
    pub fn build_applied_view(&self, model_index: usize, applied_rows: &AppliedRows) -> Result<AppliedView> {
        let (fit, data) = (&self.get_model(model_index)?.fit, &self.stage.data);
        let all_rows = (0..applied_rows.latent.nrows()).collect();
        let rows = Rng::new(RngStream::Subset, 3, 0).sample_subset(all_rows, MAX_PLOT_ROW_COUNT);
        let embedding =
            self.embeddings.embed_latents(data, fit, model_index, &applied_rows.latent.select(Axis(0), &rows));
        Ok(applied_rows.to_view(data, &rows, embedding))
    }
}
