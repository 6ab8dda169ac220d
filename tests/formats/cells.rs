//! Every single-cell format yields the same counts, names and labels.

use ndarray::s;

use crate::{fixtures::*, helpers::*};

#[test]
fn labeled_formats_yield_same_dataset() {
    for name in ["dense.h5ad", "csc.h5ad", "anndata-0.6.h5ad", "anndata-0.7.h5ad", "cells.loom", "cells.mat"] {
        let dataset = read_files("", &[open_fixture(name)]);
        assert_labeled_counts(&dataset);
        assert_eq!(dataset.default_factor_names, ["cell_type"], "{name}");
    }
}

#[test]
fn hash_is_independent_of_format() {
    let compute_sha = |name| read_files("", &[open_fixture(name)]).compute_sha();
    for name in ["csc.h5ad", "anndata-0.6.h5ad", "cells.loom"] {
        assert_eq!(compute_sha(name), compute_sha("dense.h5ad"), "{name}");
    }
    assert_ne!(compute_sha("10x-v2.h5"), compute_sha("dense.h5ad"), "the hash must include the labels");
}

#[test]
fn cell_ranger_reader_retains_only_genes() {
    assert_counts(&read_files("", &[open_fixture("10x-v2.h5")]));
    let dataset = read_files("", &[open_fixture("10x-v3.h5")]);
    assert_counts(&dataset);
    assert_note_contains(&dataset.notes, "1 feature of type Antibody Capture");
}

#[test]
fn tenx_directory_accepts_gzip_and_unrelated_files() {
    assert_counts(&read_files("", &make_tenx_directory()));
    let mut files = make_tenx_directory().map(|file| gzip_file(&file)).to_vec();
    files.extend([make_text_file("run/.DS_Store", ""), make_text_file("run/metrics.csv", "reads,cells\n100,twelve\n")]);
    let dataset = read_files("", &files);
    assert_counts(&dataset);
    assert_note_contains(&dataset.notes, "Not used: \"run/metrics.csv\"");
}

#[test]
fn tenx_directory_requires_feature_file() {
    assert_error_contains(try_read_files("", &make_tenx_directory()[..2]), "requires features.tsv");
}

#[test]
fn link_selects_gene_names() {
    let gene_ids = make_names("ENSG", 7);
    for (link, name) in [("names=id", "dense.h5ad"), ("names=id", "10x-v3.h5"), ("names=Accession", "cells.loom")] {
        assert_eq!(read_files(link, &[open_fixture(name)]).feature_names, gene_ids, "{name}");
    }
    assert_eq!(read_files("names=id", &make_tenx_directory()).feature_names, gene_ids);
    assert_error_contains(try_read_files("names=symbol", &[open_fixture("dense.h5ad")]), "has only: index, id");
}

#[test]
fn link_selects_matrix_and_defaults_to_counts() {
    let files = [open_fixture("layers.h5ad")];
    assert_labeled_counts(&read_files("", &files));
    let spliced_counts = make_counts().slice_move(s![.., ..4]);
    let unspliced_counts = 2.0 * &spliced_counts;
    assert_eq!(to_dense(&read_files("matrix=unspliced", &files).matrix), unspliced_counts);
    let dataset = read_files("matrix=X", &files);
    assert_matrix_close(&dataset.matrix, &spliced_counts.mapv(f32::ln_1p));
    assert_eq!(dataset.splicing_layers.unwrap().each_ref().map(to_dense), [spliced_counts, unspliced_counts]);
    assert_error_contains(try_read_files("matrix=counts", &files), "has only: X, raw, spliced, unspliced");
}

#[test]
fn reader_accepts_dense_float16() {
    assert_labeled_counts(&read_files("", &[open_fixture("float16.h5ad")]));
}
