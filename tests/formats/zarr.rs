//! AnnData in Zarr stores: those that zarr-python wrote, and round trips through `zarr_writer`.

use std::io::{Cursor, Read};

use itertools::chain;
use ndarray::Array2;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use unbraid_formats::File;
use zip::ZipArchive;

use crate::{file_sets::*, fixtures::*, helpers::*, stores::*, zarr_writer::*};

/// Returns the files of the store as a directory.
pub fn open_zarr_fixture(format: u8) -> Vec<File> {
    let [file] = open_store_fixture(&format!("format-{format}.zarr.zip"));
    let mut archive = ZipArchive::new(Cursor::new(read_raw_bytes(&file))).unwrap();
    let entry_count = archive.len();
    let read_entry = |index| {
        let (mut entry, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        File::new(format!("cells.zarr/{}", entry.enclosed_name().unwrap().display()), bytes)
    };
    (0..entry_count).map(read_entry).collect()
}

fn find_file(files: &[File], path: &str) -> usize {
    files.iter().position(|file| file.name == format!("cells.zarr/{path}")).expect(path)
}

fn edit_metadata(path: &str, edit_json: impl FnOnce(&mut Value)) -> Vec<File> {
    let files = open_zarr_fixture(2);
    mutate_file(&files, find_file(&files, path), |bytes| {
        let mut json = serde_json::from_slice(bytes).unwrap();
        edit_json(&mut json);
        *bytes = json.to_string().into_bytes();
    })
}

#[test]
fn both_formats_are_read_with_annotations() {
    for format in [2, 3] {
        let files = open_zarr_fixture(format);
        let dataset = read_files("", &files);
        assert_annotated_counts(&dataset);
        assert!(!dataset.source.is_anndata);
        assert_labeled_counts(&read_files("", &export_h5ad(&files)));
    }
}

#[test]
fn mudata_store_is_read() {
    let prefix_name = |file: File| File::new(file.name.replace(".zarr/", ".zarr/mod/rna/"), read_raw_bytes(&file));
    let modality_files = open_zarr_fixture(3).into_iter().map(prefix_name);
    let frame_files =
        open_zarr_fixture(3).into_iter().filter(|file| file.name.contains("/obs/") || file.name.contains("/var/"));
    let groups = ["", "mod/"].map(|prefix| write_group(3, prefix, &json!({})));
    let dataset = read_files("", &Vec::from_iter(chain!(groups.concat(), frame_files, modality_files)));
    assert_annotated_counts(&dataset);
    assert_eq!(dataset.columns.len(), 4, "the modality's columns repeat those of the top level");
    assert!(dataset.splicing_layers.is_some());
}

#[test]
fn each_blosc_compressor_is_read() {
    for name in ["blosclz", "lz4", "zlib", "zstd"] {
        assert_counts(&read_files(&format!("matrix={name}"), &open_zarr_fixture(2)));
    }
}

#[test]
fn sharded_and_splicing_layers_are_read() {
    let dataset = read_files("matrix=sharded", &open_zarr_fixture(3));
    assert_counts(&dataset);
    assert_eq!(dataset.splicing_layers.unwrap().each_ref().map(to_dense), [make_counts(), 2.0 * make_counts()]);
}

#[test]
fn incomplete_store_is_rejected() {
    for path in ["X/indptr/0", "X/indices/0", "X/data/0", "obs/_index/0", "obs/cell_type/categories/0"] {
        let mut files = open_zarr_fixture(2);
        files.remove(find_file(&files, path));
        assert_error_contains(try_read_files("", &files), &format!("the chunk {path} is missing"));
    }
    for path in ["obs/.zattrs", "var/_index/.zarray", "X/data/.zarray"] {
        let mut files = open_zarr_fixture(2);
        files.remove(find_file(&files, path));
        assert_error_contains(try_read_files("", &files), "the metadata of");
    }
}

/// Replaces the vector `X/{name}` with uncompressed chunks of 6 values, and omits those that have only zeros.
fn replace_sparse_member(name: &str, compute_value: impl Fn(usize) -> f32) -> Vec<File> {
    let (path, mut length) = (format!("X/{name}"), 0);
    let mut files = edit_metadata(&format!("{path}/.zarray"), |json| {
        length = json["shape"][0].as_u64().unwrap() as usize;
        (json["chunks"], json["dtype"], json["compressor"]) = (json!([6]), json!("<f4"), Value::Null);
    });
    files.retain(|file| !file.name.contains(&format!("/{path}/")) || file.base_name().starts_with('.'));
    for index in 0..length.div_ceil(6) {
        let bytes: Vec<_> = (6 * index..6 * index + 6).map(&compute_value).flat_map(f32::to_le_bytes).collect();
        if bytes.iter().any(|&byte| byte != 0) {
            files.push(File::new(format!("cells.zarr/{path}/{index}"), bytes));
        }
    }
    files
}

#[test]
fn absent_chunks_may_continue_run_of_explicit_zeros() {
    let nonzero_count = make_counts().iter().filter(|&&count| count != 0.0).count();
    for zero_range in [5..18, 6..19, 0..7] {
        let files = replace_sparse_member("data", |index| f32::from(!zero_range.contains(&index)));
        assert_eq!(read_files("", &files).matrix.nonzero_count(), nonzero_count - zero_range.len());
    }
    let files = replace_sparse_member("data", |index| f32::from(!(6..18).contains(&index)));
    assert_error_contains(try_read_files("", &files), "the chunk X/data/1 is missing");
}

#[test]
fn index_outside_matrix_is_rejected() {
    for index in [-1.0, 12.0, 4_294_967_296.0, f32::NAN] {
        assert_error_contains(try_read_files("", &replace_sparse_member("indices", |_| index)), "a value at index");
    }
}

#[test]
fn dense_shape_is_compared_with_names_before_streaming() {
    let files = edit_metadata("layers/lz4/.zarray", |json| json["shape"] = json!([5_000_000, 3_000]));
    assert_error_contains(try_read_files("matrix=lz4", &files), "5000000 × 3000, expected 12 × 7");
}

#[test]
fn truncated_chunk_is_rejected() {
    for (format, link, path) in [
        (2, "", "X/data/0"),
        (2, "", "obs/_index/0"),
        (3, "", "X/data/c/0"),
        (3, "matrix=sharded", "layers/sharded/c/0/0"),
    ] {
        let files = open_zarr_fixture(format);
        let files = mutate_file(&files, find_file(&files, path), |bytes| bytes.truncate(bytes.len() - 1));
        assert_error_contains(try_read_files(link, &files), path);
    }
}

#[test]
fn blosc_sizes_are_checked_before_decoding() {
    let files = open_zarr_fixture(2);
    // The decompressed size, the compressed size, the offset of the first block, and the size of its first stream.
    for offset in [4, 12, 16, 20] {
        let files = mutate_file(&files, find_file(&files, "layers/lz4/0.0"), |bytes| {
            bytes[offset..][..4].copy_from_slice(&i32::MIN.to_le_bytes());
        });
        assert_error_contains(try_read_files("matrix=lz4", &files), "layers/lz4/0.0 cannot be decoded");
    }
}

#[test]
fn invalid_metadata_error_names_cause() {
    for (key, value, expected_text) in [
        ("chunks", json!([1_u64 << 40]), "Bytes after decompression"),
        ("chunks", json!([0]), "chunk shape"),
        ("chunks", json!([4, 4]), "chunk shape"),
        ("shape", json!([u64::MAX]), "the limit is"),
        ("compressor", json!({"id": "lzma"}), "codec \"lzma\""),
        ("dtype", json!("<c8"), "X/data does not contain real numbers"),
    ] {
        assert_error_contains(
            try_read_files("", &edit_metadata("X/data/.zarray", |json| json[key] = value)),
            expected_text,
        );
    }
    assert_error_contains(try_read_files("", &write_group(3, "", &json!({}))), "neither AnnData nor MuData");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn written_store_is_read_back(options in generate_options(), mask in vec(any::<bool>(), 12)) {
        // The masked rows have the fill value, so that some chunks are absent.
        let counts = make_counts();
        let matrix = Array2::from_shape_fn(counts.dim(), |(cell, gene)| {
            if cell > 2 && mask[cell] { options.fill_value } else { counts[[cell, gene]] }
        });
        let (cell_names, gene_names) = (make_names("γδ", 12), make_names("gene", 7));
        let files = chain!(
            write_group(options.format, "", &json!({})),
            write_matrix(&options, "X", &matrix),
            write_data_frame(&options, "obs", &cell_names),
            write_data_frame(&options, "var", &gene_names),
        );
        let dataset = read_files("", &Vec::from_iter(files));
        prop_assert_eq!(to_dense(&dataset.matrix), matrix);
        prop_assert_eq!((dataset.row_names, dataset.feature_names), (cell_names, gene_names));
    }
}
