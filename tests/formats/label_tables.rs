//! Labels in a second table, joined by cell name.

use itertools::Itertools;
use ndarray::Array2;
use unbraid_core::Result;
use unbraid_data::Dataset;

use crate::{fixtures::*, helpers::*};

/// The lines are in reverse order, so that a join by position would fail.
fn make_label_lines() -> Vec<String> {
    make_cell_types().iter().enumerate().rev().map(|(cell, cell_type)| format!("cell{cell},{cell_type}\n")).collect()
}

fn join_labels(label_table: &str) -> Result<Dataset> {
    let matrix_file = make_text_file("counts.csv", &format_csv(&make_counts()));
    try_read_files("", &[make_text_file("labels.csv", label_table), matrix_file])
}

#[test]
fn join_accepts_header_variants() {
    let body = make_label_lines().concat();
    for header in [",cell_type", "barcode,cell_type", "cell_type", "My labels\nbarcode,cell_type"] {
        assert_labeled_counts(&join_labels(&format!("{header}\n{body}")).unwrap());
    }
}

#[test]
fn labels_join_binary_matrix() {
    let label_file = make_text_file("labels.csv", &format!(",cell_type\n{}", make_label_lines().concat()));
    assert_labeled_counts(&read_files("", &[label_file, open_fixture("10x-v3.h5")]));
}

#[test]
fn group_header_row_is_skipped() {
    let table = format!(",cell_type\n{}", make_label_lines().concat());
    let table = append_column(&append_column(&table, "sex", ["f"; 12]), "age", 0..12);
    assert_labeled_counts(&join_labels(&format!("Details,,,Values\n{table}")).unwrap());
}

#[test]
fn unmatched_names_are_reported_for_both_tables() {
    let dataset = join_labels(&format!(",cell_type\nunknown,B\n{}", make_label_lines()[1..].concat())).unwrap();
    assert_eq!(get_labels(&dataset, "cell_type"), [&make_cell_types()[..11], &[""]].concat());
    assert_note_contains(&dataset.notes, "in the matrix but not in \"labels.csv\": cell11");
    assert_note_contains(&dataset.notes, "but not in the matrix: unknown");
}

#[test]
fn barcodes_match_with_dots_for_hyphens() {
    let files = [
        make_text_file("a.csv", "AAAC.1,CCCG.1\nActb,1,2\nCd4,3,4\n"),
        make_text_file("b.csv", ",kind\nCCCG-1,T\nAAAC-1,B\n"),
    ];
    assert_eq!(get_labels(&read_files("", &files), "kind"), ["B", "T"]);
}

#[test]
fn join_rejects_duplicate_keys_unmatched_keys_and_missing_header() {
    let body = make_label_lines().concat();
    assert_error_contains(join_labels(&format!(",cell_type\n{body}cell3,T\n")), "cell3 has more than one row");
    let unmatched_table = format!(",cell_type\n{}", body.replace("cell", "c"));
    assert_error_contains(join_labels(&unmatched_table), "No column contains the cell names");
    assert_error_contains(join_labels(&body), "Add a header row");
}

#[test]
fn levels_that_differ_only_in_case_are_reported() {
    let dataset = join_labels(&format!(",cell_type\n{}", make_label_lines().concat().replacen("NK", "nk", 1))).unwrap();
    assert_note_contains(&dataset.notes, "only in case or a full stop: nk");
}

#[test]
fn numeric_labels_are_binned_unless_they_repeat() {
    let table = format_csv(&Array2::ones([80, 2]));
    let table = append_column(&table, "stimulus", (0..80).map(|cell| 22.5 * f64::from(cell % 16)));
    let table = append_column(&append_column(&table, "age", 0..80), "note", make_names("id", 80));
    let dataset = try_read_csv(&table).unwrap();
    assert_eq!(dataset.find_column("stimulus", "").unwrap().levels.len(), 16);
    let age_bins = dataset.find_column("age", "").unwrap().count_rows_by_level().into_iter().collect_vec();
    assert_eq!((age_bins.len(), &age_bins[1]), (5, &("16 to 32".to_string(), 16)));
    assert_note_contains(&dataset.notes, "note (80 distinct values, like identifiers)");
}
