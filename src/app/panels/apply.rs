//! The panel that applies the selected model to another file.

use std::sync::Arc;

use leptos::prelude::*;
use unbraid_api::apply::{AppliedView, EXPECTED_FLAGGED_PERCENT, LevelCount};
use unbraid_core::text::{format_count, pluralize};

use super::spec::PanelSpec;
use crate::{
    browser::download::save_blob,
    components::{DataTable, FilePicker, NoteList, TableCell, TableData, TableRow},
    controller::use_controller,
    state::{Application, ApplicationStatus, use_run_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "apply",
    title: "Apply to another file",
    is_dimmed_during_run: true,
    delay_steps: 3,
    is_available: |state| {
        state.finished_run.get().is_some_and(|run| !run.dataset.is_recording) && !state.has_preview.get()
    },
    view: || view! { <ApplyPanel /> }.into_any(),
};

/// The table has at most this many levels: those with the highest flagged share.
const MAX_LEVEL_COUNT: usize = 40;

#[component]
fn ApplyPanel() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let render_application = move || {
        let application = state.get_application()?;
        Some(match &application.status {
            ApplicationStatus::Running => view! { <p role="status">"Applying the model…"</p> }.into_any(),
            ApplicationStatus::Failed(error) => {
                view! { <p class="problem" role="alert">{error.to_string()}</p> }.into_any()
            }
            ApplicationStatus::Done { .. } => view! { <AppliedResult application /> }.into_any(),
        })
    };
    view! {
        <div class="stack">
            <div class="row">
                <FilePicker label="Choose another file…" on_select=move |files| controller.apply_to_files(files) />
                <p class="help grow">
                    "Or drop it on this panel. The model encodes it without training, and this run stays as it is."
                </p>
            </div>
            {render_application}
        </div>
    }
}

#[component]
fn AppliedResult(application: Arc<Application>) -> impl IntoView {
    let ApplicationStatus::Done { view, csv } = &application.status else { return None };
    let (state, model) = (use_run_state(), &application.model);
    let [row_noun, feature_noun] = &model.run.dataset.nouns;
    let counts_text = format!(
        "{}, with {} of the model's {} ({} missing).",
        pluralize(view.row_count, row_noun),
        format_count(view.model_feature_count - view.missing_feature_count),
        pluralize(view.model_feature_count, feature_noun),
        format_count(view.missing_feature_count)
    );
    let flagged_text = format!(
        "Flagged: {} ({}), which the model reconstructs badly. About {EXPECTED_FLAGGED_PERCENT} % is expected for \
         {row_noun}s like the training {row_noun}s. A higher share suggests a type or a batch that the model has not \
         seen; a {row_noun} without a flag can still be of a new type.",
        pluralize(view.flagged_count, row_noun),
        format_share(view.flagged_count, view.row_count)
    );
    let plot_text = model.run.dpca.is_none().then(|| {
        let plotted_text = pluralize(view.sample.row_names.len(), row_noun);
        let text = format!("The Latent space plot shows {plotted_text} as diamonds, or as crosses if flagged.");
        view! { <p class="help">{text}</p> }
    });
    let (run_name, title, csv) = (model.format_download_name(), format!("applied to {}", view.title), csv.clone());
    Some(view! {
        <p class="summary" role="status"><strong>{view.title.clone()}</strong><span>{counts_text}</span></p>
        <p>{flagged_text}</p>
        {plot_text}
        <DataTable title="Flagged share by label" data=Signal::stored(build_level_table(view)) />
        <NoteList notes=view.notes.clone() />
        <div class="row">
            <button on:click=move |_| save_blob(&run_name, &title, "csv", &csv)>"Latents and errors (CSV)"</button>
            <button on:click=move |_| state.latest_application.set(None)>"Remove the other file"</button>
        </div>
    })
}

fn format_share(count: usize, total_count: usize) -> String {
    format!("{:.1} %", 100.0 * count as f64 / total_count as f64)
}

/// Returns `None` for a file without labels.
fn build_level_table(view: &AppliedView) -> Option<TableData> {
    let get_share = |counts: &LevelCount| counts.flagged_count as f64 / counts.row_count as f64;
    let mut levels: Vec<_> = view
        .level_counts
        .iter()
        .flat_map(|(factor_name, levels)| levels.iter().map(move |counts| (factor_name, counts)))
        .collect();
    levels.sort_by(|(_, left), (_, right)| get_share(right).total_cmp(&get_share(left)));
    let build_row = |&(factor_name, counts): &(&String, &LevelCount)| {
        let share_text = format_share(counts.flagged_count, counts.row_count);
        TableRow::new([
            format!("{factor_name}: {}", counts.level).into(),
            TableCell { color_intensity: Some(get_share(counts)), ..share_text.into() },
            counts.flagged_count.to_string().into(),
            counts.row_count.to_string().into(),
        ])
    };
    let scope =
        if levels.len() > MAX_LEVEL_COUNT { format!("The {MAX_LEVEL_COUNT} labels") } else { "The labels".into() };
    (!levels.is_empty()).then(|| TableData {
        header: ["Label", "Share", "Flagged", "Total"].map(String::from).into(),
        rows: levels.iter().take(MAX_LEVEL_COUNT).map(build_row).collect(),
        caption: format!("{scope} of the other file, with those that the model fits worst at the top."),
    })
}
