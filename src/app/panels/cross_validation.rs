//! The Cross-validation panel: the accuracy of each prediction method on each held-out level.

use leptos::prelude::*;
use unbraid_api::cross_validation::{CEILING_METHOD, CrossValidationView, MethodRow, MetricTable};
use unbraid_core::text::format_count;

use super::spec::PanelSpec;
use crate::{
    components::{DataTable, IndexSelect, NoteList, TableCell, TableData, TableRow},
    plot::{
        Axes, Axis, Figure, Style, SvgCanvas,
        color::{BLUE, FOREGROUND, GRAY, RED},
    },
    state::use_run_state,
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "cross-validation",
    title: "Cross-validation",
    is_dimmed_during_run: true,
    delay_steps: 1,
    is_available: |state| state.finished_run.get().is_some_and(|run| run.summary.cross_validation.is_some()),
    view: || view! { <CrossValidationPanel /> }.into_any(),
};

/// The height of a method's row in the figure, and that of the axis, in pixels.
const ROW_HEIGHT: f64 = 30.0;
const AXIS_HEIGHT: f64 = 50.0;
/// The distance between a method's dots and its interval, in rows.
const DOT_OFFSET: f64 = 0.3;
const MIN_RESOLVED_MEAN: f64 = 1e-8;

#[component]
fn CrossValidationPanel() -> impl IntoView {
    let (state, metric_index) = (use_run_state(), RwSignal::new(0));
    let get_view = move || state.finished_run.get()?.summary.cross_validation.clone();
    let get_table = move || {
        let view = get_view()?;
        let (_, table) = view.metrics.get_index(metric_index.get()).or(view.metrics.first())?;
        Some((table.clone(), view))
    };
    let list_metrics = move || -> Vec<String> {
        get_view().iter().flat_map(|view| view.metrics.values()).map(|table| table.label.clone()).collect()
    };
    let render_verdict = move || {
        let (table, view) = get_table()?;
        let (heading_text, introduction) = format_introduction(&view);
        Some(view! {
            <div class="verdict">
                <p><strong>{heading_text}</strong>{introduction}</p>
                <p>{table.verdict}</p>
            </div>
        })
    };
    view! {
        <div class="stack">
            <div class="row">
                <IndexSelect
                    label="Compare methods by"
                    options=list_metrics
                    index=metric_index
                    on_change=move |index| metric_index.set(index)
                />
            </div>
            {render_verdict}
            <DataTable
                title="Accuracy by level"
                data=move || get_table().map(|(table, view)| build_level_table(&view, &table))
            />
            <Figure
                title="Accuracy of each method"
                caption="Each small dot is a held-out level, and the large dot is their mean, with its 95 % interval."
                draw=move |canvas: &mut SvgCanvas| get_table().map(|(table, view)| draw_methods(canvas, &view, &table))
            />
            <NoteList notes=move || get_view().map(|view| view.notes.clone()).unwrap_or_default() />
        </div>
    }
}

fn format_introduction(view: &CrossValidationView) -> (String, String) {
    let (level_count, factor_name) = (view.target_row_counts.len(), &view.factor_name);
    match &view.unmeasured_target {
        Some(target) => (
            format!("The accuracy to expect for {target}. "),
            format!(
                "It was never measured, so {level_count} other levels of {factor_name} were each held out and \
                 predicted in the same way. A level that is unlike all of them can do worse."
            ),
        ),
        None => (
            format!("{level_count} levels of {factor_name}, each held out in turn. "),
            "The other panels show the one run that is selected under Held-out prediction.".into(),
        ),
    }
}

/// Returns a formatter with one number of decimals for all of `table`: 3, or more if the smallest mean of a method
/// would then have fewer than 2 significant digits. Means below `MIN_RESOLVED_MEAN` count as 0.
fn create_score_formatter(table: &MetricTable) -> impl Fn(f64) -> String + Copy {
    let means = table.methods.values().map(|row| row.mean.abs());
    let min_mean = means.filter(|&mean| mean >= MIN_RESOLVED_MEAN).fold(1.0, f64::min);
    let decimal_count = ((1.0 - min_mean.log10()).ceil() as usize).max(3);
    move |score| format!("{score:.decimal_count$}")
}

fn format_method_label(name: &str, row: &MethodRow) -> String {
    match name {
        CEILING_METHOD => format!("{name} (ceiling)"),
        _ if row.uses_target => format!("{name} (uses the target)"),
        _ => name.into(),
    }
}

fn build_level_table(view: &CrossValidationView, table: &MetricTable) -> TableData {
    let format_score = create_score_formatter(table);
    let create_cell = |score: Option<f64>| TableCell {
        text: score.map_or("–".into(), format_score),
        color_intensity: score.filter(|_| table.is_higher_better),
        is_best: false,
    };
    let build_row = |(name, row): (&String, &MethodRow)| {
        let mean_cell = TableCell { is_best: table.best_method.as_ref() == Some(name), ..create_cell(Some(row.mean)) };
        let mut cells = vec![format_method_label(name, row).into(), mean_cell];
        cells.push(row.interval.map(format_score).join(" to ").into());
        cells.extend(row.values.iter().copied().map(create_cell));
        TableRow { class: "", cells }
    };
    let mut header = vec![table.label.clone(), "Mean".into(), "95 % interval".into()];
    header.extend(view.target_row_counts.iter().map(|(level, count)| format!("{level} ({})", format_count(count))));
    let caption = format!(
        "{} is better. The outlined mean is the best among the methods that do not use the target. The ceiling \
         compares half of the real rows with the other half. Each level has its number of held-out rows.",
        if table.is_higher_better { "Higher" } else { "Lower" }
    );
    TableData { header, rows: table.methods.iter().map(build_row).collect(), caption }
}

fn draw_methods(canvas: &mut SvgCanvas, view: &CrossValidationView, table: &MetricTable) {
    let format_score = create_score_formatter(table);
    let legend_entries = [("best", RED), ("other methods", BLUE), ("uses the target", GRAY)];
    canvas.draw_legend(legend_entries.map(|(label, color)| (label.into(), Style::new(color).with_dot_marker())));
    let scores = table.methods.values().flat_map(|row| row.values.iter().flatten().chain(&row.interval)).copied();
    let (x_axis, y_axis) = (Axis::from_values(&table.label, scores), Axis::from_categories(table.methods.keys()));
    let mut axes = Axes::new(canvas, ROW_HEIGHT * table.methods.len() as f64 + AXIS_HEIGHT, x_axis, y_axis);
    for (index, (name, row)) in table.methods.iter().enumerate() {
        let color = match &table.best_method {
            Some(best_method) if best_method == name => RED,
            _ if row.uses_target => GRAY,
            _ => BLUE,
        };
        let (y, mut points) = (index as f64, Vec::new());
        for (level, score) in view.target_row_counts.keys().zip(&row.values) {
            if let &Some(score) = score {
                points.push([score, y + DOT_OFFSET]);
                axes.add_hit_target([score, y + DOT_OFFSET], format!("{name}, {level}: {}", format_score(score)), "");
            }
        }
        axes.draw_dots(points, &Style::new(color).with_width(4.5).with_opacity(0.6));
        axes.draw_line(row.interval.map(|bound| [bound, y]), &Style::new(FOREGROUND));
        axes.draw_dots([[row.mean, y]], &Style::new(color).with_dot_marker());
        axes.add_hit_target([row.mean, y], format!("{name}, mean: {}", format_score(row.mean)), "");
    }
}
