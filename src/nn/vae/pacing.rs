//! Decides how far the host runs ahead of a device, so that the device never idles and a pause takes effect soon.

use std::time::Duration;

use unbraid_core::progress::YIELD_INTERVAL;

/// The work that may be queued. It exceeds the 100 ms between two polls of the GPU in Firefox.
pub const MAX_QUEUE_DURATION: Duration = Duration::from_millis(300);
/// Each queued chunk may hold a download's buffer.
const MAX_CHUNK_COUNT: usize = 16;
/// A coarse clock may measure no time at all, so an estimate falls by at most this factor at a time.
const MAX_SPEEDUP: f64 = 8.0;
/// No device is faster. The bound keeps a step count far from overflowing.
const MIN_STEP_SECONDS: f64 = 1e-6;

/// Steps are started in chunks, after each of which the thread yields.
pub struct Pacing {
    /// An upper bound, from the latest completed chunk.
    step_seconds: f64,
}

impl Default for Pacing {
    /// Until it is measured, a step fills the queue.
    fn default() -> Self {
        Self { step_seconds: MAX_QUEUE_DURATION.as_secs_f64() }
    }
}

impl Pacing {
    pub fn max_chunk_step_count(&self) -> usize {
        ((YIELD_INTERVAL.as_secs_f64() / self.step_seconds) as usize).max(1)
    }

    pub fn can_queue_chunk(&self, queued_chunk_count: usize, queued_step_count: usize) -> bool {
        queued_chunk_count < MAX_CHUNK_COUNT
            && queued_step_count as f64 * self.step_seconds < MAX_QUEUE_DURATION.as_secs_f64()
    }

    /// Records that a chunk took `latency` from its start, when `queued_step_count` steps were queued, its own included.
    pub fn record_chunk(&mut self, latency: Duration, queued_step_count: usize) {
        let min_seconds = (self.step_seconds / MAX_SPEEDUP).max(MIN_STEP_SECONDS);
        self.step_seconds = (latency.as_secs_f64() / queued_step_count as f64).max(min_seconds);
    }
}
