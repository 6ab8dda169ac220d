//! The β-VAE loss with a KL capacity (Burgess et al. 2018). Every step needs its gradient, and only a checkpoint its
//! value.

use itertools::izip;
use ndarray::Zip;

use super::{
    coefficients::Coefficients,
    posterior::{compute_kl, compute_row_kl},
};
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{ACCESS_COST, Shader},
};

const KL_SOURCE: &str = include_str!("wgsl/kl.wgsl");

/// Returns a column with `½‖x − reconstruction‖²` of each row.
pub fn compute_reconstruction_errors(graph: &mut Graph, reconstruction: Matrix, x: Matrix) -> Matrix {
    graph.apply_kernel(ReconstructionError, &[reconstruction, x], [x.row_count(), 1])
}

/// Returns `(½‖x − reconstruction‖² + β·|KL − C|) / row_count` for each row, so that the sum is the batch mean.
pub fn compute_capacity_loss(graph: &mut Graph, [reconstruction, posterior, x, coefficients]: [Matrix; 4]) -> Matrix {
    let errors = compute_reconstruction_errors(graph, reconstruction, x);
    graph.apply_kernel(CapacityLoss, &[errors, posterior, coefficients], errors.shape)
}

/// Adds the gradients of the sum of [`compute_capacity_loss`].
pub fn add_capacity_loss_gradient(graph: &mut Graph, [reconstruction, posterior, x, coefficients]: [Matrix; 4]) {
    let d_reconstruction = graph.apply_kernel(ReconstructionGradient, &[reconstruction, x], x.shape);
    graph.add_gradient(reconstruction, d_reconstruction);
    let d_posterior = graph.apply_kernel(KlGradient, &[posterior, coefficients], posterior.shape);
    graph.add_gradient(posterior, d_posterior);
}

fn create_kl_shader(operand_names: &[&'static str], [row_count, posterior_width]: Shape) -> Shader<'static> {
    Shader::new(operand_names).with_sizes(&[("row_count", row_count), ("latent_count", posterior_width / 2)])
}

struct ReconstructionError;

impl Kernel for ReconstructionError {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([reconstruction, x], [mut errors]) = (unpack_operands(inputs), unpack_operands(outputs));
        let residuals = &reconstruction - &x;
        Zip::from(errors.column_mut(0)).and(residuals.rows()).for_each(|error, row| *error = 0.5 * row.dot(&row));
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let [row_count, feature_count] = shapes[0];
        Shader::new(&["reconstruction", "x", "errors"])
            .with_sizes(&[("row_count", row_count), ("feature_count", feature_count)])
            .with_pass(&[include_str!("wgsl/reconstruction_error.wgsl")], row_count, 2 * feature_count * ACCESS_COST)
    }
}

struct CapacityLoss;

impl Kernel for CapacityLoss {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([errors, posterior, coefficients], [mut loss]) = (unpack_operands(inputs), unpack_operands(outputs));
        let Coefficients { beta, capacity, .. } = Coefficients::from_view(coefficients);
        for (loss, error, posterior_row) in izip!(&mut loss, errors, posterior.rows()) {
            *loss = (error + beta * (compute_row_kl(posterior_row) - capacity).abs()) / errors.nrows() as f32;
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let sources = [Coefficients::SOURCE, KL_SOURCE, include_str!("wgsl/capacity_loss.wgsl")];
        create_kl_shader(&["errors", "posterior", "coefficients", "loss"], shapes[1])
            .with_elementwise_pass(&sources, shapes[0], true)
    }
}

struct ReconstructionGradient;

impl Kernel for ReconstructionGradient {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([reconstruction, x], [gradient]) = (unpack_operands(inputs), unpack_operands(outputs));
        let scale = 1.0 / x.nrows() as f32;
        Zip::from(gradient).and(reconstruction).and(x).for_each(|gradient, value, x| *gradient = scale * (value - x));
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        Shader::new(&["reconstruction", "x", "gradient"])
            .with_scalars(&[("scale", 1.0 / shapes[0][0] as f32)])
            .with_elementwise_pass(&[include_str!("wgsl/reconstruction_gradient.wgsl")], shapes[0], true)
    }
}

struct KlGradient;

impl Kernel for KlGradient {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([posterior, coefficients], [gradient]) = (unpack_operands(inputs), unpack_operands(outputs));
        let Coefficients { beta, capacity, .. } = Coefficients::from_view(coefficients);
        let (scale, width) = (1.0 / posterior.nrows() as f32, posterior.ncols());
        let (posterior, gradient) = posterior.to_slice().zip(gradient.into_slice()).expect("both are contiguous");
        for (posterior_row, gradient_row) in posterior.chunks_exact(width).zip(gradient.chunks_exact_mut(width)) {
            let (mu, log_variance) = posterior_row.split_at(width / 2);
            // `d_log_variance` holds the variances until the KL is known.
            let (d_mu, d_log_variance) = gradient_row.split_at_mut(width / 2);
            let mut kl = 0.0;
            for (&mu, &log_variance, variance) in izip!(mu, log_variance, &mut *d_log_variance) {
                *variance = log_variance.exp();
                kl += compute_kl(mu, log_variance, *variance);
            }
            let d_kl = scale * if kl < capacity { -beta } else { beta };
            for (mu, d_mu, d_log_variance) in izip!(mu, d_mu, d_log_variance) {
                (*d_mu, *d_log_variance) = (d_kl * mu, d_kl * 0.5 * (*d_log_variance - 1.0));
            }
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let sources = [Coefficients::SOURCE, KL_SOURCE, include_str!("wgsl/kl_gradient.wgsl")];
        let [row_count, posterior_width] = shapes[0];
        create_kl_shader(&["posterior", "coefficients", "gradient"], shapes[0]).with_elementwise_pass(
            &sources,
            [row_count, posterior_width / 2],
            true,
        )
    }
}
