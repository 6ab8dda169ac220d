//! Two-dimensional embeddings of latents, by UMAP (McInnes et al. 2018).

mod graph;
mod interpolation;
mod layout;

use ndarray::{Array2, ArrayView2, Axis};

pub use self::interpolation::interpolate_points;

/// Returns a point for each row of `latents`, with shape [row_count, 2]. Distances between rows are Euclidean, so a
/// column counts with its variance. The result depends on nothing but `latents`.
pub fn compute_umap(latents: ArrayView2<f32>) -> Array2<f32> {
    let Some(means) = latents.mean_axis(Axis(0)) else { return Array2::zeros([0, 2]) };
    // The neighbor search subtracts products of rows, which are precise only for centered values of moderate size.
    let mut latents = &latents - &means;
    latents /= latents.fold(f32::MIN_POSITIVE, |max, value| max.max(value.abs()));
    let edges = graph::build_fuzzy_graph(latents.view());
    let mut points = layout::initialize_points(latents.view(), &edges);
    layout::optimize_points(&mut points, &edges);
    Array2::from(points)
}
