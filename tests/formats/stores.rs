//! MuData, half precision, HDF5 2.0, loom attributes and CELLxGENE, from `tests/data/stores/generate.py`.

use ndarray::Array2;
use unbraid_api::protocol::ExportKind;
use unbraid_data::Dataset;
use unbraid_formats::File;

use crate::{
    file_sets::mutate_file,
    fixtures::*,
    helpers::*,
    support::{get_fixture_path, open_file, run_engine},
};

pub fn open_store_fixture(name: &str) -> [File; 1] {
    [open_file(get_fixture_path("stores").join(name))]
}

#[track_caller]
fn assert_embedding(dataset: &Dataset) {
    assert_eq!(dataset.embedding, Some(Array2::from_shape_fn([12, 2], |(cell, axis)| (2 * cell + axis) as f32 / 4.0)));
}

/// Checks `dataset` against the generator's `create_annotated_anndata`.
#[track_caller]
pub fn assert_annotated_counts(dataset: &Dataset) {
    assert_labeled_counts(dataset);
    assert_eq!(get_labels(dataset, "is_treated"), ["True", "False"].repeat(6));
    assert_eq!(get_labels(dataset, "day"), ["1", "", "3"].repeat(4));
    assert_eq!(get_labels(dataset, "dose"), ["0.1", "2.5"].repeat(6));
    assert_embedding(dataset);
}

pub fn export_h5ad(files: &[File]) -> [File; 1] {
    let result = run_engine("method=pca&latents=2", files).unwrap();
    [File::new("export.h5ad", result.export_file(ExportKind::AnnData(0)).unwrap())]
}

#[test]
fn mudata_defaults_to_counts_of_gene_modality() {
    let dataset = read_files("", &open_store_fixture("multiome.h5mu"));
    assert_labeled_counts(&dataset);
    assert_embedding(&dataset);
    assert_eq!(dataset.read_options.to_link().get_or_default("matrix"), "genes/counts");
    assert_note_contains(&dataset.notes, "of which genes was read");
}

#[test]
fn mudata_labels_are_aligned_by_cell_name() {
    let files = open_store_fixture("multiome.h5mu");
    let dataset = read_files("", &files);
    assert_eq!(get_labels(&dataset, "batch"), ["even", "odd"].repeat(6));
    assert_eq!(get_labels(&dataset, "genes:batch"), [["x"; 6], ["y"; 6]].concat());
    assert_eq!(get_labels(&dataset, "atac:cluster")[..5], ["a", "b", "b", "a", ""]);
    assert!(dataset.find_column("genes:cell_type", "factor").is_err());

    let dataset = read_files("matrix=atac", &files);
    assert_eq!(to_dense(&dataset.matrix), Array2::from_shape_fn([5, 9], |(cell, peak)| (9 * cell + peak) as f32));
    assert_eq!(get_labels(&dataset, "genes:cell_type"), ["", "B", "NK", "T", "B"]);
    assert_eq!(get_labels(&dataset, "cluster"), ["a", "a", "b", "b", "a"]);
}

#[test]
fn matrix_key_selects_modality_and_layer() {
    let files = open_store_fixture("multiome.h5mu");
    for link in ["matrix=genes", "matrix=counts", "matrix=genes/counts"] {
        assert_counts(&read_files(link, &files));
    }
    assert_matrix_close(&read_files("matrix=genes/X", &files).matrix, &make_counts().mapv(f32::ln_1p));
    assert_error_contains(try_read_files("matrix=prot", &files), "has only: atac/X, genes/X, genes/counts");
}

#[test]
fn mudata_exports_as_new_anndata() {
    let files = open_store_fixture("multiome.h5mu");
    assert!(!read_files("", &files).source.is_anndata);
    assert_labeled_counts(&read_files("", &export_h5ad(&files)));
}

#[test]
fn float16_is_read_in_matrices_columns_and_embedding() {
    let files = open_store_fixture("float16.h5ad");
    assert_annotated_counts(&read_files("", &files));
    assert_counts(&read_files("matrix=big_endian", &files));
    assert_annotated_counts(&read_files("", &export_h5ad(&files)));
}

#[test]
fn layout_5_is_read_with_each_chunk_index() {
    let files = open_store_fixture("layout-5.h5ad");
    for files in [export_h5ad(&files), files] {
        for name in ["X", "single", "fixed", "extensible", "leaf", "tree", "unfiltered"] {
            assert_labeled_counts(&read_files(&format!("matrix={name}"), &files));
        }
    }
}

#[test]
fn layout_5_checksums_are_verified() {
    let files = mutate_file(&open_store_fixture("layout-5.h5ad"), 0, |bytes| {
        let node_offset = bytes.windows(6).position(|window| window == b"BTIN\0\x0b").unwrap();
        // The last byte of the first record's size, which version 4 has no room for.
        bytes[node_offset + 21] ^= 1;
    });
    assert_error_contains(try_read_files("matrix=tree", &files), "damaged");
}

#[test]
fn loom_attributes_may_be_row_or_column_vectors() {
    let dataset = read_files("", &open_store_fixture("vectors.loom"));
    assert_labeled_counts(&dataset);
    assert_eq!(get_labels(&dataset, "day"), ["0", "1"].repeat(6));
    assert_note_contains(&dataset.notes, "tsne (not one value a row)");
}

#[test]
fn loom_references_are_resolved_beside_literal_ampersands() {
    let dataset = read_files("", &open_store_fixture("vectors.loom"));
    assert_eq!(get_labels(&dataset, "label"), ["R&D", "γδ T & B; naïve", "a<b &c;"].repeat(4));
}

#[test]
fn categorical_feature_name_names_genes() {
    let files = open_store_fixture("cellxgene.h5ad");
    assert_labeled_counts(&read_files("", &files));
    assert_eq!(read_files("matrix=X", &files).feature_names, make_names("gene", 7));
}
