//! One feature's values in the source, the predicted rows and the real target.

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::predicted_feature::{GetPredictedFeature, PredictedFeatureView, ValueDistribution};
use unbraid_core::text::{format_count, format_number};

use crate::{
    components::FeatureSearch,
    plot::{
        Axes, Axis, Figure, Style, SvgCanvas,
        color::{BLUE, FOREGROUND, GRAY, RED},
        compute_jitter,
    },
    state::use_query,
};

/// The height of a strip of dots, as a fraction of the distance between two strips.
const STRIP_HEIGHT: f64 = 0.7;

#[component]
pub fn FeatureDistribution(requested_method: RwSignal<Option<String>>) -> impl IntoView {
    let feature_name = RwSignal::new(String::new());
    let distribution = use_query(move |model| {
        let feature_name = Some(feature_name.get()).filter(|name| !name.is_empty());
        Some(GetPredictedFeature { model_index: model.index, method: requested_method.get(), feature_name })
    });
    let is_name_unknown =
        move || !feature_name.read().is_empty() && distribution.get().is_some_and(|result| result.response.is_none());
    let draw_distribution = move |canvas: &mut SvgCanvas| {
        draw_strips(canvas, distribution.get()?.response.as_ref()?);
        Some(())
    };
    view! {
        <div class="row">
            <FeatureSearch label_prefix="Compare one" list_id="predicted-features" feature_name />
            <Show when=is_name_unknown>
                <p class="problem">"No feature has that name. Gene selection may have left it out."</p>
            </Show>
        </div>
        <Figure
            title="Predicted against real values"
            caption="Each dot is one row and each bar is a mean: \
                     a good prediction has the spread and the zeros of the real rows, if they were measured."
            draw=draw_distribution
        />
    }
}

/// Draws a strip of jittered dots for the source, the prediction and, if it was measured, the target.
fn draw_strips(canvas: &mut SvgCanvas, view: &PredictedFeatureView) {
    let strips = [
        ("source", BLUE, Some(&view.source)),
        ("predicted", GRAY, Some(&view.predicted)),
        ("real", RED, view.observed.as_ref()),
    ]
    .into_iter()
    .filter_map(|(label, color, distribution)| Some((label, Style::new(color), distribution?)))
    .collect_vec();
    canvas.draw_legend(strips.iter().map(|(label, style, distribution)| {
        (format!("{label}: {:.0}% zeros", 100.0 * distribution.zero_fraction), style.clone().with_dot_marker())
    }));
    let values = strips.iter().flat_map(|(.., distribution)| &distribution.quantiles).map(|&value| value.into());
    let x_axis = Axis::from_values(format!("{} ({})", view.feature_name, view.method), values);
    let mut axes = Axes::new(canvas, 260.0, x_axis, Axis::from_categories(strips.iter().map(|(label, ..)| label)));
    for (index, (label, style, distribution)) in strips.into_iter().enumerate() {
        let y = index as f64;
        let to_point = |(rank, &value): (usize, &f32)| [value.into(), y + STRIP_HEIGHT * compute_jitter(rank)];
        axes.draw_dots(
            distribution.quantiles.iter().enumerate().map(to_point),
            &style.with_width(4.0).with_opacity(0.65),
        );
        let mean_bar = [-0.6, 0.6].map(|offset| [distribution.mean, y + STRIP_HEIGHT * offset]);
        axes.draw_line(mean_bar, &Style::new(FOREGROUND).with_width(2.5));
        axes.add_hit_target([distribution.mean, y], format_tooltip(label, distribution), "");
    }
}

fn format_tooltip(label: &str, distribution: &ValueDistribution) -> String {
    let [mean, deviation] = [distribution.mean, distribution.standard_deviation].map(format_number);
    format!("{label}: mean {mean}, standard deviation {deviation}, n = {}", format_count(distribution.count))
}
