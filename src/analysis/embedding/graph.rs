//! UMAP's weighted graph of nearest neighbors.

use itertools::{Itertools, izip};
use ndarray::{ArrayView1, ArrayView2};

use crate::neighbors::find_approximate_neighbors;

/// Includes the row itself, as `n_neighbors` does in scanpy.
const NEIGHBOR_COUNT: usize = 15;
const BISECTION_STEP_COUNT: usize = 16;
/// The range of a row's bandwidth, relative to the spread of the distances to its neighbors.
const BANDWIDTH_RANGE: [f32; 2] = [1e-3, 10.0];

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub rows: [u32; 2],
    /// Between 0 and 1.
    pub weight: f32,
}

/// Returns each edge in both directions, sorted by its rows. Its weight is the fuzzy union of both memberships.
pub(super) fn build_fuzzy_graph(latents: ArrayView2<f32>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (row, candidates) in find_approximate_neighbors(latents, latents, NEIGHBOR_COUNT).outer_iter().enumerate() {
        // Among equal rows, a row need not be its own first neighbor.
        let neighbors = candidates.iter().copied().filter(|&other| other != row).take(NEIGHBOR_COUNT - 1).collect_vec();
        let get_distance = |&neighbor: &usize| compute_squared_distance(latents.row(row), latents.row(neighbor)).sqrt();
        let weights = compute_memberships(&neighbors.iter().map(get_distance).collect_vec());
        for (neighbor, weight) in izip!(neighbors, weights) {
            edges.extend(
                [[row, neighbor], [neighbor, row]].map(|rows| Edge { rows: rows.map(|row| row as u32), weight }),
            );
        }
    }
    edges.sort_unstable_by_key(|edge| edge.rows);
    edges.dedup_by(|edge, first_edge| {
        let is_duplicate = edge.rows == first_edge.rows;
        if is_duplicate {
            first_edge.weight = 1.0 - (1.0 - first_edge.weight) * (1.0 - edge.weight);
        }
        is_duplicate
    });
    edges
}

pub(super) fn compute_squared_distance(left: ArrayView1<f32>, right: ArrayView1<f32>) -> f32 {
    izip!(left, right).map(|(left, right)| (left - right) * (left - right)).sum()
}

/// Returns `exp(−(distance − ρ) / σ)`, where ρ is the smallest distance, and σ makes the sum `log2(NEIGHBOR_COUNT)`.
fn compute_memberships(distances: &[f32]) -> Vec<f32> {
    let (rho, max_distance) = distances.iter().copied().minmax().into_option().unwrap_or_default();
    let spread = (max_distance - rho).max(f32::MIN_POSITIVE);
    let iter_memberships = |sigma: f32| distances.iter().map(move |distance| ((rho - distance) / spread / sigma).exp());
    let [mut lower_bound, mut upper_bound] = BANDWIDTH_RANGE;
    for _ in 0..BISECTION_STEP_COUNT {
        let sigma = (lower_bound * upper_bound).sqrt();
        if iter_memberships(sigma).sum::<f32>() < (NEIGHBOR_COUNT as f32).log2() {
            lower_bound = sigma;
        } else {
            upper_bound = sigma;
        }
    }
    iter_memberships(upper_bound).collect()
}
