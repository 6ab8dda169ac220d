//! A scatter plot of the rows on two latents, during and after training, or on their embedding.

use std::sync::Arc;

use itertools::Itertools;
use leptos::prelude::*;
use ndarray::{Array2, Axis};
use unbraid_api::{
    apply::AppliedSample,
    embedding::GetEmbedding,
    methods::MethodFamily,
    queries::{GetFeatureValues, GetVelocityArrows},
    views::PlotSample,
};

use super::{spec::PanelSpec, training::TrainingCurves};
use crate::{
    components::{Checkbox, Deferred, FeatureSearch, IndexSelect, format_latent_name, list_latent_names},
    plot::{ColorBy, Figure, Overlay, ScatterPlot, SvgCanvas, compute_jitter},
    state::{RunState, SelectedModel, TrainingSnapshot, use_query, use_run_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "training",
    title: "Latent space",
    is_dimmed_during_run: false,
    delay_steps: 0,
    is_available: |run_state| run_state.get_latent_run().is_some() || run_state.training_snapshot.get().is_some(),
    view: || view! { <LatentSpace /> }.into_any(),
};

const LATENT_CAPTION: &str = "Each point is one row's posterior mean. The model never sees the colors.";
const UMAP_CAPTION: &str =
    "A UMAP of the active latents: nearby points are similar, but the distances between clusters mean little.";
const FILE_EMBEDDING_CAPTION: &str = "The embedding that is stored in the file, which does not depend on the model.";

/// The model whose latents are plotted.
enum LatentSource {
    Training(Arc<TrainingSnapshot>),
    Finished(Arc<SelectedModel>),
}

impl LatentSource {
    /// Returns the model that is being trained, or else the selected model.
    fn from_run_state(run_state: RunState) -> Option<Self> {
        run_state
            .training_snapshot
            .get()
            .map(Self::Training)
            .or_else(|| run_state.selected_model.get().map(Self::Finished))
    }

    fn plot_sample(&self) -> &PlotSample {
        match self {
            Self::Training(snapshot) => &snapshot.plot_sample,
            Self::Finished(model) => &model.run.plot_sample,
        }
    }

    /// Shape `[row_count, latent_count]`.
    fn latents(&self) -> &Array2<f32> {
        match self {
            Self::Training(snapshot) => &snapshot.latent,
            Self::Finished(model) => &model.view.latent,
        }
    }

    /// Returns latent indices, of which the first two are the default axes. During training they are the two with the
    /// highest KL, in index order, so that the axes do not swap when their KLs cross.
    fn rank_latents(&self) -> Vec<usize> {
        match self {
            Self::Training(snapshot) => {
                let kl = snapshot.checkpoints.last().map(|checkpoint| checkpoint.kl.as_slice()).unwrap_or_default();
                (0..kl.len()).k_largest_by(2, |&left, &right| kl[left].total_cmp(&kl[right])).sorted().collect()
            }
            Self::Finished(model) => model.rank_latents(),
        }
    }

    fn is_finished_model(&self, model: &Arc<SelectedModel>) -> bool {
        matches!(self, Self::Finished(source_model) if Arc::ptr_eq(source_model, model))
    }
}

#[component]
fn LatentSpace() -> impl IntoView {
    let run_state = use_run_state();
    let get_source = move || LatentSource::from_run_state(run_state);
    let requested_latents = RwSignal::new([None; 2]);
    let is_embedding_requested = RwSignal::new(None);
    let factor_index = RwSignal::new(0);
    let feature_name = RwSignal::new(String::new());
    let is_velocity_enabled = RwSignal::new(true);

    let latent_count = Memo::new(move |_| get_source().map_or(1, |source| source.latents().ncols()));
    let latent_indices = Memo::new(move |_| {
        let ranking = get_source().map(|source| source.rank_latents()).unwrap_or_default();
        let latent_indices =
            [0, 1].map(|axis| requested_latents.get()[axis].or(ranking.get(axis).copied()).unwrap_or_default());
        clamp_latent_indices(latent_indices, latent_count.get())
    });
    let is_embedding_layout = move |model: &SelectedModel| {
        is_embedding_requested.get().unwrap_or_else(|| {
            matches!(model.run.link.get_method().family, MethodFamily::AdditiveVae | MethodFamily::Nmf)
        })
    };
    let is_embedding_selected = Memo::new(move |_| match run_state.selected_model.get() {
        Some(model) => is_embedding_layout(&model),
        None => is_embedding_requested.get().unwrap_or(false),
    });
    let embedding =
        use_query(move |model| is_embedding_layout(model).then_some(GetEmbedding { model_index: model.index }));
    // Two latents are plotted during training, and until the embedding of the selected model arrives.
    let get_shown_embedding = move || {
        let source = get_source()?;
        embedding.get().filter(|result| is_embedding_selected.get() && source.is_finished_model(&result.model))
    };
    let is_shown_embedding_computed =
        Memo::new(move |_| get_shown_embedding().map(|result| result.response.is_computed));
    let feature_values = use_query(move |_| {
        let feature_name = feature_name.get();
        (!feature_name.is_empty()).then_some(GetFeatureValues { feature_name })
    });
    let velocity_arrows = use_query(move |model| {
        if !(model.run.dataset.has_velocity && is_velocity_enabled.get() && run_state.training_snapshot.get().is_none())
        {
            return None;
        }
        let points = if is_embedding_layout(model) {
            get_shown_embedding()?.response.points.clone()
        } else {
            model.view.latent.select(Axis(1), &clamp_latent_indices(latent_indices.get(), model.latent_count()))
        };
        Some(GetVelocityArrows { points })
    });

    let draw_scatter_plot = move |canvas: &mut SvgCanvas| {
        let source = get_source()?;
        let sample = source.plot_sample();
        // Feature values do not depend on the model, so they also apply to a model that trains on the same sample.
        let values = feature_values
            .get()
            .filter(|result| *result.model.run.plot_sample == *sample && !result.response.is_empty());
        let arrows = velocity_arrows.get().filter(|result| source.is_finished_model(&result.model));
        let feature_name = feature_name.get();
        let color_by = match &values {
            Some(result) => ColorBy::Values { label: &feature_name, values: &result.response },
            None => ColorBy::Factor(sample.factors.get(factor_index.get()).or(sample.factors.first())),
        };
        let arrows = arrows.as_ref().map(|result| &result.response);
        let application =
            run_state.get_application().filter(|application| source.is_finished_model(&application.model));
        let applied_sample = application.as_ref().and_then(|application| Some(&application.get_view()?.sample));
        match get_shown_embedding() {
            Some(result) => {
                let (coordinates, axis_labels) = (result.response.points.view(), result.response.format_axis_labels());
                let overlay = applied_sample.map(|sample| Overlay { sample, coordinates: sample.embedding.view() });
                ScatterPlot { sample, coordinates, axis_labels, color_by, arrows }.draw_with_overlay(canvas, overlay);
            }
            None => draw_latents(canvas, &source, latent_indices.get(), color_by, arrows, applied_sample),
        }
        Some(())
    };
    let render_figure = move || {
        let caption = match is_shown_embedding_computed.get() {
            Some(true) => UMAP_CAPTION,
            Some(false) => FILE_EMBEDDING_CAPTION,
            None => LATENT_CAPTION,
        };
        view! { <Figure title="Latent space" caption draw=draw_scatter_plot /> }
    };
    let render_axis_select = move |label: &'static str, axis: usize| {
        view! {
            <IndexSelect
                label
                options=move || list_latent_names(latent_count.get())
                index=move || latent_indices.get()[axis]
                on_change=move |latent_index| requested_latents.write()[axis] = Some(latent_index)
            />
        }
    };
    let list_factor_names = move || {
        get_source()
            .iter()
            .flat_map(|source| &source.plot_sample().factors)
            .map(|factor| factor.name.clone())
            .collect_vec()
    };
    let select_factor = move |index: usize| {
        factor_index.set(index);
        feature_name.set(String::new());
    };
    view! {
        <div class="stack">
            <div class="row">
                <IndexSelect
                    label="Layout"
                    options=vec!["Two latents".to_string(), "Embedding".to_string()]
                    index=move || usize::from(is_embedding_selected.get())
                    on_change=move |index: usize| is_embedding_requested.set(Some(index == 1))
                />
                <Show when=move || is_shown_embedding_computed.get().is_none()>
                    {render_axis_select("X axis", 0)}
                    {render_axis_select("Y axis", 1)}
                </Show>
                <IndexSelect label="Color" options=list_factor_names index=factor_index on_change=select_factor />
                <FeatureSearch label_prefix="or by" list_id="features" feature_name />
                <Show when=move || run_state.finished_run.get().is_some_and(|run| run.dataset.has_velocity)>
                    <Checkbox
                        label="RNA velocity"
                        checked=is_velocity_enabled
                        on_change=move |is_checked| is_velocity_enabled.set(is_checked)
                    />
                </Show>
                <Show when=move || feature_values.get().is_some_and(|result| result.response.is_empty())>
                    <p class="problem">"No feature has that name."</p>
                </Show>
            </div>
            <div class="columns">
                {render_figure}
                <Deferred delay_steps=2>
                    <TrainingCurves />
                </Deferred>
            </div>
        </div>
    }
}

fn clamp_latent_indices(latent_indices: [usize; 2], latent_count: usize) -> [usize; 2] {
    latent_indices.map(|latent_index| latent_index.min(latent_count - 1))
}

/// If both `latent_indices` are equal, the y coordinate is jitter and `arrows` are omitted.
fn draw_latents(
    canvas: &mut SvgCanvas,
    source: &LatentSource,
    latent_indices: [usize; 2],
    color_by: ColorBy,
    arrows: Option<&Array2<f32>>,
    applied_sample: Option<&AppliedSample>,
) {
    let latent_indices @ [x_latent_index, y_latent_index] =
        clamp_latent_indices(latent_indices, source.latents().ncols());
    let is_single_latent = x_latent_index == y_latent_index;
    let select_coordinates = |latents: &Array2<f32>| {
        let mut coordinates = latents.select(Axis(1), &latent_indices);
        if is_single_latent {
            for (row, y) in coordinates.column_mut(1).iter_mut().enumerate() {
                *y = (0.5 + compute_jitter(row)) as f32;
            }
        }
        coordinates
    };
    let coordinates = select_coordinates(source.latents());
    let applied_rows = applied_sample.map(|sample| (sample, select_coordinates(&sample.latent)));
    let overlay = applied_rows.as_ref().map(|(sample, points)| Overlay { sample, coordinates: points.view() });
    let y_label = if is_single_latent { "spread out, to be seen".into() } else { format_latent_name(y_latent_index) };
    let scatter_plot = ScatterPlot {
        sample: source.plot_sample(),
        coordinates: coordinates.view(),
        axis_labels: [format_latent_name(x_latent_index), y_label],
        color_by,
        arrows: arrows.filter(|_| !is_single_latent),
    };
    scatter_plot.draw_with_overlay(canvas, overlay);
}
