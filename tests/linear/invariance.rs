//! Transformations that must not change a fit, and invariants of every fit.

use itertools::Itertools;
use ndarray::{Array2, Axis, s};
use proptest::prelude::*;
use unbraid_api::protocol::ExportKind;
use unbraid_formats::File;

use crate::{
    assertions::{assert_close, assert_same_axes, assert_same_fit},
    definition::center_means,
    report::{get_matrix, get_strings},
    simulation::Recording,
    support::{get_field, get_numbers, parse_report, run_engine, run_link},
};

const BASE_SETTINGS: &str = "lambda=1e-3&noise=none&components=8";

/// Returns a recording in which each neuron has 4 or 5 trials, depending on the decision.
fn simulate_unbalanced_recording() -> Recording {
    Recording::simulate_task(12, 5, 1).with_missing_values(|index| index[4] == 4 && index[0] % 2 == index[2])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fit_is_invariant_to_order_of_neurons_levels_and_axes(
        neuron_order in (8..70usize).prop_flat_map(|neuron_count| Just((0..neuron_count).collect_vec()).prop_shuffle()),
        level_order in Just(vec![0, 1, 2]).prop_shuffle(),
        axis_order in Just(vec!["neuron", "stimulus", "decision", "time", "trial"]).prop_shuffle(),
        seed in 0..1_000_000u32,
    ) {
        let recording = Recording::simulate_task(neuron_order.len(), 3, seed);
        let permuted_recording = recording
            .select_indices("neuron", &neuron_order)
            .select_indices("stimulus", &level_order)
            .permute_axes(&axis_order);
        let (actual, expected) = (permuted_recording.fit_dpca(BASE_SETTINGS), recording.fit_dpca(BASE_SETTINGS));
        let pointer = "/component_percent";
        assert_close(pointer, &get_numbers(&actual, pointer), &get_numbers(&expected, pointer), 1e-6);
        for pointer in ["/encoder", "/decoder"] {
            let expected_axes = get_matrix(&expected, pointer).select(Axis(1), &neuron_order);
            assert_same_axes(pointer, &get_matrix(&actual, pointer), &expected_axes, 1e-6);
        }
    }

    #[test]
    fn fit_is_invariant_to_duplicating_trials_of_one_condition(neuron_count in 8..70usize, seed in 0..1_000_000u32) {
        let recording = Recording::simulate_task(neuron_count, 3, seed);
        let duplicated_recording = recording
            .select_indices("trial", &[0, 1, 2, 0, 1, 2])
            .with_missing_values(|index| index[4] >= 3 && (index[1], index[2]) != (1, 0));
        assert_same_fit(&duplicated_recording.fit_dpca(BASE_SETTINGS), &recording.fit_dpca(BASE_SETTINGS), 1e-6);
    }

    #[test]
    fn cumulative_variance_never_exceeds_pca(
        neuron_count in 3..70usize,
        lambda_exponent in -8..-1,
        noise_model in prop::sample::select(vec!["none", "diagonal", "full"]),
        seed in 0..1_000_000u32,
    ) {
        let settings = format!("lambda=1e{lambda_exponent}&noise={noise_model}");
        let dpca = Recording::simulate_task(neuron_count, 3, seed).fit_dpca(&settings);
        let [dpca_percents, pca_percents] =
            ["/cumulative_percent", "/cumulative_pca_percent"].map(|pointer| get_numbers(&dpca, pointer));
        for (dpca_percent, pca_percent) in dpca_percents.into_iter().zip_eq(pca_percents) {
            prop_assert!(dpca_percent <= pca_percent + 1e-6);
        }
    }
}

#[test]
fn result_is_invariant_to_position_of_trial_axis() {
    let recording = simulate_unbalanced_recording();
    let permuted_recording = recording.permute_axes(&["trial", "neuron", "stimulus", "decision", "time"]);
    let settings = "shuffles=3&splits=3";
    assert_eq!(permuted_recording.fit_dpca(settings), recording.fit_dpca(settings));
}

#[test]
fn exported_decoders_reproduce_plotted_projection() {
    let recording = Recording::simulate_task(12, 4, 1);
    let result = run_engine(&recording.build_link("components=6"), &[recording.to_file()]).unwrap();
    let csv_bytes = result.export_file(ExportKind::DpcaAxes).unwrap();
    let records = csv::Reader::from_reader(csv_bytes.as_slice()).into_records().map(Result::unwrap).collect_vec();
    assert_eq!(records.len(), 12);
    // The decoder columns follow the feature's name, its mean and the 6 encoder columns.
    let decoders =
        Array2::from_shape_fn([6, 12], |(component, neuron)| records[neuron][8 + component].parse().unwrap());
    let plotted_scores = result.dpca.unwrap().view.result.projection.concat().concat();
    assert_close("projection", &plotted_scores, &decoders.dot(&center_means(&recording.average_trials().values)), 1e-9);
}

/// Only one condition has a large response, so the largest projection must carry that condition's label.
#[test]
fn projections_are_labeled_with_their_conditions() {
    let mut recording = Recording::simulate_task(12, 4, 1);
    recording.values.slice_mut(s![.., 2, 0, .., ..]).mapv_inplace(|value| value + 50.0);
    for axis_order in
        [["neuron", "stimulus", "decision", "time", "trial"], ["time", "decision", "trial", "stimulus", "neuron"]]
    {
        let dpca =
            recording.permute_axes(&axis_order).fit_dpca("lambda=1e-3&group=stimulus,decision,stimulus:decision");
        let magnitudes = get_matrix(&dpca, "/projection/0").sum_axis(Axis(1)).abs();
        let peak_condition_index = magnitudes.into_iter().position_max_by(f64::total_cmp).unwrap();
        let level_names = get_strings(&dpca, &format!("/conditions/{peak_condition_index}"));
        let labels = get_strings(&dpca, "/factors").into_iter().zip_eq(level_names).sorted().collect_vec();
        assert_eq!(labels, [("decision", "1"), ("stimulus", "3")]);
    }
}

#[test]
fn restored_archive_reproduces_report() {
    let recording = simulate_unbalanced_recording();
    for settings in ["shuffles=4&splits=3&smooth=1", "method=probabilistic-dpca"] {
        let result = run_engine(&recording.build_link(settings), &[recording.to_file()]).unwrap();
        let archive = File::new("x.unbraid", result.export_file(ExportKind::Archive).unwrap());
        let (original_report, restored_report) = (parse_report(&result), run_link("", &[archive]).unwrap());
        assert_eq!(get_field(&restored_report, "/restored"), true);
        for pointer in ["/link", "/fingerprint", "/dpca", "/models", "/references", "/notes"] {
            assert_eq!(get_field(&restored_report, pointer), get_field(&original_report, pointer), "{pointer}");
        }
    }
}
