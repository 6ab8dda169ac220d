//! The controls that apply to whole tables, and those for the roles that a link sets.

use itertools::Itertools;
use leptos::{ev::SubmitEvent, prelude::*};
use unbraid_api::{import::ROLES, settings::SettingSpec};

use crate::{
    components::{Select, SelectOption},
    controller::use_controller,
    state::{RunState, use_run_state},
};

/// Returns the keys that apply to the previewed files. Each has the value used for the first table that decided it.
fn list_table_settings(state: RunState) -> Vec<(String, String)> {
    let Some(import) = state.import.get() else { return vec![] };
    let mut settings = import.preview.tables.iter().flat_map(|table| table.settings.clone()).collect_vec();
    if !import.preview.has_failed && state.dataset.get().is_some_and(|dataset| dataset.has_programs()) {
        settings.push(("values".into(), String::new()));
    }
    settings
}

#[component]
pub fn TableSettings() -> impl IntoView {
    let state = use_run_state();
    let list_settings = move || {
        let keys = list_table_settings(state).into_iter().map(|(key, _)| key).filter(|key| !state.is_hidden(key));
        keys.filter_map(|key| SettingSpec::find(&key)).unique_by(|setting| setting.key).collect_vec()
    };
    view! {
        <div class="row">
            <For each=list_settings key=|setting| setting.key children=|setting| view! { <TableSetting setting /> } />
        </div>
    }
}

#[component]
fn TableSetting(setting: &'static SettingSpec) -> impl IntoView {
    let (state, controller, key) = (use_run_state(), use_controller(), setting.key);
    let get_link_value = move || state.link.read().get(key).map(String::from);
    let get_used_value = move || {
        let mut settings = list_table_settings(state).into_iter();
        settings.find(|(other_key, value)| other_key == key && !value.is_empty()).map(|(_, value)| value)
    };
    let get_value = move || get_link_value().or_else(get_used_value).unwrap_or_default();
    let set_value = move |value: String| controller.set_import_setting(key, value.trim());
    let Some(choices) = setting.kind.list_choices() else {
        return view! {
            <label class="field">
                <span>{setting.label}</span>
                <input type="text" prop:value=get_value on:change:target=move |event| set_value(event.target().value()) />
            </label>
        }
        .into_any();
    };
    let list_options = move || {
        let (link_value, used_value) = (get_link_value(), get_used_value());
        let is_inferred = |value: &str| {
            controller.is_inferred(key, value) || link_value.is_none() && used_value.as_deref() == Some(value)
        };
        let mut options = vec![];
        if !is_inferred(&get_value()) {
            options.push(SelectOption::new("", "From the data"));
        }
        for &(value, label) in &choices {
            let label = if key == "cells" { format!("Cells in {value}") } else { label.into() };
            options.push(SelectOption::new(value, if is_inferred(value) { label + " (inferred)" } else { label }));
        }
        options
    };
    // The sidebar has controls with the settings' own labels.
    let label = match key {
        "cells" => "Orientation",
        "values" => "Values are",
        _ => setting.label,
    };
    view! { <Select label options=list_options value=get_value on_change=set_value /> }.into_any()
}

/// Sets the role of a column or a row that the preview omits.
#[component]
pub fn RoleForm() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let (name, role) = (RwSignal::new(String::new()), RwSignal::new("ignored".to_string()));
    let list_options = move || {
        let has_table_files = state.import.get().is_some_and(|import| import.preview.has_table_files);
        let roles =
            ROLES.iter().filter(|(role, _)| has_table_files || matches!(*role, "label" | "replicate" | "ignored"));
        roles.map(|&(value, label)| SelectOption::new(value, label)).collect_vec()
    };
    let set_role = move |event: SubmitEvent| {
        event.prevent_default();
        let typed_name = name.get_untracked();
        if !typed_name.trim().is_empty() {
            controller.set_import_setting(&format!("role.{}", typed_name.trim()), &role.get_untracked());
            name.set(String::new());
        }
    };
    view! {
        <form class="row" on:submit=set_role>
            <label class="field">
                <span>"Another column or row"</span>
                <input
                    type="text"
                    placeholder="Its name"
                    autocomplete="off"
                    required
                    prop:value=name
                    on:input:target=move |event| name.set(event.target().value())
                />
            </label>
            <Select label="New role" options=list_options value=role on_change=move |value| role.set(value) />
            <button type="submit">"Set role"</button>
        </form>
    }
}

/// A button for each of `link_roles`, which restores the inferred role. A saved run cannot infer it again.
#[component]
pub fn RoleChanges(link_roles: Memo<Vec<(String, String)>>) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let render_button = move |(name, role): (String, String)| {
        let (key, label) = (format!("role.{name}"), format!("Revert {name}: {role}"));
        view! { <button on:click=move |_| controller.set_import_setting(&key, "")>{label}</button> }
    };
    move || {
        let import = state.import.get()?;
        let is_revertible = !import.preview.is_saved_run || import.preview.has_failed;
        is_revertible.then(
            || view! { <div class="choices">{link_roles.get().into_iter().map(render_button).collect_view()}</div> },
        )
    }
}
