//! Diagonal Gaussian posteriors. Each row of a `posterior` matrix holds the μ of every latent, then every log σ².

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, Zip};

use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::Shader,
};

/// Returns the μ and the log σ² of `posterior`, each of shape [row_count, latent_count].
pub fn split_posterior(posterior: ArrayView2<f32>) -> (ArrayView2<f32>, ArrayView2<f32>) {
    posterior.split_at(Axis(1), posterior.ncols() / 2)
}

/// Returns the μ of `posterior`, with shape [row_count, latent_count].
pub fn extract_posterior_means(posterior: ArrayView2<f32>) -> Array2<f32> {
    let (mu, _) = split_posterior(posterior);
    mu.to_owned()
}

/// Returns `KL(N(μ, σ²) ‖ N(0, 1))`.
#[inline]
pub fn compute_kl(mu: f32, log_variance: f32, variance: f32) -> f32 {
    0.5 * (variance + mu * mu - 1.0 - log_variance)
}

/// Returns the KL of `posterior_row`, summed over the latents.
#[inline]
pub fn compute_row_kl(posterior_row: ArrayView1<f32>) -> f32 {
    let (mu, log_variance) = posterior_row.split_at(Axis(0), posterior_row.len() / 2);
    mu.iter().zip(log_variance).map(|(&mu, &log_variance)| compute_kl(mu, log_variance, log_variance.exp())).sum()
}

/// Returns the KL of each latent, averaged over the rows of `posterior`.
pub fn compute_mean_kl(posterior: ArrayView2<f32>) -> Vec<f64> {
    let (row_count, latent_count) = (posterior.nrows(), posterior.ncols() / 2);
    let compute_entry_kl = |mu, log_variance: f32| f64::from(compute_kl(mu, log_variance, log_variance.exp()));
    let sum_kl = |j| posterior.outer_iter().map(|row| compute_entry_kl(row[j], row[latent_count + j])).sum::<f64>();
    (0..latent_count).map(|j| sum_kl(j) / row_count as f64).collect()
}

/// Returns `z = μ + σ·noise`, the reparameterization trick, or μ without `noise`.
pub fn sample_posterior(graph: &mut Graph, posterior: Matrix, noise: Option<Matrix>) -> Matrix {
    let shape = [posterior.row_count(), posterior.column_count() / 2];
    let z = graph.apply_kernel(Sample { has_noise: noise.is_some() }, &[posterior, noise.unwrap_or(posterior)], shape);
    graph.on_backward(z, move |graph, dz| {
        let d_posterior = graph.apply_kernel(SampleGradient, &[posterior, z, dz], posterior.shape);
        graph.add_gradient(posterior, d_posterior);
    });
    z
}

struct Sample {
    has_noise: bool,
}

impl Kernel for Sample {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([posterior, noise], [mut z]) = (unpack_operands(inputs), unpack_operands(outputs));
        let (mu, log_variance) = split_posterior(posterior);
        if !self.has_noise {
            return z.assign(&mu);
        }
        Zip::from(z).and(mu).and(log_variance).and(noise).for_each(|z, mu, log_variance, noise| {
            *z = mu + (0.5 * log_variance).exp() * noise;
        });
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        Shader::new(&["posterior", "noise", "z"]).with_flag("has_noise", self.has_noise).with_elementwise_pass(
            &[include_str!("wgsl/sampling.wgsl")],
            shapes[2],
            true,
        )
    }
}

struct SampleGradient;

impl Kernel for SampleGradient {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([posterior, z, dz], [d_posterior]) = (unpack_operands(inputs), unpack_operands(outputs));
        let (mu, _) = split_posterior(posterior);
        let (d_mu, d_log_variance) = d_posterior.split_at(Axis(1), z.ncols());
        Zip::from(d_mu).and(d_log_variance).and(dz).and(z).and(mu).for_each(|d_mu, d_log_variance, &dz, z, mu| {
            (*d_mu, *d_log_variance) = (dz, 0.5 * dz * (z - mu));
        });
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let sources = [include_str!("wgsl/sampling_gradient.wgsl")];
        Shader::new(&["posterior", "z", "dz", "d_posterior"]).with_elementwise_pass(&sources, shapes[1], true)
    }
}
