//! The content of the main column. To add a panel, define its `PanelSpec` in a new file and list it in `PANELS`.

mod apply;
mod cross_validation;
mod dpca;
mod embedding_figure;
mod export;
mod import;
mod latent_details;
mod latent_space;
mod notices;
mod pinned_models;
mod prediction;
mod programs;
mod response;
mod saved_runs;
mod scores;
mod spec;
mod status;
mod sweep;
mod training;
mod traversal;

use leptos::prelude::*;

use self::{notices::Notices, spec::PanelSpec, status::StatusBar};
use crate::{
    components::{Deferred, Panel},
    lesson_view::LessonCard,
    state::use_run_state,
};

/// The panels at the top, which show the partial result of the active run as soon as it has one.
static PREVIEW_PANELS: &[PanelSpec] = &[latent_space::PANEL, dpca::PANEL];

/// The other result panels, from top to bottom.
static PANELS: &[PanelSpec] = &[
    sweep::PANEL,
    programs::LEADING_PANEL,
    traversal::IMAGE_PANEL,
    scores::PANEL,
    programs::PANEL,
    latent_details::PANEL,
    traversal::PANEL,
    prediction::PANEL,
    cross_validation::PANEL,
    response::PANEL,
    apply::PANEL,
    export::PANEL,
    saved_runs::PANEL,
];

#[component]
pub fn Panels() -> impl IntoView {
    let state = use_run_state();
    let has_stale_results = move || state.finished_run.read().is_some() && !state.is_done();
    let render_panels =
        |specs: &'static [PanelSpec]| specs.iter().map(|spec| view! { <ResultPanel spec /> }).collect_view();
    let render_group = move |specs: &'static [PanelSpec]| {
        let panels = render_panels(specs);
        if specs[0].is_dimmed_during_run {
            view! { <div class="finished" class:old=move || has_stale_results() && state.is_running()>{panels}</div> }
                .into_any()
        } else {
            panels.into_any()
        }
    };
    let groups = PANELS
        .chunk_by(|previous_spec, next_spec| previous_spec.is_dimmed_during_run == next_spec.is_dimmed_during_run);
    view! {
        <Show when=move || !state.is_hidden("status")><StatusBar /></Show>
        <Notices />
        <LessonCard />
        <ResultPanel spec=&import::PANEL />
        <Show when=move || has_stale_results() && !state.is_running()>
            <p class="help">"Below is the last run that finished."</p>
        </Show>
        <div class="finished" class:old=move || state.is_running() && !state.has_preview.get()>
            {render_panels(PREVIEW_PANELS)}
        </div>
        {groups.map(render_group).collect_view()}
    }
}

#[component]
fn ResultPanel(spec: &'static PanelSpec) -> impl IntoView {
    let state = use_run_state();
    view! {
        <Panel key=spec.key title=spec.title is_available=move || (spec.is_available)(state)>
            <Deferred delay_steps=spec.delay_steps>{(spec.view)()}</Deferred>
        </Panel>
    }
}
