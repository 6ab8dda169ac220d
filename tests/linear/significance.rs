//! The permutation test of decoding accuracy.

use std::assert_matches;

use itertools::Itertools;
use serde_json::Value;
use unbraid_api::link::Link;
use unbraid_core::Error;

use crate::{
    assertions::assert_close,
    reference::{build_reference_link, read_reference},
    report::{count_true_flags, get_array, get_flags, get_keys, has_note},
    simulation::Recording,
    support::{get_data_path, get_field, get_number, get_numbers, run_link},
};

const TEST_SETTINGS: &str = "shuffles=100&splits=5";

/// Returns a recording with a stimulus effect in bins 12 to 23, and no decision effect.
fn simulate_stimulus_effect() -> Recording {
    let axes = [("neuron", 15), ("stimulus", 3), ("decision", 2), ("time", 24), ("trial", 8)];
    let mut recording = Recording::simulate_noise(&axes, 1);
    for (index, value) in recording.values.indexed_iter_mut().filter(|(index, _)| index[3] >= 12) {
        *value += (index[1] as f64 - 1.0) * (index[0] as f64 - 7.0) / 4.0;
    }
    recording
}

#[track_caller]
fn assert_only_stimulus_effect_is_significant(dpca: &Value) {
    assert_eq!(get_keys(dpca, "/significant"), ["decision", "stimulus", "stimulus:decision"]);
    assert_eq!(get_flags(dpca, "/significant/stimulus/0"), [[false; 12], [true; 12]].concat());
    assert_eq!(count_true_flags(dpca, "/significant"), 12);
}

#[test]
fn simulated_effect_is_significant_only_in_its_factor_and_bins() {
    for noise_model in ["diagonal", "full"] {
        let dpca = simulate_stimulus_effect().fit_dpca(&format!("noise={noise_model}&{TEST_SETTINGS}"));
        assert_only_stimulus_effect_is_significant(&dpca);
    }
}

#[test]
fn nan_padding_is_excluded_from_test() {
    let ragged_recording =
        simulate_stimulus_effect().with_missing_values(|index| index[4] >= 4 + (index[0] + index[1] + index[2]) % 5);
    let padded_recording = ragged_recording
        .select_indices("trial", &[0, 1, 2, 3, 4, 5, 6, 7, 0, 0])
        .with_missing_values(|index| index[4] >= 8);
    let dpca = padded_recording.fit_dpca(TEST_SETTINGS);
    assert_only_stimulus_effect_is_significant(&dpca);
    assert_eq!(dpca, ragged_recording.fit_dpca(TEST_SETTINGS));
}

#[test]
fn effect_of_second_factor_is_detected() {
    let recording = simulate_stimulus_effect().permute_axes(&["neuron", "decision", "stimulus", "time", "trial"]);
    let dpca = recording.fit_dpca(TEST_SETTINGS);
    assert_eq!(count_true_flags(&dpca, "/significant/stimulus/0"), 12);
    assert_eq!(count_true_flags(&dpca, "/significant"), 12);
}

#[test]
fn significance_test_does_not_change_fit() {
    let [untested_fit, tested_fit] =
        ["shuffles=0", "shuffles=3&splits=3"].map(|settings| simulate_stimulus_effect().fit_dpca(settings));
    assert_eq!(get_number(&tested_fit, "/shuffles"), 3.0);
    for pointer in ["/regularisation", "/encoder", "/decoder", "/component_percent", "/projection", "/signal_variance"]
    {
        assert_eq!(get_field(&tested_fit, pointer), get_field(&untested_fit, pointer), "{pointer}");
    }
}

#[test]
fn component_without_time_axis_has_one_accuracy_and_p_value() {
    let dpca = simulate_stimulus_effect().select_indices("time", &[20]).fit_dpca("shuffles=99&splits=10");
    assert_matches!(get_numbers(&dpca, "/accuracy/stimulus/0")[..], [accuracy] if accuracy > 0.9);
    assert_eq!(get_numbers(&dpca, "/p_value/stimulus/0"), [0.01]);
    assert_eq!(get_flags(&dpca, "/significant/stimulus/0"), [true]);
}

#[test]
fn nothing_is_significant_with_fewer_than_19_shuffles() {
    for (shuffle_count, expected_bin_count) in [(3, 0), (18, 0), (19, 12)] {
        let report = simulate_stimulus_effect().run_analysis(&format!("shuffles={shuffle_count}&splits=5")).unwrap();
        assert_eq!(count_true_flags(&report, "/dpca/significant/stimulus/0"), expected_bin_count, "{shuffle_count}");
        assert_eq!(get_number(&report, "/dpca/min_p_value/stimulus"), 1.0 / f64::from(shuffle_count + 1));
        assert_eq!(has_note(&report, "requires at least 19"), expected_bin_count == 0, "{shuffle_count}");
    }
}

#[test]
fn two_trials_per_level_cannot_be_significant() {
    let recording = Recording::simulate_noise(&[("neuron", 10), ("stimulus", 2), ("trial", 2)], 1);
    let report = recording.with_signal(&["stimulus"], 10.0, 2).run_analysis(TEST_SETTINGS).unwrap();
    assert_eq!(get_number(&report, "/dpca/permutations/stimulus"), 2.0);
    assert_close("p", &get_numbers(&report, "/dpca/p_value/stimulus"), &[1.0 / 3.0], 1e-9);
    assert!(has_note(&report, "the trials allow only 3 distinct assignments of stimulus"));
}

#[test]
fn run_length_scales_to_period() {
    let axes = [("neuron", 15), ("stimulus", 2), ("time", 40), ("trial", 10)];
    let mut recording = Recording::simulate_noise(&axes, 1);
    for (index, value) in recording.values.indexed_iter_mut().filter(|(index, _)| (12..18).contains(&index[2])) {
        *value += index[1] as f64 * (index[0] as f64 - 7.0) / 2.0;
    }
    let dpca = recording.fit_dpca("cut=10,20&shuffles=100&splits=10");
    let flags = get_flags(&dpca, "/significant/stimulus (bins 10–19)/0");
    assert_eq!(flags.iter().positions(|&flag| flag).collect_vec(), (12..18).collect_vec());
    for group in ["stimulus (bins 0–9)", "stimulus (bins 20–39)"] {
        assert_eq!(count_true_flags(&dpca, &format!("/significant/{group}")), 0, "{group}");
    }
}

#[test]
fn constant_bins_do_not_mask_effect() {
    let mut recording = simulate_stimulus_effect();
    recording.values.indexed_iter_mut().filter(|(index, _)| index[3] < 12).for_each(|(_, value)| *value = 3.3);
    assert_only_stimulus_effect_is_significant(&recording.fit_dpca(TEST_SETTINGS));
}

#[test]
fn neuron_with_too_few_trials_is_reported_with_valid_fixes() {
    for (trial_count, settings, expected_text, expected_fix_count) in [
        (1, "lambda=1e-3&shuffles=2&splits=2", "neuron 5 has 1 trial for stimulus=3, decision=1", 2),
        (1, "lambda=auto", "neuron 5 has 1 trial for stimulus=3, decision=1", 2),
        (0, "lambda=1e-3", "neuron 5 has 0 trials for stimulus=3, decision=1", 1),
        (0, "lambda=auto&shuffles=2&splits=2", "neuron 5 has 0 trials for stimulus=3, decision=1", 1),
    ] {
        let recording = Recording::simulate_task(8, 4, 1)
            .with_missing_values(|index| (index[0], index[1], index[2]) == (4, 2, 0) && index[4] >= trial_count);
        let Err(Error::Fixable { message, fixes }) = recording.run_analysis(settings) else {
            panic!("{settings}: expected Error::Fixable")
        };
        assert!(message.contains(expected_text) && message.contains("rates.npy"), "{message}");
        assert_eq!(fixes.len(), expected_fix_count, "{settings}");
        for fix in fixes {
            let mut link = Link::parse(&recording.build_link(settings));
            link.apply_fix(&fix);
            run_link(&link.to_string(), &[recording.to_file()]).unwrap();
        }
    }
}

#[test]
fn single_trial_condition_is_reported_and_excluded_from_test() {
    let recording =
        simulate_stimulus_effect().with_missing_values(|index| (index[1], index[2]) == (2, 0) && index[4] > 0);
    let report = recording.run_analysis(TEST_SETTINGS).unwrap();
    assert!(has_note(&report, "a single trial, (stimulus=3, decision=1)"), "{}", get_field(&report, "/notes"));
    assert_eq!(count_true_flags(&report, "/dpca/significant/stimulus/0"), 12);
}

#[test]
fn significance_test_rejects_trial_averages() {
    let error = simulate_stimulus_effect().average_trials().run_analysis("shuffles=10").unwrap_err();
    assert_matches!(error, Error::Fixable { message, .. } if message.contains("repeated trials"));
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn monkey_it_decodes_objects_only_after_stimulus_onset() {
    let (reference, input_file) = read_reference(&get_data_path("reference/dpca/monkey-it.json"));
    // The reference splits each neuron's trials independently, although the rows of this file share noise.
    let link = build_reference_link(&reference) + "&recorded=separately&shuffles=19&splits=100";
    let report = run_link(&link, &[input_file]).unwrap();
    let dpca = get_field(&report, "/dpca");
    for group in get_keys(&reference, "/first_component_accuracy") {
        let expected_accuracy = get_numbers(&reference, &format!("/first_component_accuracy/{group}"));
        assert_close(group, &get_numbers(dpca, &format!("/accuracy/{group}/0")), &expected_accuracy, 0.06);
    }
    let onset_bin = get_numbers(dpca, "/time").partition_point(|&time| time < 0.0);
    assert!(onset_bin > 0);
    let baseline_flags = get_array(dpca, "/significant/object")
        .iter()
        .map(|mask| get_flags(mask, "")[..onset_bin].to_vec())
        .collect_vec();
    assert_eq!(baseline_flags, vec![vec![false; onset_bin]; 3]);
    assert!(count_true_flags(dpca, "/significant/object/0") >= 15);
}
