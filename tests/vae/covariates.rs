//! Conditioning on covariates.

use itertools::Itertools;
use ndarray::Array2;
use unbraid_analysis::{covariates::remove_covariates, metrics::eta::compute_factor_eta2};
use unbraid_api::factor::Factor;
use unbraid_engine::RunResult;
use unbraid_math::rng::{Rng, RngStream};

use crate::{fixtures::create_files, planted::simulate_counts, support::run_engine};

fn run_planted(settings: &str, batch_strength: f32) -> RunResult {
    run_engine(&format!("factor=cell_type&{settings}"), &create_files(&simulate_counts(1, 1.0, batch_strength)))
        .unwrap()
}

fn compute_max_batch_eta2(result: &RunResult) -> f64 {
    let batch = result.stage.data.dataset.find_column("batch", "").unwrap();
    compute_factor_eta2(result.models[0].fit.latent.view(), batch).into_iter().fold(0.0, f64::max)
}

#[test]
fn no_latent_encodes_a_planted_batch_effect() {
    let [clean, uncorrected, corrected] = [("", 0.0), ("", 0.5), ("&covariate=batch", 0.5)]
        .map(|(setting, batch_strength)| run_planted(&format!("method=additive-vae{setting}"), batch_strength));
    assert!(compute_max_batch_eta2(&uncorrected) > 0.3);
    assert!(compute_max_batch_eta2(&corrected) < 0.05, "{}", compute_max_batch_eta2(&corrected));
    let [expected, actual] =
        [clean, corrected].map(|result| result.models[0].scores.get_summary_score("matching").unwrap());
    assert!(actual > expected - 0.03, "expected {expected}, got {actual}");
}

#[test]
fn covariate_applies_to_the_beta_vae() {
    let [uncorrected, corrected] = ["", "&covariate=batch"]
        .map(|setting| compute_max_batch_eta2(&run_planted(&format!("steps=600&latents=4{setting}"), 0.5)));
    assert!(uncorrected > 0.3 && corrected < 0.05, "{uncorrected} without the covariate, {corrected} with it");
}

#[test]
fn confounded_or_unknown_covariate_is_refused() {
    let files = create_files(&simulate_counts(1, 1.0, 0.0));
    for (name, expected_text) in [
        ("sample", "confounded with the factor cell_type"),
        ("cell_type", "also a chosen factor"),
        ("donor", "not among the data's usable columns"),
    ] {
        let error =
            run_engine(&format!("method=additive-vae&factor=cell_type&covariate={name}"), &files).err().unwrap();
        assert!(error.to_string().contains(expected_text), "{error}");
    }
}

#[test]
fn covariate_is_not_a_default_factor() {
    let files = crate::fixtures::create_immune_files();
    let result = run_engine("method=additive-vae&steps=2&covariate=condition", &files).unwrap();
    assert_eq!(result.stage.data.selected_factors().iter().map(|factor| &factor.name).collect_vec(), ["cell_type"]);
}

/// Subtracting each batch's mean would move the clusters apart, since the batches have them in different proportions.
#[test]
fn unequal_composition_does_not_bias_the_offsets() {
    let rng = &mut Rng::new(RngStream::Simulation, 1, 0);
    let labels = (0..2_000).map(|row| (row % 2, rng.sample_uniform() < [0.2, 0.8][row % 2])).collect_vec();
    let points = Array2::from_shape_fn([labels.len(), 6], |(row, column)| {
        let (batch, is_second_cluster) = labels[row];
        rng.sample_normal() + [20.0 * f32::from(is_second_cluster), 4.0 * batch as f32, 0.0][column.min(2)]
    });
    let batch = Factor::new("batch", vec!["a".into(), "b".into()], labels.iter().map(|&(batch, _)| Some(batch)));
    let corrected = remove_covariates(points.view(), &[batch]);
    for (column, is_second_cluster) in (0..2).cartesian_product([false, true]) {
        let [first_mean, second_mean] = [0, 1].map(|batch| {
            let rows = labels.iter().positions(|&label| label == (batch, is_second_cluster)).collect_vec();
            rows.iter().map(|&row| corrected[[row, column]]).sum::<f32>() / rows.len() as f32
        });
        assert!((first_mean - second_mean).abs() < 0.5, "column {column}: {first_mean} and {second_mean}");
    }
}
