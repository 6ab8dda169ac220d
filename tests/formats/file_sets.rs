//! Small valid inputs of every format, which `corruption.rs` and `fuzz.rs` truncate and mutate.

use std::{io::Read, sync::LazyLock};

use unbraid_api::config::PreprocessConfig;
use unbraid_core::Result;
use unbraid_data::PreprocessedData;
use unbraid_formats::File;

use crate::{
    container_writers::*, fixtures::*, helpers::*, long_roles::format_unnamed_recording,
    spike_times::make_spike_file_sets, stores::open_store_fixture, zarr::open_zarr_fixture,
};

pub static FILE_SETS: LazyLock<Vec<FileSet>> = LazyLock::new(|| {
    let wide_file = make_text_file("table.csv", &format_labeled_csv(&make_counts()));
    let label_file = make_text_file("labels.csv", "title\n,kind,dose\ncell0,B,1\ncell1,T,2\ncell2,B,1\n");
    let long_table = "trial,side,time,neuron,value\n1,L,0,a,1\n1,L,1,a,0\n2,R,0,a,3\n2,R,1,a,4\n2,R,0,b,5\n2,R,1,b,6\n";
    let [session_spike_files, relative_spike_files, kilosort_files] = make_spike_file_sets();
    vec![
        FileSet::checked("zip", [write_archive("data.zip", &make_tenx_directory())]),
        FileSet::checked(
            "zip",
            [write_archive("data.zip", &[write_archive("inner.zip", std::slice::from_ref(&wide_file))])],
        ),
        FileSet::checked("tar", [write_archive("data.tar", &make_tenx_directory())]),
        FileSet::checked("tar", [write_archive("data.tar.gz", &make_tenx_directory())]),
        FileSet::checked("xlsx", [write_count_workbook("book.xlsx")]),
        FileSet::unchecked("signature", [write_count_workbook("content")]),
        FileSet::unchecked("signature", [gzip_file(&rename_file(&wide_file, "content"))]),
        FileSet::checked("hdf5", [open_fixture("dense.h5ad")]),
        FileSet::checked("hdf5", [open_fixture("csc.h5ad")]),
        FileSet::checked("hdf5", [open_fixture("layers.h5ad")]),
        FileSet::checked("hdf5", [open_fixture("anndata-0.6.h5ad")]),
        FileSet::checked("hdf5", [open_fixture("anndata-0.7.h5ad")]),
        FileSet::checked("hdf5", [open_fixture("10x-v2.h5")]),
        FileSet::checked("hdf5", [open_fixture("10x-v3.h5")]),
        FileSet::checked("hdf5", [open_fixture("cells.loom")]),
        FileSet::checked("hdf5", open_store_fixture("multiome.h5mu")),
        FileSet::checked("hdf5", open_store_fixture("vectors.loom")),
        FileSet { link: "matrix=tree", ..FileSet::checked("hdf5", open_store_fixture("layout-5.h5ad")) },
        FileSet::unchecked("zarr", open_zarr_fixture(2)),
        FileSet { link: "matrix=sharded", ..FileSet::unchecked("zarr", open_zarr_fixture(3)) },
        FileSet::checked("nwb", [open_fixture("units.nwb")]),
        FileSet::checked("numpy", [open_fixture("rates.npz")]),
        FileSet::checked("numpy", [open_fixture("rates-fortran.npy")]),
        FileSet::checked("mat", [open_fixture("rates-v7.mat")]),
        FileSet::checked("mat", [open_fixture("rates-v73.mat")]),
        FileSet::unchecked("mat", [open_fixture("rates-v5.mat")]),
        FileSet::unchecked("mat", [open_fixture("padded.mat")]),
        FileSet::unchecked("mat", [open_fixture("cells.mat")]),
        FileSet::checked("numpy", [open_fixture("arrays/float16.npz")]),
        FileSet::checked("mat", [open_fixture("arrays/trials-v73.mat")]),
        FileSet::checked("mat", [open_fixture("arrays/trials-v5.mat")]),
        FileSet::unchecked("mtx", crate::matrix_market::make_dense_file_set()),
        FileSet::checked("rds", [crate::rds::open_rds_fixture("dgc.rds")]),
        FileSet::checked("rds", [crate::rds::open_rds_fixture("seurat-4.rds")]),
        FileSet::checked("rds", [crate::rds::open_rds_fixture("dgc-xz.rds")]),
        FileSet::checked("rds", [crate::rds::open_rds_fixture("dgc-bzip2.rds")]),
        FileSet::checked("rds", [crate::rds::decompress_rds_fixture("dgt.rds")]),
        FileSet::checked("rds", [crate::rds::decompress_rds_fixture("labeled-counts.rds")]),
        FileSet::checked("rds", [crate::rds::decompress_rds_fixture("analysis-list.rds")]),
        FileSet::checked("rds", [crate::rds::decompress_rds_fixture("sce.rds")]),
        FileSet::checked("rds", [crate::rds::decompress_rds_fixture("seurat-5-split.rds")]),
        FileSet::checked("mtx", make_tenx_directory().map(|file| gzip_file(&file))),
        FileSet::unchecked("mtx", make_tenx_directory()),
        FileSet::checked("wide", [gzip_file(&make_text_file("table.csv", &format_csv(&make_counts())))]),
        FileSet::unchecked("wide", [label_file, wide_file.clone()]),
        FileSet::unchecked("wide", [wide_file]),
        FileSet::unchecked("wide", [make_text_file("table.csv", &crate::wide::format_annotated_csv(true))]),
        FileSet::unchecked("wide", [make_text_file("table.csv", &crate::wide::format_annotated_csv(false))]),
        FileSet::unchecked("wide", [make_text_file("table.csv", &crate::wide::format_binned_trial_csv())]),
        FileSet::unchecked("long", [make_text_file("long.csv", long_table)]),
        FileSet::unchecked("long", [make_text_file("long.csv", &format_unnamed_recording())]),
        FileSet::unchecked("spikes", session_spike_files),
        FileSet::unchecked("spikes", relative_spike_files),
        FileSet::checked("kilosort", kilosort_files),
    ]
});

pub struct FileSet {
    /// The name by which `UNBRAID_FUZZ` selects the set.
    pub format_name: &'static str,
    pub link: &'static str,
    pub files: Vec<File>,
    /// Whether every truncation of the first file gives an error that names it.
    pub is_length_checked: bool,
}

impl FileSet {
    /// Returns a set in which any truncation of the first file is detectable.
    pub fn checked(format_name: &'static str, files: impl Into<Vec<File>>) -> Self {
        Self { format_name, link: "", files: files.into(), is_length_checked: true }
    }

    /// Returns a set whose first file can remain valid when truncated: between two variables, or within a number.
    pub fn unchecked(format_name: &'static str, files: impl Into<Vec<File>>) -> Self {
        Self { is_length_checked: false, ..Self::checked(format_name, files) }
    }
}

/// Returns the bytes of `file` as they are stored, without decompressing them.
pub fn read_raw_bytes(file: &File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.open_reader().read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn mutate_file(files: &[File], file_index: usize, mutate_bytes: impl FnOnce(&mut Vec<u8>)) -> Vec<File> {
    let (mut files, mut bytes) = (files.to_vec(), read_raw_bytes(&files[file_index]));
    mutate_bytes(&mut bytes);
    files[file_index] = File::new(&files[file_index].name, bytes);
    files
}

/// Returns the error of reading `files`, or asserts that the result and its preprocessing are consistent and finite.
pub fn check_consistency(link: &str, files: &[File]) -> Result<()> {
    let dataset = try_read_files(link, files)?;
    let row_count = dataset.matrix.row_count();
    assert!(dataset.compute_value_sum().is_finite() && dataset.row_names.len() == row_count, "{}", dataset.title);
    assert!(dataset.columns.iter().all(|column| column.row_count() == row_count), "{}", dataset.title);
    if let Ok(preprocessed_data) = PreprocessedData::new(&dataset, &PreprocessConfig::default()) {
        assert!(preprocessed_data.total_variance.is_finite(), "{}", dataset.title);
    }
    Ok(())
}
