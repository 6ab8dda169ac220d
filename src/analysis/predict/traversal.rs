//! Latent traversal: varies one latent of a group of rows with the others fixed, and decodes the result.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};

use crate::model::Model;

/// Returns `position_count` evenly spaced values over the range of the column `latent` in `rows` of `latents`.
pub fn compute_positions(latents: &Array2<f32>, rows: &[usize], latent: usize, position_count: usize) -> Vec<f32> {
    let (min, max) = rows.iter().map(|&row| latents[[row, latent]]).minmax().into_option().unwrap_or_default();
    Array1::linspace(min, max, position_count).to_vec()
}

/// Returns a copy of `z` for each of `positions`, with the column `latent` set to that position.
pub fn vary_latent(z: &Array2<f32>, latent: usize, positions: &[f32]) -> impl Iterator<Item = Array2<f32>> {
    positions.iter().map(move |&position| {
        let mut z = z.clone();
        z.column_mut(latent).fill(position);
        z
    })
}

/// Returns the decoded mean of the rows of `z` with the column `latent` set to each of `positions`. The result has
/// shape [positions.len(), feature_count].
pub fn decode_path(model: &dyn Model, z: &Array2<f32>, latent: usize, positions: &[f32]) -> Array2<f32> {
    model.decode_means(&mut vary_latent(z, latent, positions))
}

/// Returns the `feature_count` features with the largest range along `decoded_path`, in descending order.
pub fn find_top_features(decoded_path: &Array2<f32>, feature_count: usize) -> Vec<usize> {
    let ranges = decoded_path.fold_axis(Axis(0), f32::MIN, |max, value| max.max(*value))
        - decoded_path.fold_axis(Axis(0), f32::MAX, |min, value| min.min(*value));
    (0..ranges.len()).k_largest_by(feature_count, |&left, &right| ranges[left].total_cmp(&ranges[right])).collect()
}
