//! Times a training step of several networks on both devices, with the jobs that `device=auto` decides from.

mod cases;
mod measure;
mod table;

pub use measure::{Benchmark, BenchmarkRow, StepTime, run_benchmark};
