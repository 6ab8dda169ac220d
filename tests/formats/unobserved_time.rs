//! Time that an NWB file does not cover never counts as silence. Every unit fires at `SPIKE_RATE` whenever it is
//! recorded.

use itertools::Itertools;
use ndarray::Axis;
use unbraid_data::Dataset;

use crate::{helpers::*, support, writers::*};

const SPIKE_RATE: f64 = 100.0;
const UNIT_COUNT: usize = 6;
const TRIAL_COUNT: usize = 40;

/// Returns trials that start every 2 s, alternate between the conditions a and b, and last `durations`.
pub fn make_trials(durations: [f64; 2]) -> Vec<Interval> {
    (0..TRIAL_COUNT).map(|trial| [2.0 * trial as f64, 2.0 * trial as f64 + durations[trial % 2]]).collect()
}

pub fn simulate_session(trials: Vec<Interval>, recorded_intervals: &[Interval]) -> Session {
    let rng = &mut create_rng(1);
    let spike_trains = (0..UNIT_COUNT).map(|_| sample_spike_times(rng, SPIKE_RATE, recorded_intervals)).collect();
    Session { trials, conditions: ["a", "b"].repeat(TRIAL_COUNT / 2), spike_trains, ..Session::default() }
}

/// Reads `session`, and checks the number of trials, the centers of the first and the last bin, and that every bin of
/// every trial has spikes, of which 30 are expected.
#[track_caller]
fn assert_coverage(link: &str, session: &Session, trial_count: usize, bin_times: [f64; 2]) -> Dataset {
    let dataset = read_files(link, &session.write_nwb());
    let recording = dataset.recording.as_ref().unwrap();
    assert_eq!(dataset.matrix.row_count(), trial_count);
    assert_eq!([recording.bin_times[0], *recording.bin_times.last().unwrap()], bin_times);
    let counts = to_dense(&dataset.matrix).into_shape_with_order([trial_count, UNIT_COUNT, recording.bin_count()]);
    assert!(counts.unwrap().sum_axis(Axis(1)).iter().all(|&count| count > 0.0));
    dataset
}

#[test]
fn bins_after_stop_time_are_removed_if_spikes_end_there() {
    for (durations, last_time) in [([1.0, 1.9], 0.975), ([0.3, 2.0], 0.275), ([1.52, 1.52], 1.475)] {
        let session = simulate_session(make_trials(durations), &make_trials(durations));
        let dataset = assert_coverage("", &session, TRIAL_COUNT, [0.025, last_time]);
        assert_note_contains(&dataset.notes, "not observed");
        assert!(dataset.recording.unwrap().is_simultaneous);
    }
}

#[test]
fn continuous_recording_keeps_bins_after_stop_time() {
    let session = simulate_session(make_trials([1.0, 1.9]), &[[-5.0, 85.0]]);
    assert!(assert_coverage("span=-1,2", &session, TRIAL_COUNT, [-0.975, 1.975]).unmasked_sha.is_none());
}

#[test]
fn interrupted_recording_keeps_bins_after_stop_time() {
    let mut trials = make_trials([1.0, 1.0]);
    trials[TRIAL_COUNT / 2..].as_flattened_mut().iter_mut().for_each(|time| *time += 10_000.0);
    let session = simulate_session(trials, &[[-5.0, 45.0], [10_035.0, 10_085.0]]);
    assert_coverage("", &session, TRIAL_COUNT, [0.025, 1.975]);
}

#[test]
fn margins_around_distant_trials_are_observed() {
    let trials = (0..TRIAL_COUNT).map(|trial| [60.0 * trial as f64, 60.0 * trial as f64 + 1.0]).collect_vec();
    let recorded_intervals = trials.iter().map(|[start, stop]| [start - 0.425, stop + 0.425]).collect_vec();
    assert_coverage("span=-0.5,1.5", &simulate_session(trials, &recorded_intervals), TRIAL_COUNT, [-0.375, 1.375]);
}

#[test]
fn low_rate_between_trials_is_observed() {
    let mut session = simulate_session(make_trials([1.0, 1.0]), &make_trials([1.0, 1.0]));
    session.spike_trains[0].extend(sample_spike_times(&mut create_rng(2), 0.3 * SPIKE_RATE, &[[0.0, 80.0]]));
    assert!(read_files("", &session.write_nwb()).unmasked_sha.is_none());
}

#[test]
fn margins_around_trials_are_observed() {
    let trials = make_trials([0.5, 1.0]);
    let recorded_intervals = trials.iter().map(|[start, stop]| [start - 0.225, stop + 0.225]).collect_vec();
    assert_coverage("span=-0.5,1.5", &simulate_session(trials, &recorded_intervals), TRIAL_COUNT, [-0.175, 0.675]);
}

#[test]
fn few_short_trials_are_removed_instead_of_bins() {
    let mut trials = make_trials([1.5, 1.5]);
    trials[3][1] = trials[3][0] + 0.2;
    trials[8][1] = trials[8][0] + 0.4;
    let dataset = assert_coverage("", &simulate_session(trials.clone(), &trials), TRIAL_COUNT - 2, [0.025, 1.475]);
    assert_eq!(dataset.row_names[2..4], ["trial 3", "trial 5"]);
    assert_note_contains(&dataset.notes, "2 trials of all units");
}

#[test]
fn bins_outside_observation_intervals_are_removed() {
    let intervals = make_trials([2.0, 1.0]);
    let session = Session {
        observed_intervals: vec![intervals.clone(); UNIT_COUNT],
        ..simulate_session(make_trials([2.0, 2.0]), &intervals)
    };
    assert_coverage("", &session, TRIAL_COUNT, [0.025, 0.975]);
}

#[test]
fn unit_is_missing_in_trials_that_it_was_partly_observed_in() {
    let mut session = simulate_session(make_trials([2.0, 2.0]), &[[0.0, 80.0]]);
    session.observed_intervals = vec![vec![[0.0, 80.0]]; UNIT_COUNT];
    session.observed_intervals[0] = make_trials([2.0, 1.0]);
    let recording = assert_coverage("", &session, TRIAL_COUNT, [0.025, 1.975]).recording.unwrap();
    assert!(recording.trial_mask.indexed_iter().all(|((trial, unit), &flag)| flag == (unit > 0 || trial % 2 == 0)));

    session.observed_intervals[0] = vec![[0.0, 4.5], [5.0, 80.0]];
    assert!(assert_coverage("", &session, TRIAL_COUNT - 1, [0.025, 1.975]).recording.unwrap().is_simultaneous);
}

#[test]
fn trials_that_overlap_invalid_times_are_removed() {
    let session = simulate_session(make_trials([2.0, 2.0]), &[[0.0, 21.0], [41.0, 60.3], [60.4, 80.0]]);
    let session = Session { invalid_times: vec![[60.3, 60.4], [21.0, 41.0]], ..session };
    assert_coverage("", &session, TRIAL_COUNT - 12, [0.025, 1.975]);
}

#[test]
fn trials_after_last_spike_are_removed() {
    let trials = make_trials([1.5, 1.5]);
    assert_coverage("", &simulate_session(trials.clone(), &[[0.0, 21.0]]), 10, [0.025, 1.975]);
    let session = simulate_session(trials.clone(), &[&trials[..30], &[[60.0, 60.2]]].concat());
    assert_coverage("", &session, 30, [0.025, 1.475]);
}

#[test]
fn silent_last_trial_of_tuned_units_is_observed() {
    let trials = make_trials([2.0, 2.0]);
    let session = simulate_session(trials.clone(), &trials.into_iter().step_by(2).collect_vec());
    assert_eq!(read_files("", &session.write_nwb()).matrix.row_count(), TRIAL_COUNT);
}

#[test]
fn reader_rejects_span_without_observed_bins() {
    let files = simulate_session(make_trials([1.0, 1.0]), &make_trials([1.0, 1.0])).write_nwb();
    assert_error_contains(try_read_files("span=1.2,1.8", &files), "No time bin was observed");
}

#[test]
fn window_counts_bins_from_start_of_span() {
    let files = simulate_session(make_trials([1.0, 1.0]), &make_trials([1.0, 1.0])).write_nwb();
    let run_window = |window| support::run_link(&format!("span=-0.5,1.5&bin=0.25&window={window}"), &files);
    assert_eq!(support::get_numbers(&run_window("3,7").unwrap(), "/dpca/time"), [0.375, 0.625, 0.875]);
    assert_error_contains(run_window("0,1"), "observed bins, which are 2 to 5");
}
