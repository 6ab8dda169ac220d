//! `unbraid apply`.

use unbraid_api::protocol::ExportKind;

use crate::{
    support::{open_file, run_engine},
    workspace::{CELLS, SMALL_VAE, Workspace, format_cell_table},
};

#[test]
fn result_equals_that_of_the_selected_model_in_the_engine() {
    let (workspace, link) = (Workspace::new(), format!("{SMALL_VAE}&beta=1,4"));
    workspace.write_file("new.csv", format_cell_table().replace("gene11", "other"));
    workspace.expect_success(&["run", &link, CELLS, "-o", "out"]);
    let result = run_engine(&link, &[open_file(workspace.get_path(CELLS))]).unwrap();
    let [first_rows, second_rows] =
        [0, 1].map(|model_index| result.apply_model(model_index, &[open_file(workspace.get_path("new.csv"))]).unwrap());
    let [stdout, _] = workspace.expect_success(&["apply", "out/run.unbraid", "new.csv"]);
    assert_eq!(stdout.as_bytes(), first_rows.to_json());

    let run_files = workspace.read_directory("out");
    workspace.expect_success(&["apply", "out/run.unbraid", "new.csv", "--model", "2", "--output", "out"]);
    assert_eq!(workspace.read_file("out/applied.json"), second_rows.to_json());
    assert_eq!(workspace.read_file("out/applied.csv"), second_rows.to_csv());
    let mut other_files = workspace.read_directory("out");
    other_files.retain(|name, _| !name.starts_with("applied.") && name != "unbraid-apply.sha256");
    assert!(other_files == run_files);
}

#[test]
fn run_that_was_saved_without_its_data_needs_the_training_data() {
    let workspace = Workspace::new();
    let files = [open_file(workspace.get_path(CELLS))];
    let result = run_engine(SMALL_VAE, &files).unwrap();
    workspace.write_file("fit.unbraid", result.export_file(ExportKind::FitArchive).unwrap());
    workspace.expect_error(&["apply", "fit.unbraid", CELLS], "--training-data");
    let [stdout, _] = workspace.expect_success(&["apply", "fit.unbraid", CELLS, "--training-data", CELLS]);
    assert_eq!(stdout.as_bytes(), result.apply_model(0, &files).unwrap().to_json());

    workspace.write_file("other.csv", format_cell_table().replace("ctrl", "control"));
    workspace.expect_error(&["apply", "fit.unbraid", CELLS, "--training-data", "other.csv"], "cannot be restored");
}

#[test]
fn invalid_run_or_model_is_an_error() {
    let workspace = Workspace::new();
    workspace.copy_fixture("saved/v1-vae.unbraid", "run.unbraid");
    workspace.expect_error(&["apply", CELLS, CELLS], "must be a saved run");
    workspace.expect_error(&["apply", "run.unbraid", CELLS, "--model", "2"], "--model is 2, but \"run.unbraid\" has 1");
}
