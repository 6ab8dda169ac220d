//! Conditions that were never measured or are held out.

use ndarray::s;

use crate::{
    assertions::{assert_close, assert_same_fit},
    report::{count_true_flags, get_flags, has_note},
    simulation::Recording,
    support::{get_field, get_numbers},
};

const HOLD_OUT_SETTINGS: &str = "hold.stimulus=3&hold.decision=2&from.decision=1";

/// Returns a recording without noise or interaction, so that the lower-order terms determine every condition exactly.
fn simulate_additive_recording() -> Recording {
    let mut recording = Recording::simulate_task(12, 3, 1);
    recording.values.fill(0.0);
    recording.with_signal(&["time"], 1.5, 1).with_signal(&["stimulus", "time"], 1.2, 2).with_signal(
        &["decision", "time"],
        0.8,
        3,
    )
}

#[test]
fn missing_condition_is_imputed_from_lower_order_terms_and_flagged() {
    let (recording, settings) = (simulate_additive_recording(), "lambda=1e-3&noise=none&components=3");
    let expected_fit = recording.fit_dpca(settings);
    let report = recording.with_missing_values(|index| (index[1], index[2]) == (1, 0)).run_analysis(settings).unwrap();
    assert_same_fit(get_field(&report, "/dpca"), &expected_fit, 1e-4);
    assert_eq!(get_flags(&report, "/dpca/filled"), [false, false, true, false, false, false]);
    assert!(has_note(&report, "stimulus=2, decision=1"));
}

#[test]
fn imputed_mean_predicts_held_out_condition() {
    let recording = simulate_additive_recording();
    let report = recording.run_analysis(&format!("lambda=1e-3&{HOLD_OUT_SETTINGS}")).unwrap();
    let means = recording.average_trials().values;
    assert_close("mean", &get_numbers(&report, "/models/0/prediction/dpca/mean"), means.slice(s![.., 2, 1, ..]), 1e-4);
}

#[test]
fn held_out_rows_do_not_affect_fit_or_predictions() {
    let recording = Recording::simulate_task(12, 5, 1);
    let mut modified_recording = recording.clone();
    modified_recording.values.slice_mut(s![.., 2, 1, .., ..]).mapv_inplace(|value| 9.0 - 3.0 * value);
    for settings in ["shuffles=3&splits=3&smooth=1", "noise=full", "method=probabilistic-dpca"] {
        let [original_report, modified_report] = [&recording, &modified_recording]
            .map(|recording| recording.run_analysis(&format!("{settings}&{HOLD_OUT_SETTINGS}")).unwrap());
        assert_eq!(count_true_flags(&original_report, "/dpca/filled"), 1);
        for pointer in ["/dpca", "/references"] {
            assert_eq!(get_field(&modified_report, pointer), get_field(&original_report, pointer), "{pointer}");
        }
        for pointer in ["/models/0/prediction/dpca/mean", "/models/0/prediction/latent-shift/mean"] {
            assert_eq!(get_numbers(&modified_report, pointer), get_numbers(&original_report, pointer), "{pointer}");
        }
    }
}
