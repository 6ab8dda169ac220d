//! Divides dPCA's refits into jobs.

use unbraid_analysis::linear::{Conditions, ResamplingJob, ResamplingTask};
use unbraid_api::device::{Device, MAX_BINDING_LENGTH};

use crate::job::Job;

const MAX_GPU_BATCH_SIZE: usize = 32;

/// Returns the number of splits whose Gram matrices `device` computes at once.
pub fn compute_batch_size(conditions: &Conditions, device: Device) -> usize {
    match device {
        Device::Cpu => 1,
        Device::Webgpu => (MAX_BINDING_LENGTH / 8 / conditions.value_count()).clamp(1, MAX_GPU_BATCH_SIZE),
    }
}

/// Distributes the indices `0..index_count` round-robin over one job for each core, or gives all to one job on the GPU.
pub fn create_resampling_jobs(
    conditions: &Conditions,
    seed: u32,
    device: Device,
    core_count: usize,
    index_count: usize,
    create_task: impl Fn(Vec<usize>) -> ResamplingTask,
) -> Vec<Job> {
    let job_count = if device == Device::Cpu { core_count.min(index_count) } else { 1 };
    let create_job = |job_index: usize| {
        Job::Resample(ResamplingJob {
            design: conditions.design.clone(),
            trials: conditions.trials.clone(),
            noise_model: conditions.noise_model,
            seed,
            batch_size: compute_batch_size(conditions, device),
            task: create_task((job_index..index_count).step_by(job_count).collect()),
        })
    };
    (0..job_count).map(create_job).collect()
}
