//! Selects the device that a job runs on.

use serde::{Deserialize, Serialize};
use unbraid_core::text::format_duration;

/// The number of `f32` values in 128 MiB, the largest binding that WebGPU guarantees.
pub const MAX_BINDING_LENGTH: usize = 32 << 20;
/// A job that the CPU ends within this time stays there, because only a CPU run has the same bits in every browser.
const MAX_PREFERRED_CPU_SECONDS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    Cpu,
    Webgpu,
}

/// The host's WebGPU adapter.
#[derive(Clone, Debug)]
pub enum Adapter {
    /// The payload is the name: the vendor, architecture, device and description, as far as the host discloses them.
    Hardware(String),
    /// An emulation on the CPU. The payload is the name.
    Software(String),
    /// The payload is the reason, as a clause that continues "because".
    Unavailable(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceSelection {
    pub device: Device,
    /// A clause that continues "It ran on this device".
    pub reason: String,
}

impl DeviceSelection {
    pub fn cpu(reason: impl Into<String>) -> Self {
        Self { device: Device::Cpu, reason: reason.into() }
    }

    fn gpu(reason: impl Into<String>) -> Self {
        Self { device: Device::Webgpu, reason: reason.into() }
    }
}

/// The duration of a job on each device that has been timed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimates {
    pub cpu_seconds: Option<f64>,
    pub gpu_seconds: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Selected(DeviceSelection),
    NeedsEstimate(Device),
}

/// Selects `requested_device` if it can run the job, or the faster device if it is `None`. `max_tensor_length` is the
/// number of values in the largest tensor of one model. An estimate is requested only if the selection depends on it.
pub fn decide_device(
    requested_device: Option<Device>,
    adapter: &Adapter,
    max_tensor_length: usize,
    estimates: Estimates,
) -> Decision {
    Decision::Selected(match (requested_device, adapter) {
        (Some(Device::Cpu), _) => DeviceSelection::cpu("as the settings ask"),
        (_, Adapter::Unavailable(reason)) => DeviceSelection::cpu(format!("because {reason}")),
        _ if max_tensor_length > MAX_BINDING_LENGTH => {
            DeviceSelection::cpu("because a tensor is larger than WebGPU guarantees to hold")
        }
        (Some(Device::Webgpu), Adapter::Hardware(_)) => DeviceSelection::gpu("as the settings ask"),
        (Some(Device::Webgpu), Adapter::Software(_)) => {
            DeviceSelection::gpu("as the settings ask, on a slow software adapter")
        }
        (None, Adapter::Software(_)) => DeviceSelection::cpu("because the WebGPU adapter is software, which is slower"),
        (None, Adapter::Hardware(_)) => return compare_estimates(estimates),
    })
}

fn compare_estimates(Estimates { cpu_seconds, gpu_seconds }: Estimates) -> Decision {
    let Some(cpu_seconds) = cpu_seconds else { return Decision::NeedsEstimate(Device::Cpu) };
    let format_estimate = |seconds: f64| format_duration(seconds.max(0.1));
    let cpu_text = format_estimate(cpu_seconds);
    if cpu_seconds <= MAX_PREFERRED_CPU_SECONDS {
        let reason = format!("because a timing predicts only {cpu_text}, and a CPU run is exactly repeatable");
        return Decision::Selected(DeviceSelection::cpu(reason));
    }
    let Some(gpu_seconds) = gpu_seconds else { return Decision::NeedsEstimate(Device::Webgpu) };
    let reason =
        format!("because a timing predicts {cpu_text} on the CPU and {} on WebGPU", format_estimate(gpu_seconds));
    let device = if gpu_seconds < cpu_seconds { Device::Webgpu } else { Device::Cpu };
    Decision::Selected(DeviceSelection { device, reason })
}
