//! A model's predictions hold only the effect of its latents, and none of decoding alone.

use itertools::{Itertools, izip};
use ndarray::Axis;
use unbraid_api::{queries::GetPrediction, report::is_latent_active, views::PredictionView};
use unbraid_engine::{QueryHandler, RunResult};

use crate::{
    fixtures::{HOLD_OUT_COMBINATION, HOLD_OUT_LEVEL, create_immune_files},
    report::{get_only_model, get_prediction_metric},
    support::{get_numbers, get_string, parse_report, run_engine},
};

/// At this β, the KL of every latent falls to 0.
const COLLAPSED_MODEL_SETTINGS: &str = "beta=1000&steps=600";

fn run_prediction(link: &str) -> (RunResult, PredictionView) {
    let result = run_engine(link, &create_immune_files()).unwrap();
    let view = result.handle_query(GetPrediction { model_index: 0, method: None }).unwrap().unwrap();
    (result, view)
}

fn list_active_latents(result: &RunResult) -> Vec<usize> {
    let kl = &result.models[0].fit.summary.kl;
    (0..kl.len()).filter(|&latent| is_latent_active(kl, latent)).collect()
}

#[test]
fn model_without_active_latent_predicts_no_change() {
    for (hold_out, methods) in
        [(HOLD_OUT_LEVEL, &["traversal", "traversal-best"][..]), (HOLD_OUT_COMBINATION, &["latent-shift"])]
    {
        let (result, view) = run_prediction(&format!("{hold_out}&{COLLAPSED_MODEL_SETTINGS}"));
        assert_eq!(list_active_latents(&result), [0; 0]);
        for &method in methods {
            assert_eq!(view.methods[method].metrics, view.methods["no-change"].metrics, "{method}");
            assert_eq!(view.methods[method].selection.as_deref(), Some("no latent is active"));
        }
        assert!(view.paths.is_empty());
        assert_eq!((view.factor_latent, view.closest_latent), (None, None));
        assert!(view.verdict.starts_with("The model has no active latent"), "{}", view.verdict);
    }
}

#[test]
fn overall_mean_is_a_baseline_and_does_not_enter_the_headline_score() {
    let link = format!("data=immune&hold.cell_type=Cytotoxic+T&from.cell_type=Monocyte&{COLLAPSED_MODEL_SETTINGS}");
    let result = run_engine(&link, &[]).unwrap();
    let report = parse_report(&result);
    let model = get_only_model(&report);
    let [fit_means, _] = result.stage.data.dataset.matrix.compute_moments(&result.stage.data.fit_rows);
    let means = get_numbers(model, "/prediction/overall-mean/mean");
    assert!(means.iter().zip_eq(fit_means).all(|(actual, expected)| (actual - expected).abs() < 1e-6));
    assert!(get_prediction_metric(model, "overall-mean", "delta_pearson_deg") > 0.9);
    assert_eq!(result.to_summary().headline_scores["prediction"], 0.0);
    assert!(get_string(model, "/verdict").contains("no active latent"));
}

#[test]
fn only_active_latents_have_paths() {
    let (result, view) = run_prediction(&format!("{HOLD_OUT_LEVEL}&latents=12&steps=2000"));
    let active_latents = list_active_latents(&result);
    assert!((1..12).contains(&active_latents.len()), "{active_latents:?}");
    assert_eq!(view.paths.into_keys().collect_vec(), active_latents);
}

/// A linear decoder changes the source by `(position − centroid) · axis`, whatever it fails to reconstruct.
#[test]
fn traversal_of_one_principal_component_changes_the_source_only_along_its_axis() {
    let (result, _) = run_prediction(&format!("{HOLD_OUT_LEVEL}&method=pca&latents=1"));
    let axis = result.models[0].fit.model.to_tensors()["to_features"].index_axis(Axis(0), 0).mapv(f64::from);
    let report = parse_report(&result);
    let [source_means, predicted_means] = ["no-change", "traversal-best"]
        .map(|method| get_numbers(get_only_model(&report), &format!("/prediction/{method}/mean")));
    let unclipped_changes = izip!(predicted_means, source_means, axis)
        .filter(|&(predicted_mean, ..)| predicted_mean > 0.0)
        .map(|(predicted_mean, source_mean, weight)| (predicted_mean - source_mean, weight))
        .collect_vec();
    let &(change, weight) = unclipped_changes.iter().max_by(|(_, a), (_, b)| a.abs().total_cmp(&b.abs())).unwrap();
    let step = change / weight;
    assert!(step != 0.0);
    for (change, weight) in unclipped_changes {
        assert!((change - step * weight).abs() < 1e-5, "expected {}, got {change}", step * weight);
    }
}

#[test]
fn factor_with_one_fitted_level_has_no_latent() {
    for settings in ["steps=600", "method=pca", "method=dpca", "method=pca&from.cell_type=B"] {
        let (_, view) = run_prediction(&format!("hold.condition=stim&from.condition=ctrl&{settings}"));
        assert_eq!(view.factor_latent, None, "{settings}");
        assert_eq!(view.methods["traversal"].metrics, view.methods["no-change"].metrics, "{settings}");
        if !settings.contains("from.") {
            assert_eq!(view.methods["overall-mean"].metrics, view.methods["no-change"].metrics, "{settings}");
        }
        let expected = "The model cannot have learned this change, since all fitted rows have one condition:";
        assert!(view.verdict.starts_with(expected), "{settings}: {}", view.verdict);
        let verdict_names_best_traversal = view.verdict.contains("(traversal-best)");
        assert_eq!(
            view.verdict.contains("used the target"),
            verdict_names_best_traversal,
            "{settings}: {}",
            view.verdict
        );
    }
}
