//! The names of an array's axes in any spelling, and the variables that describe the axes.

use ndarray::{Array, ArrayD};
use unbraid_data::Dataset;

use crate::{
    helpers::*,
    mat_writer::{MatValue, write_mat},
};

const AXES_LINK: &str = "axis=trial&axis=neuron&axis=time";

fn read_array(link: &str, shape: &[usize], variables: &[(&str, MatValue)]) -> Dataset {
    let values = (0..shape.iter().product()).map(|index: usize| (1 + index * index % 7) as f32).collect();
    let array = MatValue::from_array(ArrayD::from_shape_vec(shape, values).unwrap());
    read_files(link, &write_mat(&[&[("data", array)], variables].concat(), false))
}

fn get_axis_names(dataset: &Dataset) -> Vec<String> {
    dataset.read_options.to_link().get_values("axis")
}

fn read_times(shape: [usize; 3], name: &str, values: &[f32]) -> Vec<f64> {
    read_array(AXES_LINK, &shape, &[(name, MatValue::from_numbers(values.to_vec()))]).recording.unwrap().bin_times
}

#[test]
fn standard_axes_match_in_any_case_and_number() {
    let expected_digests =
        read_array("axis=neuron&axis=Side&axis=time&axis=trial", &[3, 2, 4, 5], &[]).compute_sha_and_hash();
    for names in [
        ["Neurons", "Side", "Time", "TRIAL"],
        ["units", "Side", "time_bins", "trials"],
        ["Cells", "Side", "Time (ms)", "nTrials"],
        ["ROIs", "Side", "timepoints", "trial_index"],
    ] {
        let link = format!("axis={}", names.join("&axis="));
        let file_datasets =
            ["axes", "Axes", "dims"].map(|name| read_array("", &[3, 2, 4, 5], &[(name, MatValue::from_texts(&names))]));
        for dataset in file_datasets.iter().chain([&read_array(&link, &[3, 2, 4, 5], &[])]) {
            assert_eq!(get_axis_names(dataset), ["neuron", "Side", "time", "trial"], "{names:?}");
            assert_eq!(dataset.compute_sha_and_hash(), expected_digests, "{names:?}");
        }
    }
    let dataset = read_array("", &[5, 3, 4], &[("axes", MatValue::Text("Repeats x Channels x Frames".into()))]);
    assert_eq!(get_axis_names(&dataset), ["trial", "neuron", "time"]);
}

#[test]
fn factors_that_resemble_standard_axes_stay_factors() {
    let variables = [("Timepoint", MatValue::from_texts(&["early", "late"]))];
    for names in
        [["neuron", "Time", "time"], ["neuron", "trial_type", "reaction_time"], ["neuron", "Timepoint", "repeat"]]
    {
        assert_eq!(
            get_axis_names(&read_array(&format!("axis={}", names.join("&axis=")), &[3, 2, 4], &variables)),
            names
        );
    }
}

#[test]
fn variables_match_axes_in_any_case_and_number() {
    let variables = [
        ("Stimuli", MatValue::from_texts(&["face", "car"])),
        ("Times", MatValue::from_numbers([0.0, 1.0, 5.0, 6.0])),
        ("unitIDs", MatValue::from_numbers([17.0, 4.0, 9.0])),
    ];
    let dataset = read_array("axis=neuron&axis=stimulus&axis=time", &[3, 2, 4], &variables);
    assert_eq!(get_labels(&dataset, "stimulus"), ["face", "car"]);
    assert_eq!(dataset.feature_names, ["17", "4", "9"]);
    assert_eq!(dataset.recording.unwrap().bin_times, [0.0, 1.0, 5.0, 6.0]);

    let variables =
        [("Gene_Names", MatValue::from_texts(&["A", "B", "C"])), ("x", MatValue::from_texts(&["p", "q", "r", "s"]))];
    let dataset = read_array("axis=Genes&axis=Cells", &[3, 4], &variables);
    assert_eq!((dataset.feature_names.concat(), dataset.row_names.concat()), ("ABC".into(), "pqrs".into()));
    assert!(dataset.columns.is_empty());
}

#[test]
fn only_regular_list_of_matching_length_gives_times() {
    assert_eq!(read_times([6, 3, 4], "lag", &[-0.1, 0.0, 0.1, 0.2]), [-0.1, 0.0, 0.1, 0.2]);
    assert_eq!(read_times([6, 3, 4], "borders", &[0.0, 0.1, 0.2, 0.3, 0.4]), [0.05, 0.15, 0.25, 0.35]);
    assert_eq!(read_times([4, 3, 4], "binCentres", &[10.0, 20.0, 30.0, 40.0]), [10.0, 20.0, 30.0, 40.0]);
}

#[test]
fn labels_are_not_times() {
    let bin_indices = [0.0, 1.0, 2.0, 3.0];
    assert_eq!(read_times([6, 3, 4], "doses", &[1.0, 3.0, 10.0, 30.0]), bin_indices);
    assert_eq!(read_times([4, 3, 4], "angle", &[0.0, 90.0, 180.0, 270.0]), bin_indices);
    assert_eq!(read_times([5, 3, 4], "onset", &[2.0, 4.0, 6.0, 8.0, 10.0]), bin_indices);
}

#[test]
fn only_list_of_distinct_text_names_neurons() {
    let read_names = |value| read_array(AXES_LINK, &[6, 3, 4], &[("sites", value)]).feature_names;
    assert_eq!(read_names(MatValue::from_texts(&["a1", "b7", "c2"])), ["a1", "b7", "c2"]);
    assert_eq!(read_names(MatValue::from_texts(&["V1", "V1", "MT"]))[0], "neuron 1");
    assert_eq!(read_names(MatValue::from_numbers([310.0, 120.0, 455.0]))[0], "neuron 1");
}

#[test]
fn float16_is_read_in_either_byte_order() {
    let expected = Array::from_shape_fn([4, 6], |(trial, column)| (6 * trial + column) as f32 / 4.0);
    for name in ["little", "big"] {
        let dataset = read_files(&format!("{AXES_LINK}&matrix={name}"), &[open_fixture("arrays/float16.npz")]);
        assert_eq!(to_dense(&dataset.matrix), expected);
    }
}
