//! The Latent details panel: the distribution of each level on a latent, and, unless the Programs panel has them, its
//! top features and its values on the dataset's embedding.

use std::{iter, sync::Arc};

use itertools::Itertools;
use leptos::prelude::*;
use ndarray::{Array2, ArrayView1};
use unbraid_api::{embedding::EmbeddingView, factor::Factor};
use unbraid_core::text::format_number;

use super::{
    embedding_figure::{EmbeddingFigure, LatentColoring},
    programs,
    spec::PanelSpec,
};
use crate::{
    components::{DataTable, IndexSelect, LatentSelect, LatentSelection, TableData, TableRow, format_latent_name},
    plot::{Axes, Axis, Figure, Heatmap, Point, Style, SvgCanvas, color::FOREGROUND},
    state::{SelectedModel, use_run_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "meaning",
    title: "Latent details",
    is_dimmed_during_run: true,
    delay_steps: 1,
    is_available: |state| {
        let has_factors = state.get_latent_run().map(|run| run.plot_sample.selected_factor_count > 0);
        has_factors.is_some_and(|has_factors| has_factors || !programs::is_panel_shown(state))
    },
    view: || view! { <LatentDetailsPanel /> }.into_any(),
};

const MAX_LEVEL_COUNT: usize = 60;
const DENSITY_INTERVAL_COUNT: usize = 48;

#[component]
fn LatentDetailsPanel() -> impl IntoView {
    let state = use_run_state();
    let selection = LatentSelection::default();
    let factor_index = RwSignal::new(0);
    // Option 0 disables the split, and option `i + 1` splits by factor `i`.
    let split_option_index = RwSignal::new(2_usize);
    let list_factor_names = move || -> Vec<String> {
        let run = state.finished_run.get();
        run.iter().flat_map(|run| run.plot_sample.selected_factors()).map(|factor| factor.name.clone()).collect()
    };
    let draw_densities = move |canvas: &mut SvgCanvas| {
        let model = state.selected_model.get()?;
        let (factors, latent_index) = (model.run.plot_sample.selected_factors(), selection.get_index(&model));
        let factor = factors.get(factor_index.get()).or(factors.first())?;
        let split_factor = (split_option_index.get().checked_sub(1))
            .and_then(|index| factors.get(index))
            .filter(|split_factor| split_factor.name != factor.name);
        let values = model.view.latent.column(latent_index);
        draw_ridgeline_plot(canvas, values, &format_latent_name(latent_index), factor, split_factor);
        Some(())
    };
    let get_feature_table = move || {
        let model = state.selected_model.get().filter(|model| model.run.dataset.image_shape.is_none())?;
        Some(build_feature_table(&model.view.top_features[selection.get_index(&model)]))
    };
    let get_embedding = |model: &SelectedModel| {
        Some(EmbeddingView { points: model.run.plot_sample.embedding.clone()?, is_computed: false })
    };
    let get_coloring = move |model: &SelectedModel| {
        let latent_index = selection.get_index(model);
        Some(LatentColoring { latent_index, label: format_latent_name(latent_index), range: None })
    };
    view! {
        <div class="stack">
            <div class="row">
                <LatentSelect selection />
                <Show when=move || !list_factor_names().is_empty()>
                    <IndexSelect
                        label="Levels of"
                        options=list_factor_names
                        index=factor_index
                        on_change=move |index| factor_index.set(index)
                    />
                </Show>
                <Show when=move || { list_factor_names().len() > 1 }>
                    <IndexSelect
                        label="Split by"
                        options=move || iter::once("nothing".to_string()).chain(list_factor_names()).collect_vec()
                        index=split_option_index
                        on_change=move |index| split_option_index.set(index)
                    />
                </Show>
            </div>
            <div class="columns">
                <Figure
                    title="Each level along the latent"
                    caption="The paper's Figure 1. Each shape is a density, and each dot a median."
                    draw=draw_densities
                />
                <Figure
                    title="Latents × levels"
                    caption="η² of each level against the rest: red where the level lies above the others, blue below."
                    draw=move |canvas: &mut SvgCanvas| draw_level_heatmap(canvas, &*state.selected_model.get()?)
                />
                <Show when=move || !programs::is_panel_shown(state)>
                    <DataTable title="Top features" data=get_feature_table />
                    <EmbeddingFigure
                        title="Embedding"
                        caption="Colored by the latent. Any arrows are RNA velocity."
                        get_embedding=Arc::new(get_embedding)
                        get_coloring=Arc::new(get_coloring)
                    />
                </Show>
            </div>
        </div>
    }
}

fn draw_level_heatmap(canvas: &mut SvgCanvas, model: &SelectedModel) -> Option<()> {
    let levels = model.view.level_eta2.values().flatten().take(MAX_LEVEL_COUNT);
    let (row_labels, level_scores): (Vec<_>, Vec<_>) = levels.map(|(level, scores)| (level.clone(), scores)).unzip();
    let latent_count = level_scores.first()?.len();
    let values = Array2::from_shape_fn([row_labels.len(), latent_count], |(row, column)| level_scores[row][column]);
    let heatmap = Heatmap {
        values: values.view(),
        row_labels: &row_labels,
        column_labels: &(1..=latent_count).map(|number| number.to_string()).collect_vec(),
        x_label: "latent",
        color_bar_label: "signed η²",
        max_magnitude: 1.0,
        marked_cells: &[],
    };
    heatmap.draw(canvas);
    Some(())
}

/// `top_features` has the names and changes of the most decreasing features, then of the most increasing ones.
fn build_feature_table(top_features: &[Vec<(String, f32)>; 2]) -> TableData {
    let build_row = |rank_index: usize| {
        let feature_cells = top_features.iter().flat_map(|features| {
            features
                .get(rank_index)
                .map(|(name, change)| [name.clone(), format_number((*change).into())])
                .unwrap_or_default()
        });
        TableRow::new(iter::once((rank_index + 1).to_string()).chain(feature_cells))
    };
    let row_count = top_features.iter().map(Vec::len).max().unwrap_or_default();
    TableData {
        header: ["Rank", "High at the low end", "Change", "High at the high end", "Change"].map(String::from).into(),
        rows: (0..row_count).map(build_row).collect(),
        caption: "The change in the decoded mean, from the low end of the latent's range to the high end.".into(),
    }
}

/// Draws the density and the median of `values` for each level of `factor`. With `split_factor`, each of its levels
/// has a separate density.
fn draw_ridgeline_plot(
    canvas: &mut SvgCanvas,
    values: ArrayView1<f32>,
    x_label: &str,
    factor: &Factor,
    split_factor: Option<&Factor>,
) {
    if let Some(split_factor) = split_factor {
        canvas.draw_factor_legend(split_factor);
    }
    let level_rows = factor.group_rows_by_level();
    let levels = level_rows.iter().positions(|rows| !rows.is_empty()).take(MAX_LEVEL_COUNT).collect_vec();
    let x_axis = Axis::from_values(x_label, values.iter().map(|&value| value.into()));
    let y_axis = Axis::from_categories(levels.iter().map(|&level| &factor.levels[level]));
    let (x_range @ [x_min, x_max], level_count) = (x_axis.range, levels.len() as f64);
    let mut axes = Axes::new(canvas, 50.0 + (320.0 / level_count).clamp(22.0, 48.0) * level_count, x_axis, y_axis);

    let get_split_level = |row: usize| split_factor.and_then(|split_factor| split_factor.get_level(row));
    for (category_index, &level) in levels.iter().enumerate() {
        let (y_center, y_baseline) = (category_index as f64, category_index as f64 + 0.4);
        let sorted_rows = level_rows[level].iter().copied().sorted_by_key(|&row| get_split_level(row)).collect_vec();
        for rows in sorted_rows.chunk_by(|&left, &right| get_split_level(left) == get_split_level(right)) {
            let mut name = factor.levels[level].clone();
            let style = match split_factor.zip(get_split_level(rows[0])) {
                Some((split_factor, split_level)) => {
                    name.extend([", ", &split_factor.levels[split_level]]);
                    Style::from_level(split_factor, split_level)
                }
                None => Style::from_level(factor, level),
            };
            let sorted_values = rows.iter().map(|&row| f64::from(values[row])).sorted_by(f64::total_cmp).collect_vec();
            let curve = estimate_density(&sorted_values, x_range);
            let max_density = curve.iter().map(|&[_, density]| density).fold(1e-30, f64::max);
            let outline = curve.iter().map(|&[x, density]| [x, y_baseline - 0.85 * density / max_density]);
            let polygon = iter::once([x_min, y_baseline]).chain(outline).chain([[x_max, y_baseline]]);
            axes.draw_line(polygon, &style.clone().with_fill().with_opacity(0.6));

            let median = get_quartile(&sorted_values, 2);
            axes.draw_dots([[median, y_baseline - 0.1]], &Style::new(FOREGROUND).with_width(4.0));
            let tooltip = format!("{name}: median {} of {} shown", format_number(median), rows.len());
            axes.add_hit_target([median, y_center], tooltip, &style.highlight_key);
        }
    }
}

/// Returns quartile 1, 2 or 3 of `sorted_values`, without interpolation.
fn get_quartile(sorted_values: &[f64], quartile: usize) -> f64 {
    sorted_values[(sorted_values.len() - 1) * quartile / 4]
}

/// Returns `[x, density]` on a uniform grid from `x_min` to `x_max`. The estimate uses a triweight kernel, and is not
/// normalized.
fn estimate_density(sorted_values: &[f64], [x_min, x_max]: [f64; 2]) -> Vec<Point> {
    let grid_step = (x_max - x_min) / DENSITY_INTERVAL_COUNT as f64;
    // The bandwidth follows Silverman's rule.
    let interquartile_range = get_quartile(sorted_values, 3) - get_quartile(sorted_values, 1);
    let bandwidth = (0.8 * interquartile_range * (sorted_values.len() as f64).powf(-0.2)).max(0.8 * grid_step);
    let evaluate_kernel = |distance: f64| (1.0 - (distance / (3.0 * bandwidth)).powi(2)).max(0.0).powi(3);
    (0..=DENSITY_INTERVAL_COUNT)
        .map(|index| x_min + grid_step * index as f64)
        .map(|x| [x, sorted_values.iter().map(|value| evaluate_kernel(value - x)).sum()])
        .collect()
}
