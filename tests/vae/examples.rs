//! With the default settings, the models recover the structure that each example simulates.

use itertools::Itertools;

use crate::{
    report::{get_best_latent, get_models, get_only_model, get_prediction_metric},
    support::{get_number, get_numbers, run_link},
};

#[test]
fn immune_condition_and_cell_type_use_separate_latents() {
    for model in get_models(&run_link("data=immune&seed=1,2", &[]).unwrap(), 2) {
        let (latent_index, condition_eta2) = get_best_latent(model, "eta2", "condition");
        let cell_type_eta2 = get_numbers(model, "/scores/eta2/cell_type");
        assert!(condition_eta2 > 0.85, "η² for the condition: {condition_eta2}");
        assert!(cell_type_eta2[latent_index] < 0.1, "latent {latent_index} in {cell_type_eta2:?}");
        assert!(cell_type_eta2.iter().filter(|&&eta2| eta2 > 0.7).count() >= 2, "{cell_type_eta2:?}");
    }
}

#[test]
fn disc_factors_use_separate_latents_and_mig_exceeds_pca() {
    let report = run_link("data=discs&seed=1,2", &[]).unwrap();
    for model in get_models(&report, 2) {
        let best_latents = ["x", "y", "radius"].map(|factor| get_best_latent(model, "eta2", factor));
        assert!(best_latents.iter().map(|&(latent_index, _)| latent_index).all_unique(), "{best_latents:?}");
        assert!(best_latents.iter().all(|&(_, eta2)| eta2 > 0.85), "{best_latents:?}");
        assert!(get_number(model, "/scores/mig") > 1.5 * get_number(&report, "/references/pca/mig"));
    }
}

#[test]
fn traversal_predicts_held_out_trajectory_stage() {
    for (target, source) in [("Progenitor", "Stem"), ("Precursor", "Progenitor")] {
        let report = run_link(&format!("data=trajectory&hold.stage={target}&from.stage={source}"), &[]).unwrap();
        let get_metric = |method, metric| get_prediction_metric(get_only_model(&report), method, metric);
        assert!(get_metric("traversal-best", "delta_pearson_deg") > 0.9, "{target}");
        assert!(get_metric("traversal-best", "mse_deg") < get_metric("nearest-seen", "mse_deg") / 2.0, "{target}");
    }
}
