//! The environment that the pipeline runs in: a browser's workers, or the calling thread.

use std::{
    future::{pending, ready},
    time::Duration,
};

use futures::{FutureExt, future::LocalBoxFuture};
use unbraid_api::{
    device::{Adapter, Device},
    protocol::RunEvent,
};
use unbraid_core::{
    Result,
    progress::{CallbackSink, JobUpdate},
};

use crate::job::{Job, JobEvent};

pub trait Host {
    fn send_event(&self, event: RunEvent);

    /// Lets the thread handle messages between two long steps.
    fn yield_now(&self) -> LocalBoxFuture<'_, ()>;

    /// Resolves when the user stops the significance test.
    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()>;

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter>;

    /// The number of CPU jobs that run in parallel.
    fn core_count(&self) -> usize;

    /// As [`Self::core_count`], for jobs that each hold `value_count` values. A host may limit their total.
    fn count_parallel_jobs(&self, _value_count: usize) -> usize {
        self.core_count()
    }

    /// Returns the number of values that `job` shares with no other job, for [`Self::count_parallel_jobs`].
    fn count_unshared_values(&self, job: &Job) -> usize {
        job.count_values()
    }

    /// Returns how often the user has paused or resumed. A duration is valid only if this is the same at both ends.
    fn count_pause_changes(&self) -> usize {
        0
    }

    /// Resolves after `duration`, or never if the host has no timer.
    fn wait_for_timeout(&self, _duration: Duration) -> LocalBoxFuture<'_, ()> {
        pending().boxed_local()
    }

    /// Runs all `jobs` on `device`. Dropping the future cancels them.
    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>>;

    /// Runs `jobs` in order on one other CPU thread, if the host has one, so that the calling thread stays free.
    fn run_background_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        self.run_jobs(jobs, Device::Cpu, on_update)
    }
}

/// Runs everything on the calling thread, and discards the events.
pub struct LocalHost;

impl Host for LocalHost {
    fn send_event(&self, _: RunEvent) {}

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        ready(()).boxed_local()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        pending().boxed_local()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        ready(Adapter::Unavailable("there is no browser".into())).boxed_local()
    }

    fn core_count(&self) -> usize {
        1
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        _: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let sink = CallbackSink::new(on_update, || ready(()).boxed_local());
            for job in jobs {
                job.run_on_cpu(&sink).await?;
            }
            Ok(())
        })
    }
}
