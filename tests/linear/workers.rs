//! Results do not depend on how the refits are distributed over workers and batches.

use std::{
    cell::Cell,
    future::{pending, poll_fn},
    task::Poll,
};

use futures::{FutureExt, executor::block_on, future::LocalBoxFuture};
use unbraid_analysis::linear::ResamplingEvent;
use unbraid_api::{
    device::{Adapter, Device},
    protocol::RunEvent,
};
use unbraid_core::{Result, progress::JobUpdate};
use unbraid_engine::{
    Engine, Host, LocalHost, RunInput, RunResult,
    job::{Job, JobEvent},
};

use crate::{simulation::Recording, support::run_engine};

/// A host that runs its jobs in reverse order and overrides their batch size.
struct MockHost {
    core_count: usize,
    batch_size: usize,
    /// The number of accuracy events to deliver before the host stops the significance test.
    remaining_event_count: Cell<usize>,
}

impl Host for MockHost {
    fn send_event(&self, _: RunEvent) {}

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.yield_now()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        poll_fn(|_| if self.remaining_event_count.get() == 0 { Poll::Ready(()) } else { Poll::Pending }).boxed_local()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        LocalHost.request_adapter()
    }

    fn core_count(&self) -> usize {
        self.core_count
    }

    fn run_jobs<'a>(
        &'a self,
        mut jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        jobs.reverse();
        for job in &mut jobs {
            if let Job::Resample(resampling_job) = job {
                resampling_job.batch_size = self.batch_size;
            }
        }
        let forward_update = move |update| {
            if matches!(update, JobUpdate::Event(JobEvent::Resample(ResamplingEvent::Accuracy { .. }))) {
                let Some(remaining_event_count) = self.remaining_event_count.get().checked_sub(1) else { return };
                self.remaining_event_count.set(remaining_event_count);
            }
            on_update(update);
        };
        Box::pin(async move {
            LocalHost.run_jobs(jobs, device, &forward_update).await?;
            if self.remaining_event_count.get() == 0 { pending().await } else { Ok(()) }
        })
    }
}

fn run_on_host(host: &MockHost, recording: &Recording, settings: &str) -> RunResult {
    let input = RunInput { link: &recording.build_link(settings), files: &[recording.to_file()], file_set_id: 0 };
    block_on(Engine::default().run(host, input)).unwrap()
}

#[test]
fn result_is_bit_identical_for_any_core_count_and_batch_size() {
    for (neuron_count, noise_model) in [(12, "diagonal"), (12, "full"), (60, "diagonal")] {
        let recording = Recording::simulate_task(neuron_count, 4, 1);
        let [serial_result, parallel_result] = [[1, 1], [3, 4]].map(|[core_count, batch_size]| {
            let host = MockHost { core_count, batch_size, remaining_event_count: usize::MAX.into() };
            run_on_host(&host, &recording, &format!("noise={noise_model}&shuffles=4&splits=5"))
        });
        assert_eq!(serial_result.fingerprint, parallel_result.fingerprint);
        assert_eq!(serial_result.dpca.unwrap().view, parallel_result.dpca.unwrap().view);
    }
}

#[test]
fn stopped_significance_test_returns_link_that_reproduces_it() {
    let recording = Recording::simulate_task(12, 4, 1);
    let host = MockHost { core_count: 1, batch_size: 1, remaining_event_count: 4.into() };
    let result = run_on_host(&host, &recording, "shuffles=9&splits=3");
    assert!(result.link.contains("shuffles=3"), "{}", result.link);
    assert_eq!(run_engine(&result.link, &[recording.to_file()]).unwrap().fingerprint, result.fingerprint);
}
