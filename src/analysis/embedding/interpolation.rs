//! Adds rows to an existing embedding.

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::graph::compute_squared_distance;
use crate::neighbors::find_approximate_neighbors;

const NEIGHBOR_COUNT: usize = 5;
/// A neighbor counts only within this fraction of the embedding's extent from the nearest one. Otherwise a row with
/// neighbors in two clusters would lie in the gap between them.
const MAX_SPREAD_FRACTION: f32 = 0.05;

/// Returns a point for each row of `latents`: the mean point of its nearest rows of `reference_latents`, weighted by
/// inverse squared distance. `reference_points` has shape [reference_count, 2], with at least one row.
pub fn interpolate_points(
    latents: ArrayView2<f32>,
    reference_latents: ArrayView2<f32>,
    reference_points: ArrayView2<f32>,
) -> Array2<f32> {
    let means = reference_latents.mean_axis(Axis(0)).expect("`reference_latents` has a row");
    let neighbor_lists =
        find_approximate_neighbors((&latents - &means).view(), (&reference_latents - &means).view(), NEIGHBOR_COUNT);
    let corners = [f32::min, f32::max]
        .map(|select| reference_points.fold_axis(Axis(0), f32::NAN, |&bound, &value| select(bound, value)));
    let max_squared_spread =
        MAX_SPREAD_FRACTION.powi(2) * compute_squared_distance(corners[0].view(), corners[1].view());

    let mut points = Array2::zeros([latents.nrows(), 2]);
    for (mut point, latent, neighbors) in
        izip!(points.outer_iter_mut(), latents.outer_iter(), neighbor_lists.outer_iter())
    {
        let squared_distances: Array1<f32> = neighbors
            .map(|&neighbor| compute_squared_distance(latent, reference_latents.row(neighbor)).max(f32::MIN_POSITIVE));
        let (min_squared_distance, mut weight_sum) =
            (squared_distances.fold(f32::MAX, |min, &value| min.min(value)), 0.0);
        for (&neighbor, squared_distance) in izip!(neighbors, squared_distances) {
            let neighbor_point = reference_points.row(neighbor);
            if compute_squared_distance(neighbor_point, reference_points.row(neighbors[0])) <= max_squared_spread {
                let weight = (min_squared_distance / squared_distance).max(f32::EPSILON);
                point.scaled_add(weight, &neighbor_point);
                weight_sum += weight;
            }
        }
        point /= weight_sum;
    }
    points
}
