//! Probabilistic PCA and probabilistic dPCA.

use std::f64::consts::TAU;

use ndarray::{Array2, arr1, s};
use proptest::prelude::*;
use unbraid_analysis::linear::{
    Pca, ProbabilisticPca,
    linalg::{compute_eigenpairs, orthonormalize_rows},
};

use crate::{
    assertions::{assert_close, assert_same_axes, assert_scalar_close},
    definition::center_means,
    pca::{ExactPca, compute_exact_pca, preprocess_matrix, simulate_sparse_matrix},
    report::{get_matrix, get_strings},
    simulation::{Recording, sample_normal_matrix},
    support::{get_numbers, run_link},
};

const METHOD_SETTING: &str = "method=probabilistic-dpca";

#[track_caller]
fn assert_non_decreasing(objective_history: &[f64]) {
    assert!(objective_history.len() > 1);
    for &[previous_value, next_value] in objective_history.array_windows() {
        assert!(
            next_value >= previous_value - 1e-9 * previous_value.abs(),
            "the objective decreased from {previous_value} to {next_value}"
        );
    }
}

/// Tipping and Bishop 1999: σ² is the mean of the discarded eigenvalues, and `W` is the axes times `√(λ − σ²)`.
#[test]
fn probabilistic_pca_converges_to_closed_form_solution() {
    for (feature_count, latent_count) in [(20, 3), (200, 5)] {
        let values = simulate_sparse_matrix(400, feature_count);
        let model =
            ProbabilisticPca::fit(&Pca::fit(&preprocess_matrix(&values), 50).unwrap(), latent_count, 1).unwrap();
        let ExactPca { variances, axes, .. } = compute_exact_pca(&values);
        let top_variances = variances.slice(s![..latent_count]);
        let noise_variance = variances.slice(s![latent_count..]).mean().unwrap();
        assert_scalar_close("σ²", model.noise_variance, noise_variance, 1e-5 * noise_variance);
        let expected_weights =
            Array2::from_diag(&(&top_variances - noise_variance).sqrt()).dot(&axes.slice(s![..latent_count, ..]));
        assert_same_axes("W", &model.projection.to_features.mapv(f64::from), &expected_weights, 2e-3);
        let log_determinant = top_variances.ln().sum() + (feature_count - latent_count) as f64 * noise_variance.ln();
        let max_log_likelihood = -0.5 * (feature_count as f64 * (TAU.ln() + 1.0) + log_determinant);
        assert_scalar_close("log-likelihood", *model.objective_history.last().unwrap(), max_log_likelihood, 1e-4);
        assert_close("KL", &model.kl_per_latent, &(0.5 * (&top_variances / noise_variance).ln()), 1e-3);
        assert_non_decreasing(&model.objective_history);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn probabilistic_dpca_objective_never_decreases(
        neuron_count in 3..70usize, component_count in 1..16, seed in 0..1_000_000u32,
    ) {
        let settings = format!("{METHOD_SETTING}&components={component_count}");
        let dpca = Recording::simulate_task(neuron_count, 3, seed).fit_dpca(&settings);
        assert_non_decreasing(&get_numbers(&dpca, "/objective"));
        let axes = get_matrix(&dpca, "/encoder");
        assert_close("Gram matrix", &axes.dot(&axes.t()), &Array2::eye(axes.nrows()), 1e-6);
    }
}

/// With one axis for every contrast, each axis has exactly zero variance in the other groups.
#[test]
fn probabilistic_dpca_of_cells_has_finite_objective() {
    let report = run_link(&format!("data=immune&{METHOD_SETTING}"), &[]).unwrap();
    assert_non_decreasing(&get_numbers(&report, "/dpca/objective"));
}

#[test]
fn probabilistic_dpca_recovers_simulated_orthogonal_axes() {
    let true_axes = orthonormalize_rows(sample_normal_matrix(3, 30, 1).view());
    let mut recording = Recording::simulate_noise(&[("neuron", 30), ("a", 3), ("b", 2), ("time", 30), ("trial", 4)], 2);
    for (index, value) in recording.values.indexed_iter_mut() {
        let (a_contrast, b_contrast, time) =
            (index[1] as f64 - 1.0, 2.0 * index[2] as f64 - 1.0, index[3] as f64 / 5.0);
        let latents = arr1(&[9.0 * time.sin(), 7.0 * a_contrast, 6.0 * b_contrast * time.cos()]);
        *value += true_axes.column(index[0]).dot(&latents);
    }
    let dpca = recording.fit_dpca(&format!("{METHOD_SETTING}&components=3"));
    assert_eq!(get_strings(&dpca, "/component_group"), ["time", "a", "b"]);
    assert_same_axes("axis", &get_matrix(&dpca, "/encoder"), &true_axes, 0.04);
}

#[test]
fn probabilistic_dpca_with_one_group_spans_pca_subspace() {
    let recording = Recording::simulate_task(20, 3, 1).select_indices("decision", &[0]);
    let dpca = recording.fit_dpca(&format!("{METHOD_SETTING}&components=3&group=stimulus,time,stimulus:time"));
    let x = center_means(&recording.average_trials().values);
    let (_, eigenvectors) = compute_eigenpairs(x.dot(&x.t()).view());
    let (encoders, principal_axes) = (get_matrix(&dpca, "/encoder"), eigenvectors.slice(s![..3, ..]));
    assert_close("projector", &encoders.t().dot(&encoders), &principal_axes.t().dot(&principal_axes), 1e-3);
}
