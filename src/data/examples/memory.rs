//! Spike counts in a working-memory task with 6 stimuli × 2 decisions × time, from sequentially recorded neurons.

use itertools::Itertools;
use ndarray::{Array1, Array3, aview1, s};
use unbraid_core::Result;
use unbraid_math::rng::Rng;

use super::simulation::{build_factor, sample_poisson};
use crate::dataset::Dataset;

const NEURON_COUNT: usize = 120;
const BIN_COUNT: usize = 45;
const SIGNAL_COUNT: usize = 7;
const STIMULI: [&str; 6] = ["10 Hz", "14 Hz", "18 Hz", "24 Hz", "30 Hz", "34 Hz"];
const CONDITION_COUNT: usize = 2 * STIMULI.len();
const MIN_TRIAL_COUNT: usize = 6;
const MAX_TRIAL_COUNT: usize = 16;
/// The correlation between the axes of any two signals. PCA mixes correlated axes of similar variance.
const AXIS_CORRELATION: f32 = 0.25;

/// Returns the population signals of `condition` at `time` in seconds. The stimulus is at 0 s, and the decision
/// follows after 3 s. The first three signals do not depend on `condition`.
fn compute_signals(condition: usize, time: f32) -> [f32; SIGNAL_COUNT] {
    let (stimulus, decision) = ((condition / 2) as f32 / 2.5 - 1.0, 2.0 * (condition % 2) as f32 - 1.0);
    let compute_pulse = |center: f32, half_width: f32| (1.0 - ((time - center) / half_width).powi(2)).max(0.0).powi(2);
    let ramp = (time / 3.0).clamp(0.0, 1.0);
    [
        1.4 * compute_pulse(0.4, 0.5),
        1.1 * ramp,
        1.3 * compute_pulse(3.4, 0.6),
        1.9 * stimulus * compute_pulse(0.5, 0.6),
        1.1 * stimulus * compute_pulse(2.0, 1.7),
        1.1 * decision * compute_pulse(3.6, 0.9),
        1.5 * stimulus * decision * compute_pulse(3.3, 0.7),
    ]
}

pub fn simulate_dataset(rng: &mut Rng) -> Result<Dataset> {
    let bin_times = (0..BIN_COUNT).map(|bin| (bin as f64 - 5.0) / 10.0).collect_vec();
    let mut counts = Array3::from_elem([CONDITION_COUNT * MAX_TRIAL_COUNT, NEURON_COUNT, BIN_COUNT], f32::NAN);
    for neuron in 0..NEURON_COUNT {
        let baseline_rate = 14.0 * (1.0 + rng.sample_uniform());
        let shared_weight = AXIS_CORRELATION.sqrt() * rng.sample_normal();
        let mixing_weights = Array1::from_shape_fn(SIGNAL_COUNT, |_| {
            5.0 * (shared_weight + (1.0 - AXIS_CORRELATION).sqrt() * rng.sample_normal())
        });
        for condition in 0..CONDITION_COUNT {
            let rates = bin_times
                .iter()
                .map(|&time| baseline_rate + mixing_weights.dot(&aview1(&compute_signals(condition, time as f32))))
                .collect_vec();
            let trial_count = MIN_TRIAL_COUNT + rng.sample_index(MAX_TRIAL_COUNT - MIN_TRIAL_COUNT + 1);
            for trial in (condition * MAX_TRIAL_COUNT..).take(trial_count) {
                for (count, &rate) in counts.slice_mut(s![trial, neuron, ..]).iter_mut().zip(&rates) {
                    *count = sample_poisson(rng, rate);
                }
            }
        }
    }
    let conditions = (0..CONDITION_COUNT * MAX_TRIAL_COUNT).map(|trial| trial / MAX_TRIAL_COUNT);
    Dataset::from_recording(counts.view(), vec![], bin_times, |dataset| {
        dataset.columns = vec![
            build_factor("stimulus", &STIMULI, conditions.clone().map(|condition| condition / 2)),
            build_factor("decision", &["lower", "higher"], conditions.map(|condition| condition % 2)),
        ];
    })
}
