//! Helper functions that the simulations share.

use rand_distr::{Distribution, Poisson};
use unbraid_api::factor::Factor;
use unbraid_math::rng::Rng;

/// Samples a Poisson count. Returns 0 if `mean` is not positive.
pub fn sample_poisson(rng: &mut Rng, mean: f32) -> f32 {
    Poisson::new(mean).map_or(0.0, |distribution| distribution.sample(rng))
}

/// Returns a factor in which every row is labeled. `codes` holds each row's index into `levels`.
pub fn build_factor(name: &str, levels: &[&str], codes: impl IntoIterator<Item = usize>) -> Factor {
    Factor::new(name, levels.iter().map(ToString::to_string).collect(), codes.into_iter().map(Some))
}
