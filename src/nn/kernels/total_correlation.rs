//! The minibatch estimate of total correlation (Chen et al. 2018).
//!
//! With `ℓ_abj = log q(z_aj | x_b)`, the estimate depends only on `log_sums`, of shape [row_count, latent_count + 1].
//! Row `a` holds the log-sum-exp over `b` of each `ℓ_abj`, then that of `Σⱼ ℓ_abj`. The term in the size of the
//! dataset is constant, and is omitted.

use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, s};
use unbraid_math::exp::exponentiate_in_place;

use super::{coefficients::Coefficients, posterior::split_posterior};
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{ACCESS_COST, Shader},
};

/// Returns `γ·(log q(z) − Σⱼ log q(zⱼ)) / row_count` for each row of `z`, so that the sum is the batch mean.
pub fn compute_total_correlation_penalty(
    graph: &mut Graph,
    z: Matrix,
    posterior: Matrix,
    coefficients: Matrix,
) -> Matrix {
    let [penalty, dz, d_posterior] =
        [[z.row_count(), 1], z.shape, posterior.shape].map(|shape| graph.add_matrix(shape));
    graph.add_operation(TotalCorrelation, &[z, posterior, coefficients], &[penalty, dz, d_posterior]);
    graph.add_gradient(z, dz);
    graph.add_gradient(posterior, d_posterior);
    penalty
}

/// The posteriors of a batch. Each field has shape [latent_count, row_count].
struct PosteriorMixture {
    mu: Array2<f32>,
    log_variance: Array2<f32>,
    precision: Array2<f32>,
}

impl PosteriorMixture {
    fn new(posterior: ArrayView2<f32>) -> Self {
        let (mu, log_variance) = split_posterior(posterior);
        let [mu, log_variance] = [mu, log_variance].map(|matrix| matrix.t().as_standard_layout().into_owned());
        Self { precision: log_variance.mapv(|value| (-value).exp()), mu, log_variance }
    }

    /// Writes `ℓ_abj` for row `a` of `z` to element [j, b] of `log_densities`, and `Σⱼ ℓ_abj` to its last row.
    fn write_log_densities(&self, z: ArrayView2<f32>, a: usize, log_densities: &mut Array2<f32>) {
        let (mut marginal_rows, mut joint_row) = log_densities.view_mut().split_at(Axis(0), z.ncols());
        joint_row.fill(0.0);
        for (j, &z_aj) in z.row(a).iter().enumerate() {
            Zip::from(marginal_rows.row_mut(j))
                .and(joint_row.row_mut(0))
                .and(self.mu.row(j))
                .and(self.log_variance.row(j))
                .and(self.precision.row(j))
                .for_each(|log_marginal, log_joint, mu, log_variance, precision| {
                    *log_marginal = -0.5 * ((z_aj - mu) * (z_aj - mu) * precision + log_variance);
                    *log_joint += *log_marginal;
                });
        }
    }
}

struct TotalCorrelation;

impl Kernel for TotalCorrelation {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [z, posterior, coefficients] = unpack_operands(inputs);
        let [mut penalty, mut dz, mut d_posterior] = unpack_operands(outputs);
        let ((row_count, latent_count), gamma) = (z.dim(), Coefficients::from_view(coefficients).gamma);
        let mixture = PosteriorMixture::new(posterior);
        let mut log_densities = Array2::zeros([latent_count + 1, row_count]);
        let mut log_sums = Array2::zeros([row_count, latent_count + 1]);
        for (a, row_log_sums) in log_sums.rows_mut().into_iter().enumerate() {
            mixture.write_log_densities(z, a, &mut log_densities);
            Zip::from(row_log_sums).and(log_densities.rows_mut()).for_each(|log_sum, mut row| {
                let maximum = row.fold(f32::MIN, |maximum, &value| if value > maximum { value } else { maximum });
                row -= maximum;
                exponentiate_in_place(row.as_slice_mut().expect("the rows of `log_densities` are contiguous"));
                *log_sum = maximum + row.sum().ln();
            });
        }
        let log_row_count = (row_count as f32).ln();
        Zip::from(penalty.column_mut(0)).and(log_sums.rows()).for_each(|penalty, row_log_sums| {
            let log_marginal_sum = row_log_sums.slice(s![..latent_count]).sum() - latent_count as f32 * log_row_count;
            *penalty = gamma * (row_log_sums[latent_count] - log_row_count - log_marginal_sum) / row_count as f32;
        });

        let (mut softmax_weights, scale) = (log_densities, gamma / row_count as f32);
        let mut d_posterior_transpose = Array2::zeros([2 * latent_count, row_count]);
        let mut d_mu = Array1::zeros(row_count);
        for a in 0..row_count {
            mixture.write_log_densities(z, a, &mut softmax_weights);
            Zip::from(softmax_weights.rows_mut()).and(log_sums.row(a)).for_each(|mut row, &log_sum| row -= log_sum);
            exponentiate_in_place(softmax_weights.as_slice_mut().expect("`softmax_weights` is contiguous"));
            for j in 0..latent_count {
                let z_aj = z[[a, j]];
                Zip::from(&mut d_mu)
                    .and(d_posterior_transpose.row_mut(latent_count + j))
                    .and(softmax_weights.row(j))
                    .and(softmax_weights.row(latent_count))
                    .and(mixture.mu.row(j))
                    .and(mixture.precision.row(j))
                    .for_each(|d_mu, d_log_variance, marginal_weight, joint_weight, mu, precision| {
                        let d_log_density = scale * (joint_weight - marginal_weight);
                        *d_mu = d_log_density * (z_aj - mu) * precision;
                        *d_log_variance += 0.5 * (*d_mu * (z_aj - mu) - d_log_density);
                    });
                d_posterior_transpose.row_mut(j).scaled_add(1.0, &d_mu);
                dz[[a, j]] = -d_mu.sum();
            }
        }
        d_posterior.assign(&d_posterior_transpose.t());
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let [row_count, latent_count] = shapes[0];
        let row_cost = 10 * row_count * latent_count * ACCESS_COST;
        let list_sources = |source| [Coefficients::SOURCE, include_str!("wgsl/log_density.wgsl"), source];
        Shader::new(&["z", "posterior", "coefficients", "penalty", "dz", "d_posterior"])
            .with_sizes(&[("row_count", row_count), ("latent_count", latent_count)])
            .with_scratch("log_sums", row_count * (latent_count + 1))
            .with_pass(&list_sources(include_str!("wgsl/total_correlation.wgsl")), row_count, row_cost)
            .with_pass(&list_sources(include_str!("wgsl/total_correlation_gradient.wgsl")), row_count, 2 * row_cost)
    }
}
