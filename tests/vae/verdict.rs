//! Each sentence of the verdict follows from the errors that it quotes.

use std::rc::Rc;

use unbraid_analysis::predict::{ModelContribution, PredictedMeans, PredictionSet, format_verdict};
use unbraid_api::report::{PredictionMetrics, PredictionSummary};

fn create_predictions(errors: &[(&str, f64)]) -> PredictionSet {
    let mut predictions = PredictionSet::default();
    for &(name, mse_deg) in errors {
        let metrics = PredictionMetrics {
            r2: 0.0,
            r2_deg: 0.0,
            delta_pearson: 0.0,
            delta_pearson_deg: 0.0,
            mse_deg,
            r2_variance: None,
            energy_distance: None,
        };
        let uses_target = name.starts_with("traversal") || name == "split-half";
        let summary = PredictionSummary { metrics: Some(metrics), uses_target, selection: None };
        let prediction = PredictedMeans {
            feature_means: Default::default(),
            feature_variances: Default::default(),
            other_half_means: None,
            other_half_variances: None,
            summary,
        };
        predictions.methods.insert(name.into(), Rc::new(prediction));
    }
    predictions
}

#[test]
fn ranking_follows_from_the_errors_of_every_baseline() {
    for baseline in ["overall-mean", "nearest-seen", "mean-shift", "nearest-shift", "weighted-shift", "recommended"] {
        for (error, expected_text) in [
            (0.47, "beat every baseline"),
            (0.48, "tied with the best baseline"),
            (0.52, "tied with the best baseline"),
            (0.53, "did better than no change, but lost to a baseline"),
            (0.94, "did better than no change, but lost to a baseline"),
            (0.96, "tied with predicting no change"),
            (1.04, "tied with predicting no change"),
            (1.06, "did worse than predicting no change"),
        ] {
            let errors = [("no-change", 1.0), (baseline, 0.5), ("latent-shift", error), ("split-half", 0.01)];
            let expected = format!(
                "The model {expected_text}: its error on the DEGs is {error} (latent-shift) against 0.5 \
                 ({baseline}) and 1 (no-change)."
            );
            let verdict = format_verdict(&create_predictions(&errors));
            assert!(verdict.starts_with(&expected), "expected {expected}, got {verdict}");
        }
    }
}

#[test]
fn verdict_says_when_nothing_beats_a_simple_baseline() {
    for ([mean_shift_error, recommended_error], expected_text) in [
        ([0.5, 0.47], ". The recommended prediction beat the best simple baseline: 0.47 against 0.5 (mean-shift)."),
        (
            [0.5, 0.48],
            ". Nothing beats a mean shift. The recommended prediction tied with the best simple baseline: \
             0.48 against 0.5 (mean-shift).",
        ),
        (
            [0.5, 0.53],
            ". Nothing beats a mean shift. The recommended prediction lost to the best simple baseline: \
             0.53 against 0.5 (mean-shift).",
        ),
        (
            [1.5, 0.99],
            ". Nothing beats predicting no change. The recommended prediction tied with the best simple baseline: \
             0.99 against 1 (no-change).",
        ),
        (
            [1.01, 0.99],
            ". Nothing beats a mean shift, or predicting no change. The recommended prediction tied with the \
             best simple baseline: 0.99 against 1 (no-change).",
        ),
    ] {
        let errors = [
            ("no-change", 1.0),
            ("mean-shift", mean_shift_error),
            ("recommended", recommended_error),
            ("latent-shift", 2.0),
            ("split-half", 0.01),
        ];
        let verdict = format_verdict(&create_predictions(&errors));
        assert!(verdict.ends_with(&format!("(no-change){expected_text}")), "{verdict}");
    }
}

#[test]
fn baseline_of_the_model_excludes_its_own_contribution() {
    let mut predictions = create_predictions(&[("no-change", 1.0), ("recommended", 0.1), ("latent-shift", 0.2)]);
    let baseline_metrics = create_predictions(&[("recommended", 0.5)]).methods[0].summary.metrics;
    predictions.model_contribution = Some(ModelContribution { weight: 0.6, baseline_metrics });
    let verdict = format_verdict(&predictions);
    assert!(verdict.starts_with("The model beat every baseline"), "{verdict}");
    assert!(verdict.contains("against 0.5 (recommended without the model)"), "{verdict}");
    assert!(verdict.ends_with("gave the model 60% of the weight in recommended."), "{verdict}");
}

#[test]
fn verdict_names_the_best_model_method_and_its_use_of_the_target() {
    let errors = [("no-change", 1.0), ("nearest-seen", 1.0), ("traversal", 2.0), ("traversal-best", 0.5)];
    assert_eq!(
        format_verdict(&create_predictions(&errors)),
        "The model beat every baseline: its error on the DEGs is 0.5 (traversal-best) against 1 (no-change). \
         It used the target to pick its point."
    );
}
