//! The table of each prediction method's accuracy.

use unbraid_api::{
    cross_validation::CEILING_METHOD,
    report::{PredictionMetrics, PredictionSummary},
    settings::find_label,
    views::PredictionView,
};

use crate::components::{TableCell, TableData, TableRow};

const METHOD_DESCRIPTIONS: &[(&str, &str)] = &[
    ("no-change", "Baseline: the source as it is"),
    ("overall-mean", "Baseline: the mean of all fitted rows"),
    ("mean-shift", "Baseline: the other types' mean change"),
    ("nearest-shift", "Baseline: the change of the closest type"),
    ("weighted-shift", "Baseline: closer types count for more"),
    ("nearest-seen", "Baseline: the closest seen group"),
    ("dpca", "dPCA's fill from the lower-order terms"),
    ("recommended", "A cross-validated blend of the other types' changes and the model"),
    ("latent-shift", "The model: the others' mean change in latents"),
    ("traversal", "The model: the change along the factor's own latent"),
    ("traversal-best", "The model: the change along whichever latent comes closest"),
    (CEILING_METHOD, "Ceiling: half the real rows against the other half"),
];

pub fn build_method_table(prediction: &PredictionView) -> TableData {
    // `split-half` is the noise ceiling, so it does not compete for the lowest error.
    let min_error = (prediction.methods.iter())
        .filter(|(name, _)| *name != CEILING_METHOD)
        .filter_map(|(_, summary)| Some(summary.metrics?.mse_deg))
        .fold(f64::MAX, f64::min);
    let build_row = |(name, PredictionSummary { metrics, uses_target, selection }): (&String, &PredictionSummary)| {
        let format_score =
            |score: Option<f64>| TableCell::from(score.map_or("–".into(), |score| format!("{score:.3}")));
        let format_metric = |get_value: fn(PredictionMetrics) -> f64| format_score(metrics.map(get_value));
        let description = find_label(METHOD_DESCRIPTIONS, name).unwrap_or_default();
        let selection_suffix = selection.as_ref().map(|selection| format!(" ({selection})")).unwrap_or_default();
        let cells = vec![
            name.into(),
            TableCell {
                color_intensity: metrics.map(|metrics| metrics.delta_pearson_deg),
                ..format_metric(|metrics| metrics.delta_pearson_deg)
            },
            TableCell {
                is_best: metrics.is_some_and(|metrics| metrics.mse_deg == min_error),
                ..format_metric(|metrics| metrics.mse_deg)
            },
            format_metric(|metrics| metrics.delta_pearson),
            format_metric(|metrics| metrics.r2_deg),
            format_metric(|metrics| metrics.r2),
            format_score(metrics.and_then(|metrics| metrics.r2_variance)),
            format_score(metrics.and_then(|metrics| metrics.energy_distance)),
            if *uses_target { "yes" } else { "no" }.into(),
            format!("{description}{selection_suffix}").into(),
        ];
        TableRow { class: if *name == prediction.selected_method { "own" } else { "" }, cells }
    };
    let header = [
        "Method",
        "Δ Pearson, DEGs",
        "Error, DEGs",
        "Δ Pearson",
        "R², DEGs",
        "R²",
        "R², variances",
        "Energy distance",
        "Used the target",
        "What it is",
    ];
    let caption = "Δ Pearson correlates the predicted change with the real one. \
                   It is high for any move toward the overall mean, so compare the errors too. \
                   R² is misleading: even no change scores high. \
                   R² of the variance and the energy distance compare the spread of predicted and real rows too; \
                   an energy distance near that of split-half, about 0, means that they are alike. \
                   A method that used the target is not a true prediction.";
    TableData {
        header: header.map(String::from).into(),
        rows: prediction.methods.iter().map(build_row).collect(),
        caption: caption.into(),
    }
}
