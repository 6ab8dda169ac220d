//! The engine's host in a native process.

use std::{
    future::{pending, ready},
    num::NonZeroUsize,
    thread,
    time::Duration,
};

use futures::{FutureExt, channel::oneshot, future::LocalBoxFuture};
use unbraid_api::{
    device::{Adapter, Device},
    protocol::RunEvent,
};
use unbraid_core::{Result, progress::JobUpdate};
use unbraid_engine::{
    Host,
    job::{Job, JobEvent},
};

use crate::{gpu, job_threads::run_on_threads, terminal::Terminal};

/// The cores of a job in Slurm, Grid Engine, PBS and LSF, which need not enforce them with an affinity or a quota.
const ALLOCATION_VARIABLES: [&str; 4] = ["SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC"];
/// The limit on the values that concurrent jobs do not share, such as copies of the data and weights, at 8 bytes each.
const MAX_UNSHARED_VALUE_COUNT: usize = 400_000_000;

pub struct ThreadHost<'a> {
    pub thread_count: usize,
    pub terminal: &'a Terminal,
}

/// Returns the cores that the CPU affinity, the cgroup's quota and a cluster's scheduler all allow.
pub fn count_allocated_cores() -> usize {
    let allocations = ALLOCATION_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()?.parse().ok());
    allocations.chain(std::thread::available_parallelism()).min().map_or(1, NonZeroUsize::get)
}

impl ThreadHost<'_> {
    fn count_job_threads(&self, jobs: &[Job]) -> usize {
        self.count_parallel_jobs(jobs.iter().map(|job| self.count_unshared_values(job)).max().unwrap_or(0))
    }
}

impl Host for ThreadHost<'_> {
    fn send_event(&self, event: RunEvent) {
        match event {
            RunEvent::StageStarted(stage_name) => self.terminal.start_stage(stage_name),
            RunEvent::StageRenamed(stage_name) => self.terminal.rename_stage(stage_name),
            RunEvent::Progress(fraction) => self.terminal.set_progress(fraction),
            _ => {}
        }
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        ready(()).boxed_local()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        pending().boxed_local()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        ready(gpu::request_adapter()).boxed_local()
    }

    fn core_count(&self) -> usize {
        self.thread_count
    }

    fn count_parallel_jobs(&self, value_count: usize) -> usize {
        (MAX_UNSHARED_VALUE_COUNT / value_count.max(1)).clamp(1, self.thread_count)
    }

    /// Training jobs share their inputs. The other jobs each derive their own copy of the data.
    fn count_unshared_values(&self, job: &Job) -> usize {
        match job {
            // Each weight also has a gradient and Adam's two moments.
            Job::Train(job) => 4 * job.architecture.weight_count() as usize,
            job => job.count_values(),
        }
    }

    fn wait_for_timeout(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        let (sender, receiver) = oneshot::channel();
        // If the thread cannot start, `sender` is dropped and the timeout expires immediately.
        _ = thread::Builder::new().spawn(move || {
            thread::sleep(duration);
            _ = sender.send(());
        });
        receiver.map(drop).boxed_local()
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        match device {
            Device::Cpu => {
                let thread_count = self.count_job_threads(&jobs);
                run_on_threads(jobs, thread_count, Job::run_on_cpu, on_update).boxed_local()
            }
            Device::Webgpu => gpu::run_gpu_jobs(jobs, on_update).boxed_local(),
        }
    }

    fn run_background_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        run_on_threads(jobs, 1, Job::run_on_cpu, on_update).boxed_local()
    }
}
