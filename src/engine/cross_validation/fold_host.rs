//! The host of one fold. It hides the fold's events from the page, and converts its progress to units of work.

use std::{cell::Cell, future::pending};

use futures::{FutureExt, future::LocalBoxFuture};
use unbraid_api::{
    device::{Adapter, Device},
    protocol::RunEvent,
};
use unbraid_core::{
    Result,
    progress::{CallbackSink, JobUpdate, ProgressSink},
};

use crate::{
    host::{Host, LocalHost},
    job::{Job, JobEvent},
};

/// The units of work of one fold, and the part of them that its fit reports.
pub const FOLD_UNIT_COUNT: usize = 100;
const FIT_UNIT_COUNT: f64 = 80.0;

pub struct FoldHost<'a> {
    sink: &'a CallbackSink<'a, JobEvent>,
    /// The engine's host, if it runs the fold's jobs. Otherwise they run on the calling thread.
    parent: Option<&'a dyn Host>,
    reported_unit_count: Cell<usize>,
    /// The progress of the stages before the fit is ignored, since each stage counts from 0.
    pub has_fit_started: Cell<bool>,
}

impl<'a> FoldHost<'a> {
    pub fn new(sink: &'a CallbackSink<'a, JobEvent>, parent: Option<&'a dyn Host>) -> Self {
        Self { sink, parent, reported_unit_count: Cell::new(0), has_fit_started: Cell::new(false) }
    }

    /// Reports that `unit_count` units are complete in total. Progress never decreases.
    pub fn report_total_progress(&self, unit_count: usize) {
        let increment = unit_count.saturating_sub(self.reported_unit_count.get());
        if increment > 0 {
            self.reported_unit_count.set(unit_count);
            self.sink.report_progress(increment);
        }
    }
}

impl Host for FoldHost<'_> {
    fn send_event(&self, event: RunEvent) {
        if let RunEvent::Progress(fraction) = event
            && self.has_fit_started.get()
        {
            self.report_total_progress((fraction.min(1.0) * FIT_UNIT_COUNT) as usize);
        }
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        self.parent.map_or_else(|| self.sink.yield_now(), Host::yield_now)
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        pending().boxed_local()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        self.parent.unwrap_or(&LocalHost).request_adapter()
    }

    fn core_count(&self) -> usize {
        self.parent.map_or(1, Host::core_count)
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        match self.parent {
            Some(parent) => parent.run_jobs(jobs, device, on_update),
            None => Box::pin(async move {
                let sink = CallbackSink::new(on_update, self.sink.get_yield_fn());
                for job in jobs {
                    job.run_on_cpu(&sink).await?;
                }
                Ok(())
            }),
        }
    }
}
