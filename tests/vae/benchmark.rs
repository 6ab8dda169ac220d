//! The benchmark's rows and its Markdown.

use std::cell::Cell;

use futures::executor::block_on;
use itertools::Itertools;
use unbraid_api::device::{Adapter, Device};
use unbraid_core::Error;
use unbraid_engine::benchmark::{StepTime, run_benchmark};

use crate::timing_host::TimingHost;

fn format_benchmark(host: &TimingHost) -> String {
    block_on(run_benchmark(host, &|_| ())).format_markdown("Test Browser 1")
}

#[test]
fn markdown_has_both_times_their_ratio_and_the_environment() {
    let markdown = format_benchmark(&TimingHost::new(2.0, 0.25));
    let expected_lines = [
        "| Network | CPU, ms per step | WebGPU, ms per step | CPU ÷ WebGPU | Inputs | Hidden units | Batch |",
        "|---|---:|---:|---:|---:|---:|---:|",
        "| quick | 2 | 0.25 | 8 | 50 | 64 | 128 |",
        "| genes | 2 | 0.25 | 8 | 2,000 | 128 | 128 |",
        "| paper | 2 | 0.25 | 8 | 14,053 | 800 | 32 |",
        // Four cores train 64 models in 16 rounds.
        "| 64 quick models | 32 | 0.25 | 128 | 50 | 64 | 128 |",
        "",
        "- Adapter: acme gpu-1 (hardware)",
        "- Platform: Test Browser 1",
        "- CPU cores in use: 4",
        concat!("- Version: Unbraid ", env!("CARGO_PKG_VERSION")),
    ];
    assert_eq!(markdown.lines().take(expected_lines.len()).collect_vec(), expected_lines);
}

#[test]
fn gene_inputs_are_sparse_and_the_gpu_trains_all_models_in_one_job() {
    let (host, update_count) = (TimingHost::new(2.0, 0.25), Cell::new(0));
    block_on(run_benchmark(&host, &|_| update_count.update(|count| count + 1)));
    assert_eq!(update_count.get(), 8);
    let gpu_timings = host.timings.take().into_iter().filter(|(device, _)| *device == Device::Webgpu);
    let shapes = gpu_timings.flat_map(|(_, jobs)| jobs).map(|job| {
        let (row_count, input_count) = job.inputs.dim();
        let density = job.inputs.stored_value_count() as f64 / (row_count * input_count) as f64;
        (job.models.len(), input_count, (100.0 * density).round())
    });
    assert_eq!(shapes.collect_vec(), [(1, 50, 100.0), (1, 2000, 10.0), (1, 14_053, 10.0), (64, 50, 100.0)]);
}

#[test]
fn only_the_cpu_is_timed_without_an_adapter() {
    let host = TimingHost { adapter: Adapter::Unavailable("there is no driver".into()), ..TimingHost::new(2.0, 1.0) };
    let markdown = format_benchmark(&host);
    assert!(
        markdown.contains("| paper | 2 | – | – |") && markdown.contains("because there is no driver"),
        "{markdown}"
    );
    assert_eq!(host.take_timed_devices(), [Device::Cpu]);
}

#[test]
fn software_adapter_skips_a_timing_that_is_predicted_to_be_long_or_times_out() {
    let create_host = || TimingHost { adapter: Adapter::Software("emulator".into()), ..TimingHost::new(1.0, 100.0) };
    let benchmark = block_on(run_benchmark(&create_host(), &|_| ()));
    let gpu_times = benchmark.rows.iter().map(|row| row.gpu_time.clone()).collect_vec();
    assert_eq!(gpu_times[..3], vec![StepTime::Milliseconds(100.0); 3]);
    assert_eq!(gpu_times[3], StepTime::Skipped, "64 models would need 6.4 s for a step");

    let markdown = format_benchmark(&TimingHost { is_gpu_blocked: true, ..create_host() });
    assert_eq!(markdown.matches("| skipped |").count(), 4, "{markdown}");
    assert!(markdown.contains("emulator (software") && markdown.contains("would take too long"), "{markdown}");
}

#[test]
fn gpu_failure_keeps_the_cpu_times_and_names_the_cause_once() {
    let host = TimingHost { gpu_error: Some(Error::Device("out of\nmemory".into())), ..TimingHost::new(2.0, 1.0) };
    let markdown = format_benchmark(&host);
    assert!(markdown.contains("| paper | 2 | failed | – |"), "{markdown}");
    assert_eq!(markdown.matches("out of memory").count(), 1, "{markdown}");
}
