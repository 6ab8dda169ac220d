//! Predicts the duration of a run on one device from a timing of each of its phases.

use futures::future::LocalBoxFuture;
use unbraid_api::{device::Device, protocol::RunEvent};
use unbraid_core::Result;

use super::cache::{Timing, TimingCache};
use crate::host::Host;

const STAGE_NAME: &str = "Timing the devices";

type TimingFuture<'a> = LocalBoxFuture<'a, Result<Timing>>;

/// A part of a run on one device: `round_count` consecutive rounds, each of a setup and `step_count` steps.
pub struct Phase<'a> {
    /// Everything that determines the cost of a step. It is stored, so it holds no name and no value of the data.
    pub shape: String,
    pub round_count: usize,
    pub step_count: usize,
    pub measure_timing: Box<dyn Fn() -> TimingFuture<'a> + 'a>,
}

/// The folds of a cross-validation, which repeat the fit on the device of the main run.
#[derive(Clone, Copy, Default)]
pub struct FoldWorkload {
    /// Excludes the fold that the main run provides.
    pub fold_count: usize,
    /// The number of folds that the CPU runs at once. WebGPU runs one at a time.
    pub parallel_count: usize,
    /// The duration of the main run's preprocessing and PCA, which each fold repeats on the CPU.
    pub preparation_seconds: f64,
}

impl FoldWorkload {
    pub fn count_parallel_folds(self, device: Device) -> usize {
        if device == Device::Cpu { self.parallel_count.min(self.fold_count).max(1) } else { 1 }
    }

    pub fn count_rounds(self, device: Device) -> usize {
        self.fold_count.div_ceil(self.count_parallel_folds(device))
    }
}

/// Returns the duration of `phases` on `device`. Only those that `cache` lacks for `adapter_name` are timed.
pub async fn estimate_seconds(
    host: &dyn Host,
    cache: &TimingCache,
    adapter_name: &str,
    device: Device,
    phases: Vec<Phase<'_>>,
) -> Result<f64> {
    let mut total_ms = 0.0;
    for phase in phases.into_iter().filter(|phase| phase.round_count > 0) {
        let key = format!("{adapter_name}; {device:?}; {}", phase.shape);
        let timing = match cache.get_timing(&key) {
            Some(timing) => timing,
            None => {
                host.send_event(RunEvent::StageStarted(STAGE_NAME.into()));
                let timing = measure_without_pause(host, &phase).await?;
                cache.insert_timing(key, timing);
                host.send_event(RunEvent::TimingCacheChanged(cache.to_json()));
                timing
            }
        };
        total_ms += phase.round_count as f64 * (timing.setup_ms + phase.step_count as f64 * timing.step_ms);
    }
    Ok(total_ms / 1e3)
}

/// Repeats the timing of `phase` until the user has neither paused nor resumed during it.
async fn measure_without_pause(host: &dyn Host, phase: &Phase<'_>) -> Result<Timing> {
    loop {
        host.yield_now().await;
        let pause_change_count = host.count_pause_changes();
        let timing = (phase.measure_timing)().await?;
        if host.count_pause_changes() == pause_change_count {
            return Ok(timing);
        }
    }
}
