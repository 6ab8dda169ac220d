//! Non-negative matrix factorization (NMF): `X ≈ W·H` with `W ≥ 0` and `H ≥ 0`, in the Frobenius norm.
//!
//! `W` holds the latents, and each row of `H` is a component.

mod fit;
mod least_squares;
mod model;

pub use fit::NmfJob;
pub use model::Nmf;
