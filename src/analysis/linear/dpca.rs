//! The reported dPCA fit, computed in f64, and its explained variance.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use unbraid_api::report::DpcaResult;
use unbraid_core::{NamedMap, Result, bail};
use unbraid_data::PreprocessedData;
use unbraid_math::{gram::GramAxis, gram_backend::CpuGram, matmul::matmul};

use super::{
    component::{Component, stack_decoders, stack_encoders},
    conditions::Conditions,
    linalg::compute_top_eigenpairs,
    probabilistic_dpca,
    projection::Projection,
    ridge_problem::RidgeProblem,
    ridge_regression::RidgeRegression,
};

pub struct DpcaModel {
    pub conditions: Conditions,
    pub(super) problem: RidgeProblem,
    /// In descending order of explained variance.
    pub(super) components: Vec<Component>,
    /// `None` for the generative model.
    pub(super) lambda: Option<f64>,
    /// The log posterior after each EM iteration. Empty unless the model is generative.
    objective_history: Vec<f64>,
}

impl DpcaModel {
    /// Computes everything that does not depend on λ. The model has no components until [`Self::fit`] is called.
    pub async fn new(conditions: Conditions) -> Result<Self> {
        let Conditions { design, moments, noise_model, .. } = &conditions;
        let problem = RidgeProblem::new(design, moments, *noise_model, &CpuGram::F64).await?;
        if problem.total_variance <= 1e-24 * moments.means.pow2().sum() {
            bail!("All condition means are equal, so there is no variance to demix. Select different factors.");
        }
        Ok(Self { conditions, problem, components: vec![], lambda: None, objective_history: vec![] })
    }

    /// Returns the λ to use when cross-validation is impossible.
    pub fn default_lambda(&self) -> f64 {
        self.problem.default_lambda()
    }

    /// Returns `μ / ‖X‖²` for `lambda`. Unlike λ, this ratio does not depend on the units of the data.
    pub fn compute_ridge_fraction(&self, lambda: f64) -> f64 {
        lambda * lambda * self.problem.total_variance
    }

    /// Returns how many of the top `component_count` components belong to each group at the default λ.
    pub async fn estimate_component_counts(&self, component_count: usize) -> Result<Vec<usize>> {
        let regression = RidgeRegression::new(&self.problem, self.default_lambda(), &CpuGram::F64)
            .await?
            .with_approximate_tolerance();
        Ok(self.count_components_by_group(
            &regression.compute_top_components(0..self.problem.groups.len(), component_count),
        ))
    }

    /// Fits the top `component_count` components of all groups at `lambda`.
    pub async fn fit(&mut self, lambda: f64, component_count: usize) -> Result<()> {
        let regression = RidgeRegression::new(&self.problem, lambda, &CpuGram::F64).await?;
        self.components = regression.compute_top_components(0..self.problem.groups.len(), component_count);
        self.lambda = Some(lambda);
        if self.components.is_empty() {
            bail!("λ = {lambda:e} shrinks every component to zero. Decrease lambda, or set it to auto.");
        }
        Ok(())
    }

    /// Replaces the components with those of probabilistic dPCA, fitted by EM from the current encoders.
    pub fn fit_generative_model(&mut self) {
        let (components, objective_history) = probabilistic_dpca::fit_components(&self.problem, self.stack_encoders());
        self.components = self.problem.rank_components(components, usize::MAX);
        self.objective_history = objective_history;
        self.lambda = None;
    }

    /// Returns how many of `components` belong to each group.
    pub(super) fn count_components_by_group(&self, components: &[Component]) -> Vec<usize> {
        let mut component_counts = vec![0; self.problem.groups.len()];
        components.iter().for_each(|component| component_counts[component.group_index] += 1);
        component_counts
    }

    /// Returns the encoders, with shape [component_count, feature_count].
    pub fn stack_encoders(&self) -> Array2<f64> {
        stack_encoders(&self.components)
    }

    /// Returns the decoders, with shape [component_count, feature_count].
    pub fn stack_decoders(&self) -> Array2<f64> {
        stack_decoders(&self.components)
    }

    /// Returns each feature's mean over conditions and time bins, which is subtracted before decoding.
    pub fn compute_feature_means(&self) -> Array1<f64> {
        self.conditions.moments.means.mean_axis(Axis(0)).expect("the design has at least one condition")
    }

    /// Returns the centered condition means projected on `axes`, with shape [axis_count, point_count].
    pub(super) fn project_means(&self, axes: &Array2<f64>) -> Array2<f64> {
        matmul(axes.view(), self.conditions.moments.means.t())
            - axes.dot(&self.compute_feature_means()).insert_axis(Axis(1))
    }

    /// Converts `scores`, of shape [axis_count, point_count], to lists indexed by axis, condition and time bin.
    pub(super) fn split_by_condition(&self, scores: &Array2<f64>) -> Vec<Vec<Vec<f64>>> {
        let bin_count = self.conditions.design.bin_count;
        let split_row = |row: ArrayView1<f64>| {
            row.exact_chunks(bin_count).into_iter().map(|time_series| time_series.to_vec()).collect()
        };
        scores.outer_iter().map(split_row).collect()
    }

    /// Returns a map from each group's name to its entry in `group_values`.
    pub(super) fn label_values_by_group<T>(&self, group_values: impl IntoIterator<Item = T>) -> NamedMap<T> {
        self.problem.groups.iter().map(|group| group.name.clone()).zip(group_values).collect()
    }

    /// Returns, for each group, the percentage of `‖X‖²` that each of `components` explains in that group.
    pub(super) fn compute_percent_by_group(&self, components: &[Component]) -> NamedMap<Vec<f64>> {
        let explained_variances = components
            .iter()
            .map(|component| {
                self.conditions.design.sum_rows_by_group(&self.problem.compute_explained_variance(component))
            })
            .collect_vec();
        self.label_values_by_group((0..self.problem.groups.len()).map(|group_index| {
            explained_variances
                .iter()
                .map(|group_variances| 100.0 * group_variances[group_index] / self.problem.total_variance)
                .collect()
        }))
    }

    /// Returns the report of the fit, without the results of the λ search and the significance test.
    ///
    /// `pca_variances` holds the sum of squares of each principal component.
    pub(super) fn build_result(&self, pca_variances: &[f64]) -> DpcaResult {
        let (design, total_variance) = (&self.conditions.design, self.problem.total_variance);
        let (x, decoders, component_count) = (&self.problem.x, self.stack_decoders(), self.components.len());
        let component_percent_by_group = self.compute_percent_by_group(&self.components);
        let component_percent = (0..component_count)
            .map(|index| component_percent_by_group.values().map(|percents| percents[index]).sum())
            .collect_vec();
        // Encoders of different groups are not orthogonal, so the overlap of their reconstructions is subtracted.
        let overlaps = GramAxis::Rows.compute_gram(self.stack_encoders().view())
            * GramAxis::Rows.compute_gram(matmul(decoders.view(), x.t()).view());
        let percent_increments = (0..component_count).map(|index| {
            component_percent[index] - 200.0 * overlaps.row(index).iter().take(index).sum::<f64>() / total_variance
        });
        let pca_percents =
            (0..component_count).map(|index| 100.0 * pca_variances.get(index).unwrap_or(&0.0) / total_variance);

        let group_variances = design.sum_rows_by_group(&x.pow2().sum_axis(Axis(1)));
        let signal_variance = self.conditions.mean_covariance.as_ref().map(|mean_covariance| {
            let variance_pairs = izip!(&group_variances, design.marginalize_noise(mean_covariance));
            self.label_values_by_group(
                variance_pairs.map(|(variance, noise_variance)| (variance - noise_variance).max(0.0)),
            )
        });
        DpcaResult {
            lambda: self.lambda.unwrap_or(0.0),
            total_variance,
            signal_variance: signal_variance.unwrap_or_default(),
            group_variance: self.label_values_by_group(group_variances),
            component_group: self
                .components
                .iter()
                .map(|component| design.groups[component.group_index].name.clone())
                .collect(),
            cumulative_percent: compute_cumulative_sum(percent_increments),
            cumulative_pca_percent: compute_cumulative_sum(pca_percents),
            component_percent,
            component_percent_by_group,
            conditions: (0..design.condition_count())
                .map(|condition| self.conditions.get_level_names(condition))
                .collect(),
            is_imputed: design.is_imputed.clone(),
            projection: self.split_by_condition(&self.project_means(&decoders)),
            objective_curve: self.objective_history.clone(),
            ..DpcaResult::default()
        }
    }

    /// Returns at most `max_latent_count` components as a latent model of single rows.
    ///
    /// With a time axis, a row's latent is the dot product of its decoded time series with the component's principal
    /// time series. If `is_factor_required` is true, the components of time-only groups are omitted.
    pub fn build_projection(
        &self,
        data: &PreprocessedData,
        is_factor_required: bool,
        max_latent_count: usize,
    ) -> Projection {
        let design = &self.conditions.design;
        let scores = self.project_means(&self.stack_decoders());
        let selected_components = izip!(&self.components, scores.outer_iter())
            .filter(|(component, _)| {
                !is_factor_required || !design.groups[component.group_index].factor_indices.is_empty()
            })
            .take(max_latent_count);
        let (mut to_latents, mut to_features) = (Vec::new(), Vec::new());
        for (component, point_scores) in selected_components {
            let condition_scores = point_scores
                .to_shape([design.condition_count(), design.bin_count])
                .expect("a component has one score per point");
            let bin_weights =
                if design.bin_count == 1 { vec![1.0] } else { compute_principal_time_series(condition_scores.view()) };
            for (axis, weights) in [(&component.decoder, &mut to_latents), (&component.encoder, &mut to_features)] {
                for feature_weight in axis {
                    weights.extend(bin_weights.iter().map(|bin_weight| (feature_weight * bin_weight) as f32));
                }
            }
        }
        let mean = if design.bin_count == 1 {
            self.compute_feature_means().mapv(|mean| mean as f32)
        } else {
            data.feature_means.clone()
        };
        let [to_latents, to_features] = [to_latents, to_features].map(|weights| {
            Array2::from_shape_vec([weights.len() / mean.len(), mean.len()], weights)
                .expect("each latent has one weight per column")
        });
        Projection { mean, to_latents, to_features }
    }
}

/// Returns the first right singular vector of `scores`, of shape [condition_count, bin_count], with a positive peak.
fn compute_principal_time_series(scores: ArrayView2<f64>) -> Vec<f64> {
    let mut eigenpairs =
        compute_top_eigenpairs(scores.ncols(), 1, 1e-10, None, |vector| scores.t().dot(&scores.dot(vector)));
    let Some((_, time_series)) = eigenpairs.pop() else { return vec![0.0; scores.ncols()] };
    let peak_value = time_series
        .fold(0.0, |peak_value: f64, &value| if value.abs() > peak_value.abs() { value } else { peak_value });
    (time_series * peak_value.signum()).to_vec()
}

fn compute_cumulative_sum(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sums = Array1::from_iter(values);
    sums.accumulate_axis_inplace(Axis(0), |previous_sum, sum| *sum += previous_sum);
    sums.to_vec()
}
