//! Normalizes, encodes and reconstructs new rows, in blocks of bounded size.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis};
use unbraid_analysis::reconstruction::{
    ErrorCalibration, ResidualVariances, RowError, cluster_rows, compute_cluster_errors, compute_leverages,
};
use unbraid_api::config::ValueScale;
use unbraid_core::{Result, training::Split};
use unbraid_data::{Dataset, FeatureMatch, PreprocessedData, estimate_depth, resolve_blank_values};
use unbraid_math::csr_matrix::CsrMatrix;

use crate::methods::estimator::ModelFit;

/// A block has at most this many rows × features, since its reconstruction is dense.
const MAX_BLOCK_VALUE_COUNT: usize = 4_000_000;
/// The residual variances and the calibration each use at most this many training rows.
const MAX_REFERENCE_ROW_COUNT: usize = 2_000;
/// With fewer validation rows, the calibration also uses other fit rows, up to half of them.
const MIN_CALIBRATION_ROW_COUNT: usize = 1_000;

pub struct EncodedRows {
    pub latent: Array2<f32>,
    pub relative_errors: Vec<f32>,
    pub is_flagged: Vec<bool>,
}

/// Encodes `matrix`, whose columns `feature_match` describes. `data` is the preprocessed form of `training_dataset`.
///
/// The errors are calibrated on training rows without the features that `feature_match` lacks, so that a missing gene
/// affects them as it affects the new rows.
pub fn encode_new_rows(
    training_dataset: &Dataset,
    data: &PreprocessedData,
    fit: &ModelFit,
    value_scale: ValueScale,
    matrix: &CsrMatrix,
    feature_match: &FeatureMatch,
) -> Result<EncodedRows> {
    let [calibration_rows, variance_rows] = select_reference_rows(data);
    let loaded_rows = training_dataset.source.invert_file_rows(training_dataset.matrix.row_count());
    let (file_rows, _) = data.dataset.source.get_file_rows(data.row_splits.len());
    let (training_matrix, _) = resolve_blank_values(&training_dataset.matrix, value_scale);
    let [calibration_matrix, variance_matrix] = [&calibration_rows, &variance_rows].map(|rows| {
        let rows = rows.iter().map(|&row| loaded_rows[file_rows[row]].expect("a preprocessed row was loaded"));
        training_matrix.select_rows(&rows.collect_vec())
    });
    let training_match = feature_match.to_training_match();
    let create_reconstructor =
        |matrix, feature_match| Reconstructor::new(data, fit, value_scale, matrix, feature_match);

    let scales = create_reconstructor(&variance_matrix, &training_match)?.compute_scales()?;
    let calibration = ErrorCalibration::fit(
        &create_reconstructor(&calibration_matrix, &training_match)?.compute_errors(&scales)?,
        &compute_leverages(&fit.latent, &data.fit_rows, &calibration_rows),
    )?;
    let reconstructor = create_reconstructor(matrix, feature_match)?;
    let errors = reconstructor.compute_errors(&scales)?;
    Ok(EncodedRows {
        latent: reconstructor.latent,
        relative_errors: errors.iter().map(|&error| calibration.compute_relative_error(error) as f32).collect(),
        is_flagged: errors.iter().map(|&error| calibration.is_flagged(error)).collect(),
    })
}

/// Returns two disjoint sets of fit rows: one for the calibration, which starts with the validation rows, and one for
/// the residual variances.
fn select_reference_rows(data: &PreprocessedData) -> [Vec<usize>; 2] {
    let (mut rows, train_rows): (Vec<usize>, Vec<usize>) =
        data.fit_rows.iter().partition(|&&row| data.row_splits[row] == Split::Validation);
    let min_count = MIN_CALIBRATION_ROW_COUNT.min(data.fit_rows.len().div_ceil(2));
    let calibration_count = rows.len().clamp(min_count, MAX_REFERENCE_ROW_COUNT);
    rows.extend(train_rows);
    let variance_rows = rows.drain(calibration_count..).rev().take(MAX_REFERENCE_ROW_COUNT).collect();
    [rows, variance_rows]
}

/// The rows of one matrix, with their latents.
struct Reconstructor<'a> {
    data: &'a PreprocessedData,
    fit: &'a ModelFit,
    value_scale: ValueScale,
    matrix: &'a CsrMatrix,
    feature_match: &'a FeatureMatch,
    max_block_row_count: usize,
    latent: Array2<f32>,
}

impl<'a> Reconstructor<'a> {
    fn new(
        data: &'a PreprocessedData,
        fit: &'a ModelFit,
        value_scale: ValueScale,
        matrix: &'a CsrMatrix,
        feature_match: &'a FeatureMatch,
    ) -> Result<Self> {
        let normalizer = data.create_row_normalizer(feature_match);
        let max_block_row_count = (MAX_BLOCK_VALUE_COUNT / feature_match.columns.len()).max(1);
        let mut latent = Array2::zeros([0, fit.latent.ncols()]);
        for rows in (0..matrix.row_count()).collect_vec().chunks(max_block_row_count) {
            let block_latent = fit.model.encode(&normalizer.transform_rows(&feature_match.align_rows(matrix, rows)?)?);
            latent.append(Axis(0), block_latent.view()).expect("every block has the model's latents");
        }
        Ok(Self { data, fit, value_scale, matrix, feature_match, max_block_row_count, latent })
    }

    /// Returns the factor that standardizes the residual of each of the model's features.
    fn compute_scales(&self) -> Result<Array1<f32>> {
        let mut variances = ResidualVariances::new(self.data.feature_indices.len());
        for rows in (0..self.latent.nrows()).collect_vec().chunks(self.max_block_row_count) {
            let (residuals, _) = self.compute_residuals(rows)?;
            variances.add_rows(residuals.view());
        }
        Ok(variances.compute_scales(self.data.total_variance))
    }

    fn compute_errors(&self, scales: &Array1<f32>) -> Result<Vec<RowError>> {
        let mut errors = vec![RowError::default(); self.latent.nrows()];
        for rows in cluster_rows(self.latent.view(), self.max_block_row_count) {
            let (residuals, depths) = self.compute_residuals(&rows)?;
            izip!(rows, compute_cluster_errors(residuals, scales, &depths))
                .for_each(|(row, error)| errors[row] = error);
        }
        Ok(errors)
    }

    /// Returns `rows` × the model's features, with NaN for each value that was not measured, and the result of
    /// `estimate_depth` for each of `rows`.
    fn compute_residuals(&self, rows: &[usize]) -> Result<(Array2<f32>, Vec<[f64; 2]>)> {
        let matrix = self.feature_match.align_rows(self.matrix, rows)?;
        let normalizer = self.data.create_row_normalizer(self.feature_match);
        let normalized_matrix = normalizer.transform_measured_values(&matrix)?;
        let mut row_latents = rows.iter().map(|&row| self.latent.select(Axis(0), &[row]));
        let mut residuals = self.data.clip_to_range(self.fit.model.decode_means(&mut row_latents));
        let absent_columns = normalizer.list_absent_columns();
        for (row, mut row_residuals) in residuals.outer_iter_mut().enumerate() {
            normalized_matrix.iter_row(row).for_each(|(column, value)| row_residuals[column] -= value);
            absent_columns.iter().for_each(|&column| row_residuals[column] = f32::NAN);
        }
        let depths = (0..rows.len()).map(|row| estimate_depth(matrix.get_row_values(row), self.value_scale));
        Ok((residuals, depths.collect()))
    }
}
