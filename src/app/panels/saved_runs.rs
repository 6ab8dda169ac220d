//! The Saved runs panel: the runs in the browser's store, the choice to store their data, and the pinned models.

use std::{iter, sync::Arc};

use itertools::Itertools;
use js_sys::Date;
use leptos::{ev::MouseEvent, prelude::*, task::spawn_local};
use unbraid_api::link::Link;
use unbraid_core::text::pluralize;
use wasm_bindgen::JsValue;

use super::{pinned_models::PinnedModels, spec::PanelSpec};
use crate::{
    components::Checkbox,
    controller::use_controller,
    state::{SavedRuns, use_run_state, use_saved_runs},
    storage::StoredRun,
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "runs",
    title: "Saved runs",
    is_dimmed_during_run: false,
    delay_steps: 0,
    is_available: |_| {
        let SavedRuns { database, deletions, pins, .. } = use_saved_runs();
        !(database.read().runs.is_empty() && deletions.read().is_empty() && pins.models.read().is_empty())
    },
    view: || view! { <SavedRunsPanel /> }.into_any(),
};

const INITIAL_VISIBLE_COUNT: usize = 8;

/// A run, and whether it is deleted.
type Row = (Arc<StoredRun>, bool);

/// Returns the rows from newest to oldest. A deleted run keeps its row, so that no other moves under the pointer.
fn list_rows(saved_runs: SavedRuns) -> Vec<Row> {
    let database = saved_runs.database.read();
    let mut rows = database.runs.iter().map(|run| (run.clone(), false)).collect_vec();
    for run in saved_runs.deletions.read().iter().filter_map(|deletion| deletion.run.as_ref()) {
        if database.get_run(&run.key).is_none() {
            let index = rows.partition_point(|(other_run, _)| other_run.timestamp_ms() >= run.timestamp_ms());
            rows.insert(index, (run.clone(), true));
        }
    }
    rows
}

/// Returns whether `event` is not the second click of a double click, which may hit a button that the first revealed.
fn is_single_click(event: &MouseEvent) -> bool {
    event.detail() < 2
}

#[component]
fn SavedRunsPanel() -> impl IntoView {
    let saved_runs = use_saved_runs();
    let visible_count = RwSignal::new(INITIAL_VISIBLE_COUNT);
    let list_visible_rows = move || list_rows(saved_runs).into_iter().take(visible_count.get()).collect_vec();
    let get_row_key = |(run, is_deleted): &Row| (run.key.clone(), run.timestamp_ms().to_bits(), *is_deleted);
    let render_row = |(run, is_deleted): Row| {
        if is_deleted {
            view! { <div role="listitem"><DeletionNotice run=Some(run) /></div> }.into_any()
        } else {
            view! { <SavedRunItem run /> }.into_any()
        }
    };
    let is_all_deleted = move || saved_runs.deletions.read().iter().any(|deletion| deletion.run.is_none());
    let delete_all_runs = move |event: MouseEvent| {
        if is_single_click(&event) {
            spawn_local(saved_runs.delete_runs(None));
        }
    };
    view! {
        <div class="stack">
            <PinnedModels />
            <div class="row">
                <p class="help grow">{move || format_usage(saved_runs)}</p>
                <button disabled=move || saved_runs.database.read().runs.is_empty() on:click=delete_all_runs>
                    "Delete all"
                </button>
            </div>
            <DataChoice />
            <Show when=is_all_deleted><DeletionNotice run=None /></Show>
            <ul class="runs"><For each=list_visible_rows key=get_row_key children=render_row /></ul>
            <Show when={move || list_rows(saved_runs).len() > visible_count.get()}>
                <div class="row"><button on:click=move |_| *visible_count.write() *= 4>"Show older runs"</button></div>
            </Show>
        </div>
    }
}

fn format_usage(saved_runs: SavedRuns) -> String {
    let database = saved_runs.database.read();
    if database.runs.is_empty() {
        return "Nothing is stored in this browser.".into();
    }
    let kilobytes = database.count_bytes() / 1e3;
    let size_text = if kilobytes < 999.5 { format!("{kilobytes:.0} kB") } else { format!("{:.1} MB", kilobytes / 1e3) };
    let eviction_note = match saved_runs.is_persistent.get() {
        Some(false) => " The browser may delete them when its disk is full: Download run makes a lasting copy.",
        _ => "",
    };
    let run_count_text = pluralize(database.runs.len(), "run");
    format!("{run_count_text} in this browser, using {size_text}. Pin runs to see them side by side.{eviction_note}")
}

/// Stores or removes the user's data of the finished run.
#[component]
fn DataChoice() -> impl IntoView {
    let (saved_runs, finished_run) = (use_saved_runs(), use_run_state().finished_run);
    // The dataset's title, whether the run can open a stored copy, and the number of copies.
    let storage_state = Memo::new(move |_| {
        let (run, database) = (finished_run.get()?, saved_runs.database.read());
        let stored_run =
            database.get_run(&run.summary.link).filter(|run| run.has_user_data() && run.entry.is_some())?;
        let copy_count = database.count_data_copies(&stored_run.key);
        Some((run.dataset.title.clone(), database.get_data(stored_run).is_some(), copy_count))
    });
    let get_clicked_run = move |event: MouseEvent| finished_run.get_untracked().filter(|_| is_single_click(&event));
    let store_data = move |event| {
        if let Some(run) = get_clicked_run(event) {
            spawn_local(saved_runs.store_data(run));
        }
    };
    let remove_data = move |event| {
        if let Some(run) = get_clicked_run(event) {
            spawn_local(saved_runs.remove_data(run.summary.link.clone()));
        }
    };
    move || {
        let (title, is_stored, copy_count) = storage_state.get()?;
        let description = if copy_count == 0 {
            "is not stored, only its results. After a reload, its runs ask for the file.".into()
        } else {
            let copy_count_text = if copy_count > 1 { format!(" ({copy_count} copies)") } else { String::new() };
            let reload_note =
                if is_stored { "" } else { " Only other runs use it: after a reload, this run asks for the file." };
            format!(
                "is stored in this browser{copy_count_text}, where anyone who uses it can read the data.{reload_note}"
            )
        };
        let has_data_copies = copy_count > 0;
        Some(view! {
            <div class="row">
                <p class="grow" role="status">{format!("\"{title}\" {description}")}</p>
                {(!is_stored).then(|| view! { <button on:click=store_data>"Store the data"</button> })}
                {has_data_copies.then(|| view! { <button on:click=remove_data>"Remove the data"</button> })}
            </div>
        })
    }
}

/// Reports the deletion of `run`, or of all runs if it is `None`.
#[component]
fn DeletionNotice(run: Option<Arc<StoredRun>>) -> impl IntoView {
    let saved_runs = use_saved_runs();
    let text = match run.as_ref().map(|run| &run.entry) {
        Some(Some(entry)) => format!("Deleted \"{}\".", entry.name),
        Some(None) => "Deleted an unreadable entry.".into(),
        None => "Deleted all runs and their data.".into(),
    };
    let undo_deletion = move |event: MouseEvent| {
        if is_single_click(&event) {
            spawn_local(saved_runs.undo_deletion(run.as_ref().map(|run| run.key.clone())));
        }
    };
    view! { <p class="deleted"><button on:click=undo_deletion>"Undo"</button><span role="status">{text}</span></p> }
}

#[component]
fn SavedRunItem(run: Arc<StoredRun>) -> impl IntoView {
    let (saved_runs, controller, selected_model) = (use_saved_runs(), use_controller(), use_run_state().selected_model);
    let (pins, is_readable, run) = (saved_runs.pins, run.entry.is_some(), StoredValue::new(run));
    let get_key = move || run.get_value().key.clone();
    // A rename replaces the stored run but not this row, whose buttons may be receiving a click.
    let name = Memo::new(move |_| Some(saved_runs.database.read().get_run(&get_key())?.entry.as_ref()?.name.clone()));
    let set_pinned = move |is_pinned: bool| {
        let model = selected_model.get_untracked().filter(|model| model.run.summary.link == get_key());
        match (model, &run.get_value().entry) {
            (Some(model), _) if is_pinned => pins.pin_model(&model),
            (_, Some(entry)) if is_pinned => pins.pin_entry(0, entry.clone()),
            _ => pins.unpin(&get_key(), None),
        }
    };
    let has_stored_data = move || {
        let database = saved_runs.database.read();
        database.get_run(&get_key()).is_some_and(|run| database.get_data(run).is_some())
    };
    let remove_data = move |event: MouseEvent| {
        if is_single_click(&event) {
            spawn_local(saved_runs.remove_data(get_key()));
        }
    };
    let delete_run = move |event: MouseEvent| {
        if is_single_click(&event) {
            let stored_run = saved_runs.database.read_untracked().get_run(&get_key()).cloned();
            spawn_local(saved_runs.delete_runs(Some(stored_run.unwrap_or(run.get_value()))));
        }
    };
    view! {
        <li>
            <div>
                <input
                    type="text"
                    aria-label="Name of the run"
                    readonly=!is_readable
                    prop:value=move || name.get().unwrap_or("Unreadable entry".into())
                    on:change:target=move |event| spawn_local(saved_runs.rename_run(get_key(), event.target().value()))
                />
                <span class="help">{move || format_description(saved_runs, &get_key())}</span>
            </div>
            <Show when=has_stored_data><button on:click=remove_data>"Remove its data"</button></Show>
            {is_readable.then(|| view! {
                <Checkbox label="Pin" checked=move || pins.is_pinned(&get_key(), None) on_change=set_pinned />
            })}
            <button on:click=move |_| controller.open_saved_run(Link::parse(&get_key()))>"Open"</button>
            <button on:click=delete_run>"Delete"</button>
        </li>
    }
}

fn format_description(saved_runs: SavedRuns, key: &str) -> Option<String> {
    let database = saved_runs.database.read();
    let run = database.get_run(key)?;
    let Some(entry) = &run.entry else {
        return Some(
            "This entry cannot be read: it is damaged, or from a newer Unbraid. Its run may still open.".into(),
        );
    };
    let timestamp = Date::new(&entry.timestamp_ms.into()).to_locale_string("default", &JsValue::UNDEFINED);
    let scores = entry.headline_scores.iter().map(|(name, score)| format!("{name} {score:.2}"));
    let storage_label = if database.get_data(run).is_some() { "data stored" } else { "results only" };
    let storage_label = run.has_user_data().then(|| storage_label.into());
    Some(iter::once(String::from(timestamp)).chain(storage_label).chain(scores).join(" · "))
}
