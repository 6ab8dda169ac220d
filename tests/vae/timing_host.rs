//! A host with simulated devices of a given speed.

use std::{
    cell::{Cell, RefCell},
    future::{pending, ready},
    time::Duration,
};

use futures::{FutureExt, future::LocalBoxFuture};
use unbraid_api::{
    device::{Adapter, Device},
    protocol::RunEvent,
};
use unbraid_core::{Error, Result, progress::JobUpdate};
use unbraid_engine::{
    Host, LocalHost,
    job::{Job, JobEvent},
};
use unbraid_nn::vae::{TrainEvent, TrainJob};

/// Responds to a timing job with a fixed timing, and runs every other job on the calling thread.
pub struct TimingHost {
    pub adapter: Adapter,
    pub core_count: usize,
    /// The duration of a step of one model.
    pub cpu_step_ms: f64,
    /// The duration of a step of any number of models.
    pub gpu_step_ms: f64,
    /// Whether timing jobs run too, instead of reporting these durations.
    pub is_timing_real: bool,
    /// The result of every job on the GPU, if it is set.
    pub gpu_error: Option<Error>,
    /// Whether no job on the GPU ever ends, and every timeout expires.
    pub is_gpu_blocked: bool,
    /// The number of further timings that a pause makes 1,000 times longer.
    pub remaining_pause_count: Cell<usize>,
    /// The delay that is added to each job of dPCA's refits on the CPU.
    pub cpu_refit_delay: Duration,
    pub events: RefCell<Vec<RunEvent>>,
    /// The jobs of each timing.
    pub timings: RefCell<Vec<(Device, Vec<TrainJob>)>>,
    /// The device of each call with other jobs.
    pub job_devices: RefCell<Vec<Device>>,
}

impl TimingHost {
    /// Returns a host with four cores and a hardware adapter.
    pub fn new(cpu_step_ms: f64, gpu_step_ms: f64) -> Self {
        Self {
            adapter: Adapter::Hardware("acme gpu-1".into()),
            core_count: 4,
            cpu_step_ms,
            gpu_step_ms,
            is_timing_real: false,
            gpu_error: None,
            is_gpu_blocked: false,
            remaining_pause_count: Cell::new(0),
            cpu_refit_delay: Duration::ZERO,
            events: RefCell::default(),
            timings: RefCell::default(),
            job_devices: RefCell::default(),
        }
    }

    /// Returns the devices of the timings since the previous call, without consecutive duplicates.
    pub fn take_timed_devices(&self) -> Vec<Device> {
        let mut devices: Vec<_> = self.timings.take().into_iter().map(|(device, _)| device).collect();
        devices.dedup();
        devices
    }

    /// Returns the last timing cache that the engine sent.
    pub fn get_cache_json(&self) -> Option<String> {
        self.events.borrow().iter().rev().find_map(|event| match event {
            RunEvent::TimingCacheChanged(json) => Some(json.clone()),
            _ => None,
        })
    }
}

impl Host for TimingHost {
    fn send_event(&self, event: RunEvent) {
        self.events.borrow_mut().push(event);
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.yield_now()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.wait_for_test_stop()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        ready(self.adapter.clone()).boxed_local()
    }

    fn core_count(&self) -> usize {
        self.core_count
    }

    fn count_pause_changes(&self) -> usize {
        usize::MAX - self.remaining_pause_count.get()
    }

    fn wait_for_timeout(&self, _: Duration) -> LocalBoxFuture<'_, ()> {
        if self.is_gpu_blocked { ready(()).boxed_local() } else { pending().boxed_local() }
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        match (device, &self.gpu_error, jobs.first()) {
            (Device::Webgpu, Some(error), _) => return ready(Err(error.clone())).boxed_local(),
            (Device::Webgpu, ..) if self.is_gpu_blocked => return pending().boxed_local(),
            (Device::Cpu, _, Some(Job::Resample(_))) => std::thread::sleep(self.cpu_refit_delay),
            _ => {}
        }
        let get_timing_job = |job: &Job| match job {
            Job::Train(job) if job.timing_duration.is_some() => Some(job.clone()),
            _ => None,
        };
        let timing_jobs: Vec<_> = jobs.iter().filter_map(get_timing_job).collect();
        if timing_jobs.is_empty() || self.is_timing_real {
            self.job_devices.borrow_mut().push(device);
            return LocalHost.run_jobs(jobs, device, on_update);
        }
        let is_paused = self.remaining_pause_count.replace(self.remaining_pause_count.get().saturating_sub(1)) > 0;
        let step_ms = if device == Device::Cpu { self.cpu_step_ms } else { self.gpu_step_ms };
        let step_ms = if is_paused { 1e3 * step_ms } else { step_ms };
        for _ in &timing_jobs {
            on_update(JobUpdate::Event(JobEvent::Train(TrainEvent::Timing { setup_ms: 0.0, step_ms })));
        }
        self.timings.borrow_mut().push((device, timing_jobs));
        ready(Ok(())).boxed_local()
    }
}
