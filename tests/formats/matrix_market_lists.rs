//! Identifying the lists of cells and of genes beside a Matrix Market file.

use itertools::Itertools;
use ndarray::{Array2, s};
use unbraid_core::Error;
use unbraid_formats::File;

use crate::{fixtures::*, helpers::*, matrix_market::format_array};

/// Replaces `#` in `template` with each of `indices`, and `@` with its cell type.
fn write_list(name: &str, header: &str, template: &str, indices: impl Iterator<Item = usize>) -> File {
    let format_row =
        |index: usize| template.replace('#', &index.to_string()).replace('@', make_cell_types()[index % 12]);
    make_text_file(name, &format!("{header}{}\n", indices.map(format_row).join("\n")))
}

fn write_matrix(name: &str, matrix: &Array2<f32>) -> File {
    make_text_file(name, &format_array(matrix))
}

fn write_reversed_labels(name: &str) -> File {
    write_list(name, "cell,cell_type\n", "cell#,@", (0..12).rev())
}

#[test]
fn gene_lists_in_any_layout_give_symbols() {
    let write_genes = |name, header, template| write_list(name, header, template, 0..7);
    for gene_files in [
        vec![write_genes("all_genes.csv", "gene_id,gene_name,genome\n", "ENSG0000#,gene#,hg38")],
        vec![write_genes("var.csv", "\"\",\"symbol\"\n", "\"ENSG0000#\",\"gene#\"")],
        vec![write_genes("rows.tsv", "symbol\tbiotype\n", "ENSG0000#\tgene#\tcoding")],
        vec![write_genes("features.tsv", "", "gene#\tENSG0000#")],
        vec![write_genes("features.tsv", "", "gene#\tGene Expression")],
        vec![write_genes("features.csv", ",0\n", "#,gene#")],
        vec![write_genes("features.txt", "", "ENSG0000# gene#")],
        vec![write_genes("m.genes.txt", "", "ENSG0000#"), write_genes("m.genes.names.txt", "", "gene#")],
    ] {
        let cell_file = write_list("m.barcodes.txt", "", "cell#", 0..12);
        let files = [vec![write_matrix("m.mtx", &make_counts().reversed_axes()), cell_file], gene_files].concat();
        let dataset = read_files("", &files);
        assert_counts(&dataset);
        assert!(dataset.notes.iter().all(|note| !note.contains("Not used")), "{:?}", dataset.notes);
    }
}

#[test]
fn label_table_in_another_order_is_joined_by_name() {
    for (list_name, label_name) in [
        ("barcodes.tsv", "barcode_labels.csv"),
        ("cells.txt", "annotated_barcodes.csv"),
        ("names.txt", "cell_metadata.csv"),
        ("m.mtx_cols", "design.csv"),
    ] {
        let files = [
            write_matrix("m.mtx", &make_counts().reversed_axes()),
            write_list(list_name, "", "cell#", 0..12),
            write_list("genes.txt", "", "gene#", 0..7),
            write_reversed_labels(label_name),
        ];
        assert_labeled_counts(&read_files("", &files));
    }
}

#[test]
fn label_table_does_not_replace_list_of_wrong_length() {
    for (header, cell_count) in [("", 11), ("", 13), ("barcode\n", 11)] {
        let files = [
            write_matrix("matrix.mtx", &make_counts()),
            write_list("barcodes.tsv", header, "cell#", 0..cell_count),
            write_list("genes.tsv", "", "gene#", 0..7),
            write_reversed_labels("cell_metadata.csv"),
        ];
        assert_error_contains(try_read_files("", &files), &format!("\"barcodes.tsv\" has {cell_count} rows"));
    }
}

#[test]
fn equally_likely_tables_in_different_orders_are_rejected() {
    let files = [
        write_matrix("matrix.mtx", &make_counts()),
        write_list("first.csv", "cell,batch\n", "cell#,@", 0..12),
        write_list("genes.tsv", "", "gene#", 0..7),
        write_reversed_labels("second.csv"),
    ];
    assert_error_contains(try_read_files("", &files), "same names in different orders");
}

#[test]
fn content_identifies_lists_without_conventional_names() {
    let matrix_file = write_matrix("data.mtx", &make_counts());
    let files =
        [matrix_file.clone(), write_list("a.txt", "", "ACGTACGT-#", 0..12), write_list("b.txt", "", "g#", 0..7)];
    assert_eq!(to_dense(&read_files("", &files).matrix), make_counts());

    let files = [matrix_file, write_list("rows.txt", "", "p#", 0..12), write_list("cols.txt", "", "q#", 0..7)];
    let Err(Error::Fixable { fixes, .. }) = try_read_files("", &files) else { panic!("expected a question") };
    assert!(fixes.iter().all(|fix| fix.edits_key("cells")));
    let dataset = read_files("cells=columns", &files);
    assert_eq!(to_dense(&dataset.matrix), make_counts().t());
    assert_eq!(dataset.read_options.to_link().get_values("cells"), ["columns"]);
}

#[test]
fn names_orient_square_matrix() {
    let counts = make_counts().slice_move(s![..7, ..]);
    let write_files = |[matrix_name, cell_name, gene_name]: [&str; 3], matrix: &Array2<f32>| {
        [
            write_matrix(matrix_name, matrix),
            write_list(cell_name, "", "cell#", 0..7),
            write_list(gene_name, "", "gene#", 0..7),
        ]
    };
    for (names, matrix) in [
        (["matrix.mtx", "barcodes.tsv", "features.tsv"], counts.t()),
        (["cells_x_genes.mtx", "cells_x_genes.barcodes.txt", "cells_x_genes.genes.txt"], counts.view()),
        (["E-1.mtx", "E-1.mtx_cols", "E-1.mtx_rows"], counts.t()),
    ] {
        assert_eq!(to_dense(&read_files("", &write_files(names, &matrix.to_owned())).matrix), counts, "{names:?}");
    }
    let files = write_files(["counts.mtx", "cell_names.txt", "gene_names.txt"], &counts);
    assert_error_contains(try_read_files("", &files), "cells=rows or cells=columns");
    assert_eq!(to_dense(&read_files("cells=rows", &files).matrix), counts);
}
