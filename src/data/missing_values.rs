//! The treatment of NaN in a matrix of cells: it is 0 among counts, and missing among all other values.

use itertools::Itertools;
use ndarray::Array1;
use unbraid_core::{
    Result, bail,
    text::{format_list, pluralize},
};
use unbraid_math::{
    csr_matrix::{CsrMatrix, CsrMatrixBuilder},
    parallel::map_in_parallel,
};

use crate::{
    dataset::Dataset,
    low_rank::{AbsentFeatures, LowRankModel},
    value_scale::are_counts,
};

/// With more missing values, a fit would mostly describe the imputation.
const MAX_MISSING_PERCENT: f64 = 80.0;

pub(crate) fn count_missing_values(matrix: &CsrMatrix) -> usize {
    map_in_parallel(0..matrix.row_count(), |row| matrix.count_missing_values(row)).into_iter().sum()
}

/// Returns whether `matrix` has NaN, and its `rows` are integers that include 1. Count tables leave undetected genes
/// blank. Intensities may also be integers, but are far from 0.
fn has_blank_counts(matrix: &CsrMatrix, rows: &[usize]) -> bool {
    count_missing_values(matrix) > 0
        && rows.iter().all(|&row| are_counts(matrix.get_row_values(row)))
        && rows.iter().any(|&row| matrix.get_row_values(row).contains(&1.0))
}

/// Replaces NaN with 0 if the `fit_rows` of `matrix` are counts with blanks. Returns a note if `matrix` changed.
pub(crate) fn zero_blank_counts(matrix: &mut CsrMatrix, fit_rows: &[usize]) -> Option<String> {
    if !has_blank_counts(matrix, fit_rows) {
        return None;
    }
    *matrix = matrix.map_values(|_, _, value| if value.is_nan() { 0.0 } else { value });
    Some("Among counts, missing values are taken as 0.".into())
}

/// What was fitted to fill the missing values of a matrix.
pub(crate) struct Imputation {
    /// Whether each feature is missing in all fit rows, and therefore set to 0.
    pub is_unmeasured: Array1<bool>,
    /// `None` if no other value was missing.
    pub model: Option<LowRankModel>,
    /// The number of values that `model` has predicted.
    pub imputed_count: usize,
}

pub(crate) fn zero_columns(matrix: &CsrMatrix, column_mask: &Array1<bool>) -> CsrMatrix {
    matrix.map_values(|_, column, value| if column_mask[column] { 0.0 } else { value })
}

/// Replaces each NaN of `matrix`, and the zeros of `absent_features`, with the prediction of `model` from the measured
/// values of the row.
pub(crate) fn fill_missing_values(
    matrix: &CsrMatrix,
    model: &LowRankModel,
    absent_features: &AbsentFeatures,
) -> Result<CsrMatrix> {
    let scores = map_in_parallel(0..matrix.row_count(), |row| model.compute_scores(matrix, row, absent_features));
    let predict_value = |row: usize, column| model.predict_value(&scores[row], column) as f32;
    let matrix =
        matrix.map_values(|row, column, value| if value.is_nan() { predict_value(row, column) } else { value });
    let columns = &absent_features.predicted_features;
    if columns.is_empty() {
        return Ok(matrix);
    }
    let capacity = matrix.nonzero_count() + matrix.row_count() * columns.len();
    let mut builder = CsrMatrixBuilder::new(matrix.column_count(), capacity);
    for row in 0..matrix.row_count() {
        let predictions = columns.iter().map(|&column| (column, predict_value(row, column)));
        builder.add_row(matrix.iter_row(row).merge_by(predictions, |(left, _), (right, _)| left < right))?;
    }
    Ok(builder.build())
}

/// Replaces each NaN in `dataset` with its prediction from the measured values of its row. The model sees no labels,
/// and only `fit_rows`. Unless there is no NaN, it returns the fit, and the matrix with NaN for the imputed values.
pub(crate) fn impute_missing_values(
    dataset: &mut Dataset,
    fit_rows: &[usize],
    notes: &mut Vec<String>,
) -> Result<Option<(Imputation, CsrMatrix)>> {
    if count_missing_values(&dataset.matrix) == 0 {
        return Ok(None);
    }
    let [row_noun, feature_noun] = dataset.get_axis_nouns();
    let is_unmeasured = dataset.matrix.compute_measured_means(fit_rows).mapv(f64::is_nan);
    let unmeasured_names =
        dataset.feature_names.iter().zip(&is_unmeasured).filter(|(_, is_unmeasured)| **is_unmeasured);
    let unmeasured_names = unmeasured_names.map(|(name, _)| name).collect_vec();
    let matrix = zero_columns(&dataset.matrix, &is_unmeasured);
    let value_count = fit_rows.len() as f64 * (matrix.column_count() - unmeasured_names.len()) as f64;
    let missing_percent = 100.0 * count_missing_values(&matrix.select_rows(fit_rows)) as f64 / value_count;
    if missing_percent > MAX_MISSING_PERCENT {
        bail!(
            "{missing_percent:.0} % of the values are missing (blank or NaN), and the limit is \
             {MAX_MISSING_PERCENT} %. Remove the {feature_noun}s that are rarely measured. If a blank means 0, \
             write 0."
        );
    }
    if !unmeasured_names.is_empty() {
        notes
            .push(format!("Set to 0 for being missing in every fitted {row_noun}: {}.", format_list(unmeasured_names)));
    }
    let imputed_count = count_missing_values(&matrix);
    if imputed_count == 0 {
        dataset.matrix = matrix.clone();
        return Ok(Some((Imputation { is_unmeasured, model: None, imputed_count }, matrix)));
    }

    let model = LowRankModel::fit(&matrix, fit_rows);
    dataset.matrix = fill_missing_values(&matrix, &model, &AbsentFeatures::default())?;
    notes.push(format!(
        "Imputed from each {row_noun}'s measured values, without labels: {}. The means of conditions use only measured \
         values.",
        pluralize(imputed_count, "missing value")
    ));
    Ok(Some((Imputation { is_unmeasured, model: Some(model), imputed_count }, matrix)))
}
