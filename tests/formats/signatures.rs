//! A file without a supported extension is identified by its content.

use itertools::Itertools;
use unbraid_formats::File;

use crate::{
    container_writers::*,
    fixtures::*,
    helpers::*,
    support::{get_fixture_path, inspect_link, open_file},
};

fn list_names(files: &[File]) -> Vec<String> {
    try_unpack_files(files).unwrap().into_iter().map(|file| file.name).collect()
}

#[test]
fn content_gives_the_same_data_as_the_extension() {
    let table = format_labeled_csv(&make_counts());
    let names = "csc.h5ad cells.loom 10x-v3.h5 units.nwb rates.npz rates-v5.mat rates-v73.mat";
    let mut files = names.split(' ').map(open_fixture).collect_vec();
    files.push(make_text_file("table.csv", &table));
    files.push(write_workbook("book.xlsx", &[(r#"name="Data""#, &convert_csv_to_sheet(&table))]));
    files.extend(["data.zip", "data.tar"].map(|name| write_archive(name, &make_tenx_directory())));
    for file in files {
        let compute_hashes = |file| read_files("", &[file]).compute_sha_and_hash();
        let expected_hashes = compute_hashes(file.clone());
        for untyped_file in [rename_file(&file, "download.php"), gzip_file(&rename_file(&file, "v1.2"))] {
            assert_eq!(compute_hashes(untyped_file), expected_hashes, "{}", file.name);
        }
    }
}

#[test]
fn signature_appends_its_extension() {
    let cases: [(&str, &[u8], &str); 9] = [
        ("content", b"\x93NUMPY\x01\0", "content.npy"),
        ("content", b"%%MatrixMarket matrix", "content.mtx"),
        ("content", b"X\n\0\0\0\x03", "content.rds"),
        ("content", b"\xfd7zXZ\0\0", "content.rds"),
        ("content", b"RDX3\nX\n", "content.rdata"),
        ("content", b"\xff\xfea\0,\0b\0", "content.txt"),
        ("data.tar.xz", b"\xfd7zXZ\0\0", "data.tar.xz"),
        ("content", b"{\"status\": 404, \"message\": \"\"}", "content"),
        ("paper.pdf", b"%PDF-1.7\n", "paper.pdf"),
    ];
    for (name, bytes, expected_name) in cases {
        assert_eq!(list_names(&[File::new(name, bytes.to_vec())]), [expected_name]);
    }
}

#[test]
fn web_page_is_named_as_such() {
    for name in ["content", "cells.h5ad", "data.zip"] {
        let file = make_text_file(name, "\n<!DOCTYPE html>\n<title>Sign in, please</title>");
        assert_error_contains(try_read_files("", &[file]), &format!("\"{name}\": This is a web page"));
    }
}

#[test]
fn other_files_beside_the_data_are_not_data() {
    let (cells, table) = (open_fixture("csc.h5ad"), make_text_file("table.csv", "a,b\n1,2\n"));
    let rename_all = |files: &[(&File, &str)]| files.iter().map(|(file, name)| rename_file(file, name)).collect_vec();
    let document = write_archive("paper.zip", &[make_text_file("[Content_Types].xml", "")]);
    for files in [
        rename_all(&[(&cells, "cells.h5ad"), (&table, "README"), (&cells, "cells.h5ad.bak")]),
        rename_all(&[(&table, "d/counts.csv"), (&cells, "d/cells.h5seurat")]),
        rename_all(&[(&table, "counts.csv"), (&document, "paper.docx"), (&table, "script.R")]),
        rename_all(&[(&table, "s.zarr/.zgroup"), (&cells, "s.zarr/X/0")]),
    ] {
        assert_eq!(list_names(&files), files.iter().map(|file| file.name.clone()).collect_vec());
    }
    let files = rename_all(&[(&cells, "content"), (&table, "labels.csv"), (&table, "samples.xls")]);
    assert_eq!(list_names(&files), ["content.h5", "labels.csv", "samples.xls.txt"]);
}

#[test]
fn saved_run_needs_no_extension() {
    let file = open_file(get_fixture_path("saved/v1-dpca.unbraid"));
    assert_eq!(inspect_link("", &[rename_file(&file, "content")]).unwrap(), inspect_link("", &[file]).unwrap());
}
