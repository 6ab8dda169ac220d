//! In `units.nwb`, unit `u` fires `u + 1` spikes 0.25 s after each cue, which occurs 1 or 2 s after the trial starts.

use ndarray::{Array2, array};

use crate::helpers::*;

#[test]
fn spike_counts_align_to_trial_start_by_default() {
    let dataset = read_files("span=0,3&bin=1", &[open_fixture("units.nwb")]);
    let counts_by_cue = [[0.0, 1.0, 0.0, 0.0, 2.0, 0.0], [0.0, 0.0, 1.0, 0.0, 0.0, 2.0]];
    let expected_counts = Array2::from_shape_fn([6, 6], |(trial, column)| counts_by_cue[trial % 2][column]);
    assert_eq!(to_dense(&dataset.matrix), expected_counts);
    assert_eq!(dataset.feature_names, ["unit 7", "unit 9"]);
    assert_eq!(get_labels(&dataset, "side"), ["left", "right"].repeat(3));
    assert!(dataset.recording.unwrap().is_simultaneous);
}

#[test]
fn event_times_can_be_relative_to_session_or_trial() {
    let files = [open_fixture("units.nwb")];
    let expected_counts = array![0.0, 1.0, 0.0, 2.0];
    for (event, trial_count) in [("go_cue", 6), ("cue_time", 5)] {
        let dataset = read_files(&format!("event={event}&span=-0.5,0.5&bin=0.5"), &files);
        assert_eq!(to_dense(&dataset.matrix), expected_counts.broadcast([trial_count, 4]).unwrap(), "{event}");
        assert_eq!(dataset.recording.unwrap().bin_times, [-0.25, 0.25]);
    }
    assert_note_contains(&read_files("event=cue_time", &files).notes, "having no cue_time: 1 trial");
}
