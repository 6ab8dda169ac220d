//! The results of the significance test: decoding accuracy, against chance and against shuffled trials.

use std::iter;

use unbraid_api::report::SIGNIFICANCE_LEVEL;
use unbraid_core::text::format_number;

use super::conditions::ConditionStyles;
use crate::{
    components::{TableCell, TableData, TableRow},
    plot::{
        Axes, Axis, Style, SvgCanvas,
        color::{GRAY, get_categorical_color},
    },
    state::DpcaState,
};

/// The labels of a group's tested components, in order of variance.
const RANK_LABELS: [&str; 3] = ["first component", "second", "third"];

/// Draws one subplot for each tested group. Returns `None` without a time axis or a test.
pub fn draw_accuracy(canvas: &mut SvgCanvas, dpca: &DpcaState) -> Option<()> {
    let (view, result, conditions) = (&dpca.view, &dpca.view.result, ConditionStyles::new(dpca));
    if !conditions.has_time_axis() || result.accuracy.is_empty() {
        return None;
    }
    let get_rank_style = |rank: usize| Style::new(get_categorical_color(rank));
    let rank_entries = RANK_LABELS.into_iter().enumerate().map(|(rank, label)| (label.into(), get_rank_style(rank)));
    canvas.draw_legend(rank_entries.chain([
        (format!("best of {} shuffles", result.shuffle_count), Style::new(GRAY).with_dot_marker()),
        ("chance".into(), Style::new_reference_line()),
    ]));

    let [time_axis, _] = conditions.create_axes([]);
    let [start_time, end_time] = time_axis.range;
    let subplots = conditions.allocate_subplots(canvas, result.accuracy.len());
    for (bounds, (group, accuracy_curves)) in subplots.into_iter().zip(&result.accuracy) {
        let chance_accuracy = *view.chance_accuracy.get(group)?;
        let y_max =
            accuracy_curves.iter().flatten().map(|accuracy| 1.1 * accuracy).fold(2.0 * chance_accuracy, f64::max);
        let y_axis = Axis::from_range("accuracy", [0.0, y_max.min(1.0)]);
        let mut axes = Axes::with_bounds(canvas, bounds, group, time_axis.clone(), y_axis);

        if let Some(shuffled_accuracy) = result.shuffled_accuracy.get(group) {
            let shuffled_curve = conditions.to_time_series(shuffled_accuracy.iter().copied());
            let shuffled_area = iter::once([start_time, 0.0]).chain(shuffled_curve).chain([[end_time, 0.0]]);
            axes.draw_line(shuffled_area, &Style::new(GRAY).with_fill().with_opacity(0.3));
        }
        axes.draw_horizontal_line(chance_accuracy, &Style::new_reference_line());
        // The first component is drawn last, so that it is on top.
        for (rank, (accuracy_curve, label)) in accuracy_curves.iter().zip(RANK_LABELS).enumerate().rev() {
            let points = conditions.to_time_series(accuracy_curve.iter().copied());
            axes.draw_curve(&points, &get_rank_style(rank), |[time, accuracy]| {
                format!("{label} at {}: {accuracy:.2}", format_number(time))
            });
        }
    }
    Some(())
}

/// Lists the accuracy and the p-value of each tested component. Returns `None` with a time axis or without a test.
pub fn build_significance_table(dpca: &DpcaState) -> Option<TableData> {
    let (view, result) = (&dpca.view, &dpca.view.result);
    if !view.bin_times.is_empty() || result.accuracy.is_empty() {
        return None;
    }
    let rows = result.accuracy.iter().flat_map(|(group, accuracies)| {
        let is_group_permuted = result.min_p_value.get(group) != Some(&1.0);
        let format_p_value = move |p_value: Option<&f64>| {
            p_value.filter(|_| is_group_permuted).map_or("–".into(), |&p_value| format_number(p_value))
        };
        accuracies.iter().zip(&result.p_value[group]).enumerate().map(move |(rank, (accuracy, p_value))| {
            TableRow::new([
                group.into(),
                (rank + 1).to_string().into(),
                TableCell::from_score(accuracy.first().copied()),
                format!("{:.2}", view.chance_accuracy[group]).into(),
                format_p_value(Some(&p_value[0])).into(),
                format_p_value(result.min_p_value.get(group)).into(),
            ])
        })
    });
    Some(TableData {
        header: ["Group", "Its component", "Accuracy", "Chance", "p", "Lowest possible p"].map(String::from).into(),
        rows: rows.collect(),
        caption: if result.min_p_value.is_empty() {
            "p is not corrected for the number of groups.".into()
        } else {
            format!(
                "p is corrected for all groups and components, and is significant at {SIGNIFICANCE_LEVEL} or less. Its \
                 lower bound follows from the number of shuffles and of distinct permutations."
            )
        },
    })
}
