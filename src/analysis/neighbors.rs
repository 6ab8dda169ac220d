//! Nearest neighbors by Euclidean distance.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis};
use unbraid_math::{
    matmul::matmul,
    parallel::{for_each_in_parallel, map_in_parallel},
};

/// The search is exhaustive up to this number of points, and compares each query with about as many beyond it.
const MAX_CANDIDATE_COUNT: usize = 2_000;
/// The mean number of points in one cluster of the approximate search.
const CLUSTER_SIZE: usize = 125;
/// The distances between this many queries and this many points are computed at a time, and fit in the L2 cache.
const BLOCK_ROW_COUNT: usize = 64;
const BLOCK_POINT_COUNT: usize = 512;
/// One vectorized comparison skips this many points if none of them is among the nearest so far.
const SCAN_POINT_COUNT: usize = 32;
/// The approximate search divides the queries into this many tasks, so that a task has about `BLOCK_ROW_COUNT` queries
/// for each cluster.
const TASK_COUNT: usize = 32;

/// Returns, for each row of `queries`, the indices of its nearest rows of `points`, nearest first. The result has
/// `neighbor_count` columns, or one per point if there are fewer. A query that is one of `points` finds itself.
pub fn find_nearest_neighbors(
    queries: ArrayView2<f32>,
    points: ArrayView2<f32>,
    neighbor_count: usize,
) -> Array2<usize> {
    let all_points = (0..points.nrows()).collect_vec();
    let candidates = Candidates::new(points, &all_points);
    search_in_parallel(queries, neighbor_count.min(points.nrows()), BLOCK_ROW_COUNT, |mut lists| {
        lists.compare_rows(&(0..lists.queries.nrows()).collect_vec(), &candidates);
    })
}

/// As [`find_nearest_neighbors`], but in almost linear time: with many points, it partitions them into clusters, and
/// compares each query only with the points of its nearest clusters (an inverted file; Sivic and Zisserman 2003).
pub fn find_approximate_neighbors(
    queries: ArrayView2<f32>,
    points: ArrayView2<f32>,
    neighbor_count: usize,
) -> Array2<usize> {
    if points.nrows() <= MAX_CANDIDATE_COUNT.max(CLUSTER_SIZE * neighbor_count / 8) {
        return find_nearest_neighbors(queries, points, neighbor_count);
    }
    let (centroids, clusters) = find_clusters(points, points.nrows() / CLUSTER_SIZE, 2);
    let probe_count = (MAX_CANDIDATE_COUNT / CLUSTER_SIZE).max(neighbor_count / 8);
    let cluster_candidates = map_in_parallel(&clusters, |point_rows| Candidates::new(points, point_rows));
    search_in_parallel(
        queries,
        neighbor_count,
        queries.nrows().div_ceil(TASK_COUNT).max(BLOCK_ROW_COUNT),
        |mut lists| {
            let probed_clusters = find_nearest_neighbors(lists.queries, centroids.view(), probe_count);
            for (query_rows, candidates) in
                izip!(group_rows(probed_clusters.view(), clusters.len()), &cluster_candidates)
            {
                lists.compare_rows(&query_rows, candidates);
            }
            let incomplete_rows =
                lists.similarities.outer_iter().positions(|row| row.last() == Some(&f32::MIN)).collect_vec();
            if !incomplete_rows.is_empty() {
                let exact_neighbors = find_nearest_neighbors(
                    lists.queries.select(Axis(0), &incomplete_rows).view(),
                    points,
                    neighbor_count,
                );
                izip!(incomplete_rows, exact_neighbors.outer_iter())
                    .for_each(|(row, neighbors)| lists.indices.row_mut(row).assign(&neighbors));
            }
        },
    )
}

/// Calls `search` for each `task_row_count` rows of `queries`, and returns the indices that it finds.
fn search_in_parallel(
    queries: ArrayView2<f32>,
    neighbor_count: usize,
    task_row_count: usize,
    search: impl Fn(NeighborLists) + Sync,
) -> Array2<usize> {
    let mut indices = Array2::zeros([queries.nrows(), neighbor_count]);
    let tasks =
        queries.axis_chunks_iter(Axis(0), task_row_count).zip(indices.axis_chunks_iter_mut(Axis(0), task_row_count));
    for_each_in_parallel(tasks, |(queries, indices)| {
        search(NeighborLists { queries, similarities: Array2::from_elem(indices.dim(), f32::MIN), indices });
    });
    indices
}

/// Returns the centroids and the rows of at most `cluster_count` nonempty clusters, after `iteration_count` iterations
/// of k-means from evenly spaced rows of `points`.
pub fn find_clusters(
    points: ArrayView2<f32>,
    cluster_count: usize,
    iteration_count: usize,
) -> (Array2<f32>, Vec<Vec<usize>>) {
    let mut clusters = (0..cluster_count).map(|index| vec![index * (points.nrows() / cluster_count)]).collect_vec();
    let compute_centroids = |clusters: &[Vec<usize>]| {
        crate::model::stack_group_means(clusters.iter().map(|rows| points.select(Axis(0), rows)))
    };
    for _ in 0..iteration_count {
        let assignments = find_nearest_neighbors(points, compute_centroids(&clusters).view(), 1);
        clusters = group_rows(assignments.view(), clusters.len());
        clusters.retain(|rows| !rows.is_empty());
    }
    (compute_centroids(&clusters), clusters)
}

/// Returns, for each index below `group_count`, the rows of `group_indices` that contain it.
fn group_rows(group_indices: ArrayView2<usize>, group_count: usize) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); group_count];
    group_indices.indexed_iter().for_each(|((row, _), &group)| groups[group].push(row));
    groups
}

/// The points that a query is compared with.
struct Candidates<'a> {
    point_rows: &'a [usize],
    /// Has shape [dimension_count, point_count].
    coordinates: Array2<f32>,
    half_squared_norms: Array1<f32>,
}

impl<'a> Candidates<'a> {
    fn new(points: ArrayView2<f32>, point_rows: &'a [usize]) -> Self {
        let points = points.select(Axis(0), point_rows);
        Self {
            point_rows,
            coordinates: points.t().as_standard_layout().into_owned(),
            half_squared_norms: points.pow2().sum_axis(Axis(1)) / 2.0,
        }
    }
}

/// The best candidates of each query so far, by descending similarity.
struct NeighborLists<'a, 'b> {
    queries: ArrayView2<'a, f32>,
    indices: ArrayViewMut2<'b, usize>,
    /// `x·y − |y|²/2` for the query x and the point y, whose maximum minimizes `|x − y|`.
    similarities: Array2<f32>,
}

impl NeighborLists<'_, '_> {
    /// Compares each of `query_rows` with each of `candidates`.
    fn compare_rows(&mut self, query_rows: &[usize], candidates: &Candidates) {
        let half_squared_norms = candidates.half_squared_norms.as_slice().expect("a sum is contiguous");
        for block_rows in query_rows.chunks(BLOCK_ROW_COUNT) {
            let queries = self.queries.select(Axis(0), block_rows);
            for (coordinates, norms, point_rows) in izip!(
                candidates.coordinates.axis_chunks_iter(Axis(1), BLOCK_POINT_COUNT),
                half_squared_norms.chunks(BLOCK_POINT_COUNT),
                candidates.point_rows.chunks(BLOCK_POINT_COUNT)
            ) {
                for (&row, products) in izip!(block_rows, matmul(queries.view(), coordinates).outer_iter()) {
                    self.insert_points(row, products.as_slice().expect("a product is row-major"), norms, point_rows);
                }
            }
        }
    }

    /// Updates the list of the query `row`, whose dot products with `point_rows` are `products`.
    fn insert_points(&mut self, row: usize, products: &[f32], half_squared_norms: &[f32], point_rows: &[usize]) {
        let Some(last_rank) = self.indices.ncols().checked_sub(1) else { return };
        let best_indices = self.indices.row_mut(row).into_slice().expect("`indices` is row-major");
        let best_similarities = self.similarities.row_mut(row).into_slice().expect("`similarities` is row-major");
        for (products, norms, point_rows) in izip!(
            products.chunks(SCAN_POINT_COUNT),
            half_squared_norms.chunks(SCAN_POINT_COUNT),
            point_rows.chunks(SCAN_POINT_COUNT)
        ) {
            let similarities = products.iter().zip(norms).map(|(product, norm)| product - norm);
            let threshold = best_similarities[last_rank];
            if !similarities.clone().fold(false, |has_nearer, similarity| has_nearer | (similarity > threshold)) {
                continue;
            }
            for (similarity, &point) in similarities.zip(point_rows) {
                if similarity > best_similarities[last_rank] {
                    let rank = best_similarities.partition_point(|&best_similarity| best_similarity >= similarity);
                    best_similarities.copy_within(rank..last_rank, rank + 1);
                    best_indices.copy_within(rank..last_rank, rank + 1);
                    (best_similarities[rank], best_indices[rank]) = (similarity, point);
                }
            }
        }
    }
}
