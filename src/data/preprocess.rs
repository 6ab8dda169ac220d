//! Converts a dataset to the rows that a model is fitted to. No statistic is estimated from a held-out row.

use std::{ops::Range, sync::Arc};

use itertools::Itertools;
use ndarray::{Array, Array1, Array2, Axis, Dimension, NdFloat};
use unbraid_api::{
    config::{PreprocessConfig, ValueScale},
    factor::Factor,
    views::PlotSample,
};
use unbraid_core::{
    Error, Result, bail, limits,
    text::{format_number, widen_f32},
    training::Split,
};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    parallel::map_in_parallel,
    rng::{Rng, RngStream},
};

use crate::{
    column::{Column, format_bin_labels},
    dataset::Dataset,
    gene_selection::select_genes,
    missing_values::{count_missing_values, impute_missing_values},
    normalization::Normalization,
    preprocess_recording::preprocess_recording,
    rare_conditions::{RareConditions, exclude_rare_conditions},
    value_scale::has_negative_values,
};

/// One in this many fit rows is a validation row.
const VALIDATION_STRIDE: usize = 5;
const MAX_PLOT_FIT_ROWS: usize = 5_000;
const MAX_PLOT_HELD_OUT_ROWS: usize = 1_000;
pub(crate) const DERIVED_BIN_COUNT: usize = 10;
const VALID_VARIANCE_RANGE: Range<f64> = 1e-20..1e20;

pub struct PreprocessedData {
    /// The selected rows and features, with normalized values. Missing values are imputed.
    pub dataset: Dataset,
    /// For each feature of `dataset`, its index in the loaded data set, in ascending order.
    pub feature_indices: Vec<usize>,
    /// The matrix of `dataset` with NaN for the imputed values, if there are any.
    pub measured_matrix: Option<CsrMatrix>,
    /// `None` for a recording, whose values are not normalized.
    pub value_scale: Option<ValueScale>,
    /// The selected factors, followed by the derived factors `depth` and `detected`, which describe all genes.
    pub factors: Vec<Factor>,
    pub selected_factor_count: usize,
    /// The conditions whose rows are unlabeled in the selected factors.
    pub rare_conditions: RareConditions,
    pub row_splits: Vec<Split>,
    /// The rows that are not held out, in random order.
    pub fit_rows: Vec<usize>,
    /// A prefix of `fit_rows`, followed by a sample of the held-out rows.
    pub plot_rows: Vec<usize>,
    /// The mean of each feature over `fit_rows`.
    pub feature_means: Array1<f32>,
    /// The sum of the features' variances over `fit_rows`.
    pub total_variance: f64,
    /// Whether no value in `fit_rows` is negative.
    pub is_non_negative: bool,
    pub notes: Vec<String>,
    /// `None` for a recording.
    pub(crate) normalization: Option<Normalization>,
    pub(crate) gene_selection_description: Vec<String>,
}

impl PreprocessedData {
    /// `raw_dataset` must already have the `column_edits` of `config`.
    pub fn new(raw_dataset: &Dataset, config: &PreprocessConfig) -> Result<Self> {
        let mut dataset = raw_dataset.select_rows(&raw_dataset.filter_rows(config)?);
        let (row_count, [row_noun, _]) = (dataset.matrix.row_count(), dataset.get_axis_nouns());
        let mut notes = Vec::new();
        let (mut factors, label_features) = resolve_factors(&mut dataset, config, &mut notes)?;
        let held_out_mask = compute_held_out_mask(&dataset, config)?;
        let (held_out_rows, mut fit_rows): (Vec<_>, Vec<_>) = (0..row_count).partition(|&row| held_out_mask[row]);
        if fit_rows.is_empty() {
            bail!("No {row_noun}s are left to fit. Select more levels (keep), or hold out fewer (hold).");
        }
        Rng::new(RngStream::Split, 0, 0).shuffle(&mut fit_rows);
        let mut row_splits = vec![Split::HeldOut; row_count];
        for (index, &row) in fit_rows.iter().enumerate() {
            row_splits[row] =
                if (index + 1).is_multiple_of(VALIDATION_STRIDE) { Split::Validation } else { Split::Train };
        }

        let rare_conditions = exclude_rare_conditions(&dataset, &mut factors, &fit_rows, config)?;
        notes.extend(rare_conditions.note.clone());
        let mut feature_indices = (0..dataset.feature_names.len()).collect_vec();
        notes.extend(preprocess_recording(&mut dataset, &mut feature_indices, &factors, &held_out_mask, config)?);
        let mut normalization = match dataset.recording {
            Some(_) => None,
            None => Some(Normalization::fit(&mut dataset, label_features, &fit_rows, config, &mut notes)?),
        };
        let value_scale = normalization.as_ref().map(|normalization| normalization.value_scale);
        let (imputation, mut measured_matrix) = impute_missing_values(&mut dataset, &fit_rows, &mut notes)?.unzip();
        if let Some(normalization) = &mut normalization {
            normalization.imputation = imputation;
        }
        let derived_factors = derive_factors(&dataset.matrix, &fit_rows);

        let ranked_matrix = measured_matrix.as_ref().unwrap_or(&dataset.matrix);
        let genes = select_genes(&dataset, ranked_matrix, &fit_rows, value_scale, &config.gene_selection, &mut notes)?;
        if genes.indices.len() < feature_indices.len() {
            feature_indices = genes.indices;
            dataset.retain_genes(&feature_indices)?;
            measured_matrix =
                measured_matrix.map(|matrix| matrix.into_selected_columns(&feature_indices)).transpose()?;
        }
        measured_matrix.take_if(|matrix| count_missing_values(matrix) == 0);
        let [feature_means, feature_variances] = dataset.matrix.compute_moments(&fit_rows);
        let total_variance = feature_variances.sum();
        if fit_rows.len() > 1 {
            check_total_variance(total_variance, &feature_means, row_noun)?;
        }

        for factor in factors.iter().filter(|factor| factor.select_rows(&fit_rows).count_rows_by_level().len() < 2) {
            notes.push(format!(
                "{} has only one level among the fitted rows, so it is not scored or demixed.",
                factor.name
            ));
        }
        let selected_factor_count = factors.len();
        for derived_factor in derived_factors {
            if factors.iter().all(|factor| factor.name != derived_factor.name) {
                factors.push(derived_factor);
            }
        }
        let mut plot_rows = fit_rows[..fit_rows.len().min(MAX_PLOT_FIT_ROWS)].to_vec();
        plot_rows.extend(Rng::new(RngStream::Subset, 2, 0).sample_subset(held_out_rows, MAX_PLOT_HELD_OUT_ROWS));
        Ok(Self {
            is_non_negative: !has_negative_values(&dataset.matrix, &fit_rows),
            feature_means: feature_means.mapv(|mean| mean as f32),
            dataset,
            feature_indices,
            measured_matrix,
            value_scale,
            factors,
            selected_factor_count,
            rare_conditions,
            row_splits,
            fit_rows,
            plot_rows,
            total_variance,
            notes,
            normalization,
            gene_selection_description: genes.description,
        })
    }

    /// Returns the normalized values in `rows` of the loaded data set's column `loaded_column`, whether or not it was
    /// kept. A missing value of a gene that was not kept is NaN. For a recording, the column is one of `dataset`.
    pub fn get_loaded_column(&self, loaded_column: usize, rows: &[usize]) -> Vec<f32> {
        let kept_column = self.feature_indices.binary_search(&loaded_column);
        let get_value = |&row: &usize| match (&self.normalization, kept_column) {
            (None, _) => self.dataset.matrix.get_value(row, loaded_column),
            (Some(_), Ok(column)) => self.dataset.matrix.get_value(row, column),
            (Some(normalization), Err(_)) => normalization.get_value(row, loaded_column),
        };
        rows.iter().map(get_value).collect()
    }

    pub fn selected_factors(&self) -> &[Factor] {
        &self.factors[..self.selected_factor_count]
    }

    /// Returns the selected factors that have at least 2 levels in the fit rows.
    pub fn list_fitted_factors(&self) -> Vec<Factor> {
        let restrict_to_fit_rows = |factor: &Factor| {
            let codes = factor
                .iter_codes()
                .zip(&self.row_splits)
                .map(|(code, split)| code.filter(|_| *split != Split::HeldOut));
            Factor::new(&factor.name, factor.levels.clone(), codes).drop_unused_levels()
        };
        self.selected_factors().iter().map(restrict_to_fit_rows).filter(|factor| factor.levels.len() > 1).collect()
    }

    /// Returns the mean and the variance of each feature over `rows`. A mean ignores imputed values, unless all are.
    pub fn compute_moments(&self, rows: &[usize]) -> [Array1<f64>; 2] {
        let [mut means, variances] = self.dataset.matrix.compute_moments(rows);
        if let Some(measured_matrix) = &self.measured_matrix {
            means.zip_mut_with(&measured_matrix.compute_measured_means(rows), |mean, &measured_mean| {
                *mean = if measured_mean.is_nan() { *mean } else { measured_mean };
            });
        }
        [means, variances]
    }

    /// Returns each of `fit_rows` with its split.
    pub fn get_fit_row_splits(&self) -> Arc<Vec<(usize, Split)>> {
        Arc::new(self.fit_rows.iter().map(|&row| (row, self.row_splits[row])).collect())
    }

    /// Returns the number of time bins, which is 1 without a time axis.
    pub fn bin_count(&self) -> usize {
        self.dataset.recording.as_ref().map_or(1, |recording| recording.bin_count())
    }

    pub fn feature_names(&self) -> impl Iterator<Item = String> {
        (0..self.dataset.matrix.column_count()).map(|column| self.dataset.format_column_name(column))
    }

    /// Returns the column of the feature `name`. Case is ignored if there is no exact match.
    pub fn find_feature(&self, name: &str) -> Option<usize> {
        (self.feature_names().position(|feature_name| feature_name == name))
            .or_else(|| self.feature_names().position(|feature_name| feature_name.eq_ignore_ascii_case(name)))
    }

    /// Clips predicted or decoded `values` at 0 if the data is non-negative, and returns them unchanged otherwise.
    #[must_use]
    pub fn clip_to_range<T: NdFloat, D: Dimension>(&self, values: Array<T, D>) -> Array<T, D> {
        if self.is_non_negative { values.mapv_into(|value| value.max(T::zero())) } else { values }
    }

    /// Returns the metadata of `plot_rows`, and the contingency table of the first two selected factors over all rows.
    pub fn to_plot_sample(&self) -> PlotSample {
        let table_factors = [0, 1].map(|index| self.selected_factors().get(index));
        let mut combination_counts =
            Array2::zeros(table_factors.map(|factor| factor.map_or(1, |factor| factor.levels.len())));
        for row in 0..self.row_splits.len() {
            let levels = table_factors.map(|factor| factor.map_or(Some(0), |factor| factor.get_level(row)));
            if let [Some(first_level), Some(second_level)] = levels {
                combination_counts[[first_level, second_level]] += 1;
            }
        }
        PlotSample {
            row_names: self.plot_rows.iter().map(|&row| self.dataset.row_names[row].clone()).collect(),
            splits: self.plot_rows.iter().map(|&row| self.row_splits[row]).collect(),
            factors: self.factors.iter().map(|factor| factor.select_rows(&self.plot_rows)).collect(),
            selected_factor_count: self.selected_factor_count,
            embedding: self.dataset.embedding.as_ref().map(|embedding| embedding.select(Axis(0), &self.plot_rows)),
            combination_counts,
            notes: self.notes.clone(),
        }
    }
}

/// Returns the factors that the `factor` and `hold` settings name. A name that matches a feature and no column turns
/// that feature into a column, and sets it to 0 in the matrix. Also returns the indices of those features.
fn resolve_factors(
    dataset: &mut Dataset,
    config: &PreprocessConfig,
    notes: &mut Vec<String>,
) -> Result<(Vec<Factor>, Vec<usize>)> {
    let selected_names = config.factors.as_ref().unwrap_or(&dataset.default_factor_names);
    let factor_requests = selected_names
        .iter()
        .filter(|name| !config.non_default_factors.contains(name))
        .map(|name| (name.clone(), "factor".to_string()))
        .chain(config.held_out_levels.iter().map(|(name, _)| (name.clone(), format!("hold.{name}"))))
        .unique_by(|(name, _)| name.clone())
        .collect_vec();
    limits::FACTOR_LIMIT.check_size([factor_requests.len()])?;
    let (mut factors, mut label_features) = (Vec::new(), Vec::new());
    for (name, link_key) in factor_requests {
        if dataset.recording.is_none()
            && dataset.find_column(&name, &link_key).is_err()
            && let Some(feature) = dataset.feature_names.iter().position(|feature_name| *feature_name == name)
        {
            let numbers =
                (0..dataset.matrix.row_count()).map(|row| widen_f32(dataset.matrix.get_value(row, feature))).collect();
            label_features.push(feature);
            dataset.add_columns([(name.clone(), Column::Numbers(numbers))]);
            dataset.matrix = dataset.matrix.map_values(|_, column, value| if column == feature { 0.0 } else { value });
            notes.push(format!(
                "{name} is a column of the matrix. As a factor, it is left out of the values that are fitted."
            ));
        }
        factors.push(dataset.find_column(&name, &link_key)?.clone());
    }
    Ok((factors, label_features))
}

/// Returns for each row whether it has every level of the `hold` setting. An empty setting holds out no row.
fn compute_held_out_mask(dataset: &Dataset, config: &PreprocessConfig) -> Result<Vec<bool>> {
    let mut held_out_mask = vec![!config.held_out_levels.is_empty(); dataset.matrix.row_count()];
    for (name, level_name) in &config.held_out_levels {
        let link_key = format!("hold.{name}");
        let factor = dataset.find_column(name, &link_key)?;
        let level = factor.find_level(level_name, &link_key)?;
        if factor.iter_codes().all(|code| code != Some(level)) {
            let message =
                format!("is \"{level_name}\", a level that is not kept: it has no rows after keep and subset");
            return Err(Error::link(&link_key, message));
        }
        for (is_held_out, code) in held_out_mask.iter_mut().zip(factor.iter_codes()) {
            *is_held_out &= code == Some(level);
        }
    }
    Ok(held_out_mask)
}

/// Rejects a `total_variance` that is negligible relative to `feature_means`, or outside `VALID_VARIANCE_RANGE`.
fn check_total_variance(total_variance: f64, feature_means: &Array1<f64>, row_noun: &str) -> Result<()> {
    if total_variance <= 1e-14 * feature_means.dot(feature_means) {
        bail!("Every {row_noun} is the same after preprocessing, so there is no variance to decompose.");
    }
    if !VALID_VARIANCE_RANGE.contains(&total_variance) {
        bail!(
            "The total variance of the values is {}, but it must be between {:e} and {:e}. Save them in other units.",
            format_number(total_variance),
            VALID_VARIANCE_RANGE.start,
            VALID_VARIANCE_RANGE.end
        );
    }
    Ok(())
}

/// Returns the factors `depth` (the row sum) and `detected` (the nonzero count), except one that is constant.
fn derive_factors(matrix: &CsrMatrix, fit_rows: &[usize]) -> Vec<Factor> {
    let row_sums = map_in_parallel(0..matrix.row_count(), |row| matrix.sum_row(row));
    let nonzero_counts = map_in_parallel(0..matrix.row_count(), |row| {
        matrix.get_row_values(row).iter().filter(|&&value| value != 0.0).count() as f64
    });
    [build_binned_factor("depth", &row_sums, fit_rows), build_binned_factor("detected", &nonzero_counts, fit_rows)]
        .into_iter()
        .flatten()
        .collect()
}

/// Assigns `values` to equal-width bins over their range in `fit_rows`. Returns `None` if they are constant there.
fn build_binned_factor(name: &str, values: &[f64], fit_rows: &[usize]) -> Option<Factor> {
    let (min, max) = fit_rows.iter().map(|&row| values[row]).minmax().into_option().filter(|(min, max)| min < max)?;
    let bin_width = (max - min) / DERIVED_BIN_COUNT as f64;
    let bin_edges = (0..=DERIVED_BIN_COUNT).map(|edge_index| min + bin_width * edge_index as f64).collect_vec();
    let codes = values.iter().map(|value| Some((((value - min) / bin_width) as usize).min(DERIVED_BIN_COUNT - 1)));
    Some(Factor::new(name, format_bin_labels(&bin_edges), codes))
}
