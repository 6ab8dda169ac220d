//! Applies a fitted normalization to new rows.

use std::cell::OnceCell;

use itertools::Itertools;
use ndarray::Array1;
use unbraid_core::Result;
use unbraid_math::csr_matrix::CsrMatrix;

use crate::{
    feature_match::FeatureMatch,
    low_rank::{AbsentFeatures, LowRankModel},
    missing_values::{Imputation, count_missing_values, fill_missing_values, zero_columns},
    normalization::Normalization,
    preprocess::PreprocessedData,
    value_scale::{CountScaling, compute_count_means, estimate_row_sums},
};

/// Normalizes new rows that all lack the same features. Its input has the columns of the loaded data set, with 0 for an
/// absent feature and NaN for any other missing value. Its output has the kept columns.
pub struct RowNormalizer<'a> {
    normalization: &'a Normalization,
    feature_indices: &'a [usize],
    /// The kept columns of the training rows.
    training_matrix: &'a CsrMatrix,
    fit_rows: &'a [usize],
    /// By loaded feature.
    is_absent: Array1<bool>,
    /// The summary of `is_absent` under the model that imputes.
    absent_features: OnceCell<AbsentFeatures>,
}

impl PreprocessedData {
    /// Returns the normalizer of the rows that `feature_match` aligns. Panics if this is a recording.
    pub fn create_row_normalizer(&self, feature_match: &FeatureMatch) -> RowNormalizer<'_> {
        RowNormalizer {
            normalization: self.normalization.as_ref().expect("only a recording has no normalization"),
            feature_indices: &self.feature_indices,
            training_matrix: &self.dataset.matrix,
            fit_rows: &self.fit_rows,
            is_absent: feature_match.columns.iter().map(Option::is_none).collect(),
            absent_features: OnceCell::new(),
        }
    }
}

impl RowNormalizer<'_> {
    /// Returns the absent features, as indices among the kept ones.
    pub fn list_absent_columns(&self) -> Vec<usize> {
        self.feature_indices.iter().positions(|&feature| self.is_absent[feature]).collect()
    }

    /// As [`Self::transform_rows`], without imputation.
    pub fn transform_measured_values(&self, matrix: &CsrMatrix) -> Result<CsrMatrix> {
        self.select_kept_columns(self.scale_rows(matrix))
    }

    /// Returns the normalized rows, with a prediction for each missing value and absent feature.
    pub fn transform_rows(&self, matrix: &CsrMatrix) -> Result<CsrMatrix> {
        let fill_values = |matrix: &CsrMatrix, model: &LowRankModel, absent_columns: &[usize]| {
            let absent_features = self.absent_features.get_or_init(|| model.summarize_absent_features(absent_columns));
            fill_missing_values(matrix, model, absent_features)
        };
        let Normalization { imputation, kept_feature_model, .. } = self.normalization;
        if let Some(Imputation { model: Some(model), .. }) = imputation {
            let absent_columns = self.is_absent.iter().positions(|&is_absent| is_absent).collect_vec();
            return self.select_kept_columns(fill_values(&self.scale_rows(matrix), model, &absent_columns)?);
        }
        let (matrix, absent_columns) = (self.transform_measured_values(matrix)?, self.list_absent_columns());
        if absent_columns.is_empty() && count_missing_values(&matrix) == 0 {
            return Ok(matrix);
        }
        let model = kept_feature_model.get_or_init(|| LowRankModel::fit(self.training_matrix, self.fit_rows));
        fill_values(&matrix, model, &absent_columns)
    }

    /// Normalizes all loaded features. A row's total includes its missing genes, by their share of the training counts.
    fn scale_rows(&self, matrix: &CsrMatrix) -> CsrMatrix {
        let Normalization { label_features, count_scaling, imputation, .. } = self.normalization;
        let mut matrix = matrix.clone();
        if !label_features.is_empty() {
            matrix = matrix.map_values(|_, column, value| if label_features.contains(&column) { 0.0 } else { value });
        }
        if let Some(CountScaling { target_sum, .. }) = *count_scaling {
            let Normalization { count_means, source_matrix, .. } = self.normalization;
            let means = count_means.get_or_init(|| compute_count_means(source_matrix, self.fit_rows));
            let measured_means = means * &self.is_absent.mapv(|is_absent| f64::from(!is_absent));
            let measured_share = (measured_means.sum() / means.sum()).max(f64::EPSILON);
            let measured_sums = estimate_row_sums(&matrix, || measured_means);
            let row_sums = measured_sums.into_iter().map(|sum| sum / measured_share).collect();
            matrix = CountScaling { target_sum, row_sums }.normalize_matrix(&matrix);
        }
        match imputation {
            Some(imputation) => zero_columns(&matrix, &imputation.is_unmeasured),
            None => matrix,
        }
    }

    fn select_kept_columns(&self, matrix: CsrMatrix) -> Result<CsrMatrix> {
        if self.feature_indices.len() < matrix.column_count() {
            return matrix.select_columns(self.feature_indices);
        }
        Ok(matrix)
    }
}
