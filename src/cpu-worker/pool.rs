//! The engine's job workers, on the CPU's other cores or on the GPU.

use std::{
    cell::RefCell,
    rc::{Rc, Weak},
};

use futures::future::try_join_all;
use unbraid_api::device::Device;
use unbraid_core::{Result, progress::CallbackSink};
use unbraid_engine::job::{Job, JobEvent};
use unbraid_rpc::{WorkerClient, WorkerRole, scheduler, server::get_worker_scope};

const MAX_WORKER_COUNT: usize = 8;
/// The limit on the values in all workers' copies of a job.
const MAX_COPIED_VALUE_COUNT: usize = 80_000_000;
/// A worker never releases memory, so it is terminated after a job with more values than this.
const MAX_REUSE_VALUE_COUNT: usize = 8_000_000;

#[derive(Default)]
pub struct WorkerPool {
    idle_workers: RefCell<Vec<(Device, Rc<WorkerClient>)>>,
    all_workers: RefCell<Vec<Weak<WorkerClient>>>,
}

pub fn get_core_count() -> usize {
    (get_worker_scope().navigator().hardware_concurrency() as usize).clamp(1, MAX_WORKER_COUNT)
}

/// Returns the number of CPU jobs of `value_count` values each that run at the same time.
pub fn count_parallel_jobs(value_count: usize) -> usize {
    (MAX_COPIED_VALUE_COUNT / value_count.max(1)).clamp(1, get_core_count())
}

impl WorkerPool {
    pub fn set_paused(&self, is_paused: bool) {
        scheduler::set_paused(is_paused);
        let mut all_workers = self.all_workers.borrow_mut();
        all_workers.retain(|worker| worker.strong_count() > 0);
        all_workers.iter().filter_map(Weak::upgrade).for_each(|worker| worker.set_jobs_paused(is_paused));
    }

    pub async fn run_jobs(&self, jobs: Vec<Job>, device: Device, sink: &CallbackSink<'_, JobEvent>) -> Result<()> {
        let parallel_count = count_parallel_jobs(jobs.first().map_or(1, Job::count_values));
        let worker_count = if device == Device::Webgpu { 1 } else { parallel_count.min(jobs.len()) };
        if device == Device::Cpu && worker_count <= 1 {
            for job in jobs {
                job.run_on_cpu(sink).await?;
            }
            return Ok(());
        }
        self.run_on_workers(jobs, device, worker_count, sink).await
    }

    /// Runs `jobs` on `worker_count` workers, and never on the calling thread.
    pub async fn run_on_workers(
        &self,
        jobs: Vec<Job>,
        device: Device,
        worker_count: usize,
        sink: &CallbackSink<'_, JobEvent>,
    ) -> Result<()> {
        let queue = RefCell::new(jobs.into_iter());
        try_join_all((0..worker_count).map(|_| self.drain_queue(device, || queue.borrow_mut().next(), sink))).await?;
        Ok(())
    }

    /// Runs jobs on one worker. If a job fails or this future is dropped, the worker is dropped, which terminates it.
    async fn drain_queue(
        &self,
        device: Device,
        take_job: impl Fn() -> Option<Job>,
        sink: &CallbackSink<'_, JobEvent>,
    ) -> Result<()> {
        let (worker, mut is_worker_reusable) = (self.acquire_worker(device)?, true);
        while let Some(job) = take_job() {
            // For dPCA's refits, the GPU worker receives only batches of a bounded size.
            let is_job_batched = device == Device::Webgpu && matches!(job, Job::Resample(_));
            is_worker_reusable &= is_job_batched || job.count_values() <= MAX_REUSE_VALUE_COUNT;
            match device {
                Device::Cpu => worker.run_job(job, sink).await?,
                Device::Webgpu => job.run_with_gpu(async |job, sink| worker.run_job(job, sink).await, sink).await?,
            }
        }
        self.idle_workers.borrow_mut().extend(is_worker_reusable.then_some((device, worker)));
        Ok(())
    }

    fn acquire_worker(&self, device: Device) -> Result<Rc<WorkerClient>> {
        let mut idle_workers = self.idle_workers.borrow_mut();
        idle_workers.retain(|(_, worker)| !worker.has_failed());
        if let Some((_, worker)) = idle_workers.extract_if(.., |(worker_device, _)| *worker_device == device).next() {
            return Ok(worker);
        }
        let role = if device == Device::Cpu { WorkerRole::CpuJobs } else { WorkerRole::GpuJobs };
        let worker = Rc::new(WorkerClient::spawn(&get_worker_scope().location().href(), role)?);
        worker.set_jobs_paused(scheduler::is_paused());
        self.all_workers.borrow_mut().push(Rc::downgrade(&worker));
        Ok(worker)
    }
}
