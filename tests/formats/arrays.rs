//! Trial arrays from NumPy and MATLAB.

use crate::{fixtures::*, helpers::*, support};

const AXES_LINK: &str = "axis=neuron&axis=stimulus&axis=time&axis=trial";

#[test]
fn variables_provide_axes_levels_times_and_neuron_names() {
    for name in ["rates.npz", "rates-v5.mat", "rates-v7.mat", "rates-v73.mat"] {
        let dataset = read_files("", &[open_fixture(name)]);
        assert_rates(&dataset, STIMULUS_LEVELS);
        assert!(!dataset.read_options.has_inferred_axes, "{name}");
        assert_eq!(dataset.feature_names, ["950911880", "950911881", "950911882", "950911883"], "{name}");
        assert_eq!(dataset.recording.unwrap().bin_times, [0.0, 0.05, 0.1, 0.15, 0.2], "{name}");
    }
}

#[test]
fn array_without_metadata_requires_axis_names() {
    let files = [open_fixture("rates-fortran.npy")];
    assert_error_contains(support::run_link("", &files), "4 × 3 × 5 × 2, and does not name its axes");
    assert_rates(&read_files(AXES_LINK, &files), ["1", "2", "3"]);
}

#[test]
fn trial_axis_can_be_first() {
    let dataset = read_files("axis=trial&axis=neuron&axis=time&axis=side", &[open_fixture("rates-fortran.npy")]);
    assert_eq!(get_labels(&dataset, "side"), ["1", "1", "1", "1", "2", "2", "2", "2"]);
    assert_eq!(Some(dataset.matrix.get_value(4 + 3, 5 * 2 + 4)), compute_rate(3, 2, 4, 1));
}

#[test]
fn trial_counts_mask_zero_padding() {
    assert_rates(&read_files(AXES_LINK, &[open_fixture("padded.mat")]), ["1", "2", "3"]);
}

#[test]
fn reader_rejects_invalid_axis_names() {
    for (link, name, expected_text) in [
        ("axis=neuron&axis=time", "rates.npz", "must list 4 distinct names"),
        ("axis=a&axis=b&axis=time&axis=trial", "rates.npz", "must name one axis neuron"),
        ("axis=cell&axis=stimulus", "cells.mat", "must name one axis neuron"),
    ] {
        assert_error_contains(try_read_files(link, &[open_fixture(name)]), expected_text);
    }
}

#[test]
fn smoothing_preserves_linear_trend_in_center_bin() {
    let link = "smooth=0.5&window=2,2&lambda=0.01&components=2";
    let result = support::run_engine(link, &[open_fixture("rates.npz")]).unwrap();
    let dataset = &result.stage.data.dataset;
    assert_eq!(dataset.recording.as_ref().unwrap().bin_times, [0.1]);
    assert!((dataset.matrix.get_value(0, 3) - compute_rate(3, 0, 2, 0).unwrap()).abs() < 1e-3);
}
