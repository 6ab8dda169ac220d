//! The inputs of dPCA's ridge regression that do not depend on λ.
//!
//! The primal form works with Gram matrices between features. With more features than points, the dual form works with
//! Gram matrices between points, and no matrix of shape [feature_count, feature_count] is allocated.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView2, s};
use unbraid_api::config::NoiseModel;
use unbraid_core::Result;
use unbraid_math::{gram::GramAxis, gram_backend::GramBackend, matmul::matmul};

use super::{
    component::Component,
    design::{Design, TermGroup},
    linalg::{combine_rows, compute_top_eigenpairs, multiply_symmetric_matrix},
    moments::{Moments, NoiseCovariance},
};

/// The eigenvector tolerance for fits whose errors average out, or of which only the ranking is used.
pub const APPROXIMATE_TOLERANCE: f64 = 1e-2;

pub struct RidgeProblem {
    /// The marginalized means, with shape [point_count, feature_count].
    pub x: Array2<f64>,
    /// `‖X‖²`.
    pub total_variance: f64,
    pub groups: Vec<TermGroup>,
    pub noise_covariance: NoiseCovariance,
    /// The Gram matrix of each group: between features in the primal form, and between its points in the dual form.
    pub group_grams: Vec<Array2<f64>>,
    /// `X Xᵀ` in the primal form, and `None` in the dual form.
    pub total_gram: Option<Array2<f64>>,
    /// The smallest ridge that exceeds the rounding error of the Gram matrices. It represents the limit λ → 0.
    min_ridge: f64,
    /// The eigenvector tolerance that matches the precision of the Gram matrices.
    pub tolerance: f64,
}

impl RidgeProblem {
    /// Returns whether the regression is solved in the primal form.
    pub fn is_primal(design: &Design, feature_count: usize, noise_model: NoiseModel) -> bool {
        feature_count <= design.point_count() || noise_model == NoiseModel::Full
    }

    pub async fn new(
        design: &Design,
        moments: &Moments,
        noise_model: NoiseModel,
        backend: &dyn GramBackend,
    ) -> Result<Self> {
        Ok(Self::build_batch(design, &[moments], noise_model, backend).await?.remove(0))
    }

    /// Builds one problem for each entry of `batch_moments`, with one call to `backend` per group.
    pub async fn build_batch(
        design: &Design,
        batch_moments: &[&Moments],
        noise_model: NoiseModel,
        backend: &dyn GramBackend,
    ) -> Result<Vec<Self>> {
        let is_primal = Self::is_primal(design, batch_moments[0].means.ncols(), noise_model);
        let gram_axis = if is_primal { GramAxis::Columns } else { GramAxis::Rows };
        let (min_ridge_fraction, tolerance) =
            if backend.is_double_precision() { (1e-12, 1e-10) } else { (1e-6, APPROXIMATE_TOLERANCE) };
        let batch_means =
            batch_moments.iter().map(|moments| design.marginalize_means(moments.means.view())).collect_vec();
        let mut batch_grams = vec![Vec::new(); batch_moments.len()];
        for group in &design.groups {
            let blocks = batch_means.iter().map(|x| x.slice(s![group.row_range.clone(), ..])).collect_vec();
            let block_grams = backend.compute_grams(gram_axis, &blocks).await?;
            izip!(&mut batch_grams, block_grams).for_each(|(group_grams, gram)| group_grams.push(gram));
        }
        let problems = izip!(batch_means, batch_grams, batch_moments).map(|(x, group_grams, moments)| {
            let total_variance: f64 = group_grams.iter().map(|gram| gram.diag().sum()).sum();
            let total_gram =
                is_primal.then(|| group_grams[1..].iter().fold(group_grams[0].clone(), |sum, gram| sum + gram));
            Self {
                x,
                total_variance,
                groups: design.groups.clone(),
                noise_covariance: moments.compute_noise_covariance(design, noise_model),
                group_grams,
                total_gram,
                min_ridge: (min_ridge_fraction * total_variance).max(1e-30),
                tolerance,
            }
        });
        Ok(problems.collect())
    }

    /// Returns the rows of `x` that belong to group `group_index`.
    pub fn get_group_block(&self, group_index: usize) -> ArrayView2<'_, f64> {
        self.x.slice(s![self.groups[group_index].row_range.clone(), ..])
    }

    /// Returns `axes · X_φ X_φᵀ` for group `group_index`. `axes` has one axis per row.
    pub fn multiply_by_group_gram(&self, group_index: usize, axes: ArrayView2<f64>) -> Array2<f64> {
        if self.total_gram.is_some() {
            matmul(axes, self.group_grams[group_index].view())
        } else {
            let block = self.get_group_block(group_index);
            matmul(matmul(axes, block.t()).view(), block)
        }
    }

    /// Returns at most `max_count` principal axes of `x`, each with its sum of squares.
    pub fn compute_principal_axes(&self, max_count: usize) -> Vec<(f64, Array1<f64>)> {
        let decompose_gram = |gram: &Array2<f64>| {
            compute_top_eigenpairs(gram.nrows(), max_count, self.tolerance, None, |vector| {
                multiply_symmetric_matrix(gram, vector)
            })
        };
        if let Some(total_gram) = &self.total_gram {
            return decompose_gram(total_gram);
        }
        let (eigenvalues, point_weights): (Vec<_>, Vec<_>) =
            decompose_gram(&GramAxis::Rows.compute_gram(self.x.view())).into_iter().unzip();
        izip!(eigenvalues, combine_rows(&point_weights, self.x.view()))
            .map(|(eigenvalue, axis)| (eigenvalue, axis / eigenvalue.sqrt()))
            .collect()
    }

    /// Returns the decrease in each row's sum of squares when `component`'s reconstruction is subtracted from `x`.
    pub fn compute_explained_variance(&self, component: &Component) -> Array1<f64> {
        let scores = self.x.dot(&component.decoder);
        (2.0 * self.x.dot(&component.encoder) - &scores) * scores
    }

    /// Returns at most `max_count` of `components`, in descending order of explained variance.
    pub fn rank_components(&self, components: Vec<Component>, max_count: usize) -> Vec<Component> {
        let compute_variance = |component: &Component| match &self.total_gram {
            Some(total_gram) => multiply_symmetric_matrix(total_gram, &component.decoder)
                .dot(&(2.0 * &component.encoder - &component.decoder)),
            None => self.compute_explained_variance(component).sum(),
        };
        components
            .into_iter()
            .map(|component| (compute_variance(&component), component))
            .sorted_by(|(left_variance, _), (right_variance, _)| right_variance.total_cmp(left_variance))
            .take(max_count)
            .map(|(_, component)| component)
            .collect()
    }

    /// Returns the λ to use when cross-validation is impossible, for which `μ = 1e-4 · ‖X‖²`.
    pub fn default_lambda(&self) -> f64 {
        0.01 / self.total_variance.max(1e-30).sqrt()
    }

    /// Returns the ridge μ for `lambda`, clamped to the range in which it affects the fit.
    pub fn compute_effective_ridge(&self, lambda: f64) -> f64 {
        let min_noise_variance = match &self.noise_covariance {
            NoiseCovariance::Diagonal(variances) => {
                variances.fold(f64::MAX, |minimum, &variance| minimum.min(variance))
            }
            NoiseCovariance::Full(_) => 0.0,
        };
        self.compute_ridge(lambda).min(1e4 * self.total_variance).max(1e-2 * min_noise_variance.max(self.min_ridge))
    }

    /// Returns `μ = (lambda · ‖X‖²)²`, capped so that it stays finite.
    fn compute_ridge(&self, lambda: f64) -> f64 {
        (lambda * self.total_variance).powi(2).min(1e30 * self.total_variance)
    }

    /// Returns the diagonal that is added to `X Xᵀ`: μ, plus `C_noise` if that is diagonal.
    pub fn compute_ridge_diagonal(&self, lambda: f64) -> Array1<f64> {
        let ridge = self.compute_ridge(lambda);
        match &self.noise_covariance {
            NoiseCovariance::Diagonal(variances) => variances.mapv(|variance| (variance + ridge).max(self.min_ridge)),
            NoiseCovariance::Full(covariance) => Array1::from_elem(covariance.nrows(), ridge.max(self.min_ridge)),
        }
    }

    /// Returns `x` with each feature divided by the square root of its entry in `ridge_diagonal`.
    pub fn whiten_features(&self, ridge_diagonal: &Array1<f64>) -> Array2<f64> {
        let scales = ridge_diagonal.iter().map(|variance| 1.0 / variance.sqrt()).collect_vec();
        let mut whitened_x = self.x.clone();
        for point in whitened_x.as_slice_mut().expect("`x` is row-major").chunks_exact_mut(scales.len()) {
            point.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
        }
        whitened_x
    }
}
