//! Finds the programs that change a gene most.

use leptos::prelude::*;
use unbraid_api::programs::{FindGenePrograms, GenePrograms, ProgramDirection, ProgramStatus};
use unbraid_core::text::format_number;

use super::selection::{ProgramSelection, format_direction_name};
use crate::{components::FeatureSearch, state::use_query};

#[component]
pub fn GeneSearch(selection: ProgramSelection) -> impl IntoView {
    let gene_name = RwSignal::new(String::new());
    let matches = use_query(move |model| {
        let query = FindGenePrograms { model_index: model.index, gene_name: gene_name.get() };
        (!query.gene_name.is_empty()).then_some(query)
    });
    let render_button = move |(program, effect): (ProgramDirection, f32)| {
        let summary = selection.find_summary(program.latent_index);
        let is_unstable = summary.is_some_and(|summary| summary.status == ProgramStatus::Unstable);
        let label = format!(
            "{}{}: {}{}",
            format_direction_name(program),
            if is_unstable { " (unstable)" } else { "" },
            if effect < 0.0 { "−" } else { "+" },
            format_number(effect.abs().into())
        );
        view! { <button on:click=move |_| selection.select_direction(program)>{label}</button> }
    };
    let render_matches = move || {
        let (message, effects) = match matches.get()?.response.clone() {
            None => ("No gene has that name.".into(), vec![]),
            Some(GenePrograms { gene_name, effects, .. }) if effects.is_empty() => {
                (format!("No program changes {gene_name}."), effects)
            }
            Some(GenePrograms { gene_name, effects, is_analyzed: true }) => {
                (format!("The largest effects on {gene_name}:"), effects)
            }
            Some(GenePrograms { gene_name, effects, .. }) => {
                (format!("{gene_name} is not in the model. Its measured values change most with:"), effects)
            }
        };
        Some((view! { <span class="help">{message}</span> }, effects.into_iter().map(render_button).collect_view()))
    };
    view! {
        <div class="row">
            <FeatureSearch label_prefix="Find the programs of a" list_id="program-genes" feature_name=gene_name />
            <div class="choices" role="group" aria-label="Programs of the gene" aria-live="polite">
                {render_matches}
            </div>
        </div>
    }
}
