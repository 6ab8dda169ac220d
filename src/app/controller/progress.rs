//! Estimates the remaining time of a stage.

use web_time::Instant;

use crate::state::Progress;

/// There is no estimate until a stage has been active for this long.
const MIN_ACTIVE_SECONDS: f64 = 0.3;

pub struct ProgressEstimator {
    last_report_time: Instant,
    last_fraction: f64,
    /// The duration of the stage until `last_report_time`, without pauses.
    active_seconds: f64,
}

impl ProgressEstimator {
    pub fn new() -> Self {
        Self { last_report_time: Instant::now(), last_fraction: 0.0, active_seconds: 0.0 }
    }

    /// Records that `fraction` of the stage is complete. A `fraction` of 0 restarts the estimate.
    pub fn record_progress(&mut self, fraction: f64) -> Progress {
        // An interval that is many times longer than expected includes a pause, which is not counted.
        let max_interval = if self.last_fraction > 0.0 {
            let expected_interval = self.active_seconds / self.last_fraction * (fraction - self.last_fraction);
            5.0 * expected_interval + 0.2
        } else {
            f64::MAX
        };
        let interval = self.last_report_time.elapsed().as_secs_f64().min(max_interval);
        let active_seconds = if fraction == 0.0 { 0.0 } else { self.active_seconds + interval };
        *self = Self { last_report_time: Instant::now(), last_fraction: fraction, active_seconds };
        let remaining_seconds =
            (active_seconds > MIN_ACTIVE_SECONDS).then(|| active_seconds * (1.0 - fraction) / fraction);
        Progress { fraction, remaining_seconds }
    }
}
