//! All programs at once: their heatmap against the levels, and their list.

use itertools::{Itertools, chain};
use leptos::prelude::*;
use ndarray::s;
use unbraid_api::programs::{MIN_STABILITY, ProgramStatus, ProgramSummary, ProgramsView};
use unbraid_core::text::pluralize;
use unbraid_rpc::create_blob;

use super::selection::{ProgramSelection, format_program_name};
use crate::{
    browser::download::save_blob,
    components::Disclosure,
    plot::{Figure, Heatmap, SvgCanvas},
};

const HEATMAP_TITLE: &str = "Programs × levels";
/// The largest number of rows, and of columns, that the heatmap shows.
const MAX_HEATMAP_SIZE: usize = 64;
/// The width of the heatmap that each gene of a row label requires, in pixels.
const WIDTH_PER_LABEL_GENE: f64 = 190.0;

#[component]
pub fn LevelHeatmap(selection: ProgramSelection) -> impl IntoView {
    let draw = move |canvas: &mut SvgCanvas| {
        draw_heatmap(canvas, &selection.overview.get()?.response, selection.get_latent_index())
    };
    let has_levels = move || selection.overview.get().is_some_and(|result| !result.response.level_names.is_empty());
    let download_table = move |_| {
        if let Some(result) = selection.overview.get_untracked() {
            let blob = create_blob(&result.response.to_level_csv(), "text/csv");
            save_blob(&result.model.format_download_name(), "programs by level", "csv", &blob);
        }
    };
    view! {
        <Figure
            title=HEATMAP_TITLE
            caption="How well each program marks each level: red at its high end, blue at its low end. \
                     A level with a program of its own lies on the diagonal. Click a row to show its genes below."
            draw
            on_select=move |latent_index| selection.select_latent(latent_index)
        />
        <div class="row" hidden=move || !has_levels()>
            <button on:click=download_table>"Programs by level (CSV)"</button>
        </div>
    }
}

fn draw_heatmap(canvas: &mut SvgCanvas, view: &ProgramsView, selected_latent: Option<usize>) -> Option<()> {
    let active_programs = view.programs.iter().take_while(|program| program.status == ProgramStatus::Active);
    let programs = active_programs.take(MAX_HEATMAP_SIZE).collect_vec();
    let level_count = view.level_names.len().min(MAX_HEATMAP_SIZE);
    if programs.is_empty() || level_count == 0 {
        return None;
    }
    let gene_count = (canvas.width() / WIDTH_PER_LABEL_GENE) as usize;
    let heatmap = Heatmap {
        values: view.level_information.slice(s![..programs.len(), ..level_count]),
        row_labels: &programs.iter().map(|program| format_program_name(program, gene_count)).collect_vec(),
        column_labels: &view.level_names[..level_count],
        x_label: &match view.level_names.len() {
            total_count if total_count > level_count => format!("level ({level_count} of {total_count})"),
            _ => "level".into(),
        },
        color_bar_label: "mutual information",
        max_magnitude: 1.0,
        marked_cells: &[],
    };
    heatmap.draw_selectable(
        canvas,
        &programs.iter().map(|program| program.latent_index).collect_vec(),
        selected_latent,
    );
    Some(())
}

/// A button for each program. The unstable and the inactive ones are in a disclosure.
#[component]
pub fn ProgramList(selection: ProgramSelection) -> impl IntoView {
    move || {
        let overview = selection.overview.get()?;
        let view = &overview.response;
        let label_program = |(index, program): (usize, &ProgramSummary)| {
            (program.clone(), view.get_marked_level(index).map(|level| view.level_names[level].clone()))
        };
        let (active_programs, other_programs): (Vec<_>, Vec<_>) = (view.programs.iter().enumerate().map(label_program))
            .partition(|(program, _)| program.status == ProgramStatus::Active);
        let title = count_by_status(&view.programs[active_programs.len()..]);
        let disclosure = (!other_programs.is_empty()).then(|| {
            let explanation = format!(
                "An unstable program has a stability under {MIN_STABILITY}: the other restarts did not find it. \
                 An inactive one carries no information about a cell."
            );
            view! {
                <Disclosure title>
                    <p class="help">{explanation}</p>
                    <ProgramButtons label="Unstable and inactive programs" programs=other_programs selection />
                </Disclosure>
            }
        });
        Some((view! { <ProgramButtons label="List of programs" programs=active_programs selection /> }, disclosure))
    }
}

/// Returns a text such as "2 unstable programs and 5 inactive programs". `programs` must be sorted by status.
fn count_by_status(programs: &[ProgramSummary]) -> String {
    let groups = programs.chunk_by(|left, right| left.status == right.status);
    groups.map(|group| pluralize(group.len(), &format!("{} program", group[0].status.as_str()))).join(" and ")
}

#[component]
fn ProgramButtons(
    label: &'static str,
    /// Each program, with the name of the level that it marks.
    programs: Vec<(ProgramSummary, Option<String>)>,
    selection: ProgramSelection,
) -> impl IntoView {
    let render_button = |(program, level_name): (ProgramSummary, Option<String>)| {
        let latent_index = program.latent_index;
        let stability_text = program.stability.map(|stability| format!("stability {stability:.2}"));
        let detail_text = format!(" {}", chain(level_name, stability_text).join(", "));
        view! {
            <button
                aria-pressed=move || (selection.get_latent_index() == Some(latent_index)).to_string()
                on:click=move |_| selection.select_latent(latent_index)
            >
                {format_program_name(&program, usize::MAX)}
                <small>{detail_text}</small>
            </button>
        }
    };
    let buttons = programs.into_iter().map(render_button).collect_view();
    view! { <div class="choices" role="group" aria-label=label>{buttons}</div> }
}
