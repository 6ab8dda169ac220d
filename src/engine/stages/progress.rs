//! The progress of a stage that runs on the engine's own thread.

use std::cell::Cell;

use futures::future::LocalBoxFuture;
use unbraid_api::protocol::RunEvent;
use unbraid_core::progress::ProgressSink;

use crate::host::Host;

/// Sends the completed fraction of `unit_count` units of work to `host`.
pub struct StageProgress<'a> {
    host: &'a dyn Host,
    unit_count: usize,
    completed_count: Cell<usize>,
}

impl<'a> StageProgress<'a> {
    pub fn new(host: &'a dyn Host, unit_count: usize) -> Self {
        Self { host, unit_count, completed_count: Cell::new(0) }
    }
}

impl ProgressSink<()> for StageProgress<'_> {
    fn send_event(&self, (): ()) {}

    fn report_progress(&self, unit_count: usize) {
        self.completed_count.update(|count| count + unit_count);
        self.host.send_event(RunEvent::Progress(self.completed_count.get() as f64 / self.unit_count as f64));
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        self.host.yield_now()
    }
}
