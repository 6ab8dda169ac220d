//! The condition means, projected onto the demixed components and onto the principal components.

use itertools::Itertools;
use unbraid_core::text::format_number;

use super::{
    conditions::{ConditionStyles, MAX_COLUMN_COUNT},
    groups::get_group_style,
};
use crate::{
    plot::{Axes, Rect, Style, SvgCanvas, color::FOREGROUND},
    state::DpcaState,
};

const MAX_PRINCIPAL_COMPONENT_COUNT: usize = 2 * MAX_COLUMN_COUNT;
/// The width of the bar that splits a principal component's variance by group, in pixels.
const VARIANCE_BAR_WIDTH: f64 = 60.0;

/// Draws a heading and the first components of each group.
pub fn draw_demixed_components(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let (result, conditions) = (&dpca.view.result, ConditionStyles::new(dpca));
    conditions.draw_legend(canvas);
    for (group, variance) in &result.group_variance {
        let component_indices = result
            .component_group
            .iter()
            .positions(|candidate| candidate == group)
            .take(MAX_COLUMN_COUNT)
            .collect_vec();
        let percent = 100.0 * variance / result.total_variance;
        let suffix = match result.untestable_reasons.get(group) {
            _ if component_indices.is_empty() => ", and none of the components",
            Some(_) => ", not testable",
            None => "",
        };
        let heading = format!("{group}: {percent:.1} % of the variance{suffix}");
        canvas.draw_heading(&heading, &get_group_style(result, group).color);

        // The subplots of a group share their axes, so that the magnitudes of its components are comparable.
        let values = component_indices.iter().flat_map(|&index| result.projection[index].iter().flatten()).copied();
        let [x_axis, mut y_axis] = conditions.create_axes(values);
        if conditions.has_time_axis() && result.shuffle_count > 0 {
            // This margin holds the significance bars.
            y_axis.range[0] -= 0.08 * (y_axis.range[1] - y_axis.range[0]);
        }
        let significance_y = y_axis.range[0] + 0.04 * (y_axis.range[1] - y_axis.range[0]);

        let subplots = conditions.allocate_subplots(canvas, component_indices.len());
        for (rank, (bounds, component_index)) in subplots.into_iter().zip(component_indices).enumerate() {
            let is_significant =
                result.is_significant.get(group).and_then(|masks| masks.get(rank)).map_or(&[][..], Vec::as_slice);
            let marker = if is_significant == [true] { " ✱" } else { "" };
            let title =
                format!("#{} · {:.1} %{marker}", component_index + 1, result.component_percent[component_index]);
            let mut axes = Axes::with_bounds(canvas, bounds, &title, x_axis.clone(), y_axis.clone());
            conditions.draw_projection(&mut axes, &result.projection[component_index]);
            if conditions.has_time_axis() {
                draw_significance_bars(&mut axes, &dpca.view.bin_times, is_significant, significance_y);
            }
        }
    }
    Some(())
}

/// Draws a horizontal bar at `y` for each interval of consecutive significant bins.
fn draw_significance_bars(axes: &mut Axes, bin_times: &[f64], is_significant: &[bool], y: f64) {
    let mut start_bin = 0;
    for interval in is_significant.chunk_by(PartialEq::eq) {
        if interval[0] {
            let (start_time, end_time) = (bin_times[start_bin], bin_times[start_bin + interval.len() - 1]);
            axes.draw_curve(&[[start_time, y], [end_time, y]], &Style::new(FOREGROUND).with_width(3.5), |_| {
                format!("significant from {} to {}", format_number(start_time), format_number(end_time))
            });
        }
        start_bin += interval.len();
    }
}

/// Draws the first principal components, each with a bar that splits its variance by group.
pub fn draw_principal_components(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let (view, conditions) = (&dpca.view, ConditionStyles::new(dpca));
    conditions.draw_legend(canvas);
    let groups = view.pca_percent_by_group.keys();
    canvas.draw_legend(groups.map(|group| (group.clone(), get_group_style(&view.result, group).with_width(3.0))));
    let subplots = conditions.allocate_subplots(canvas, view.pca_projection.len().min(MAX_PRINCIPAL_COMPONENT_COUNT));
    for (component_index, (bounds, projection)) in subplots.into_iter().zip(&view.pca_projection).enumerate() {
        let group_percents =
            view.pca_percent_by_group.iter().map(|(group, percents)| (group, percents[component_index].max(0.0)));
        let total_percent: f64 = group_percents.clone().map(|(_, percent)| percent).sum();
        let title = format!("PC {} · {total_percent:.1} %", component_index + 1);
        let [x_axis, y_axis] = conditions.create_axes(projection.iter().flatten().copied());
        conditions.draw_projection(&mut Axes::with_bounds(canvas, bounds, &title, x_axis, y_axis), projection);

        let mut left = bounds.right() - (VARIANCE_BAR_WIDTH + 14.0);
        for (group, percent) in group_percents {
            let width = VARIANCE_BAR_WIDTH * percent / total_percent.max(1e-30);
            let segment = Rect { left, top: bounds.top + 7.0, width, height: 8.0 };
            canvas.draw_rect(segment, &get_group_style(&view.result, group).color, 1.0);
            canvas.add_hit_target([left + width / 2.0, bounds.top + 11.0], format!("{group}: {percent:.1} %"), "");
            left += width;
        }
    }
    Some(())
}
