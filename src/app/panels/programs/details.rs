//! One direction of one program: its genes, and where it is active.

use std::sync::Arc;

use itertools::{Itertools, chain};
use leptos::prelude::*;
use ndarray::Array2;
use unbraid_api::{
    embedding::GetEmbedding,
    programs::{ActivityDistribution, Direction, GetProgramDetails, ProgramDetails, ProgramDirection, ProgramsView},
};
use unbraid_core::text::{format_number, pluralize};

use super::selection::{ProgramSelection, format_direction_name, get_result_for};
use crate::{
    components::{DataTable, IndexSelect, NoteList, Select, SelectOption, TableCell, TableData, TableRow},
    panels::embedding_figure::{EmbeddingFigure, LatentColoring},
    plot::{Axes, Axis, DotPlot, Figure, Style, SvgCanvas, color::FOREGROUND, compute_jitter},
    state::{QuerySignal, SelectedModel, use_query, use_run_state},
};

const INITIAL_GENE_COUNT: usize = 20;
/// "More genes" multiplies the number of listed genes by this.
const GENE_COUNT_FACTOR: usize = 5;

/// The label columns that the user chose. A choice applies to every run that has that column.
#[derive(Clone, Copy, Default)]
struct ColumnChoices {
    group_column: RwSignal<String>,
    /// `None` is the default column, and an empty name is no column.
    split_column: RwSignal<Option<String>>,
    /// As `split_column`.
    replicate_column: RwSignal<Option<String>>,
}

impl ColumnChoices {
    fn get_group_column(self, view: &ProgramsView) -> Option<String> {
        let name = self.group_column.get();
        if view.column_names.contains(&name) { Some(name) } else { view.column_names.first().cloned() }
    }

    fn get_split_column(self, view: &ProgramsView) -> Option<String> {
        resolve_column(self.split_column.get(), &view.split_column_names, view.split_column.as_ref())
            .filter(|name| Some(name) != self.get_group_column(view).as_ref())
    }

    fn get_replicate_column(self, view: &ProgramsView) -> Option<String> {
        resolve_column(self.replicate_column.get(), &view.column_names, view.replicate_column.as_ref())
    }
}

/// Returns `choice` if it is one of `names`, `None` if it is empty, and otherwise `default_name`.
fn resolve_column(choice: Option<String>, names: &[String], default_name: Option<&String>) -> Option<String> {
    match choice {
        Some(name) if name.is_empty() => None,
        Some(name) if names.contains(&name) => Some(name),
        _ => default_name.cloned(),
    }
}

#[component]
pub fn ProgramDetailsSection(selection: ProgramSelection) -> impl IntoView {
    let (choices, gene_count) = (ColumnChoices::default(), RwSignal::new(INITIAL_GENE_COUNT));
    let details = use_query(move |model| {
        let overview = get_result_for(selection.overview, model)?;
        Some(GetProgramDetails {
            model_index: model.index,
            program: selection.current.get()?,
            gene_count: gene_count.get(),
            group_column: choices.get_group_column(&overview.response),
            split_column: choices.get_split_column(&overview.response),
            replicate_column: choices.get_replicate_column(&overview.response),
        })
    });
    let has_more_genes = move || details.get().is_some_and(|details| details.response.has_more_genes);
    view! {
        <DetailControls selection choices />
        <div class="columns">
            <div class="stack genes">
                <DataTable title="Top genes" data=move || Some(build_gene_table(&details.get()?.response)) />
                <div class="row" hidden=move || !has_more_genes()>
                    <button on:click=move |_| *gene_count.write() *= GENE_COUNT_FACTOR>"More genes"</button>
                </div>
            </div>
            <ActivityEmbedding details />
            <Figure
                title="Measured expression"
                caption="The data, not the model. Size is the share of cells above zero, and color the mean."
                draw=move |canvas: &mut SvgCanvas| draw_expression(canvas, &details.get()?.response)
            />
            <Figure
                title="Activity by label"
                caption="A box holds half of the cells, and its line 90 %. Any point is the mean of one replicate."
                draw=move |canvas: &mut SvgCanvas| draw_distributions(canvas, &details.get()?.response)
            />
        </div>
        <NoteList notes=move || details.get().map(|details| details.response.notes.clone()).unwrap_or_default() />
    }
}

#[component]
fn DetailControls(selection: ProgramSelection, choices: ColumnChoices) -> impl IntoView {
    let directions = Memo::new(move |_| {
        let summary = selection.get_latent_index().and_then(|latent_index| selection.find_summary(latent_index));
        summary.map(|summary| summary.directions).unwrap_or_default()
    });
    let list_direction_names =
        move || directions.get().into_iter().map(|direction| format!("{} end", direction.as_str())).collect_vec();
    let get_direction_index = move || {
        let is_selected =
            |&direction: &Direction| selection.current.get().is_some_and(|program| program.direction == direction);
        directions.get().iter().position(is_selected).unwrap_or(0)
    };
    let select_direction = move |index: usize| {
        if let Some((program, &direction)) =
            selection.current.get_untracked().zip(directions.get_untracked().get(index))
        {
            selection.select_direction(ProgramDirection { direction, ..program });
        }
    };
    let list_columns = move || {
        let overview = selection.overview.get();
        overview.iter().flat_map(|overview| &overview.response.column_names).map(SelectOption::from_value).collect_vec()
    };
    let list_split_columns = move || {
        let Some(overview) = selection.overview.get() else { return vec![] };
        let group_column = choices.get_group_column(&overview.response);
        let names = overview.response.split_column_names.iter().filter(|&name| Some(name) != group_column.as_ref());
        chain([SelectOption::new("", "(nothing)")], names.map(SelectOption::from_value)).collect_vec()
    };
    let get_column = move |get_name: fn(ColumnChoices, &ProgramsView) -> Option<String>| {
        selection.overview.get().and_then(|overview| get_name(choices, &overview.response)).unwrap_or_default()
    };
    view! {
        <div class="row">
            <h3>{move || selection.get_latent_index().map(|latent_index| format!("Program {}", latent_index + 1))}</h3>
            <IndexSelect
                label="Direction"
                options=list_direction_names
                index=get_direction_index
                on_change=select_direction
            />
            <Show when=move || !list_columns().is_empty()>
                <Select
                    label="Group by"
                    options=list_columns
                    value=move || get_column(ColumnChoices::get_group_column)
                    on_change=move |name| choices.group_column.set(name)
                />
                <Select
                    label="Split boxes by"
                    options=list_split_columns
                    value=move || get_column(ColumnChoices::get_split_column)
                    on_change=move |name| choices.split_column.set(Some(name))
                />
                <Select
                    label="A point for each"
                    options=move || chain([SelectOption::new("", "(no points)")], list_columns()).collect_vec()
                    value=move || get_column(ColumnChoices::get_replicate_column)
                    on_change=move |name| choices.replicate_column.set(Some(name))
                />
            </Show>
        </div>
    }
}

/// The file's embedding, or one that the engine computes from the latents.
#[component]
fn ActivityEmbedding(details: QuerySignal<ProgramDetails>) -> impl IntoView {
    let state = use_run_state();
    // The engine answers queries in order, so the slow one is sent after the details have arrived.
    let has_details =
        Memo::new(move |_| state.selected_model.get().is_some_and(|model| get_result_for(details, &model).is_some()));
    let embedding = use_query(move |model| has_details.get().then_some(GetEmbedding { model_index: model.index }));
    let get_embedding = move |model: &SelectedModel| Some(get_result_for(embedding, model)?.response.clone());
    let get_coloring = move |model: &SelectedModel| {
        let ProgramDetails { program, activity_range, .. } = get_result_for(details, model)?.response;
        let (label, range) = (format_direction_name(program), Some(activity_range.map(f64::from)));
        Some(LatentColoring { latent_index: program.latent_index, label, range })
    };
    let describe_source = move || match embedding.get() {
        Some(result) if result.response.is_computed => "The file has no embedding, so this is a UMAP of the latents.",
        _ => "",
    };
    view! {
        <div class="stack">
            <EmbeddingFigure
                title="Activity on the embedding"
                caption="Dark at the baseline, and light where the program is active. Any arrows are RNA velocity."
                get_embedding=Arc::new(get_embedding)
                get_coloring=Arc::new(get_coloring)
            />
            <p class="help">{describe_source}</p>
        </div>
    }
}

fn build_gene_table(details: &ProgramDetails) -> TableData {
    let max_effect = details.genes.first().map_or(1.0, |&(_, effect)| effect);
    let build_row = |(rank_index, (name, effect)): (usize, &(String, f32))| {
        let color_intensity = Some(f64::from(effect / max_effect).sqrt());
        let effect_cell = TableCell { color_intensity, ..TableCell::from(format_number((*effect).into())) };
        TableRow::new([TableCell::from(name.clone()), TableCell::from((rank_index + 1).to_string()), effect_cell])
    };
    let mut caption = format!(
        "The rise in the model's expression from the baseline to the {} end. Export has all genes.",
        details.program.direction.as_str()
    );
    if !details.decreasing_genes.is_empty() {
        let format_gene = |(name, effect): &(String, f32)| format!("{name} −{}", format_number(effect.abs().into()));
        caption += &format!(" The largest decreases: {}.", details.decreasing_genes.iter().map(format_gene).join(", "));
    }
    TableData {
        header: ["Gene", "Rank", "Effect"].map(String::from).into(),
        rows: details.genes.iter().enumerate().map(build_row).collect(),
        caption,
    }
}

fn draw_expression(canvas: &mut SvgCanvas, details: &ProgramDetails) -> Option<()> {
    let (factor, levels) = (details.group_factor.as_ref()?, &details.levels);
    let gene_count = Some(levels.first()?.expression.len()).filter(|&gene_count| gene_count > 0)?;
    let expression = Array2::from_shape_fn([gene_count, levels.len()], |(gene, level)| levels[level].expression[gene]);
    let plot = DotPlot {
        expression: expression.view(),
        gene_names: &details.genes[..gene_count].iter().map(|(name, _)| name.clone()).collect_vec(),
        level_names: &levels.iter().map(|level| factor.levels[level.level_index].clone()).collect_vec(),
        x_label: &factor.name,
    };
    plot.draw(canvas);
    Some(())
}

/// Draws a box plot for each level, or for each level of the split column within it.
fn draw_distributions(canvas: &mut SvgCanvas, details: &ProgramDetails) -> Option<()> {
    let (factor, levels) = (details.group_factor.as_ref()?, Some(&details.levels).filter(|levels| !levels.is_empty())?);
    let split_factor = details.split_factor.as_ref();
    if let Some(split_factor) = split_factor {
        canvas.draw_legend(
            split_factor.levels.iter().enumerate().map(|(level_index, name)| {
                (name.clone(), Style::from_level(split_factor, level_index).with_dot_marker())
            }),
        );
    }
    let values = levels.iter().flat_map(|level| &level.distributions).flat_map(|distribution| {
        chain(distribution.percentiles, distribution.replicates.iter().map(|replicate| replicate.mean))
    });
    let x_axis = Axis::from_values(format!("program {}", details.program.latent_index + 1), values.map(f64::from));
    let y_axis = Axis::from_categories(levels.iter().map(|level| &factor.levels[level.level_index]));
    let (level_count, split_count) = (levels.len() as f64, split_factor.map_or(1, |factor| factor.levels.len()) as f64);
    let level_height = (360.0 / level_count).clamp(10.0 + 10.0 * split_count, 38.0 + 10.0 * split_count);
    let mut axes = Axes::new(canvas, 50.0 + level_height * level_count, x_axis, y_axis);

    let box_spacing = 0.8 / split_count;
    for (category_index, level) in levels.iter().enumerate() {
        let level_name = &factor.levels[level.level_index];
        for distribution in &level.distributions {
            let (name, style) = match split_factor.zip(distribution.split_level) {
                Some((split_factor, split_level)) => (
                    format!("{level_name}, {}", split_factor.levels[split_level]),
                    Style::from_level(split_factor, split_level),
                ),
                None => (level_name.clone(), Style::from_level(factor, level.level_index)),
            };
            let y = category_index as f64 - 0.4 + box_spacing * (distribution.split_level.unwrap_or(0) as f64 + 0.5);
            draw_box(&mut axes, distribution, y, 0.8 * box_spacing, &name, &style);
        }
    }
    Some(())
}

/// Draws `distribution` with the means of its replicates. `y` is the center of the box, and `height` is in its units.
fn draw_box(axes: &mut Axes, distribution: &ActivityDistribution, y: f64, height: f64, name: &str, style: &Style) {
    let ActivityDistribution { row_count, percentiles, replicates, .. } = distribution;
    let [min, lower_quartile, median, upper_quartile, max] = percentiles.map(f64::from);
    let (top, bottom) = (y - height / 2.0, y + height / 2.0);
    let tooltip = format!("{name}: median {} of {}", format_number(median), pluralize(*row_count, "cell"));
    axes.draw_line([[min, y], [max, y]], style);
    axes.draw_bar([lower_quartile, top], [upper_quartile, bottom], &style.clone().with_opacity(0.5), tooltip);
    axes.draw_line([[median, top], [median, bottom]], &style.clone().with_width(2.5));

    let get_point = |index: usize| [replicates[index].mean.into(), y + 0.8 * height * compute_jitter(index + 1)];
    axes.draw_dots((0..replicates.len()).map(get_point), &Style::new(FOREGROUND).with_width(4.5).with_opacity(0.8));
    for (index, replicate) in replicates.iter().enumerate() {
        let (mean_text, count_text) = (format_number(replicate.mean.into()), pluralize(replicate.row_count, "cell"));
        let tooltip = format!("{name}, {}: mean {mean_text} of {count_text}", replicate.name);
        axes.add_hit_target(get_point(index), tooltip, &style.highlight_key);
    }
}
