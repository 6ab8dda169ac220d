//! The gap between PCA's and dPCA's explained variance on few, noisy neurons, and how much of it is noise.

use itertools::Itertools;
use ndarray::{Array2, Axis};
use serde_json::Value;
use unbraid_analysis::linear::linalg::{Cholesky, compute_eigenpairs};

use crate::{
    assertions::assert_scalar_close,
    cohort::{Cohort, NEUTRAL_COLUMNS},
    definition::{center_means, flatten_points, sum_terms},
    report::{get_array, has_note},
    simulation::Recording,
    support::{get_field, get_number},
};

const COMPONENT_COUNT: usize = 15;
const TRIAL_COUNT: usize = 5;
const AXES: [(&str, usize); 5] =
    [("neuron", 16), ("stimulus", 3), ("decision", 2), ("time", 40), ("trial", TRIAL_COUNT)];
/// The terms of the groups time, stimulus, decision and stimulus:decision.
const GROUP_TERMS: [&[&[usize]]; 4] = [&[&[3]], &[&[1], &[1, 3]], &[&[2], &[2, 3]], &[&[1, 2], &[1, 2, 3]]];

/// Returns a recording with a weak signal, and the same recording without its noise.
fn simulate_recordings(seed: u32) -> [Recording; 2] {
    let noise = Recording::simulate_noise(&AXES, seed);
    [1.0, 0.0].map(|noise_scale| {
        (noise.scale_values(noise_scale).with_signal(&["time"], 0.2, seed + 10))
            .with_signal(&["stimulus", "time"], 0.2, seed + 20)
            .with_signal(&["decision", "time"], 0.2, seed + 30)
    })
}

fn get_final_percent(dpca: &Value, key: &str) -> f64 {
    get_number(dpca, &format!("/{key}/{}", COMPONENT_COUNT - 1))
}

/// Returns `X_φ` and `F D` of each group, by the formulas of Kobak et al. 2016 with a diagonal noise covariance.
fn fit_by_definition(recording: &Recording, lambda: f64) -> Vec<[Array2<f64>; 2]> {
    let means = recording.average_trials().values;
    let x = center_means(&means);
    let noise_variances = flatten_points(&recording.values.var_axis(Axis(4), 0.0)).sum_axis(Axis(1));
    let penalty = Array2::from_diag(&(noise_variances + (lambda * x.pow2().sum()).powi(2)));
    let cholesky = Cholesky::new((x.dot(&x.t()) + penalty).view()).unwrap();
    let mut groups =
        GROUP_TERMS.map(|terms| [flatten_points(&sum_terms(&means, terms)), Array2::zeros([x.nrows(); 2])]);
    let mut components = Vec::new();
    for (group_index, [x_phi, _]) in groups.iter().enumerate() {
        let coefficients = cholesky.solve_rows(x_phi.dot(&x.t()));
        let fitted_values = coefficients.dot(&x);
        let (_, encoders) = compute_eigenpairs(fitted_values.dot(&fitted_values.t()).view());
        for encoder in encoders.axis_chunks_iter(Axis(0), 1) {
            let reconstruction = encoder.t().dot(&encoder.dot(&coefficients));
            components.push(((&x - reconstruction.dot(&x)).pow2().sum(), group_index, reconstruction));
        }
    }
    let top_components =
        components.into_iter().k_smallest_by(COMPONENT_COUNT, |left, right| left.0.total_cmp(&right.0));
    top_components.for_each(|(_, group_index, reconstruction)| groups[group_index][1] += &reconstruction);
    groups.into()
}

/// Returns the authors' cross-validation error at `lambda`, summed over the splits that hold out each trial in turn.
fn compute_test_error(recording: &Recording, lambda: f64) -> f64 {
    let compute_split_error = |test_trial: usize| {
        let train_trials = (0..TRIAL_COUNT).filter(|&trial| trial != test_trial).collect_vec();
        let x_test = center_means(&recording.select_indices("trial", &[test_trial]).average_trials().values);
        let groups = fit_by_definition(&recording.select_indices("trial", &train_trials), lambda);
        let error: f64 =
            groups.iter().map(|[x_phi, reconstruction]| (x_phi - reconstruction.dot(&x_test)).pow2().sum()).sum();
        error / groups.iter().map(|[x_phi, _]| x_phi.pow2().sum()).sum::<f64>()
    };
    (0..TRIAL_COUNT).map(compute_split_error).sum()
}

#[test]
fn default_fit_of_noisy_neurons_follows_published_procedure() {
    let [recording, _] = simulate_recordings(1);
    let dpca = recording.fit_dpca("recorded=separately");
    let (lambda, x) = (get_number(&dpca, "/regularisation"), center_means(&recording.average_trials().values));
    let groups = fit_by_definition(&recording, lambda);
    let residual = groups.iter().fold(x.clone(), |residual, [_, reconstruction]| residual - reconstruction.dot(&x));
    let expected_percent = 100.0 * (1.0 - residual.pow2().sum() / x.pow2().sum());
    assert_scalar_close("explained percent", get_final_percent(&dpca, "cumulative_percent"), expected_percent, 1e-3);

    let selected_error = compute_test_error(&recording, lambda);
    for multiplier in [0.0, 0.3, 3.0] {
        assert!(selected_error < compute_test_error(&recording, multiplier * lambda), "multiplier={multiplier}");
    }
}

#[test]
fn noise_accounts_for_most_of_gap_on_noisy_neurons() {
    for seed in 1..=3 {
        let [recording, noiseless_recording] = simulate_recordings(seed);
        let report = recording.run_analysis("recorded=separately").unwrap();
        let dpca = get_field(&report, "/dpca");
        let true_variance = center_means(&noiseless_recording.average_trials().values).pow2().sum();
        let true_percent = 100.0 * true_variance / get_number(dpca, "/total_variance");
        let [pca_percent, dpca_percent, noise_gap] =
            ["cumulative_pca_percent", "cumulative_percent", "noise_gap_percent"]
                .map(|key| get_final_percent(dpca, key));
        // The standard error of the estimate is about 2 points.
        assert_scalar_close("signal percent", get_number(dpca, "/signal_percent"), true_percent, 6.0);
        assert_scalar_close("noise gap", noise_gap, pca_percent - true_percent, 6.0);
        let percent_difference = pca_percent - dpca_percent;
        assert!(
            percent_difference > 50.0 && noise_gap > 0.7 * percent_difference,
            "seed={seed}: gap {percent_difference}, of which noise {noise_gap}"
        );
        assert!(has_note(
            &report,
            &format!("Of the {percent_difference:.1} points between them, {noise_gap:.1} are noise")
        ));
    }
}

#[test]
fn signal_estimate_includes_noise_that_imputed_mean_repeats() {
    let axes = [("neuron", 200), ("stimulus", 2), ("decision", 2), ("time", 20), ("trial", 4)];
    let noise = Recording::simulate_noise(&axes, 1).with_missing_values(|index| (index[1], index[2]) == (1, 1));
    let signal_percent = get_number(&noise.fit_dpca("lambda=1e-4&noise=diagonal"), "/signal_percent");
    assert!(signal_percent < 5.0, "pure noise has {signal_percent} % signal");
}

/// A donor's deviation is the same in all its cell types, and cancels between the conditions of a paired study.
#[test]
fn signal_estimate_accounts_for_donors_that_conditions_share() {
    let (gene_count, type_count, donors_per_condition) = (20.0, 3.0, 12.0);
    let (sample_variance, pseudobulk_variance) = (0.09, 0.125);
    for (donor_count, is_paired, donor_variance) in [(24, false, 1.0), (12, true, 0.0)] {
        let report = Cohort::new(donor_count, 3, is_paired, 2.0, 1).run_analysis(&NEUTRAL_COLUMNS, "lambda=1e-3");
        let noise_variance =
            get_number(&report, "/dpca/group_variance/arm") - get_number(&report, "/dpca/signal_variance/arm");
        let expected_noise =
            gene_count * (type_count * (donor_variance + sample_variance) + pseudobulk_variance) / donors_per_condition;
        // The standard error is at most 10 %. Independent means would give 0.36 and 3.1 times `expected_noise`.
        assert_scalar_close(
            &format!("noise, is_paired={is_paired}"),
            noise_variance,
            expected_noise,
            0.35 * expected_noise,
        );
    }
}

#[test]
fn trial_averages_have_no_signal_estimate() {
    let report = Recording::simulate_task(12, 3, 1).average_trials().run_analysis("").unwrap();
    assert!(has_note(&report, "Percentages describe the variance of the condition means, not of single trials."));
    assert!(report.pointer("/dpca/signal_percent").is_none() && !has_note(&report, "signal"));
    assert!(get_array(&report, "/dpca/noise_gap_percent").is_empty());
}
