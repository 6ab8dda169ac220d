//! The Labels panel: the columns that are factors, and the levels whose rows are included.

use leptos::prelude::*;
use unbraid_core::{
    NamedMap,
    text::{format_count, pluralize},
};

use super::{
    level_editor::LevelEditor,
    setting_field::{SettingContainer, SettingField},
};
use crate::{
    components::{Checkbox, Disclosure},
    controller::use_controller,
    state::{use_run_state, use_ui_state},
};

const MAX_FILTER_COLUMN_COUNT: usize = 40;
/// A column with more levels has no filter.
const MAX_FILTER_LEVEL_COUNT: usize = 200;

#[component]
pub fn LabelControls() -> impl IntoView {
    view! {
        <div class="stack">
            <SettingContainer key="factor"><FactorCheckboxes /></SettingContainer>
            <SettingContainer key="keep."><LevelFilters /></SettingContainer>
            <LevelEditor />
            <SettingField key="min-level-trials" />
        </div>
    }
}

/// Returns `names` with `name` appended if `is_checked` is true, and removed otherwise.
pub fn toggle_name(mut names: Vec<String>, name: &str, is_checked: bool) -> Vec<String> {
    names.retain(|existing_name| existing_name != name);
    names.extend(is_checked.then(|| name.into()));
    names
}

#[component]
fn FactorCheckboxes() -> impl IntoView {
    let state = use_run_state();
    move || {
        let dataset = state.dataset.get()?;
        let checkboxes =
            dataset.columns.iter().filter(|(_, row_counts)| row_counts.len() > 1).map(|(name, row_counts)| {
                view! { <FactorCheckbox column_name=name.clone() level_count=row_counts.len() /> }
            });
        Some(view! { <div class="checks">{checkboxes.collect_view()}</div> })
    }
}

#[component]
fn FactorCheckbox(column_name: String, level_count: usize) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let label = format!("{column_name} ({})", pluralize(level_count, "level"));
    let column_name = StoredValue::new(column_name);
    let list_factors = move || -> Vec<String> {
        state.link.read().get_values("factor").into_iter().filter(|name| !name.is_empty()).collect()
    };
    let toggle_factor = move |is_checked| {
        let mut factors = toggle_name(untrack(list_factors), &column_name.read_value(), is_checked);
        if factors.is_empty() {
            // `factor=` selects no factor, whereas a link without the key selects the default factors.
            factors.push(String::new());
        }
        controller.edit_link(|link| {
            link.edit_setting("factor", &factors);
            link.set_values("covariate", toggle_name(link.get_values("covariate"), &column_name.read_value(), false));
        });
    };
    let is_factor = move || list_factors().contains(&column_name.read_value());
    view! { <Checkbox label checked=is_factor on_change=toggle_factor /> }
}

#[component]
fn LevelFilters() -> impl IntoView {
    let state = use_run_state();
    move || {
        let dataset = state.dataset.get()?;
        let filters = (dataset.columns.iter())
            .filter(|(_, row_counts)| (2..=MAX_FILTER_LEVEL_COUNT).contains(&row_counts.len()))
            .take(MAX_FILTER_COLUMN_COUNT)
            .map(|(name, row_counts)| view! { <LevelFilter column_name=name.clone() row_counts=row_counts.clone() /> })
            .collect_view();
        Some(view! { <Disclosure title="Filter levels">{filters}</Disclosure> })
    }
}

/// A checkbox for each level of a column. `row_counts` maps each level to its number of rows.
#[component]
fn LevelFilter(column_name: String, row_counts: NamedMap<usize>) -> impl IntoView {
    let (state, ui_state, controller) = (use_run_state(), use_ui_state(), use_controller());
    let link_key = StoredValue::new(format!("keep.{column_name}"));
    let (level_count, all_levels) = (row_counts.len(), Vec::from_iter(row_counts.keys().cloned()));
    let included_levels = Memo::new(move |_| {
        let levels = state.link.read().get_values(&link_key.read_value());
        if levels.is_empty() { all_levels.clone() } else { levels }
    });
    let toggle_level = move |level: &str, is_checked| {
        let levels = toggle_name(included_levels.get_untracked(), level, is_checked);
        if levels.is_empty() {
            return ui_state.show_warning("At least one level of each column must remain selected.");
        }
        let link_values = if levels.len() == level_count { &[] } else { levels.as_slice() };
        controller.edit_link(|link| link.edit_setting(&link_key.read_value(), link_values));
    };
    let render_checkbox = |(level, row_count): (String, usize)| {
        let label = format!("{level} ({})", format_count(row_count));
        let level = StoredValue::new(level);
        view! {
            <Checkbox
                label
                checked=move || included_levels.read().contains(&level.read_value())
                on_change=move |is_checked| toggle_level(&level.get_value(), is_checked)
            />
        }
    };
    let checkboxes = row_counts.into_iter().map(render_checkbox).collect_view();
    view! { <Disclosure title=column_name><div class="checks">{checkboxes}</div></Disclosure> }
}
