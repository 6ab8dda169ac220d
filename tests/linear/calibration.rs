//! For each design, the significance test has a family-wise error rate of at most 8 %, and finds a planted effect.
//!
//! The runs use the default `recorded`, `sample` and `noise`. `--nocapture` prints the measured rates.

use std::{cell::RefCell, future::ready};

use futures::{FutureExt, executor::block_on};
use itertools::Itertools;
use ndarray::IxDyn;
use unbraid_analysis::linear::{
    Conditions, ResamplingEvent, ResamplingJob, ResamplingTask, TestPlan, significance::evaluate_significance,
};
use unbraid_api::{
    config::{MethodConfig, RunConfig},
    link::Link,
    report::DpcaResult,
};
use unbraid_core::progress::{CallbackSink, JobUpdate};
use unbraid_data::{CellLabels, PreprocessedData};
use unbraid_formats::{File, read_dataset};
use unbraid_math::gram_backend::CpuGram;

use crate::{
    cohort::{Cohort, NEUTRAL_COLUMNS, build_cell_link},
    report::count_true_flags,
    simulation::{Recording, sample_normal_array},
    support::run_link,
};

const NULL_DATASET_COUNT: u32 = 200;
const MAX_FALSE_POSITIVE_COUNT: usize = 16;
const PLANTED_DATASET_COUNT: u32 = 5;
/// With 19 shuffles the nominal error rate is 5 %. With several factors or bins the test is conservative.
const NULL_SETTINGS: &str = "lambda=1e-3&components=3&shuffles=19&splits=3";
const PLANTED_SETTINGS: &str = "shuffles=100&splits=20";
const ALL_GROUPS: &[&str] = &["stimulus", "decision", "stimulus:decision"];

/// Runs the significance test of `link` without the engine, whose scores of the latents take ten times as long.
fn run_significance_test(link: &str, file: File) -> DpcaResult {
    let RunConfig { load, preprocess, method, .. } = RunConfig::from_link(&Link::parse(link)).unwrap();
    let MethodConfig::Dpca(mut config) = method else { panic!("expected method=dpca in {link}") };
    let data = PreprocessedData::new(&read_dataset(&[file], &load, None).unwrap(), &preprocess).unwrap();
    config.sample_column = CellLabels::new(&data).and_then(|labels| labels.find_replicate_column().map(String::from));
    let conditions = Conditions::new(&data, &config).unwrap();
    let plan = TestPlan::new(&data, &conditions, &config).unwrap();
    let (shuffle_indices, lambda) = ((0..=config.shuffle_count).collect(), config.lambda.unwrap());
    let job = ResamplingJob {
        design: conditions.design.clone(),
        trials: conditions.trials.clone(),
        noise_model: conditions.noise_model,
        seed: config.seed,
        batch_size: 1,
        task: ResamplingTask::DecodingAccuracy { shuffle_indices, plan: plan.clone(), lambda },
    };
    let (shuffles, mut result) = (RefCell::new(Vec::new()), DpcaResult::default());
    let on_update = |update| {
        if let JobUpdate::Event(ResamplingEvent::Accuracy { scores, .. }) = update {
            shuffles.borrow_mut().push(scores);
        }
    };
    block_on(job.run_refits(&CpuGram::F32, &CallbackSink::new(on_update, || ready(()).boxed_local()))).unwrap();
    evaluate_significance(&conditions, &plan, &shuffles.borrow().iter().collect_vec(), &mut result);
    result
}

/// `simulate_input` takes whether the first of `null_groups` has an effect, and a seed. It returns a link and a file.
#[track_caller]
fn assert_calibrated(null_groups: &[&str], simulate_input: impl Fn(bool, u32) -> (String, File)) {
    let has_false_positive = |&seed: &u32| {
        let (link, file) = simulate_input(false, seed);
        let result = run_significance_test(&format!("{link}&{NULL_SETTINGS}&seed={seed}"), file);
        assert!(result.untestable_reasons.is_empty(), "seed {seed}: {:?}", result.untestable_reasons);
        null_groups.iter().any(|&group| result.is_significant[group].iter().flatten().contains(&true))
    };
    let false_positive_count = (0..NULL_DATASET_COUNT).filter(has_false_positive).count();
    println!("{}: {false_positive_count} of {NULL_DATASET_COUNT}", std::thread::current().name().unwrap());
    assert!(false_positive_count <= MAX_FALSE_POSITIVE_COUNT, "{false_positive_count} of {NULL_DATASET_COUNT}");
    for seed in 0..PLANTED_DATASET_COUNT {
        let (link, file) = simulate_input(true, seed);
        let report = run_link(&format!("{link}&{PLANTED_SETTINGS}"), &[file]).unwrap();
        assert!(count_true_flags(&report, &format!("/dpca/significant/{}", null_groups[0])) > 0, "seed {seed}");
    }
}

/// Returns independent noise in 2 × 2 conditions, plus an effect of stimulus if `has_effect` is true.
fn simulate_recording(bin_count: usize, trial_count: usize, has_effect: bool, seed: u32) -> Recording {
    let axes = [("neuron", 8), ("stimulus", 2), ("decision", 2), ("time", bin_count), ("trial", trial_count)];
    let recording = Recording::simulate_noise(&axes, seed);
    if has_effect { add_effect(recording, &[1]) } else { recording }
}

/// Adds an effect of the term of `factor_axes`: 1 for stimulus and 2 for decision. Each term has its own direction.
fn add_effect(mut recording: Recording, factor_axes: &[usize]) -> Recording {
    let term: usize = factor_axes.iter().sum();
    for (index, value) in recording.values.indexed_iter_mut() {
        let parity =
            (index[0] & term).count_ones() as usize + factor_axes.iter().map(|&axis| index[axis]).sum::<usize>();
        *value += if parity.is_multiple_of(2) { 0.8 } else { -0.8 };
    }
    recording
}

/// Adds noise that all neurons and bins of a trial share, with a random weight for each neuron.
fn add_shared_noise(recording: Recording, seed: u32) -> Recording {
    recording.with_signal(&["stimulus", "decision", "trial"], 1.0, seed + 10_000)
}

/// Returns whether `index` is beyond a trial count between 4 and 8 that depends on `group` and the condition.
fn is_padding(index: &IxDyn, group: usize, seed: u32) -> bool {
    index[4] >= 4 + (seed as usize + group * (1 + index[1] + 2 * index[2]) + 3 * index[1]) % 5
}

#[test]
fn separate_recording_with_smoothing() {
    assert_calibrated(ALL_GROUPS, |has_effect, seed| {
        let recording = simulate_recording(4, 8, has_effect, seed);
        recording.with_missing_values(|index| is_padding(index, index[0], seed)).to_input("smooth=2")
    });
}

#[test]
fn simultaneous_recording() {
    assert_calibrated(ALL_GROUPS, |has_effect, seed| {
        add_shared_noise(simulate_recording(4, 8, has_effect, seed), seed).to_input("smooth=0")
    });
}

#[test]
fn simultaneous_recording_with_unobserved_trials() {
    assert_calibrated(ALL_GROUPS, |has_effect, seed| {
        let normal_samples = sample_normal_array(&[8, 2, 2, 12], seed + 20_000);
        add_shared_noise(simulate_recording(1, 12, has_effect, seed), seed)
            .with_missing_values(|index| normal_samples[[index[0], index[1], index[2], index[4]]] > 1.0)
            .to_input("smooth=0")
    });
}

#[test]
fn zero_padded_recording() {
    assert_calibrated(ALL_GROUPS, |has_effect, seed| {
        let mut recording = simulate_recording(4, 8, has_effect, seed);
        for (index, value) in recording.values.indexed_iter_mut() {
            *value = if is_padding(&index, index[0], seed) { 0.0 } else { *value + 10.0 };
        }
        recording.to_input("smooth=0")
    });
}

#[test]
fn padded_sessions_with_shared_noise() {
    assert_calibrated(ALL_GROUPS, |has_effect, seed| {
        let mut recording = simulate_recording(1, 16, has_effect, seed);
        let session_noise = sample_normal_array(&[2, 2, 2, 16], seed + 20_000);
        for (index, value) in recording.values.indexed_iter_mut() {
            *value += 1.5 * session_noise[[index[0] / 4, index[1], index[2], index[4]]];
        }
        recording.with_missing_values(|index| index[0] / 4 == index[1] && index[4] >= 8).to_input("smooth=0")
    });
}

#[test]
fn unequal_trial_counts() {
    assert_calibrated(ALL_GROUPS, |has_effect, seed| {
        let recording = simulate_recording(1, 20, has_effect, seed);
        recording.with_missing_values(|index| index[4] >= [[20, 5], [6, 12]][index[1]][index[2]]).to_input("smooth=0")
    });
}

#[test]
fn effect_of_other_factor() {
    assert_calibrated(&["stimulus", "stimulus:decision"], |has_effect, seed| {
        add_effect(simulate_recording(1, 8, has_effect, seed), &[2]).to_input("smooth=0")
    });
}

#[test]
fn interaction_with_both_main_effects() {
    assert_calibrated(&["stimulus:decision"], |has_effect, seed| {
        let recording = add_effect(simulate_recording(1, 8, true, seed), &[2]);
        if has_effect { add_effect(recording, &[1, 2]) } else { recording }.to_input("smooth=0")
    });
}

#[track_caller]
fn assert_cohort_is_calibrated(donor_count: usize, is_paired: bool, effect_size: f64) {
    assert_calibrated(&["arm", "kind:arm"], |has_effect, seed| {
        let cohort = Cohort::new(donor_count, 3, is_paired, if has_effect { effect_size } else { 0.0 }, seed);
        (build_cell_link(&NEUTRAL_COLUMNS), cohort.to_file(&NEUTRAL_COLUMNS))
    });
}

#[test]
fn nested_donors() {
    assert_cohort_is_calibrated(12, false, 1.0);
}

/// With one factor and no time axis the permutation test is exact, so this design has the highest error rate.
#[test]
fn nested_donors_with_single_factor() {
    assert_calibrated(&["arm"], |has_effect, seed| {
        let cohort = Cohort::new(12, 3, false, if has_effect { 1.5 } else { 0.0 }, seed);
        ("method=dpca&factor=arm".to_string(), cohort.to_file(&NEUTRAL_COLUMNS))
    });
}

/// The effect is half as large as the differences between donors.
#[test]
fn paired_donors() {
    assert_cohort_is_calibrated(6, true, 0.5);
}
