//! The `latent-shift` prediction, which shifts the source in a model's latents and decodes the change.

use ndarray::{Array1, Array2, Axis};

use super::{
    group::{MeanVector, ReferencePair, RowGroup},
    task::PredictionTask,
};
use crate::model::Model;

fn compute_latent_shift(pair: &ReferencePair, latents: &Array2<f32>) -> Array1<f32> {
    let compute_centroid =
        |group: &RowGroup| latents.select(Axis(0), &group.rows).mean_axis(Axis(0)).expect("a reference group has rows");
    compute_centroid(&pair.target) - compute_centroid(&pair.source)
}

/// Shifts the source's latents by the mean latent shift of the reference pairs, and returns the predicted means.
pub fn predict_latent_shift(task: &PredictionTask, model: &dyn Model, latents: &Array2<f32>) -> MeanVector {
    let shifts = task.reference_pairs.iter().map(|pair| compute_latent_shift(pair, latents));
    let mean_shift = shifts.reduce(|sum, shift| sum + shift).expect("reference_pairs is not empty")
        / task.reference_pairs.len() as f32;
    let z = model.sample_latents(latents, &task.source.rows);
    let decoded_means = model.decode_means(&mut [&z + &mean_shift, z].into_iter()).mapv(f64::from);
    // Adding the decoded difference to the measured source preserves what the model fails to reconstruct.
    &task.source.feature_means + &decoded_means.row(0) - decoded_means.row(1)
}
