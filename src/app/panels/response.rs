//! The Response per gene panel: the choice of the comparison, and one page of its genes × cell types table.

use std::sync::Arc;

use leptos::{prelude::*, task::spawn_local};
use unbraid_api::{
    protocol::ExportKind,
    response::{
        FDR_THRESHOLD, GetResponse, ResponsePage, ResponseRow, ResponseSelection, ResponseView, SortKey, SortOrder,
    },
};
use unbraid_core::text::{format_count, pluralize};

use super::spec::PanelSpec;
use crate::{
    browser::download::save_blob,
    components::{Checkbox, Disclosure, NoteList, Select, SelectOption, TableFigure},
    controller::use_controller,
    state::{QuerySignal, SelectedModel, get_visibility, use_query, use_run_state, use_ui_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "response",
    title: "Response per gene",
    is_dimmed_during_run: true,
    delay_steps: 3,
    is_available: |state| state.selected_model.read().as_deref().is_some_and(has_labeled_cells),
    view: || view! { <ResponsePanel /> }.into_any(),
};

const TABLE_TITLE: &str = "Response by cell type";
const MISSING_VALUE_TEXT: &str = "–";

fn has_labeled_cells(model: &SelectedModel) -> bool {
    let dataset = &model.run.dataset;
    !dataset.is_recording && dataset.image_shape.is_none() && dataset.columns.values().any(|levels| levels.len() > 1)
}

#[derive(Clone, Copy)]
struct PanelState {
    query: RwSignal<GetResponse>,
    result: QuerySignal<ResponseView>,
    /// Whether the cells show the FDR in place of the response.
    shows_fdr: RwSignal<bool>,
}

impl PanelState {
    fn read_view<T: Default>(self, read: impl FnOnce(&ResponseView) -> T) -> T {
        self.result.get().map(|result| read(&result.response)).unwrap_or_default()
    }

    fn read_page<T: Default>(self, read: impl FnOnce(&ResponsePage) -> T) -> T {
        self.read_view(|view| view.page.as_ref().map(read).unwrap_or_default())
    }

    /// Applies `edit` to the query, and returns to the first page.
    fn edit_query(self, edit: impl FnOnce(&mut GetResponse)) {
        self.query.update(|query| {
            query.page_index = 0;
            edit(query);
        });
    }
}

#[component]
fn ResponsePanel() -> impl IntoView {
    let (run_state, query) = (use_run_state(), RwSignal::new(GetResponse::default()));
    let result = use_query(move |model| has_labeled_cells(model).then(|| query.get()));
    let state = PanelState { query, result, shows_fdr: RwSignal::new(false) };
    let has_table = Memo::new(move |_| state.read_page(|_| true));
    view! {
        <div class="stack" style:visibility=move || get_visibility(run_state, result)>
            <SelectionControls state />
            <Show when=move || has_table.get()><ResponseTable state /></Show>
            <NoteList notes=move || state.read_view(|view| view.notes.clone()) />
            <Show when=move || has_table.get()>
                <Disclosure title="Methods of this table">
                    <p class="response-methods">{move || state.read_page(|page| page.methods_text.clone())}</p>
                </Disclosure>
            </Show>
        </div>
    }
}

type SelectionField = fn(&mut ResponseSelection) -> &mut Option<String>;

#[component]
fn SelectionControls(state: PanelState) -> impl IntoView {
    let column_options = Signal::derive(move || {
        let names = state.read_view(|view| view.column_names.clone());
        [SelectOption::new("", "none")].into_iter().chain(names.iter().map(SelectOption::from_value)).collect()
    });
    let level_options =
        Signal::derive(move || state.read_view(|view| view.level_names.iter().map(SelectOption::from_value).collect()));
    let render_select = move |label: &'static str, options: Signal<Vec<SelectOption>>, get_field: SelectionField| {
        let value = move || state.read_view(|view| get_field(&mut view.selection.clone()).take().unwrap_or_default());
        let select_value = move |value: String| {
            state.edit_query(|GetResponse { selection, .. }| {
                let previous_levels = selection.levels.clone();
                *get_field(selection) = Some(value);
                // A level cannot be compared with itself, so the one that was not changed returns to its default.
                if selection.levels[0] == selection.levels[1] {
                    selection.levels[usize::from(selection.levels[0] != previous_levels[0])] = None;
                }
            });
        };
        view! { <Select label options value on_change=select_value /> }
    };
    let has_condition = Memo::new(move |_| state.read_view(|view| view.selection.condition.is_some()));
    view! {
        <div class="row">
            {render_select("Condition column", column_options, |selection| &mut selection.condition)}
            <Show when=move || has_condition.get()>
                {render_select("Response to", level_options, |selection| &mut selection.levels[1])}
                {render_select("Relative to", level_options, |selection| &mut selection.levels[0])}
                {render_select("Cell types", column_options, |selection| &mut selection.cell_type)}
                {render_select("Replicates", column_options, |selection| &mut selection.replicate)}
            </Show>
        </div>
    }
}

#[component]
fn ResponseTable(state: PanelState) -> impl IntoView {
    let (controller, ui_state) = (use_controller(), use_ui_state());
    let download_csv = move || {
        let Some(result) = state.result.get_untracked() else { return };
        let model = Arc::clone(&result.model);
        let export = controller.export_run(&model.run, ExportKind::Response(result.response.selection.clone()));
        spawn_local(async move {
            match export.await {
                Ok(blob) => save_blob(&model.format_download_name(), TABLE_TITLE, "csv", &blob),
                Err(error) => ui_state.show_warning(error),
            }
        });
    };
    let has_fdr = Memo::new(move |_| state.read_page(|page| page.has_fdr));
    let shows_fdr = move || state.shows_fdr.get() && has_fdr.get();
    // The header has no reactive parts, so its buttons are updated in place and keep the keyboard focus.
    let render_header = move || state.read_page(|page| render_column_headers(state, page, shows_fdr()));
    let render_rows = move || {
        state.read_page(|page| page.rows.iter().map(|row| render_row(row, page, shows_fdr())).collect::<Vec<_>>())
    };
    view! {
        <div class="row">
            <label class="field">
                <span>"Find genes"</span>
                <input
                    type="search"
                    placeholder="search"
                    prop:value=move || state.query.read().search_text.clone()
                    on:input:target=move |event| state.edit_query(|query| query.search_text = event.target().value())
                />
            </label>
            <Show when=move || has_fdr.get()>
                <Checkbox
                    label="Show the FDR"
                    checked=state.shows_fdr
                    on_change=move |is_checked| state.shows_fdr.set(is_checked)
                />
            </Show>
            <PageControls state />
        </div>
        <TableFigure
            title=TABLE_TITLE
            caption=move || state.read_view(|view| format_caption(view, shows_fdr()).unwrap_or_default())
            on_download=download_csv
        >
            <thead><tr>{render_header}</tr></thead>
            <tbody>{render_rows}</tbody>
        </TableFigure>
    }
}

#[component]
fn PageControls(state: PanelState) -> impl IntoView {
    let render_button = move |label: &'static str, step: isize| {
        let get_target = move || {
            state.read_page(|page| page.page_index.checked_add_signed(step).filter(|&index| index < page.page_count))
        };
        let change_page = move |_| {
            if let Some(page_index) = untrack(get_target) {
                state.edit_query(|query| query.page_index = page_index);
            }
        };
        view! { <button disabled=move || get_target().is_none() on:click=change_page>{label}</button> }
    };
    let format_position = |page: &ResponsePage| {
        let [page_number, page_count] = [page.page_index + 1, page.page_count].map(format_count);
        format!("{}, page {page_number} of {page_count}", pluralize(page.match_count, "gene"))
    };
    view! {
        {render_button("Previous page", -1)}
        {render_button("Next page", 1)}
        <span class="help" aria-live="polite">{move || state.read_page(format_position)}</span>
    }
}

fn format_caption(view: &ResponseView, shows_fdr: bool) -> Option<String> {
    let (page, [Some(reference), Some(compared)]) = (view.page.as_ref()?, &view.selection.levels) else { return None };
    let quantity_name = if shows_fdr { "FDR of the response" } else { &page.quantity_name };
    let mark_text = if page.has_fdr { format!(", * marks an FDR below {FDR_THRESHOLD}") } else { String::new() };
    let specificity_text = match page.cell_type_names.len() {
        1 => "",
        _ => " Specificity is 0 for the same response in all cell types, and 1 for a response in only one.",
    };
    Some(format!(
        "The {quantity_name}, {compared} against {reference}: red is up, blue is down{mark_text}, and a dash means too \
         little signal. The rank puts strong, reliable responses first.{specificity_text}"
    ))
}

fn render_column_headers(state: PanelState, page: &ResponsePage, shows_fdr: bool) -> Vec<impl IntoView + use<>> {
    let mut columns = vec![("Gene", SortKey::Gene), ("Rank", SortKey::Rank)];
    columns.extend((page.cell_type_names.len() > 1).then_some(("Specificity", SortKey::Specificity)));
    let create_key = if shows_fdr { SortKey::Fdr } else { SortKey::Response };
    columns.extend(page.cell_type_names.iter().map(|name| (name.as_str(), create_key(name.clone()))));
    let render_header = |(label, key): (&str, SortKey)| {
        let current_direction = (page.order.key == key).then_some(page.order.is_descending);
        let starts_descending = matches!(key, SortKey::Specificity | SortKey::Response(_));
        let order = SortOrder {
            key,
            is_descending: current_direction.map_or(starts_descending, |is_descending| !is_descending),
        };
        let aria_sort = current_direction.map(|is_descending| if is_descending { "descending" } else { "ascending" });
        let sort_rows = move |_| state.edit_query(|query| query.order = order.clone());
        view! { <th scope="col" aria-sort=aria_sort><button on:click=sort_rows>{label.to_string()}</button></th> }
    };
    columns.into_iter().map(render_header).collect()
}

fn render_row(row: &ResponseRow, page: &ResponsePage, shows_fdr: bool) -> impl IntoView + use<> {
    let render_cell = |text: Option<String>, shade: f32, is_significant: bool| {
        let (text, class) = (text.unwrap_or(MISSING_VALUE_TEXT.into()), if shade > 0.0 { "up" } else { "down" });
        let intensity = format!("{:.2}", shade.abs().min(1.0));
        view! {
            <td class=class style=("--intensity", intensity)>
                {text}<span>{if is_significant { "*" } else { "" }}</span>
            </td>
        }
    };
    let mut cells = vec![render_cell(row.rank.map(format_count), 0.0, false)];
    if page.cell_type_names.len() > 1 {
        cells.push(render_cell(row.specificity.map(|specificity| format!("{specificity:.2}")), 0.0, false));
    }
    for entry in &row.responses {
        let (response, fdr) = (entry.map(|(response, _)| response), entry.and_then(|(_, fdr)| fdr));
        let text = if shows_fdr { fdr.map(format_fdr) } else { response.map(|response| format!("{response:.2}")) };
        let shade = response.unwrap_or_default() / page.color_limit;
        cells.push(render_cell(text, shade, fdr.is_some_and(|fdr| fdr < FDR_THRESHOLD)));
    }
    view! { <tr><th scope="row">{row.gene_name.clone()}</th>{cells}</tr> }
}

fn format_fdr(fdr: f64) -> String {
    if fdr < 1e-3 { format!("{fdr:.0e}") } else { format!("{fdr:.3}") }
}
