//! η², per factor and per level.

use itertools::Itertools;
use ndarray::{Axis, array};
use unbraid_analysis::metrics::eta::{compute_factor_eta2, compute_level_eta2};
use unbraid_api::factor::Factor;

use crate::fixtures::{
    FACTOR_COUNT, FACTOR_NAMES, assert_near, build_constant_latents, build_duplicated_latents, build_perfect_latents,
    compute_scores,
};

#[test]
fn eta2_is_one_for_the_encoded_factor_and_zero_otherwise() {
    for latents in [build_perfect_latents(), build_duplicated_latents()] {
        let scores = compute_scores(&latents);
        for (factor_index, name) in FACTOR_NAMES.into_iter().enumerate() {
            for (latent, &eta2) in (0..latents.ncols()).zip_eq(&scores.eta2[name]) {
                assert_near(eta2, f64::from(latent % FACTOR_COUNT == factor_index), 1e-9);
            }
        }
    }
}

#[test]
fn eta2_of_constant_latents_is_zero() {
    assert_eq!(compute_scores(&build_constant_latents()).eta2.into_values().flatten().collect_vec(), [0.0; 9]);
}

/// The labeled values have a mean of 4 and a sum of squares of 54. The levels' means are 1, 3 and 8.
#[test]
fn eta2_equals_the_ratio_of_sums_of_squares() {
    let levels = ["x", "y", "z"].map(String::from).to_vec();
    let factor = Factor::new("f", levels, [Some(0), Some(0), Some(1), Some(1), Some(2), Some(2), None]);
    let latents = array![0.0, 2.0, 3.0, 3.0, 8.0, 8.0, 99.0].insert_axis(Axis(1));
    assert_near(compute_factor_eta2(latents.view(), &factor)[0], 52.0 / 54.0, 1e-12);
    for (&eta2, signed_square_sum) in compute_level_eta2(latents.view(), &factor).iter().zip_eq([-27.0, -3.0, 48.0]) {
        assert_near(eta2, signed_square_sum / 54.0, 1e-12);
    }
}
