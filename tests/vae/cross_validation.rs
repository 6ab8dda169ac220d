//! `cross-validate` holds out each level of a factor in turn.

use std::cell::{Cell, RefCell};

use futures::{FutureExt, executor::block_on, future::LocalBoxFuture};
use itertools::Itertools;
use serde_json::Value;
use unbraid_api::{
    device::{Adapter, Device},
    factor::Factor,
    link::Link,
    protocol::{ExportKind, RunEvent},
};
use unbraid_core::{Result, progress::JobUpdate};
use unbraid_data::Dataset;
use unbraid_engine::{
    Engine, Host, LocalHost, RunInput, RunResult,
    job::{Job, JobEvent},
};
use unbraid_formats::File;
use unbraid_math::rng::{Rng, RngStream};

use crate::{
    fixtures::{create_files, create_immune_files, has_labels, run_immune_subset, simulate_immune_subset},
    leakage::replace_rows_with_noise,
    support::{get_field, get_number, get_numbers, get_string, parse_report, run_engine, run_link},
};

const TASK: &str = "hold.condition=stim&from.condition=ctrl";
const CROSS_VALIDATION: &str = "hold.condition=stim&from.condition=ctrl&cross-validate=cell_type";
const CELL_TYPES: [&str; 7] = ["B", "Cytotoxic T", "Dendritic", "Monocyte", "NK", "Naive T", "Patrolling monocyte"];
/// The 0.975 quantile of Student's t distribution with 6 degrees of freedom.
const T_QUANTILE: f64 = 2.446_911_851;

/// Records its events. As a worker pool does, it serializes the jobs and completes them in another order.
#[derive(Default)]
struct MockHost {
    events: RefCell<Vec<RunEvent>>,
    fold_job_count: Cell<usize>,
    gpu_job_count: Cell<usize>,
}

impl Host for MockHost {
    fn send_event(&self, event: RunEvent) {
        self.events.borrow_mut().push(event);
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.yield_now()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.wait_for_test_stop()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        async { Adapter::Software("mock".into()) }.boxed_local()
    }

    fn core_count(&self) -> usize {
        4
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        self.fold_job_count.update(|count| count + jobs.iter().filter(|job| matches!(job, Job::Fold(_))).count());
        self.gpu_job_count.update(|count| count + if device == Device::Webgpu { jobs.len() } else { 0 });
        let copy_job = |job| serde_json::from_slice(&serde_json::to_vec(job).unwrap()).unwrap();
        LocalHost.run_jobs(jobs.iter().rev().map(copy_job).collect(), device, on_update)
    }
}

fn run_on_mock_host(engine: &mut Engine, link: &str, files: &[File]) -> (RunResult, MockHost) {
    let host = MockHost::default();
    (block_on(engine.run(&host, RunInput { link, files, file_set_id: 0 })).unwrap(), host)
}

fn list_levels(report: &Value) -> Vec<&str> {
    get_field(report, "/cross_validation").as_object().unwrap().keys().map(String::as_str).sorted().collect()
}

/// Keeps only the first `row_count` stimulated cells of `cell_type`.
fn truncate_target(dataset: &Dataset, cell_type: &str, row_count: usize) -> Dataset {
    let (target_rows, other_rows): (Vec<_>, Vec<_>) =
        (0..dataset.matrix.row_count()).partition(|&row| has_labels(dataset, row, &[cell_type, "stim"]));
    dataset.select_rows(&[&other_rows, &target_rows[..row_count]].concat())
}

#[track_caller]
fn assert_folds_equal_separate_runs(report: &Value, settings: &str, files: &[File]) {
    for level in list_levels(report) {
        let separate_report = run_link(&format!("{TASK}&hold.cell_type={level}&{settings}"), files).unwrap();
        let fold = get_field(report, &format!("/cross_validation/{level}"));
        assert!(fold == get_field(&separate_report, "/models/0/prediction"), "{settings}: the fold of {level} differs");
    }
}

#[track_caller]
fn assert_three_folds_equal_separate_runs(settings: &str) {
    let files = create_immune_files();
    let settings = format!("keep.cell_type=B&keep.cell_type=Monocyte&keep.cell_type=NK&{settings}");
    let report = run_link(&format!("{CROSS_VALIDATION}&{settings}"), &files).unwrap();
    assert_eq!(list_levels(&report), ["B", "Monocyte", "NK"], "{settings}");
    assert_folds_equal_separate_runs(&report, &settings, &files);
}

#[test]
fn folds_equal_separate_runs_for_every_method_family() {
    for settings in [
        "steps=30&seed=3,4&beta=1,2",
        "method=additive-vae&steps=20&latents=4&restarts=2&genes=60",
        "method=pca",
        "method=dpca",
    ] {
        assert_three_folds_equal_separate_runs(settings);
    }
}

#[test]
fn nmf_folds_equal_separate_runs() {
    assert_three_folds_equal_separate_runs("method=nmf&latents=4");
}

#[test]
fn folds_with_a_covariate_equal_separate_runs() {
    let (mut dataset, mut rng) = (simulate_immune_subset(), Rng::new(RngStream::Simulation, 1, 0));
    let batch_codes = (0..dataset.matrix.row_count()).map(|_| Some(rng.sample_index(2)));
    dataset.columns.push(Factor::new("batch", vec!["b1".into(), "b2".into()], batch_codes));
    let files = create_files(&dataset);
    let settings = "keep.cell_type=B&keep.cell_type=Monocyte&keep.cell_type=NK&factor=cell_type&factor=condition\
                    &method=additive-vae&steps=20&latents=4&covariate=batch";
    let report = run_link(&format!("{CROSS_VALIDATION}&{settings}"), &files).unwrap();
    assert_eq!(list_levels(&report), ["B", "Monocyte", "NK"]);
    assert_folds_equal_separate_runs(&report, settings, &files);
}

/// The noise changes the value scale that every run infers, except the fold that holds it out.
#[test]
fn fold_does_not_depend_on_its_target_and_link_reproduces_all_folds() {
    let link = format!("{CROSS_VALIDATION}&hold.cell_type=NK&steps=30");
    let noisy_files = create_files(&replace_rows_with_noise(simulate_immune_subset(), &["B", "stim"]));
    let (report, noisy_result) = (run_immune_subset(&link), run_engine(&link, &noisy_files).unwrap());
    let noisy_report = parse_report(&noisy_result);
    for method in ["mean-shift", "recommended", "latent-shift"] {
        let [entry, noisy_entry] =
            [&report, &noisy_report].map(|report| get_field(report, &format!("/cross_validation/B/{method}")));
        assert!(get_field(entry, "/mean") == get_field(noisy_entry, "/mean"), "{method} depends on the target");
        assert_ne!(get_number(entry, "/mse_deg"), get_number(noisy_entry, "/mse_deg"));
    }
    assert_eq!(Link::parse(get_string(&report, "/link")).get("values"), Some("counts"));
    assert_eq!(Link::parse(&noisy_result.link).get("values"), None);
    assert_eq!(run_engine(&noisy_result.link, &noisy_files).unwrap().fingerprint, noisy_result.fingerprint);
    let archive = File::new("x.unbraid", noisy_result.export_file(ExportKind::Archive).unwrap());
    assert!(run_engine("", &[archive]).unwrap().is_restored);
}

#[test]
fn main_run_is_the_fold_that_its_link_names() {
    let report = run_immune_subset(&format!("{CROSS_VALIDATION}&steps=30&seed=1,2"));
    let mut link = Link::parse(get_string(&report, "/link"));
    assert!(CELL_TYPES.contains(&link.get("hold.cell_type").unwrap()), "{link}");
    assert_eq!(get_field(&run_immune_subset(&link.to_string()), "/fingerprint"), get_field(&report, "/fingerprint"));
    let methods_text = get_string(&report, "/methods");
    assert!(methods_text.contains("cross-validated over 7 levels of cell_type"), "{methods_text}");
    assert!(methods_text.contains("the settings of the first model of the sweep"), "{methods_text}");

    link.remove_keys(&["cross-validate"]);
    let plain_report = run_immune_subset(&link.to_string());
    for pointer in ["/split", "/references", "/models/0/latent", "/models/0/prediction", "/models/1/scores"] {
        assert!(get_field(&plain_report, pointer) == get_field(&report, pointer), "{pointer}");
    }
    assert_ne!(get_field(&plain_report, "/fingerprint"), get_field(&report, "/fingerprint"));
    assert!(plain_report.get("cross_validation").is_none());
}

#[test]
fn folds_send_only_progress_and_do_not_depend_on_the_host() {
    let (link, files) = (format!("{CROSS_VALIDATION}&steps=30"), create_immune_files());
    let (result, host) = run_on_mock_host(&mut Engine::default(), &link, &files);
    assert_eq!(host.fold_job_count.get(), CELL_TYPES.len() - 1);
    assert_eq!(result.fingerprint, run_engine(&link, &files).unwrap().fingerprint);

    let is_first_event =
        |event: &_| matches!(event, RunEvent::StageStarted(name) if name == "Cross-validating: 2 of 7");
    let (mut fractions, mut stage_names) = (Vec::new(), Vec::new());
    for event in host.events.take().into_iter().skip_while(|event| !is_first_event(event)).skip(1) {
        match event {
            RunEvent::Progress(fraction) => fractions.push(fraction),
            RunEvent::StageRenamed(name) => stage_names.push(name),
            event => panic!("a fold sent {event:?}"),
        }
    }
    assert!(fractions.is_sorted() && fractions.last() == Some(&1.0), "{fractions:?}");
    stage_names.dedup();
    assert_eq!(stage_names, (3..=7).map(|number| format!("Cross-validating: {number} of 7")).collect_vec());
}

/// The mock host runs the GPU's jobs on the CPU, so the results are equal.
#[test]
fn folds_train_on_the_device_of_the_main_run() {
    let (link, files) = (format!("{CROSS_VALIDATION}&steps=30"), create_immune_files());
    let (result, host) = run_on_mock_host(&mut Engine::default(), &format!("{link}&device=webgpu"), &files);
    assert_eq!([host.gpu_job_count.get(), host.fold_job_count.get()], [CELL_TYPES.len(), 0]);
    assert_eq!(result.fingerprint, run_engine(&link, &files).unwrap().fingerprint);
}

#[test]
fn folds_are_reused_only_if_their_settings_are_unchanged() {
    let (mut engine, files) = (Engine::default(), create_immune_files());
    let (result, _) = run_on_mock_host(&mut engine, &format!("{CROSS_VALIDATION}&hold.cell_type=B&steps=30"), &files);
    let edited_link = result.link.replace("hold.cell_type=B", "hold.cell_type=NK");
    let (edited_result, host) = run_on_mock_host(&mut engine, &edited_link, &files);
    assert_eq!(host.fold_job_count.get(), 0);
    assert_eq!(edited_result.fingerprint, run_engine(&edited_link, &files).unwrap().fingerprint);
    let (_, host) = run_on_mock_host(&mut engine, &edited_link.replace("steps=30", "steps=31"), &files);
    assert_eq!(host.fold_job_count.get(), CELL_TYPES.len() - 1);
}

#[test]
fn saved_run_restores_its_folds() {
    for settings in ["steps=30", "method=pca"] {
        let result = run_engine(&format!("{CROSS_VALIDATION}&{settings}"), &create_immune_files()).unwrap();
        let archive = File::new("x.unbraid", result.export_file(ExportKind::Archive).unwrap());
        let (restored_result, host) = run_on_mock_host(&mut Engine::default(), "", &[archive]);
        assert!(restored_result.is_restored && host.fold_job_count.get() == 0, "{settings}");
        let [report, restored_report] = [&result, &restored_result].map(parse_report);
        for pointer in ["/link", "/fingerprint", "/methods", "/cross_validation", "/cross_validation_summary"] {
            assert!(get_field(&report, pointer) == get_field(&restored_report, pointer), "{settings}: {pointer}");
        }
    }
}

#[test]
fn unmeasured_combination_gets_the_accuracy_of_the_other_levels() {
    let files = create_files(&truncate_target(&truncate_target(&simulate_immune_subset(), "B", 0), "NK", 3));
    let suggest_factor = |settings: &str| {
        let result = run_engine(&format!("{TASK}&method=pca&{settings}"), &files).unwrap();
        result.suggested_cross_validation_factor
    };
    assert_eq!(suggest_factor("hold.cell_type=B").as_deref(), Some("cell_type"));
    assert_eq!(suggest_factor("hold.cell_type=Monocyte"), None);
    assert_eq!(suggest_factor("hold.cell_type=B&cross-validate=cell_type"), None);

    for settings in ["method=pca", "method=dpca&lambda=0.001"] {
        let report = run_link(&format!("{CROSS_VALIDATION}&hold.cell_type=B&{settings}"), &files).unwrap();
        assert_eq!(
            list_levels(&report),
            CELL_TYPES.into_iter().filter(|name| !["B", "NK"].contains(name)).collect_vec()
        );
        assert_eq!(get_string(&report, "/cross_validation_summary/unmeasured_target"), "stim, B");
        let note = get_string(&report, "/cross_validation_summary/notes/0");
        assert!(note.contains("skipped 2 levels") && note.contains("NK (") && note.contains("3 target"), "{note}");
        assert_folds_equal_separate_runs(&report, settings, &files);
    }
}

fn compute_interval(values: &[f64]) -> [f64; 2] {
    let (value_count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (value_count - 1.0);
    [-1.0, 1.0].map(|sign| mean + sign * T_QUANTILE * (variance / value_count).sqrt())
}

#[test]
fn summary_has_t_intervals_and_paired_comparisons() {
    let report = run_immune_subset(&format!("{CROSS_VALIDATION}&method=pca"));
    let table = get_field(&report, "/cross_validation_summary/metrics/mse_deg");
    let list_errors = |method: &str| {
        CELL_TYPES.map(|level| get_number(&report, &format!("/cross_validation/{level}/{method}/mse_deg")))
    };
    let mut mean_errors = Vec::new();
    for (method, row) in get_field(table, "/methods").as_object().unwrap() {
        let [lower_bound, upper_bound] = compute_interval(&list_errors(method));
        assert!((get_number(row, "/mean") - lower_bound.midpoint(upper_bound)).abs() < 1e-12, "{method}");
        for (actual, expected) in get_numbers(row, "/interval").into_iter().zip([lower_bound.max(0.0), upper_bound]) {
            assert!((actual - expected).abs() < 1e-4 * (upper_bound - lower_bound), "{method}: {actual}, {expected}");
        }
        mean_errors.extend((method != "split-half").then(|| (method, get_number(row, "/mean"))));
    }
    let (best_method, _) = mean_errors.into_iter().min_by(|(_, left), (_, right)| left.total_cmp(right)).unwrap();
    assert_eq!(get_string(table, "/best_method"), best_method);

    let verdict = get_string(table, "/verdict");
    let sum_errors = |method: &str| list_errors(method).iter().sum::<f64>();
    let shifts = ["mean-shift", "nearest-shift", "weighted-shift"].into_iter();
    let best_shift = shifts.min_by(|left, right| sum_errors(left).total_cmp(&sum_errors(right))).unwrap();
    assert!(verdict.contains(&format!("the best simple shift ({best_shift},")), "{verdict}");
    for method in ["recommended", "latent-shift"] {
        let error_pairs = list_errors(best_shift).into_iter().zip(list_errors(method));
        let expected_ranking =
            match compute_interval(&error_pairs.map(|(baseline, error)| (baseline / error).ln()).collect_vec()) {
                [lower_bound, _] if lower_bound > 0.0 => "better",
                [_, upper_bound] if upper_bound < 0.0 => "worse",
                _ => "not clearly different",
            };
        assert!(verdict.contains(&format!("{method} is {expected_ranking}")), "{verdict}");
    }
}

/// With two levels, each fold has one reference group, so all simple shifts are equal.
#[test]
fn verdict_says_when_nothing_beats_a_mean_shift() {
    let report =
        run_immune_subset(&format!("{CROSS_VALIDATION}&keep.cell_type=B&keep.cell_type=NK&method=pca&latents=1"));
    let verdict = get_string(&report, "/cross_validation_summary/metrics/mse_deg/verdict");
    assert!(verdict.starts_with("Nothing clearly beats a mean shift"), "{verdict}");
}

#[test]
fn invalid_settings_give_errors_that_name_the_cause() {
    let files = create_immune_files();
    for (link, expected_text) in [
        ("cross-validate=cell_type".into(), "needs a held-out level of a factor other than cell_type"),
        ("hold.cell_type=B&cross-validate=cell_type".into(), "needs a held-out level of a factor other than"),
        (format!("{TASK}&cross-validate=donor"), "\"cross-validate\" names \"donor\", which is not among"),
        (format!("{TASK}&cross-validate=condition"), "in which the source (ctrl) and the target (stim) differ"),
        (format!("{CROSS_VALIDATION}&keep.cell_type=B"), "needs 2 levels of cell_type with at least 4 cells"),
        ("hold.condition=x&from.condition=ctrl&cross-validate=cell_type".into(), "\"hold.condition\" is \"x\""),
    ] {
        let message = run_link(&link, &files).unwrap_err().to_string();
        assert!(message.contains(expected_text), "{link}: {message}");
    }
}

#[test]
fn too_many_levels_are_refused() {
    let mut dataset = simulate_immune_subset().select_rows(&(0..808).map(|row| row % 500).collect_vec());
    dataset.row_names = (0..808).map(|row| format!("cell{row}")).collect();
    let clone_names = (0..101).map(|index| format!("clone{index}")).collect();
    dataset.columns = vec![
        Factor::new("clone", clone_names, (0..808).map(|row| Some(row / 8))),
        Factor::new("condition", vec!["ctrl".into(), "stim".into()], (0..808).map(|row| Some(row % 2))),
    ];
    let message = run_link(&format!("{TASK}&cross-validate=clone"), &create_files(&dataset)).unwrap_err().to_string();
    assert!(message.starts_with("Levels to cross-validate: 101 needed, and the limit is 100."), "{message}");
}
