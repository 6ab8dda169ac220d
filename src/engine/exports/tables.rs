//! The CSV exports. Their headers are public: see `docs/links.md`.

use std::iter::once;

use itertools::{Itertools, chain, izip};
use ndarray::{Array2, Axis};
use unbraid_analysis::predict::{PredictionSet, PredictionTask};
use unbraid_api::{config::format_choice, csv::write_csv};
use unbraid_data::PreprocessedData;

use crate::methods::estimator::DpcaFit;

/// Writes a line for each row, with its split, its labels and its latents.
pub fn export_latents(data: &PreprocessedData, latent: &Array2<f32>) -> Vec<u8> {
    let ([row_noun, _], factors) = (data.dataset.get_axis_nouns(), data.selected_factors());
    let header = chain!(
        [row_noun.into(), "split".into()],
        factors.iter().map(|factor| factor.name.clone()),
        (1..=latent.ncols()).map(|latent_number| format!("latent {latent_number}")),
    );
    let records = latent.outer_iter().enumerate().map(|(row, values)| {
        let labels = factors.iter().map(|factor| factor.get_label(row).unwrap_or_default().into());
        let identifiers = [data.dataset.row_names[row].clone(), format_choice(data.row_splits[row])];
        chain!(identifiers, labels, values.iter().map(f32::to_string)).collect()
    });
    write_csv(once(header.collect_vec()).chain(records))
}

/// Writes a line for each feature, with its observed mean and each method's prediction. If the target was measured, the
/// last columns hold the other inputs of the metrics: the means that `split-half` is scored against, and 1 for a DEG.
pub fn export_predictions(data: &PreprocessedData, task: &PredictionTask, predictions: &PredictionSet) -> Vec<u8> {
    let ([_, feature_noun], is_measured) = (data.dataset.get_axis_nouns(), task.is_target_measured());
    let other_half_means = predictions.methods.values().find_map(|method| method.other_half_means.as_ref());
    let header = chain!(
        [feature_noun.to_string(), "real".to_string()],
        predictions.methods.keys().cloned(),
        other_half_means.map(|_| "split-half-other".to_string()),
        is_measured.then(|| "deg".to_string()),
    );
    let records = data.feature_names().enumerate().map(|(column, name)| {
        let observed_mean = is_measured.then(|| (task.target.feature_means[column] as f32).to_string());
        let predicted_means = predictions.methods.values().map(|method| method.feature_means[column].to_string());
        let other_half_mean = other_half_means.map(|means| means[column].to_string());
        let deg_flag = is_measured.then(|| u8::from(task.deg_indices.contains(&column)).to_string());
        chain!([name, observed_mean.unwrap_or_default()], predicted_means, other_half_mean, deg_flag).collect()
    });
    write_csv(once(header.collect_vec()).chain(records))
}

/// Writes a line for each feature, with its mean and its weight in every encoder and decoder.
pub fn export_dpca_axes(data: &PreprocessedData, DpcaFit { model, view }: &DpcaFit) -> Vec<u8> {
    let [_, feature_noun] = data.dataset.get_axis_nouns();
    let format_names = |axis_kind| {
        izip!(1usize.., &view.result.component_group)
            .map(move |(number, group)| format!("{axis_kind} {number} ({group})"))
    };
    let header = chain!([feature_noun.into(), "centre".into()], format_names("encoder"), format_names("decoder"));
    let feature_means = model.compute_feature_means().insert_axis(Axis(0));
    let weights = ndarray::concatenate![Axis(0), feature_means, model.stack_encoders(), model.stack_decoders()];
    let records = izip!(&data.dataset.feature_names, weights.columns())
        .map(|(name, values)| chain!([name.clone()], values.iter().map(f64::to_string)).collect());
    write_csv(once(header.collect_vec()).chain(records))
}
