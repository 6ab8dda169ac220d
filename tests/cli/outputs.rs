//! The files of `run --output`.

use unbraid_api::protocol::ExportKind;

use crate::{
    support::{get_field, get_string, open_file, run_engine},
    workspace::{CELLS, SMALL_VAE, Workspace, assert_contains},
};

const HOLD_OUT: &str = "hold.cell_type=B&hold.condition=stim&from.condition=ctrl";

#[test]
fn files_equal_the_exports_of_the_engine() {
    let (workspace, link) = (Workspace::new(), format!("{SMALL_VAE}&{HOLD_OUT}"));
    assert_eq!(workspace.expect_success(&["run", &link, CELLS, "--output", "new/out"]), ["", ""]);
    let result = run_engine(&link, &[open_file(workspace.get_path(CELLS))]).unwrap();
    let exports = [
        ("annotated.h5ad", ExportKind::AnnData(0)),
        ("latents.csv", ExportKind::Latents(0)),
        ("predicted-cells.h5ad", ExportKind::PredictedCells(0, None)),
        ("predictions.csv", ExportKind::Predictions(0)),
        ("programs.csv", ExportKind::Programs(0)),
        ("response.csv", ExportKind::Response(Default::default())),
        ("weights.safetensors", ExportKind::Weights(0)),
    ];
    let mut expected_names =
        vec!["methods.txt", "programs-by-level.csv", "report.json", "run.unbraid", "unbraid-run.sha256"];
    for (name, kind) in exports {
        assert!(workspace.read_file(&format!("new/out/{name}")) == result.export_file(kind).unwrap(), "{name}");
        expected_names.push(name);
    }
    expected_names.sort();
    assert_eq!(workspace.list_names("new/out"), expected_names);
    let report = workspace.read_json("new/out/report.json");
    assert_eq!(get_string(&report, "/fingerprint"), result.fingerprint);
    assert_eq!(workspace.read_file("new/out/methods.txt"), format!("{}\n", get_string(&report, "/methods")).as_bytes());
}

#[test]
fn saved_run_restores_with_the_same_fingerprint() {
    let workspace = Workspace::new();
    for link in [&format!("{SMALL_VAE}&beta=1,4"), "method=dpca&components=3&shuffles=4&splits=2"] {
        workspace.expect_success(&["run", link, CELLS, "-o", "out"]);
        let report = workspace.read_json("out/report.json");
        let restored_report = workspace.expect_json(&["run", "", "out/run.unbraid"]);
        assert_eq!(get_field(&report, "/restored"), false);
        assert_eq!(get_field(&restored_report, "/restored"), true);
        assert_eq!(get_field(&restored_report, "/fingerprint"), get_field(&report, "/fingerprint"));
    }
}

#[test]
fn saved_run_with_other_settings_is_fitted_again_with_a_warning() {
    let workspace = Workspace::new();
    workspace.copy_fixture("saved/v1-vae.unbraid", "run.unbraid");
    let [stdout, stderr] = workspace.expect_success(&["run", "method=pca", "run.unbraid"]);
    assert_contains(&stdout, "\"restored\":false");
    assert_contains(&stderr, "a new one was computed");
}

#[test]
fn sweep_has_files_for_each_model() {
    let (workspace, link) = (Workspace::new(), format!("{SMALL_VAE}&beta=1,4"));
    workspace.expect_success(&["run", &link, CELLS, "-o", "out"]);
    let result = run_engine(&link, &[open_file(workspace.get_path(CELLS))]).unwrap();
    for (model_index, name) in ["out/model-1-latents.csv", "out/model-2-latents.csv"].into_iter().enumerate() {
        assert_eq!(workspace.read_file(name), result.export_file(ExportKind::Latents(model_index)).unwrap());
    }
    assert!(!workspace.get_path("out/latents.csv").exists());
}

#[test]
fn recording_has_dpca_axes_and_no_programs() {
    let workspace = Workspace::new();
    assert_eq!(workspace.expect_success(&["run", "data=memory&lambda=1e-5&window=0,4", "-o", "out"]), ["", ""]);
    let expected_names = "annotated.h5ad axes.csv latents.csv methods.txt report.json run.unbraid unbraid-run.sha256 \
                          weights.safetensors";
    assert_eq!(workspace.list_names("out").join(" "), expected_names);
}

#[test]
fn saved_run_without_its_anndata_file_exports_the_data_that_it_holds() {
    let workspace = Workspace::new();
    workspace.copy_fixture("odd-h5ad/plain.h5ad", "plain.h5ad");
    workspace.expect_success(&["run", "method=pca", "plain.h5ad", "-o", "first"]);
    let [_, stderr] = workspace.expect_success(&["run", "", "first/run.unbraid", "-o", "second"]);
    assert_contains(&stderr, "annotated.h5ad was not written");
    let result = run_engine("", &[open_file(workspace.get_path("first/run.unbraid"))]).unwrap();
    let expected_bytes = result.export_file(ExportKind::LoadedAnnData(0)).unwrap();
    assert!(workspace.read_file("second/matrix-and-latents.h5ad") == expected_bytes);

    assert_eq!(workspace.expect_success(&["run", "", "first/run.unbraid", "plain.h5ad", "-o", "second"]), ["", ""]);
    assert!(workspace.read_file("second/annotated.h5ad") == workspace.read_file("first/annotated.h5ad"));
    assert!(!workspace.get_path("second/matrix-and-latents.h5ad").exists());
}

#[test]
fn no_h5ad_omits_only_the_h5ad_files() {
    let (workspace, link) = (Workspace::new(), format!("{SMALL_VAE}&{HOLD_OUT}"));
    workspace.expect_success(&["run", &link, CELLS, "-o", "all"]);
    assert_eq!(workspace.expect_success(&["run", &link, CELLS, "-o", "out", "--no-h5ad"]), ["", ""]);
    let mut expected_names = workspace.list_names("all");
    assert_eq!(expected_names.extract_if(.., |name| name.ends_with(".h5ad")).count(), 2);
    assert_eq!(workspace.list_names("out"), expected_names);
}

#[test]
fn too_few_cells_for_a_response_is_a_warning() {
    let workspace = Workspace::new();
    let [_, stderr] = workspace.expect_success(&["run", "method=pca&subset=20", CELLS, "-o", "out"]);
    assert_contains(&stderr, "warning: response.csv was not written. There are too few cells");
}
