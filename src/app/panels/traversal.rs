//! Traversal of one latent with a slider. The worker decodes the full path in advance, so the slider only interpolates.

use std::{array, iter, sync::Arc};

use itertools::Itertools;
use leptos::prelude::*;
use ndarray::Array2;
use unbraid_api::{queries::GetTraversal, views::Traversal};
use unbraid_core::text::format_number;

use super::{scores::MAX_LISTED_LATENT_COUNT, spec::PanelSpec};
use crate::{
    components::{IndexSelect, LatentSelect, LatentSelection, NoteList, format_latent_name},
    plot::{
        Axes, Axis, Figure, Heatmap, Style, SvgCanvas, TextAnchor, TextStyle,
        color::{BLUE, FOREGROUND, GRAY, RED},
    },
    state::{QueryResult, QuerySignal, Run, RunState, SelectedModel, get_visibility, use_query, use_run_state},
};

/// The panel for data whose rows are not images.
pub const PANEL: PanelSpec = PanelSpec {
    key: "traversal",
    title: "Traversal",
    is_dimmed_during_run: true,
    delay_steps: 2,
    is_available: |run_state| is_available(run_state, false),
    view: || view! { <TraversalPanel /> }.into_any(),
};

/// The same panel for images, which is higher on the page.
pub const IMAGE_PANEL: PanelSpec = PanelSpec { is_available: |run_state| is_available(run_state, true), ..PANEL };

const SLIDER_STEP_COUNT: f64 = 200.0;
const GRID_ROW_COUNT: usize = 8;
const GRID_COLUMN_COUNT: usize = 9;
/// The width of the latent names beside the image grid, in pixels.
const GRID_LABEL_WIDTH: f64 = 56.0;

fn is_available(run_state: RunState, has_images: bool) -> bool {
    run_state.get_latent_run().is_some_and(|run| run.dataset.image_shape.is_some() == has_images)
}

#[component]
fn TraversalPanel() -> impl IntoView {
    let run_state = use_run_state();
    let selection = LatentSelection::default();
    let group_index = RwSignal::new(0);
    let traversal = use_traversal(group_index, Box::new(move |model| Some(selection.get_index(model))));

    // The slider returns to the group's mean position whenever the traversal changes.
    let slider_fraction = RwSignal::new(None);
    Effect::watch(move || traversal.track(), move |(), _, _| slider_fraction.set(None), false);
    let fraction = Signal::derive(move || {
        slider_fraction.get().or_else(|| Some(compute_start_fraction(&traversal.get()?.response))).unwrap_or(0.5)
    });
    let format_position =
        move || traversal.get().map(|result| format!("{:.2}", interpolate_position(&result.response, fraction.get())));
    let list_group_labels = move || {
        let groups = run_state.finished_run.get().map(|run| list_row_groups(&run)).unwrap_or_default();
        groups.into_iter().map(|group| group.label).collect_vec()
    };
    let list_notes = move || {
        let is_constant = traversal.get().is_some_and(|result| is_latent_constant(&result.response));
        let note = "This latent is inactive: it has the same value in every row, so there is nothing to traverse.";
        Vec::from_iter(is_constant.then(|| note.to_string()))
    };
    view! {
        <div class="stack">
            <div class="row">
                <IndexSelect
                    label="Start from"
                    options=list_group_labels
                    index=group_index
                    on_change=move |index| group_index.set(index)
                />
                <LatentSelect selection />
                <label class="field grow">
                    <span>"Latent value"</span>
                    <input
                        type="range"
                        max=SLIDER_STEP_COUNT
                        aria-valuetext=format_position
                        prop:value=move || fraction.get() * SLIDER_STEP_COUNT
                        on:input:target=move |event| {
                            slider_fraction.set(Some(event.target().value_as_number() / SLIDER_STEP_COUNT));
                        }
                    />
                    <span class="number">{format_position}</span>
                </label>
            </div>
            <NoteList notes=list_notes />
            <div class="columns" style:visibility=move || get_visibility(run_state, traversal)>
                <Figure
                    title="Decoded at the slider"
                    caption="The other latents stay as they are."
                    draw=move |canvas: &mut SvgCanvas| {
                        let result = traversal.get().filter(|result| !is_latent_constant(&result.response))?;
                        draw_decoded_means(canvas, &result, fraction.get());
                        Some(())
                    }
                />
                <Figure
                    title="Features that move most"
                    caption="The change from the group's own position, along the whole latent."
                    draw=move |canvas: &mut SvgCanvas| draw_change_heatmap(canvas, &traversal.get()?.response)
                />
                <ImageGrid group_index />
            </div>
        </div>
    }
}

/// One row of decoded images for each of the leading latents. It is hidden unless the data's rows are images.
#[component]
fn ImageGrid(group_index: RwSignal<usize>) -> impl IntoView {
    let traversals: [_; GRID_ROW_COUNT] = array::from_fn(|row| {
        let get_latent_index = move |model: &SelectedModel| {
            model.run.dataset.image_shape.and_then(|_| list_grid_latents(model).get(row).copied())
        };
        use_traversal(group_index, Box::new(get_latent_index))
    });
    let draw_grid = move |canvas: &mut SvgCanvas| {
        let model = traversals[0].get()?.model.clone();
        let image_shape = model.run.dataset.image_shape?;
        // Responses arrive one at a time, so later rows can still belong to the previous model.
        let results = traversals
            .iter()
            .map_while(|traversal| traversal.get().filter(|result| Arc::ptr_eq(&result.model, &model)));
        for (latent_index, result) in list_grid_latents(&model).into_iter().zip(results) {
            draw_image_row(canvas, &format_latent_name(latent_index), &result.response, image_shape);
        }
        Some(())
    };
    view! {
        <Figure
            title="Every latent in turn"
            caption="Each row moves one latent from its lowest value to its highest."
            draw=draw_grid
        />
    }
}

/// Returns the latents in the order of the image grid's rows. Of many latents, the first ones may all be inactive.
fn list_grid_latents(model: &SelectedModel) -> Vec<usize> {
    let latent_count = model.latent_count();
    if latent_count > MAX_LISTED_LATENT_COUNT { model.rank_latents() } else { (0..latent_count).collect() }
}

/// The rows from which a traversal starts.
struct RowGroup {
    label: String,
    /// A factor index and a level index. `None` selects all rows.
    factor_level: Option<[usize; 2]>,
}

/// Returns the group of all rows, followed by each non-empty level of each selected factor.
fn list_row_groups(run: &Run) -> Vec<RowGroup> {
    let [row_noun, _] = &run.dataset.nouns;
    let level_groups = run.plot_sample.selected_factors().iter().enumerate().flat_map(|(factor_index, factor)| {
        factor.group_rows_by_level().into_iter().positions(|rows| !rows.is_empty()).map(move |level_index| RowGroup {
            label: format!("{}: {}", factor.name, factor.levels[level_index]),
            factor_level: Some([factor_index, level_index]),
        })
    });
    iter::once(RowGroup { label: format!("all {row_noun}s"), factor_level: None }).chain(level_groups).collect()
}

type GetLatentIndex = dyn Fn(&SelectedModel) -> Option<usize>;

/// Queries the traversal of the row group at `group_index`, unless `get_latent_index` returns `None`.
fn use_traversal(group_index: RwSignal<usize>, get_latent_index: Box<GetLatentIndex>) -> QuerySignal<Traversal> {
    use_query(move |model| {
        Some(GetTraversal {
            model_index: model.index,
            latent_index: get_latent_index(model)?,
            group: list_row_groups(&model.run).get(group_index.get()).and_then(|group| group.factor_level),
        })
    })
}

fn is_latent_constant(traversal: &Traversal) -> bool {
    traversal.positions.first() == traversal.positions.last()
}

/// Returns the group's mean position as a fraction of the path, in [0, 1].
fn compute_start_fraction(traversal: &Traversal) -> f64 {
    let Traversal { positions, start_position, .. } = traversal;
    let (min, max) = (positions[0], positions[positions.len() - 1]);
    f64::from((start_position - min) / (max - min).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0)
}

/// Linearly interpolates `get_value`, a function of the index into `traversal.positions`, at `fraction` of the path.
fn interpolate_value(traversal: &Traversal, fraction: f64, get_value: impl Fn(usize) -> f32) -> f64 {
    let fractional_index = fraction * (traversal.positions.len() - 1) as f64;
    let lower_index = (fractional_index as usize).min(traversal.positions.len() - 2);
    let (lower_value, upper_value) = (get_value(lower_index), get_value(lower_index + 1));
    f64::from(lower_value) + (fractional_index - lower_index as f64) * f64::from(upper_value - lower_value)
}

fn interpolate_position(traversal: &Traversal, fraction: f64) -> f64 {
    interpolate_value(traversal, fraction, |index| traversal.positions[index])
}

/// Returns the decoded mean of each feature at `fraction` of the path.
fn interpolate_means(traversal: &Traversal, fraction: f64) -> Vec<f64> {
    let means = &traversal.decoded_means;
    (0..means.ncols()).map(|column| interpolate_value(traversal, fraction, |row| means[[row, column]])).collect()
}

fn draw_decoded_means(canvas: &mut SvgCanvas, result: &QueryResult<Traversal>, fraction: f64) {
    let means = interpolate_means(&result.response, fraction);
    match result.model.run.dataset.image_shape {
        Some(image_shape) => {
            let side_length = canvas.width().min(300.0);
            let origin = [(canvas.width() - side_length) / 2.0, canvas.allocate_row(side_length)];
            canvas.draw_image(origin, side_length, image_shape, &means);
        }
        None => draw_feature_bars(canvas, &result.response, &means),
    }
}

/// Draws each feature's mean at the start position, and its change from there to `current_means`.
fn draw_feature_bars(canvas: &mut SvgCanvas, traversal: &Traversal, current_means: &[f64]) {
    let start_means = interpolate_means(traversal, compute_start_fraction(traversal));
    canvas.draw_legend(
        [("the group itself", GRAY), ("gained", RED), ("lost", BLUE)]
            .map(|(label, color)| (label.into(), Style::new(color).with_dot_marker())),
    );
    let feature_count = current_means.len() as f64;
    let height = 48.0 + (400.0 / feature_count).clamp(14.0, 24.0) * feature_count;
    let x_values = traversal.decoded_means.iter().map(|&mean| mean.into()).chain([0.0]);
    let x_axis = Axis::from_values("decoded mean", x_values);
    let mut axes = Axes::new(canvas, height, x_axis, Axis::from_categories(&traversal.feature_names));
    for (feature_index, name) in traversal.feature_names.iter().enumerate() {
        let (start_mean, current_mean) = (start_means[feature_index], current_means[feature_index]);
        let (top, bottom) = (feature_index as f64 - 0.36, feature_index as f64 + 0.36);
        let tooltip = format!("{name}: {}, from {}", format_number(current_mean), format_number(start_mean));
        let change_style = Style::new(if current_mean > start_mean { RED } else { BLUE }).with_opacity(0.85);
        axes.draw_bar([0.0, top], [start_mean, bottom], &Style::new(GRAY).with_opacity(0.45), tooltip.clone());
        axes.draw_bar([start_mean, top], [current_mean, bottom], &change_style, tooltip);
        axes.draw_line([[current_mean, top], [current_mean, bottom]], &Style::new(FOREGROUND));
    }
}

/// Draws each feature's change from the start position at every position. Returns `None` for images, and
/// for a constant latent.
fn draw_change_heatmap(canvas: &mut SvgCanvas, traversal: &Traversal) -> Option<()> {
    let Traversal { positions, feature_names, decoded_means, .. } = traversal;
    if feature_names.is_empty() || is_latent_constant(traversal) {
        return None;
    }
    let start_means = interpolate_means(traversal, compute_start_fraction(traversal));
    let changes = Array2::from_shape_fn([start_means.len(), positions.len()], |(feature_index, position_index)| {
        f64::from(decoded_means[[position_index, feature_index]]) - start_means[feature_index]
    });
    let heatmap = Heatmap {
        values: changes.view(),
        row_labels: feature_names,
        column_labels: &positions.iter().map(|position| format!("{position:.1}")).collect_vec(),
        x_label: "position",
        color_bar_label: "change",
        max_magnitude: changes.iter().map(|change| change.abs()).fold(0.0, f64::max),
        marked_cells: &[],
    };
    heatmap.draw(canvas);
    Some(())
}

/// Draws `label`, and the decoded images at evenly spaced positions of `traversal`.
fn draw_image_row(canvas: &mut SvgCanvas, label: &str, traversal: &Traversal, image_shape: [usize; 2]) {
    let cell_size = ((canvas.width() - GRID_LABEL_WIDTH) / GRID_COLUMN_COUNT as f64).min(64.0);
    let top = canvas.allocate_row(cell_size);
    canvas.draw_text([0.0, top + cell_size / 2.0], TextAnchor::Start, label, TextStyle::Normal);
    for column in 0..GRID_COLUMN_COUNT {
        let pixels = interpolate_means(traversal, column as f64 / (GRID_COLUMN_COUNT - 1) as f64);
        canvas.draw_image([GRID_LABEL_WIDTH + cell_size * column as f64, top], cell_size - 3.0, image_shape, &pixels);
    }
}
