//! anndata reads the exported `.h5ad` files, and finds the original's elements unchanged.

use std::{env, fs, path::Path, process::Command};

use itertools::chain;
use unbraid_api::protocol::ExportKind;

use crate::{helpers::*, support::run_engine};

#[test]
#[ignore = "requires UNBRAID_PYTHON"]
fn anndata_reads_exports_unchanged() {
    let python = env::var_os("UNBRAID_PYTHON").expect("UNBRAID_PYTHON must name a Python that has anndata");
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("anndata-{}", std::process::id()));
    fs::create_dir_all(&directory).unwrap();
    let write_file = |name: String, bytes: Vec<u8>| fs::write(directory.join(name), bytes).unwrap();

    let h5ad_names = ["annotated.h5ad", "annotated-track-order.h5ad", "anndata-0.6.h5ad", "dense.h5ad", "layers.h5ad"];
    let other_names = ["10x-v3.h5", "cells.loom", "rates.npz"];
    let stems = [
        "counts-in-raw",
        "duplicate-genes",
        "extra-columns",
        "libver-latest",
        "libver-latest-gzip",
        "nullable-string-index",
    ];
    for file in chain(chain(h5ad_names, other_names).map(open_fixture), stems.into_iter().flat_map(open_h5ad_fixture)) {
        // The recording has too few trials for PCA.
        let link = if file.extension() == "npz" { "method=dpca&lambda=0.01" } else { "method=pca&latents=2" };
        let result = run_engine(link, std::slice::from_ref(&file)).unwrap();
        write_file(format!("{}.export.h5ad", file.name), result.export_file(ExportKind::AnnData(0)).unwrap());
        if file.extension() == "h5ad" {
            write_file(format!("{}.original.h5ad", file.name), file.read_bytes().unwrap());
        }
    }
    let link = "method=pca&hold.cell_type=B&hold.condition=stim&from.condition=ctrl";
    let result = run_engine(link, &open_h5ad_fixture("plain")).unwrap();
    write_file("predicted.export.h5ad".into(), result.export_file(ExportKind::PredictedCells(0, None)).unwrap());

    let script_path = "tools/check_anndata.py";
    let output = Command::new(python).arg(script_path).arg(&directory).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    fs::remove_dir_all(directory).unwrap();
}
