//! Summarizes a finished run as an entry of the saved-run list.

use std::fmt::Write;

use unbraid_core::NamedMap;

use super::run::{Run, SelectedModel};
use crate::storage::SavedRunEntry;

/// The settings that a run's name lists when they differ from their defaults.
const NAME_SETTING_KEYS: [&str; 14] = [
    "event",
    "bin",
    "subset",
    "smooth",
    "window",
    "latents",
    "steps",
    "hidden",
    "batch",
    "rate",
    "components",
    "sample",
    "lambda",
    "shuffles",
];
const MAX_POINT_COUNT: usize = 600;

pub fn build_entry(model: &SelectedModel) -> SavedRunEntry {
    let (run, summary, ranking) = (&model.run, model.model_summary(), model.rank_latents());
    let axes = [ranking[0], ranking[1 % ranking.len()]];
    SavedRunEntry {
        link: run.summary.link.clone(),
        name: format_run_name(run),
        timestamp_ms: js_sys::Date::now(),
        data_key: format!("{} {}", run.dataset.hash, run.dataset.read_options.to_link()),
        headline_scores: run.summary.headline_scores.clone(),
        model_label: if run.summary.models.len() > 1 { run.format_model_label(summary) } else { String::new() },
        download_prefix: model.format_download_name(),
        scores: summary.scores.clone(),
        metric_labels: run.summary.metric_labels.clone(),
        kl: summary.fit.kl.clone(),
        axes,
        points: group_points_by_level(model, axes),
    }
}

/// Returns the first rows' coordinates on the latents `axes`, grouped by the level of the first selected factor.
fn group_points_by_level(model: &SelectedModel, axes: [usize; 2]) -> NamedMap<Vec<[f32; 2]>> {
    let factor = model.run.plot_sample.selected_factors().first();
    let mut points: NamedMap<Vec<_>> =
        factor.iter().flat_map(|factor| &factor.levels).map(|level| (level.clone(), vec![])).collect();
    for (row, latents) in model.view.latent.outer_iter().enumerate().take(MAX_POINT_COUNT) {
        let level = factor.and_then(|factor| factor.get_label(row)).unwrap_or_default();
        points.entry(level.into()).or_default().push(axes.map(|axis| latents[axis]));
    }
    points
}

fn format_run_name(run: &Run) -> String {
    let method = run.link.get_method();
    let mut name = format!("{}: {}", run.dataset.title, method.label);
    match run.summary.models.as_slice() {
        [model] if method.is_vae() => _ = write!(name, ", {}", run.format_model_label(model)),
        [_] => {}
        models => _ = write!(name, ", a sweep of {}", models.len()),
    }
    for (key, value) in run.link.pairs() {
        if NAME_SETTING_KEYS.contains(&key) && !run.link.is_default(key, value) && (key, value) != ("smooth", "0") {
            _ = write!(name, ", {key} {value}");
        }
    }
    if !run.link.get_levels("keep.").is_empty() {
        name.push_str(", some levels left out");
    }
    for (index, (_, level)) in run.link.get_levels("hold.").iter().enumerate() {
        _ = write!(name, "{} {level}", if index == 0 { ", without" } else { "" });
    }
    name
}
