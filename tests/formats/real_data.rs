//! Published data files, compared with the results of the Python readers.

use itertools::{Itertools, iproduct};
use serde_json::json;
use unbraid_formats::File;

use crate::{
    helpers::*,
    support::{get_data_path, get_field, get_number, inspect_link, open_file},
};

/// Opens the file at `relative_path`, or every file in it if it is a directory.
fn open_data_files(relative_path: &str) -> Vec<File> {
    let path = get_data_path("data").join(relative_path);
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| open_file(entry.unwrap().path())).collect(),
        Err(_) => vec![open_file(path)],
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn shapes_and_totals_match_python_readers() {
    for (path, row_count, feature_count, expected_total) in [
        ("cells/kang.h5ad", 4_988, 14_053, 10_259_794.0),
        ("cells/pancreas.h5ad", 1_000, 15_958, 6_751_986.0),
        ("cells/dentate-gyrus-velocity.h5ad", 200, 530, 45_470.81),
        ("neurons/monkey-it.npz", 420, 132, 603_003.0),
        ("neurons/mouse-alm.npz", 516, 118, 597_148.0),
        ("formats/10x/mtx_v2", 12, 343, 12.0),
        ("formats/10x/mtx_v3", 1_107, 507, 41_549.0),
        ("formats/10x/v2.h5", 12, 343, 12.0),
        ("formats/10x/v3.h5", 1_107, 507, 41_549.0),
        ("formats/h5ad/anndata_archive_v0.5.0.h5ad", 700, 765, -243.68),
        ("formats/h5ad/anndata_archive_v0.7.0.h5ad", 30, 20, 285.0),
        ("formats/h5ad/anndata_archive_v0.7.8.h5ad", 30, 20, 302.0),
        ("formats/h5ad/krumsiek11.h5ad", 640, 11, 2_016.52),
        ("formats/h5ad/scanpy_pbmc68k_old.h5ad", 724, 221, 447.24),
        ("formats/h5ad/scvelo_dentate_layers_nolabels.h5ad", 50, 13_913, 153_832.0),
        ("formats/loom/L1_DRG_20_example.loom", 20, 20, 1_039.0),
        ("formats/mat/v5_reach_rates.mat", 158, 143, 173_817.79),
        ("formats/mat/v73_grasp_spikes.mat", 134, 93, 266_101.0),
        // The neuron's rate declines, and its last 5 trials are silent.
        ("formats/mat/v5_struct_cell_raster.mat", 420, 1_000, 1_525.0),
        ("formats/nwb/alm_66units.nwb", 254, 66, 375_636.0),
        ("formats/generated/rates_F.npy", 61, 20, 157_000.0),
        ("formats/generated/dpca_layout_v5.mat", 61, 20, 157_000.0),
        ("formats/tables/Lib1-1_E4.5.csv.gz", 82, 4_000, 736_132.0),
        ("formats/tables/adata-comments.tsv", 3, 2, 15.0),
        ("formats/tables/bp1001spk_01A_raster_data.csv", 420, 1_000, 1_525.0),
        ("formats/tables/umi_tools.tsv.gz", 2, 13, 145.0),
    ] {
        let dataset = read_files("", &open_data_files(path));
        assert_eq!((dataset.matrix.row_count(), dataset.feature_names.len()), (row_count, feature_count), "{path}");
        let actual_total = dataset.compute_value_sum();
        assert!((actual_total - expected_total).abs() < 0.01, "{path}: {actual_total}");
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn inspect_counts_kang_cell_types_and_conditions() {
    let summary = inspect_link("", &open_data_files("cells/kang.h5ad")).unwrap();
    assert_eq!(get_field(&summary, "/factors/condition"), &json!({"ctrl": 2374, "stim": 2614}));
    assert_eq!(get_field(&summary, "/factors/cell_type").as_object().unwrap().len(), 13);
    assert_eq!(get_number(&summary, "/factors/cell_type/B"), 357.0);
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn hash_is_independent_of_encoding_and_compression() {
    let directory = get_data_path("data/formats/generated");
    let compute_sha = |file_names: &str| {
        read_files("", &file_names.split(' ').map(|name| open_file(directory.join(name))).collect_vec()).compute_sha()
    };
    let h5ad_names = iproduct!(["csr", "csc", "dense"], ["none", "gzip", "lzf"])
        .map(|(encoding, compression)| format!("{encoding}_{compression}.h5ad"));
    let non_h5ad_names = ["loompy3.loom", "cells_by_genes.csv metadata.csv", "genes_by_cells.tsv.gz metadata.csv"];
    let expected_sha = compute_sha("csr_none.h5ad");
    for file_names in h5ad_names.chain(non_h5ad_names.map(String::from)) {
        assert_eq!(compute_sha(&file_names), expected_sha, "{file_names}");
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn readers_reject_files_without_matrix() {
    for (path, expected_text) in [
        ("formats/h5ad/anndata_archive_v0.11.4.h5ad", "no expression matrix"),
        ("formats/mat/v73_mixed_types.mat", "no trial array"),
    ] {
        assert_error_contains(try_read_files("", &open_data_files(path)), expected_text);
    }
}
