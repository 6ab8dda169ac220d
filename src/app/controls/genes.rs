//! The settings that select genes: the number of variable genes, and the families and names to exclude.

use leptos::prelude::*;

use super::{
    labels::toggle_name,
    setting_field::{SettingContainer, SettingField, get_setting},
};
use crate::{
    components::{Checkbox, Disclosure},
    controller::use_controller,
    state::use_run_state,
};

#[component]
pub fn GeneControls() -> impl IntoView {
    view! {
        <Disclosure title="Gene selection">
            <SettingField key="genes" />
            <SettingContainer key="exclude-family">
                <FamilyCheckbox family="mitochondrial" />
                <FamilyCheckbox family="ribosomal" />
            </SettingContainer>
            <SettingContainer key="exclude"><ExcludedNames /></SettingContainer>
        </Disclosure>
    }
}

#[component]
fn FamilyCheckbox(family: &'static str) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let list_families = move || state.link.read().get_values("exclude-family");
    let toggle_family = move |is_checked| {
        let families = toggle_name(untrack(list_families), family, is_checked);
        controller.edit_link(|link| link.edit_setting("exclude-family", &families));
    };
    let is_excluded = move || list_families().iter().any(|name| name == family);
    view! { <Checkbox label=format!("Exclude {family} genes") checked=is_excluded on_change=toggle_family /> }
}

#[component]
fn ExcludedNames() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    // The memo keeps other changes of the link from overwriting text that is being typed.
    let names_text = Memo::new(move |_| state.link.read().get_values("exclude").join(", "));
    let set_names = move |text: String| controller.edit_link(|link| link.edit_setting("exclude", &parse_names(&text)));
    view! {
        <label class="field tall">
            <span>{get_setting("exclude").label}</span>
            <textarea
                rows="3"
                spellcheck="false"
                placeholder="MALAT1, XIST"
                prop:value=names_text
                on:change:target=move |event| set_names(event.target().value())
            ></textarea>
        </label>
    }
}

/// Splits a column of a spreadsheet, or a list with or without quotes. A space may be part of a name.
fn parse_names(text: &str) -> Vec<String> {
    let names = text.split(['\n', '\t', ',', ';']).map(|name| name.trim().trim_matches(['"', '\'', '[', ']']));
    names.filter(|name| !name.is_empty()).map(String::from).collect()
}
