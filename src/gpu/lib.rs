//! Runs a graph of kernels on a GPU: it lays out the matrices in buffers, fuses the kernels into few shaders, records
//! their dispatches once with the graph capture of burn's runtime, and replays them.

mod device;
mod executor;
mod fusion;
mod launch;
mod layout;
mod tokens;
mod wgsl;

pub use device::Gpu;
