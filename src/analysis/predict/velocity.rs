//! RNA velocity by the steady-state model (La Manno et al. 2018).

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use unbraid_data::are_counts;
use unbraid_math::csr_matrix::CsrMatrix;

use crate::neighbors::find_nearest_neighbors;

const NEIGHBOR_COUNT: usize = 30;
/// The nearest neighbors are computed on this many principal components.
const MAX_COMPONENT_COUNT: usize = 30;
const MAX_GENE_COUNT: usize = 2_000;
/// The fraction of the cells at each extreme of a gene's expression that are assumed to be at steady state.
const EXTREME_FRACTION: f32 = 0.05;
/// Scales the cosine between a cell's velocity and the direction to each neighbor, before the softmax.
const INVERSE_TEMPERATURE: f32 = 10.0;
/// The number of grid squares along each axis of a plot.
const GRID_SIZE: usize = 16;

pub struct Velocity {
    /// The ascending matrix columns with the highest counts in both layers.
    pub gene_indices: Vec<usize>,
    /// `u − γ·s`, with shape [cell_count, gene_indices.len()].
    pub rates: Array2<f32>,
    /// For each cell, its neighbors, each with its transition probability minus the uniform probability.
    transitions: Vec<Vec<(usize, f32)>>,
}

impl Velocity {
    /// `layers` holds the spliced and the unspliced counts, and `pca_scores` the principal components of the same
    /// cells.
    pub fn new(layers: &[CsrMatrix; 2], pca_scores: ArrayView2<f32>) -> Self {
        let cells = (0..pca_scores.nrows()).collect_vec();
        let points = pca_scores.slice(s![.., ..MAX_COMPONENT_COUNT.min(pca_scores.ncols())]);
        let neighbor_lists = find_nearest_neighbors(points, points, NEIGHBOR_COUNT)
            .outer_iter()
            .map(|neighbors| neighbors.to_vec())
            .collect_vec();
        let [[spliced_means, _], [unspliced_means, _]] = layers.each_ref().map(|layer| layer.compute_moments(&cells));
        let get_min_mean = |gene: usize| spliced_means[gene].min(unspliced_means[gene]);
        let gene_indices = (0..spliced_means.len())
            .filter(|&gene| get_min_mean(gene) > 0.0)
            .k_largest_by(MAX_GENE_COUNT, |&left, &right| get_min_mean(left).total_cmp(&get_min_mean(right)))
            .sorted()
            .collect_vec();
        // `rates` starts as `u`, and `γ·s` is subtracted in place.
        let [s, mut rates] = layers.each_ref().map(|layer| smooth_layer(layer, &gene_indices, &neighbor_lists));
        for (s, mut u) in s.columns().into_iter().zip(rates.columns_mut()) {
            let gamma = fit_steady_state_ratio(s, u.view());
            u.scaled_add(-gamma, &s);
        }
        let transitions = neighbor_lists.iter().enumerate().map(|(cell, neighbors)| {
            let (neighbors, velocity) =
                (neighbors.iter().copied().filter(|&neighbor| neighbor != cell), rates.row(cell));
            let compute_cosine = |neighbor: usize| {
                let offset = &s.row(neighbor) - &s.row(cell);
                offset.dot(&velocity) / (offset.dot(&offset) * velocity.dot(&velocity)).sqrt().max(f32::MIN_POSITIVE)
            };
            let weights: Array1<f32> =
                neighbors.clone().map(|neighbor| (INVERSE_TEMPERATURE * compute_cosine(neighbor)).exp()).collect();
            neighbors.zip(&weights / weights.sum() - 1.0 / weights.len() as f32).collect()
        });
        Self { transitions: transitions.collect(), gene_indices, rates }
    }

    /// Returns each cell's direction in the embedding `points`, which has shape [cell_count, 2].
    pub fn project_directions(&self, points: ArrayView2<f32>) -> Array2<f32> {
        let mut directions = Array2::zeros(points.dim());
        for (cell, mut direction) in directions.outer_iter_mut().enumerate() {
            for &(neighbor, weight) in &self.transitions[cell] {
                let offset = &points.row(neighbor) - &points.row(cell);
                direction.scaled_add(weight / offset.dot(&offset).sqrt().max(f32::MIN_POSITIVE), &offset);
            }
        }
        directions
    }

    /// Returns one row `[x, y, dx, dy]` for each grid square with more than 0.1% of `points`: the mean position and
    /// direction of its cells. The longest arrow is 1.2 times as long as the side of a square.
    pub fn compute_arrows(&self, points: ArrayView2<f32>) -> Array2<f32> {
        let min_corner = points.fold_axis(Axis(0), f32::MAX, |min, value| min.min(*value));
        let max_corner = points.fold_axis(Axis(0), f32::MIN, |max, value| max.max(*value));
        let square_size = (max_corner - &min_corner).mapv(|range| range.max(f32::MIN_POSITIVE) / GRID_SIZE as f32);
        let grid_points = (&points - &min_corner) / &square_size;
        let cell_arrows = ndarray::concatenate![Axis(1), points, self.project_directions(grid_points.view())];
        let get_square_index = |&cell: &usize| [0, 1].map(|axis| grid_points[[cell, axis]] as usize);
        let sorted_cells = (0..points.nrows()).sorted_by_key(get_square_index).collect_vec();
        let mean_arrows = sorted_cells
            .chunk_by(|left, right| get_square_index(left) == get_square_index(right))
            .filter(|cells| cells.len() > points.nrows() / 1_000)
            .filter_map(|cells| cell_arrows.select(Axis(0), cells).mean_axis(Axis(0)))
            .collect_vec();
        let max_length = mean_arrows.iter().map(|arrow| arrow[2].hypot(arrow[3])).fold(f32::MIN_POSITIVE, f32::max);
        Array2::from_shape_fn([mean_arrows.len(), 4], |(arrow, column)| {
            mean_arrows[arrow][column] * if column < 2 { 1.0 } else { 1.2 * square_size[column - 2] / max_length }
        })
    }
}

/// Returns the columns `gene_indices` of `layer`, with each cell averaged over its neighbors. If `layer` holds counts,
/// each cell is first scaled to the mean row sum.
fn smooth_layer(layer: &CsrMatrix, gene_indices: &[usize], neighbor_lists: &[Vec<usize>]) -> Array2<f32> {
    let cell_count = layer.row_count();
    let mut values = Array2::from_shape_fn([cell_count, gene_indices.len()], |(cell, gene)| {
        layer.get_value(cell, gene_indices[gene])
    });
    if (0..cell_count).all(|cell| are_counts(layer.get_row_values(cell))) {
        let mean_row_sum = (0..cell_count).map(|cell| layer.sum_row(cell)).sum::<f64>() / cell_count as f64;
        for (cell, mut row) in values.outer_iter_mut().enumerate() {
            row *= (mean_row_sum / layer.sum_row(cell).max(1.0)) as f32;
        }
    }
    let mut smoothed_values = Array2::zeros(values.dim());
    for (mut row, neighbors) in smoothed_values.outer_iter_mut().zip(neighbor_lists) {
        neighbors.iter().for_each(|&neighbor| row.scaled_add(1.0 / neighbors.len() as f32, &values.row(neighbor)));
    }
    smoothed_values
}

/// Returns γ of the regression `u = γ·s` through the origin, fitted to the cells at both extremes of expression.
fn fit_steady_state_ratio(s: ArrayView1<f32>, u: ArrayView1<f32>) -> f32 {
    let [max_s, max_u] =
        [s.view(), u.view()].map(|values| values.fold(f32::MIN_POSITIVE, |max, &value| max.max(value)));
    let sorted_cells = s
        .iter()
        .zip(u)
        .map(|(&s, &u)| (s / max_s + u / max_u, s, u))
        .sorted_unstable_by(|(left_expression, ..), (right_expression, ..)| left_expression.total_cmp(right_expression))
        .collect_vec();
    let extreme_count = (EXTREME_FRACTION * sorted_cells.len() as f32).ceil() as usize;
    let extreme_cells = sorted_cells.iter().take(extreme_count).chain(sorted_cells.iter().rev().take(extreme_count));
    let (product_sum, square_sum) = extreme_cells
        .fold((0.0, 0.0), |(product_sum, square_sum), (_, s, u)| (product_sum + s * u, square_sum + s * s));
    product_sum / square_sum.max(f32::MIN_POSITIVE)
}
