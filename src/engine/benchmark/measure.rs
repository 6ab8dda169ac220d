//! Runs the timings of the benchmark: first all on the CPU, then those on WebGPU.

use std::{pin::pin, time::Duration};

use futures::future::{Either, select};
use unbraid_api::{
    device::{Adapter, Device},
    protocol::RunEvent,
};
use unbraid_core::Result;
use web_time::Instant;

use super::cases::{BenchmarkCase, CASES};
use crate::{host::Host, timing::TrainingShape};

const TIMING_DURATION: Duration = Duration::from_millis(700);
/// On a software adapter, the timings that are incomplete this long after the start of the benchmark are skipped.
const SOFTWARE_TIMEOUT: Duration = Duration::from_secs(55);
/// On a software adapter, a network is skipped if its step is predicted to take longer than this.
const MAX_SOFTWARE_STEP_MS: f64 = 3000.0;

/// The duration of one step of all models of a row.
#[derive(Clone, Debug, PartialEq)]
pub enum StepTime {
    Pending,
    Milliseconds(f64),
    /// There is no adapter.
    Unavailable,
    /// It would take too long on a software adapter.
    Skipped,
    /// The payload is the error message.
    Failed(String),
}

impl StepTime {
    pub fn get_ms(&self) -> Option<f64> {
        if let Self::Milliseconds(step_ms) = *self { Some(step_ms) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct BenchmarkRow {
    pub case: BenchmarkCase,
    pub cpu_time: StepTime,
    pub gpu_time: StepTime,
}

#[derive(Clone, Debug)]
pub struct Benchmark {
    pub adapter: Adapter,
    pub core_count: usize,
    pub rows: Vec<BenchmarkRow>,
}

/// Times every network on both devices of `host`, which receives a stage and its progress for each timing.
/// `on_update` receives the rows before each timing. A timing that fails does not stop the others.
pub async fn run_benchmark(host: &dyn Host, on_update: &dyn Fn(&Benchmark)) -> Benchmark {
    let (start_time, adapter) = (Instant::now(), host.request_adapter().await);
    let (devices, gpu_time): (&[_], _) = match adapter {
        Adapter::Unavailable(_) => (&[Device::Cpu], StepTime::Unavailable),
        Adapter::Hardware(_) | Adapter::Software(_) => (&[Device::Cpu, Device::Webgpu], StepTime::Pending),
    };
    let rows = CASES.map(|case| BenchmarkRow { case, cpu_time: StepTime::Pending, gpu_time: gpu_time.clone() }).into();
    let mut benchmark = Benchmark { adapter, core_count: host.core_count(), rows };
    let timing_count = devices.len() * CASES.len();
    for timing_index in 0..timing_count {
        let (device, row_index) = (devices[timing_index / CASES.len()], timing_index % CASES.len());
        let (case, device_name) = (CASES[row_index], if device == Device::Cpu { "the CPU" } else { "WebGPU" });
        on_update(&benchmark);
        host.send_event(RunEvent::StageStarted(format!("Timing {} on {device_name}", case.name)));
        host.send_event(RunEvent::Progress(timing_index as f64 / timing_count as f64));
        host.yield_now().await;
        let step_time = if device == Device::Webgpu && matches!(benchmark.adapter, Adapter::Software(_)) {
            let timeout = SOFTWARE_TIMEOUT.saturating_sub(start_time.elapsed());
            measure_software_step(host, &benchmark, row_index, timeout).await
        } else {
            measure_step(host, case, device).await
        };
        let row = &mut benchmark.rows[row_index];
        *if device == Device::Cpu { &mut row.cpu_time } else { &mut row.gpu_time } = step_time;
    }
    benchmark
}

async fn measure_step(host: &dyn Host, case: BenchmarkCase, device: Device) -> StepTime {
    let step_ms: Result<f64> = async {
        let template = case.create_job()?;
        let shape = TrainingShape::new(host, &template, device, case.model_count);
        let round_count = case.model_count.div_ceil(shape.model_count);
        Ok(round_count as f64 * shape.measure_timing(host, TIMING_DURATION).await?.step_ms)
    }
    .await;
    step_ms.map_or_else(|error| StepTime::Failed(error.to_string()), StepTime::Milliseconds)
}

async fn measure_software_step(
    host: &dyn Host,
    benchmark: &Benchmark,
    row_index: usize,
    timeout: Duration,
) -> StepTime {
    let row = &benchmark.rows[row_index];
    // A software adapter runs on the CPU, so its slowdown on the previous network predicts that on this one.
    let compute_slowdown = |row: &BenchmarkRow| Some(row.gpu_time.get_ms()? / row.cpu_time.get_ms()?);
    let slowdown = benchmark.rows.iter().rev().find_map(compute_slowdown).unwrap_or_default();
    let parallel_count = row.case.model_count.min(benchmark.core_count);
    let predicted_ms = slowdown * row.cpu_time.get_ms().unwrap_or_default() * parallel_count as f64;
    if timeout.is_zero() || predicted_ms > MAX_SOFTWARE_STEP_MS {
        return StepTime::Skipped;
    }
    match select(pin!(measure_step(host, row.case, Device::Webgpu)), host.wait_for_timeout(timeout)).await {
        Either::Left((step_time, _)) => step_time,
        Either::Right(_) => StepTime::Skipped,
    }
}
