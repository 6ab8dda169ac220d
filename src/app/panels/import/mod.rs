//! The panel that shows how the user's files were read, and has the controls that change it.

mod settings;
mod table;

use itertools::Itertools;
use leptos::{html::Details, prelude::*};
use unbraid_api::{import::Role, link::Link, views::DatasetSummary};
use unbraid_core::{Error, text::pluralize};

use self::{
    settings::{RoleChanges, RoleForm, TableSettings},
    table::render_table,
};
use super::spec::PanelSpec;
use crate::{
    state::{RunState, RunStatus, use_run_state},
    storage::has_user_data,
};

pub static PANEL: PanelSpec = PanelSpec {
    key: "preview",
    title: "How your files were read",
    is_dimmed_during_run: false,
    delay_steps: 0,
    is_available: |state| {
        state.import.get().is_some_and(|import| !import.preview.tables.is_empty()) && has_user_data(&state.link.read())
    },
    view: || view! { <ImportPanel /> }.into_any(),
};

#[component]
fn ImportPanel() -> impl IntoView {
    let (state, details_ref) = (use_run_state(), NodeRef::<Details>::new());
    let is_open = state.is_import_preview_open;
    let record_toggle = move |_| {
        if let Some(details) = details_ref.try_get_untracked().flatten() {
            is_open.set(details.has_attribute("open"));
        }
    };
    view! {
        <details node_ref=details_ref prop:open=move || is_open.get() on:toggle=record_toggle>
            <summary>{move || format_summary(state)}</summary>
            <Show when=move || is_open.get()><ImportDetails /></Show>
        </details>
    }
}

#[component]
fn ImportDetails() -> impl IntoView {
    let state = use_run_state();
    let link_roles = Memo::new(move |_| state.link.read().get_levels("role."));
    // The tables are updated in place, so that a menu keeps the focus and a table its scroll position.
    let render_tables = move || {
        let (import, link_roles) = (state.import.get()?, link_roles.get());
        let omitted_count = import.preview.omitted_table_count;
        let omission_text =
            (omitted_count > 0).then(|| format!("Not shown: {}.", pluralize(omitted_count, "more table")));
        Some(view! {
            {import.preview.tables.iter().map(|table| render_table(table, &link_roles)).collect_view()}
            {omission_text.map(|text| view! { <p class="help">{text}</p> })}
        })
    };
    view! {
        <div class="stack">
            <TableSettings />
            {render_tables}
            <RoleForm />
            <RoleChanges link_roles />
        </div>
    }
}

fn format_summary(state: RunState) -> String {
    match state.dataset.get().filter(|_| state.import.get().is_some_and(|import| !import.preview.has_failed)) {
        Some(dataset) => describe_dataset(&dataset, &state.link.read()),
        None if matches!(*state.status.read(), RunStatus::Failed(Error::Fixable { .. })) => {
            "Not read yet: answer the question above".into()
        }
        None => "Not read with these settings".into(),
    }
}

/// Returns the size, the orientation, the value scale, the factors and the replicate column in one line.
fn describe_dataset(dataset: &DatasetSummary, link: &Link) -> String {
    let [row_noun, feature_noun] = &dataset.nouns;
    let factor_names = link.get_values("factor").iter().filter(|name| !name.is_empty()).join(", ");
    let replicate = dataset.read_options.roles.iter().find(|(_, role)| **role == Role::Replicate);
    let parts = [
        Some(format!(
            "{} × {}",
            pluralize(dataset.row_count, row_noun),
            pluralize(dataset.feature_count, feature_noun)
        )),
        link.get("cells").map(|orientation| format!("{row_noun}s in {orientation}")),
        link.get("values").map(|scale| format!("values: {scale}")),
        link.get("factor")
            .map(|_| format!("factors: {}", if factor_names.is_empty() { "none" } else { &factor_names })),
        replicate.map(|(name, _)| format!("replicate: {name}")),
    ];
    parts.into_iter().flatten().join(" · ")
}
