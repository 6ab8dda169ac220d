//! Training several models from one link.

use std::{cell::RefCell, sync::Arc};

use futures::{FutureExt, executor::block_on, future};
use itertools::{Itertools, iproduct};
use ndarray::{Array1, Array2};
use serde_json::Value;
use unbraid_core::{
    progress::{CallbackSink, JobUpdate},
    training::{Hyperparameters, Objective, Schedule, Split},
};
use unbraid_nn::{
    cpu::Cpu,
    vae::{Architecture, ProgramSettings, TrainEvent, TrainJob, TrainOutput, VaeInputs},
};

use crate::{
    fixtures::{HOLD_OUT_COMBINATION, run_immune_subset, simulate_immune_subset},
    report::{get_models, get_only_model},
    support::{get_field, get_number, get_string},
};

#[test]
fn sweep_is_ordered_by_beta_then_capacity_or_gamma_then_seed() {
    for (method, setting_key) in [("beta-vae", "capacity"), ("tc-vae", "gamma")] {
        let report = run_immune_subset(&format!("method={method}&seed=9,3&{setting_key}=5,1&beta=2,0.5&steps=1"));
        let actual_settings = get_models(&report, 8)
            .iter()
            .map(|model| ["beta", setting_key, "seed"].map(|key| get_number(model, &format!("/settings/{key}"))));
        let expected_settings = iproduct!([2.0, 0.5], [5.0, 1.0], [9.0, 3.0]).map(<[f64; 3]>::from);
        itertools::assert_equal(actual_settings, expected_settings);
    }
}

fn remove_timing(model: &Value) -> Value {
    let mut entries = model.as_object().unwrap().clone();
    entries.remove("step_ms").unwrap();
    entries.into()
}

#[test]
fn sweep_model_equals_model_trained_individually() {
    let [sweep_report, single_report] = ["beta=1,3&seed=4,5", "beta=3&seed=4"]
        .map(|settings| run_immune_subset(&format!("{HOLD_OUT_COMBINATION}&steps=40&{settings}")));
    assert!(remove_timing(&get_models(&sweep_report, 4)[2]) == remove_timing(get_only_model(&single_report)));
}

#[test]
fn seed_determines_model_but_not_split() {
    let reports = [1, 1, 2].map(|seed| run_immune_subset(&format!("steps=40&seed={seed}")));
    let fingerprints = reports.each_ref().map(|report| get_string(report, "/fingerprint"));
    assert_eq!(fingerprints[0], fingerprints[1]);
    assert_ne!(fingerprints[0], fingerprints[2]);
    assert_eq!(get_field(&reports[0], "/split"), get_field(&reports[2], "/split"));
}

fn collect_outputs(job: &TrainJob) -> Vec<TrainOutput> {
    let outputs = RefCell::new(Vec::new());
    let record_output = |update| {
        if let JobUpdate::Event(TrainEvent::Finished { output, .. }) = update {
            outputs.borrow_mut().push(output);
        }
    };
    let sink = CallbackSink::new(record_output, || future::ready(()).boxed_local());
    block_on(job.train_models(&Cpu, &sink)).unwrap();
    outputs.take()
}

/// The engine stacks the models of a sweep in one set of tensors only on the GPU, so this test builds the job itself.
#[test]
fn models_stacked_in_one_job_are_independent() {
    let matrix = simulate_immune_subset().matrix.map_values(|_, _, count| count.ln_1p());
    let assign_split = |row| (row, if row % 5 == 0 { Split::Validation } else { Split::Train });
    let fit_rows = Arc::new((0..matrix.row_count()).map(assign_split).collect_vec());
    let input_count = matrix.column_count();
    let inputs = Arc::new(VaeInputs::Features { matrix, mean: Array1::ones(input_count), scale: 1.0 });
    let configure_model = |&seed: &u32| {
        let scale = f64::from(seed);
        (seed as usize, Hyperparameters { beta: scale, capacity: 2.0 * scale, gamma: 3.0 * scale, seed })
    };
    let objectives = [Objective::Capacity, Objective::Dhsic, Objective::TotalCorrelation];
    let feature_axes = Array2::from_shape_fn([input_count, 5], |(input, feature)| (input % (feature + 2)) as f32 - 1.0);
    let program_settings = Arc::new(ProgramSettings { weighted_rows: vec![1, 1, 2, 3, 4, 6], feature_axes });
    for (objective, (is_regularized, is_additive)) in
        iproduct!(objectives, [(false, false), (true, false), (false, true)])
    {
        let train_seeds = |seeds: &[u32]| {
            collect_outputs(&TrainJob {
                objective,
                architecture: Architecture {
                    input_count,
                    hidden_width: 9,
                    latent_count: 3,
                    is_regularized,
                    is_additive,
                },
                schedule: Schedule { step_count: 20, batch_size: 11, learning_rate: 0.001, ramp_fraction: 1.0 },
                inputs: inputs.clone(),
                targets: None,
                program_settings: is_additive.then(|| program_settings.clone()),
                fit_rows: fit_rows.clone(),
                models: seeds.iter().map(configure_model).collect(),
                timing_duration: None,
            })
        };
        for (actual, seed) in train_seeds(&[1, 2, 3]).into_iter().zip_eq(1..=3) {
            let expected = train_seeds(&[seed]).remove(0);
            assert!(
                actual.weights == expected.weights && actual.latent == expected.latent,
                "{objective:?}, seed {seed}"
            );
            assert_eq!(actual.summary.checkpoints.len(), 20);
            assert_eq!(actual.summary.checkpoints, expected.summary.checkpoints);
        }
    }
}
