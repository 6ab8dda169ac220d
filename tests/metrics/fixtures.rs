//! Three independent factors, and latent matrices that encode them.

use itertools::Itertools;
use ndarray::{Array2, Axis};
use unbraid_analysis::metrics::Evaluator;
use unbraid_api::{factor::Factor, report::Scores};
use unbraid_math::rng::{Rng, RngStream};

pub const FACTOR_COUNT: usize = 3;
pub const FACTOR_NAMES: [&str; FACTOR_COUNT] = ["a", "b", "c"];
const LEVEL_COUNTS: [usize; FACTOR_COUNT] = [4, 3, 2];
const ROW_COUNT: usize = 2_400;

/// Returns factors in which every combination of levels has the same number of rows.
pub fn build_factors() -> Vec<Factor> {
    let build_factor = |index: usize| {
        let (level_count, stride) = (LEVEL_COUNTS[index], LEVEL_COUNTS[..index].iter().product::<usize>());
        let level_names = (0..level_count).map(|level| level.to_string()).collect();
        Factor::new(FACTOR_NAMES[index], level_names, (0..ROW_COUNT).map(|row| Some(row / stride % level_count)))
    };
    (0..FACTOR_COUNT).map(build_factor).collect()
}

/// Returns an evaluator of all rows, in which all `factors` are selected.
pub fn build_evaluator(factors: &[Factor]) -> Evaluator {
    let mut rows = (0..ROW_COUNT).collect_vec();
    Rng::new(RngStream::Split, 0, 0).shuffle(&mut rows);
    Evaluator::new(factors, factors.len(), &rows)
}

pub fn compute_scores(latents: &Array2<f32>) -> Scores {
    build_evaluator(&build_factors()).compute_scores(latents.view(), 0)
}

/// Returns latents that each equal the level index of one factor.
pub fn build_perfect_latents() -> Array2<f32> {
    let factors = build_factors();
    Array2::from_shape_fn([ROW_COUNT, FACTOR_COUNT], |(row, latent)| factors[latent].get_level(row).unwrap() as f32)
}

pub fn build_constant_latents() -> Array2<f32> {
    Array2::from_elem([ROW_COUNT, FACTOR_COUNT], 0.7)
}

/// Returns two copies of the perfect latents.
pub fn build_duplicated_latents() -> Array2<f32> {
    build_perfect_latents().select(Axis(1), &[0, 1, 2, 0, 1, 2])
}

/// Returns noisy latents that each depend on every factor.
pub fn build_mixed_latents() -> Array2<f32> {
    let mut rng = Rng::new(RngStream::Simulation, 0, 0);
    let mixing_matrix = ndarray::array![[1.0, 1.0, -1.0], [1.4, -1.4, 1.4], [-2.2, 2.2, 2.2]];
    build_perfect_latents().dot(&mixing_matrix).mapv(|value| value + 0.5 * rng.sample_normal())
}

/// Returns the entry `key` of `scores.summary`, which must exist and have a value.
#[track_caller]
pub fn get_summary_score(scores: &Scores, key: &str) -> f64 {
    scores.summary[key].unwrap_or_else(|| panic!("expected a value for {key}, but got None"))
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} ± {tolerance}, but got {actual}");
}
