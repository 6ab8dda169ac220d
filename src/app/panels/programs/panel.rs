//! The layout of the Programs panel.

use leptos::prelude::*;
use unbraid_api::methods::MethodFamily;

use super::{
    details::ProgramDetailsSection,
    gene_search::GeneSearch,
    gene_sets::GeneSetSection,
    headline::format_headline,
    overview::{LevelHeatmap, ProgramList},
    selection::ProgramSelection,
};
use crate::{
    components::Deferred,
    panels::spec::PanelSpec,
    state::{RunState, get_visibility, use_run_state},
};

/// The panel above the scores, for the methods whose purpose is to find programs.
pub const LEADING_PANEL: PanelSpec =
    PanelSpec { is_available: |state| state.has_programs() && is_program_method(state), delay_steps: 1, ..PANEL };

pub const PANEL: PanelSpec = PanelSpec {
    key: "programs",
    title: "Programs",
    is_dimmed_during_run: true,
    delay_steps: 2,
    is_available: |state| state.has_programs() && !is_program_method(state),
    view: || view! { <ProgramsPanel /> }.into_any(),
};

fn is_program_method(state: RunState) -> bool {
    let family = state.finished_run.get().map(|run| run.link.get_method().family);
    matches!(family, Some(MethodFamily::AdditiveVae | MethodFamily::Nmf))
}

pub fn is_panel_shown(state: RunState) -> bool {
    state.has_programs() && !state.is_hidden(PANEL.key)
}

#[component]
fn ProgramsPanel() -> impl IntoView {
    let (state, selection) = (use_run_state(), ProgramSelection::new());
    let get_headline = move || selection.overview.get().map(|result| format_headline(&result.model, &result.response));
    view! {
        <div class="stack" style:visibility=move || get_visibility(state, selection.overview)>
            <div class="verdict"><p>{get_headline}</p></div>
            <LevelHeatmap selection />
            <ProgramList selection />
            <GeneSearch selection />
            <Deferred delay_steps=1><ProgramDetailsSection selection /></Deferred>
            <GeneSetSection selection />
        </div>
    }
}
