//! Which of several tables are samples, and how the others are joined to them.

use std::ops::Range;

use itertools::Itertools;
use ndarray::Array3;
use unbraid_formats::File;

use crate::{fixtures::*, helpers::*, writers::*};

/// Writes simulated counts as cells × genes, with the cells `c0`, `c1`, … in every sample.
fn write_rows(name: &str, seed: u32, cell_count: usize, genes: &[String]) -> File {
    let counts = simulate_counts(seed, [cell_count, genes.len()], 2.0);
    let lines = counts.outer_iter().enumerate().map(|(cell, row)| format!("c{cell},{}\n", row.iter().join(",")));
    make_text_file(name, &format!("cell,{}\n{}", genes.join(","), lines.format("")))
}

/// As [`write_rows`], but transposed.
fn write_columns(name: &str, seed: u32, cell_count: usize, genes: &[String]) -> File {
    let counts = simulate_counts(seed, [cell_count, genes.len()], 2.0);
    let lines =
        genes.iter().zip(counts.columns()).map(|(gene, column)| format!("{gene},{}\n", column.iter().join(",")));
    make_text_file(name, &format!("gene,{}\n{}", make_names("c", cell_count).join(","), lines.format("")))
}

fn make_symbols(genes: Range<usize>) -> Vec<String> {
    let get_letter = |index: usize| char::from(b'H' + (index % 18) as u8);
    genes.map(|gene| format!("Z{}{}", get_letter(gene), get_letter(gene / 18))).collect()
}

fn make_ids(genes: Range<usize>, suffix: &str) -> Vec<String> {
    genes.map(|gene| format!("ENSG{gene:08}{suffix}")).collect()
}

fn write_gene_table(gene_count: usize) -> File {
    let names = make_ids(0..gene_count, "").into_iter().zip(make_symbols(0..gene_count));
    let lines = names.zip(1..).map(|((id, symbol), number)| format!("{id},{symbol},{},{}\n", 7 * number, 9 * number));
    make_text_file("map.csv", &format!("id,symbol,hgnc,omim\n{}", lines.format("")))
}

#[track_caller]
fn read_shape(files: &[File]) -> (usize, usize) {
    let dataset = read_files("", files);
    (dataset.row_names.len(), dataset.feature_names.len())
}

#[test]
fn small_count_tables_are_samples() {
    let genes = make_symbols(0..30);
    assert_eq!(read_shape(&[write_columns("a.csv", 1, 20, &genes), write_columns("b.csv", 2, 4, &genes)]), (24, 30));
    assert_eq!(read_shape(&[write_columns("a.csv", 1, 6, &genes), write_columns("b.csv", 2, 7, &genes)]), (13, 30));
    assert_eq!(
        read_shape(&[write_rows("a.csv", 1, 20, &genes[..9]), write_rows("b.csv", 2, 15, &genes[..6])]),
        (35, 6)
    );
    let files = [open_fixture("10x-v3.h5"), write_rows("b.csv", 2, 5, &make_names("gene", 7))];
    assert_eq!(read_shape(&files), (17, 7));
}

#[test]
fn count_table_with_other_genes_is_never_labels() {
    for directory in ["", "study/"] {
        let first_file = write_rows(&format!("{directory}a.csv"), 1, 20, &make_symbols(0..20));
        let list_files =
            |genes| [first_file.clone(), write_rows(&format!("{directory}b.csv"), 2, 15, &make_symbols(genes))];
        assert_error_contains(try_read_files("", &list_files(20..40)), "no gene in common");
        assert_eq!(read_shape(&list_files(17..40)), (35, 3));
    }
}

#[test]
fn count_table_in_another_directory_is_a_sample() {
    let table = write_columns("other/counts.csv", 1, 11, &make_names("gene", 7));
    assert_eq!(read_shape(&[make_tenx_directory().to_vec(), vec![table]].concat()), (23, 7));
}

#[test]
fn malformed_count_table_in_directory_is_an_error() {
    let genes = make_symbols(0..30);
    let table = write_columns("study/b.csv", 2, 15, &genes);
    let (text, gzip_bytes) = (table.read_text().unwrap(), std::io::Read::bytes(gzip_file(&table).open_reader()));
    for file in [
        make_text_file("study/b.csv", &text[..text.find('\n').unwrap() + 14]),
        make_text_file("study/b.csv", &text.replacen("\nZIH,", "\nZIH,1,", 1)),
        File::new("study/b.csv", [text.as_bytes(), b"\xe9,1\n"].concat()),
        File::new("study/b.csv.gz", gzip_bytes.take(120).map(Result::unwrap).collect_vec()),
    ] {
        assert_error_contains(try_read_files("", &[write_columns("study/a.csv", 1, 20, &genes), file]), "study/b.csv");
    }
}

#[test]
fn large_gene_table_is_not_a_sample() {
    let dataset = read_files("", &[write_columns("a.csv", 1, 6, &make_ids(0..20, "")), write_gene_table(300)]);
    assert_eq!((dataset.row_names.len(), dataset.feature_names), (6, make_symbols(0..20)));
}

#[test]
fn identifiers_match_other_versions_and_symbols() {
    let first_file = write_columns("a.csv", 1, 12, &make_ids(0..20, ".3"));
    assert_eq!(read_shape(&[first_file.clone(), write_columns("b.csv", 2, 13, &make_ids(2..22, ".4"))]), (25, 18));
    let files = [first_file, write_columns("b.csv", 2, 13, &make_symbols(2..22)), write_gene_table(30)];
    assert_eq!(read_files("", &files).feature_names, make_symbols(2..20));
}

#[test]
fn copy_with_fewer_genes_is_not_a_second_sample() {
    let table = write_columns("a.csv", 1, 20, &make_symbols(0..30));
    let text = table.read_text().unwrap();
    let filtered_text = text.lines().take(1).chain(text.lines().rev().take(24)).join("\n");
    assert_eq!(read_shape(&[table, make_text_file("0.csv", &filtered_text)]), (20, 30));
}

#[test]
fn label_table_with_more_numbers_is_not_the_matrix() {
    let format_line = |cell: usize| {
        format!("c{cell},{},{}\n", ["B", "T"][cell % 2], (0..14).map(|index| format!("0.{cell}{index}77")).join(","))
    };
    let text = format!("cell,type,{}\n{}", make_names("qc", 14).join(","), (0..20).map(format_line).join(""));
    let dataset = read_files("", &[write_rows("a.csv", 1, 20, &make_symbols(0..11)), make_text_file("qc.csv", &text)]);
    assert_eq!(dataset.feature_names, make_symbols(0..11));
    assert_eq!(get_labels(&dataset, "type"), ["B", "T"].repeat(10));
}

#[test]
fn labels_of_equally_named_cells_need_their_sample() {
    let read_labels = |names: [&str; 2]| {
        let genes = make_symbols(0..20);
        let write_labels = |index: usize| {
            make_text_file(
                names[index],
                &format!("cell,type\n{}", (0..12).map(|cell| format!("c{cell},t{index}\n")).join("")),
            )
        };
        let files = [
            write_rows("GSM1_ko.csv", 1, 12, &genes),
            write_rows("GSM2_wt.csv", 2, 12, &genes),
            write_labels(0),
            write_labels(1),
        ];
        Ok(get_labels(&try_read_files("", &files)?, "type").concat())
    };
    assert_eq!(read_labels(["ko_types.csv", "wt_types.csv"]).unwrap(), "t0".repeat(12) + &"t1".repeat(12));
    assert_error_contains(read_labels(["first.csv", "second.csv"]), "have the same cell names");
}

#[test]
fn sample_sheet_matches_numbers_and_other_punctuation() {
    for (names, sheet) in [
        (["s_1", "s_2"], "replicate,sample,diet\n2,1,chow\n1,2,fat\n"),
        (["s1", "s2"], "id,diet\n2,fat\n1,chow\n"),
        (["Donor-1", "Donor-10"], "id,diet\ndonor10,fat\ndonor1,chow\n"),
        (["CD4+", "CD4-"], "id,diet\nCD4-,fat\nCD4+,chow\n"),
    ] {
        let write_sample =
            |index: usize| write_rows(&format!("{}.csv", names[index]), index as u32, 6, &make_symbols(0..20));
        let dataset = read_files("", &[write_sample(0), write_sample(1), make_text_file("sheet.csv", sheet)]);
        assert_eq!(get_labels(&dataset, "diet"), [["chow"; 6], ["fat"; 6]].concat(), "{names:?}");
    }
}

#[test]
fn triplet_prefix_needs_no_separator() {
    let rename_file =
        |prefix: &str, file: &File| File::new(format!("{prefix}{}", file.base_name()), file.read_bytes().unwrap());
    let files = ["KO", "WT"].map(|prefix| make_tenx_directory().map(|file| rename_file(prefix, &file))).concat();
    assert_eq!(read_shape(&files), (24, 7));
}

fn read_trial_labels(name: &str, text: &str, column_name: &str) -> unbraid_core::Result<String> {
    let rates = Array3::from_shape_fn([3, 6, 8], |(neuron, trial, bin)| (1 + neuron * trial + bin) as f32);
    let [array_file] = write_npz(&[("rates", rates.into_dyn())]);
    let dataset = try_read_files("axis=neuron&axis=trial&axis=time", &[array_file, make_text_file(name, text)])?;
    Ok(get_labels(&dataset, column_name).join("|"))
}

#[test]
fn single_column_labels_rows_in_order() {
    for (name, text, column_name, expected_labels) in [
        ("trials.csv", "side\nL\nR\nR\nL\nL\nR\n\n", "side", "L|R|R|L|L|R"),
        ("cue.txt", "L\r\nR\r\nR\r\nL\r\nL\r\nR", "cue", "L|R|R|L|L|R"),
        ("angle.txt", "0\n90\n90\n0\n0\n90\n", "angle", "0|90|90|0|0|90"),
        ("angle.csv", "0\n0\n90\n90\n0\n0\n90\n", "angle", "0|90|90|0|0|90"),
        ("trials.csv", "\"x\"\n\"a, b\"\n\"c\"\n\"\"\n\"c\"\n\"a, b\"\n\n", "x", "a, b|c||c|a, b|"),
        ("trials.csv", "cue\ngo up\ngo in\ngo in\ngo up\ngo up\ngo in\n", "cue", "go up|go in|go in|go up|go up|go in"),
    ] {
        assert_eq!(read_trial_labels(name, text, column_name).unwrap(), expected_labels, "{text:?}");
    }
    assert_error_contains(read_trial_labels("trials.csv", "side\nL\nR\nR\nL\nL\n", "side"), "has 5 rows");
    let label_file = make_text_file("cell_type.txt", &make_cell_types().join("\n"));
    assert_labeled_counts(&read_files("", &[open_fixture("10x-v3.h5"), label_file]));
}

#[test]
fn trial_table_identifies_trial_axis() {
    let rates = Array3::from_shape_fn([12, 3, 8], |(trial, neuron, bin)| (1 + neuron * trial + bin) as f32);
    let [array_file] = write_npz(&[("rates", rates.into_dyn())]);
    let format_line =
        |trial: usize| format!("{},{}\n", ["L", "R"][trial % 2], (0..12).map(|index| index * trial).join(","));
    let text = format!("side,{}\n{}", make_names("m", 12).join(","), (0..12).map(format_line).join(""));
    let dataset = read_files("", &[array_file, make_text_file("trials.csv", &text)]);
    assert_eq!((dataset.feature_names.len(), get_labels(&dataset, "side")), (3, ["L", "R"].repeat(6)));
}

#[test]
fn long_count_table_is_not_gene_annotation() {
    let lines = (0..140).map(|index| format!("other{},gene{},{}\n", index / 7, index % 7, index % 5));
    let table = make_text_file("long.csv", &format!("cell,gene,count\n{}", lines.format("")));
    assert_error_contains(try_read_files("", &[open_fixture("10x-v3.h5"), table]), "cannot be joined");
}
