//! The pinned models, side by side, and the checkbox that pins the selected one.

use std::sync::Arc;

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::link::Link;

use super::scores::{LatentMeasure, build_latent_table};
use crate::{
    components::{Checkbox, DataTable, TableData, format_latent_name},
    plot::{
        Axes, Axis, Figure, Style, SvgCanvas,
        color::{GRAY, get_level_color},
    },
    state::{use_run_state, use_saved_runs},
    storage::SavedRunEntry,
};

/// The settings whose values are lists in a sweep.
const SWEEP_KEYS: [&str; 4] = ["beta", "capacity", "gamma", "seed"];

/// Pins or unpins the selected model.
#[component]
pub fn PinCheckbox(label: &'static str) -> impl IntoView {
    let (pins, selected_model) = (use_saved_runs().pins, use_run_state().selected_model);
    let is_pinned =
        move || selected_model.get().is_some_and(|model| pins.is_pinned(&model.run.summary.link, Some(model.index)));
    let set_pinned = move |is_pinned| match selected_model.get_untracked() {
        Some(model) if is_pinned => pins.pin_model(&model),
        Some(model) => pins.unpin(&model.run.summary.link, Some(model.index)),
        None => {}
    };
    view! { <Checkbox label checked=is_pinned on_change=set_pinned /> }
}

#[component]
pub fn PinnedModels() -> impl IntoView {
    let pins = use_saved_runs().pins;
    let render_models = move || {
        pins.models.get().into_iter().map(|(index, entry)| view! { <PinnedModel index entry /> }).collect_view()
    };
    view! { <div class="columns pinned">{render_models}</div> }
}

#[component]
fn PinnedModel(index: usize, entry: Arc<SavedRunEntry>) -> impl IntoView {
    let saved_runs = use_saved_runs();
    let link = Link::parse(&entry.link);
    let is_sweep = SWEEP_KEYS.iter().any(|key| link.get(key).is_some_and(|values| values.contains(',')));
    let model_label = match entry.model_label.as_str() {
        "" if is_sweep => " – its first model".into(),
        "" => String::new(),
        label => format!(" – {label}"),
    };
    let score_table = build_latent_table(&entry.scores, &entry.kl, LatentMeasure::Precision)
        .map(|table| TableData { caption: format_summary_scores(&entry, is_sweep), ..table });
    let download_name = Signal::stored(entry.format_download_name());
    let entry = StoredValue::new(entry);
    let run_name = Signal::derive(move || {
        let (database, entry) = (saved_runs.database.read(), entry.get_value());
        let stored_entry = database.get_run(&entry.link).and_then(|run| run.entry.as_ref());
        format!("{}{model_label}", stored_entry.unwrap_or(&entry).name)
    });
    let unpin_model = move |_| saved_runs.pins.unpin(&entry.get_value().link, Some(index));
    let draw_model = move |canvas: &mut SvgCanvas| draw_latents(canvas, &entry.get_value());
    view! {
        <div class="stack scores">
            <div class="row">
                <p class="name grow">{run_name}</p>
                <button class="quiet" on:click=unpin_model>"Unpin"</button>
            </div>
            <DataTable title="Pinned scores" data=Signal::stored(score_table) run_name=download_name />
            <Figure title="Pinned latents" caption="" draw=draw_model run_name=download_name />
        </div>
    }
}

fn format_summary_scores(entry: &SavedRunEntry, is_sweep: bool) -> String {
    let metric_scores = (entry.metric_labels.iter())
        .filter_map(|(key, label)| Some((label.as_str(), entry.scores.get_summary_score(key)?)));
    let prediction_label = if is_sweep { "mean Δ Pearson of the whole sweep" } else { "Δ Pearson of the prediction" };
    let prediction_score = entry.headline_scores.get("prediction").map(|&score| (prediction_label, score));
    metric_scores.chain(prediction_score).map(|(label, score)| format!("{label} {score:.2}")).join(" · ")
}

fn draw_latents(canvas: &mut SvgCanvas, entry: &SavedRunEntry) -> Option<()> {
    // Unlabeled rows are the last group of `entry.points`, under the empty name.
    let levels = entry.points.keys().filter(|level| !level.is_empty()).cloned().collect_vec();
    let create_style = |level_index: usize| match levels.get(level_index) {
        Some(level) => Style::new(get_level_color(&levels, level_index)).with_highlight_key("pinned", level),
        None => Style::new(GRAY),
    };
    canvas.draw_legend(
        levels.iter().enumerate().map(|(index, level)| (level.clone(), create_style(index).with_dot_marker())),
    );
    let [x_axis, y_axis] = [0, 1].map(|dimension| {
        let values = entry.points.values().flatten().map(|point| point[dimension].into());
        Axis::from_values(format_latent_name(entry.axes[dimension]), values)
    });
    let mut axes = Axes::new(canvas, 280.0, x_axis, y_axis);
    for (level_index, points) in entry.points.values().enumerate() {
        let style = create_style(level_index).with_width(4.5).with_opacity(0.8);
        axes.draw_dots(points.iter().map(|point| point.map(f64::from)), &style);
    }
    Some(())
}
