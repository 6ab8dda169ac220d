//! dPCA's reduced-rank ridge regression, `A = X_φ Xᵀ (X Xᵀ + C_noise + μI)⁻¹` (Kobak et al. 2016).
//!
//! The dual form, for more features than points, follows from the Woodbury identity.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis, s};
use unbraid_core::Result;
use unbraid_math::{gram::GramAxis, gram_backend::GramBackend};

use super::{
    component::{Component, stack_encoders},
    linalg::{Cholesky, combine_rows, compute_top_eigenpairs, multiply_symmetric_matrix},
    moments::NoiseCovariance,
    ridge_problem::{APPROXIMATE_TOLERANCE, RidgeProblem},
};

/// A [`RidgeProblem`] factorized at one λ.
pub struct RidgeRegression<'a> {
    problem: &'a RidgeProblem,
    form: RegressionForm<'a>,
    /// The factorization of `X Xᵀ + C_noise + μI` in the primal form, and of `K + I` in the dual form.
    cholesky: Cholesky,
    tolerance: f64,
}

enum RegressionForm<'a> {
    /// `total_gram` is `X Xᵀ`.
    Primal { total_gram: &'a Array2<f64> },
    /// `kernel` is `K = Xᵀ (C_noise + μI)⁻¹ X`, and `ridge_diagonal` is the diagonal of `C_noise + μI`.
    Dual { kernel: Array2<f64>, ridge_diagonal: Array1<f64> },
}

impl<'a> RidgeRegression<'a> {
    pub async fn new(problem: &'a RidgeProblem, lambda: f64, backend: &dyn GramBackend) -> Result<Self> {
        Ok(Self::build_batch(std::slice::from_ref(problem), lambda, backend).await?.remove(0))
    }

    /// Factorizes each of `problems` at `lambda`, with one call to `backend` for all kernels.
    pub async fn build_batch(
        problems: &'a [RidgeProblem],
        lambda: f64,
        backend: &dyn GramBackend,
    ) -> Result<Vec<Self>> {
        let ridge_diagonals = problems.iter().map(|problem| problem.compute_ridge_diagonal(lambda)).collect_vec();
        let whitened_matrices = izip!(problems, &ridge_diagonals)
            .filter(|(problem, _)| problem.total_gram.is_none())
            .map(|(problem, ridge_diagonal)| problem.whiten_features(ridge_diagonal))
            .collect_vec();
        let whitened_views = whitened_matrices.iter().map(|matrix| matrix.view()).collect_vec();
        let mut kernels = backend.compute_grams(GramAxis::Rows, &whitened_views).await?.into_iter();
        let regressions = izip!(problems, ridge_diagonals).map(|(problem, ridge_diagonal)| {
            let (system_matrix, form) = if let Some(total_gram) = &problem.total_gram {
                let mut system_matrix = total_gram.clone();
                system_matrix.diag_mut().scaled_add(1.0, &ridge_diagonal);
                if let NoiseCovariance::Full(covariance) = &problem.noise_covariance {
                    system_matrix += covariance;
                }
                (system_matrix, RegressionForm::Primal { total_gram })
            } else {
                let kernel = kernels.next().expect("`backend` returns one kernel per dual problem");
                let mut system_matrix = kernel.clone();
                system_matrix.diag_mut().mapv_inplace(|value| value + 1.0);
                (system_matrix, RegressionForm::Dual { kernel, ridge_diagonal })
            };
            Ok(Self { problem, form, cholesky: Cholesky::new(system_matrix.view())?, tolerance: problem.tolerance })
        });
        regressions.collect()
    }

    #[must_use]
    pub fn with_approximate_tolerance(self) -> Self {
        Self { tolerance: APPROXIMATE_TOLERANCE, ..self }
    }

    /// Returns at most `max_count` components of group `group_index`.
    ///
    /// The encoders `F` are the top left singular vectors of `A X`, and the decoders are `Fᵀ A`. `warm_start` holds the
    /// components of a similar fit, or is empty; only the primal form uses it.
    pub fn compute_components(&self, group_index: usize, max_count: usize, warm_start: &[Component]) -> Vec<Component> {
        let RidgeProblem { total_variance, groups, group_grams, .. } = self.problem;
        if max_count == 0 || group_grams[group_index].diag().sum() <= 1e-20 * total_variance {
            return vec![];
        }
        let max_count = max_count.min(groups[group_index].degrees_of_freedom.ceil() as usize);
        let components = match &self.form {
            RegressionForm::Primal { total_gram } => {
                self.solve_primal_form(group_index, max_count, total_gram, warm_start)
            }
            RegressionForm::Dual { kernel, ridge_diagonal } => {
                self.solve_dual_form(group_index, max_count, kernel, ridge_diagonal)
            }
        };
        components.into_iter().map(Component::normalize_sign).collect()
    }

    /// Returns at most `max_count` components of the groups in `group_indices`, in descending order of variance.
    pub fn compute_top_components(
        &self,
        group_indices: impl IntoIterator<Item = usize>,
        max_count: usize,
    ) -> Vec<Component> {
        let components =
            group_indices.into_iter().flat_map(|group_index| self.compute_components(group_index, max_count, &[]));
        self.problem.rank_components(components.collect(), max_count)
    }

    fn solve_primal_form(
        &self,
        group_index: usize,
        max_count: usize,
        total_gram: &Array2<f64>,
        warm_start: &[Component],
    ) -> Vec<Component> {
        let group_gram = &self.problem.group_grams[group_index];
        let compute_decoder =
            |encoder: &Array1<f64>| self.cholesky.solve(multiply_symmetric_matrix(group_gram, encoder));
        let start_vector = (!warm_start.is_empty()).then(|| stack_encoders(warm_start).sum_axis(Axis(0)));
        let eigenpairs =
            compute_top_eigenpairs(total_gram.nrows(), max_count, self.tolerance, start_vector, |vector| {
                let gram_product = multiply_symmetric_matrix(total_gram, &compute_decoder(vector));
                multiply_symmetric_matrix(group_gram, &self.cholesky.solve(gram_product))
            });
        eigenpairs
            .into_iter()
            .map(|(_, encoder)| Component { group_index, decoder: compute_decoder(&encoder), encoder })
            .collect()
    }

    fn solve_dual_form(
        &self,
        group_index: usize,
        max_count: usize,
        kernel: &Array2<f64>,
        ridge_diagonal: &Array1<f64>,
    ) -> Vec<Component> {
        let RidgeProblem { x, groups, group_grams, .. } = self.problem;
        let group_rows = s![groups[group_index].row_range.clone()];
        // The hat matrix is `(K + I)⁻¹ K`.
        let apply_hat_matrix = |vector: &Array1<f64>| self.cholesky.solve(multiply_symmetric_matrix(kernel, vector));
        let compute_group_weights = |vector: &Array1<f64>| apply_hat_matrix(vector).slice(group_rows).to_owned();
        // The product is padded with zeros for the points of the other groups.
        let apply_group_gram = |group_weights: &Array1<f64>| {
            let mut product = Array1::zeros(x.nrows());
            product.slice_mut(group_rows).assign(&multiply_symmetric_matrix(&group_grams[group_index], group_weights));
            product
        };
        let eigenpairs = compute_top_eigenpairs(x.nrows(), max_count, self.tolerance, None, |vector| {
            apply_hat_matrix(&apply_group_gram(&compute_group_weights(vector)))
        });
        // Each encoder and decoder is a linear combination of the points, with these weights.
        let encoder_weights = eigenpairs
            .iter()
            .map(|(eigenvalue, eigenvector)| compute_group_weights(eigenvector) / eigenvalue.sqrt())
            .collect_vec();
        let decoder_weights =
            encoder_weights.iter().map(|weights| self.cholesky.solve(apply_group_gram(weights))).collect_vec();
        let encoders = combine_rows(&encoder_weights, self.problem.get_group_block(group_index));
        izip!(encoders, combine_rows(&decoder_weights, x.view()))
            .map(|(encoder, decoder)| Component { group_index, encoder, decoder: decoder / ridge_diagonal })
            .collect()
    }
}
