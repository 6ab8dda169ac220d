//! The figures of one method's predicted means.

use std::iter;

use itertools::Itertools;
use ndarray::Array2;
use unbraid_api::{
    cross_validation::CEILING_METHOD,
    views::{FeatureMeans, PredictionView, TraversalPath},
};
use unbraid_core::text::format_number;

use crate::{
    components::format_latent_name,
    plot::{
        Axes, Axis, Point, Style, SvgCanvas,
        color::{BLUE, FOREGROUND, GRAY, RED, get_categorical_color},
        get_point,
    },
};

/// The number of top-ranked differentially expressed genes (DEGs) that the scatter plot labels.
const LABELED_DEG_COUNT: usize = 5;
const PATH_BASELINES: [&str; 2] = ["nearest-seen", "overall-mean"];
/// More curves than this would repeat colors and hide each other.
const MAX_PATH_COUNT: usize = 8;

/// Plots each feature's predicted mean against its observed mean, or against its source mean if the target has no rows.
pub fn draw_feature_means(canvas: &mut SvgCanvas, prediction: &PredictionView) -> Option<()> {
    let features = &prediction.features;
    let has_observations = features.first()?.observed_mean.is_some();
    let legend_entries = if has_observations { &[("DEGs", RED), ("other features", GRAY)][..] } else { &[] };
    canvas
        .draw_legend(legend_entries.iter().map(|&(label, color)| (label.into(), Style::new(color).with_dot_marker())));
    let x_label = if prediction.selected_method == CEILING_METHOD {
        format!("real mean of the other half of {}", prediction.target)
    } else if has_observations {
        format!("real mean of {}", prediction.target)
    } else {
        format!("mean of the source, {}", prediction.source)
    };
    let to_point = |feature: &FeatureMeans| {
        [feature.observed_mean.unwrap_or(feature.source_mean), feature.predicted_mean].map(f64::from)
    };
    let range = Axis::from_values("", features.iter().flat_map(to_point)).range;
    let y_axis = Axis::from_range(format!("predicted by {}", prediction.selected_method), range);
    let mut axes = Axes::new(canvas, 340.0, Axis::from_range(x_label, range), y_axis);
    axes.draw_line(range.map(|limit| [limit; 2]), &Style::new_reference_line());
    for (is_deg, color, width, opacity) in [(false, GRAY, 3.5, 0.7), (true, RED, 4.5, 0.85)] {
        let points = features.iter().filter(|feature| feature.deg_rank.is_some() == is_deg).map(to_point);
        axes.draw_dots(points, &Style::new(color).with_width(width).with_opacity(opacity));
    }
    let top_degs = features.iter().filter(|feature| feature.deg_rank.is_some_and(|rank| rank < LABELED_DEG_COUNT));
    axes.draw_labels(top_degs.map(|feature| (to_point(feature), feature.name.clone())));
    for feature in features {
        axes.add_hit_target(to_point(feature), format_feature_tooltip(feature), "");
    }
    Some(())
}

fn format_feature_tooltip(feature: &FeatureMeans) -> String {
    let format_mean = |mean: f32| format_number(mean.into());
    let observed_suffix = feature.observed_mean.map(|mean| format!(", real {}", format_mean(mean))).unwrap_or_default();
    let (source_mean, predicted_mean) = (format_mean(feature.source_mean), format_mean(feature.predicted_mean));
    format!("{}: source {source_mean}, predicted {predicted_mean}{observed_suffix}", feature.name)
}

struct PointCloud<'a> {
    label: &'a str,
    style: Style,
    opacity: f64,
    points: Vec<Point>,
}

/// Plots the rows, the prediction and the path to it on the first two principal components.
pub fn draw_pca_view(canvas: &mut SvgCanvas, prediction: &PredictionView) -> Option<()> {
    let pca_view = prediction.pca_view.as_ref()?;
    let to_points = |coordinates: &Array2<f32>| {
        (0..coordinates.nrows()).map(|row| get_point(coordinates.view(), row)).collect_vec()
    };
    let point_clouds = [
        ("other rows", GRAY, 0.35, &pca_view.fit_points),
        (prediction.source.as_str(), BLUE, 0.65, &pca_view.source_points),
        (prediction.target.as_str(), RED, 0.65, &pca_view.target_points),
    ]
    .map(|(label, color, opacity, coordinates)| PointCloud {
        label,
        style: Style::new(color).with_highlight_key("plane", label),
        opacity,
        points: to_points(coordinates),
    });
    let cloud_entries =
        point_clouds.iter().map(|point_cloud| (point_cloud.label.into(), point_cloud.style.clone().with_dot_marker()));
    canvas.draw_legend(cloud_entries.chain([("predicted".into(), Style::new(FOREGROUND))]));

    let (path, predicted_point) = (to_points(&pca_view.path_points), pca_view.predicted_point.map(f64::from));
    let [x_axis, y_axis] = [0, 1].map(|dimension| {
        let points = point_clouds.iter().flat_map(|point_cloud| &point_cloud.points).chain(&path);
        Axis::from_values(format!("PC {}", dimension + 1), points.map(|point| point[dimension]))
    });
    let mut axes = Axes::new(canvas, 340.0, x_axis, y_axis);
    for PointCloud { label, style, opacity, points } in point_clouds {
        for &point in points.iter().step_by(5) {
            axes.add_hit_target(point, label.into(), &style.highlight_key);
        }
        axes.draw_dots(points, &style.with_width(3.5).with_opacity(opacity));
    }
    axes.draw_line(path, &Style::new(FOREGROUND));
    axes.draw_dots([predicted_point], &Style::new(FOREGROUND).with_width(10.0));
    axes.draw_labels([(predicted_point, "predicted".into())]);
    Some(())
}

/// Returns at most `MAX_PATH_COUNT` latents with their paths, by ascending index: those that a method uses, and those
/// whose paths reach the lowest errors.
fn select_paths(prediction: &PredictionView) -> Vec<(usize, &TraversalPath)> {
    let compute_rank = |&(latent_index, path): &(usize, &TraversalPath)| {
        if [prediction.closest_latent, prediction.factor_latent].contains(&Some(latent_index)) {
            return f64::MIN;
        }
        path.metrics.iter().map(|metrics| metrics.mse_deg).fold(f64::MAX, f64::min)
    };
    (prediction.paths.iter().map(|(&latent_index, path)| (latent_index, path)))
        .k_smallest_by(MAX_PATH_COUNT, |left, right| compute_rank(left).total_cmp(&compute_rank(right)))
        .sorted_by_key(|&(latent_index, _)| latent_index)
        .collect()
}

/// Plots the accuracy of the prediction at each position of the selected paths, and that of the baselines.
pub fn draw_traversal_paths(canvas: &mut SvgCanvas, prediction: &PredictionView) -> Option<()> {
    if prediction.paths.is_empty() {
        return None;
    }
    let to_curve = |path: &TraversalPath| -> Vec<Point> {
        let samples = iter::zip(&path.positions, &path.metrics);
        samples.map(|(&position, metrics)| [position.into(), metrics.delta_pearson_deg]).collect()
    };
    let paths = select_paths(prediction);
    let curves = paths.iter().map(|&(latent_index, path)| (latent_index, to_curve(path))).collect_vec();
    let baselines = iter::zip(PATH_BASELINES, 1..).filter_map(|(name, pattern_index)| {
        let score = prediction.methods.get(name)?.metrics?.delta_pearson_deg;
        Some((name, score, Style::new_reference_line().with_dash_pattern(pattern_index)))
    });
    let create_style = |latent_index: usize| {
        let is_subset = paths.len() < prediction.paths.len();
        let subset_index = paths.iter().position(|&(index, _)| is_subset && index == latent_index);
        Style::new(get_categorical_color(subset_index.unwrap_or(latent_index)))
            .with_highlight_key("curve", &format_latent_name(latent_index))
            .with_width(if Some(latent_index) == prediction.closest_latent { 3.0 } else { 1.5 })
    };
    let latent_entries = paths.iter().map(|&(index, _)| (format_latent_name(index), create_style(index)));
    canvas.draw_legend(latent_entries.chain(baselines.clone().map(|(name, _, style)| (name.into(), style))));

    let points = curves.iter().flat_map(|(_, curve)| curve);
    let x_axis = Axis::from_values("position on the latent", points.clone().map(|&[x, _]| x));
    let y_min = points.map(|&[_, y]| y).chain(baselines.clone().map(|(_, score, _)| score)).fold(0.0, f64::min);
    let mut axes = Axes::new(canvas, 300.0, x_axis, Axis::from_range("Δ Pearson on the DEGs", [y_min, 1.0]));
    for (_, score, style) in baselines {
        axes.draw_horizontal_line(score, &style);
    }
    for (latent_index, curve) in curves {
        let name = format_latent_name(latent_index);
        axes.draw_curve(&curve, &create_style(latent_index), |[position, score]| {
            format!("{name} at {position:.2}: {score:.3}")
        });
    }
    Some(())
}
