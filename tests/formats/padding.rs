//! Padding trials are missing, and silent trials are data.

use itertools::Itertools;
use ndarray::{Array, Array1, Array3, Array5, ArrayD, Axis, arr1, s};
use unbraid_data::Dataset;
use unbraid_formats::File;

use crate::{helpers::*, writers::*};

pub const AXES_LINK: &str = "axis=neuron&axis=stimulus&axis=decision&axis=time&axis=trial";
const SHARED_COUNTS: [[usize; 2]; 3] = [[12, 4], [8, 7], [5, 11]];
const MAX_TRIAL_COUNT: usize = 12;
const BIN_COUNT: usize = 5;

/// Returns trial counts of shape [neuron, stimulus, decision].
pub fn make_shared_counts(neuron_count: usize) -> Array3<usize> {
    Array3::from_shape_fn([neuron_count, 3, 2], |(_, stimulus, decision)| SHARED_COUNTS[stimulus][decision])
}

pub fn sample_neuron_counts(neuron_count: usize, seed: u32) -> Array3<usize> {
    let mut rng = create_rng(seed);
    Array3::from_shape_fn([neuron_count, 3, 2], |_| 4 + rng.sample_index(MAX_TRIAL_COUNT - 3))
}

/// Returns spike counts with `mean_count` per trial, and `fill_value` beyond `trial_counts`.
pub fn simulate_spikes(trial_counts: &Array3<usize>, mean_count: f32, fill_value: f32, seed: u32) -> Array5<f32> {
    let mut rng = create_rng(seed);
    let shape = [trial_counts.len_of(Axis(0)), 3, 2, BIN_COUNT, MAX_TRIAL_COUNT];
    Array::from_shape_fn(shape, |(neuron, stimulus, decision, _, trial)| {
        let count = sample_poisson(&mut rng, mean_count / BIN_COUNT as f32);
        if trial < trial_counts[[neuron, stimulus, decision]] { count } else { fill_value }
    })
}

pub fn write_spikes(spikes: Array5<f32>, variables: &[(&str, ArrayD<usize>)]) -> [File; 1] {
    let variables = variables.iter().map(|(name, counts)| (*name, counts.mapv(|count| count as f32)));
    write_npz(&variables.chain([("spikes", spikes.into_dyn())]).collect_vec())
}

fn read_spikes(spikes: Array5<f32>, variables: &[(&str, ArrayD<usize>)]) -> Dataset {
    read_files(AXES_LINK, &write_spikes(spikes, variables))
}

/// Returns the number of trials that were read, with shape [neuron, stimulus, decision].
fn count_trials(dataset: &Dataset) -> Array3<usize> {
    let trial_mask = &dataset.recording.as_ref().unwrap().trial_mask;
    let mut counts = Array3::zeros([trial_mask.ncols(), 3, 2]);
    for ((row, neuron), &is_recorded) in trial_mask.indexed_iter() {
        let [stimulus, decision] = [0, 1].map(|index| dataset.columns[index].get_level(row).unwrap());
        counts[[neuron, stimulus, decision]] += usize::from(is_recorded);
    }
    counts
}

/// Checks that padding with `fill_value` is read as padding with NaN is.
#[track_caller]
fn assert_padding_removed(
    trial_counts: &Array3<usize>,
    mean_count: f32,
    fill_value: f32,
    variables: &[(&str, ArrayD<usize>)],
) {
    let expected = read_spikes(simulate_spikes(trial_counts, mean_count, f32::NAN, 1), &[]);
    let actual = read_spikes(simulate_spikes(trial_counts, mean_count, fill_value, 1), variables);
    assert_eq!(count_trials(&actual), trial_counts, "{variables:?}");
    assert_eq!(to_dense(&actual.matrix), to_dense(&expected.matrix));
    assert_note_contains(&actual.notes, "padding");
    assert_eq!(actual.recording.unwrap().is_simultaneous, expected.recording.unwrap().is_simultaneous);
}

#[test]
fn neuron_trial_counts_are_found_under_any_name_and_axis_order() {
    let counts = sample_neuron_counts(8, 2);
    for variable in [
        ("numOfTrials", counts.clone().into_dyn()),
        ("N", counts.clone().into_dyn()),
        ("N", counts.t().to_owned().into_dyn()),
        ("reps", counts.clone().permuted_axes([1, 2, 0]).into_dyn()),
    ] {
        // A fifth of the real trials are silent, so the values alone do not determine the counts.
        assert_padding_removed(&counts, 1.6, 0.0, &[("depth", arr1(&[12; 8]).into_dyn()), variable]);
    }
}

#[test]
fn condition_trial_counts_are_found_in_any_shape() {
    let counts = make_shared_counts(2);
    let condition_counts = counts.index_axis(Axis(0), 0);
    for variable in [
        ("trialNum", condition_counts.to_owned().into_dyn()),
        ("trialNum", condition_counts.t().to_owned().into_dyn()),
        ("n_per_condition", Array1::from_iter(condition_counts.iter().copied()).into_dyn()),
    ] {
        assert_padding_removed(&counts, 0.8, 0.0, &[variable]);
    }
}

#[test]
fn trial_counts_apply_to_array_that_also_has_nan() {
    let counts = make_shared_counts(4);
    let mut spikes = simulate_spikes(&counts, 20.0, 0.0, 1);
    spikes.slice_mut(s![0, 0, 0, .., 2]).fill(f32::NAN);
    let mut expected_counts = counts.clone();
    expected_counts[[0, 0, 0]] -= 1;
    assert_eq!(count_trials(&read_spikes(spikes.clone(), &[("trialNum", counts.into_dyn())])), expected_counts);
    assert_eq!(count_trials(&read_spikes(spikes, &[])), expected_counts);
}

#[test]
fn padding_is_inferred_despite_missing_condition_and_missing_bin() {
    let mut counts = make_shared_counts(4);
    let mut spikes = simulate_spikes(&counts, 20.0, 0.0, 1);
    spikes.slice_mut(s![0, 0, 0, .., ..]).fill(f32::NAN);
    spikes[[1, 0, 0, 2, MAX_TRIAL_COUNT - 1]] = f32::NAN;
    counts[[0, 0, 0]] = 0;
    counts[[1, 0, 0]] -= 1;
    assert_eq!(count_trials(&read_spikes(spikes, &[])), counts);
}

#[test]
fn declared_trials_remain_although_they_are_silent() {
    let counts = make_shared_counts(6);
    let mut spikes = simulate_spikes(&counts, 20.0, 0.0, 1);
    spikes.slice_mut(s![.., .., .., .., 3..]).fill(0.0);
    assert_eq!(count_trials(&read_spikes(spikes, &[("numOfTrials", counts.clone().into_dyn())])), counts);
}

#[test]
fn padding_is_inferred_without_trial_counts() {
    for fill_value in [0.0, -1.0, 999.0] {
        assert_padding_removed(&make_shared_counts(1), 20.0, fill_value, &[]);
        assert_padding_removed(&make_shared_counts(30), 0.5, fill_value, &[]);
        assert_padding_removed(&sample_neuron_counts(10, 2), 20.0, fill_value, &[]);
    }
}

#[test]
fn single_padding_trial_and_empty_condition_are_inferred() {
    let mut counts = Array3::from_elem([10, 3, 2], MAX_TRIAL_COUNT);
    counts.slice_mut(s![.., 1, 1]).fill(MAX_TRIAL_COUNT - 1);
    assert_padding_removed(&counts, 20.0, 0.0, &[]);
    counts.slice_mut(s![.., 2, 0]).fill(0);
    assert_padding_removed(&counts, 20.0, 0.0, &[]);
}

#[test]
fn trailing_blank_trials_are_removed_without_factor_axes() {
    let mut rng = create_rng(1);
    let spikes =
        Array::from_shape_fn([30, 6, 8], |(trial, ..)| if trial < 24 { sample_poisson(&mut rng, 2.0) } else { 0.0 });
    let dataset = read_files("axis=trial&axis=neuron&axis=time", &write_npz(&[("spikes", spikes.into_dyn())]));
    assert_eq!(dataset.matrix.row_count(), 24);
}

#[test]
fn inferred_counts_do_not_bias_means_of_sparse_neurons() {
    let mut counts = sample_neuron_counts(2_000, 2);
    counts.slice_mut(s![.., 0, 0]).mapv_inplace(|count| count / 4 + 3);
    let spikes = simulate_spikes(&counts, 1.0, 0.0, 1);
    let spike_totals = spikes.sum_axis(Axis(4)).sum_axis(Axis(3));
    let inferred_counts = count_trials(&read_spikes(spikes, &[]));
    let means = (spike_totals / inferred_counts.mapv(|count| count.max(1) as f32)).mean_axis(Axis(0)).unwrap();
    // Removing every trailing blank would give 1.17 in the condition with few trials.
    assert!(means.iter().all(|mean| (mean - 1.0).abs() < 0.06), "{means}");
}

#[test]
fn silent_trials_of_complete_arrays_are_not_padding() {
    for (neuron_count, mean_count, tuning_sd, gain_sd) in [
        (1, 0.5, 0.0, 0.0),
        (3, 0.1, 0.0, 0.0),
        (40, 0.3, 0.0, 0.0),
        (40, 5.0, 0.0, 0.0),
        (40, 1.0, 2.0, 0.0),
        (80, 2.0, 0.0, 0.7),
    ] {
        let has_removed_trials = |&seed: &u32| {
            let rng = &mut create_rng(seed);
            let log_gains = Array3::from_shape_fn([neuron_count, 3, 2], |_| (tuning_sd * rng.sample_normal()).min(2.0));
            let gains = Array3::from_shape_fn([3, 2, MAX_TRIAL_COUNT], |_| gain_sd * rng.sample_normal());
            let shape = [neuron_count, 3, 2, BIN_COUNT, MAX_TRIAL_COUNT];
            let spikes = Array::from_shape_fn(shape, |(neuron, stimulus, decision, _, trial)| {
                let log_gain = log_gains[[neuron, stimulus, decision]] + gains[[stimulus, decision, trial]];
                sample_poisson(rng, mean_count * log_gain.exp() / BIN_COUNT as f32)
            });
            count_trials(&read_spikes(spikes, &[])).iter().any(|&count| count != MAX_TRIAL_COUNT)
        };
        let false_positive_count = (0..200).filter(has_removed_trials).count();
        assert!(
            false_positive_count <= 2,
            "{false_positive_count} of 200 with {:?}",
            (neuron_count, mean_count, tuning_sd, gain_sd)
        );
    }
}

#[test]
fn neuron_that_is_silent_in_a_condition_keeps_its_trials() {
    for counts in [Array3::from_elem([6, 3, 2], MAX_TRIAL_COUNT), make_shared_counts(6)] {
        let mut spikes = simulate_spikes(&counts, 20.0, 0.0, 1);
        spikes.slice_mut(s![0, 2, .., .., ..]).fill(0.0);
        spikes.slice_mut(s![1, .., .., .., ..]).fill(0.0);
        assert_eq!(count_trials(&read_spikes(spikes, &[])), counts);
    }
}

#[test]
fn neurons_with_decaying_rates_are_not_padded() {
    let (counts, mut rng) = (Array3::from_elem([40, 3, 2], MAX_TRIAL_COUNT), create_rng(2));
    let mut spikes = simulate_spikes(&counts, 3.0, 0.0, 1);
    for ((.., trial), count) in spikes.slice_mut(s![..3, .., .., .., ..]).indexed_iter_mut() {
        *count = sample_poisson(&mut rng, 0.5 * 0.7f32.powi(trial as i32));
    }
    assert_eq!(count_trials(&read_spikes(spikes, &[])), counts);
}

/// Reads 8 neurons in 2 conditions of 20 trials and 20 bins. `get_mean` receives the condition, the trial and the bin.
fn read_time_series(get_mean: impl Fn(usize, usize, usize) -> f32) -> Dataset {
    let mut rng = create_rng(1);
    let spikes = Array::from_shape_fn([2, 20, 8, 20], |(condition, trial, _, bin)| {
        let mean_count = get_mean(condition, trial, bin);
        if mean_count > 0.0 { sample_poisson(&mut rng, mean_count) } else { 0.0 }
    });
    read_files("axis=stimulus&axis=trial&axis=neuron&axis=time", &write_npz(&[("spikes", spikes.into_dyn())]))
}

#[test]
fn condition_with_zero_padded_bins_shortens_all_trials() {
    // At the lower mean, no single trial establishes padding.
    for mean_count in [0.15, 3.0] {
        let dataset = read_time_series(|condition, _, bin| if condition == 0 && bin >= 12 { 0.0 } else { mean_count });
        assert_eq!(dataset.matrix.row_count(), 40);
        assert_note_contains(&dataset.notes, "Only 12 of 20 time bins");
        assert!(dataset.unmasked_sha.is_some());
        assert_eq!(dataset.recording.unwrap().observed_bins, Some(0..12));
    }
}

#[test]
fn few_trials_with_zero_padded_bins_are_removed() {
    let dataset = read_time_series(|_, trial, bin| if trial == 3 && bin >= 8 { 0.0 } else { 3.0 });
    assert_eq!((dataset.matrix.row_count(), dataset.recording.unwrap().bin_count()), (38, 20));
}

#[test]
fn plausible_trailing_silence_is_not_padding() {
    assert!(read_time_series(|_, _, _| 0.02).unmasked_sha.is_none());
    // The neurons are also silent before their response.
    assert!(read_time_series(|_, _, bin| if (4..10).contains(&bin) { 3.0 } else { 0.0 }).unmasked_sha.is_none());
}
