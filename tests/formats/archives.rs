//! Zip and tar files are read as the files that they contain.

use itertools::Itertools;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
};
use tar::{EntryType, Header};
use unbraid_core::limits::FILE_LIMIT;
use unbraid_formats::File;
use zip::CompressionMethod;

use crate::{
    container_writers::*, corruption::create_config, file_sets::*, fixtures::*, helpers::*, support::run_engine,
};

const ARCHIVE_NAMES: [&str; 4] = ["data.zip", "data.tar", "data.tar.gz", "data.tgz"];
const CENTRAL_HEADER_MAGIC: &[u8] = b"PK\x01\x02";

fn list_unpacked_names(files: &[File]) -> Vec<String> {
    try_unpack_files(files).unwrap().into_iter().map(|file| file.name).sorted().collect()
}

fn make_count_file(name: &str) -> File {
    make_text_file(name, &format_csv(&make_counts()))
}

/// Overwrites the bytes at `offset` from the first occurrence of `marker`.
fn patch_file(file: File, marker: &[u8], offset: usize, patch: &[u8]) -> Vec<File> {
    mutate_file(&[file], 0, |bytes| {
        let start = bytes.windows(marker.len()).position(|window| window == marker).unwrap() + offset;
        bytes[start..start + patch.len()].copy_from_slice(patch);
    })
}

fn make_tar_header(path: &str, entry_type: EntryType, byte_count: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_path(path).unwrap();
    header.set_entry_type(entry_type);
    header.set_size(byte_count);
    header.set_cksum();
    header
}

#[test]
fn archive_is_read_as_its_files() {
    for name in ARCHIVE_NAMES {
        assert_counts(&read_files("", &[write_archive(name, &make_tenx_directory().map(|file| gzip_file(&file)))]));
        assert_labeled_counts(&read_files("", &[write_archive(name, &[open_fixture("csc.h5ad")])]));
        assert_rates(&read_files("", &[write_archive(name, &[open_fixture("rates.npz")])]), STIMULUS_LEVELS);
    }
    let stored_zip = write_zip("data.zip", CompressionMethod::Stored, &[open_fixture("csc.h5ad")]);
    assert_labeled_counts(&read_files("", &[stored_zip]));
}

#[test]
fn export_annotates_anndata_file_within_archive() {
    let export_bytes = |file| {
        let result = run_engine("method=pca", &[file]).unwrap();
        read_raw_bytes(&result.stream_anndata(0).unwrap())
    };
    let file = rename_file(&open_fixture("annotated.h5ad"), "cells.h5ad");
    assert!(export_bytes(write_archive("data.zip", std::slice::from_ref(&file))) == export_bytes(file));
}

#[test]
fn nested_archives_are_unpacked_to_a_limited_depth() {
    let samples = ["a.tar.gz", "b.zip"].map(|name| write_archive(name, &[make_count_file("outs/counts.csv")]));
    let study = write_archive("study.zip", &[write_archive("RAW.tar", &samples)]);
    let expected_names = ["a.tar.gz", "b.zip"].map(|name| format!("study.zip/RAW.tar/{name}/outs/counts.csv"));
    assert_eq!(list_unpacked_names(std::slice::from_ref(&study)), expected_names);
    let deep_archive = write_archive("1.zip", &[write_archive("2.zip", &[study])]);
    assert_error_contains(try_unpack_files(&[deep_archive]), "nested more than 4 levels");
}

#[test]
fn only_entries_that_a_reader_needs_are_kept() {
    let kept_paths = ["s.zarr/.zgroup", "s.zarr/X/.zarray", "s.zarr/X/0.1", "s.zarr/X/c/0", "sorted/params.py"];
    let skipped_paths = ["__MACOSX/a.csv", "d/._a.csv", ".ipynb_checkpoints/a.csv", "reads.bam", "README", "~$a.xlsx"];
    let entries = kept_paths.iter().chain(&skipped_paths).map(|path| make_text_file(path, "1")).collect_vec();
    for name in ARCHIVE_NAMES {
        let expected_names = kept_paths.map(|path| format!("{name}/{path}"));
        assert_eq!(list_unpacked_names(&[write_archive(name, &entries)]), expected_names);
        let result = try_read_files("", &[write_archive(name, &entries[kept_paths.len()..])]);
        assert_error_contains(result, "no file in a supported format. It contains reads.bam, README.");
    }
}

#[test]
fn entry_paths_are_relative_with_forward_slashes() {
    let archive = write_archive("d.zip", &["./a.csv", "/b.csv", "c\\d.csv"].map(make_count_file));
    assert_eq!(list_unpacked_names(&[archive]), ["d.zip/a.csv", "d.zip/b.csv", "d.zip/c/d.csv"]);
}

#[test]
fn archive_beside_its_extracted_files_is_no_second_sample() {
    for extracted_name in ["study/outs/counts.csv", "study/data/outs/counts.csv"] {
        let archive = write_archive("study/data.tar.gz", &[make_count_file("outs/counts.csv")]);
        assert_eq!(list_unpacked_names(&[archive, make_count_file(extracted_name)]), [extracted_name]);
    }
}

#[test]
fn tar_resolves_hard_links_and_repeated_paths() {
    let mut builder = tar::Builder::new(Vec::new());
    for text in ["old", "new"] {
        builder.append(&make_tar_header("a.csv", EntryType::Regular, 3), text.as_bytes()).unwrap();
    }
    builder.append_link(&mut make_tar_header("b.csv", EntryType::Link, 0), "b.csv", "./a.csv").unwrap();
    let texts = unpack_texts(&[File::new("d.tar", builder.into_inner().unwrap())]);
    assert_eq!(texts, ["d.tar/a.csv", "d.tar/b.csv"].map(|name| (name.into(), "new".into())));
}

#[test]
fn gzip_may_have_several_members_and_padding() {
    let tar_bytes = read_raw_bytes(&write_archive("data.tar", &[make_count_file("counts.csv")]));
    let bytes = [compress_gzip(&tar_bytes[..600]), compress_gzip(&tar_bytes[600..]), vec![0; 9_000]].concat();
    assert_counts(&read_files("", &[File::new("data.tar.gz", bytes)]));
}

#[test]
fn damaged_archive_is_rejected_by_name() {
    let entries = [make_count_file("counts.csv"), make_text_file("labels.csv", ",kind\ncell0,B\ncell1,T\n")];
    let stored_zip = write_zip("data.zip", CompressionMethod::Stored, &entries);
    let result = try_read_files("", &patch_file(stored_zip.clone(), b"cell0,B", 6, b"T"));
    assert_error_contains(result, "\"data.zip\": The file is incomplete or damaged (labels.csv does not match its");
    assert_error_contains(
        try_read_files("", &patch_file(stored_zip.clone(), CENTRAL_HEADER_MAGIC, 8, &[1])),
        "encrypted",
    );
    assert_error_contains(try_read_files("", &patch_file(stored_zip, CENTRAL_HEADER_MAGIC, 10, &[9])), "Deflate");

    let files =
        mutate_file(&[write_archive("data.tgz", &entries)], 0, |bytes| *bytes.iter_mut().nth_back(5).unwrap() ^= 1);
    assert_error_contains(try_read_files("", &files), "checksum");
    let files = mutate_file(&[write_archive("data.tar", &entries)], 0, |bytes| bytes.truncate(1_024));
    assert_error_contains(try_read_files("", &files), "\"data.tar\": The file is incomplete");
}

#[test]
fn truncated_zip_is_not_read_as_the_zip_within_it() {
    let inner_zip = write_archive("inner.zip", &[make_count_file("a.csv")]);
    let files = [write_zip("data.zip", CompressionMethod::Stored, &[inner_zip, make_count_file("b.csv")])];
    let files = mutate_file(&files, 0, |bytes| bytes.truncate(bytes.len() - 200));
    assert_error_contains(try_read_files("", &files), "incomplete");
}

#[test]
fn zip_entry_cannot_differ_from_its_declared_size() {
    let archive = write_archive("data.zip", &[open_fixture("csc.h5ad")]);
    for (byte_count, expected_text) in
        [(100, "its declared size"), (100_000_000, "its declared size"), (4_100_000_000, "4,100,000,000 needed")]
    {
        let files = patch_file(archive.clone(), CENTRAL_HEADER_MAGIC, 24, &u32::to_le_bytes(byte_count));
        assert_error_contains(try_read_files("", &files), expected_text);
    }
}

#[test]
fn oversized_tar_entry_is_rejected_by_its_header() {
    for (path, entry_type, byte_count, expected_text) in [
        ("counts.csv", EntryType::Regular, 5_000_000_000, "Bytes after decompression: 5,000,000,000 needed"),
        ("reads.bam", EntryType::Regular, 300_000_000_000, "Bytes to decompress"),
        ("name", EntryType::GNULongName, 3_000_000_000, "too long"),
    ] {
        let bytes = [make_tar_header(path, entry_type, byte_count).as_bytes(), &vec![1; 5_000_000][..]].concat();
        assert_error_contains(try_read_files("", &[File::new("data.tgz", compress_gzip(&bytes))]), expected_text);
    }
}

#[test]
fn limits_apply_to_all_archives_together() {
    let mut files = vec![make_text_file("notes/a.md", ""); FILE_LIMIT.max as usize - 4];
    files.extend(["a.zip", "b.tar"].map(|name| write_archive(name, &["a.csv", "b.csv"].map(make_count_file))));
    assert_error_contains(try_unpack_files(&files), "Files: 100,001 needed");

    let header = make_tar_header("b.csv", EntryType::Regular, 4_000_000_000);
    let files =
        [write_archive("a.tgz", &[make_text_file("a.csv", "1")]), File::new("b.tgz", compress_gzip(header.as_bytes()))];
    assert_error_contains(try_unpack_files(&files), "4,000,000,001 needed");
}

proptest! {
    #![proptest_config(create_config(64))]

    #[test]
    fn archives_round_trip(
        entries in btree_map("([a-zé ]{1,60}/){0,3}[a-z]{1,8}\\.npy", vec(any::<u8>(), 0..1_500), 1..5),
        [outer_name, inner_name] in [select(ARCHIVE_NAMES.to_vec()), select(ARCHIVE_NAMES.to_vec())],
    ) {
        let files = entries.iter().map(|(path, bytes)| File::new(path, bytes.clone())).collect_vec();
        let files = try_unpack_files(&[write_archive(outer_name, &[write_archive(inner_name, &files)])]).unwrap();
        let actual_entries = files.iter().map(|file| (file.name.clone(), read_raw_bytes(file))).collect_vec();
        let prefix = format!("{outer_name}/{inner_name}");
        let expected_entries = entries.into_iter().map(|(path, bytes)| (format!("{prefix}/{path}"), bytes));
        prop_assert_eq!(actual_entries, expected_entries.collect_vec());
    }
}
