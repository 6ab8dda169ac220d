//! The Data panel: dataset selection, and a summary of the loaded dataset.

use std::sync::Arc;

use leptos::prelude::*;
use unbraid_api::{settings::EXAMPLES, views::DatasetSummary};
use unbraid_core::text::pluralize;

use super::{
    genes::GeneControls,
    import_options::{AxisEditor, ImportOptions},
    setting_field::use_setting_value,
};
use crate::{
    components::{FilePicker, NoteList, Select, SelectOption},
    controller::use_controller,
    state::use_run_state,
    storage::has_user_data,
};

/// The URL and the label of each public dataset.
const REMOTE_DATASETS: &[(&str, &str)] = &[
    ("https://exampledata.scverse.org/pertpy/kang_2018.h5ad", "Kang et al. 2018, in full (download)"),
    (
        "https://raw.githubusercontent.com/theislab/scvelo_notebooks/master/data/DentateGyrus/10X43_1.h5ad",
        "Dentate gyrus, in full (download)",
    ),
];

#[component]
pub fn DatasetControls() -> impl IntoView {
    let state = use_run_state();
    let list_notes = move || {
        let Some(dataset) = state.dataset.get() else { return Vec::new() };
        let sample = state.plot_sample.get();
        dataset.notes.iter().chain(sample.iter().flat_map(|sample| &sample.notes)).cloned().collect()
    };
    let has_genes =
        move || state.dataset.get().is_some_and(|dataset| !dataset.is_recording && dataset.image_shape.is_none());
    view! {
        <div class="stack">
            <Show when=move || !state.is_hidden("data")><DatasetPicker /></Show>
            {move || state.dataset.get().map(|dataset| view! { <DatasetOverview dataset /> })}
            <NoteList notes=list_notes />
            <Show when=has_genes><GeneControls /></Show>
            {move || state.dataset.get().map(|dataset| view! { <ImportOptions dataset /> })}
        </div>
    }
}

/// Returns the built-in datasets, followed by the link's `data_source` if it is not one of them.
fn list_dataset_options(data_source: &str) -> Vec<SelectOption> {
    let mut datasets: Vec<(&str, &str)> = [EXAMPLES, REMOTE_DATASETS].concat();
    if datasets.iter().all(|&(value, _)| value != data_source) {
        datasets.push((data_source, if data_source == "file" { "Your own file" } else { data_source }));
    }
    datasets.into_iter().map(|(value, label)| SelectOption::new(value, label)).collect()
}

#[component]
fn DatasetPicker() -> impl IntoView {
    let (controller, data_source) = (use_controller(), use_setting_value("data"));
    let (open_files, add_files) = (move |files| controller.open_files(files), move |files| controller.add_files(files));
    let state = use_run_state();
    let has_open_files =
        move || state.import.get().is_some_and(|import| import.file_set_id != 0) && has_user_data(&state.link.read());
    view! {
        <div class="stack">
            <div class="stacked">
                <Select
                    label="Data set"
                    options=move || list_dataset_options(&data_source.read())
                    value=data_source
                    on_change=move |value: String| controller.open_dataset(&value)
                />
            </div>
            <div class="row">
                <FilePicker label="Open files…" on_select=open_files />
                <FilePicker label="Folder…" is_directory_picker=true on_select=open_files />
            </div>
            <p class="help">
                "Or drop them anywhere, one sample or several: .h5ad, .rds, 10x, Zarr, .loom, .h5mu, CSV, .xlsx, .npy, "
                ".npz, .mat, .nwb, Kilosort, .zip, .tar.gz, or a saved run."
            </p>
            <Show when=has_open_files>
                <div class="row">
                    <FilePicker label="Add files…" on_select=add_files />
                    <FilePicker label="Add a folder…" is_directory_picker=true on_select=add_files />
                </div>
                <p class="help">"More samples, labels, a sample sheet or gene names."</p>
            </Show>
        </div>
    }
}

/// The size and title of `dataset`, and the axis editor if the axis names were inferred and so require confirmation.
#[component]
fn DatasetOverview(dataset: Arc<DatasetSummary>) -> impl IntoView {
    let [row_noun, feature_noun] = &dataset.nouns;
    let size_text =
        format!("{} × {}", pluralize(dataset.row_count, row_noun), pluralize(dataset.feature_count, feature_noun));
    let title = EXAMPLES.iter().all(|&(_, label)| label != dataset.title).then(|| dataset.title.clone());
    let needs_axis_names = !dataset.read_options.shape.is_empty() && dataset.read_options.has_inferred_axes;
    view! {
        <p class="summary"><strong>{size_text}</strong><span>{title}</span></p>
        {needs_axis_names.then(|| view! { <AxisEditor dataset /> })}
    }
}
