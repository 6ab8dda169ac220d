//! Labels that look like numbers keep their spelling, and quantities get one level per value.

use super::*;

/// Checks `labels` as a column and as a row of the matrix's table, and as a column of a second table.
#[track_caller]
fn assert_levels(labels: &[&str], expected_levels: &[&str]) {
    let table = Table::with_genes(&simulate_counts(24, 20, 1), HUMAN_GENES);
    let get_label = |cell: usize| labels[cell % labels.len()];
    for name in ["cluster", "sub_group"] {
        let labeled_table = table.clone().insert_column(0, name, get_label);
        let label_table = Table { columns: labeled_table.columns[..1].to_vec(), ..table.clone() };
        let label_file = make_text_file("labels.tsv", &label_table.format_text(b'\t', true));
        for files in chain(labeled_table.to_files().map(Vec::from), [vec![table.to_file(), label_file]]) {
            assert_eq!(get_labels(&read_files("", &files), name)[..labels.len()], *expected_levels);
        }
    }
}

#[test]
fn codes_keep_their_spelling() {
    let label_lists: [&[&str]; _] = [
        &["2.1", "2.10", "2.2"],
        &["3.10", "3.2"],
        &["01", "1", "002"],
        &["1e3", "2E10", "7"],
        &["90071992547409931", "90071992547409932"],
        &["20240101", "20240102", "20240103"],
    ];
    label_lists.into_iter().for_each(|labels| assert_levels(labels, labels));
}

#[test]
fn quantities_are_spelled_as_numbers() {
    assert_levels(&["1.0", "2.5", "1"], &["1", "2.5", "1"]);
    assert_levels(&["0.50", "0.25", "10.00"], &["0.5", "0.25", "10"]);
    assert_levels(&["0,5", "2"], &["0.5", "2"]);
    assert_levels(&["1e-04", "1e+05"], &["0.0001", "100000"]);
}
