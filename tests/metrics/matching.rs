//! The latent matching score.

use itertools::Itertools;
use ndarray::{Array2, array, s};
use unbraid_analysis::metrics::matching::compute_level_information;
use unbraid_api::factor::Factor;

use crate::fixtures::{
    assert_near, build_constant_latents, build_evaluator, build_factors, build_perfect_latents, compute_scores,
    get_summary_score,
};

/// The factors have 4, 3 and 2 levels, and the last factor counts once.
const INDICATOR_COUNT: usize = 8;

/// Returns one latent for each level, which is 1 in the rows of that level and 0 in the others.
fn build_indicator_latents() -> Array2<f32> {
    let (factors, row_count) = (build_factors(), build_perfect_latents().nrows());
    let levels = factors.iter().flat_map(|factor| (0..factor.levels.len()).map(move |level| (factor, level)));
    let levels = levels.take(INDICATOR_COUNT).collect_vec();
    Array2::from_shape_fn([row_count, INDICATOR_COUNT], |(row, latent)| {
        let (factor, level) = levels[latent];
        f32::from(factor.get_level(row) == Some(level))
    })
}

fn compute_matching(latents: &Array2<f32>) -> f64 {
    get_summary_score(&compute_scores(latents), "matching")
}

#[test]
fn score_is_one_with_a_latent_for_each_level_and_zero_for_constant_latents() {
    assert_near(compute_matching(&build_indicator_latents()), 1.0, 1e-9);
    assert_near(compute_matching(&build_constant_latents()), 0.0, 1e-9);
}

/// Each of the three latents determines all levels of one factor, but is assigned to only one.
#[test]
fn latent_is_assigned_to_one_level() {
    assert_near(compute_matching(&build_perfect_latents()), 3.0 / INDICATOR_COUNT as f64, 1e-9);
}

#[test]
fn inactive_latents_are_ignored() {
    let (evaluator, latents) = (build_evaluator(&build_factors()), build_indicator_latents());
    let compute_score =
        |kl: &[f64]| get_summary_score(&evaluator.compute_model_scores(latents.view(), kl, 0), "matching");
    assert_near(compute_score(&[1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 1.0]), 5.0 / INDICATOR_COUNT as f64, 1e-9);
    assert_eq!(compute_score(&[0.0; INDICATOR_COUNT]), 0.0);
    let shuffled_scores = evaluator.compute_shuffled_scores(latents.view(), &[0.0; INDICATOR_COUNT], 0);
    assert_eq!(get_summary_score(&shuffled_scores, "matching"), 0.0);
}

/// The lower bin has two rows of `a` and one of `b`, and the upper bin has one of `b`.
#[test]
fn level_information_ignores_unlabeled_rows_and_is_zero_for_an_unused_level() {
    let level_names = ["a", "b", "unused"].map(String::from).into();
    let factor = Factor::new("factor", level_names, [Some(0), Some(0), Some(1), Some(1), None]);
    let information = compute_level_information(array![[0.0], [0.0], [0.0], [1.0], [1.0]].view(), &factor);
    let expected_information = 1.0 - 0.75 * (3.0_f64.log2() - 2.0 / 3.0);
    information.slice(s![..2, 0]).for_each(|&value| assert_near(value, expected_information, 1e-12));
    assert_eq!(information[[2, 0]], 0.0);
}
