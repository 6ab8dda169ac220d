//! Numerical building blocks for the CPU: the sparse matrix, the random number generator and matrix products.

pub mod correlation;
pub mod csr_matrix;
pub mod exp;
pub mod gram;
pub mod gram_backend;
pub mod matmul;
pub mod parallel;
pub mod rng;

/// Two-dimensional tensors by name, such as a model's weights.
pub type TensorMap = unbraid_core::NamedMap<ndarray::Array2<f32>>;
