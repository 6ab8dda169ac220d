//! The Held-out prediction panel: the accuracy of each prediction method, and figures for one of them.

mod feature_distribution;
mod figures;
mod method_table;

use std::sync::Arc;

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::{link::Link, queries::GetPrediction, views::PredictionView};

use self::{
    feature_distribution::FeatureDistribution,
    figures::{draw_feature_means, draw_pca_view, draw_traversal_paths},
    method_table::build_method_table,
};
use super::spec::PanelSpec;
use crate::{
    components::{DataTable, Select, SelectOption},
    controls::{HOLD_OUT_KEYS, HoldOutControls},
    plot::{Figure, SvgCanvas},
    state::{QuerySignal, Run, get_visibility, use_query, use_run_state, use_ui_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "prediction",
    title: "Held-out prediction",
    is_dimmed_during_run: false,
    delay_steps: 1,
    is_available: |state| {
        let has_factors = state.plot_sample.get().is_some_and(|sample| !sample.selected_factors().is_empty());
        has_factors && (state.finished_run.read().is_some() || !state.is_running())
    },
    view: || view! { <PredictionPanel /> }.into_any(),
};

#[component]
fn PredictionPanel() -> impl IntoView {
    let (state, requested_method) = (use_run_state(), RwSignal::new(None));
    let prediction =
        use_query(move |model| Some(GetPrediction { model_index: model.index, method: requested_method.get() }));
    // A run that fails leaves its own hold-out in the controls, and the previous run as the finished run.
    let is_prediction_visible = move || {
        let has_selected_hold_out = |run: Arc<Run>| has_same_hold_out(&run.link, &state.link.read());
        prediction.get().is_some_and(|result| result.response.is_some())
            && (state.is_running() || state.finished_run.get().is_some_and(has_selected_hold_out))
    };
    view! {
        <div class="stack">
            <HoldOutControls />
            <Show when=is_prediction_visible>
                <PredictionResults prediction requested_method />
            </Show>
        </div>
    }
}

fn has_same_hold_out(left: &Link, right: &Link) -> bool {
    let sort_levels = |link: &Link, prefix| link.get_levels(prefix).into_iter().sorted();
    HOLD_OUT_KEYS.iter().all(|prefix| sort_levels(left, prefix).eq(sort_levels(right, prefix)))
}

#[component]
fn PredictionResults(
    prediction: QuerySignal<Option<PredictionView>>,
    requested_method: RwSignal<Option<String>>,
) -> impl IntoView {
    let state = use_run_state();
    let list_methods = move || -> Vec<SelectOption> {
        let result = prediction.get();
        let method_names = result.iter().flat_map(|result| &result.response).flat_map(|view| view.methods.keys());
        method_names.map(SelectOption::from_value).collect()
    };
    let get_selected_method = move || Some(prediction.get()?.response.as_ref()?.selected_method.clone());
    let prediction_method = use_ui_state().prediction_method;
    Effect::new(move || prediction_method.set(get_selected_method()));
    on_cleanup(move || prediction_method.set(None));
    let bind_prediction = move |draw: fn(&mut SvgCanvas, &PredictionView) -> Option<()>| {
        move |canvas: &mut SvgCanvas| draw(canvas, prediction.get()?.response.as_ref()?)
    };
    view! {
        <div
            class="stack finished"
            class:old=move || state.is_running()
            style:visibility=move || get_visibility(state, prediction)
        >
            {move || prediction.get()?.response.as_ref().map(render_verdict)}
            <DataTable title="All methods" data=move || prediction.get()?.response.as_ref().map(build_method_table) />
            <div class="row">
                <Select
                    label="Figures show"
                    options=list_methods
                    value=move || get_selected_method().unwrap_or_default()
                    on_change=move |method| requested_method.set(Some(method))
                />
            </div>
            <div class="columns">
                <Figure
                    title="Predicted against real means"
                    caption="Each point is a feature. \
                             The DEGs are those, up to 100, that differ most between source and target."
                    draw=bind_prediction(draw_feature_means)
                />
                <Figure
                    title="In PCA space"
                    caption="The line leads from the source through the prediction."
                    draw=bind_prediction(draw_pca_view)
                />
                <Figure
                    title="Along every latent's path"
                    caption="Each curve scores the change that one active latent makes to the source, \
                             for the best 8 if there are more. \
                             Nothing in the training rows says where on a path to stop."
                    draw=bind_prediction(draw_traversal_paths)
                />
            </div>
            <FeatureDistribution requested_method />
        </div>
    }
}

fn render_verdict(prediction: &PredictionView) -> AnyView {
    let latent_note = prediction.factor_latent.zip(prediction.closest_latent).map(|(factor_latent, closest_latent)| {
        let (factor_number, closest_number) = (factor_latent + 1, closest_latent + 1);
        if factor_latent == closest_latent {
            format!("The latent that comes closest, {closest_number}, is the one that best separates the levels.")
        } else {
            format!(
                "Latent {closest_number} comes closest, but the one that best separates the levels is {factor_number}."
            )
        }
    });
    let heading_text = format!("{} from {}. ", prediction.target, prediction.source);
    view! {
        <div class="verdict">
            <p><strong>{heading_text}</strong>{prediction.verdict.clone()}</p>
            {latent_note.map(|note| view! { <p>{note}</p> })}
        </div>
    }
    .into_any()
}
