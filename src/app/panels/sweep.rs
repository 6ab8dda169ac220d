//! The models of a sweep: disentanglement against reconstruction error, and the variation over seeds.

use std::{iter, ops::Range};

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::{methods::MethodFamily, views::ModelSummary};
use unbraid_core::text::format_number;

use super::spec::PanelSpec;
use crate::{
    components::{DataTable, IndexSelect, TableData, TableRow},
    controller::use_controller,
    plot::{
        Axes, Axis, Figure, Style, SvgCanvas,
        color::{FOREGROUND, get_categorical_color},
    },
    state::{Run, SelectedModel, use_run_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "sweep",
    title: "Sweep",
    is_dimmed_during_run: true,
    delay_steps: 0,
    is_available: |run_state| run_state.finished_run.get().is_some_and(|run| run.summary.models.len() > 1),
    view: || view! { <Sweep /> }.into_any(),
};

#[component]
fn Sweep() -> impl IntoView {
    let (run_state, controller) = (use_run_state(), use_controller());
    let metric_index = RwSignal::new(0);
    let select_model = Callback::new(move |model_index: usize| controller.select_model(model_index));
    let list_model_labels = move || {
        let Some(run) = run_state.finished_run.get() else { return Vec::new() };
        run.summary.models.iter().map(|model| run.format_model_label(model)).collect()
    };
    let list_metric_labels = move || {
        let Some(run) = run_state.finished_run.get() else { return Vec::new() };
        list_metrics(&run).iter().map(Metric::format_label).collect()
    };
    let draw_models =
        move |canvas: &mut SvgCanvas| draw_trade_off(canvas, &*run_state.selected_model.get()?, metric_index.get());
    view! {
        <div class="stack">
            <div class="row">
                <IndexSelect
                    label="Open model"
                    options=list_model_labels
                    index=move || run_state.selected_model.get().map_or(0, |model| model.index)
                    on_change=select_model
                />
                <IndexSelect
                    label="Score"
                    options=list_metric_labels
                    index=metric_index
                    on_change=move |index| metric_index.set(index)
                />
            </div>
            <Figure
                title="Disentanglement against reconstruction"
                caption="Each point is a model: up and to the left is better. Click one to open it in the other panels."
                draw=draw_models
                on_select=select_model
            />
            <DataTable
                title="Spread over seeds"
                data=move || run_state.finished_run.get().map(|run| build_seed_table(&run))
            />
        </div>
    }
}

/// A number by which models are compared.
enum Metric<'a> {
    /// An entry of `Scores::summary`.
    Summary {
        key: &'a str,
        label: &'a str,
    },
    BestScore {
        factor_name: &'a str,
    },
    TotalKl,
    ValidationError,
}

impl Metric<'_> {
    fn format_label(&self) -> String {
        match *self {
            Self::Summary { label, .. } => label.into(),
            Self::BestScore { factor_name } => format!("Best {factor_name}"),
            Self::TotalKl => "Total KL".into(),
            Self::ValidationError => "Validation error".into(),
        }
    }

    fn get_value(&self, model: &ModelSummary) -> Option<f64> {
        match *self {
            Self::Summary { key, .. } => *model.scores.summary.get(key)?,
            Self::BestScore { factor_name } => model.scores.get_best_score(factor_name, &model.fit.kl),
            Self::TotalKl => Some(model.fit.kl.iter().sum()),
            Self::ValidationError => model.fit.validation_error,
        }
    }
}

/// Returns the options for the y axis: the metrics that have a value for at least one model of `run`.
fn list_metrics(run: &Run) -> Vec<Metric<'_>> {
    // The first metric is the default. Higgins saturates, so it comes last, and an additive VAE is ranked by matching.
    let is_additive = run.link.get_method().family == MethodFamily::AdditiveVae;
    let metric_labels = run.summary.metric_labels.iter().sorted_by_key(|(key, _)| match key.as_str() {
        "matching" if is_additive => 0,
        "higgins" => 2,
        _ => 1,
    });
    let best_scores =
        run.plot_sample.selected_factors().iter().map(|factor| Metric::BestScore { factor_name: &factor.name });
    metric_labels
        .map(|(key, label)| Metric::Summary { key, label })
        .chain(best_scores)
        .chain([Metric::TotalKl])
        .filter(|metric| run.summary.models.iter().any(|model| metric.get_value(model).is_some()))
        .collect()
}

/// Consecutive models that differ only in their seed.
struct SeedGroup {
    /// The hyperparameters that the models share.
    label: String,
    model_indices: Range<usize>,
}

fn group_models(run: &Run) -> Vec<SeedGroup> {
    let mut groups: Vec<SeedGroup> = Vec::new();
    for (model_index, model) in run.summary.models.iter().enumerate() {
        let label = run.format_hyperparameters(model);
        match groups.last_mut() {
            Some(group) if group.label == label => group.model_indices.end += 1,
            _ => groups.push(SeedGroup { label, model_indices: model_index..model_index + 1 }),
        }
    }
    groups
}

/// Plots the metric at `metric_index` against the validation error, and circles `selected_model`.
fn draw_trade_off(canvas: &mut SvgCanvas, selected_model: &SelectedModel, metric_index: usize) -> Option<()> {
    let run = &selected_model.run;
    let (models, metrics, groups) = (&run.summary.models, list_metrics(run), group_models(run));
    let metric = metrics.get(metric_index).or(metrics.first())?;
    let metric_label = metric.format_label();
    let points = models
        .iter()
        .map(|model| [model.fit.validation_error, metric.get_value(model)].map(Option::unwrap_or_default))
        .collect_vec();
    let get_group_style = |group_index: usize| {
        Style::new(get_categorical_color(group_index))
            .with_highlight_key("setting", &groups[group_index].label)
            .with_dot_marker()
    };

    canvas.draw_legend(groups.iter().enumerate().map(|(index, group)| (group.label.clone(), get_group_style(index))));
    let x_axis = Axis::from_values("validation reconstruction error", points.iter().map(|&[x, _]| x));
    let y_axis = Axis::from_values(&metric_label, points.iter().map(|&[_, y]| y));
    let mut axes = Axes::new(canvas, 300.0, x_axis, y_axis);
    for (group_index, group) in groups.iter().enumerate() {
        let style = get_group_style(group_index);
        axes.draw_dots(points[group.model_indices.clone()].iter().copied(), &style);
        for model_index in group.model_indices.clone() {
            let point @ [_, score] = points[model_index];
            let model_label = run.format_model_label(&models[model_index]);
            let tooltip = format!("{model_label}: {metric_label} {}", format_number(score));
            axes.add_hit_target(point, tooltip, &style.highlight_key).item_index = Some(model_index);
        }
    }
    axes.draw_circle(points[selected_model.index], 8.0, &Style::new(FOREGROUND));
    Some(())
}

fn build_seed_table(run: &Run) -> TableData {
    let mut metrics = list_metrics(run);
    metrics.push(Metric::ValidationError);
    let build_row = |SeedGroup { label, model_indices }| {
        let models = &run.summary.models[model_indices];
        let cells = metrics
            .iter()
            .map(|metric| format_median_and_range(models.iter().filter_map(|model| metric.get_value(model)).collect()));
        TableRow::new(iter::once(label).chain(cells))
    };
    TableData {
        header: iter::once("Setting".into()).chain(metrics.iter().map(Metric::format_label)).collect(),
        rows: group_models(run).into_iter().map(build_row).collect(),
        caption: "The median, and the range over seeds. A difference within that range is chance.".into(),
    }
}

fn format_median_and_range(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    match values[..] {
        [] => "–".into(),
        [value] => format!("{value:.2}"),
        [min, .., max] => {
            let median = values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]);
            format!("{median:.2} ({min:.2}–{max:.2})")
        }
    }
}
