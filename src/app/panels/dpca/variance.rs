//! The explained variance, by component and by group.

use itertools::{Itertools, izip};
use unbraid_api::report::DpcaResult;
use unbraid_core::text::format_number;

use super::groups::get_group_style;
use crate::{
    components::{TableCell, TableData, TableRow},
    plot::{
        Axes, Axis, Style, SvgCanvas,
        color::{BLUE, GRAY, RED},
    },
    state::DpcaState,
};

/// A segment of a stacked bar is omitted unless it exceeds this percentage of the variance.
const MIN_SEGMENT_PERCENT: f64 = 0.005;

fn create_component_axis(result: &DpcaResult) -> Axis {
    Axis::from_range("component", [0.4, result.component_group.len() as f64 + 0.6]).with_integer_ticks()
}

/// Draws a bar for each component, with one segment for each group.
pub fn draw_component_variance(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let result = &dpca.view.result;
    let (group_percents, component_count) = (&result.component_percent_by_group, result.component_group.len());
    canvas.draw_legend(
        group_percents.keys().map(|group| (group.clone(), get_group_style(result, group).with_dot_marker())),
    );
    let total_percents = (0..component_count)
        .map(|component_index| group_percents.values().map(|percents| percents[component_index].max(0.0)).sum());
    let y_axis = Axis::from_values("% of variance of means", total_percents.chain([0.0]));
    let mut axes = Axes::new(canvas, 240.0, create_component_axis(result), y_axis);
    let mut bar_heights = vec![0.0; component_count];
    for (group, percents) in group_percents {
        let style = get_group_style(result, group);
        for ((bar_height, &percent), component_number) in bar_heights.iter_mut().zip(percents).zip(1..) {
            if percent > MIN_SEGMENT_PERCENT {
                let x = f64::from(component_number);
                let tooltip = format!("#{component_number}, {group}: {percent:.2} %");
                axes.draw_bar([x - 0.4, *bar_height], [x + 0.4, *bar_height + percent], &style, tooltip);
                *bar_height += percent;
            }
        }
    }
    Some(())
}

/// Draws the curves of PCA and dPCA and the signal level, and shades the part of the gap between them that is noise.
pub fn draw_cumulative_variance(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let result = &dpca.view.result;
    let curves = [("PCA", GRAY, &result.cumulative_pca_percent), ("dPCA", RED, &result.cumulative_percent)];
    let signal_percent = result.compute_signal_percent();
    let noise_gaps = izip!(1.., &result.cumulative_pca_percent, result.compute_noise_gaps())
        .filter(|&(_, _, noise_gap)| noise_gap > MIN_SEGMENT_PERCENT)
        .collect_vec();
    let noise_style = Style::new(BLUE).with_opacity(0.25);
    let curve_entries = curves.map(|(label, color, _)| (label.into(), Style::new(color)));
    let signal_entry = signal_percent.map(|percent| (format!("signal ({percent:.0} %)"), Style::new_reference_line()));
    let noise_entry = noise_gaps.first().map(|_| ("noise".into(), noise_style.clone().with_dot_marker()));
    canvas.draw_legend(curve_entries.into_iter().chain(signal_entry).chain(noise_entry));

    let y_axis = Axis::from_range("% of variance of means", [0.0, 102.0]);
    let mut axes = Axes::new(canvas, 240.0, create_component_axis(result), y_axis);
    for (component_count, &pca_percent, noise_gap) in noise_gaps {
        let x = f64::from(component_count);
        let tooltip = format!("{component_count} components: {noise_gap:.1} points of PCA's lead are noise");
        axes.draw_bar([x - 0.5, pca_percent - noise_gap], [x + 0.5, pca_percent], &noise_style, tooltip);
    }
    if let Some(signal_percent) = signal_percent {
        axes.draw_horizontal_line(signal_percent, &Style::new_reference_line());
    }
    for (label, color, percents) in curves {
        let points = percents
            .iter()
            .zip(1..)
            .map(|(&percent, component_count)| [f64::from(component_count), percent])
            .collect_vec();
        axes.draw_curve(&points, &Style::new(color), |[component_count, percent]| {
            format!("{label}, {component_count} components: {percent:.1} %")
        });
        axes.draw_dots(points, &Style::new(color).with_width(5.0));
    }
    Some(())
}

pub fn build_group_table(result: &DpcaResult) -> TableData {
    let total_signal: f64 = result.signal_variance.values().sum();
    let create_percent_cell = |fraction: Option<f64>| TableCell {
        text: fraction.map_or("–".into(), |fraction| format!("{:.1}", 100.0 * fraction)),
        color_intensity: fraction,
        is_best: false,
    };
    let build_row = |(group, variance): (&String, &f64)| {
        let signal_variance = result.signal_variance.get(group).filter(|_| total_signal > 0.0);
        let component_count = result.component_group.iter().filter(|&candidate| candidate == group).count();
        TableRow::new([
            group.into(),
            create_percent_cell(Some(variance / result.total_variance)),
            create_percent_cell(signal_variance.map(|signal_variance| signal_variance / total_signal)),
            component_count.to_string().into(),
        ])
    };
    TableData {
        header: ["Group", "% of the variance", "% of the signal", "Components"].map(String::from).into(),
        rows: result.group_variance.iter().map(build_row).collect(),
        caption: format!(
            "The variance is that of the condition means, and the signal is that variance minus their noise. λ is {}.",
            format_number(result.lambda)
        ),
    }
}

pub fn build_component_table(result: &DpcaResult) -> TableData {
    let build_row = |(component_index, group): (usize, &String)| {
        let percent_cells = [&result.component_percent, &result.cumulative_percent]
            .into_iter()
            .chain(result.component_percent_by_group.values())
            .map(|percents| format!("{:.2}", percents[component_index]));
        TableRow::new([(component_index + 1).to_string(), group.clone()].into_iter().chain(percent_cells))
    };
    TableData {
        header: ["Component", "Group", "%", "Cumulative %"]
            .map(String::from)
            .into_iter()
            .chain(result.group_variance.keys().map(|group| format!("% in {group}")))
            .collect(),
        rows: result.component_group.iter().enumerate().map(build_row).collect(),
        caption: "Percentages of the variance of the condition means.".into(),
    }
}
