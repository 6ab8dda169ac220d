//! Short timings of a job on each device, from which `device=auto` predicts the duration of the whole job.

mod cache;
mod training;
mod workload;

pub use cache::{Timing, TimingCache};
pub use training::{TrainingShape, compute_max_tensor_length, create_timing_job};
pub use workload::{FoldWorkload, Phase, estimate_seconds};
