//! Disentanglement, completeness and informativeness.

use ndarray::Array2;

use crate::fixtures::{
    assert_near, build_constant_latents, build_duplicated_latents, build_mixed_latents, build_perfect_latents,
    compute_scores, get_summary_score,
};

fn compute_dci(latents: &Array2<f32>) -> [f64; 3] {
    let scores = compute_scores(latents);
    ["dci", "completeness", "informativeness"].map(|key| get_summary_score(&scores, key))
}

#[test]
fn perfect_latents_maximize_all_three_scores() {
    compute_dci(&build_perfect_latents()).into_iter().for_each(|score| assert_near(score, 1.0, 1e-9));
}

#[test]
fn constant_latents_score_at_chance_level() {
    let [disentanglement, completeness, informativeness] = compute_dci(&build_constant_latents());
    assert_eq!([disentanglement, completeness], [0.0; 2]);
    assert_near(informativeness, (1.0 / 4.0 + 1.0 / 3.0 + 1.0 / 2.0) / 3.0, 0.04);
}

/// Each latent encodes one factor, but each factor's importance is divided equally between two of the six latents.
#[test]
fn duplicated_latents_are_disentangled_but_not_complete() {
    let [disentanglement, completeness, informativeness] = compute_dci(&build_duplicated_latents());
    assert_near(disentanglement, 1.0, 1e-9);
    assert_near(completeness, 1.0 - 2f64.ln() / 6f64.ln(), 1e-9);
    assert_near(informativeness, 1.0, 1e-9);
}

#[test]
fn mixed_latents_are_informative_but_not_disentangled() {
    let [disentanglement, _, informativeness] = compute_dci(&build_mixed_latents());
    assert!(disentanglement < 0.2, "disentanglement is {disentanglement}");
    assert!(informativeness > 0.7, "informativeness is {informativeness}");
}
