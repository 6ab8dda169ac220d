//! The analyses that need no neural network: linear models, disentanglement metrics and held-out prediction.

pub mod assignment;
pub mod covariates;
pub mod embedding;
pub mod linear;
pub mod metrics;
pub mod model;
pub mod neighbors;
pub mod nmf;
pub mod predict;
pub mod programs;
pub mod reconstruction;
pub mod response;
pub mod statistics;
