//! `device=auto` decides from cached timings of both devices.

use std::time::Duration;

use futures::executor::block_on;
use serde_json::{Value, json};
use unbraid_api::{
    device::{
        Adapter, Decision,
        Device::{Cpu, Webgpu},
        DeviceSelection, Estimates, MAX_BINDING_LENGTH, decide_device,
    },
    protocol::RunEvent,
};
use unbraid_core::{Error, training::Objective};
use unbraid_engine::{Engine, Host, LocalHost, RunInput, RunResult};

use crate::{fixtures::create_immune_files, timing_host::TimingHost};

/// With 10 steps, a step of 200 ms makes a run of 2 s.
const SETTINGS: &str = "steps=10&hidden=8&batch=16&pcs=6&latents=2";
const DPCA_SETTINGS: &str = "data=memory&window=0,3&components=3&shuffles=2&splits=2";

fn run_on_host(engine: &mut Engine, host: &dyn Host, settings: &str) -> RunResult {
    let link = format!("{SETTINGS}&{settings}");
    block_on(engine.run(host, RunInput { link: &link, files: &create_immune_files(), file_set_id: 1 })).unwrap()
}

fn select_on_host(host: &TimingHost, settings: &str) -> DeviceSelection {
    run_on_host(&mut Engine::default(), host, settings).device_selection
}

fn run_dpca(engine: &mut Engine, host: &dyn Host) -> RunResult {
    block_on(engine.run(host, RunInput { link: DPCA_SETTINGS, files: &[], file_set_id: 0 })).unwrap()
}

#[test]
fn decision_requests_only_the_estimates_that_it_depends_on() {
    let decide = |cpu_seconds, gpu_seconds| {
        let estimates = Estimates { cpu_seconds, gpu_seconds };
        match decide_device(None, &Adapter::Hardware("gpu".into()), MAX_BINDING_LENGTH, estimates) {
            Decision::Selected(selection) => Ok(selection.device),
            Decision::NeedsEstimate(device) => Err(device),
        }
    };
    assert_eq!(decide(None, None), Err(Cpu));
    assert_eq!(decide(Some(2.0), None), Ok(Cpu));
    assert_eq!(decide(Some(2.0), Some(0.1)), Ok(Cpu));
    assert_eq!(decide(Some(2.1), None), Err(Webgpu));
    assert_eq!(decide(Some(2.1), Some(2.0)), Ok(Webgpu));
    assert_eq!(decide(Some(60.0), Some(60.0)), Ok(Cpu));
}

#[test]
fn decision_needs_no_estimate_without_a_choice() {
    let (hardware, software) = (Adapter::Hardware("gpu".into()), Adapter::Software("emulator".into()));
    let unavailable = Adapter::Unavailable("there is none".into());
    for (requested_device, adapter, max_tensor_length, expected_device, expected_text) in [
        (Some(Cpu), &hardware, 1, Cpu, "settings"),
        (Some(Webgpu), &hardware, 1, Webgpu, "settings"),
        (Some(Webgpu), &software, 1, Webgpu, "software"),
        (Some(Webgpu), &unavailable, 1, Cpu, "there is none"),
        (Some(Webgpu), &hardware, MAX_BINDING_LENGTH + 1, Cpu, "larger"),
        (None, &hardware, MAX_BINDING_LENGTH + 1, Cpu, "larger"),
        (None, &software, 1, Cpu, "software"),
        (None, &unavailable, 1, Cpu, "there is none"),
    ] {
        let decision = decide_device(requested_device, adapter, max_tensor_length, Estimates::default());
        let Decision::Selected(DeviceSelection { device, reason }) = &decision else { panic!("{decision:?}") };
        assert!(*device == expected_device && reason.contains(expected_text), "{adapter:?}: {decision:?}");
    }
}

#[test]
fn nothing_is_timed_without_a_hardware_adapter_or_with_a_requested_device() {
    for (adapter, settings, expected_device) in [
        (Adapter::Software("emulator".into()), "", Cpu),
        (Adapter::Unavailable("there is none".into()), "", Cpu),
        (Adapter::Hardware("gpu".into()), "device=cpu", Cpu),
        (Adapter::Hardware("gpu".into()), "device=webgpu", Webgpu),
    ] {
        let host = TimingHost { adapter, ..TimingHost::new(1e3, 1.0) };
        assert_eq!(select_on_host(&host, settings).device, expected_device, "{settings}");
        assert_eq!((host.take_timed_devices(), host.get_cache_json()), (vec![], None));
    }
}

#[test]
fn gpu_is_timed_only_if_the_cpu_with_its_cores_needs_over_two_seconds() {
    let host = TimingHost::new(150.0, 10.0);
    let selection = select_on_host(&host, "seed=1,2,3,4");
    assert!(selection.device == Cpu && selection.reason.contains("1.5 s"), "{selection:?}");
    assert_eq!(host.take_timed_devices(), [Cpu]);
    assert!(!host.job_devices.take().contains(&Webgpu));

    // The fifth model needs a second round on four cores.
    let selection = select_on_host(&host, "seed=1,2,3,4,5");
    assert_eq!(selection.device, Webgpu);
    assert_eq!(selection.reason, "because a timing predicts 3 s on the CPU and 0.1 s on WebGPU");
    assert_eq!(host.take_timed_devices(), [Cpu, Webgpu]);
    assert!(host.job_devices.take().contains(&Webgpu));

    let selection = select_on_host(&TimingHost::new(300.0, 450.0), "");
    assert_eq!(selection, DeviceSelection::cpu("because a timing predicts 3 s on the CPU and 4.5 s on WebGPU"));
}

#[test]
fn timing_jobs_have_the_shape_of_the_run_and_a_sample_of_its_rows() {
    let host = TimingHost::new(1e3, 1.0);
    let link = "data=immune&method=dhsic-vae&preset=paper&pcs=0&hidden=8&batch=16&steps=2&seed=1,2,3,4,5,6";
    let result = block_on(Engine::default().run(&host, RunInput { link, files: &[], file_set_id: 0 })).unwrap();
    let matrix = &result.stage.data.dataset.matrix;
    let mut model_counts = Vec::new();
    for (device, jobs) in host.timings.take() {
        model_counts.push((device, jobs.iter().map(|job| job.models.len()).collect::<Vec<_>>()));
        let (job, (row_count, input_count)) = (&jobs[0], jobs[0].inputs.dim());
        assert!(job.objective != Objective::Capacity && job.architecture.is_regularized);
        assert_eq!([job.architecture.hidden_width, job.schedule.batch_size], [8, 16]);
        assert_eq!([job.architecture.input_count, input_count], [matrix.column_count(); 2]);
        assert!((16..matrix.row_count()).contains(&row_count), "{row_count} of {} rows", matrix.row_count());
        assert!(job.inputs.stored_value_count() < row_count * input_count, "the sample is sparse");
    }
    assert_eq!(model_counts, [(Cpu, vec![1; 4]), (Webgpu, vec![6])]);
}

#[test]
fn only_another_shape_or_adapter_is_timed_again() {
    let (mut engine, host) = (Engine::default(), TimingHost::new(1e3, 1.0));
    run_on_host(&mut engine, &host, "");
    assert_eq!(host.take_timed_devices(), [Cpu, Webgpu]);
    for (settings, expected_device) in [("beta=7", Webgpu), ("seed=9&rate=0.01", Webgpu), ("steps=2", Cpu)] {
        assert_eq!(run_on_host(&mut engine, &host, settings).device_selection.device, expected_device, "{settings}");
        assert_eq!(host.take_timed_devices(), [], "{settings}");
    }
    for settings in ["hidden=9", "batch=17", "pcs=7", "latents=3", "method=tc-vae", "seed=1,2"] {
        run_on_host(&mut engine, &host, settings);
        assert_eq!(host.take_timed_devices(), [Cpu, Webgpu], "{settings}");
    }
    let other_host = TimingHost { adapter: Adapter::Hardware("acme gpu-2".into()), ..TimingHost::new(1e3, 2e3) };
    assert_eq!(run_on_host(&mut engine, &other_host, "").device_selection.device, Cpu);
}

#[test]
fn stored_cache_is_used_unless_it_is_expired_or_corrupt() {
    let host = TimingHost::new(1e3, 1.0);
    select_on_host(&host, "");
    let json = host.get_cache_json().unwrap();
    let list_timed_devices = |json: &str| {
        let (mut engine, host) = (Engine::default(), TimingHost::new(1e3, 1.0));
        engine.import_timings(json);
        assert_eq!(run_on_host(&mut engine, &host, "").device_selection.device, Webgpu);
        host.take_timed_devices()
    };
    let edit_entries = |pointer: &str, edit_number: fn(i64) -> i64| {
        let mut entries: Vec<Value> = serde_json::from_str(&json).unwrap();
        for number in entries.iter_mut().map(|entry| entry.pointer_mut(pointer).unwrap()) {
            *number = edit_number(number.as_f64().unwrap() as i64).into();
        }
        serde_json::to_string(&entries).unwrap()
    };
    assert_eq!(list_timed_devices(&edit_entries("/unix_seconds", |seconds| seconds - 23 * 3600)), []);
    for invalid_json in [
        edit_entries("/unix_seconds", |seconds| seconds - 25 * 3600),
        edit_entries("/unix_seconds", |seconds| seconds + 3600),
        edit_entries("/timing/step_ms", |_| -1),
        json[..json.len() / 2].into(),
        "[1]".into(),
    ] {
        assert_eq!(list_timed_devices(&invalid_json), [Cpu, Webgpu], "{invalid_json}");
    }
}

#[test]
fn cache_is_bounded_and_keeps_the_newest_entries() {
    let (mut engine, host) = (Engine::default(), TimingHost::new(1.0, 1.0));
    let unix_seconds = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - 60;
    let timing = json!({ "setup_ms": 1, "step_ms": 1 });
    let create_entry =
        |index: usize| json!({ "key": index.to_string(), "timing": timing, "unix_seconds": unix_seconds });
    engine.import_timings(&Value::from_iter((0..1000).map(create_entry)).to_string());
    run_on_host(&mut engine, &host, "");
    let entries: Vec<Value> = serde_json::from_str(&host.get_cache_json().unwrap()).unwrap();
    assert_eq!(entries.len(), 64);
    assert!(entries[0]["key"].as_str().unwrap().starts_with("acme gpu-1"));
}

#[test]
fn paused_timing_is_repeated() {
    let host = TimingHost { remaining_pause_count: 3.into(), ..TimingHost::new(100.0, 1.0) };
    let selection = select_on_host(&host, "");
    assert!(selection.device == Cpu && selection.reason.contains("only 1 s"), "{selection:?}");
    let entries: Vec<Value> = serde_json::from_str(&host.get_cache_json().unwrap()).unwrap();
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| &entry["timing"]["step_ms"])), [100.0]);
}

#[test]
fn gpu_failure_during_the_timing_selects_the_cpu_and_is_not_cached() {
    let mut engine = Engine::default();
    for (error, expected_text) in [
        (Error::Device("out of memory".into()), "failed (out of memory)"),
        (Error::WorkerCrashed("the device was lost".into()), "failed (the device was lost)"),
        (Error::LoadFailed, "could not be loaded"),
        (Error::Data("no result".into()), "a timing failed (no result)"),
    ] {
        let host = TimingHost { gpu_error: Some(error), ..TimingHost::new(1e3, 1.0) };
        let selection = run_on_host(&mut engine, &host, "").device_selection;
        assert!(selection.device == Cpu && selection.reason.contains(expected_text), "{selection:?}");
    }
    assert_eq!(run_on_host(&mut engine, &TimingHost::new(1e3, 1.0), "").device_selection.device, Webgpu);
}

#[test]
fn estimate_includes_the_folds_of_a_cross_validation() {
    let settings = "hold.condition=stim&from.condition=ctrl&cross-validate=cell_type";
    // Six folds follow the main run: in two rounds on four cores, and one at a time on the GPU.
    for (gpu_step_ms, expected_device, expected_text) in
        [(6e4, Webgpu, "90 min on the CPU and 70 min on"), (9e4, Cpu, "90 min on the CPU and 105 min on")]
    {
        let selection = select_on_host(&TimingHost::new(18e4, gpu_step_ms), settings);
        assert!(selection.device == expected_device && selection.reason.contains(expected_text), "{selection:?}");
    }
}

#[test]
fn dpca_decides_from_a_timing_of_its_refits() {
    let cpu_result = run_dpca(&mut Engine::default(), &LocalHost);
    let (mut engine, host) = (
        Engine::default(),
        TimingHost { core_count: 1, cpu_refit_delay: Duration::from_millis(300), ..TimingHost::new(0.0, 0.0) },
    );
    // With the delay, the timing predicts over 2 s on the CPU. The simulated GPU has the arithmetic of the CPU.
    let result = run_dpca(&mut engine, &host);
    assert!(result.device_selection.reason.contains("on WebGPU"), "{:?}", result.device_selection);
    assert_eq!(result.fingerprint, cpu_result.fingerprint);
    let entries: Vec<Value> = serde_json::from_str(&host.get_cache_json().unwrap()).unwrap();
    assert_eq!(entries.len(), 4, "the search and the test on each device");

    let host = TimingHost { core_count: 1, ..TimingHost::new(0.0, 0.0) };
    assert_eq!(run_dpca(&mut engine, &host).device_selection, result.device_selection);
    assert_eq!(host.get_cache_json(), None);
}

#[test]
fn real_timing_changes_no_result_and_emits_no_checkpoint() {
    for settings in ["", "method=additive-vae", "method=dhsic-vae&preset=paper&pcs=0", "covariate=condition"] {
        let [(timed_result, timed_host), (result, host)] = ["auto", "cpu"].map(|device| {
            let host = TimingHost { is_timing_real: true, ..TimingHost::new(0.0, 0.0) };
            (run_on_host(&mut Engine::default(), &host, &format!("{settings}&device={device}")), host)
        });
        assert!(timed_result.device_selection.reason.contains("predicts"), "{:?}", timed_result.device_selection);
        assert_eq!(timed_result.fingerprint, result.fingerprint, "{settings}");
        let count_checkpoints = |host: TimingHost| {
            host.events.take().iter().filter(|event| matches!(event, RunEvent::Checkpoint { .. })).count()
        };
        assert_eq!(count_checkpoints(timed_host), count_checkpoints(host), "{settings}");
    }
}
