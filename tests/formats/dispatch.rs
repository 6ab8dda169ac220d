//! The selection of a reader by extension and content.

use unbraid_formats::File;

use crate::{fixtures::*, helpers::*};

fn open_fixture_as(fixture_name: &str, file_name: &str) -> [File; 1] {
    [File::new(file_name, open_fixture(fixture_name).read_bytes().unwrap())]
}

#[test]
fn hdf5_content_selects_reader() {
    for file_name in ["cells.h5", "cells.hdf5", "cells.loom", "cells.h5ad", "CELLS.H5"] {
        assert_labeled_counts(&read_files("", &open_fixture_as("dense.h5ad", file_name)));
        assert_labeled_counts(&read_files("", &open_fixture_as("cells.loom", file_name)));
    }
    assert_counts(&read_files("", &open_fixture_as("10x-v3.h5", "cells.loom")));
}

#[test]
fn h5ad_and_nwb_extensions_select_reader() {
    assert_error_contains(try_read_files("", &open_fixture_as("10x-v3.h5", "cells.h5ad")), "no X, raw or layer");
    assert_error_contains(try_read_files("", &open_fixture_as("cells.loom", "cells.nwb")), "no units");
    let [matrix, expected_matrix] =
        ["units.h5", "units.nwb"].map(|name| to_dense(&read_files("", &open_fixture_as("units.nwb", name)).matrix));
    assert_eq!(matrix, expected_matrix);
}

#[test]
fn gzipped_binary_file_is_decompressed() {
    assert_labeled_counts(&read_files("", &[gzip_file(&open_fixture("csc.h5ad"))]));
    assert_rates(&read_files("", &[gzip_file(&open_fixture("rates.npz"))]), STIMULUS_LEVELS);
}

#[test]
fn unsupported_extension_error_lists_supported_extensions() {
    let files = [File::new("pbmc.qs", vec![0; 64])];
    assert_error_contains(
        try_read_files("", &files),
        "cannot read \"pbmc.qs\". The supported extensions are .h5ad, .h5",
    );
}

#[test]
fn two_recordings_are_rejected() {
    let files = [open_fixture("rates.npz"), open_fixture("units.nwb")];
    assert_error_contains(try_read_files("", &files), "Open one at a time");
}

#[test]
fn matrix_table_names_dataset_and_errors() {
    let label_file = make_text_file("a.csv", ",kind\ncell0,B\ncell1,T\n");
    let table = format_csv(&make_counts());
    assert_eq!(read_files("", &[label_file.clone(), make_text_file("b.csv", &table)]).title, "b.csv");
    let invalid_file = make_text_file("b.csv", &table.replace("cell0,0", "cell0,x"));
    assert_error_contains(try_read_files("", &[label_file, invalid_file]), "\"b.csv\": Line 2");
}
