//! MATLAB struct arrays and cell arrays with one matrix for each trial.

use itertools::Itertools;
use ndarray::{Array2, Array3, ArrayD, Axis, s};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use unbraid_data::Dataset;

use crate::{
    helpers::*,
    mat_writer::{MatValue, write_mat},
    writers::{create_rng, sample_poisson},
};

const NEURON_COUNT: usize = 5;

fn compute_spike(trial: usize, neuron: usize, bin: usize) -> f32 {
    f32::from((trial + 2 * neuron + bin).is_multiple_of(3))
}

/// Returns counts of shape [neuron, bin] for each of `bin_counts`. The neurons differ in rate, and respond smoothly.
fn simulate_trials(bin_counts: &[usize]) -> Vec<Array2<f32>> {
    let rng = &mut create_rng(1);
    let compute_mean = |neuron: usize, bin: usize| [6.0, 2.0, 9.0, 4.0, 3.0][neuron] * (1.5 + (bin as f32 / 3.0).sin());
    let simulate_trial = |&bin_count| {
        Array2::from_shape_fn([NEURON_COUNT, bin_count], |(neuron, bin)| sample_poisson(rng, compute_mean(neuron, bin)))
    };
    bin_counts.iter().map(simulate_trial).collect()
}

fn to_values(trials: &[Array2<f32>]) -> Vec<MatValue> {
    trials.iter().cloned().map(MatValue::from_array).collect()
}

fn make_sides(trial_count: usize) -> Vec<MatValue> {
    (0..trial_count).map(|trial| MatValue::Text(["left", "right"][trial % 2].into())).collect()
}

fn read_struct(link: &str, shape: [usize; 2], fields: Vec<(&'static str, Vec<MatValue>)>) -> Dataset {
    read_files(link, &write_mat(&[("D", MatValue::Struct(shape, fields))], true))
}

#[track_caller]
fn assert_trials(dataset: &Dataset, trials: &[Array2<f32>], bin_count: usize) {
    let rows = trials.iter().map(|trial| trial.slice(s![.., ..bin_count]).iter().copied().collect_vec()).collect_vec();
    assert_eq!(to_dense(&dataset.matrix).outer_iter().map(|row| row.to_vec()).collect_vec(), rows);
    assert_eq!(dataset.recording.as_ref().unwrap().bin_count(), bin_count);
}

#[test]
fn nested_struct_array_of_logical_and_sparse_spikes_is_read_in_every_version() {
    let compute_trial = |trial| Array2::from_shape_fn([3, 5], |(neuron, bin)| compute_spike(trial, neuron, bin));
    for name in ["arrays/trials-v5.mat", "arrays/trials-v73.mat"] {
        let dataset = read_files("", &[open_fixture(name)]);
        assert_trials(&dataset, &(0..4).map(compute_trial).collect_vec(), 5);
        assert_eq!(get_labels(&dataset, "side"), ["left", "right", "left", "right"], "{name}");
        assert!(!dataset.read_options.has_inferred_axes, "{name}");
    }
}

#[test]
fn values_show_which_axis_is_time() {
    let trials = simulate_trials(&[12; 20]);
    let transposed_trials = trials.iter().map(|trial| trial.t().to_owned()).collect_vec();
    for (matrices, shape) in [(&trials, [1, 20]), (&transposed_trials, [20, 1])] {
        let dataset = read_struct("", shape, vec![("data", to_values(matrices)), ("side", make_sides(20))]);
        assert_trials(&dataset, &trials, 12);
        assert!(!dataset.read_options.has_inferred_axes);
    }
}

#[test]
fn firing_rates_show_the_neuron_axis_of_sparse_spikes() {
    let rng = &mut create_rng(2);
    let rates = [0.02, 0.005, 0.03, 0.01, 0.04, 0.015];
    let simulate_raster = |_| Array2::from_shape_fn([200, 6], |(_, neuron)| sample_poisson(rng, rates[neuron]));
    let rasters = (0..16).map(simulate_raster).collect_vec();
    let dataset = read_struct("", [1, 16], vec![("data", to_values(&rasters)), ("side", make_sides(16))]);
    assert_trials(&dataset, &rasters.into_iter().map(Array2::reversed_axes).collect_vec(), 200);
    assert!(!dataset.read_options.has_inferred_axes);
}

#[test]
fn ambiguous_axes_need_the_link() {
    let trials = vec![Array2::from_shape_fn([4, 4], |(row, column)| (row * column) as f32); 12];
    let fields = vec![("data", to_values(&trials)), ("side", make_sides(12))];
    assert!(read_struct("", [1, 12], fields.clone()).read_options.has_inferred_axes);
    for link in ["axis=Trials&axis=time&axis=units", "axis=time&axis=neuron"] {
        let read_options = read_struct(link, [1, 12], fields.clone()).read_options;
        assert_eq!(read_options.to_link().get_values("axis"), ["trial", "time", "neuron"]);
        assert!(!read_options.has_inferred_axes);
    }
}

#[test]
fn link_selects_field_and_defaults_to_activity() {
    let (trials, positions) = (simulate_trials(&[6; 10]), vec![Array2::from_elem([2, 300], 0.5); 10]);
    let fields = vec![("hand", to_values(&positions)), ("spikeCounts", to_values(&trials)), ("side", make_sides(10))];
    assert_trials(&read_struct("", [1, 10], fields.clone()), &trials, 6);
    assert_trials(&read_struct("matrix=D.hand&axis=neuron&axis=time", [1, 10], fields), &positions, 300);
}

#[test]
fn short_trial_is_excluded_and_short_condition_shortens_all() {
    let mut bin_counts = [20; 12];
    bin_counts[3] = 4;
    let mut trials = simulate_trials(&bin_counts);
    let dataset = read_struct("", [1, 12], vec![("data", to_values(&trials)), ("side", make_sides(12))]);
    trials.remove(3);
    assert_trials(&dataset, &trials, 20);
    assert_eq!(dataset.row_names[3], "trial 5");
    assert_note_contains(&dataset.notes, "too short: 1 trial");

    let trials = simulate_trials(&[20, 7].repeat(6));
    assert_trials(&read_struct("", [1, 12], vec![("data", to_values(&trials)), ("side", make_sides(12))]), &trials, 7);
}

#[test]
fn times_of_each_trial_align_the_trials() {
    let lead_counts = [2, 3, 2, 4, 2, 3, 2, 2, 3, 2];
    let trials = simulate_trials(&lead_counts.map(|lead_count| lead_count + 8));
    let times =
        lead_counts.map(|lead_count| MatValue::from_numbers((-(lead_count as i32)..8).map(|bin| 20.0 * bin as f32)));
    let dataset = read_struct("", [1, 10], vec![("data", to_values(&trials)), ("times", times.into())]);
    assert_trials(&dataset, &trials.iter().map(|trial| trial.slice(s![.., -10..]).to_owned()).collect_vec(), 10);
    assert_eq!(dataset.recording.unwrap().bin_times[..3], [-40.0, -20.0, 0.0]);
}

#[test]
fn second_axis_of_struct_array_is_condition() {
    let mut trials = simulate_trials(&[12; 12]);
    let mut values = to_values(&trials);
    values[5] = MatValue::from_numbers([]);
    let dataset = read_struct("", [6, 2], vec![("spikes", values.clone())]);
    trials.remove(5);
    assert_trials(&dataset, &trials, 12);
    assert_eq!(get_labels(&dataset, "condition").concat(), "11111222222");

    let groups =
        [&values[..5], &values[6..]].map(|group| MatValue::Struct([1, group.len()], vec![("spikes", group.into())]));
    let nested_dataset = read_struct("", [1, 2], vec![("trial", groups.into()), ("conditions", make_sides(2))]);
    assert_trials(&nested_dataset, &trials, 12);
    assert_eq!(get_labels(&nested_dataset, "condition")[4..6], ["left", "right"]);
}

#[test]
fn cell_array_takes_labels_from_vectors_and_needs_axes_without_them() {
    let trials = simulate_trials(&[12; 10]);
    let variables = [
        ("rates", MatValue::Cell([10, 1], to_values(&trials))),
        ("angle", MatValue::from_numbers([0.0, 90.0].repeat(5))),
    ];
    let dataset = read_files("", &write_mat(&variables, false));
    assert_trials(&dataset, &trials, 12);
    assert_eq!(get_labels(&dataset, "angle"), ["0", "90"].repeat(5));
    assert!(!dataset.read_options.has_inferred_axes);

    let files = write_mat(&variables[..1], false);
    assert!(read_files("", &files).read_options.has_inferred_axes);
    let dataset = read_files("axis=neuron&axis=trial&axis=time", &files);
    assert_eq!(dataset.matrix.get_value(4, 7 * 12 + 3), trials[7][[4, 3]]);
}

#[test]
fn arrays_of_conditions_may_have_different_trial_counts() {
    let shapes = [vec![3, 4, 6], vec![0, 2, 2, 2], vec![3, 4, 5]];
    let arrays = shapes.map(|shape| MatValue::from_array(ArrayD::ones(shape)));
    let dataset = read_struct("axis=side&axis=neuron&axis=time&axis=trial", [1, 3], vec![("rates", arrays.into())]);
    assert_eq!(get_labels(&dataset, "side").concat(), "11111133333");
    assert_eq!(to_dense(&dataset.matrix), Array2::<f32>::ones([11, 12]));
}

#[test]
fn struct_array_labels_the_trials_of_an_array() {
    let variables = [
        ("rates", MatValue::from_array(Array3::ones([10, 3, 4]))),
        ("info", MatValue::Struct([1, 10], vec![("side", make_sides(10))])),
    ];
    let dataset = read_files("axis=trial&axis=neuron&axis=time", &write_mat(&variables, false));
    assert_eq!(get_labels(&dataset, "info.side"), ["left", "right"].repeat(5));
}

#[test]
fn reader_rejects_inconsistent_or_oversized_lists() {
    let read_value = |value| try_read_files("", &write_mat(&[("trials", value)], true));
    let mut trials = simulate_trials(&[12, 13, 14]);
    trials[1].remove_index(Axis(0), 0);
    assert_error_contains(read_value(MatValue::Cell([1, 3], to_values(&trials))), "Trial 2 has 4 neurons");
    assert_error_contains(read_value(MatValue::Cell([30_000, 30_000], vec![])), "truncated");
    assert_error_contains(read_value(MatValue::Struct([30_000, 30_000], vec![("a", vec![])])), "truncated");
    let nested_value = (0..40).fold(MatValue::from_numbers([1.0]), |value, _| MatValue::Cell([1, 1], vec![value]));
    assert_error_contains(read_value(nested_value), "nested more than 32 levels");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn written_trials_are_read_back(
        records in vec((vec(0..200_u8, 12), "[a-zäπ]{1,9}", -9..9_i8, 0..3), 2..8),
        (neuron_count, bin_count) in prop_oneof![Just((2, 6)), Just((3, 4)), Just((6, 2))],
        is_list_of_structs: bool,
        is_compressed: bool,
    ) {
        let to_matrix = |counts: &[u8]| Array2::from_shape_fn([neuron_count, bin_count], |(neuron, bin)| {
            f32::from(counts[neuron * bin_count + bin].saturating_sub(50))
        });
        let trials = records.iter().map(|(counts, ..)| to_matrix(counts)).collect_vec();
        let matrices = records.iter().zip(trials.clone()).map(|((.., encoding), trial)| match encoding {
            0 => MatValue::from_array(trial),
            1 => MatValue::Bytes(trial),
            _ => MatValue::Sparse(trial),
        });
        let fields = vec![
            ("y", matrices.collect_vec()),
            ("word", records.iter().map(|(_, word, ..)| MatValue::Text(word.clone())).collect()),
            ("gain", records.iter().map(|&(_, _, gain, _)| MatValue::from_numbers([gain.into()])).collect()),
        ];
        let select_struct = |index: usize| {
            MatValue::Struct([1, 1], fields.iter().map(|(name, values)| (*name, vec![values[index].clone()])).collect())
        };
        let shape = [1, records.len()];
        let value = if is_list_of_structs {
            MatValue::Cell(shape, (0..records.len()).map(select_struct).collect())
        } else {
            MatValue::Struct(shape, fields)
        };
        let dataset = read_files("axis=neuron&axis=time", &write_mat(&[("D", value)], is_compressed));
        assert_trials(&dataset, &trials, bin_count);
        prop_assert_eq!(get_labels(&dataset, "word"), records.iter().map(|(_, word, ..)| word).collect_vec());
        prop_assert_eq!(get_labels(&dataset, "gain"), records.iter().map(|record| record.2.to_string()).collect_vec());
    }
}
