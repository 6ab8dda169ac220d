//! Detection of training that has diverged.

use unbraid_core::{
    Error, Result,
    training::{Checkpoint, Hyperparameters},
};

use super::job::TrainJob;

/// A model has diverged if its final training error exceeds this multiple of the error of predicting the mean.
const DIVERGENCE_RATIO: f32 = 1_000.0;
/// The number of training rows on which the error of predicting the mean is estimated.
const BASELINE_ROW_COUNT: usize = 128;

/// Fails if one of `model_values`, which has a value for each model of `job`, is not finite.
pub fn check_finite_values(job: &TrainJob, step: usize, model_values: impl IntoIterator<Item = f32>) -> Result<()> {
    check_models(job, step, model_values.into_iter().map(f32::is_finite))
}

/// Fails if the last checkpoint of a model has a training error above the divergence threshold.
pub fn check_final_errors(job: &TrainJob, train_rows: &[usize], histories: &[Vec<Checkpoint>]) -> Result<()> {
    let baseline_rows = &train_rows[..train_rows.len().min(BASELINE_ROW_COUNT)];
    // The targets are centered, so predicting the mean is predicting zero.
    let mut targets = vec![0.0; job.architecture.input_count];
    let compute_error = |&row: &usize| {
        job.get_targets().write_row(row, &mut targets);
        targets.iter().map(|x| 0.5 * x * x).sum::<f32>()
    };
    let error_sum: f32 = baseline_rows.iter().map(compute_error).sum();
    let max_error = DIVERGENCE_RATIO * (error_sum / baseline_rows.len() as f32);
    // Targets without any signal are all zero, and give no scale for the error.
    let max_error = if max_error > 0.0 { max_error } else { f32::MAX };
    let is_valid =
        |history: &Vec<Checkpoint>| history.last().is_none_or(|checkpoint| checkpoint.train_error <= max_error);
    check_models(job, job.schedule.step_count, histories.iter().map(is_valid))
}

/// Returns an error that identifies the first model whose entry in `validity_flags` is false.
fn check_models(job: &TrainJob, step: usize, mut validity_flags: impl Iterator<Item = bool>) -> Result<()> {
    let Some(index) = validity_flags.position(|is_valid| !is_valid) else { return Ok(()) };
    let (_, Hyperparameters { beta, seed, .. }) = job.models[index];
    Err(Error::Diverged { step, model: format!(" (β = {beta}, seed {seed})") })
}
