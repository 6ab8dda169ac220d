//! UMAP's layout of a graph. The kernel is `1 / (1 + d²)`, as in uwot's t-UMAP, which needs no power function.

use std::array;

use itertools::{Itertools, izip};
use ndarray::{ArrayView2, Axis};
use unbraid_math::{
    matmul::matmul,
    rng::{Rng, RngStream},
};
use wide::f32x4;

use super::graph::Edge;
use crate::linear::linalg::compute_eigenpairs;

const EPOCH_COUNT: usize = 150;
/// The number of random points that repel a point each time that a neighbor attracts it: one vector of SIMD lanes.
const NEGATIVE_SAMPLE_COUNT: usize = 4;
/// Gives the total repulsion of UMAP's five negative samples.
const REPULSION_STRENGTH: f32 = 5.0 / NEGATIVE_SAMPLE_COUNT as f32;
const MAX_GRADIENT: f32 = 4.0;
/// Bounds the repulsion between points that coincide.
const REPULSION_EPSILON: f32 = 1e-3;
const INITIAL_STANDARD_DEVIATION: f32 = 4.0;
/// Bounds the initial distance from the origin, in standard deviations. Nothing attracts an isolated cluster, so one
/// that starts far away would stay there, and shrink the rest of the plot.
const MAX_INITIAL_RADIUS: f32 = 3.0;
/// Separates the initial points of equal rows.
const JITTER_STANDARD_DEVIATION: f32 = 0.01;
const SMOOTHING_STEP_COUNT: usize = 20;

pub(super) type Point = [f32; 2];

/// Returns the first two principal components of the centered `latents`, averaged over the graph. The averaging
/// contracts each cluster, so that clusters that overlap in those components do not start interleaved.
pub(super) fn initialize_points(latents: ArrayView2<f32>, edges: &[Edge]) -> Vec<Point> {
    let covariance = matmul(latents.t().as_standard_layout().view(), latents).mapv(f64::from);
    let axes = compute_eigenpairs(covariance.view()).1.mapv(|weight| weight as f32);
    let project_row = |row| {
        array::from_fn(
            |axis| if axis < axes.nrows() { latents.row(row).dot(&axes.index_axis(Axis(0), axis)) } else { 0.0 },
        )
    };
    let mut points: Vec<Point> = (0..latents.nrows()).map(project_row).collect();
    for _ in 0..SMOOTHING_STEP_COUNT {
        let mut sums = points.iter().map(|&[x, y]| [x, y, 1.0]).collect_vec();
        for &Edge { rows: [row, neighbor], weight } in edges {
            let [x, y] = points[neighbor as usize];
            izip!(&mut sums[row as usize], [x, y, 1.0]).for_each(|(sum, value)| *sum += weight * value);
        }
        points = sums.into_iter().map(|[x, y, weight]| [x / weight, y / weight]).collect();
    }
    let radius_limit = MAX_INITIAL_RADIUS * compute_standard_deviation(&points);
    for point in &mut points {
        let squared_radius = point[0] * point[0] + point[1] * point[1];
        *point = point.map(|value| value / (radius_limit * radius_limit + squared_radius).sqrt());
    }
    let scale = INITIAL_STANDARD_DEVIATION / compute_standard_deviation(&points);
    let mut rng = Rng::new(RngStream::Embedding, 0, 0);
    for value in points.as_flattened_mut() {
        *value = scale * *value + JITTER_STANDARD_DEVIATION * rng.sample_normal();
    }
    points
}

/// Returns the root mean square of the coordinates, but at least `f32::EPSILON`.
fn compute_standard_deviation(points: &[Point]) -> f32 {
    let square_sum: f32 = points.as_flattened().iter().map(|value| value * value).sum();
    (square_sum / (2 * points.len()) as f32).sqrt().max(f32::EPSILON)
}

/// Runs stochastic gradient descent, in which each edge is visited in proportion to its weight.
pub(super) fn optimize_points(points: &mut [Point], edges: &[Edge]) {
    let mut rng = Rng::new(RngStream::Embedding, 1, 0);
    // Successive steps on one point would wait for each other's results, so the edges are in random order.
    let mut edges = edges.to_vec();
    rng.shuffle(&mut edges);
    let mut phases = edges.iter().map(|_| rng.sample_uniform()).collect_vec();
    let mut due_edges = vec![[0; 2]; edges.len()];
    // The negative samples are drawn once, and each epoch pairs them with the edges at another offset.
    let negative_rows: Vec<[u32; NEGATIVE_SAMPLE_COUNT]> =
        (0..edges.len() + points.len()).map(|_| array::from_fn(|_| rng.sample_index(points.len()) as u32)).collect();
    for epoch in 0..EPOCH_COUNT {
        // The selection has no branch, since it would be unpredictable.
        let mut due_count = 0;
        for (edge, phase) in izip!(&edges, &mut phases) {
            let is_due = *phase + edge.weight >= 1.0;
            *phase += edge.weight - f32::from(is_due);
            due_edges[due_count] = edge.rows;
            due_count += usize::from(is_due);
        }
        let learning_rate = 1.0 - epoch as f32 / EPOCH_COUNT as f32;
        let offset = rng.sample_index(negative_rows.len() - due_count);
        for (&[row, neighbor], sample_rows) in izip!(&due_edges[..due_count], &negative_rows[offset..]) {
            let negative_samples = array::from_fn(|lane| points[sample_rows[lane] as usize]);
            let (point, neighbor_point) = (points[row as usize], points[neighbor as usize]);
            let (attraction, repulsion) =
                (compute_attraction(point, neighbor_point), compute_repulsion(point, negative_samples));
            points[row as usize] =
                array::from_fn(|axis| point[axis] + learning_rate * (attraction[axis] + repulsion[axis]));
            points[neighbor as usize] = array::from_fn(|axis| neighbor_point[axis] - learning_rate * attraction[axis]);
        }
    }
}

/// Returns the gradient of `ln(q)` with respect to `point`, for `q = 1 / (1 + d²)`.
fn compute_attraction(point: Point, neighbor: Point) -> Point {
    let [dx, dy] = [neighbor[0] - point[0], neighbor[1] - point[1]];
    let coefficient = 2.0 / (1.0 + dx * dx + dy * dy);
    [coefficient * dx, coefficient * dy]
}

/// Returns the sum of the clipped gradients of `ln(1 − q)` with respect to `point`.
fn compute_repulsion(point: Point, samples: [Point; NEGATIVE_SAMPLE_COUNT]) -> Point {
    let [dx, dy] = [0, 1].map(|axis| f32x4::splat(point[axis]) - f32x4::from(samples.map(|sample| sample[axis])));
    let squared_distances = dx * dx + dy * dy;
    let coefficients = 2.0 * REPULSION_STRENGTH / ((squared_distances + REPULSION_EPSILON) * (squared_distances + 1.0));
    [dx, dy].map(|offsets| {
        let gradients =
            (coefficients * offsets).fast_max(f32x4::splat(-MAX_GRADIENT)).fast_min(f32x4::splat(MAX_GRADIENT));
        gradients.to_array().iter().sum()
    })
}
