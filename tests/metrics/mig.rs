//! The mutual information gap.

use ndarray::Array2;

use crate::fixtures::{
    assert_near, build_constant_latents, build_duplicated_latents, build_mixed_latents, build_perfect_latents,
    compute_scores, get_summary_score,
};

fn compute_mig(latents: &Array2<f32>) -> f64 {
    get_summary_score(&compute_scores(latents), "mig")
}

#[test]
fn gap_of_perfect_latents_is_one() {
    assert_near(compute_mig(&build_perfect_latents()), 1.0, 1e-9);
}

#[test]
fn gap_is_zero_if_two_latents_have_equal_mutual_information() {
    assert_near(compute_mig(&build_constant_latents()), 0.0, 1e-9);
    assert_near(compute_mig(&build_duplicated_latents()), 0.0, 1e-9);
    assert_near(compute_mig(&build_mixed_latents()), 0.0, 0.05);
}
