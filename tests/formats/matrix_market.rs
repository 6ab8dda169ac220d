//! The entries of a Matrix Market file.

use itertools::Itertools;
use ndarray::Array2;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use unbraid_formats::File;

use crate::{fixtures::*, helpers::*};

pub fn format_array(matrix: &Array2<f32>) -> String {
    let (row_count, column_count) = matrix.dim();
    format!("%%MatrixMarket matrix array real general\n{row_count} {column_count}\n{}\n", matrix.t().iter().join("\n"))
}

fn add_lists(matrix_text: &str, [cell_count, gene_count]: [usize; 2]) -> [File; 3] {
    [
        make_text_file("matrix.mtx", matrix_text),
        make_text_file("barcodes.tsv", &make_names("cell", cell_count).join("\n")),
        make_text_file("genes.tsv", &make_names("gene", gene_count).join("\n")),
    ]
}

/// Returns an array of cells × genes, and lists with headers, quotes and row numbers.
pub fn make_dense_file_set() -> [File; 3] {
    let cell_rows =
        make_cell_types().iter().enumerate().map(|(cell, kind)| format!("{cell},cell{cell},{kind}\n")).join("");
    let gene_rows = (0..7).map(|gene| format!("\"{}\" \"gene{gene}\"\n", gene + 1)).join("");
    [
        make_text_file("counts.mtx", &format_array(&make_counts())),
        make_text_file("cells.csv", &format!(",name,cell_type\n{cell_rows}")),
        make_text_file("genes.txt", &format!("\"x\"\n{gene_rows}")),
    ]
}

#[test]
fn array_is_read_with_lists_of_r_and_pandas() {
    assert_labeled_counts(&read_files("", &make_dense_file_set()));
}

#[test]
fn entries_span_blocks_and_become_unsorted_late() {
    let matrix = Array2::from_shape_fn([150, 100], |(cell, gene)| (cell * gene % 11) as f32);
    let padding = " ".repeat(300);
    let lines =
        matrix.indexed_iter().map(|((cell, gene), value)| format!("{} {} {value}{padding}\n", gene + 1, cell + 1));
    let text =
        format!("%%MatrixMarket matrix coordinate integer general\n100 150 15001\n{}1 1 5", String::from_iter(lines));
    let mut expected = matrix;
    expected[[0, 0]] += 5.0;
    assert_eq!(to_dense(&read_files("", &add_lists(&text, [150, 100])).matrix), expected);
}

#[test]
fn reader_names_the_invalid_line() {
    for (content, expected_text) in [
        ("coordinate real general\n2 3 2\n1 1 1\n\n1 2 x\n", "line 5 is not three numbers"),
        ("coordinate real general\n2 3 1\n1 1 1 1\n", "line 3 is not three numbers"),
        ("coordinate real general\n2 3 1\n0 1 1\n", "line 3 has a row or a column outside"),
        ("coordinate pattern general\n2 3 1\n1 4\n", "line 3 has a row or a column outside"),
        ("coordinate real general\n2 3 1\n1 1 1\n1 2 1\n", "more than its 1 entries"),
        ("coordinate real general\n2 3 200000000\n1 1 1\n", "too few for 200000000 entries"),
        ("coordinate real general\n2 90000000 1\n1 1 1\n", "90,000,000 needed"),
        ("array real general\n2 3\n1\n2\n", "declares 6 entries and has 2"),
        ("coordinate complex general\n2 3 0\n", "\"coordinate complex\""),
        ("coordinate real symmetric\n3 3 0\n", "is symmetric"),
    ] {
        let files = add_lists(&format!("%%MatrixMarket matrix {content}"), [3, 2]);
        assert_error_contains(try_read_files("", &files), expected_text);
    }
}

#[test]
fn link_selects_among_matrices_and_defaults_to_counts() {
    let [_, cell_file, gene_file] = add_lists("", [12, 7]);
    let write_matrix = |name, scale: f32| make_text_file(name, &format_array(&(make_counts() * scale)));
    let files = [write_matrix("s1_normalised.mtx", 0.5), write_matrix("s1_raw.mtx", 1.0), cell_file, gene_file];
    assert_counts(&read_files("", &files));
    assert_eq!(to_dense(&read_files("matrix=normalised", &files).matrix), make_counts() * 0.5);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn written_matrix_is_read_back(
        mut entries in vec((0..5_usize, 0..3_usize, 0..4_000_u16), 1..20),
        field in select(&["integer", "unsigned-integer", "real", "Double", "pattern", "array"][..]),
        sort_axis in 0..3,
        (separator, line_break) in (select(&[" ", "\t", "  "][..]), select(&["\n", "\r\n", " \n\n%\n"][..])),
        has_cells_in_rows: bool,
        is_compressed: bool,
    ) {
        entries.sort_by_key(|&(cell, gene, _)| [cell, gene, 0][sort_axis as usize]);
        let orient = |cell: usize, gene: usize| {
            if has_cells_in_rows { [cell, gene] } else { [gene, cell] }.iter().join(separator)
        };
        let mut expected = Array2::zeros([5, 3]);
        let mut lines = vec![
            format!("%%MatrixMarket matrix coordinate {field} general"),
            format!("{} {}", orient(5, 3), entries.len()),
        ];
        for &(cell, gene, count) in &entries {
            let (count, fraction) = (f32::from(count), f32::from(count) / 8.0 - 9.0);
            let (value, text) = match field {
                "pattern" => (1.0, String::new()),
                "real" => (fraction, fraction.to_string()),
                "Double" | "array" => (fraction, format!("{fraction:e}")),
                _ => (count, count.to_string()),
            };
            expected[[cell, gene]] += value;
            lines.push(format!("{}{separator}{text}", orient(cell + 1, gene + 1)));
        }
        let array = if has_cells_in_rows { expected.clone() } else { expected.t().to_owned() };
        let text = if field == "array" { format_array(&array) } else { lines.join(line_break) };
        let files = add_lists(&text, [5, 3]).map(|file| if is_compressed { gzip_file(&file) } else { file });
        prop_assert_eq!(to_dense(&read_files("", &files).matrix), expected);
    }
}
