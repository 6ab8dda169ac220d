//! The curves of a fit: reconstruction error, KL per latent, and the objective of EM.

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::{methods::MethodFamily, report::is_latent_active};
use unbraid_core::{text::format_number, training::Checkpoint};

use super::scores::MAX_LISTED_LATENT_COUNT;
use crate::{
    components::format_latent_name,
    plot::{
        Axes, Axis, Figure, Point, Style, SvgCanvas,
        color::{FOREGROUND, GRAY, get_categorical_color},
    },
    state::{RunState, use_run_state},
};

/// The slice is the KL that decides which latents are active.
type DrawCheckpoints = fn(&mut SvgCanvas, &[Checkpoint], &[f64], Axis) -> Option<()>;

/// Shows the model that is being trained, or else the selected model.
#[component]
pub fn TrainingCurves() -> impl IntoView {
    let run_state = use_run_state();
    let draw_likelihood = move |canvas: &mut SvgCanvas| {
        let model = run_state.selected_model.get().filter(|_| run_state.training_snapshot.get().is_none())?;
        draw_objective_curve(canvas, "log-likelihood of a row", &model.model_summary().fit.objective_curve)
    };
    let is_additive = Memo::new(move |_| run_state.link.read().get_method().family == MethodFamily::AdditiveVae);
    let render_error_figure = move || {
        let caption = if is_additive.get() {
            "The error is measured against each row's average with its nearest neighbors."
        } else {
            "A quick network starts linear. The error jumps where it begins to bend."
        };
        let draw = move |canvas: &mut SvgCanvas| draw_current_checkpoints(canvas, run_state, draw_errors);
        view! { <Figure title="Reconstruction error" caption draw /> }
    };
    view! {
        <div class="stack">
            {render_error_figure}
            <Figure
                title="KL per latent"
                caption="A latent whose KL stays near 0 is unused."
                draw=move |canvas: &mut SvgCanvas| draw_current_checkpoints(canvas, run_state, draw_kl)
            />
            <Figure title="EM's objective" caption="It can only rise." draw=draw_likelihood />
        </div>
    }
}

/// Plots the objective after each EM iteration. Returns `None` if `objective_curve` is empty.
pub fn draw_objective_curve(canvas: &mut SvgCanvas, y_label: &str, objective_curve: &[f64]) -> Option<()> {
    let points = objective_curve.iter().zip(1..).map(|(&value, iteration)| [f64::from(iteration), value]).collect_vec();
    let &[iteration_count, _] = points.last()?;
    let x_axis = Axis::from_values("iteration", [0.0, iteration_count]).with_integer_ticks();
    let y_axis = Axis::from_values(y_label, objective_curve.iter().copied());
    let style = Style::new(get_categorical_color(0));
    Axes::new(canvas, 220.0, x_axis, y_axis)
        .draw_curve(&points, &style, |[iteration, value]| format!("iteration {iteration}: {value:.4}"));
    Some(())
}

/// Calls `draw` with the current checkpoints and an x axis. During training, the axis includes the remaining steps.
fn draw_current_checkpoints(canvas: &mut SvgCanvas, run_state: RunState, draw: DrawCheckpoints) -> Option<()> {
    let mut draw_with_axis = |checkpoints: &[Checkpoint], kl: &[f64], step_count: Option<usize>| {
        let last_step = checkpoints.last()?.step;
        let x_axis = Axis::from_range("step", [0.0, step_count.unwrap_or(last_step) as f64]).with_integer_ticks();
        draw(canvas, checkpoints, kl, x_axis)
    };
    match run_state.training_snapshot.get() {
        Some(snapshot) => {
            let kl = snapshot.checkpoints.last()?.kl.iter().copied().map(f64::from).collect_vec();
            draw_with_axis(&snapshot.checkpoints, &kl, snapshot.step_count)
        }
        None => {
            let model = run_state.selected_model.get()?;
            let fit = &model.model_summary().fit;
            draw_with_axis(&fit.checkpoints, &fit.kl, None)
        }
    }
}

fn draw_errors(canvas: &mut SvgCanvas, checkpoints: &[Checkpoint], _: &[f64], x_axis: Axis) -> Option<()> {
    let curves = [
        Curve::new("training", Style::new(GRAY), checkpoints, &|checkpoint| checkpoint.train_error),
        Curve::new("validation", Style::new(FOREGROUND), checkpoints, &|checkpoint| checkpoint.validation_error),
    ];
    // The initial errors are so large that they would compress the y axis, so its range excludes them.
    let warmup_count = checkpoints.len() / 30;
    draw_curves(canvas, &curves, x_axis, "½‖x − x̂‖²", warmup_count);
    Some(())
}

fn draw_kl(canvas: &mut SvgCanvas, checkpoints: &[Checkpoint], last_kl: &[f64], x_axis: Axis) -> Option<()> {
    let active_count = (0..last_kl.len()).filter(|&latent_index| is_latent_active(last_kl, latent_index)).count();
    let create_latent_curve = |latent_index: usize| {
        let name = format_latent_name(latent_index);
        // Many latents would repeat the palette's colors, so they share two legend entries.
        let (legend_label, style) = if last_kl.len() <= MAX_LISTED_LATENT_COUNT {
            (name.clone(), Style::new(get_categorical_color(latent_index)))
        } else if is_latent_active(last_kl, latent_index) {
            (format!("{active_count} active"), Style::new(get_categorical_color(0)).with_width(1.0))
        } else {
            (format!("{} inactive", last_kl.len() - active_count), Style::new(GRAY).with_width(1.0))
        };
        Curve { name, ..Curve::new(&legend_label, style, checkpoints, &|checkpoint| checkpoint.kl[latent_index]) }
    };
    let mut curves = (0..last_kl.len()).map(create_latent_curve).collect_vec();
    if checkpoints.iter().any(|checkpoint| checkpoint.capacity > 0.0) {
        curves.extend([
            Curve::new("total", Style::new(GRAY), checkpoints, &|checkpoint| checkpoint.kl.iter().sum()),
            Curve::new("capacity", Style::new_reference_line(), checkpoints, &|checkpoint| checkpoint.capacity),
        ]);
    }
    for curve in &mut curves {
        curve.points.insert(0, [0.0; 2]);
    }
    draw_curves(canvas, &curves, x_axis, "KL (nats)", 0);
    Some(())
}

/// One quantity as a function of the training step.
struct Curve {
    name: String,
    /// Curves with equal labels share one entry of the legend.
    legend_label: String,
    style: Style,
    points: Vec<Point>,
}

impl Curve {
    fn new(name: &str, style: Style, checkpoints: &[Checkpoint], get_value: &dyn Fn(&Checkpoint) -> f32) -> Self {
        Self {
            name: name.into(),
            legend_label: name.into(),
            style: style.with_highlight_key("curve", name),
            points: checkpoints
                .iter()
                .map(|checkpoint| [checkpoint.step as f64, get_value(checkpoint).into()])
                .collect(),
        }
    }
}

/// The range of the y axis ignores the first `warmup_count` points of each curve.
fn draw_curves(canvas: &mut SvgCanvas, curves: &[Curve], x_axis: Axis, y_label: &str, warmup_count: usize) {
    let legend_curves = curves.iter().unique_by(|curve| &curve.legend_label);
    canvas.draw_legend(legend_curves.map(|curve| (curve.legend_label.clone(), curve.style.clone())));
    let y_values = curves.iter().flat_map(|curve| &curve.points[warmup_count..]).map(|&[_, y]| y);
    let mut axes = Axes::new(canvas, 165.0, x_axis, Axis::from_values(y_label, y_values));
    for Curve { name, style, points, .. } in curves {
        axes.draw_curve(points, style, |[step, value]| format!("{name} at step {step}: {}", format_number(value)));
    }
}
