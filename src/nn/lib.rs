//! The fused kernels, the graph that records them once for every device, the VAE and its training loop.

mod autodiff;
pub mod cpu;
pub mod device;
pub mod graph;
mod inputs;
pub mod job;
pub mod kernels;
mod layer_input;
mod matrix;
pub mod shader;
mod sparse_batch;
mod tape;
pub mod vae;
