//! The factorial design, and marginalization as a rotation.
//!
//! Along each factor, a Householder reflection transforms the levels into their mean and contrasts. Every rotated row
//! then belongs to exactly one ANOVA term, so `X_φ` is a block of rows: the terms are orthogonal, and no group needs a
//! separate copy of the data.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};
use serde::{Deserialize, Serialize};
use unbraid_api::factor::Combinations;
use unbraid_core::{Error, Result};
use unbraid_math::matmul::matmul;

use super::{
    imputation::compute_imputation_weights,
    terms::{Term, format_term, get_contrast_term, group_terms, has_axis},
};

/// The conditions and time bins of a dPCA fit, and the grouping of its ANOVA terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    pub combinations: Combinations,
    pub bin_count: usize,
    pub groups: Vec<TermGroup>,
    /// For each condition, whether it has no trials, so that its mean is imputed.
    pub is_imputed: Vec<bool>,
    /// Shape [imputed_count, condition_count].
    imputation_weights: Array2<f64>,
    /// For each rotated condition, whether its mean over time and its time contrasts are in different groups.
    is_split_by_time: Vec<bool>,
    /// The indices of the rotated rows, sorted by group.
    row_order: Vec<usize>,
}

/// A set of terms that is demixed as one marginalization `φ`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TermGroup {
    pub name: String,
    /// The terms in link syntax, such as `stimulus,stimulus:time`.
    pub terms: String,
    /// The group's rows in the result of [`Design::marginalize_means`].
    pub row_range: Range<usize>,
    /// The factors that occur in any of the terms.
    pub factor_indices: Vec<usize>,
    /// The distinct terms after time is removed from them, without the constant.
    pub factor_terms: Vec<Term>,
    /// The bins of the group's time period.
    pub bin_range: Range<usize>,
    /// The row count, minus the group's fraction of the one degree of freedom that centering removes.
    pub degrees_of_freedom: f64,
}

impl Design {
    /// Builds a design from the values of the link's `group` (`group_specs`) and `cut` (`time_splits`) settings.
    ///
    /// Terms that `group_specs` omits get their default groups. Each group is repeated for each time period.
    pub fn new(
        factor_names: &[String],
        combinations: Combinations,
        bin_count: usize,
        is_imputed: Vec<bool>,
        group_specs: &[String],
        time_splits: &[usize],
    ) -> Result<Self> {
        let time_term: Term = if bin_count > 1 { 1 << factor_names.len() } else { 0 };
        let axis_names = factor_names.iter().map(String::as_str).chain((bin_count > 1).then_some("time")).collect_vec();
        let terms_by_group = group_terms(&axis_names, time_term, group_specs)?;
        let find_group = |term: Term| {
            terms_by_group.iter().position(|terms| terms.contains(if term == 0 { &time_term } else { &term }))
        };
        // For each rotated condition, the group of its mean over time and the group of its time contrasts.
        let condition_groups = (0..combinations.combination_count())
            .map(|condition| get_contrast_term(&combinations.decode_levels(condition)))
            .map(|term| [term, term | time_term].map(find_group))
            .collect_vec();
        let is_split_by_time =
            condition_groups.iter().map(|[mean_group, contrast_group]| mean_group != contrast_group).collect_vec();
        let period_edges = [&[0], time_splits, &[bin_count]].concat();
        if !period_edges.is_sorted_by(|start, end| start < end)
            || !time_splits.is_empty() && is_split_by_time.contains(&true)
        {
            let message = format!(
                "requires strictly increasing bin indices below {bin_count}, and each term in the same group as its \
                 interaction with time"
            );
            return Err(Error::link("cut", message));
        }

        let (mut row_order, mut groups) = (Vec::new(), Vec::new());
        for (group_index, terms) in terms_by_group.iter().enumerate() {
            for &[start_bin, end_bin] in period_edges.array_windows() {
                let start_row = row_order.len();
                for (condition, &[mean_group, contrast_group]) in condition_groups.iter().enumerate() {
                    let group_bins = (start_bin..end_bin)
                        .filter(|&bin| Some(group_index) == if bin == 0 { mean_group } else { contrast_group });
                    row_order.extend(group_bins.map(|bin| condition * bin_count + bin));
                }
                let mut name = terms
                    .iter()
                    .filter(|&&term| term & time_term == 0 || !terms.contains(&(term ^ time_term)))
                    .map(|&term| format_term(&axis_names, term))
                    .join(" + ");
                if !time_splits.is_empty() {
                    name = format!("{name} (bins {start_bin}–{})", end_bin - 1);
                }
                let centered_row_count = row_order[start_row..].iter().filter(|&&row| row < bin_count).count();
                groups.push(TermGroup {
                    name,
                    terms: terms.iter().map(|&term| format_term(&axis_names, term)).join(","),
                    row_range: start_row..row_order.len(),
                    factor_indices: (0..factor_names.len())
                        .filter(|&factor_index| terms.iter().any(|&term| has_axis(term, factor_index)))
                        .collect(),
                    factor_terms: terms
                        .iter()
                        .map(|term| term & !time_term)
                        .filter(|&term| term != 0)
                        .unique()
                        .collect(),
                    bin_range: start_bin..end_bin,
                    degrees_of_freedom: (row_order.len() - start_row) as f64
                        - centered_row_count as f64 / bin_count as f64,
                });
            }
        }
        Ok(Self {
            imputation_weights: compute_imputation_weights(&combinations, &is_imputed)?,
            combinations,
            bin_count,
            groups,
            is_imputed,
            is_split_by_time,
            row_order,
        })
    }

    /// Returns the design with the imputed conditions `is_imputed`.
    pub fn with_imputed_conditions(&self, is_imputed: Vec<bool>) -> Result<Self> {
        let imputation_weights = compute_imputation_weights(&self.combinations, &is_imputed)?;
        Ok(Self { imputation_weights, is_imputed, ..self.clone() })
    }

    pub fn condition_count(&self) -> usize {
        self.is_imputed.len()
    }

    /// Returns `condition_count * bin_count`, the number of columns of the papers' `X`.
    pub fn point_count(&self) -> usize {
        self.condition_count() * self.bin_count
    }

    /// Overwrites the rows of the imputed conditions in `means`, which has shape [point_count, feature_count].
    pub fn impute_missing_means(&self, means: &mut Array2<f64>) {
        let shape = [self.condition_count(), means.len() / self.condition_count()];
        let mut condition_means = means.view_mut().into_shape_with_order(shape).expect("`means` is row-major");
        let imputed_means = matmul(self.imputation_weights.view(), condition_means.view());
        let imputed_conditions = self.is_imputed.iter().positions(|&is_imputed| is_imputed);
        for (condition, imputed_mean) in imputed_conditions.zip(imputed_means.outer_iter()) {
            condition_means.row_mut(condition).assign(&imputed_mean);
        }
    }

    /// Centers and rotates `means`, of shape [point_count, feature_count], so that each group is a block of rows.
    pub fn marginalize_means(&self, means: ArrayView2<f64>) -> Array2<f64> {
        let (feature_count, mut rotated_means) = (means.ncols(), means.to_owned());
        let values = rotated_means.as_slice_mut().expect("`means` is row-major");
        let block_length = self.bin_count * feature_count;
        self.rotate_conditions(values);
        // The first rotated condition is the mean of all conditions, so it is the only one that needs centering.
        let mut grand_mean = ArrayViewMut2::from_shape([self.bin_count, feature_count], &mut values[..block_length])
            .expect("a condition has `bin_count * feature_count` values");
        grand_mean -= &(grand_mean.sum_axis(Axis(0)) / self.bin_count as f64);
        for (block, &is_split_by_time) in values.chunks_exact_mut(block_length).zip(&self.is_split_by_time) {
            if is_split_by_time {
                apply_householder_reflection(block, self.bin_count);
            }
        }
        let mut sorted_values = Vec::with_capacity(self.row_order.len() * feature_count);
        for row in &self.row_order {
            sorted_values.extend_from_slice(&values[row * feature_count..][..feature_count]);
        }
        Array2::from_shape_vec([self.row_order.len(), feature_count], sorted_values)
            .expect("each row has `feature_count` values")
    }

    /// Applies each factor's Householder reflection to `values`, which has one contiguous block per condition.
    fn rotate_conditions(&self, values: &mut [f64]) {
        let mut block_length = values.len();
        for &level_count in &self.combinations.0 {
            values.chunks_exact_mut(block_length).for_each(|block| apply_householder_reflection(block, level_count));
            block_length /= level_count;
        }
    }

    /// Returns each group's expected sum of squares if the measured means are noise with `mean_covariance`.
    ///
    /// For independent means in a complete design it is proportional to the degrees of freedom. An imputed mean repeats
    /// the others' noise.
    pub fn marginalize_noise(&self, mean_covariance: &Array2<f64>) -> Vec<f64> {
        let bin_count = self.bin_count as f64;
        let transform_columns = |covariance: &Array2<f64>| {
            let mut transpose = covariance.t().as_standard_layout().into_owned();
            self.impute_missing_means(&mut transpose);
            self.rotate_conditions(transpose.as_slice_mut().expect("`transpose` is row-major"));
            transpose
        };
        let rotated_covariance = transform_columns(&transform_columns(mean_covariance));
        let mut rotated_variances = rotated_covariance.diag().mapv(|variance| variance.max(0.0) / bin_count);
        // Centering removes one degree of freedom from the first rotated condition.
        rotated_variances[0] *= 1.0 - 1.0 / bin_count;
        self.sum_rows_by_group(&self.row_order.iter().map(|row| rotated_variances[row / self.bin_count]).collect())
    }

    /// Returns each group's sum of `row_values`, which has one value per marginalized row.
    pub fn sum_rows_by_group(&self, row_values: &Array1<f64>) -> Vec<f64> {
        self.groups.iter().map(|group| row_values.slice(s![group.row_range.clone()]).sum()).collect()
    }

    /// Returns the class of each condition and the class count. A class is a level combination of `group`'s factors.
    pub fn assign_classes(&self, group: &TermGroup) -> (Vec<usize>, usize) {
        let class_combinations =
            Combinations(group.factor_indices.iter().map(|&factor_index| self.combinations.0[factor_index]).collect());
        let get_class = |condition| {
            let levels = self.combinations.decode_levels(condition);
            class_combinations
                .encode_levels(group.factor_indices.iter().map(|&factor_index| Some(levels[factor_index])))
                .expect("every factor has a level")
        };
        ((0..self.condition_count()).map(get_class).collect(), class_combinations.combination_count())
    }
}

/// Splits `block` into `level_count` equal slices and reflects across them, mapping the constant vector to the first.
fn apply_householder_reflection(block: &mut [f64], level_count: usize) {
    let slice_length = block.len() / level_count;
    let (mean_slice, contrast_slices) = block.split_at_mut(slice_length);
    // `shifts` holds the sum over the slices, and then the amount to subtract from each contrast slice.
    let mut shifts = mean_slice.to_vec();
    for slice in contrast_slices.chunks_exact(slice_length) {
        shifts.iter_mut().zip(slice).for_each(|(sum, value)| *sum += value);
    }
    let norm = (level_count as f64).sqrt();
    let (mean_scale, shift_scale) = (1.0 / norm, 1.0 / (norm + 1.0));
    for (value, shift) in mean_slice.iter_mut().zip(&mut shifts) {
        (*value, *shift) = (-*shift * mean_scale, (*shift * mean_scale + *value) * shift_scale);
    }
    for slice in contrast_slices.chunks_exact_mut(slice_length) {
        slice.iter_mut().zip(&shifts).for_each(|(value, shift)| *value -= shift);
    }
}
