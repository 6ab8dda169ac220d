//! An input that exceeds a limit is rejected from its metadata, with an error that states its size and the limit.

use std::{
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use hdf5_pure::FileBuilder;
use itertools::Itertools;
use ndarray::Array2;
use unbraid_core::{Error, limits};
use unbraid_formats::{ByteSource, File};

use crate::{fixtures::*, helpers::*, support::run_link};

/// A source of `prefix` followed by zeros, which counts the bytes that are read from it.
struct CountingSource {
    prefix: Vec<u8>,
    byte_count: u64,
    read_counter: Arc<AtomicUsize>,
}

impl ByteSource for CountingSource {
    fn byte_count(&self) -> u64 {
        self.byte_count
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_counter.fetch_add(buffer.len(), Ordering::Relaxed);
        self.prefix.get(offset as usize..).unwrap_or_default().chain(io::repeat(0)).read_exact(buffer)
    }
}

/// Returns a file with a [`CountingSource`], and a function that returns the number of bytes read from it.
fn make_counting_file(name: &str, prefix: Vec<u8>, byte_count: u64) -> (File, impl Fn() -> usize) {
    let read_counter = Arc::new(AtomicUsize::new(0));
    let source = CountingSource { prefix, byte_count, read_counter: read_counter.clone() };
    (File::new(name, source), move || read_counter.load(Ordering::Relaxed))
}

#[test]
fn oversized_matrix_error_suggests_readable_subsets() {
    let files = [open_fixture("oversized-native.h5ad")];
    let Err(Error::Fixable { message, fixes }) = try_read_files("", &files) else { panic!("expected Error::Fixable") };
    assert!(message.contains("4,800,000,000 needed, and the limit is 4,000,000,000"), "{message}");
    let expected_edits = ["500", "2000"].map(|size| [("subset".to_string(), Some(size.to_string()))]);
    assert_eq!(fixes.into_iter().map(|fix| fix.edits).collect_vec(), expected_edits);
    assert_error_contains(try_read_files("subset=2900", &files), "at most 2,000 cells");
}

/// The `sha` of a link from the page covers only the subset, so a native build must read the same cells.
#[test]
fn subset_is_read_from_a_matrix_above_the_browser_limit() {
    let dataset = read_files("subset=500", &[open_fixture("oversized.h5ad")]);
    assert_eq!((dataset.matrix.row_count(), dataset.compute_value_sum()), (500, 500.0 * 100_000.0));
    assert_note_contains(&dataset.notes, "a random 500 of the file's 3,000 cells");
}

#[test]
fn oversized_dense_matrix_is_subsampled_by_cell_in_both_layouts() {
    let [h5ad_files, loom_files] = ["oversized-native.h5ad", "oversized-native.loom"].map(|name| [open_fixture(name)]);
    assert_error_contains(try_read_files("matrix=dense", &h5ad_files), "at most 2,000 cells");
    assert_error_contains(try_read_files("", &loom_files), "at most 1,066,000 cells");
    let loom_files = [open_fixture("oversized.loom")];
    assert_eq!(to_dense(&read_files("subset=20", &loom_files).matrix), Array2::<f32>::ones([20, 3_000]));
}

#[test]
fn native_limits_keep_indices_exact_and_the_browser_values() {
    assert!(u32::try_from(limits::NONZERO_VALUE_LIMIT.max).is_ok());
    for limit in [limits::ROW_LIMIT, limits::FEATURE_LIMIT] {
        assert!(limit.check_size([1 << f32::MANTISSA_DIGITS]).is_err());
    }
    assert_eq!(limits::NONZERO_VALUE_LIMIT.check_size([1_000_000, 1_000]), Ok(()));
    assert_eq!(limits::PCA_VALUE_LIMIT.check_size([1_000_000, 64]), Ok(()));
    let result = limits::NONZERO_VALUE_LIMIT.for_browser().check_size([1_000_000, 1_000]);
    assert_error_contains(result, "the limit is 250,000,000");
}

#[test]
fn matrix_larger_than_one_block_is_read_completely() {
    let values = Array2::from_shape_fn([2_500, 2_000], |(cell, gene)| ((cell * cell + gene) % 7 / 4) as f32);
    let mut builder = FileBuilder::new();
    builder.create_dataset("X").with_f32_data(values.as_slice().unwrap()).with_shape(&[2_500, 2_000]);
    assert_eq!(to_dense(&read_files("", &[File::new("large.h5ad", builder.finish().unwrap())]).matrix), values);
}

#[test]
fn unused_hdf5_datasets_are_not_read() {
    let mut builder = FileBuilder::new();
    builder.create_dataset("X").with_f32_data(make_counts().as_slice().unwrap()).with_shape(&[12, 7]);
    builder.create_dataset("unused").with_f32_data(&vec![1.0; 8_000_000]);
    let bytes = builder.finish().unwrap();
    let byte_count = bytes.len();
    let (file, get_read_count) = make_counting_file("large.h5ad", bytes, byte_count as u64);
    assert_eq!(to_dense(&read_files("", &[file]).matrix), make_counts());
    assert!(get_read_count() < byte_count / 10, "{} of {byte_count} bytes were read", get_read_count());
}

#[test]
fn oversized_array_or_table_is_rejected_before_reading() {
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1000, 1000, 2000), }\n";
    let npy_prefix = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    for (name, prefix, byte_count, expected_text) in [
        ("rates.npy", npy_prefix, 8_000_000_128, "2,000,000,000 needed, and the limit is 1,000,000,000"),
        ("counts.csv", vec![], 5_000_000_000, "5,000,000,000 needed, and the limit is 4,000,000,000"),
    ] {
        let (file, get_read_count) = make_counting_file(name, prefix, byte_count);
        assert_error_contains(try_read_files("", &[file]), expected_text);
        assert!(get_read_count() < 1 << 20, "{name}");
    }
}

#[test]
fn oversized_matrix_market_file_is_rejected_by_size_line() {
    let mut files = make_tenx_directory();
    files[0] = make_text_file("matrix.mtx", "%%MatrixMarket matrix coordinate real general\n7 12 9000000000\n");
    assert_error_contains(try_read_files("", &files), "9,000,000,000 needed");
}

#[test]
fn run_rejects_too_many_factors_combinations_or_models() {
    let table = (0..9).fold(format_csv(&Array2::eye(20)), |table, factor| {
        append_column(&table, &format!("f{factor}"), (0..20).map(|cell| format!("level {}", (cell + factor) % 10)))
    });
    let files = [make_text_file("table.csv", &table)];
    let make_factor_link = |factor_count| make_names("factor=f", factor_count).join("&");
    assert_error_contains(run_link(&make_factor_link(9), &files), "Factors: 9 needed, and the limit is 8");
    assert_error_contains(run_link(&format!("method=dpca&{}", make_factor_link(4)), &files), "10,000 needed");
    let sweep_values = (0..17).join(",");
    let sweep_link = format!("beta={sweep_values}&seed={sweep_values}");
    assert_error_contains(run_link(&sweep_link, &files), "289 needed, and the limit is 256");
}
