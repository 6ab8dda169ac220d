//! The state of a run in progress, and its access to the host.

use std::{cell::Cell, rc::Rc};

use unbraid_api::{
    ENGINE_VERSION,
    config::format_choice,
    device::{Adapter, Decision, Device, DeviceSelection, Estimates, decide_device},
    link::Link,
    protocol::RunEvent,
};
use unbraid_core::{Error, Result, progress::JobUpdate};

use crate::{
    host::Host,
    job::{Job, JobEvent},
    timing::{FoldWorkload, Phase, TimingCache, estimate_seconds},
};

/// The number of characters of a GPU error that the device's reason quotes.
const MAX_CAUSE_LENGTH: usize = 160;

pub struct RunContext<'a> {
    pub host: &'a dyn Host,
    /// Each stage writes the settings that it resolves into the link, including the device in use.
    pub link: Link,
    /// The link of a restored fit, which the run reports in place of `link`.
    pub restored_link: Option<String>,
    pub device_selection: DeviceSelection,
    /// Whether the run scores reference representations, which a fold of a cross-validation does not.
    pub needs_references: bool,
    pub timing_cache: Rc<TimingCache>,
    pub fold_workload: FoldWorkload,
}

impl<'a> RunContext<'a> {
    pub fn new(host: &'a dyn Host, link: Link) -> Self {
        Self {
            host,
            link,
            restored_link: None,
            device_selection: DeviceSelection::cpu(""),
            needs_references: true,
            timing_cache: Rc::default(),
            fold_workload: FoldWorkload::default(),
        }
    }

    pub fn format_link(&self) -> String {
        let mut link = self.link.clone();
        link.set("engine", ENGINE_VERSION);
        self.restored_link.clone().unwrap_or_else(|| link.canonicalize().to_string())
    }

    pub async fn start_stage(&self, stage_name: &str) {
        self.host.send_event(RunEvent::StageStarted(stage_name.into()));
        self.host.yield_now().await;
    }

    pub fn set_device(&mut self, selection: DeviceSelection) {
        self.link.set("device", format_choice(selection.device));
        self.host.send_event(RunEvent::DeviceSelected { link: self.format_link(), selection: selection.clone() });
        self.device_selection = selection;
    }

    /// Selects the device for the fit and its folds, whose work on a device `list_phases` returns. `max_tensor_length`
    /// is the number of values in the largest tensor of one model.
    pub async fn select_device<'b>(
        &mut self,
        requested_device: Option<Device>,
        max_tensor_length: usize,
        list_phases: &dyn Fn(Device) -> Vec<Phase<'b>>,
    ) {
        let adapter = match requested_device {
            Some(Device::Cpu) => Adapter::Unavailable(String::new()),
            _ => self.host.request_adapter().await,
        };
        let adapter_name = if let Adapter::Hardware(name) = &adapter { name } else { "" };
        let mut estimates = Estimates::default();
        let selection = loop {
            let device = match decide_device(requested_device, &adapter, max_tensor_length, estimates) {
                Decision::Selected(selection) => break selection,
                Decision::NeedsEstimate(device) => device,
            };
            let folds = self.fold_workload;
            let preparation_seconds = folds.count_rounds(device) as f64 * folds.preparation_seconds;
            match estimate_seconds(self.host, &self.timing_cache, adapter_name, device, list_phases(device)).await {
                Ok(seconds) if device == Device::Cpu => estimates.cpu_seconds = Some(preparation_seconds + seconds),
                Ok(seconds) => estimates.gpu_seconds = Some(preparation_seconds + seconds),
                // If the cause is in the data or the settings, the fit reports it.
                Err(error) => {
                    let reason = describe_gpu_failure(device, &error)
                        .unwrap_or_else(|| format!("because a timing failed ({})", shorten_cause(&error.to_string())));
                    break DeviceSelection::cpu(reason);
                }
            }
        };
        self.set_device(selection);
    }

    /// Runs jobs of `unit_count` units of work in total, and restarts them on the CPU if the GPU fails.
    pub async fn run_jobs(
        &mut self,
        unit_count: usize,
        create_jobs: impl Fn(Device) -> Vec<Job>,
        on_event: impl Fn(JobEvent),
    ) -> Result<()> {
        loop {
            let (host, device, completed_count) = (self.host, self.device_selection.device, Cell::new(0));
            let on_update = |update| match update {
                JobUpdate::Progress(increment) => {
                    completed_count.update(|count| count + increment);
                    host.send_event(RunEvent::Progress(completed_count.get() as f64 / unit_count as f64));
                }
                JobUpdate::Event(event) => on_event(event),
            };
            host.send_event(RunEvent::Progress(0.0));
            match host.run_jobs(create_jobs(device), device, &on_update).await {
                Err(error) if let Some(reason) = describe_gpu_failure(device, &error) => {
                    self.set_device(DeviceSelection::cpu(reason));
                }
                result => return result,
            }
        }
    }
}

/// Returns the reason to select the CPU, if `error` is a failure of `device` and that is the GPU.
fn describe_gpu_failure(device: Device, error: &Error) -> Option<String> {
    match (device, error) {
        (Device::Webgpu, Error::LoadFailed) => Some("because the GPU code could not be loaded".into()),
        (Device::Webgpu, Error::Device(cause) | Error::WorkerCrashed(cause)) => {
            Some(format!("because the GPU was lost or failed ({})", shorten_cause(cause)))
        }
        _ => None,
    }
}

fn shorten_cause(cause: &str) -> String {
    cause.lines().last().unwrap_or_default().chars().take(MAX_CAUSE_LENGTH).collect()
}
