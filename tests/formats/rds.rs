//! R objects that `tests/data/rds/generate.R` wrote.

use ndarray::{Array2, array};
use unbraid_core::Result;
use unbraid_data::Dataset;
use unbraid_formats::File;

use crate::{
    file_sets::read_raw_bytes,
    helpers::*,
    rds_properties::compress_bytes,
    support::{get_fixture_path, open_file},
};

const GENES: [&str; 6] = ["ACTB", "B2M", "CD3E", "CD14", "LYZ", "NKG7"];

pub fn open_rds_fixture(name: &str) -> File {
    open_file(get_fixture_path("rds").join(name))
}

/// Removes the gzip layer, whose checksum would hide a mutation from the parser.
pub fn decompress_rds_fixture(name: &str) -> File {
    File::new(name, open_rds_fixture(name).read_bytes().unwrap())
}

fn try_read_fixture(link: &str, name: &str) -> Result<Dataset> {
    try_read_files(link, &[open_rds_fixture(name)])
}

#[track_caller]
fn read_fixture(link: &str, name: &str) -> Dataset {
    try_read_fixture(link, name).unwrap()
}

fn make_expected_counts() -> Array2<f32> {
    Array2::from_shape_fn([12, 6], |(cell, gene)| ((3 * cell + gene * gene) % 7) as f32)
}

#[track_caller]
fn assert_expected_counts(dataset: &Dataset) {
    assert_eq!(to_dense(&dataset.matrix), make_expected_counts(), "{}", dataset.title);
    assert_eq!(dataset.feature_names, GENES, "{}", dataset.title);
    let cell_names: Vec<_> = (1..=12).map(|number| format!("AAACCTGA{number:02}-1")).collect();
    assert_eq!(dataset.row_names, cell_names, "{}", dataset.title);
}

#[track_caller]
fn assert_expected_labels(dataset: &Dataset) {
    assert_expected_label_values(dataset);
    assert_eq!(dataset.find_column("stage", "factor").unwrap().levels, ["mid", "late", "early"]);
}

#[track_caller]
fn assert_expected_label_values(dataset: &Dataset) {
    assert_eq!(get_labels(dataset, "stage"), ["late", "early", "mid"].repeat(4), "{}", dataset.title);
    assert_eq!(get_labels(dataset, "donor"), [["d1"; 6], [""; 6]].concat());
    assert_eq!(get_labels(dataset, "is_doublet"), ["TRUE", "FALSE", "", "FALSE"].repeat(3));
}

#[track_caller]
fn assert_expected_embedding(dataset: &Dataset) {
    let expected = Array2::from_shape_fn([12, 2], |(cell, axis)| (cell + 1) as f32 * [0.5, -0.5][axis]);
    assert_eq!(dataset.embedding, Some(expected));
}

#[test]
fn matrix_classes_give_same_dataset() {
    for stem in ["dgc", "dgt", "dgr", "dge", "integer-matrix", "data-frame", "gene-column", "transposed"] {
        assert_expected_counts(&read_fixture("", &format!("{stem}.rds")));
    }
}

#[test]
fn logical_and_pattern_matrices_have_ones() {
    for name in ["lgc.rds", "ngc.rds"] {
        assert_eq!(to_dense(&read_fixture("", name).matrix), make_expected_counts().mapv(|count| count.min(1.0)));
    }
}

#[test]
fn cells_key_overrides_orientation() {
    for name in ["dgc.rds", "dgr.rds", "dgt.rds", "data-frame.rds"] {
        assert_eq!(to_dense(&read_fixture("cells=rows", name).matrix), make_expected_counts().t());
    }
}

#[test]
fn label_table_shows_orientation_of_matrix_with_arbitrary_names() {
    let dataset = read_fixture("", "arbitrary-names.rds");
    assert_eq!(to_dense(&dataset.matrix), make_expected_counts().t());
    assert_note_contains(&dataset.notes, "cells=rows");
    let rows: String = (1..=12).map(|number| format!("w{number},{}\n", ["B", "T"][number % 2])).collect();
    let label_file = make_text_file("labels.csv", &format!(",kind\n{rows}"));
    let dataset = read_files("", &[open_rds_fixture("arbitrary-names.rds"), label_file]);
    assert_eq!(to_dense(&dataset.matrix), make_expected_counts());
    assert_eq!(get_labels(&dataset, "kind"), ["T", "B"].repeat(6));
}

#[test]
fn compressions_and_versions_give_same_dataset_within_gzip() {
    for name in ["dgc.rds", "dgc-version-2.rds", "dgc-bzip2.rds", "dgc-xz.rds", "dgc-zstd.rds"] {
        assert_expected_counts(&read_fixture("", name));
        let file = File::new("GSE1_counts.RDS.gz", compress_bytes(&read_raw_bytes(&open_rds_fixture(name))));
        assert_expected_counts(&read_files("", &[file]));
    }
}

#[test]
fn workspace_must_have_one_dataset() {
    let dataset = read_fixture("", "workspace.RData");
    assert_expected_counts(&dataset);
    assert_expected_labels(&dataset);
    assert_note_contains(&dataset.notes, "not read: genes (character)");
    assert_error_contains(try_read_fixture("", "two-matrices.rda"), "antibody_counts (dgCMatrix)");
}

#[test]
fn data_frame_in_second_file_is_label_table() {
    for name in ["labels.rds", "tibble.rds", "bioconductor-labels.rds"] {
        let dataset = read_files("", &[open_rds_fixture(name), open_rds_fixture("dgc.rds")]);
        assert_expected_counts(&dataset);
        assert_expected_label_values(&dataset);
    }
}

#[test]
fn counts_and_labels_are_found_in_data_frames_and_lists() {
    for name in [
        "labeled-counts.rds",
        "data-frames.RData",
        "data-frames-and-embedding.RData",
        "analysis-list.rds",
        "data-frame-assay.rds",
    ] {
        let dataset = read_fixture("", name);
        assert_expected_counts(&dataset);
        assert_expected_label_values(&dataset);
    }
    assert_expected_counts(&read_fixture("", "feature-types.rds"));
}

#[test]
fn matrix_key_selects_element_of_list() {
    assert_error_contains(try_read_fixture("", "list.rds"), "first (dgCMatrix), second (dgCMatrix). Set matrix");
    assert_expected_counts(&read_fixture("matrix=second", "list.rds"));
    let dataset = read_fixture("matrix=data", "analysis-list.rds");
    assert_matrix_close(&dataset.matrix, &make_expected_counts().mapv(f32::ln_1p));
}

#[test]
fn bytes_after_object_are_rejected() {
    let bytes = [read_raw_bytes(&open_rds_fixture("dgc.rds")), vec![0]].concat();
    assert_error_contains(try_read_files("", &[File::new("counts.rds", bytes)]), "after the end of the R object");
}

#[test]
fn unsupported_object_error_names_cause() {
    for (name, expected_text) in [
        ("labels.rds", "open it together with the matrix"),
        ("ascii.rds", "ascii = TRUE"),
        ("delayed.rds", "counts has the class DelayedMatrix"),
        ("seurat-5-on-disk.rds", "RNA/counts has the class MatrixDir"),
    ] {
        assert_error_contains(try_read_fixture("", name), expected_text);
    }
}

#[test]
fn single_cell_experiment_has_counts_of_genes_with_symbols() {
    let dataset = read_fixture("", "sce.rds");
    assert_expected_counts(&dataset);
    assert_expected_labels(&dataset);
    assert_expected_embedding(&dataset);
    assert_eq!(read_fixture("names=index", "sce.rds").feature_names[0], "ENSG00000000001");
    assert_matrix_close(&read_fixture("matrix=logcounts", "sce.rds").matrix, &make_expected_counts().mapv(f32::ln_1p));
}

#[test]
fn column_classes_become_labels() {
    let dataset = read_fixture("", "sce.rds");
    assert_eq!(get_labels(&dataset, "batch"), [&["b"; 5][..], &["a"; 7]].concat());
    assert_eq!(get_labels(&dataset, "qc.is_low"), ["TRUE", "FALSE"].repeat(6));
    assert_eq!(get_labels(&dataset, "date"), ["2000-02-29", "2023-12-31", "1969-01-01"].repeat(4));
    assert_eq!(get_labels(&dataset, "tissue"), ["côlon", "foie"].repeat(6));
    assert_eq!(get_labels(&dataset, "plate"), ["7", "10"].repeat(6));
    assert_eq!(get_labels(&dataset, "position")[9..], ["10", "11", "12"]);
    assert_eq!(get_labels(&dataset, "dose"), [["0.5"; 6], ["2"; 6]].concat());
}

#[test]
fn summarized_experiment_names_unnamed_assay() {
    for name in ["ranged.rds", "reference-class.rds"] {
        let dataset = read_fixture("", name);
        assert_expected_counts(&dataset);
        assert_expected_labels(&dataset);
    }
}

#[test]
fn seurat_default_is_rna_counts_with_labels_by_cell_name() {
    for name in ["seurat-4.rds", "seurat-5-split.rds"] {
        let dataset = read_fixture("", name);
        assert_expected_counts(&dataset);
        assert_expected_labels(&dataset);
        assert_expected_embedding(&dataset);
        assert_eq!(get_labels(&dataset, "active.ident"), ["T", "B"].repeat(6));
        assert!(dataset.read_options.resolved_values.contains(&("matrix".into(), "RNA/counts".into())));
    }
}

#[test]
fn matrix_key_selects_seurat_assay_or_layer() {
    for name in ["seurat-4.rds", "seurat-5-split.rds"] {
        for link in ["matrix=RNA/data", "matrix=data"] {
            assert_matrix_close(&read_fixture(link, name).matrix, &make_expected_counts().mapv(f32::ln_1p));
        }
        assert_eq!(read_fixture("matrix=ADT", name).feature_names, ["CD4-tag", "CD8-tag"]);
        assert_error_contains(try_read_fixture("matrix=SCT", name), "RNA/counts");
    }
    assert_eq!(read_fixture("matrix=scale.data", "seurat-4.rds").feature_names, GENES[..3]);
    assert_eq!(get_labels(&read_fixture("matrix=RNA/counts.mid", "seurat-5-split.rds"), "stage"), ["mid"; 4]);
}

#[test]
fn seurat_without_counts_has_normalized_values() {
    let dataset = read_fixture("", "seurat-4-no-counts.rds");
    assert_matrix_close(&dataset.matrix, &make_expected_counts().mapv(f32::ln_1p));
    assert!(dataset.find_column("active.ident", "factor").is_err(), "it has only one value");
}

#[test]
fn merged_layers_match_join_layers() {
    let dataset = read_fixture("", "seurat-5-merged.rds");
    assert_eq!(dataset.feature_names, ["LYZ", "B2M", "ACTB", "CD3E", "NKG7", "CD14"]);
    // `generate.R` prints the result of `JoinLayers`.
    let expected = array![
        [2, 5, 1, 4, 0, 3, 6, 2, 5, 1, 4, 0],
        [1, 4, 0, 3, 6, 2, 5, 1, 4, 0, 3, 6],
        [0, 3, 6, 2, 5, 0, 0, 0, 0, 0, 0, 0],
        [4, 0, 3, 6, 2, 5, 1, 4, 0, 3, 6, 2],
        [0, 0, 0, 0, 0, 5, 1, 4, 0, 3, 6, 2],
        [0, 0, 0, 0, 0, 3, 6, 2, 5, 1, 4, 0],
    ];
    assert_eq!(to_dense(&dataset.matrix).t(), expected.mapv(|count| count as f32));
    assert_note_contains(&dataset.notes, "A gene that a layer lacks is 0");
}

#[test]
fn layers_of_feature_types_are_not_joined() {
    assert_expected_counts(&read_fixture("", "seurat-5-modalities.rds"));
}
