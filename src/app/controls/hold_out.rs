//! Selection of the held-out rows, on the grid of the first two factors, and of the source rows of their prediction.

use std::{iter, sync::Arc};

use itertools::Itertools;
use leptos::prelude::*;
use ndarray::{Array1, Axis};
use unbraid_api::{
    config::FactorLevels, cross_validation::CROSS_VALIDATION_KEY, factor::Factor, link::Link, views::PlotSample,
};
use unbraid_core::text::format_count;

use super::setting_field::use_setting_value;
use crate::{
    components::{Select, SelectOption},
    controller::use_controller,
    state::use_run_state,
};

/// The prefixes of the link keys that define a prediction task.
pub const HOLD_OUT_KEYS: &[&str] = &["hold.", "from.", CROSS_VALIDATION_KEY];
const MAX_GRID_CELL_COUNT: usize = 1_500;

#[component]
pub fn HoldOutControls() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let has_levels = move |prefix| !state.link.read().get_levels(prefix).is_empty();
    view! {
        <Show when=move || !state.is_hidden("hold")>
            <div class="stack">
                <p class="help">
                    "Click a name to hold out that whole level, or a count to hold out one combination. \
                     Held-out rows take no part in any fit."
                </p>
                {move || state.plot_sample.get().map(|sample| view! { <HoldOutGrid sample /> })}
                <Show when=move || has_levels("hold.")>
                    <div class="row">
                        <SourceSelects />
                        <CrossValidationSelect />
                        <button on:click=move |_| controller.edit_link(|link| link.remove_keys(HOLD_OUT_KEYS))>
                            "Clear hold-out"
                        </button>
                    </div>
                </Show>
                <Show when=move || has_levels("hold.") && !has_levels("from.") && !state.is_running()>
                    <p class="problem">"To get a prediction, choose another level to predict from."</p>
                </Show>
                <CrossValidationOffer />
            </div>
        </Show>
    }
}

fn get_factor_level(factor: &Factor, level_index: usize) -> (String, String) {
    (factor.name.clone(), factor.levels[level_index].clone())
}

fn find_nonempty_levels(row_counts: &Array1<usize>) -> Vec<usize> {
    row_counts.iter().positions(|&row_count| row_count > 0).collect()
}

/// The row count of each combination of the first two selected factors.
#[component]
fn HoldOutGrid(sample: Arc<PlotSample>) -> impl IntoView {
    let counts = &sample.combination_counts;
    if counts.len() > MAX_GRID_CELL_COUNT {
        let message = "There are too many levels for a grid. Name them in the link, with hold and from.";
        return Some(view! { <p class="help">{message}</p> }.into_any());
    }
    // The factor with more levels defines the columns.
    let (column_factor_index, counts) =
        if counts.ncols() > counts.nrows() { (1, counts.view()) } else { (0, counts.t()) };
    let factors = sample.selected_factors();
    let (column_factor, row_factor) = (factors.get(column_factor_index)?, factors.get(1 - column_factor_index));
    let [column_levels, row_levels] = [0, 1].map(|axis| find_nonempty_levels(&counts.sum_axis(Axis(axis))));

    let render_cell = |row_level: usize, column_level: usize| {
        let label = format_count(counts[[row_level, column_level]]);
        let Some(row_factor) = row_factor else { return label.into_any() };
        let held_out_levels =
            vec![get_factor_level(column_factor, column_level), get_factor_level(row_factor, row_level)];
        view! { <HoldOutButton label held_out_levels /> }.into_any()
    };
    let render_row = |(row_index, &row_level): (usize, &usize)| {
        let row_header =
            row_factor.map_or_else(|| "rows".into_any(), |factor| render_level_button(factor, &row_levels, row_index));
        let cells = column_levels.iter().map(|&column_level| view! { <td>{render_cell(row_level, column_level)}</td> });
        view! { <tr><th scope="row">{row_header}</th>{cells.collect_view()}</tr> }
    };
    let column_headers = (0..column_levels.len()).map(|column_index| {
        view! { <th scope="col">{render_level_button(column_factor, &column_levels, column_index)}</th> }
    });
    let grid = view! {
        <div class="scroll">
            <table class="grid">
                <thead><tr><td></td>{column_headers.collect_view()}</tr></thead>
                <tbody>{row_levels.iter().enumerate().map(render_row).collect_view()}</tbody>
            </table>
        </div>
    };
    Some(grid.into_any())
}

/// Renders the button that holds out level `levels[index]` of `factor`. The source is the preceding entry of `levels`,
/// or the second entry if `index` is 0.
fn render_level_button(factor: &Factor, levels: &[usize], index: usize) -> AnyView {
    let label = factor.levels[levels[index]].clone();
    let held_out_levels = vec![get_factor_level(factor, levels[index])];
    let source_level = levels.get(index.checked_sub(1).unwrap_or(1));
    let source_levels = Vec::from_iter(source_level.map(|&level| get_factor_level(factor, level)));
    view! { <HoldOutButton label held_out_levels source_levels /> }.into_any()
}

/// Replaces the link's `hold.*` keys with `held_out_levels`, and its `from.*` keys with `source_levels`. If the levels
/// are a fold of the link's cross-validation, it only selects that fold as the main run.
#[component]
fn HoldOutButton(
    label: String,
    held_out_levels: FactorLevels,
    #[prop(optional)] source_levels: FactorLevels,
) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let description = held_out_levels.iter().map(|(_, level)| level).join(", ");
    // The accessible name must contain the visible label, which is a row count in the grid of combinations.
    let aria_label = if label == description {
        format!("Hold out {description}")
    } else {
        format!("Hold out {description} ({label})")
    };
    let sorted_levels = held_out_levels.iter().cloned().sorted().collect_vec();
    let is_pressed = move || {
        let mut link_levels = state.link.read().get_levels("hold.");
        link_levels.sort();
        link_levels == sorted_levels
    };
    let apply_levels = move |_| {
        controller.edit_link(|link| {
            if !is_fold_of_link(&held_out_levels, link) {
                link.remove_keys(HOLD_OUT_KEYS);
            }
            for (prefix, levels) in [("hold", &held_out_levels), ("from", &source_levels)] {
                for (factor_name, level) in levels {
                    link.set(&format!("{prefix}.{factor_name}"), level);
                }
            }
        });
    };
    view! {
        <button
            aria-pressed=move || is_pressed().to_string()
            aria-label=aria_label
            title=description
            on:click=apply_levels
        >
            {label}
        </button>
    }
}

/// Whether `link` cross-validates a factor, and its `hold.*` keys differ from `held_out_levels` at most in that factor.
fn is_fold_of_link(held_out_levels: &FactorLevels, link: &Link) -> bool {
    let is_level_shared = |(name, level): &(String, String)| {
        let link_level = link.get(&format!("hold.{name}"));
        link_level.is_some_and(|link_level| link_level == level || link.get(CROSS_VALIDATION_KEY) == Some(name))
    };
    link.get(CROSS_VALIDATION_KEY).is_some()
        && link.get_levels("hold.").len() == held_out_levels.len()
        && held_out_levels.iter().all(is_level_shared)
}

#[component]
fn SourceSelects() -> impl IntoView {
    let state = use_run_state();
    move || {
        let sample = state.plot_sample.get()?;
        let select_views = (sample.selected_factors().iter())
            .map(|factor| view! { <SourceSelect factor_name=factor.name.clone() levels=factor.levels.clone() /> });
        Some(view! { <div class="row">{select_views.collect_view()}</div> })
    }
}

/// Sets `from.FACTOR` to one of the factor's `levels`, other than the held-out level.
#[component]
fn SourceSelect(factor_name: String, levels: Vec<String>) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let (source_key, hold_out_key) = (format!("from.{factor_name}"), format!("hold.{factor_name}"));
    let value = use_setting_value(&source_key);
    let list_options = move || -> Vec<SelectOption> {
        let link = state.link.read();
        let held_out_level = link.get(&hold_out_key);
        let default_option = SelectOption::new("", if held_out_level.is_some() { "as held out" } else { "all" });
        let source_levels = levels.iter().filter(|level| Some(level.as_str()) != held_out_level);
        iter::once(default_option).chain(source_levels.map(SelectOption::from_value)).collect()
    };
    view! {
        <Select
            label=format!("From {factor_name}")
            options=list_options
            value
            on_change=move |level| controller.set_setting(&source_key, level)
        />
    }
}

/// Sets `cross-validate` to a column in which the source and the target do not differ.
#[component]
fn CrossValidationSelect() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let list_options = move || -> Vec<SelectOption> {
        let (link, dataset) = (state.link.read(), state.dataset.get());
        let columns = dataset.iter().flat_map(|dataset| &dataset.columns);
        let shared_columns = columns.filter(|(name, row_counts)| {
            let is_changed = ["hold", "from"].iter().all(|prefix| link.get(&format!("{prefix}.{name}")).is_some());
            link.get(CROSS_VALIDATION_KEY) == Some(name) || row_counts.len() > 1 && !is_changed
        });
        let column_options = shared_columns.map(|(name, _)| SelectOption::from_value(name));
        iter::once(SelectOption::new("", "off")).chain(column_options).collect()
    };
    view! {
        <Select
            label="Cross-validate over"
            options=list_options
            value=use_setting_value(CROSS_VALIDATION_KEY)
            on_change=move |factor_name| controller.set_setting(CROSS_VALIDATION_KEY, factor_name)
        />
    }
}

/// Offers to estimate the accuracy of a prediction whose target was never measured.
#[component]
fn CrossValidationOffer() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    move || {
        let run = state.finished_run.get().filter(|_| state.is_done())?;
        let factor_name = run.summary.suggested_cross_validation_factor.clone()?;
        let message = format!(
            "This combination was never measured, so its prediction has no score. \
             Holding out each other level of {factor_name} in turn shows the accuracy to expect."
        );
        let start_cross_validation = move |_| controller.set_setting(CROSS_VALIDATION_KEY, factor_name.clone());
        Some(view! {
            <div class="verdict">
                <p>{message}</p>
                <button on:click=start_cross_validation>"Estimate the accuracy"</button>
            </div>
        })
    }
}
