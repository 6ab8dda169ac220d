//! The details of one component: its single trials, its top features, and its derivative against another component.

use std::sync::Arc;

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::{queries::GetTrials, views::TrialsView};
use unbraid_core::text::format_number;

use super::conditions::{ConditionStyles, to_background_line};
use crate::{
    components::IndexSelect,
    plot::{
        Axes, Axis, Figure, Style, SvgCanvas,
        color::{BLUE, FOREGROUND, RED},
        compute_jitter,
    },
    state::{DpcaState, use_query, use_run_state},
};

const MAX_TRIAL_LINE_COUNT: usize = 72;

#[component]
pub fn ComponentInspector() -> impl IntoView {
    let dpca = use_run_state().dpca;
    let component_index = RwSignal::new(0);
    let reference_index = RwSignal::new(1);
    let trials = use_query(|model| model.run.dpca.is_some().then_some(GetTrials));
    let component_labels = Signal::derive(move || {
        let Some(dpca) = dpca.get() else { return Vec::new() };
        let groups = dpca.view.result.component_group.iter().enumerate();
        groups.map(|(index, group)| format!("#{} {group}", index + 1)).collect()
    });
    // A selection persists across runs, and the next run can have fewer components.
    let resolve_index = |index: RwSignal<usize>, dpca: &DpcaState| {
        Some(index.get()).filter(|&index| index < dpca.view.result.component_group.len()).unwrap_or(0)
    };

    let draw_selected_trials = move |canvas: &mut SvgCanvas| {
        let (result, displayed_dpca) = (trials.get()?, dpca.get()?);
        let dpca = result.model.run.dpca.as_ref().filter(|dpca| Arc::ptr_eq(dpca, &displayed_dpca))?;
        draw_trials(canvas, dpca, &result.response, resolve_index(component_index, dpca))
    };
    let draw_selected_features = move |canvas: &mut SvgCanvas| {
        let dpca = dpca.get()?;
        draw_feature_weights(canvas, dpca.view.top_features.get(resolve_index(component_index, &dpca))?);
        Some(())
    };
    let draw_selected_derivative = move |canvas: &mut SvgCanvas| {
        let dpca = dpca.get()?;
        draw_derivative(canvas, &dpca, resolve_index(component_index, &dpca), resolve_index(reference_index, &dpca))
    };
    view! {
        <div class="stack">
            <div class="row">
                <IndexSelect
                    label="Component"
                    options=component_labels
                    index=component_index
                    on_change=move |index| component_index.set(index)
                />
                <Show when=move || dpca.get().is_some_and(|dpca| !dpca.view.bin_times.is_empty())>
                    <IndexSelect
                        label="Set its derivative on"
                        options=component_labels
                        index=reference_index
                        on_change=move |index| reference_index.set(index)
                    />
                </Show>
            </div>
            <div class="columns">
                <Figure
                    title="Single trials or cells"
                    caption="A sample of them, through the component's decoder."
                    draw=draw_selected_trials
                />
                <Figure
                    title="Top features"
                    caption="The largest weights in the component's encoder."
                    draw=draw_selected_features
                />
                <Figure
                    title="Derivative on another component"
                    caption="Faint lines are the other component. Thin ones are the derivative, scaled to match it."
                    draw=draw_selected_derivative
                />
            </div>
        </div>
    }
}

/// Draws each trial as a line, or as a dot if there is no time axis.
fn draw_trials(canvas: &mut SvgCanvas, dpca: &DpcaState, trials: &TrialsView, component_index: usize) -> Option<()> {
    let conditions = ConditionStyles::new(dpca);
    let projection = trials.projection.get(component_index)?;
    conditions.draw_legend(canvas);
    let [x_axis, y_axis] = conditions.create_axes(projection.iter().map(|&value| value.into()));
    let mut axes = Axes::new(canvas, conditions.subplot_height().max(260.0), x_axis, y_axis);
    if conditions.has_time_axis() {
        for (values, &condition_index) in projection.outer_iter().zip(&trials.conditions).take(MAX_TRIAL_LINE_COUNT) {
            let style = conditions.get_style(condition_index).with_width(1.0).with_opacity(0.5);
            axes.draw_line(conditions.to_time_series(values.iter().map(|&value| value.into())), &style);
        }
        return Some(());
    }
    let get_condition = |&trial: &usize| trials.conditions[trial];
    let sorted_trials = (0..projection.nrows()).sorted_by_key(get_condition).collect_vec();
    for condition_trials in sorted_trials.chunk_by(|left, right| get_condition(left) == get_condition(right)) {
        let condition_index = get_condition(&condition_trials[0]);
        let (style, y) = (conditions.get_style(condition_index), conditions.get_y_coordinate(condition_index));
        let points = condition_trials
            .iter()
            .map(|&trial| [projection[[trial, 0]].into(), y + 0.3 * compute_jitter(trial)])
            .collect_vec();
        axes.add_hit_target(points[0], conditions.format_name(condition_index), &style.highlight_key);
        axes.draw_dots(points, &style.with_width(3.0).with_opacity(0.6));
    }
    Some(())
}

/// Draws a horizontal bar for each pair of a feature name and an encoder weight.
fn draw_feature_weights(canvas: &mut SvgCanvas, features: &[(String, f32)]) {
    let x_axis = Axis::from_values("weight", features.iter().map(|&(_, weight)| weight.into()).chain([0.0]));
    let y_axis = Axis::from_categories(features.iter().map(|(name, _)| name));
    let mut axes = Axes::new(canvas, 50.0 + 19.0 * features.len() as f64, x_axis, y_axis);
    for (rank, (name, weight)) in features.iter().enumerate() {
        let (weight, y) = (f64::from(*weight), rank as f64);
        let style = Style::new(if weight > 0.0 { RED } else { BLUE }).with_opacity(0.85);
        axes.draw_bar([0.0, y - 0.35], [weight, y + 0.35], &style, format!("{name}: {}", format_number(weight)));
    }
    axes.draw_vertical_line(0.0, &Style::new(FOREGROUND).with_width(1.0));
}

/// Draws the time derivative of component `component_index`, scaled to the norm and sign of component
/// `reference_index`. Returns `None` without a time axis.
fn draw_derivative(
    canvas: &mut SvgCanvas,
    dpca: &DpcaState,
    component_index: usize,
    reference_index: usize,
) -> Option<()> {
    let conditions = ConditionStyles::new(dpca);
    if !conditions.has_time_axis() {
        return None;
    }
    let projection = &dpca.view.result.projection;
    let derivative = projection[component_index].iter().map(|values| compute_derivative(values)).collect_vec();
    let reference = &projection[reference_index];
    let dot_product = compute_dot_product(&derivative, reference);
    let derivative_squared_norm = compute_dot_product(&derivative, &derivative).max(1e-300);
    let reference_squared_norm = compute_dot_product(reference, reference);
    let scale = (reference_squared_norm / derivative_squared_norm).sqrt().copysign(dot_product);
    let cosine = dot_product / (derivative_squared_norm * reference_squared_norm).sqrt();

    canvas.draw_legend([
        (format!("#{}", reference_index + 1), to_background_line(Style::new(FOREGROUND))),
        (format!("derivative of #{}", component_index + 1), Style::new(FOREGROUND).with_width(1.0)),
        (format!("cosine {cosine:.2}"), Style::new_invisible_marker()),
    ]);
    let scaled_slopes = derivative.iter().flatten().map(|slope| scale * slope);
    let [x_axis, y_axis] = conditions.create_axes(scaled_slopes.chain(reference.iter().flatten().copied()));
    let mut axes = Axes::new(canvas, 260.0, x_axis, y_axis);
    for (condition_index, (slopes, reference_values)) in derivative.iter().zip(reference).enumerate() {
        let style = conditions.get_style(condition_index);
        axes.draw_line(conditions.to_time_series(reference_values.iter().copied()), &to_background_line(style.clone()));
        axes.draw_line(conditions.to_time_series(slopes.iter().map(|slope| scale * slope)), &style.with_width(1.0));
    }
    Some(())
}

/// Returns the central differences of `values`, and one-sided differences at both ends.
fn compute_derivative(values: &[f64]) -> Vec<f64> {
    let compute_slope = |bin: usize| {
        let (previous_bin, next_bin) = (bin.saturating_sub(1), (bin + 1).min(values.len() - 1));
        (values[next_bin] - values[previous_bin]) / (next_bin - previous_bin) as f64
    };
    (0..values.len()).map(compute_slope).collect()
}

/// Returns the sum of the elementwise products of two matrices of equal shape.
fn compute_dot_product(left: &[Vec<f64>], right: &[Vec<f64>]) -> f64 {
    left.iter().flatten().zip(right.iter().flatten()).map(|(x, y)| x * y).sum()
}
