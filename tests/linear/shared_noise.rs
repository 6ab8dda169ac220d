//! The default of `recorded`, which follows from the noise correlations.

use unbraid_api::link::Link;

use crate::{
    report::has_note,
    simulation::Recording,
    support::{get_field, get_string, run_link},
};

fn simulate_task(trial_count: usize, shared_noise_amplitude: f64) -> Recording {
    Recording::simulate_task(30, trial_count, 1).with_signal(
        &["stimulus", "decision", "trial"],
        shared_noise_amplitude,
        9,
    )
}

fn resolve_recording_mode(recording: &Recording, settings: &str) -> String {
    let report = recording.run_analysis(&format!("lambda=1e-3&{settings}")).unwrap();
    Link::parse(get_string(&report, "/link")).get("recorded").unwrap().into()
}

#[test]
fn complete_recording_is_simultaneous_unless_noise_is_shown_to_be_independent() {
    for (trial_count, amplitude, expected) in [(30, 0.0, "separately"), (30, 0.5, "together"), (3, 0.0, "together")] {
        for settings in ["", "smooth=3"] {
            let actual = resolve_recording_mode(&simulate_task(trial_count, amplitude), settings);
            assert_eq!(actual, expected, "{trial_count} trials, amplitude {amplitude}, {settings}");
        }
    }
}

#[test]
fn padded_recording_is_simultaneous_only_if_noise_is_shared() {
    for (amplitude, expected) in [(0.0, "separately"), (1.0, "together")] {
        let recording = simulate_task(8, amplitude).with_missing_values(|index| index[4] >= 5 + index[0] % 4);
        assert_eq!(resolve_recording_mode(&recording, ""), expected, "amplitude {amplitude}");
    }
}

#[test]
fn explicit_setting_overrides_noise_correlations() {
    assert_eq!(resolve_recording_mode(&simulate_task(30, 1.0), "recorded=separately"), "separately");
    assert_eq!(resolve_recording_mode(&simulate_task(30, 0.0), "recorded=together"), "together");
}

#[test]
fn inferred_recording_mode_is_not_reported_as_simultaneous() {
    let recording = simulate_task(3, 0.0);
    let report = recording.run_analysis("lambda=1e-3").unwrap();
    assert!(has_note(
        get_field(&report, "/data"),
        "do not rule out shared noise. Trials with the same index are paired"
    ));
    let methods_text = get_string(&report, "/methods");
    assert!(methods_text.contains("paired by index") && !methods_text.contains("simultaneous"), "{methods_text}");
    let resolved_report = recording.run_analysis("lambda=1e-3&recorded=together").unwrap();
    for pointer in ["/data/notes", "/methods"] {
        assert_eq!(get_field(&resolved_report, pointer), get_field(&report, pointer));
    }
}

#[test]
fn sequentially_recorded_example_is_separate() {
    let report = run_link("data=memory&method=dpca&lambda=1e-5", &[]).unwrap();
    assert!(get_string(&report, "/link").contains("recorded=separately"));
}

/// A permutation of whole rows often leaves a neuron with 2 trials per condition without a test trial.
#[test]
fn neuron_with_few_observed_trials_does_not_prevent_permutations() {
    let recording = simulate_task(12, 1.0)
        .with_missing_values(|index| (index[4] + 5 * index[0] + index[1] * index[0] / 7) % 12 > 1 + index[0]);
    let dpca = recording.fit_dpca("lambda=1e-3&shuffles=20&splits=2");
    assert_eq!(dpca["permutations"], serde_json::json!({"stimulus": 20, "decision": 20}));
}
