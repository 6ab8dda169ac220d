//! The controls that rename, merge and order the levels of a column, and that derive a column from two others.

use leptos::prelude::*;
use unbraid_api::{column_edits::ColumnEdits, link::Link};
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, HtmlInputElement};

use super::setting_field::SettingContainer;
use crate::{
    components::{Disclosure, Select, SelectOption},
    controller::use_controller,
    state::{use_run_state, use_ui_state},
};

/// A column with more levels can be edited only in the link.
const MAX_LEVEL_COUNT: usize = 200;

#[component]
pub fn LevelEditor() -> impl IntoView {
    let state = use_run_state();
    let column_names = Memo::new(move |_| -> Vec<String> {
        let Some(dataset) = state.dataset.get() else { return Vec::new() };
        let columns = dataset.unedited_levels.iter().filter(|(_, levels)| levels.len() <= MAX_LEVEL_COUNT);
        let (factor_names, other_names): (Vec<_>, Vec<_>) =
            columns.map(|(name, _)| name.clone()).partition(|name| dataset.default_factor_names.contains(name));
        [factor_names, other_names].concat()
    });
    let column = ColumnChoice::new(column_names, 0);
    view! {
        <SettingContainer key="rename.">
            <Disclosure title="Edit levels">
                {column.render_select("Column to edit")}
                <LevelList column_name=column.name />
            </Disclosure>
        </SettingContainer>
        <SettingContainer key="derive.">
            <Disclosure title="Derive a factor"><DerivationForm column_names edited_column=column /></Disclosure>
        </SettingContainer>
    }
}

/// One of `column_names`: the requested one while it exists, and otherwise a default.
#[derive(Clone, Copy)]
struct ColumnChoice {
    column_names: Memo<Vec<String>>,
    requested_name: RwSignal<String>,
    name: Memo<String>,
}

impl ColumnChoice {
    fn new(column_names: Memo<Vec<String>>, default_index: usize) -> Self {
        let requested_name = RwSignal::new(String::new());
        let name = Memo::new(move |_| {
            let (names, requested_name) = (column_names.get(), requested_name.get());
            if names.contains(&requested_name) {
                requested_name
            } else {
                names.get(default_index).cloned().unwrap_or_default()
            }
        });
        Self { column_names, requested_name, name }
    }

    fn render_select(self, label: &'static str) -> impl IntoView {
        let list_options =
            move || -> Vec<SelectOption> { self.column_names.read().iter().map(SelectOption::from_value).collect() };
        let select_column = move |name: String| self.requested_name.set(name);
        view! { <Select label options=list_options value=self.name on_change=select_column /> }
    }
}

/// The levels of one column as they were read, and what the link makes of them.
#[derive(Clone, PartialEq)]
struct Levels {
    column_name: String,
    unedited_names: Vec<String>,
    /// One for each of `unedited_names`.
    new_names: Vec<String>,
    /// The distinct `new_names`, in the order of the edited column.
    ordered_names: Vec<String>,
}

impl Levels {
    fn new(link: &Link, column_name: String, unedited_names: Vec<String>) -> Self {
        let edits = ColumnEdits::from_link(link);
        let new_names = edits.rename_levels(&column_name, &unedited_names);
        Self { ordered_names: edits.order_levels(&column_name, &new_names), column_name, unedited_names, new_names }
    }

    /// Returns the index into `unedited_names` of each row of the list. Merged levels are adjacent.
    fn list_rows(&self) -> Vec<usize> {
        let indices = 0..self.new_names.len();
        (self.ordered_names.iter())
            .flat_map(|name| indices.clone().filter(move |&index| self.new_names[index] == *name))
            .collect()
    }

    fn set_order(&self, link: &mut Link, names: &[String]) {
        link.set_values(&format!("order.{}", self.column_name), names);
    }
}

#[component]
fn LevelList(column_name: Memo<String>) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let levels = Memo::new(move |_| {
        let (dataset, column_name) = (state.dataset.get(), column_name.get());
        let unedited_names = dataset.and_then(|dataset| dataset.unedited_levels.get(&column_name).cloned());
        Levels::new(&state.link.read(), column_name, unedited_names.unwrap_or_default())
    });
    // The rows are rebuilt only when their number changes, so that an edit keeps the keyboard focus.
    let row_count = Memo::new(move |_| levels.read().new_names.len());
    let is_derived = move || state.link.read().get(&format!("derive.{}", column_name.get())).is_some();
    let reset_levels = move |_| {
        let levels = levels.get_untracked();
        controller.edit_link(|link| {
            link.rename_levels(&levels.column_name, &levels.unedited_names, &levels.unedited_names);
            levels.set_order(link, &[]);
        });
    };
    let remove_column = move |_| controller.edit_link(|link| link.remove_derived_column(&column_name.get_untracked()));
    view! {
        <div class="checks">
            {move || (0..row_count.get()).map(|row| view! { <LevelRow levels row /> }).collect_view()}
        </div>
        <div class="row">
            <button type="button" on:click=reset_levels>"Reset levels"</button>
            <button type="button" disabled=move || !is_derived() on:click=remove_column>"Remove derived factor"</button>
        </div>
    }
}

#[component]
fn LevelRow(levels: Memo<Levels>, row: usize) -> impl IntoView {
    let controller = use_controller();
    let get_name = move |is_edited: bool| {
        let levels = levels.read();
        let names = if is_edited { &levels.new_names } else { &levels.unedited_names };
        levels.list_rows().get(row).map(|&index| names[index].clone()).unwrap_or_default()
    };
    let rename_level = move |input: HtmlInputElement| {
        let Levels { column_name, unedited_names, mut new_names, .. } = levels.get_untracked();
        let Some(&index) = levels.read_untracked().list_rows().get(row) else { return };
        let text = input.value();
        new_names[index] = if text.trim().is_empty() { unedited_names[index].clone() } else { text.trim().into() };
        input.set_value(&new_names[index]);
        controller.edit_link(|link| link.rename_levels(&column_name, &unedited_names, &new_names));
    };
    let render_button = move |direction: &'static str, symbol: &'static str, offset: isize| {
        let move_level = move |_| {
            let (mut levels, name) = (levels.get_untracked(), untrack(|| get_name(true)));
            let Some(index) = levels.ordered_names.iter().position(|other_name| *other_name == name) else { return };
            let new_index = index.wrapping_add_signed(offset);
            if new_index < levels.ordered_names.len() {
                levels.ordered_names.swap(index, new_index);
                controller.edit_link(|link| levels.set_order(link, &levels.ordered_names));
                let new_row = levels.list_rows().iter().position(|&index| levels.new_names[index] == name);
                focus_element(&format!("level-{}-{direction}", new_row.unwrap_or(row)));
            }
        };
        let label = move || format!("Move {} {direction}", get_name(false));
        let id = format!("level-{row}-{direction}");
        view! { <button type="button" class="quiet" id=id aria-label=label on:click=move_level>{symbol}</button> }
    };
    view! {
        <div class="level">
            <span>{move || get_name(false)}</span>
            <input
                type="text"
                autocomplete="off"
                aria-label=move || format!("New name of {}", get_name(false))
                prop:value=move || get_name(true)
                on:change:target=move |event| rename_level(event.target())
            />
            {render_button("up", "↑", -1)}
            {render_button("down", "↓", 1)}
        </div>
    }
}

fn focus_element(id: &str) {
    if let Some(element) = document().get_element_by_id(id) {
        _ = element.unchecked_into::<HtmlElement>().focus();
    }
}

/// Adds a derived column, and makes it the `edited_column`.
#[component]
fn DerivationForm(column_names: Memo<Vec<String>>, edited_column: ColumnChoice) -> impl IntoView {
    let (state, ui_state, controller) = (use_run_state(), use_ui_state(), use_controller());
    let (sources, draft_name) =
        ([0, 1].map(|index| ColumnChoice::new(column_names, index)), RwSignal::new(String::new()));
    let add_column = move |_| {
        let (name, source_names) =
            (draft_name.get_untracked().trim().to_string(), sources.map(|source| source.name.get_untracked()));
        if name.is_empty() || state.dataset.get_untracked().is_some_and(|dataset| dataset.columns.contains_key(&name)) {
            return ui_state.show_warning("Give the new factor a name that no other column has.");
        }
        if source_names[0] == source_names[1] || source_names[1].is_empty() {
            return ui_state.show_warning("Choose two different columns.");
        }
        controller.edit_link(|link| link.set_values(&format!("derive.{name}"), source_names));
        edited_column.requested_name.set(name);
        draft_name.set(String::new());
    };
    view! {
        {sources[0].render_select("First column")}
        {sources[1].render_select("Second column")}
        <label class="field">
            <span>"New factor"</span>
            <input
                type="text"
                autocomplete="off"
                prop:value=draft_name
                on:input:target=move |event| draft_name.set(event.target().value())
            />
        </label>
        <div class="row"><button type="button" on:click=add_column>"Derive"</button></div>
    }
}
