//! How a long computation reports progress and lets its thread handle messages.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use web_time::Instant;

/// The time that a job computes between two calls of [`ProgressSink::yield_now`].
pub const YIELD_INTERVAL: Duration = Duration::from_millis(40);

/// The receiver of a job's events, which are of type `E`.
pub trait ProgressSink<E> {
    fn send_event(&self, event: E);

    /// Reports the units of work completed since the previous call.
    fn report_progress(&self, unit_count: usize);

    /// Lets the thread handle messages, and waits while the run is paused. A canceled job is dropped here.
    fn yield_now(&self) -> LocalBoxFuture<'_, ()>;
}

/// Accumulates units of work, and reports them and yields once in each [`YIELD_INTERVAL`].
pub struct ProgressThrottle<'a, E> {
    sink: &'a dyn ProgressSink<E>,
    pending_unit_count: usize,
    last_yield_time: Instant,
}

impl<'a, E> ProgressThrottle<'a, E> {
    pub fn new(sink: &'a dyn ProgressSink<E>) -> Self {
        Self { sink, pending_unit_count: 0, last_yield_time: Instant::now() }
    }

    pub async fn record_progress(&mut self, unit_count: usize) {
        self.pending_unit_count += unit_count;
        if self.last_yield_time.elapsed() >= YIELD_INTERVAL {
            self.sink.report_progress(std::mem::take(&mut self.pending_unit_count));
            self.sink.yield_now().await;
            self.last_yield_time = Instant::now();
        }
    }
}

/// What a [`CallbackSink`] passes on, and what a job worker sends to the engine.
#[derive(serde::Serialize, serde::Deserialize)]
pub enum JobUpdate<E> {
    Progress(usize),
    Event(E),
}

/// A sink that passes every update to a closure.
pub struct CallbackSink<'a, E> {
    on_update: Box<dyn Fn(JobUpdate<E>) + 'a>,
    yield_now: YieldFn,
}

/// An implementation of [`ProgressSink::yield_now`].
pub type YieldFn = fn() -> LocalBoxFuture<'static, ()>;

impl<'a, E> CallbackSink<'a, E> {
    pub fn new(on_update: impl Fn(JobUpdate<E>) + 'a, yield_now: YieldFn) -> Self {
        Self { on_update: Box::new(on_update), yield_now }
    }

    pub fn get_yield_fn(&self) -> YieldFn {
        self.yield_now
    }

    pub fn send_update(&self, update: JobUpdate<E>) {
        (self.on_update)(update);
    }

    /// Returns a sink that forwards to this one, with each event converted by `convert_event`.
    pub fn map_events<'b, F: 'b>(&'b self, convert_event: fn(F) -> E) -> CallbackSink<'b, F> {
        let forward_update = move |update| match update {
            JobUpdate::Progress(unit_count) => self.report_progress(unit_count),
            JobUpdate::Event(event) => self.send_event(convert_event(event)),
        };
        CallbackSink::new(forward_update, self.yield_now)
    }
}

impl<E> ProgressSink<E> for CallbackSink<'_, E> {
    fn send_event(&self, event: E) {
        self.send_update(JobUpdate::Event(event));
    }

    fn report_progress(&self, unit_count: usize) {
        self.send_update(JobUpdate::Progress(unit_count));
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        (self.yield_now)()
    }
}
