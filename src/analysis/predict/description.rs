//! The sentences of the methods paragraph that describe the prediction.

use itertools::Itertools;
use unbraid_core::text::{format_series, pluralize};
use unbraid_data::PreprocessedData;

use super::{
    cells::MAX_CELL_COUNT, energy_distance::MAX_SAMPLE_SIZE, predictions::PredictionSet, task::PredictionTask,
};

/// `model_predictions` holds the predictions of each model, and must not be empty.
pub fn describe_prediction(
    task: &PredictionTask,
    data: &PreprocessedData,
    model_predictions: &[&PredictionSet],
) -> Vec<String> {
    let ([row_noun, _], predictions) = (data.dataset.get_axis_nouns(), model_predictions[0]);
    let [source, target] =
        [&task.source, &task.target].map(|group| format!("{} ({})", group.name, pluralize(group.rows.len(), row_noun)));
    let mut sentences =
        vec![format!("The feature means of the target {target} were predicted from the source {source}.")];
    if !task.reference_pairs.is_empty() {
        sentences.push(format!(
            "The shift from source to target was estimated from {} measured at both levels of {}.",
            pluralize(task.reference_pairs.len(), "reference group"),
            format_series(task.changed_factors.iter().map(|factor| &factor.name))
        ));
    }
    let collapsed_count = model_predictions.iter().filter(|predictions| predictions.is_model_collapsed).count();
    let has_active_latent = collapsed_count < model_predictions.len();
    let (mut descriptions, mut target_dependent_names) = (Vec::new(), Vec::new());
    for (name, prediction) in &predictions.methods {
        if let Some(description) = describe_method(name, task, model_predictions, has_active_latent) {
            descriptions.push(format!("{name}, {description}"));
            target_dependent_names.extend(prediction.summary.uses_target.then_some(name));
        }
    }
    sentences.push(format!("The predictions were: {}.", descriptions.iter().join("; ")));
    if collapsed_count > 0 {
        let model_count_text = pluralize(collapsed_count, "model");
        sentences.push(format!("In {model_count_text} no latent was active, so the latents predicted no change."));
    }
    if !target_dependent_names.is_empty() {
        let formatted_names = format_series(target_dependent_names);
        sentences.push(format!("The target's own values entered {formatted_names}."));
    }
    if data.is_non_negative {
        sentences.push("Predicted means were clipped at 0.".into());
    }
    sentences.push(describe_cells(task, data));
    sentences.push(describe_accuracy(task));
    if task.target_sample.is_some() {
        sentences.push(format!(
            "The predicted {row_noun}s were scored by the squared correlation with the measured variances, and by the \
             unbiased energy distance (Székely and Rizzo 2013) over all features, from at most {MAX_SAMPLE_SIZE} \
             {row_noun}s on each side."
        ));
    }
    sentences
}

/// Returns `None` for a method that had no latent to change.
fn describe_method(
    name: &str,
    task: &PredictionTask,
    model_predictions: &[&PredictionSet],
    has_active_latent: bool,
) -> Option<String> {
    let predictions = model_predictions[0];
    let description = match name {
        "no-change" => "the source's means",
        "mean-shift" => "the source plus the mean shift of the reference groups",
        "nearest-shift" => "the source plus the shift of the nearest reference group",
        "weighted-shift" => "the source plus their distance-weighted shift",
        "dpca" => "the target's mean as imputed from the lower-order terms of the design",
        "recommended" if task.reference_pairs.len() == 1 => "the source plus the shift of the only reference group",
        "recommended" => {
            let weights = predictions.methods[name].summary.selection.as_deref().unwrap_or_default();
            let prefix = if model_predictions.len() > 1 { "for the first model, " } else { "" };
            return Some(format!(
                "a stacked ensemble (Breiman 1996) of shift estimates, one of which matches the reference groups by \
                 the model's reconstructions ({prefix}{weights})"
            ));
        }
        "overall-mean" => "the mean of the fitted data",
        "nearest-seen" => "the fitted group nearest to the target",
        "split-half" => "the mean of a random half of the target, scored against the other half",
        "latent-shift" | "traversal" | "traversal-best" if !has_active_latent => return None,
        "latent-shift" => "the source plus the decoded change from the reference groups' mean latent shift",
        "traversal" if !predictions.constant_factor_names.is_empty() => return None,
        "traversal" => {
            "the source plus the decoded change along the active latent with the highest η² for the changed factor, at \
             the position closest to the target"
        }
        "traversal-best" => {
            "the source plus the decoded change along the active latent that came closest to the target"
        }
        _ => "a further prediction",
    };
    Some(description.into())
}

fn describe_cells(task: &PredictionTask, data: &PreprocessedData) -> String {
    let [row_noun, _] = data.dataset.get_axis_nouns();
    let rows_text = if task.source.rows.len() > MAX_CELL_COUNT {
        format!("a random {} of the source", pluralize(MAX_CELL_COUNT, row_noun))
    } else {
        format!("the source's {row_noun}s")
    };
    let transform_text = if data.is_non_negative {
        "with a hurdle model, in which a feature's zeros and spread follow its predicted mean"
    } else {
        "by shifting each feature to its predicted mean"
    };
    format!("Predicted {row_noun}s were generated from {rows_text} {transform_text}.")
}

fn describe_accuracy(task: &PredictionTask) -> String {
    if !task.is_target_measured() {
        return "The target was not measured, so the predictions were not scored.".into();
    }
    let mut sentence =
        "The predicted means were scored by the squared correlation with the measured means and by the correlation of \
         the changes from the source, over all features"
            .to_string();
    if task.deg_indices.len() < task.source.feature_means.len() {
        let feature_count_text = pluralize(task.deg_indices.len(), "feature");
        sentence +=
            &format!(" and over the {feature_count_text} with the largest absolute Welch t between source and target");
    }
    sentence + "."
}
