//! The settings that control how the dataset is loaded and preprocessed.

use std::sync::Arc;

use leptos::prelude::*;
use unbraid_api::views::DatasetSummary;

use super::setting_field::{SettingFields, SettingSelect};
use crate::{
    components::{Disclosure, SelectOption},
    controller::use_controller,
};

/// The settings whose choices the file defines.
const FILE_CHOICE_KEYS: &[&str] = &["matrix", "names", "cells", "event"];
/// The settings of a reader of spike times, which resolves `bin`.
const BINNING_KEYS: &[&str] = &["span", "bin", "clock"];
const RECORDING_KEYS: &[&str] = &["smooth", "window", "recorded", "min-trials", "subset"];
const MATRIX_KEYS: &[&str] = &["values", "subset"];

#[component]
pub fn ImportOptions(dataset: Arc<DatasetSummary>) -> impl IntoView {
    let controller = use_controller();
    let (title, preprocess_keys) = if dataset.is_recording {
        ("Smoothing, window and import options", RECORDING_KEYS)
    } else {
        ("Import options", MATRIX_KEYS)
    };
    view! {
        <Disclosure title>
            <ReaderFields dataset />
            <SettingFields keys=preprocess_keys />
            <label class="field tall">
                <span>"Load from URL"</span>
                <input
                    type="url"
                    placeholder="https://…"
                    on:change:target=move |event| controller.open_url(event.target().value().trim())
                />
            </label>
        </Disclosure>
    }
}

/// The controls for the options that the reader of `dataset` supports.
#[component]
fn ReaderFields(dataset: Arc<DatasetSummary>) -> impl IntoView {
    let read_options = &dataset.read_options;
    let mut choice_fields = Vec::new();
    for &key in FILE_CHOICE_KEYS {
        for (option_key, values) in &read_options.available_values {
            if option_key == key && values.len() > 1 {
                let options: Vec<_> = values.iter().map(SelectOption::from_value).collect();
                choice_fields.push(view! { <SettingSelect key options /> });
            }
        }
    }
    let binning_keys = if read_options.to_link().get("bin").is_some() { BINNING_KEYS } else { &[] };
    let has_named_axes = !read_options.shape.is_empty() && !read_options.has_inferred_axes;
    view! {
        {choice_fields}
        <SettingFields keys=binning_keys />
        {has_named_axes.then(|| view! { <AxisEditor dataset /> })}
    }
}

/// A name input for each axis of an N-dimensional array.
#[component]
pub fn AxisEditor(dataset: Arc<DatasetSummary>) -> impl IntoView {
    let (controller, read_options) = (use_controller(), &dataset.read_options);
    let axis_names = RwSignal::new(read_options.to_link().get_values("axis"));
    let render_input = |(axis_index, length): (usize, &usize)| {
        let rename_axis = move |text: String| {
            if let Some(name) = axis_names.write().get_mut(axis_index) {
                *name = text.trim().into();
            }
        };
        let initial_name = axis_names.read_untracked().get(axis_index).cloned().unwrap_or_default();
        view! {
            <label class="field">
                <span>{format!("Axis {}, of {length}", axis_index + 1)}</span>
                <input
                    type="text"
                    value=initial_name
                    on:input:target=move |event| rename_axis(event.target().value())
                />
            </label>
        }
    };
    let apply_names = move |_| controller.edit_link(|link| link.edit_setting("axis", &axis_names.get_untracked()));
    let button_class = if read_options.has_inferred_axes { "primary" } else { "" };
    view! {
        <div class="stack">
            {read_options.shape.iter().enumerate().map(render_input).collect_view()}
            <p class="help">
                "Name each axis: neuron, time, trial, or a factor such as stimulus. For a plain matrix: cell and gene."
            </p>
            <button class=button_class on:click=apply_names>"Use these axes"</button>
        </div>
    }
}
