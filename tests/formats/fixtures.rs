//! The contents of the generated fixtures, by the formulas of `tests/data/formats/generate.py`, and their text forms.

use itertools::{Itertools, chain, iproduct};
use ndarray::Array2;
use unbraid_data::Dataset;
use unbraid_formats::File;

use crate::helpers::{get_labels, make_text_file, to_dense};

pub const STIMULUS_LEVELS: [&str; 3] = ["low", "mid", "high"];

/// Returns a matrix of 12 cells × 7 genes.
pub fn make_counts() -> Array2<f32> {
    Array2::from_shape_fn([12, 7], |(cell, gene)| ((cell * cell + 3 * gene + cell * gene) % 5) as f32)
}

pub fn make_names(prefix: &str, name_count: usize) -> Vec<String> {
    (0..name_count).map(|index| format!("{prefix}{index}")).collect()
}

pub fn make_cell_types() -> Vec<&'static str> {
    ["B", "T", "NK"].repeat(4)
}

/// Returns `None` for the one trial that is missing.
pub fn compute_rate(neuron: usize, stimulus: usize, bin: usize, trial: usize) -> Option<f32> {
    ((neuron, stimulus, trial) != (1, 2, 1)).then_some((1000 * neuron + 100 * stimulus + 10 * bin + trial) as f32)
}

/// Formats `values` with cells in rows, as pandas does.
pub fn format_csv(values: &Array2<f32>) -> String {
    let lines = values.outer_iter().enumerate().map(|(cell, row)| format!("cell{cell},{}\n", row.iter().join(",")));
    format!(",{}\n{}", make_names("gene", values.ncols()).join(","), lines.collect::<String>())
}

/// Formats `values`, which has 12 rows, with an additional column `cell_type`.
pub fn format_labeled_csv(values: &Array2<f32>) -> String {
    append_column(&format_csv(values), "cell_type", make_cell_types())
}

/// Panics unless `values` has one element per data row of `table`.
pub fn append_column(table: &str, name: &str, values: impl IntoIterator<Item = impl ToString>) -> String {
    let fields = chain([name.to_string()], values.into_iter().map(|value| value.to_string()));
    table.lines().zip_eq(fields).map(|(line, field)| format!("{line},{field}\n")).collect()
}

/// Returns the matrix, barcode and feature files of a 10x directory.
pub fn make_tenx_directory() -> [File; 3] {
    let entries = make_counts()
        .indexed_iter()
        .filter(|&(_, &count)| count > 0.0)
        .map(|((cell, gene), count)| format!("{} {} {count}\n", gene + 1, cell + 1))
        .collect_vec();
    let banner = "%%MatrixMarket matrix coordinate integer general\n%comment";
    let feature_table = (0..7).map(|gene| format!("ENSG{gene}\tgene{gene}\tGene Expression")).join("\n");
    [
        make_text_file("run/matrix.mtx", &format!("{banner}\n7 12 {}\n{}", entries.len(), entries.concat())),
        make_text_file("run/barcodes.tsv", &make_names("cell", 12).join("\n")),
        make_text_file("run/features.tsv", &feature_table),
    ]
}

#[track_caller]
pub fn assert_counts(dataset: &Dataset) {
    assert_eq!(to_dense(&dataset.matrix), make_counts(), "{}", dataset.title);
    assert_eq!(dataset.row_names, make_names("cell", 12), "{}", dataset.title);
    assert_eq!(dataset.feature_names, make_names("gene", 7), "{}", dataset.title);
}

#[track_caller]
pub fn assert_labeled_counts(dataset: &Dataset) {
    assert_counts(dataset);
    assert_eq!(get_labels(dataset, "cell_type"), make_cell_types(), "{}", dataset.title);
}

/// Checks `dataset` against [`compute_rate`]. Its rows are the two trials of each of `stimulus_levels`, in order.
#[track_caller]
pub fn assert_rates(dataset: &Dataset, stimulus_levels: [&str; 3]) {
    let Dataset { title, matrix, .. } = dataset;
    let recording = dataset.recording.as_ref().unwrap();
    assert_eq!((matrix.row_count(), matrix.column_count()), (6, 20), "{title}");
    assert_eq!(get_labels(dataset, "stimulus"), stimulus_levels.map(|level| [level; 2]).concat(), "{title}");
    for (row, neuron, bin) in iproduct!(0..6, 0..4, 0..5) {
        let actual_rate = recording.trial_mask[[row, neuron]].then(|| matrix.get_value(row, 5 * neuron + bin));
        assert_eq!(actual_rate, compute_rate(neuron, row / 2, bin, row % 2), "{title}: row {row}, neuron {neuron}");
    }
}
