//! The quantities that depend on the training step, which counts from 1. A regularized network (the `paper` preset)
//! has neither the linear warmup nor the learning rate decay, and an additive one has no warmup.
//! `wgsl/batch.wgsl` has the same formulas.

use unbraid_core::training::Schedule;

use super::architecture::Architecture;

/// The linear warmup lasts one fifth of the steps, up to this limit.
const MAX_LINEAR_STEP_COUNT: usize = 600;
/// The final fraction of the steps, over which the learning rate decays to zero.
const DECAY_FRACTION: f32 = 0.3;

/// Returns the factor of β and γ. For an additive decoder it rises with the ramp, so that the programs form before the
/// penalties remove the redundant ones.
pub fn compute_penalty_scale(architecture: Architecture, schedule: Schedule, step: usize) -> f32 {
    if architecture.is_additive { compute_ramp(schedule, step) } else { 1.0 }
}

/// Returns the factor of the capacity, which rises linearly from 0 to 1 over `ramp_fraction` of the steps.
pub fn compute_ramp(Schedule { ramp_fraction, step_count, .. }: Schedule, step: usize) -> f32 {
    (step as f32 / (ramp_fraction * step_count as f32)).min(1.0)
}

/// Returns the first step at which the capacity has its final value.
pub fn find_ramp_end(schedule: Schedule) -> usize {
    (1..schedule.step_count).find(|&step| compute_ramp(schedule, step) >= 1.0).unwrap_or(schedule.step_count)
}

/// Returns the length of the warmup that skips the LeakyReLUs. A network that is nonlinear from the start often
/// converges to a local optimum in which a latent has a different meaning in each cluster. A linear one cannot.
pub fn count_linear_steps(architecture: Architecture, schedule: Schedule) -> usize {
    if architecture.is_regularized || architecture.is_additive {
        0
    } else {
        MAX_LINEAR_STEP_COUNT.min(schedule.step_count / 5)
    }
}

/// Returns the learning rate of `step`. The decay averages the noise of the last batches out of the weights.
pub fn compute_learning_rate(architecture: Architecture, schedule: Schedule, step: usize) -> f32 {
    schedule.learning_rate * compute_decay(architecture, schedule, step)
}

pub fn get_decay_fraction(architecture: Architecture) -> f32 {
    if architecture.is_regularized { 0.0 } else { DECAY_FRACTION }
}

/// It is 0 after the last step, which only a timing reaches.
fn compute_decay(architecture: Architecture, schedule: Schedule, step: usize) -> f32 {
    let remaining_fraction = 1.0 - (step - 1) as f32 / schedule.step_count as f32;
    (remaining_fraction / get_decay_fraction(architecture).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0)
}

/// Returns the number of final steps whose learning rate is reduced by more than a rounding error.
pub fn count_decay_steps(architecture: Architecture, schedule: Schedule) -> usize {
    let is_reduced = |&step: &usize| compute_decay(architecture, schedule, step) < 1.0 - 1e-6;
    (1..=schedule.step_count).rev().take_while(is_reduced).count()
}

/// Returns the number of steps between checkpoints: short enough for a live plot, but with at most 1,000 checkpoints.
pub fn compute_checkpoint_interval(Schedule { step_count, .. }: Schedule) -> usize {
    step_count.div_ceil(60).min(50).max(step_count.div_ceil(1000))
}
