//! The host's job limit and timer, and the message that names the device.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, executor::block_on};
use ndarray::Array2;
use unbraid_api::{
    device::{Device, DeviceSelection},
    link::Link,
};
use unbraid_core::training::{Objective, Schedule};
use unbraid_engine::{Host, job::Job};
use unbraid_nn::vae::{Architecture, TrainJob, VaeInputs};

use crate::{host::ThreadHost, messages::list_run_messages, support::run_engine, terminal::Terminal};

fn create_training_job(row_count: usize, hidden_width: usize) -> Job {
    let input_count = 10;
    Job::Train(TrainJob {
        objective: Objective::Capacity,
        architecture: Architecture {
            input_count,
            hidden_width,
            latent_count: 2,
            is_regularized: false,
            is_additive: false,
        },
        schedule: Schedule { step_count: 1, batch_size: 1, learning_rate: 1e-3, ramp_fraction: 1.0 },
        fit_rows: Arc::default(),
        inputs: Arc::new(VaeInputs::Components(Array2::zeros([row_count, input_count]))),
        targets: None,
        program_settings: None,
        models: vec![],
        timing_duration: None,
    })
}

#[test]
fn parallel_training_jobs_are_limited_by_their_weights_and_not_their_data() {
    let host = ThreadHost { thread_count: 1_024, terminal: &Terminal::new() };
    let count_parallel_jobs = |job| host.count_parallel_jobs(host.count_unshared_values(&job));
    assert_eq!(count_parallel_jobs(create_training_job(100_000, 8)), host.thread_count);
    assert!(count_parallel_jobs(create_training_job(1, 20_000)) < host.thread_count);
}

#[test]
fn timeout_expires_only_after_its_duration() {
    let host = ThreadHost { thread_count: 1, terminal: &Terminal::new() };
    let mut long_timeout = host.wait_for_timeout(Duration::from_secs(3_600));
    block_on(host.wait_for_timeout(Duration::from_millis(10)));
    assert_eq!(long_timeout.as_mut().now_or_never(), None);
}

#[test]
fn device_is_named_if_it_is_webgpu_or_differs_from_the_requested_one() {
    let mut result = run_engine("method=pca&subset=100&genes=20", &[]).unwrap();
    let cases: [(&str, Device, &[&str]); 4] = [
        ("", Device::Cpu, &[]),
        ("", Device::Webgpu, &["The run used WebGPU, because of a mock."]),
        ("device=webgpu", Device::Webgpu, &["The run used WebGPU, because of a mock."]),
        ("device=webgpu", Device::Cpu, &["warning: The run used the CPU, because of a mock."]),
    ];
    for (link, device, expected_messages) in cases {
        result.device_selection = DeviceSelection { device, reason: "because of a mock".into() };
        assert_eq!(Vec::from_iter(list_run_messages(&Link::parse(link), &[], &result)), expected_messages, "{link}");
    }
}
