//! The default factors and the replicate column that follow from the design of a simulated study.

use itertools::Itertools;
use ndarray::{Array2, Array3};
use rand_distr::{Distribution, Poisson};
use unbraid_api::{config::RunConfig, link::Link};
use unbraid_data::{Column, Dataset};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

const ROW_COUNT: usize = 192;
const FEATURE_COUNT: usize = 30;

/// A name, the levels, the number of consecutive rows with one level, and the SD of the log fold changes. The levels
/// repeat cyclically, so two columns are crossed if the cycle of one fits into a run of the other.
type LabelColumn = (&'static str, &'static str, usize, f32);

const CELL_TYPE: LabelColumn = ("cell_type", "B NK T", 1, 0.6);
const POPULATION: LabelColumn = ("population", "B NK T", 1, 0.6);
const HOUSING: LabelColumn = ("housing", "cold warm", 96, 0.4);
const NESTED_DONORS: LabelColumn = ("origin", "m1 m2 m3 m4 m5 m6 m7 m8", 24, 0.2);
const CROSSED_DONORS: LabelColumn = ("origin", "m1 m2 m3 m4", 24, 0.5);

fn list_labels(&(_, levels, run_length, _): &LabelColumn) -> Vec<&'static str> {
    let levels = levels.split(' ').collect_vec();
    (0..ROW_COUNT).map(|row| levels[row / run_length % levels.len()]).collect()
}

fn simulate_counts(columns: &[LabelColumn], seed: u32) -> Array2<f32> {
    let rng = &mut Rng::new(RngStream::Simulation, seed, 0);
    let mut log_means = Array2::from_elem([ROW_COUNT, FEATURE_COUNT], 1.0);
    for column in columns {
        let labels = list_labels(column);
        for level in labels.iter().unique() {
            let changes = ndarray::Array1::from_shape_fn(FEATURE_COUNT, |_| column.3 * rng.sample_normal());
            labels
                .iter()
                .positions(|label| label == level)
                .for_each(|row| log_means.row_mut(row).scaled_add(1.0, &changes));
        }
    }
    log_means.mapv(|log_mean: f32| Poisson::new(log_mean.exp()).unwrap().sample(rng))
}

fn add_labels(dataset: &mut Dataset, columns: &[LabelColumn]) {
    dataset.add_columns(columns.iter().map(|column| {
        let labels = list_labels(column);
        let numbers = labels.iter().map(|label| label.parse()).try_collect();
        (
            column.0.into(),
            numbers.map_or_else(|_: std::num::ParseFloatError| Column::Texts(labels.iter().collect()), Column::Numbers),
        )
    }));
}

fn simulate_cells(columns: &[LabelColumn], seed: u32) -> Dataset {
    let matrix = CsrMatrix::from_dense(simulate_counts(columns, seed).view()).unwrap();
    let mut dataset = Dataset::new(matrix, vec![], vec![]).unwrap();
    add_labels(&mut dataset, columns);
    dataset
}

fn simulate_recording(columns: &[LabelColumn], seed: u32) -> Dataset {
    let activity: Array3<f32> = simulate_counts(columns, seed).into_shape_with_order([ROW_COUNT, 10, 3]).unwrap();
    Dataset::from_recording(activity.view(), vec![], vec![0.0, 1.0, 2.0], |dataset| add_labels(dataset, columns))
        .unwrap()
}

fn finalize_dataset(dataset: Dataset, link: &str) -> Dataset {
    dataset.finalize_import("study", &RunConfig::from_link(&Link::parse(link)).unwrap().load).unwrap()
}

/// Returns the default factors, a bar, and the replicate column.
fn format_design(dataset: &Dataset) -> String {
    format!(
        "{}|{}",
        dataset.default_factor_names.join(" "),
        dataset.replicate_column_name.as_deref().unwrap_or_default()
    )
}

/// Checks the design for both orders of `columns`, each with its own noise.
#[track_caller]
fn assert_design(simulate: fn(&[LabelColumn], u32) -> Dataset, columns: &[LabelColumn], expected: &str) {
    for (seed, columns) in [(1, columns.to_vec()), (2, columns.iter().copied().rev().collect())] {
        assert_eq!(format_design(&finalize_dataset(simulate(&columns, seed), "")), expected, "{columns:?}");
    }
}

#[test]
fn columns_without_effect_are_not_factors_whatever_their_names() {
    let decoys = [("group", "up down", 3, 0.0), ("annotator", "Ann Bob", 6, 0.0), ("operator", "Kim Lee", 12, 0.0)];
    assert_design(simulate_cells, &[&decoys[..], &[POPULATION, HOUSING]].concat(), "population housing|");
    assert_design(simulate_cells, &[CELL_TYPE, decoys[0], decoys[2]], "cell_type|");
}

#[test]
fn technical_columns_are_not_factors_although_they_have_effects() {
    for column in [
        ("seqLane", "first second", 3, 0.8),
        ("call", "doublet singlet", 3, 0.8),
        ("cycle", "G1 G2M S", 3, 0.8),
        ("passes_qc", "False True", 3, 0.8),
        ("kept", "0 1 1 1 1 1 1 1", 3, 0.8),
        ("ratio", "0.3333333 0.6666667", 3, 0.8),
        ("slot", "A1 A2 A3 A4 B1 B2 B3 B4 C1 C2 C3 C4 D1 D2 D3 D4", 3, 0.8),
        ("source_file", "a.fastq b.fastq", 3, 0.8),
    ] {
        let dataset = finalize_dataset(simulate_cells(&[column, CELL_TYPE, HOUSING], 1), "");
        assert_eq!(dataset.default_factor_names, ["cell_type", "housing"], "{column:?}");
    }
}

#[test]
fn finer_and_coarser_duplicates_are_not_factors() {
    let duplicates =
        [("lineage", "B killer killer", 1, 0.0), ("leiden", "0 1 2 3 4 5", 1, 0.1), ("housing_code", "0 1", 96, 0.0)];
    let dataset = finalize_dataset(simulate_cells(&[&duplicates[..], &[CELL_TYPE, HOUSING]].concat(), 1), "");
    assert_eq!(dataset.default_factor_names, ["cell_type", "housing"]);
    let combination = ("both", "a b c d e f", 1, 0.0);
    assert_design(simulate_recording, &[combination, POPULATION, ("side", "left right", 3, 0.4)], "population side|");
}

#[test]
fn integer_coded_labels_are_factors() {
    assert_design(simulate_cells, &[("k", "0 1 2", 1, 0.6), ("g", "0 1", 3, 0.4), ("x", "1 2", 6, 0.0)], "k g|");
    let columns = [("angle", "0 60 120 180 240 300", 1, 0.5), ("rig", "north south", 96, 0.0)];
    assert_design(simulate_recording, &columns, "angle|");
}

#[test]
fn outcome_is_a_factor_if_it_only_reverses_the_effect_of_the_cue() {
    let mut dataset = simulate_recording(&[("cue", "left right", 1, 0.6), ("choice", "a b b a", 1, 0.3)], 1);
    add_labels(&mut dataset, &[("outcome", "hit miss", 2, 0.0), ("rig", "north south", 96, 0.0)]);
    assert_eq!(finalize_dataset(dataset, "role.choice=ignored").default_factor_names, ["cue", "outcome"]);
}

#[test]
fn third_factor_needs_an_effect_beyond_that_of_the_donors() {
    let factors = [CELL_TYPE, ("housing", "cold mild warm", 64, 0.4)];
    assert_design(
        simulate_cells,
        &[&factors[..], &[("light", "dim lit", 3, 0.4)]].concat(),
        "cell_type housing light|",
    );
    let columns = [CELL_TYPE, HOUSING, NESTED_DONORS, ("sex", "female male", 48, 0.0)];
    assert_design(simulate_cells, &columns, "cell_type housing|origin");
}

#[test]
fn replicates_are_recognized_and_are_not_factors() {
    for donors in [NESTED_DONORS, CROSSED_DONORS, ("origin", "Al Bo Cy Di Ed Flo Gus Hal", 24, 0.2)] {
        assert_design(simulate_cells, &[donors, CELL_TYPE, HOUSING], "cell_type housing|origin");
        assert_design(simulate_cells, &[donors, POPULATION, HOUSING], "population housing|origin");
    }
    assert_design(simulate_cells, &[("origin", "m1 m2 m3 m4", 24, 0.1), CELL_TYPE], "cell_type|origin");
    assert_design(simulate_cells, &[("patient", "Al Bo", 96, 0.0), CELL_TYPE], "cell_type|patient");
}

#[test]
fn only_other_column_with_a_large_effect_is_the_second_factor() {
    for column in [
        CROSSED_DONORS,
        ("patient", "Al Bo", 96, 0.5),
        ("batch", "b1 b2", 96, 0.5),
        ("template", "dna rna", 96, 0.5),
        ("cell_state", "active rest", 3, 0.5),
    ] {
        assert_design(simulate_cells, &[CELL_TYPE, column], &format!("cell_type {}|", column.0));
    }
    assert_design(simulate_cells, &[CELL_TYPE, ("cycle", "G1 G2M S", 3, 0.8)], "cell_type|");
}

#[test]
fn stages_and_letter_codes_are_not_donors() {
    for levels in ["d0 d3 d7 d14", "E9.5 E10.5 E11.5 E12.5"] {
        assert_design(simulate_cells, &[CELL_TYPE, HOUSING, ("v", levels, 24, 0.5)], "cell_type v housing|");
    }
    let columns = [("f1", "B NK T Mono", 1, 0.6), ("f2", "X Y Z", 4, 0.5), ("f3", "c1 c2", 12, 0.5)];
    assert_design(simulate_cells, &columns, "f1 f2 f3|");
}

#[test]
fn names_decide_if_no_column_has_an_effect() {
    let columns = [("operator", "Kim Lee", 12, 0.0), ("treatment", "a b", 3, 0.0), ("cell_type", "B NK T", 1, 0.0)];
    assert_design(simulate_cells, &columns, "cell_type treatment|");
    assert_design(simulate_cells, &[CELL_TYPE, columns[0], columns[1]], "cell_type treatment|");
}

#[test]
fn random_labels_are_not_significant() {
    let columns = [CELL_TYPE, ("u", "0 1", 3, 0.0), ("v", "0 1 2 3", 6, 0.0), ("w", "0 1 2 3 4 5 6 7", 24, 0.0)];
    for seed in 0..10 {
        assert_eq!(finalize_dataset(simulate_cells(&columns, seed), "").default_factor_names, ["cell_type"], "{seed}");
    }
}

#[test]
fn concatenated_samples_are_a_factor_unless_a_condition_groups_them() {
    let samples = ("sample", "s1 s2 s3 s4", 48, 0.0);
    for (columns, expected) in [
        (&[samples][..], "sample|"),
        (&[samples, CELL_TYPE], "cell_type sample|"),
        (&[samples, CELL_TYPE, ("title", "a b c d", 48, 0.4)], "cell_type sample|"),
        (&[samples, CELL_TYPE, HOUSING], "cell_type housing|sample"),
    ] {
        let mut dataset = simulate_cells(columns, 1);
        dataset.source.sample_column_name = Some("sample".into());
        assert_eq!(format_design(&finalize_dataset(dataset, "")), expected);
    }
}

#[test]
fn roles_override_the_design() {
    let dataset = simulate_cells(&[CELL_TYPE, HOUSING, ("donor", "m1 m2 m3 m4", 24, 0.1)], 1);
    for (link, expected) in [
        ("", "cell_type housing|donor"),
        ("role.donor=label", "cell_type housing|"),
        ("role.housing=replicate", "cell_type|housing"),
        ("role.housing=ignored", "cell_type|donor"),
    ] {
        let dataset = finalize_dataset(dataset.clone(), link);
        assert_eq!(format_design(&dataset), expected, "{link}");
        assert_eq!(dataset.find_column("housing", "factor").is_err(), link.ends_with("ignored"));
    }
}
