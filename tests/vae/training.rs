//! The effect of each objective and hyperparameter on training.

use std::assert_matches;

use itertools::izip;
use ndarray::Array2;
use serde_json::Value;
use unbraid_core::Error;

use crate::{
    dhsic::compute_dhsic,
    fixtures::{HOLD_OUT_COMBINATION, create_files, create_immune_files, run_immune_subset, simulate_immune_subset},
    report::{get_best_latent, get_models, get_only_model, get_prediction_metric},
    support::{get_field, get_number, get_numbers, run_link},
};

/// Returns the sum of the numbers at `pointer` in each checkpoint of `model`.
fn extract_curve(model: &Value, pointer: &str) -> Vec<f64> {
    let checkpoints = get_field(model, "/curves").as_array().unwrap();
    checkpoints.iter().map(|checkpoint| get_numbers(checkpoint, pointer).iter().sum()).collect()
}

#[test]
fn every_objective_and_preset_learns_the_factors() {
    for link in [
        "method=beta-vae&batch=64",
        "method=dhsic-vae&batch=64",
        "method=tc-vae&batch=64",
        "preset=paper&hidden=48&beta=1&capacity=0",
        "pcs=0",
    ] {
        let report = run_immune_subset(link);
        let model = get_only_model(&report);
        let errors = extract_curve(model, "/validation");
        assert!(errors[errors.len() - 1] < errors[0], "{link}: {errors:?}");
        for factor in ["cell_type", "condition"] {
            let untrained_eta2 = get_numbers(&report, &format!("/references/untrained/eta2/{factor}"));
            let min_eta2 = untrained_eta2.into_iter().fold(0.5, f64::max);
            let (_, eta2) = get_best_latent(model, "eta2", factor);
            assert!(eta2 > min_eta2, "{link}: expected η² above {min_eta2} for {factor}, got {eta2}");
        }
    }
}

#[test]
fn gamma_reduces_dependence_between_latents() {
    for (method, gamma) in [("dhsic-vae", 500), ("tc-vae", 20)] {
        let report =
            run_immune_subset(&format!("method={method}&beta=0.1&gamma=0,{gamma}&latents=2&batch=64&steps=400"));
        let [baseline_dhsic, penalized_dhsic] = [0, 1].map(|model_index| {
            let z = get_numbers(&get_models(&report, 2)[model_index], "/latent");
            compute_dhsic(&Array2::from_shape_vec([z.len() / 2, 2], z).unwrap().mapv(|value| value as f32))
        });
        assert!(penalized_dhsic < baseline_dhsic / 2.0, "{method}: dHSIC {penalized_dhsic}, baseline {baseline_dhsic}");
    }
}

#[test]
fn larger_beta_lowers_kl_and_raises_reconstruction_error() {
    let report = run_immune_subset("beta=0.5,4,16&steps=400");
    let sum_kl = |model: &Value| get_numbers(model, "/kl").iter().sum::<f64>();
    for [low_beta_model, high_beta_model] in get_models(&report, 3).array_windows() {
        assert!(sum_kl(high_beta_model) < sum_kl(low_beta_model));
        assert!(get_number(high_beta_model, "/validation") > get_number(low_beta_model, "/validation"));
    }
}

#[test]
fn kl_tracks_capacity_during_and_after_ramp() {
    let report = run_immune_subset("beta=100&capacity=6&ramp=0.5&steps=1200");
    let [steps, capacities, kl_values] =
        ["/step", "/capacity", "/kl"].map(|pointer| extract_curve(get_only_model(&report), pointer));
    assert_eq!(steps.last(), Some(&1200.0));
    for (step, capacity, kl) in izip!(steps, capacities, kl_values) {
        assert!((capacity - (step / 100.0).min(6.0)).abs() < 1e-5, "step {step}: capacity {capacity}");
        assert!(step < 200.0 || (kl - capacity).abs() < 1.0, "step {step}: KL {kl}, capacity {capacity}");
    }
}

#[test]
fn quick_preset_is_invariant_to_data_scale() {
    for pc_count in [50, 0] {
        let link = format!("{HOLD_OUT_COMBINATION}&values=scaled&steps=100&pcs={pc_count}");
        let reports = [1.0, 1024.0].map(|scale| {
            let mut dataset = simulate_immune_subset();
            dataset.matrix = dataset.matrix.map_values(|_, _, count| scale * count.ln_1p());
            run_link(&link, &create_files(&dataset)).unwrap()
        });
        let models @ [model, scaled_model] = reports.each_ref().map(get_only_model);
        assert!(get_numbers(model, "/latent") == get_numbers(scaled_model, "/latent"), "{link}: the latents differ");
        assert_eq!(get_field(model, "/scores"), get_field(scaled_model, "/scores"));
        for method in ["latent-shift", "recommended"] {
            let [expected, actual] = models.map(|model| get_prediction_metric(model, method, "delta_pearson_deg"));
            assert!((actual - expected).abs() < 1e-6, "{method}: expected {expected}, got {actual}");
        }
    }
}

#[test]
fn excessive_learning_rate_returns_divergence_error_with_seed_and_setting_key() {
    for method in ["beta-vae", "dhsic-vae", "tc-vae"] {
        let error =
            run_link(&format!("method={method}&rate=1000&steps=200&seed=7"), &create_immune_files()).unwrap_err();
        assert_matches!(error, Error::Diverged { .. });
        let message = error.to_string();
        assert!(message.contains("seed 7") && message.contains("(rate)"), "{message}");
    }
}

#[test]
fn minimum_network_and_schedule_produce_complete_report() {
    for settings in ["method=beta-vae", "method=dhsic-vae", "method=tc-vae", "preset=paper"] {
        let link = format!("{HOLD_OUT_COMBINATION}&{settings}&latents=1&hidden=1&pcs=1&batch=2&steps=1&ramp=0");
        let report = run_immune_subset(&link);
        let model = get_only_model(&report);
        assert_eq!(get_numbers(model, "/latent").len(), 500);
        assert_eq!(extract_curve(model, "/step"), [1.0]);
        assert!(get_prediction_metric(model, "latent-shift", "mse_deg") > 0.0);
    }
}
