//! The fitted normalization of a matrix of cells, which also applies to new rows and to the genes that were not kept.

use std::sync::OnceLock;

use ndarray::Array1;
use unbraid_api::config::{PreprocessConfig, ValueScale, format_choice};
use unbraid_core::{
    Result,
    text::{format_number, pluralize},
};
use unbraid_math::csr_matrix::CsrMatrix;

use crate::{
    dataset::Dataset,
    low_rank::LowRankModel,
    missing_values::{Imputation, zero_blank_counts},
    value_scale::{CountScaling, infer_value_scale},
};

pub(crate) struct Normalization {
    pub value_scale: ValueScale,
    /// All features before normalization. It usually shares its storage with the loaded data set.
    pub source_matrix: CsrMatrix,
    /// The features that serve as factors, and are 0 in `source_matrix`.
    pub label_features: Vec<usize>,
    /// `None` unless the values are counts.
    pub count_scaling: Option<CountScaling>,
    /// The mean of each feature of `source_matrix` over the fit rows. Only new rows need it.
    pub count_means: OnceLock<Array1<f64>>,
    /// `None` if no value was missing.
    pub imputation: Option<Imputation>,
    /// A model of the kept features, for new rows with missing values if `imputation` has none.
    pub kept_feature_model: OnceLock<LowRankModel>,
}

impl Normalization {
    /// Resolves the value scale, and log-normalizes `dataset` if its values are counts.
    pub fn fit(
        dataset: &mut Dataset,
        label_features: Vec<usize>,
        fit_rows: &[usize],
        config: &PreprocessConfig,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (inferred_scale, inference_reason) = match dataset.image_shape {
            Some(_) => (ValueScale::Scaled, "they are pixels"),
            None => infer_value_scale(&dataset.matrix, fit_rows),
        };
        let value_scale = config.value_scale.unwrap_or(inferred_scale);
        let mut count_scaling = None;
        if value_scale == ValueScale::Counts {
            notes.extend(zero_blank_counts(&mut dataset.matrix, fit_rows));
            count_scaling = Some(CountScaling::fit(&dataset.matrix, fit_rows)?);
        }
        let source_matrix = dataset.matrix.clone();
        let transform_description = match &count_scaling {
            Some(scaling) => {
                dataset.matrix = scaling.normalize_matrix(&source_matrix);
                format!("Each row was scaled to the median total, {}, and logged.", format_number(scaling.target_sum))
            }
            None => "They are used as they are.".into(),
        };
        let reason = if value_scale == inferred_scale { inference_reason } else { "the settings say so" };
        notes.push(format!(
            "The values are taken as {}, since {reason}. {transform_description}",
            format_choice(value_scale)
        ));
        if !config.held_out_levels.is_empty() {
            let (held_out_count, [row_noun, _]) =
                (dataset.matrix.row_count() - fit_rows.len(), dataset.get_axis_nouns());
            notes.push(format!("Held out of all fitting: {}.", pluralize(held_out_count, row_noun)));
        }
        Ok(Self {
            value_scale,
            source_matrix,
            label_features,
            count_scaling,
            count_means: OnceLock::new(),
            imputation: None,
            kept_feature_model: OnceLock::new(),
        })
    }

    /// Returns the normalized value of any loaded `feature` in `row`, or NaN if it is missing.
    pub fn get_value(&self, row: usize, feature: usize) -> f32 {
        let value = self.source_matrix.get_value(row, feature);
        self.count_scaling.as_ref().map_or(value, |scaling| scaling.normalize_value(row, value))
    }
}
