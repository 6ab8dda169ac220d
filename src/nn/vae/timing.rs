//! Measures the duration of a training step on a device.

use std::time::Duration;

use unbraid_core::{Result, progress::ProgressSink};
use web_time::Instant;

use super::job::TrainEvent;
use crate::{device::Executor, graph::Program};

/// On a remote device, a timed round lasts this many times as long as a single step with its round trip, …
const ROUND_TRIP_MULTIPLE: u32 = 5;
/// … unless that exceeds this duration, in which a round trip is negligible.
const MAX_ROUND_DURATION: Duration = Duration::from_millis(600);

/// Returns the milliseconds per step in the last of several rounds of growing length, which take about `duration` in
/// all. The earlier rounds allocate the memory and warm up the compiler.
pub async fn measure_step_ms(
    executor: &mut dyn Executor,
    step_program: Program,
    is_remote: bool,
    duration: Duration,
    sink: &dyn ProgressSink<TrainEvent>,
) -> Result<f64> {
    let mut time_round = async |step_count| {
        sink.yield_now().await;
        let start_time = Instant::now();
        executor.run_program(step_program, step_count)?;
        executor.wait_for_programs().await.map(|()| start_time.elapsed())
    };
    time_round(1).await?;
    let (mut step_count, mut elapsed) = (1, time_round(1).await?);
    let latency_bound =
        if is_remote { (elapsed * ROUND_TRIP_MULTIPLE).min(MAX_ROUND_DURATION) } else { Duration::ZERO };
    let round_duration = latency_bound.max(duration / 2);
    while elapsed < round_duration {
        step_count *= if elapsed < round_duration / 4 { 4 } else { 2 };
        elapsed = time_round(step_count).await?;
    }
    Ok(1e3 * elapsed.as_secs_f64() / step_count as f64)
}
