//! A table of trials × neurons is a recording.

use super::*;

#[test]
fn trials_by_neurons_are_a_recording_in_both_orientations() {
    let counts = simulate_counts(24, 6, 1);
    for (trial_prefix, neuron_prefix) in [("trial", "unit_"), ("Trial ", "cell"), ("T", "V1_neuron")] {
        let table = Table::new(&counts, make_names(trial_prefix, 24), make_names(neuron_prefix, 6))
            .insert_column(0, "ORI", |trial| 45 * (trial % 4))
            .insert_column(usize::MAX, "licks", |trial| trial * trial % 7);
        for files in table.to_files() {
            let dataset = read_files("", &files);
            assert!(dataset.recording.as_ref().unwrap().bin_times.is_empty() && to_dense(&dataset.matrix) == counts);
            assert_eq!((&dataset.row_names, get_labels(&dataset, "ORI")[3]), (&table.cell_names, "135"));
        }
    }
}

#[test]
fn trial_column_makes_numbered_columns_neurons() {
    let counts = simulate_counts(24, 6, 1);
    for (trial_name, neuron_prefix) in [("trial", "cell_"), ("TrialNo", "ch"), ("trial_idx", "n"), ("trial #", "")] {
        let table = Table::new(&counts, make_names("", 24), make_names(neuron_prefix, 6))
            .insert_column(0, trial_name, |trial| 3 * trial / 2)
            .insert_column(1, "cue", |trial| ["tone", "light"][trial % 2]);
        let dataset = try_read_csv(&table.format_text(b',', false)).unwrap();
        assert!(dataset.recording.is_some() && to_dense(&dataset.matrix) == counts, "{trial_name}");
    }
}

#[test]
fn coded_condition_makes_unnamed_rows_trials() {
    let counts = simulate_counts(24, 6, 1);
    let table = Table::new(&counts, make_names("", 24), make_names("cell", 6));
    let dataset = try_read_csv(&table.insert_column(0, "angle", |trial| 45 * (trial % 4)).format_text(b',', false));
    assert!(dataset.is_ok_and(|dataset| dataset.recording.is_some() && to_dense(&dataset.matrix) == counts));
}

#[test]
fn cells_named_neuron_and_clinical_trials_are_not_recordings() {
    let counts = simulate_counts(24, 20, 1);
    let table = Table::new(&counts, make_names("neuron_", 24), split_names(MOUSE_GENES));
    for files in table.insert_column(0, "trial", |cell| ["NCT01", "NCT02"][cell % 2]).to_files() {
        let dataset = read_files("", &files);
        assert!(dataset.recording.is_none() && to_dense(&dataset.matrix) == counts);
        assert!(read_files("features=neurons", &files).recording.is_some());
    }
}

#[test]
fn time_column_of_repeated_trials_is_the_time_axis() {
    let files = [make_text_file("table.csv", &format_binned_trial_csv())];
    let dataset = read_files("", &files);
    assert_eq!(dataset.recording.as_ref().unwrap().bin_times, [0.0, 50.0, 100.0]);
    assert_eq!(get_labels(&dataset, "side"), ["left", "left", "right", "right"]);
    assert_eq!(to_dense(&dataset.matrix).row(2).to_vec(), [20.0, 21.0, 22.0, 120.0, 121.0, 122.0]);
    assert_eq!(read_files("role.time_ms=label", &files).row_names.len(), 12);
    assert!(read_files("features=genes", &files).recording.is_none());
}
