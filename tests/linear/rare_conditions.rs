//! Levels and combinations of levels with so few trials that the noise of their means would dominate the fit.

use itertools::Itertools;
use serde_json::{Value, json};
use unbraid_api::link::Link;

use crate::{
    assertions::assert_same_fit,
    report::{count_true_flags, get_array, get_flags, get_keys, has_note},
    simulation::{Recording, build_cell_table, sample_normal_matrix},
    support::{get_data_path, get_field, get_number, get_string, open_file, run_link},
};

const EXCLUSION_NOTE: &str = "Left out of dPCA";

/// Returns a recording with `trial_counts`, by stimulus and decision.
fn simulate_recording(trial_counts: &[[usize; 2]]) -> Recording {
    let max_trial_count = *trial_counts.as_flattened().iter().max().unwrap();
    let axes =
        [("neuron", 20), ("stimulus", trial_counts.len()), ("decision", 2), ("time", 8), ("trial", max_trial_count)];
    Recording::simulate_noise(&axes, 1)
        .with_signal(&["stimulus", "time"], 0.3, 2)
        .with_signal(&["decision", "time"], 0.3, 3)
        .with_missing_values(|index| index[4] >= trial_counts[index[1]][index[2]])
}

fn run_dpca(trial_counts: &[[usize; 2]], settings: &str) -> Value {
    simulate_recording(trial_counts).run_analysis(&format!("lambda=1e-3&{settings}")).unwrap()
}

fn get_min_level_trials(report: &Value) -> Option<usize> {
    Link::parse(get_string(report, "/link")).get("min-level-trials").map(|value| value.parse().unwrap())
}

#[test]
fn default_fit_equals_fit_without_rare_level() {
    let trial_counts = [[40, 40], [40, 40], [1, 1], [40, 40]];
    let report = run_dpca(&trial_counts, "");
    let expected_report = run_dpca(&trial_counts, "keep.stimulus=1&keep.stimulus=2&keep.stimulus=4");
    assert_same_fit(get_field(&report, "/dpca"), get_field(&expected_report, "/dpca"), 1e-9);
    assert_eq!(get_field(&report, "/data/factors"), get_field(&expected_report, "/data/factors"));
    assert!(has_note(&report, "Left out of dPCA and its scores: stimulus=3 (2 trials)."));
    assert_eq!(get_min_level_trials(&report), Some(5));
}

#[test]
fn resolved_link_reproduces_fit() {
    let recording = simulate_recording(&[[12, 12], [12, 12], [2, 0]]);
    let report = recording.run_analysis("").unwrap();
    assert_eq!(get_min_level_trials(&report), Some(3));
    let repeated_report = run_link(get_string(&report, "/link"), &[recording.to_file()]).unwrap();
    assert_eq!(get_field(&repeated_report, "/fingerprint"), get_field(&report, "/fingerprint"));
}

#[test]
fn rare_levels_are_excluded_even_if_they_are_the_majority() {
    let report = run_dpca(&[[30, 30], [2, 1], [0, 3], [30, 30], [1, 1], [4, 4]], "");
    assert_eq!(get_keys(&report, "/data/factors/stimulus"), ["1", "4"]);
    assert_eq!(count_true_flags(&report, "/dpca/filled"), 0);
}

#[test]
fn small_and_deliberately_unbalanced_designs_stay_complete() {
    for trial_counts in
        [[[1, 1], [1, 1], [1, 1]], [[2, 2], [2, 2], [2, 2]], [[2, 3], [4, 2], [6, 8]], [[100, 100], [100, 100], [5, 5]]]
    {
        let report = run_dpca(&trial_counts, "");
        assert_eq!(get_flags(&report, "/dpca/filled"), [false; 6], "{trial_counts:?}");
        assert_eq!(get_min_level_trials(&report), Some(0), "{trial_counts:?}");
        assert!(!has_note(&report, EXCLUSION_NOTE), "{trial_counts:?}");
    }
}

#[test]
fn rare_combination_is_imputed_like_missing_combination() {
    let report = run_dpca(&[[40, 40], [40, 2], [40, 40]], "");
    let expected_report = run_dpca(&[[40, 40], [40, 0], [40, 40]], "");
    assert_same_fit(get_field(&report, "/dpca"), get_field(&expected_report, "/dpca"), 1e-9);
    assert_eq!(get_flags(&report, "/dpca/filled"), [false, false, false, true, false, false]);
    assert!(has_note(&report, "stimulus=2 with decision=2 (2 trials)"));
}

/// In the first design only the error trials separate stimulus from decision. In the second, imputation would reduce the
/// variance from 1/4 to 1/60 + 1/60 + 1/15, which does not halve the standard error.
#[test]
fn rare_combination_is_included_unless_imputation_is_much_less_noisy() {
    for trial_counts in [[[60, 2], [3, 60]], [[60, 4], [15, 60]]] {
        let report = run_dpca(&trial_counts, "");
        assert_eq!(count_true_flags(&report, "/dpca/filled"), 0, "{trial_counts:?}");
        assert!(!has_note(&report, EXCLUSION_NOTE), "{trial_counts:?}");
    }
}

#[test]
fn rare_level_is_included_if_it_is_the_only_contrast() {
    let report = run_dpca(&[[40, 40], [1, 1]], "factor=stimulus");
    assert_eq!(get_field(&report, "/data/factors/stimulus"), &json!({"1": 80, "2": 2}));
}

#[test]
fn rare_level_of_single_factor_is_listed_once() {
    let report = run_dpca(&[[20, 20], [20, 20], [1, 1]], "factor=stimulus");
    assert!(has_note(&report, "scores: stimulus=3 (2 trials). "));
}

#[test]
fn explicit_value_and_engine_1_link_override_default() {
    let trial_counts = [[40, 40], [40, 40], [10, 10], [1, 1]];
    for (settings, expected_level_count) in
        [("", 3), ("min-level-trials=0", 4), ("engine=1", 4), ("min-level-trials=11", 2)]
    {
        let report = run_dpca(&trial_counts, settings);
        assert_eq!(get_array(&report, "/dpca/conditions").len(), 2 * expected_level_count, "{settings}");
    }
    let error = simulate_recording(&trial_counts).run_analysis("min-level-trials=41").unwrap_err();
    assert!(error.to_string().contains("every condition has fewer trials"), "{error}");
}

#[test]
fn separately_recorded_neurons_count_their_own_trials() {
    // The third stimulus has 20 rows for each decision, and each neuron was recorded in one of them.
    let recording =
        simulate_recording(&[[20, 20]; 3]).with_missing_values(|index| index[1] == 2 && index[4] != index[0]);
    let report = recording.run_analysis("min-trials=2").unwrap();
    assert_eq!(get_keys(&report, "/data/factors/stimulus"), ["1", "2"]);
    assert_eq!(get_number(&report, "/data/features"), 20.0);
}

#[test]
fn held_out_combination_of_rare_level_is_predicted() {
    let report = run_dpca(&[[40, 40], [40, 40], [2, 9]], "hold.stimulus=3&hold.decision=2&from.decision=1");
    assert_eq!(get_array(&report, "/models/0/prediction/dpca/mean").len(), 20 * 8);
    assert!(!has_note(&report, EXCLUSION_NOTE));
}

#[test]
fn only_dpca_excludes_rare_cell_types() {
    let get_labels = |cell: usize| vec![if cell < 2 { "rare" } else { ["B", "T"][cell % 2] }.to_string()];
    let files = [build_cell_table(&sample_normal_matrix(102, 12, 1), &["cell_type"], get_labels)];
    for (settings, expected_levels) in [
        ("method=dpca", &["B", "T"][..]),
        ("method=probabilistic-dpca", &["B", "T"]),
        ("method=pca", &["B", "T", "rare"]),
        ("method=pca&min-level-trials=5", &["B", "T", "rare"]),
        ("method=beta-vae&steps=1&min-level-trials=5", &["B", "T", "rare"]),
    ] {
        let report = run_link(settings, &files).unwrap();
        assert_eq!(get_keys(&report, "/data/factors/cell_type"), expected_levels, "{settings}");
        assert_eq!(get_min_level_trials(&report).is_some(), settings.contains("dpca"), "{settings}");
        assert_eq!(get_array(&report, "/models/0/latent").len(), 102, "{settings}");
    }
}

#[test]
fn change_of_design_resets_resolved_value() {
    for key in ["factor", "keep.stimulus", "subset", "axis", "event"] {
        let mut link = Link::parse("method=dpca&min-level-trials=0");
        link.edit_setting(key, &["1".into()]);
        assert_eq!(link.get("min-level-trials"), None, "{key}");
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn alm_fit_excludes_level_with_two_trials() {
    let files = [open_file(get_data_path("data/formats/nwb/alm_66units.nwb"))];
    let [default_report, complete_report] = ["", "min-level-trials=0"].map(|link| run_link(link, &files).unwrap());
    assert!(has_note(&default_report, "response=no response (2 trials)"));
    let condition_text = get_array(&default_report, "/dpca/conditions").iter().join("");
    assert!(condition_text.contains("incorrect") && !condition_text.contains("no response"), "{condition_text}");
    let [default_percent, complete_percent] =
        [&default_report, &complete_report].map(|report| get_number(report, "/dpca/signal_percent"));
    assert!(default_percent > complete_percent, "signal: {default_percent} % and {complete_percent} %");
}
