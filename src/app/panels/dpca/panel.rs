//! The layout of the dPCA panel.

use leptos::prelude::*;

use super::{
    decoding::{build_significance_table, draw_accuracy},
    diagnostics::{draw_angles_and_correlations, draw_demixing_indices, draw_lambda_curve, draw_log_posterior},
    inspector::ComponentInspector,
    projections::{draw_demixed_components, draw_principal_components},
    variance::{build_component_table, build_group_table, draw_component_variance, draw_cumulative_variance},
};
use crate::{
    components::{DataTable, Disclosure, NoteList},
    panels::spec::PanelSpec,
    plot::{Figure, SvgCanvas},
    state::{DpcaState, use_run_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "dpca",
    title: "Demixed components",
    is_dimmed_during_run: false,
    delay_steps: 0,
    is_available: |run_state| run_state.dpca.get().is_some(),
    view: || view! { <DpcaPanel /> }.into_any(),
};

#[component]
fn DpcaPanel() -> impl IntoView {
    let dpca = use_run_state().dpca;
    view! {
        <div class="stack">
            <NoteList notes=move || dpca.get().map(|dpca| dpca.notes.clone()).unwrap_or_default() />
            <DpcaFigure
                title="Components by group"
                caption="The condition means through each decoder, with the fraction of their variance that it explains. After a test, a bar or a star marks significant decoding."
                draw=draw_demixed_components
            />
            <div class="columns">
                <DpcaFigure
                    title="Variance of each component"
                    caption="As a percentage of the variance of the condition means. A bar of one color is a component that is demixed."
                    draw=draw_component_variance
                />
                <DpcaFigure
                    title="Cumulative variance"
                    caption="Of the condition means. PCA is the most that any linear method can explain, noise included. The shaded part of its lead is above the signal level, so it is noise."
                    draw=draw_cumulative_variance
                />
                <DataTable
                    title="Variance of each group"
                    data=move || dpca.get().map(|dpca| build_group_table(&dpca.view.result))
                />
                <DpcaFigure
                    title="Angles and correlations"
                    caption="Above the diagonal, dot products of the axes; a star marks a pair that is not orthogonal. Below, correlations of the components."
                    draw=draw_angles_and_correlations
                />
            </div>
            <DpcaFigure
                title="Decoding accuracy"
                caption="Of held-out trials, from each group's first components, against the best of the shuffles."
                draw=draw_accuracy
            />
            <DataTable title="Significance" data=move || dpca.get().and_then(|dpca| build_significance_table(&dpca)) />
            <DpcaFigure
                title="PCA, for comparison"
                caption="The same means on their principal axes, which mix the groups. The bar above each shows how."
                draw=draw_principal_components
            />
            <ComponentInspector />
            <div class="columns">
                <DpcaFigure
                    title="Demixing index"
                    caption="The largest group's fraction of the variance: 1 is fully demixed. With repeated trials, it is measured on trials that were not fitted."
                    draw=draw_demixing_indices
                />
                <DpcaFigure
                    title="Choice of λ"
                    caption="The error on held-out trials. The ring marks the λ that was taken."
                    draw=draw_lambda_curve
                />
                <DpcaFigure title="EM's objective" caption="It can only rise." draw=draw_log_posterior />
            </div>
            <Disclosure title="All components as a table">
                <DataTable
                    title="Components"
                    data=move || dpca.get().map(|dpca| build_component_table(&dpca.view.result))
                />
            </Disclosure>
        </div>
    }
}

/// A [`Figure`] of the current dPCA result.
#[component]
fn DpcaFigure(
    title: &'static str,
    caption: &'static str,
    draw: fn(&mut SvgCanvas, &DpcaState) -> Option<()>,
) -> impl IntoView {
    let dpca = use_run_state().dpca;
    view! { <Figure title caption draw=move |canvas: &mut SvgCanvas| draw(canvas, &*dpca.get()?) /> }
}
