//! A figure of one latent on a two-dimensional embedding of the rows.

use std::sync::Arc;

use leptos::prelude::*;
use unbraid_api::{embedding::EmbeddingView, queries::GetVelocityArrows};

use crate::{
    plot::{ColorBy, Figure, ScatterPlot, SvgCanvas},
    state::{SelectedModel, use_query, use_run_state},
};

pub struct LatentColoring {
    pub latent_index: usize,
    pub label: String,
    /// The values of the darkest and the lightest color. With `None`, they are percentiles.
    pub range: Option<[f64; 2]>,
}

/// A function of the selected model, which may read signals. The figure is hidden while it returns `None`.
pub type ModelFn<T> = Arc<dyn Fn(&SelectedModel) -> Option<T> + Send + Sync>;

#[component]
pub fn EmbeddingFigure(
    title: &'static str,
    caption: &'static str,
    get_embedding: ModelFn<EmbeddingView>,
    get_coloring: ModelFn<LatentColoring>,
) -> impl IntoView {
    let (state, get_velocity_embedding) = (use_run_state(), get_embedding.clone());
    let velocity = use_query(move |model| {
        let points = model.run.dataset.has_velocity.then(|| get_velocity_embedding(model))??.points;
        Some(GetVelocityArrows { points })
    });
    let draw_embedding = move |canvas: &mut SvgCanvas| {
        let model = state.selected_model.get()?;
        let velocity = velocity.get().filter(|velocity| Arc::ptr_eq(&velocity.model, &model));
        let (embedding, LatentColoring { latent_index, label, range }) =
            (get_embedding(&model)?, get_coloring(&model)?);
        let (label, values) = (label.as_str(), &model.view.latent.column(latent_index).to_vec());
        let plot = ScatterPlot {
            sample: &model.run.plot_sample,
            coordinates: embedding.points.view(),
            axis_labels: embedding.format_axis_labels(),
            color_by: range.map_or(ColorBy::Values { label, values }, |range| ColorBy::Range { label, values, range }),
            arrows: velocity.as_ref().map(|velocity| &velocity.response),
        };
        plot.draw(canvas);
        Some(())
    };
    view! { <Figure title caption draw=draw_embedding /> }
}
