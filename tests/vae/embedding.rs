//! The embedding of the rows, which is computed if the file has none.

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis, s};
use unbraid_analysis::{
    embedding::{compute_umap, interpolate_points},
    neighbors::find_nearest_neighbors,
};
use unbraid_api::{embedding::GetEmbedding, protocol::ExportKind};
use unbraid_engine::QueryHandler;
use unbraid_math::rng::{Rng, RngStream};

use crate::{fixtures::*, support::run_engine};

const CLUSTER_COUNT: usize = 12;

/// Row i is in cluster `i % CLUSTER_COUNT`. The centers are equidistant, so no two principal components separate them.
fn simulate_clusters(row_count: usize) -> Array2<f32> {
    let mut rng = Rng::new(RngStream::Simulation, 1, 0);
    Array2::from_shape_fn([row_count, 16], |(row, latent)| {
        rng.sample_normal() + 8.0 * f32::from(row % CLUSTER_COUNT == latent)
    })
}

/// Returns the fraction of the 10 nearest `points` of each of `queries` that are in its cluster.
fn compute_purity(queries: &Array2<f32>, points: &Array2<f32>) -> f64 {
    let neighbors = find_nearest_neighbors(queries.view(), points.view(), 10);
    let matches =
        neighbors.indexed_iter().filter(|&((row, _), neighbor)| row % CLUSTER_COUNT == neighbor % CLUSTER_COUNT);
    matches.count() as f64 / neighbors.len() as f64
}

#[test]
fn umap_separates_clusters_deterministically() {
    let latents = simulate_clusters(1_200);
    let points = compute_umap(latents.view());
    assert!(compute_purity(&points, &points) > 0.98);
    assert_eq!(points, compute_umap(latents.view()));
}

#[test]
fn interpolated_rows_lie_in_their_clusters() {
    let latents = simulate_clusters(1_200);
    let (reference_latents, new_latents) = latents.view().split_at(Axis(0), 600);
    let reference_points = compute_umap(reference_latents);
    let points = interpolate_points(new_latents, reference_latents, reference_points.view());
    assert!(compute_purity(&points, &reference_points) > 0.98);
    let own_points = interpolate_points(reference_latents, reference_latents, reference_points.view());
    assert!(izip!(&own_points, &reference_points).all(|(actual, expected)| (actual - expected).abs() < 1e-3));
}

#[test]
fn degenerate_latents_give_finite_points() {
    let clusters = simulate_clusters(100);
    let slices = [s![..1, ..], s![..2, ..], s![.., ..1]].map(|slice| clusters.slice(slice).to_owned());
    for latents in slices.into_iter().chain([Array2::ones([100, 3]), clusters.mapv(f32::signum), &clusters * 1e9]) {
        let points = compute_umap(latents.view());
        let own_points = interpolate_points(latents.view(), latents.view(), points.view());
        assert_eq!(points.dim(), (latents.nrows(), 2));
        assert!(points.iter().chain(&own_points).all(|value| value.is_finite()), "{:?}", latents.dim());
    }
}

#[test]
fn query_returns_the_embedding_of_the_file() {
    let mut dataset = simulate_immune_subset();
    let embedding = simulate_clusters(dataset.matrix.row_count()).slice_move(s![.., ..2]);
    dataset.embedding = Some(embedding.clone());
    let result = run_engine("method=pca", &create_files(&dataset)).unwrap();
    let view = result.handle_query(GetEmbedding { model_index: 0 }).unwrap();
    assert_eq!((view.is_computed, view.points), (false, embedding.select(Axis(0), &result.stage.data.plot_rows)));
}

#[test]
fn exported_h5ad_has_the_computed_embedding() {
    let mut dataset = simulate_immune_subset();
    dataset.embedding = None;
    let result = run_engine("method=pca", &create_files(&dataset)).unwrap();
    let view = result.handle_query(GetEmbedding { model_index: 0 }).unwrap();
    let export = hdf5_pure::File::from_bytes(result.export_file(ExportKind::AnnData(0)).unwrap()).unwrap();
    let values = export.dataset("obsm/X_umap_unbraid").unwrap().read_f32().unwrap();
    let exported_points = result.stage.data.plot_rows.iter().flat_map(|&row| &values[2 * row..][..2]).collect_vec();
    assert!(view.is_computed);
    assert_eq!(exported_points, view.points.iter().collect_vec());
}
