//! A comparison of a model's predictions with the baselines, in a few sentences.

use itertools::Itertools;
use unbraid_core::text::format_number;

use super::predictions::PredictionSet;

const MODEL_METHODS: &[&str] = &["dpca", "latent-shift", "traversal", "traversal-best"];
/// Every method that uses no model, except the noise ceiling `split-half`. The earlier method wins a tie.
const BASELINE_METHODS: &[&str] =
    &["no-change", "overall-mean", "nearest-seen", "mean-shift", "nearest-shift", "weighted-shift", "recommended"];
/// The baselines that `recommended` is compared with.
const SIMPLE_METHODS: &[&str] = &["no-change", "mean-shift", "nearest-shift", "weighted-shift"];
/// Two errors are tied if their relative difference is at most this.
const TIE_TOLERANCE: f64 = 0.05;

/// A method's name, and its mean squared error on the DEGs.
type MethodError = (&'static str, f64);

/// Describes how the model and `recommended` compare with the baselines.
pub fn format_verdict(predictions: &PredictionSet) -> String {
    let sentences = [
        Some(describe_model(predictions)),
        describe_unbeaten_baseline(predictions),
        describe_recommended(predictions),
        describe_model_contribution(predictions),
    ];
    sentences.into_iter().flatten().join(" ")
}

fn format_error((name, error): MethodError) -> String {
    format!("{} ({name})", format_number(error))
}

fn is_lower(error: f64, reference_error: f64) -> bool {
    error < (1.0 - TIE_TOLERANCE) * reference_error
}

fn is_higher(error: f64, reference_error: f64) -> bool {
    error > (1.0 + TIE_TOLERANCE) * reference_error
}

/// Returns `None` if a true prediction has a lower error than both `no-change` and `mean-shift`.
fn describe_unbeaten_baseline(predictions: &PredictionSet) -> Option<String> {
    let get_error = |name| Some(find_best_method(predictions, &[name])?.1);
    let true_predictions = predictions.methods.values().filter(|method| !method.summary.uses_target);
    let min_error = true_predictions.filter_map(|method| Some(method.summary.metrics?.mse_deg)).reduce(f64::min)?;
    let [no_change_error, mean_shift_error] = [get_error("no-change")?, get_error("mean-shift")?];
    let sentence = match [mean_shift_error, no_change_error].map(|error| is_lower(min_error, error)) {
        [false, false] => "Nothing beats a mean shift, or predicting no change.",
        [false, true] => "Nothing beats a mean shift.",
        [true, false] => "Nothing beats predicting no change.",
        [true, true] => return None,
    };
    Some(sentence.into())
}

fn describe_recommended(predictions: &PredictionSet) -> Option<String> {
    let (_, error) = find_best_method(predictions, &["recommended"])?;
    let baseline @ (_, baseline_error) = find_best_method(predictions, SIMPLE_METHODS)?;
    let ranking_text = match (is_lower(error, baseline_error), is_higher(error, baseline_error)) {
        (true, _) => "beat",
        (_, true) => "lost to",
        _ => "tied with",
    };
    let (error_text, baseline_text) = (format_number(error), format_error(baseline));
    Some(format!(
        "The recommended prediction {ranking_text} the best simple baseline: {error_text} against {baseline_text}."
    ))
}

fn describe_model_contribution(predictions: &PredictionSet) -> Option<String> {
    let weight = predictions.model_contribution?.weight;
    Some(if weight > 0.0 {
        format!("Cross-validation gave the model {:.0}% of the weight in recommended.", 100.0 * weight)
    } else if predictions.ensemble.as_ref().is_some_and(|ensemble| ensemble.can_validate_model()) {
        "Cross-validation gave the model no weight in recommended.".into()
    } else {
        "The model has no weight in recommended, since too few other types are available to cross-validate it.".into()
    })
}

/// Returns the best of `BASELINE_METHODS`, with `recommended` scored without the model.
fn find_best_baseline(predictions: &PredictionSet) -> Option<MethodError> {
    let find_error = |&name: &&'static str| match predictions.model_contribution {
        Some(contribution) if name == "recommended" && contribution.weight > 0.0 => {
            Some(("recommended without the model", contribution.baseline_metrics?.mse_deg))
        }
        _ => find_best_method(predictions, &[name]),
    };
    BASELINE_METHODS.iter().filter_map(find_error).min_by(|(_, left), (_, right)| left.total_cmp(right))
}

/// Compares the lowest error among `MODEL_METHODS` with that among `BASELINE_METHODS`, and with `no-change`.
fn describe_model(predictions: &PredictionSet) -> String {
    let [Some(model), Some(baseline), Some(no_change_baseline)] = [
        find_best_method(predictions, MODEL_METHODS),
        find_best_baseline(predictions),
        find_best_method(predictions, &["no-change"]),
    ] else {
        return "The target was never measured, so these predictions have no scores.".into();
    };
    let mut comparison_text =
        format!("its error on the DEGs is {} against {}", format_error(model), format_error(baseline));
    if baseline != no_change_baseline {
        comparison_text += &format!(" and {}", format_error(no_change_baseline));
    }
    if predictions.is_model_collapsed {
        return format!("The model has no active latent, so it predicts no change: {comparison_text}.");
    }
    let ranking_text = match &predictions.constant_factor_names[..] {
        [] => describe_ranking(model.1, baseline.1, no_change_baseline.1).into(),
        names => format!("cannot have learned this change, since all fitted rows have one {}", names.join(" and one ")),
    };
    // Without a latent for the factor, `traversal` is the source, and has no point to pick.
    let is_prediction_equal_to_source = model.0 == "traversal" && !predictions.constant_factor_names.is_empty();
    let uses_target = predictions.methods[model.0].summary.uses_target && !is_prediction_equal_to_source;
    let target_usage_note = if uses_target { " It used the target to pick its point." } else { "" };
    format!("The model {ranking_text}: {comparison_text}.{target_usage_note}")
}

/// Returns `None` if none of the methods in `names` has metrics.
fn find_best_method(predictions: &PredictionSet, names: &[&'static str]) -> Option<MethodError> {
    let errors = names.iter().filter_map(|&name| Some((name, predictions.methods.get(name)?.summary.metrics?.mse_deg)));
    errors.min_by(|(_, left_error), (_, right_error)| left_error.total_cmp(right_error))
}

/// `baseline_error` is at most `no_change_error`.
fn describe_ranking(model_error: f64, baseline_error: f64, no_change_error: f64) -> &'static str {
    let is_better_than = |error: f64| is_lower(model_error, error);
    let is_worse_than = |error: f64| is_higher(model_error, error);
    if is_worse_than(no_change_error) {
        "did worse than predicting no change"
    } else if !is_better_than(no_change_error) {
        "tied with predicting no change"
    } else if is_worse_than(baseline_error) {
        "did better than no change, but lost to a baseline"
    } else if !is_better_than(baseline_error) {
        "tied with the best baseline"
    } else {
        "beat every baseline"
    }
}
