//! Probabilistic PCA (Tipping and Bishop 1999): `z ~ N(0, I)`, `x ~ N(Wz + m, σ²I)`.
//!
//! EM needs only the covariance, so it runs in the basis of the principal components, where the covariance is diagonal.
//! Each step also refits the latent covariance and absorbs it into `W` (parameter expansion; Liu, Rubin and Wu 1998),
//! without which the scale of `W` converges very slowly.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, Axis};
use unbraid_core::Result;
use unbraid_math::{
    gram::GramAxis,
    matmul::matmul,
    rng::{Rng, RngStream},
};

use super::{
    linalg::{Cholesky, compute_eigenpairs},
    pca::Pca,
    projection::Projection,
};

const MAX_ITERATIONS: usize = 2_000;
/// EM stops when an iteration increases the log-likelihood by less than this value per feature.
const CONVERGENCE_TOLERANCE: f64 = 1e-11;
/// The minimum of σ², as a fraction of the mean variance of a feature.
const MIN_NOISE_FRACTION: f64 = 1e-9;

pub struct ProbabilisticPca {
    /// The maps to and from the posterior means.
    pub projection: Projection,
    pub noise_variance: f64,
    /// The mean KL divergence of each latent's posterior from its prior.
    pub kl_per_latent: Vec<f64>,
    /// The mean log-likelihood per row after each iteration.
    pub objective_history: Vec<f64>,
}

impl ProbabilisticPca {
    /// Fits at most `max_latent_count` latents by EM, from random weights that `seed` determines.
    pub fn fit(pca: &Pca, max_latent_count: usize, seed: u32) -> Result<Self> {
        let (variances, total_variance) = (&pca.variances, pca.total_variance);
        let latent_count = max_latent_count.min(variances.len()).min((pca.projection.mean.len() - 1).max(1));
        let feature_count = pca.projection.mean.len() as f64;
        let mut rng = Rng::new(RngStream::Weights, seed, 0);
        // `w` is the transpose of the paper's `W`: it has one row per latent.
        let mut w = Array2::from_shape_fn([latent_count, variances.len()], |_| {
            f64::from(rng.sample_normal()) * (total_variance / variances.len() as f64).sqrt()
        });
        let (mut sigma2, mut objective_history) = (total_variance / feature_count, Vec::<f64>::new());
        while objective_history.len() < MAX_ITERATIONS {
            // The paper's `M = WᵀW + σ²I`.
            let m = GramAxis::Rows.compute_gram(w.view()) + Array2::<f64>::eye(latent_count) * sigma2;
            let m_cholesky = Cholesky::new(m.view())?;
            let m_inverse = m_cholesky.solve_rows(Array2::eye(latent_count));
            let posterior_weights = matmul(m_inverse.view(), w.view());
            let cross_moments = &posterior_weights * variances;
            let trace_term = (total_variance - (&cross_moments * &w).sum()) / sigma2;
            let log_likelihood = -0.5
                * (feature_count * TAU.ln()
                    + (feature_count - latent_count as f64) * sigma2.ln()
                    + m_cholesky.compute_log_determinant()
                    + trace_term);
            let is_objective_converged = objective_history.last().is_some_and(|previous_log_likelihood| {
                log_likelihood - previous_log_likelihood < CONVERGENCE_TOLERANCE * feature_count
            });
            objective_history.push(log_likelihood);
            if is_objective_converged {
                break;
            }
            let second_moments = m_inverse * sigma2 + matmul(cross_moments.view(), posterior_weights.t());
            let moment_cholesky = Cholesky::new(second_moments.view())?;
            let expanded_w = moment_cholesky.solve_rows(cross_moments.t().to_owned()).reversed_axes();
            sigma2 = ((total_variance - (&expanded_w * &cross_moments).sum()) / feature_count)
                .max(MIN_NOISE_FRACTION * total_variance / feature_count);
            w = matmul(moment_cholesky.upper_factor.view(), expanded_w.view());
        }

        // The likelihood is invariant to rotations of the latents. This rotation decorrelates them.
        let (squared_norms, rotation) = compute_eigenpairs(GramAxis::Rows.compute_gram(w.view()).view());
        let w = matmul(rotation.view(), w.view());
        let marginal_variances: Array1<f64> = squared_norms + sigma2;
        let posterior_weights = &w / &marginal_variances.view().insert_axis(Axis(1));
        let mean_squared_latents = posterior_weights.pow2().dot(variances);
        let posterior_variances = sigma2 / marginal_variances;
        let [to_latents, to_features] = [posterior_weights, w]
            .map(|weights| matmul(weights.mapv(|weight| weight as f32).view(), pca.projection.to_features.view()));
        Ok(Self {
            projection: Projection { mean: pca.projection.mean.clone(), to_latents, to_features },
            noise_variance: sigma2,
            kl_per_latent: (0.5 * (&posterior_variances + mean_squared_latents - 1.0 - posterior_variances.ln()))
                .to_vec(),
            objective_history,
        })
    }
}
