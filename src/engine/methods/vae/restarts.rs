//! Repeats each model with other seeds, and measures how well they reproduce its latents.

use itertools::{iproduct, izip};
use ndarray::{Array2, Axis};
use unbraid_analysis::assignment::find_best_assignment;
use unbraid_api::report::is_latent_active;
use unbraid_core::training::Hyperparameters;
use unbraid_math::{
    matmul::matmul,
    rng::{Rng, RngStream},
};
use unbraid_nn::vae::TrainOutput;

/// The maximum number of rows on which latents are correlated.
const MAX_ROW_COUNT: usize = 20_000;

/// Iterates over `sweep` once for each restart. The first restart keeps its seeds, so restarts do not change a model.
pub fn list_restarts(sweep: &[Hyperparameters], restart_count: usize) -> impl Iterator<Item = Hyperparameters> {
    iproduct!(0..restart_count, sweep).map(|(restart, &model)| match restart {
        0 => model,
        _ => Hyperparameters {
            seed: Rng::new(RngStream::Restarts, model.seed, restart).sample_index(u32::MAX as usize) as u32,
            ..model
        },
    })
}

/// Returns the first `model_count` of `outputs`, which are in the order of [`list_restarts`], each with the stability
/// of its latents if it has other restarts. `fit_rows` must be in random order.
pub fn compare_restarts(mut outputs: Vec<TrainOutput>, model_count: usize, fit_rows: &[usize]) -> Vec<TrainOutput> {
    let (other_outputs, rows) = (outputs.split_off(model_count), &fit_rows[..fit_rows.len().min(MAX_ROW_COUNT)]);
    let other_count = other_outputs.len() / model_count;
    for (model_index, output) in outputs.iter_mut().enumerate().filter(|_| other_count > 0) {
        let latent = normalize_latents(output, rows);
        let mut stability = vec![0.0; latent.ncols()];
        for other_output in other_outputs[model_index..].iter().step_by(model_count) {
            let correlations = matmul(latent.t(), normalize_latents(other_output, rows).view())
                .mapv(|value| f64::from(value.abs().min(1.0)));
            for (sum, row, column) in
                izip!(&mut stability, correlations.outer_iter(), find_best_assignment(correlations.view()))
            {
                *sum += column.map_or(0.0, |column| row[column]);
            }
        }
        output.summary.stability = stability.into_iter().map(|sum| sum / other_count as f64).collect();
    }
    outputs
}

/// Returns the latents of `rows`, each centered and of unit length, or zero if it is inactive or constant.
fn normalize_latents(output: &TrainOutput, rows: &[usize]) -> Array2<f32> {
    let mut latent = output.latent.select(Axis(0), rows);
    latent -= &(latent.sum_axis(Axis(0)) / rows.len() as f32);
    for (index, mut values) in latent.columns_mut().into_iter().enumerate() {
        let norm = values.dot(&values).sqrt();
        values *= if is_latent_active(&output.summary.kl, index) && norm > 0.0 { norm.recip() } else { 0.0 };
    }
    latent
}
