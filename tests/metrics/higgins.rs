//! The Higgins score and the table of per-latent precisions.

use itertools::Itertools;
use ndarray::{Array2, Axis, concatenate};
use unbraid_math::rng::{Rng, RngStream};

use crate::fixtures::{
    FACTOR_COUNT, FACTOR_NAMES, assert_near, build_constant_latents, build_duplicated_latents, build_evaluator,
    build_factors, build_perfect_latents, compute_scores, get_summary_score,
};

/// A latent's vote is zero only for the factor that it encodes, so it cannot distinguish the other two factors.
#[test]
fn precision_is_high_only_for_the_encoded_factor() {
    for latents in [build_perfect_latents(), build_duplicated_latents()] {
        let scores = compute_scores(&latents);
        assert_near(get_summary_score(&scores, "higgins"), 1.0, 0.001);
        for (factor_index, name) in FACTOR_NAMES.into_iter().enumerate() {
            for (latent, &precision) in (0..latents.ncols()).zip_eq(&scores.table[name]) {
                let is_precision_expected =
                    if latent % FACTOR_COUNT == factor_index { precision > 0.99 } else { precision < 0.56 };
                assert!(is_precision_expected, "latent {latent} has precision {precision} for factor {name}");
            }
        }
    }
}

#[test]
fn constant_latents_score_at_chance_level() {
    let scores = compute_scores(&build_constant_latents());
    assert_near(get_summary_score(&scores, "higgins"), 1.0 / 3.0, 1e-9);
    let precisions = scores.table.into_values().flatten().collect_vec();
    assert_eq!(precisions.len(), 9);
    assert!(precisions.iter().all(|&precision| precision <= 1.0 / 3.0 + 1e-9), "precisions are {precisions:?}");
}

#[test]
fn shuffled_rows_score_at_chance_level() {
    let scores = build_evaluator(&build_factors()).compute_shuffled_scores(build_perfect_latents().view(), &[], 0);
    assert_near(get_summary_score(&scores, "higgins"), 1.0 / 3.0, 0.06);
}

/// With many latents, the classifier's Hessian is sampled. Constant latents add inputs but keep the optimum.
#[test]
fn score_is_unchanged_by_additional_constant_latents() {
    // The noise keeps the score between chance and 1, where it is sensitive to the classifier's weights.
    let mut rng = Rng::new(RngStream::Simulation, 0, 0);
    let latents = build_perfect_latents().mapv(|value| value + rng.sample_normal());
    let padded_latents = concatenate![Axis(1), latents, Array2::zeros([latents.nrows(), 6])];
    let [expected_score, score] =
        [latents, padded_latents].map(|latents| get_summary_score(&compute_scores(&latents), "higgins"));
    assert!((0.4..0.99).contains(&expected_score), "the score {expected_score} is at a bound");
    assert_near(score, expected_score, 0.002);
}
