//! Spike times from a table, from Kilosort and from NWB give the same counts, or a question about their unit.

use itertools::{Itertools, iproduct};
use ndarray::Array2;
use proptest::{prelude::*, test_runner::RngSeed};
use unbraid_api::import::Role;
use unbraid_data::Dataset;
use unbraid_formats::File;

use crate::{
    helpers::*,
    long_roles::{list_answers, read_previews},
    writers::*,
};

const TRIAL_COUNT: usize = 20;
const UNIT_IDS: [usize; 3] = [2, 10, 31];
const BIN_COUNT: usize = 4;
const LINK: &str = "span=0,1&bin=0.25";
const SAMPLE_RATE: usize = 30_000;

/// A spike, with its time from the start of its trial in milliseconds.
#[derive(Clone, Copy)]
struct Spike {
    unit: usize,
    trial: usize,
    offset: usize,
}

impl Spike {
    /// Returns the session time in units of which a second has `rate`.
    fn get_time(self, rate: f64) -> f64 {
        (get_start_time(self.trial) + self.offset) as f64 * rate / 1000.0
    }
}

/// In milliseconds. The session is long enough that sample numbers exceed the precision of `f32`.
fn get_start_time(trial: usize) -> usize {
    700_100 + 2300 * trial
}

/// Returns the spikes in ascending order. Some are exactly on the edge of a bin.
fn simulate_spikes(seed: u32) -> Vec<Spike> {
    let rng = &mut create_rng(seed);
    let slots = iproduct!(0..TRIAL_COUNT, (0..1000).step_by(5), 0..UNIT_IDS.len());
    slots.filter(|_| rng.sample_uniform() < 0.05).map(|(trial, offset, unit)| Spike { unit, trial, offset }).collect()
}

fn count_spikes(spikes: &[Spike]) -> Array2<f32> {
    let mut counts = Array2::zeros([TRIAL_COUNT, UNIT_IDS.len() * BIN_COUNT]);
    spikes.iter().for_each(|spike| counts[[spike.trial, spike.unit * BIN_COUNT + spike.offset / 250]] += 1.0);
    counts
}

fn get_side(trial: usize) -> &'static str {
    ["left", "right"][trial % 2]
}

fn write_spike_table(header: &str, spikes: &[Spike], format_spike: impl Fn(Spike) -> String) -> File {
    make_text_file("spikes.csv", &format!("{header}\n{}\n", spikes.iter().copied().map(format_spike).join("\n")))
}

fn write_session_spikes(spikes: &[Spike], rate: f64) -> File {
    write_spike_table("unit,time", spikes, |spike| format!("{},{}", UNIT_IDS[spike.unit], spike.get_time(rate)))
}

/// No name shows which columns are times, and the cue is listed before the start.
fn write_trial_table(rate: f64) -> File {
    let format_line = |trial: usize| {
        let [start, cue, end] = [0, 250, 1000].map(|offset| Spike { unit: 0, trial, offset }.get_time(rate));
        format!("{},{cue},{},{start},{end},{}\n", trial + 1, get_side(trial), 10 * (trial % 4))
    };
    make_text_file("trials.csv", &format!("nr,cue,side,fix,juice,tone\n{}", (0..TRIAL_COUNT).map(format_line).join("")))
}

fn write_npy(name: &str, shape: &str, values: impl IntoIterator<Item = usize>) -> File {
    let header = format!("{:117}\n", format!("{{'descr': '<u8', 'fortran_order': False, 'shape': ({shape})}}"));
    let mut bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    bytes.extend(values.into_iter().flat_map(|value| (value as u64).to_le_bytes()));
    File::new(name, bytes)
}

/// Returns the spike times, the clusters, the parameters and the trials.
fn write_kilosort(spikes: &[Spike]) -> Vec<File> {
    let samples = spikes.iter().map(|spike| spike.get_time(SAMPLE_RATE as f64).round() as usize);
    vec![
        write_npy("spike_times.npy", &format!("{}, 1", spikes.len()), samples),
        write_npy("spike_clusters.npy", &format!("{},", spikes.len()), spikes.iter().map(|spike| UNIT_IDS[spike.unit])),
        make_text_file("params.py", "dat_path = 'a=1.bin'\n# sample_rate = 1\nsample_rate = 30000.\n"),
        write_trial_table(1.0),
    ]
}

fn write_nwb(spikes: &[Spike], spike_rate: f64, trial_rate: f64) -> [File; 1] {
    // NWB has no tolerance at the edges of the bins, so the trials start slightly early.
    let get_bounds =
        |trial| [0, 1000].map(|offset| Spike { unit: 0, trial, offset }.get_time(trial_rate) - 1e-6 * trial_rate);
    let list_times =
        |unit| spikes.iter().filter(|spike| spike.unit == unit).map(|spike| spike.get_time(spike_rate)).collect();
    let session = Session {
        trials: (0..TRIAL_COUNT).map(get_bounds).collect(),
        conditions: (0..TRIAL_COUNT).map(get_side).collect(),
        spike_trains: (0..UNIT_IDS.len()).map(list_times).collect(),
        ..Session::default()
    };
    session.write_nwb()
}

/// Returns small inputs for the tests of corruption: two tables, and the output of Kilosort.
pub fn make_spike_file_sets() -> [Vec<File>; 3] {
    let spikes = simulate_spikes(1).into_iter().step_by(6).collect_vec();
    let relative_spikes = write_spike_table("unit,trial,time", &simulate_spikes(1)[..150], |spike| {
        format!("{},{},0.{:03}", spike.unit, spike.trial + 1, spike.offset)
    });
    let tables = [write_session_spikes(&spikes, 1.0), write_trial_table(1.0)];
    [tables.into(), vec![relative_spikes], write_kilosort(&spikes)]
}

#[track_caller]
fn assert_spike_counts(link: &str, files: &[File], spikes: &[Spike]) -> Dataset {
    let dataset = read_files(&format!("{LINK}&{link}"), files);
    assert_eq!(to_dense(&dataset.matrix), count_spikes(spikes), "{link}");
    dataset
}

#[test]
fn events_are_found_by_their_values() {
    let spikes = simulate_spikes(1);
    let files = [write_session_spikes(&spikes, 1.0), write_trial_table(1.0)];
    let dataset = assert_spike_counts("", &files, &spikes);
    assert_eq!(dataset.feature_names, ["unit 2", "unit 10", "unit 31"]);
    assert_eq!(dataset.columns.iter().map(|column| &column.name).collect_vec(), ["side", "tone"]);
    assert_eq!(dataset.read_options.to_link().get("event"), Some("fix"));
    assert_eq!(dataset.read_options.available_values[0].1, ["cue", "fix", "juice"]);
    assert_eq!(to_dense(&read_files("event=cue&span=-0.25,0.75&bin=0.25", &files).matrix), count_spikes(&spikes));
    let previews = read_previews("", &files);
    let roles = previews.iter().flat_map(|preview| &preview.columns).map(|column| column.role.unwrap()).collect_vec();
    assert_eq!(roles[..5], [Role::Feature, Role::Time, Role::Identifier, Role::Time, Role::Label]);
}

#[test]
fn spike_table_is_recognized_with_other_names_and_columns() {
    let spikes = simulate_spikes(2);
    let get_time = |spike: Spike| spike.get_time(1.0);
    let mut spikes_by_unit = spikes.clone();
    spikes_by_unit.sort_by_key(|spike| spike.unit);
    for spike_file in [
        write_spike_table("when,who", &spikes, |spike| format!("{},{}", get_time(spike), spike.unit)),
        write_spike_table("id,ts", &spikes_by_unit, |spike| format!("sig00{},{}", spike.unit, get_time(spike))),
        write_spike_table("trial,cluster_id,spike_time,amplitude,channel", &spikes, |spike| {
            format!("{},{},{},{},{}", spike.trial, spike.unit, get_time(spike), spike.offset * 7 % 311, spike.unit / 2)
        }),
    ] {
        assert_spike_counts("", &[spike_file, write_trial_table(1.0)], &spikes);
    }
}

#[test]
fn other_columns_of_a_spike_table_are_not_trials() {
    type FormatSpike = fn(Spike) -> String;
    let spikes = simulate_spikes(10);
    let cases: [(&str, FormatSpike); 5] = [
        ("unit,code", |spike| format!("{},{}", spike.unit, spike.trial % 3)),
        ("unit,firing_rate", |spike| format!("{0},{0}.5", spike.unit)),
        ("probe,cluster", |spike| format!("{},{}", spike.unit / 2, spike.unit % 2)),
        ("nid,channel", |spike| format!("{},{}", spike.unit, spike.unit / 2)),
        ("su,amplitude", |spike| format!("{},0.{}", spike.unit, spike.offset * 7 % 311)),
    ];
    for (names, format_fields) in cases {
        let spike_file = write_spike_table(&format!("t,{names}"), &spikes, |spike| {
            format!("{},{}", spike.get_time(1.0), format_fields(spike))
        });
        assert_spike_counts("", &[spike_file, write_trial_table(1.0)], &spikes);
    }
}

#[test]
fn last_event_does_not_end_the_trial() {
    let spikes = simulate_spikes(11);
    let lines = (0..TRIAL_COUNT).map(|trial| {
        let [cue, go] = [0, 400].map(|offset| Spike { unit: 0, trial, offset }.get_time(1.0));
        format!("{cue},{go},{}\n", get_side(trial))
    });
    let trial_file = make_text_file("trials.csv", &format!("cue,go,side\n{}", lines.collect::<String>()));
    assert_spike_counts("", &[write_session_spikes(&spikes, 1.0), trial_file], &spikes);
}

#[test]
fn reaction_time_is_not_the_session_time_of_unsorted_trials() {
    let spikes = simulate_spikes(12);
    let lines = (0..TRIAL_COUNT).rev().map(|trial| {
        format!("{},0.{},{}\n", get_start_time(trial) as f64 / 1e3, 300 + trial * 7 % 20, get_side(trial))
    });
    let trial_file = make_text_file("trials.csv", &format!("cue,reaction_time,side\n{}", lines.collect::<String>()));
    let dataset = read_files(LINK, &[write_session_spikes(&spikes, 1.0), trial_file]);
    assert_eq!(dataset.compute_value_sum(), spikes.len() as f64);
}

#[test]
fn times_within_trials_take_labels_from_either_table() {
    let spikes = simulate_spikes(3);
    let format_spike = |spike: Spike| format!("{},{},0.{:03}", UNIT_IDS[spike.unit], spike.trial + 1, spike.offset);
    let labeled_file = write_spike_table("unit,trial,t,side", &spikes, |spike| {
        format!("{},{}", format_spike(spike), get_side(spike.trial))
    });
    let files = [write_spike_table("unit,trial,t", &spikes, format_spike), write_trial_table(1.0)];
    for files in [&files[..], &[labeled_file]] {
        let dataset = read_files("bin=0.25", files);
        assert_eq!(to_dense(&dataset.matrix), count_spikes(&spikes));
        assert_eq!(get_labels(&dataset, "side"), ["left", "right"].repeat(TRIAL_COUNT / 2));
    }
    assert_eq!(to_dense(&read_files("event=cue&span=-0.25,0.75&bin=0.25", &files).matrix), count_spikes(&spikes));
}

#[test]
fn missing_trial_table_is_named() {
    let spikes = simulate_spikes(4);
    assert_error_contains(try_read_files("", &[write_session_spikes(&spikes, 1.0)]), "need a table of trials");
    assert_error_contains(try_read_files("", &write_kilosort(&spikes)[..3]), "need a table of trials");
}

#[test]
fn first_answer_corrects_the_unit_of_time() {
    let spikes = simulate_spikes(5);
    for [spike_rate, trial_rate] in [[1e3, 1.0], [3e4, 1.0], [2e4, 1.0], [1.0, 1e3], [1e3, 1e3], [3e4, 1e3], [3e4, 3e4]]
    {
        let tables = [write_session_spikes(&spikes, spike_rate), write_trial_table(trial_rate)];
        for files in [&tables[..], &write_nwb(&spikes, spike_rate, trial_rate)] {
            let answers = list_answers(LINK, files, "milliseconds or samples");
            assert_eq!(answers[0], format!("clock={spike_rate}"), "trials at {trial_rate} Hz");
            assert_spike_counts(&answers[0], files, &spikes);
        }
    }
}

#[test]
fn milliseconds_within_trials_raise_a_question() {
    let spikes = simulate_spikes(6);
    let format_spike = |spike: Spike| format!("{},{},{}", spike.unit, spike.trial + 1, spike.offset);
    let files = [write_spike_table("neuron,trial,time", &spikes, format_spike), write_trial_table(1e3)];
    assert_eq!(list_answers(LINK, &files, "milliseconds"), ["clock=1000", "clock=1"]);
    assert_eq!(
        to_dense(&read_files("clock=1000&event=cue&span=-0.25,0.75&bin=0.25", &files).matrix),
        count_spikes(&spikes)
    );
}

#[test]
fn spikes_outside_every_bin_are_refused() {
    let spikes = simulate_spikes(7);
    let shifted_spikes =
        write_spike_table("unit,time", &spikes, |spike| format!("{},{}", spike.unit, spike.get_time(1.0) + 500.0));
    assert_error_contains(try_read_files("", &[shifted_spikes, write_trial_table(1.0)]), "outside the trials");
    let onsets = (0..TRIAL_COUNT).map(|trial| format!("{},a\n", get_start_time(trial) as f64 / 1e3)).join("");
    let files = [write_session_spikes(&spikes, 1.0), make_text_file("events.csv", &format!("onset,kind\n{onsets}"))];
    assert_error_contains(try_read_files("span=1.2,1.8", &files), "No trial has a spike");
}

#[test]
fn kilosort_clusters_marked_as_noise_are_left_out() {
    let mut files = write_kilosort(&simulate_spikes(8));
    files.push(make_text_file("cluster_KSLabel.tsv", "cluster_id\tKSLabel\n2\tnoise\n10\tgood\n31\tmua\n"));
    files.push(make_text_file("cluster_group.tsv", "cluster_id\tgroup\n2\tgood\n10\tnoise\n"));
    let dataset = read_files(LINK, &files);
    assert_eq!(dataset.feature_names, ["unit 2", "unit 31"]);
    assert_note_contains(&dataset.notes, "marked as noise: 1 cluster (10)");
}

#[test]
fn kilosort_needs_a_sampling_rate_and_trials_that_fit() {
    let spikes = simulate_spikes(9);
    let mut files = write_kilosort(&spikes);
    files[1].name = "spike_templates.npy".into();
    for trial_rate in [1e3, 3e4] {
        files[3] = write_trial_table(trial_rate);
        assert_eq!(list_answers(LINK, &files, "milliseconds or samples"), ["clock=30000"]);
        assert_spike_counts("clock=30000", &files, &spikes);
    }
    files.remove(2);
    assert_eq!(list_answers(LINK, &files, "params.py")[0], "clock=30000");
    files[1] = write_npy("spike_clusters.npy", "2,", [0, 1]);
    assert_error_contains(try_read_files(LINK, &files), "has 2 entries");
}

/// A scan of the intervals for each trial, or of the spikes for each overlapping trial, takes minutes at this size.
#[test]
fn nwb_with_an_interval_for_each_trial_is_not_quadratic() {
    let start_times = (0..30_000).map(|trial| 2.0 * f64::from(trial)).collect_vec();
    let session = Session {
        trials: start_times.iter().map(|&start| [start, 60_000.0]).collect(),
        conditions: vec!["a"; start_times.len()],
        spike_trains: vec![start_times.iter().flat_map(|start| [start + 0.25, start + 0.5]).collect()],
        observed_intervals: vec![start_times.iter().map(|&start| [start, start + 1.0]).collect()],
        ..Session::default()
    };
    assert_eq!(read_files("span=0,1&bin=1", &session.write_nwb()).compute_value_sum(), 60_000.0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn every_source_gives_the_same_counts(
        seed: u32,
        parameters in r"(offset = 0\r?\n)?sample_rate ?= ?(30000\.?|3e4|30_000|np\.float64\(30000\.0\))( # Hz)?\r?\n",
    ) {
        let spikes = simulate_spikes(seed);
        let mut kilosort_files = write_kilosort(&spikes);
        kilosort_files[2] = make_text_file("params.py", &parameters);
        assert_spike_counts("", &kilosort_files, &spikes);
        assert_spike_counts("", &[write_session_spikes(&spikes, 1.0), write_trial_table(1.0)], &spikes);
        assert_spike_counts("", &write_nwb(&spikes, 1.0, 1.0), &spikes);
    }
}
