//! The expected results in `tests/data/odd-h5ad/README.md`.

use itertools::Itertools;
use serde_json::{Value, json};
use unbraid_data::Dataset;

use crate::{
    helpers::*,
    support::{get_field, get_number, get_string, inspect_link, run_link},
};

fn read_fixture(stem: &str) -> Dataset {
    read_files("", &open_h5ad_fixture(stem))
}

fn inspect_fixture(stem: &str) -> Value {
    inspect_link("", &open_h5ad_fixture(stem)).unwrap()
}

#[test]
fn plain_file_has_expected_summary_and_no_notes() {
    let summary = inspect_fixture("plain");
    assert_eq!(["/rows", "/features", "/total"].map(|pointer| get_number(&summary, pointer)), [60.0, 30.0, 4921.0]);
    let expected_factors = json!({"cell_type": {"B": 24, "Mono": 20, "T": 16}, "condition": {"ctrl": 34, "stim": 26}});
    assert_eq!(get_field(&summary, "/factors"), &expected_factors);
    assert_eq!(get_string(&summary, "/row_names/59"), "cell59");
    assert_eq!(get_string(&summary, "/feature_names/29"), "gene29");
    assert_eq!(read_fixture("plain").notes, [""; 0]);
}

#[test]
fn equivalent_encodings_yield_same_summary() {
    let stems = "nullable-string-index string-labels unsorted-indices indices-int64 indices-uint64 values-int32 \
                 values-uint16 values-float64 unused-category junk-colors libver-latest libver-latest-gzip";
    for stem in stems.split(' ') {
        assert_eq!(inspect_fixture(stem), inspect_fixture("plain"), "{stem}");
    }
    assert_eq!(read_fixture("unused-category").find_column("cell_type", "").unwrap().levels, ["B", "Mono", "T"]);
}

#[test]
fn reader_finds_counts_in_raw_or_layer() {
    for (stem, expected_note) in [("counts-in-raw", "from raw"), ("counts-in-layer", "from the layer \"counts\"")] {
        let dataset = read_fixture(stem);
        assert_eq!(dataset.compute_sha(), get_string(&inspect_fixture("plain"), "/sha"), "{stem}");
        assert_note_contains(&dataset.notes, expected_note);
    }
}

#[test]
fn duplicate_gene_names_become_unique() {
    let dataset = read_fixture("duplicate-genes");
    assert_eq!(dataset.compute_sha(), get_string(&inspect_fixture("plain"), "/sha"));
    assert_eq!(dataset.feature_names.iter().unique().count(), 30);
    assert_eq!(dataset.feature_names.iter().filter(|name| name.starts_with("gene10")).count(), 3);
}

#[test]
fn non_ascii_names_are_preserved() {
    let summary = inspect_fixture("non-ascii-names");
    assert_eq!(get_field(&summary, "/feature_names").as_array().unwrap()[..4], ["IFN-γ", "TNF-α", "Gène2", "基因3"]);
    let expected_factors =
        json!({"cell_type": {"B naïve": 24, "Mφ": 20, "T γδ": 16}, "condition": {"contrôle": 34, "IFN-β": 26}});
    assert_eq!(get_field(&summary, "/factors"), &expected_factors);
    assert_eq!(get_number(&summary, "/total"), 4921.0);
}

#[test]
fn extra_columns_are_available_but_not_default_factors() {
    let summary = inspect_fixture("extra-columns");
    assert_eq!(get_field(&summary, "/factors"), get_field(&inspect_fixture("plain"), "/factors"));
    assert_eq!(get_field(&summary, "/columns/is_doublet"), &json!({"False": 55, "True": 5}));
    let dataset = read_fixture("extra-columns");
    assert_eq!(get_labels(&dataset, "age").iter().filter(|age| age.is_empty()).count(), 6);
    assert_note_contains(&dataset.notes, "_scvi_batch (one value only)");
}

#[test]
fn missing_labels_are_reported() {
    let summary = inspect_fixture("missing-label");
    assert_eq!(get_field(&summary, "/factors/cell_type"), &json!({"B": 23, "Mono": 20, "T": 15}));
    let dataset = read_fixture("missing-label");
    assert_eq!(get_labels(&dataset, "cell_type").iter().positions(|label| label.is_empty()).collect_vec(), [3, 40]);
    assert_eq!(dataset.compute_value_sum(), 4921.0);
    assert_note_contains(&dataset.notes, "2 unlabeled cells");
}

#[test]
fn empty_cells_and_nan_are_reported_and_results_are_finite() {
    for (stem, expected_total, expected_note) in
        [("empty-cell", 4850.0, "zero: cell07"), ("nan-values", 4908.0, "3 missing values")]
    {
        let dataset = read_fixture(stem);
        assert_eq!(dataset.compute_value_sum(), expected_total);
        assert_note_contains(&dataset.notes, expected_note);
        assert_report_finite(&run_link("steps=20", &open_h5ad_fixture(stem)).unwrap());
    }
}

#[test]
fn two_cells_are_readable_but_run_rejects_them() {
    let dataset = read_fixture("two-cells");
    assert_eq!((dataset.matrix.row_count(), dataset.compute_value_sum()), (2, 167.0));
    assert_note_contains(&dataset.notes, "too few cells");
    assert_error_contains(run_link("", &open_h5ad_fixture("two-cells")), "too few cells");
}

#[test]
fn invalid_files_report_cause() {
    for (stem, expected_text) in
        [("no-genes", "has no genes"), ("no-x", "has no expression matrix"), ("truncated", "incomplete")]
    {
        assert_error_contains(try_read_files("", &open_h5ad_fixture(stem)), expected_text);
    }
}
