//! The operations that a network is composed of, each with one kernel for the CPU and one for WebGPU.
//!
//! Each function records its kernels in a graph. A loss term also adds the gradient of the sum of its rows.
//! `tests/kernels` checks the values and the gradients against reference implementations.

mod adam;
mod batch_norm;
mod capacity_loss;
mod coefficients;
mod dense;
mod dhsic;
mod elementwise;
mod gram;
mod latent_units;
mod posterior;
mod rows;
mod sparsity;
mod total_correlation;

pub(crate) use adam::{BETA_1, BETA_2};
pub use adam::{compute_adam_step_size, update_with_adam};
pub use batch_norm::{BATCH_NORM_EPSILON, apply_batch_norm, compute_batch_statistics};
pub use capacity_loss::{add_capacity_loss_gradient, compute_capacity_loss, compute_reconstruction_errors};
pub use coefficients::{Coefficients, LEAKY_RELU_SLOPE};
pub use dense::apply_dense_layer;
pub use dhsic::compute_dhsic_penalty;
pub use elementwise::{add_matrices, copy_matrix};
pub use gram::compute_gram_matrix;
pub use latent_units::{LATENT_UNIT_LEAK, apply_latent_units};
pub use posterior::{compute_mean_kl, extract_posterior_means, sample_posterior};
pub use rows::{gather_rows, select_next_rows, store_rows};
pub use sparsity::{SPARSITY_EPSILON, compute_sparsity_penalty};
pub use total_correlation::compute_total_correlation_penalty;

pub use crate::layer_input::LayerInput;
