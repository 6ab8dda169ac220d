//! The Export panel: the downloadable files and the methods paragraph of a finished run.

use std::sync::Arc;

use leptos::{prelude::*, task::spawn_local};
use unbraid_api::protocol::ExportKind;
use unbraid_core::Error;

use super::{pinned_models::PinCheckbox, spec::PanelSpec};
use crate::{
    browser::{clipboard::copy_text, download::save_blob},
    components::{Disclosure, FilePicker},
    controller::use_controller,
    state::{SelectedModel, use_run_state, use_ui_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "export",
    title: "Export",
    is_dimmed_during_run: true,
    delay_steps: 3,
    is_available: |state| state.selected_model.read().is_some() && !state.has_preview.get(),
    view: || view! { <ExportPanel /> }.into_any(),
};

#[derive(Clone)]
struct ExportFile {
    button_label: &'static str,
    kind: ExportKind,
    /// The part of the file name that follows the run's name.
    title: String,
    extension: &'static str,
}

/// `prediction_method` is the method of the predicted cells, where `None` selects the default one.
fn list_export_files(model: &SelectedModel, prediction_method: Option<String>) -> Vec<ExportFile> {
    let cells_title = format!("predicted cells {}", prediction_method.as_deref().unwrap_or_default());
    let mut files = vec![
        ("Download run", ExportKind::Archive, "run", "unbraid"),
        ("Report (JSON)", ExportKind::Report, "report", "json"),
        ("Latents (CSV)", ExportKind::Latents(model.index), "latents", "csv"),
        ("Rows and latents (.h5ad)", ExportKind::AnnData(model.index), "annotated", "h5ad"),
        ("Weights (safetensors)", ExportKind::Weights(model.index), "weights", "safetensors"),
    ];
    if model.run.has_programs() {
        files.push(("Programs (CSV)", ExportKind::Programs(model.index), "programs", "csv"));
    }
    if !model.run.link.get_levels("from.").is_empty() {
        files.push(("Predicted means (CSV)", ExportKind::Predictions(model.index), "predictions", "csv"));
        let kind = ExportKind::PredictedCells(model.index, prediction_method);
        files.push(("Predicted cells (.h5ad)", kind, &cells_title, "h5ad"));
    }
    if model.run.dpca.is_some() {
        files.push(("Encoders and decoders (CSV)", ExportKind::DpcaAxes, "axes", "csv"));
    }
    files
        .into_iter()
        .map(|(button_label, kind, title, extension)| ExportFile { button_label, kind, title: title.into(), extension })
        .collect()
}

#[component]
fn ExportPanel() -> impl IntoView {
    view! {
        <div class="stack">
            <ExportButtons />
            <p class="help">
                "A downloaded run holds the data too, and opens here without training. \
                 Every figure and table has its own buttons."
            </p>
            <Disclosure title="Methods paragraph"><MethodsParagraph /></Disclosure>
        </div>
    }
}

#[component]
fn ExportButtons() -> impl IntoView {
    let (state, ui_state, controller) = (use_run_state(), use_ui_state(), use_controller());
    let download_action = Action::new_local(move |(model, file): &(Arc<SelectedModel>, ExportFile)| {
        let ExportFile { kind, title, extension, .. } = file.clone();
        let run_name = match kind {
            ExportKind::Archive | ExportKind::Report => model.format_run_download_name(),
            _ => model.format_download_name(),
        };
        let (run_id, response) = (model.run.id, controller.export_run(&model.run, kind));
        ui_state.run_awaiting_file.set(None);
        async move {
            match response.await {
                Ok(blob) => save_blob(&run_name, &title, extension, &blob),
                Err(Error::Canceled) => {
                    ui_state.show_warning("That run is no longer in memory. Open it again from the saved runs.");
                }
                Err(Error::AnnDataFileRequired(_)) => ui_state.run_awaiting_file.set(Some(run_id)),
                Err(error) => ui_state.show_warning(error),
            }
        }
    });
    let render_file_prompt = move || {
        let model = controller.get_model_awaiting_file()?;
        let message = Error::AnnDataFileRequired(model.run.dataset.title.clone()).to_string();
        let (button_label, kind) = ("Export without them", ExportKind::LoadedAnnData(model.index));
        let file = ExportFile { button_label, kind, title: "matrix and latents".into(), extension: "h5ad" };
        let download_file = move |_| _ = download_action.dispatch_local((model.clone(), file.clone()));
        Some(view! {
            <div class="row">
                <p class="grow" role="alert">{message}</p>
                <FilePicker label="Choose the file…" on_select=move |files| controller.open_files(files) />
                <button on:click=download_file>{button_label}</button>
            </div>
        })
    };
    let render_buttons = move || {
        let model = state.selected_model.get()?;
        let render_button = |file: ExportFile| {
            let (model, label) = (model.clone(), file.button_label);
            let download_file = move |_| _ = download_action.dispatch_local((model.clone(), file.clone()));
            view! { <button on:click=download_file>{label}</button> }
        };
        let files = list_export_files(&model, ui_state.prediction_method.get());
        Some(view! {
            <div class="row">
                {files.into_iter().map(render_button).collect_view()}
                <PinCheckbox label="Pin this run, to compare" />
            </div>
        })
    };
    (render_buttons, render_file_prompt)
}

#[component]
fn MethodsParagraph() -> impl IntoView {
    let state = use_run_state();
    let methods_text =
        Memo::new(move |_| state.finished_run.get().map(|run| run.summary.methods_text.clone()).unwrap_or_default());
    let copy_paragraph = move |_| {
        let text = methods_text.get_untracked();
        spawn_local(async move { _ = copy_text(&text).await });
    };
    view! {
        <p class="methods">{methods_text}</p>
        <div class="row"><button on:click=copy_paragraph>"Copy the paragraph"</button></div>
    }
}
