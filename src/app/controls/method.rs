//! The Method panel: the method and its settings.

use std::iter;

use leptos::prelude::*;
use unbraid_api::report::MIN_SHUFFLE_COUNT;

use super::covariates::CovariateCheckboxes;
use super::setting_field::{SettingContainer, SettingField, SettingFields, get_setting, use_setting_value};
use crate::{
    components::{Disclosure, Select, SelectOption},
    controller::use_controller,
    state::use_run_state,
};

const BASIC_KEYS: &[&str] =
    &["method", "preset", "beta", "capacity", "gamma", "seed", "restarts", "components", "lambda"];
const ADVANCED_KEYS: &[&str] =
    &["latents", "steps", "ramp", "hidden", "batch", "rate", "pcs", "noise", "shuffles", "splits"];
/// The minimum value of `shuffles` that the Test significance button sets.
const TEST_SHUFFLE_COUNT: usize = 100;

#[component]
pub fn MethodControls() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let get_shuffle_count = move || state.link.read().get_or_default("shuffles").trim().parse().unwrap_or(0);
    let can_start_test = move || {
        let is_test_stopped = !state.status.read().is_running()
            && state.dpca.get().is_some_and(|dpca| dpca.view.result.shuffle_count < get_shuffle_count());
        state.link.read().is_applicable(get_setting("shuffles"))
            && (get_shuffle_count() < MIN_SHUFFLE_COUNT || is_test_stopped)
            && !state.is_hidden("shuffles")
    };
    let start_test =
        move |_| controller.set_setting("shuffles", TEST_SHUFFLE_COUNT.max(get_shuffle_count()).to_string());
    view! {
        <div class="stack">
            <SettingFields keys=BASIC_KEYS />
            <SettingContainer key="covariate"><CovariateCheckboxes /></SettingContainer>
            <Show when=can_start_test>
                <button on:click=start_test>"Test significance"</button>
            </Show>
            <Disclosure title="Advanced settings">
                <SettingFields keys=ADVANCED_KEYS />
                <SettingContainer key="group"><GroupEditor /></SettingContainer>
                <DatasetDependentField />
                <SettingField key="device" />
            </Disclosure>
        </div>
    }
}

/// The control of `cut` for a recording, and of `sample` for other datasets.
#[component]
fn DatasetDependentField() -> impl IntoView {
    let (state, controller, value) = (use_run_state(), use_controller(), use_setting_value("sample"));
    move || {
        let dataset = state.dataset.get()?;
        if dataset.is_recording {
            return Some(view! { <SettingField key="cut" /> }.into_any());
        }
        let column_options = dataset.columns.keys().map(SelectOption::from_value);
        let options: Vec<_> = iter::once(SelectOption::new("", "Single cells")).chain(column_options).collect();
        // An empty value selects single cells, whereas the default finds a column from the design.
        let on_change = move |name: String| controller.edit_link(|link| link.edit_setting("sample", &[name]));
        let field = view! {
            <SettingContainer key="sample">
                <Select label=get_setting("sample").label options=options.clone() value on_change />
            </SettingContainer>
        };
        Some(field.into_any())
    }
}

/// Edits `group`, with one group on each line. If the link has none, the text is the groups of the last dPCA fit.
#[component]
fn GroupEditor() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let group_text = Memo::new(move |_| {
        let groups = state.link.read().get_values("group");
        if groups.is_empty() {
            state.dpca.get().map(|dpca| dpca.view.group_terms.join("\n")).unwrap_or_default()
        } else {
            groups.join("\n")
        }
    });
    let commit_text = move |text: String| {
        let groups: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect();
        controller.edit_link(|link| link.edit_setting("group", &groups));
    };
    view! {
        <label class="field tall">
            <span>{get_setting("group").label} ", one to a line"</span>
            <textarea
                rows="4"
                spellcheck="false"
                prop:value=group_text
                on:change:target=move |event| commit_text(event.target().value())
            />
        </label>
    }
}
