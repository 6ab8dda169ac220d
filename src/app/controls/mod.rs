//! The setting controls. Each control edits the link, and every edit starts a run.

mod covariates;
mod dataset;
mod genes;
mod hold_out;
mod import_options;
mod labels;
mod level_editor;
mod method;
mod setting_field;

use leptos::prelude::*;

pub use self::hold_out::{HOLD_OUT_KEYS, HoldOutControls};
use self::{dataset::DatasetControls, labels::LabelControls, method::MethodControls};
use crate::{components::Panel, state::use_run_state};

/// The panels of the sidebar.
#[component]
pub fn Controls() -> impl IntoView {
    let state = use_run_state();
    let has_columns = move || state.dataset.get().is_some_and(|dataset| !dataset.columns.is_empty());
    view! {
        <Panel key="data-panel" title="Data"><DatasetControls /></Panel>
        <Panel key="method-panel" title="Method"><MethodControls /></Panel>
        <Panel key="labels-panel" title="Labels" is_available=has_columns><LabelControls /></Panel>
    }
}
