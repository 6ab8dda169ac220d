//! The diagnostics in the dPCA paper's summary figure: the PCA baseline, angles between axes and demixing indices.

use std::iter::successors;

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1, Axis};
use unbraid_api::{
    config::NoiseModel,
    views::{DpcaView, TrialsView},
};
use unbraid_core::Result;
use unbraid_data::PreprocessedData;
use unbraid_math::{correlation::compute_pearson, gram::GramAxis, gram_backend::CpuGram, matmul::matmul};

use super::{
    classifier::NearestMeanClassifier,
    component::{Component, stack_encoders},
    conditions::Conditions,
    dpca::DpcaModel,
    moments::Moments,
    ridge_problem::RidgeProblem,
    ridge_regression::RidgeRegression,
};

const TOP_FEATURE_COUNT: usize = 12;
/// The maximum number of features whose demixing index is plotted. Those with the highest variance are selected.
const MAX_PLOTTED_FEATURES: usize = 2_000;
/// The target number of values per component in a [`TrialsView`].
const MAX_TRIAL_VALUES: usize = 12_000;
/// The z-score with a two-sided p-value of 0.001.
const CRITICAL_Z_SCORE: f64 = 3.29;

impl DpcaModel {
    /// Returns the result of the fit and its diagnostics.
    pub async fn build_view(&self, data: &PreprocessedData) -> Result<DpcaView> {
        let (design, component_count) = (&self.conditions.design, self.components.len());
        let (pca_variances, pca_components) = compute_pca_components(&self.problem, component_count);
        let (encoders, scores) = (self.stack_encoders(), self.project_means(&self.stack_decoders()));
        let encoder_dot_products = GramAxis::Rows.compute_gram(encoders.view());
        let is_non_orthogonal = |&[i, j]: &[usize; 2]| {
            encoder_dot_products[[i, j]].abs() > 3.3 / (encoders.ncols() as f64).sqrt()
                && compute_kendall_z_score(encoders.row(i), encoders.row(j)).abs() > CRITICAL_Z_SCORE
        };
        let find_top_features = |encoder: ArrayView1<f64>| {
            encoder
                .iter()
                .enumerate()
                .k_largest_by(TOP_FEATURE_COUNT, |(_, left), (_, right)| left.abs().total_cmp(&right.abs()))
                .map(|(feature, &weight)| (data.dataset.feature_names[feature].clone(), weight as f32))
                .collect()
        };
        let testable_mask = self.conditions.trials.compute_testable_mask();
        let chance_accuracies = design
            .groups
            .iter()
            .map(|group| NearestMeanClassifier::new(design, group, &testable_mask).compute_chance_accuracy());
        Ok(DpcaView {
            result: self.build_result(&pca_variances),
            factor_names: self.conditions.factors.iter().map(|factor| factor.name.clone()).collect(),
            bin_times: match &data.dataset.recording {
                Some(recording) if design.bin_count > 1 => recording.bin_times.clone(),
                _ => vec![],
            },
            group_terms: design.groups.iter().map(|group| group.terms.clone()).dedup().collect(),
            chance_accuracy: self.label_values_by_group(chance_accuracies),
            pca_projection: self.split_by_condition(&self.project_means(&stack_encoders(&pca_components))),
            pca_percent_by_group: self.compute_percent_by_group(&pca_components),
            correlations: Array2::from_shape_fn([component_count; 2], |(i, j)| {
                compute_pearson(scores.row(i).iter().copied().zip(scores.row(j).iter().copied()))
            }),
            non_orthogonal_pairs: (0..component_count).array_combinations().filter(is_non_orthogonal).collect(),
            encoder_dot_products,
            demixing_indices: self.compute_demixing_indices(pca_components).await?,
            top_features: encoders.outer_iter().map(find_top_features).collect(),
        })
    }

    /// Returns the demixing indices of single features, of `pca_components` and of the dPCA components.
    ///
    /// A demixing index is the largest fraction of an axis's variance that lies in one group. With repeated trials, the
    /// axes are refitted on half of the trials and evaluated on the other half.
    async fn compute_demixing_indices(&self, mut pca_components: Vec<Component>) -> Result<[Vec<f64>; 3]> {
        let Conditions { design, trials, noise_model, .. } = &self.conditions;
        let (mut dpca_components, mut test_means) = (self.components.clone(), None);
        if let Some(lambda) = self.lambda
            && self.conditions.has_repeated_trials()
        {
            let train_moments = Moments::new(&trials.select_half(0), design, *noise_model);
            let problem = RidgeProblem::new(design, &train_moments, *noise_model, &CpuGram::F32).await?;
            let regression = RidgeRegression::new(&problem, lambda, &CpuGram::F32).await?;
            dpca_components = izip!(0.., self.count_components_by_group(&self.components))
                .flat_map(|(group_index, max_count)| regression.compute_components(group_index, max_count, &[]))
                .collect();
            (_, pca_components) = compute_pca_components(&problem, pca_components.len());
            let test_moments = Moments::new(&trials.select_half(1), design, NoiseModel::None);
            test_means = Some(design.marginalize_means(test_moments.means.view()));
        }
        let x = test_means.as_ref().unwrap_or(&self.problem.x);
        let compute_demixing_index = |scores: ArrayView1<f64>| {
            let group_variances = design.sum_rows_by_group(&scores.pow2());
            let max_variance = group_variances.iter().copied().fold(0.0, f64::max);
            Some(max_variance / group_variances.iter().sum::<f64>()).filter(|fraction| fraction.is_finite())
        };
        let evaluate_components = |components: &[Component]| {
            components.iter().filter_map(|component| compute_demixing_index(x.dot(&component.decoder).view())).collect()
        };
        let feature_variances = x.pow2().sum_axis(Axis(0));
        let plotted_features = (0..x.ncols())
            .k_largest_by(MAX_PLOTTED_FEATURES, |&i, &j| feature_variances[i].total_cmp(&feature_variances[j]));
        Ok([
            plotted_features.filter_map(|feature| compute_demixing_index(x.column(feature))).collect(),
            evaluate_components(&pca_components),
            evaluate_components(&dpca_components),
        ])
    }

    /// Returns a sample of single trials or cells, projected on the decoders.
    pub fn build_trials_view(&self, data: &PreprocessedData) -> TrialsView {
        let bin_count = self.conditions.design.bin_count;
        let (decoders, feature_means) = (self.stack_decoders(), self.compute_feature_means());
        let (rows, conditions): (Vec<_>, Vec<_>) = data
            .fit_rows
            .iter()
            .filter_map(|&row| Some((row, self.conditions.row_conditions[row]?)))
            .take((MAX_TRIAL_VALUES / bin_count).clamp(12, 2_000))
            .unzip();
        let mut projection = vec![Array2::zeros([rows.len(), bin_count]); decoders.nrows()];
        for (trial_index, &row) in rows.iter().enumerate() {
            let mut centered_trial =
                Array2::from_shape_fn([feature_means.len(), bin_count], |(feature, _)| -feature_means[feature]);
            for (column, value) in data.dataset.matrix.iter_row(row) {
                centered_trial[[column / bin_count, column % bin_count]] += f64::from(value);
            }
            let trial_scores = matmul(decoders.view(), centered_trial.view());
            for (component_scores, time_series) in izip!(&mut projection, trial_scores.outer_iter()) {
                component_scores.row_mut(trial_index).assign(&time_series.mapv(|score| score as f32));
            }
        }
        TrialsView { conditions, projection }
    }
}

/// Returns the sums of squares and the axes of at most `max_count` principal components, all assigned to group 0.
fn compute_pca_components(problem: &RidgeProblem, max_count: usize) -> (Vec<f64>, Vec<Component>) {
    let principal_axes = problem.compute_principal_axes(max_count);
    principal_axes.into_iter().map(|(variance, axis)| (variance, Component::from_axis(0, axis))).unzip()
}

/// Returns the z-score of Kendall's τ between `x` and `y`, over the indices at which either is nonzero.
///
/// A Fenwick tree counts the concordant pairs in O(n log n).
fn compute_kendall_z_score(x: ArrayView1<f64>, y: ArrayView1<f64>) -> f64 {
    let y_by_x_rank = izip!(x, y)
        .filter(|(x, y)| **x != 0.0 || **y != 0.0)
        .sorted_by(|(left_x, _), (right_x, _)| left_x.total_cmp(right_x))
        .map(|(_, y)| y)
        .collect_vec();
    let value_count = y_by_x_rank.len();
    let mut fenwick_tree = vec![0u32; value_count + 1];
    let mut concordant_count = 0.0;
    for x_rank in (1..=value_count).sorted_by(|&i, &j| y_by_x_rank[i - 1].total_cmp(y_by_x_rank[j - 1])) {
        let query_nodes = successors(Some(x_rank), |&node| Some(node & (node - 1)).filter(|&node| node > 0));
        concordant_count += f64::from(query_nodes.map(|node| fenwick_tree[node]).sum::<u32>());
        let update_nodes = successors(Some(x_rank), |&node| Some(node + node.isolate_lowest_one()));
        update_nodes.take_while(|&node| node <= value_count).for_each(|node| fenwick_tree[node] += 1);
    }
    let n = value_count as f64;
    (2.0 * concordant_count - n * (n - 1.0) / 2.0) / (n * (n - 1.0) * (2.0 * n + 5.0) / 18.0).sqrt()
}
