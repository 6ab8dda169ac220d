//! The selection of λ by cross-validation.

use itertools::Itertools;
use ndarray::Axis;

use crate::{
    assertions::{assert_close, assert_scalar_close},
    definition::{center_means, flatten_points, sum_terms},
    report::{get_matrix, get_strings, has_note},
    simulation::Recording,
    support::{get_number, get_numbers},
};

/// Returns a recording with about as many neurons as points, so that an unregularized fit overfits with few trials.
fn simulate_overfitting_recording(trial_count: usize) -> Recording {
    Recording::simulate_task(44, trial_count, 1)
}

#[test]
fn selected_lambda_is_interior_minimum_of_error_curve() {
    let dpca = simulate_overfitting_recording(3).fit_dpca("noise=none");
    let curve = get_matrix(&dpca, "/lambda_curve");
    let (lambdas, errors) = (curve.column(0).to_vec(), curve.column(1));
    let best_index = errors.iter().copied().position_min_by(f64::total_cmp).unwrap();
    assert_eq!(lambdas[best_index], get_number(&dpca, "/regularisation"));
    assert!(lambdas.len() >= 26 && 0 < best_index && best_index < lambdas.len() - 1);
    assert!(lambdas.array_windows().all(|[lambda, next_lambda]| (next_lambda / lambda - 1.5).abs() < 1e-9));
}

#[test]
fn selected_lambda_has_lower_test_error_than_distant_values() {
    let recording = simulate_overfitting_recording(6);
    let train_recording = recording.select_indices("trial", &[0, 1, 2]);
    let test_means = recording.select_indices("trial", &[3, 4, 5]).average_trials().values;
    let target = flatten_points(&sum_terms(&test_means, &[&[1], &[1, 3]]));
    let compute_test_error = |dpca: &serde_json::Value| {
        let index = get_strings(dpca, "/component_group").iter().position(|group| *group == "stimulus").unwrap();
        let [encoder, decoder] =
            ["/encoder", "/decoder"].map(|pointer| get_matrix(dpca, pointer).select(Axis(0), &[index]));
        (&target - encoder.t().dot(&decoder.dot(&center_means(&test_means)))).pow2().sum()
    };
    let selected_fit = train_recording.fit_dpca("noise=none");
    for multiplier in [0.03, 30.0] {
        let lambda = get_number(&selected_fit, "/regularisation") * multiplier;
        let alternative_fit = train_recording.fit_dpca(&format!("noise=none&lambda={lambda}"));
        assert!(compute_test_error(&selected_fit) < compute_test_error(&alternative_fit), "multiplier={multiplier}");
    }
}

/// Because `μ = (λ‖X‖²)²`, scaling the data by 1.5¹⁶ divides the best λ by 1.5¹⁶, which moves it off the initial grid.
#[test]
fn lambda_grid_extends_for_scaled_data() {
    let (recording, max_scale) = (simulate_overfitting_recording(3), 1.5f64.powi(16));
    let unscaled_fit = recording.fit_dpca("noise=none");
    for scale in [max_scale, 1.0 / max_scale] {
        let scaled_fit = recording.scale_values(scale).fit_dpca("noise=none");
        let expected_lambda = get_number(&unscaled_fit, "/regularisation") / scale;
        assert_scalar_close("λ", get_number(&scaled_fit, "/regularisation"), expected_lambda, 1e-6 * expected_lambda);
        let pointer = "/component_percent";
        assert_close(pointer, &get_numbers(&scaled_fit, pointer), &get_numbers(&unscaled_fit, pointer), 1e-3);
    }
}

#[test]
fn trial_averages_use_default_lambda_and_add_note() {
    let report = simulate_overfitting_recording(3).average_trials().run_analysis("lambda=auto").unwrap();
    assert!(get_number(&report, "/dpca/regularisation") > 0.0);
    assert!(has_note(&report, "cannot be cross-validated"));
}
