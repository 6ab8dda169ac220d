//! What `--output` does to the files that are in its directory, and what a failure leaves there.

use std::fs;

use crate::workspace::{CELLS, SMALL_VAE, Workspace, assert_contains, format_cell_table};

/// A test that starts this training does not end.
const ENDLESS_VAE: &str = "steps=10000000&hidden=512";

fn create_workspace_with_results() -> Workspace {
    let workspace = Workspace::new();
    workspace.expect_success(&["run", "method=pca", CELLS, "-o", "out"]);
    workspace
}

#[test]
fn run_replaces_all_earlier_outputs_and_keeps_other_files() {
    let workspace = Workspace::new();
    workspace.expect_success(&["run", &format!("{SMALL_VAE}&beta=1,4"), CELLS, "-o", "out"]);
    workspace.write_file("out/notes.txt", "notes");
    workspace.write_file("out/axes.csv", "axes");
    workspace.write_file("out/.unbraid-partial-killed/report.json", "{");
    assert_eq!(workspace.expect_success(&["run", "method=pca", CELLS, "-o", "out"]), ["", ""]);

    let mut expected_names = create_workspace_with_results().list_names("out");
    expected_names.extend(["notes.txt", "axes.csv"].map(String::from));
    expected_names.sort();
    assert_eq!(workspace.list_names("out"), expected_names);
    assert_eq!(workspace.read_file("out/axes.csv"), b"axes");
}

#[test]
fn foreign_or_edited_file_with_the_name_of_an_output_is_kept_as_a_backup() {
    let workspace = Workspace::new();
    for (content, backup_name) in [("foreign", "latents.csv.1.bak"), ("edited", "latents.csv.2.bak")] {
        workspace.write_file("out/latents.csv", content);
        let [_, stderr] = workspace.expect_success(&["run", "method=pca", CELLS, "-o", "out"]);
        assert_contains(&stderr, backup_name);
        assert_eq!(workspace.read_file(&format!("out/{backup_name}")), content.as_bytes());
        assert_ne!(workspace.read_file("out/latents.csv"), content.as_bytes());
    }
}

#[test]
fn checksum_file_cannot_name_a_foreign_file() {
    let workspace = create_workspace_with_results();
    let checksum_text = String::from_utf8(workspace.read_file("out/unbraid-run.sha256")).unwrap();
    workspace.write_file("copy.csv", workspace.read_file("out/latents.csv"));
    workspace.write_file("out/unbraid-run.sha256", checksum_text.replace("latents.csv", "../copy.csv"));
    workspace.expect_success(&["run", "method=pca", CELLS, "-o", "out"]);
    assert_eq!(workspace.list_names(""), [CELLS, "copy.csv", "out"]);
}

#[test]
fn failed_run_leaves_earlier_results_unchanged() {
    let workspace = create_workspace_with_results();
    let expected_files = workspace.read_directory("out");
    workspace.expect_error(&["run", &format!("{SMALL_VAE}&rate=1000"), CELLS, "-o", "out"], "Training diverged");
    assert!(workspace.read_directory("out") == expected_files);
}

#[test]
fn unusable_directory_fails_before_training() {
    Workspace::new().expect_error(&["run", ENDLESS_VAE, CELLS, "-o", "cells.csv/out"], "\"cells.csv/out\" cannot be");
}

#[test]
fn input_with_the_name_of_an_output_is_refused_before_training() {
    let workspace = create_workspace_with_results();
    let expected_files = workspace.read_directory("out");
    workspace.expect_error(&["run", ENDLESS_VAE, "out/../out/annotated.h5ad", "-o", "out"], "is an input");
    assert!(workspace.read_directory("out") == expected_files);
}

#[test]
fn input_directory_can_be_the_output_directory_repeatedly() {
    let workspace = Workspace::new();
    for _ in 0..2 {
        assert_eq!(workspace.expect_success(&["run", "method=pca", ".", "-o", "."]), ["", ""]);
        assert_eq!(workspace.read_json("report.json")["restored"], false);
    }
    assert_eq!(fs::read_to_string(workspace.get_path(CELLS)).unwrap(), format_cell_table());
}

#[cfg(unix)]
mod unix {
    use std::{
        os::unix::{fs::PermissionsExt, process::ExitStatusExt},
        process::{Child, Command, Stdio},
        thread::sleep,
        time::Duration,
    };

    use super::*;
    use crate::workspace::assert_status;

    fn wait_for_staging_directory(workspace: &Workspace, child: &mut Child) {
        while !workspace.list_names("out").iter().any(|name| name.starts_with(".unbraid-partial-")) {
            assert_eq!(child.try_wait().unwrap(), None);
            sleep(Duration::from_millis(2));
        }
    }

    #[test]
    fn directory_that_another_process_uses_is_refused() {
        let workspace = create_workspace_with_results();
        let handle = fs::File::open(workspace.get_path("out")).unwrap();
        handle.lock().unwrap();
        workspace.expect_error(&["run", ENDLESS_VAE, CELLS, "-o", "out"], "another unbraid process");
    }

    #[test]
    fn permissions_follow_the_umask() {
        let workspace = Workspace::new();
        let mut command = workspace.create_shell_command("umask 027; $0 run method=pca cells.csv -o out");
        assert_status(command.output().unwrap(), 0);
        let get_mode = |path| workspace.get_path(path).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(["out", "out/report.json"].map(get_mode), [0o750, 0o640]);
    }

    #[test]
    fn write_error_leaves_earlier_results_unchanged() {
        let workspace = create_workspace_with_results();
        let expected_files = workspace.read_directory("out");
        let script = "trap '' XFSZ; ulimit -f 1; $0 run 'method=pca&latents=2' cells.csv -o out";
        let [_, stderr] = assert_status(workspace.create_shell_command(script).output().unwrap(), 1);
        assert_contains(&stderr, "report.json cannot be written");
        assert!(workspace.read_directory("out") == expected_files);
    }

    #[test]
    fn write_error_in_an_h5ad_file_commits_the_other_files() {
        let workspace = create_workspace_with_results();
        // The unit of `ulimit -f` is 512 bytes. The other outputs are less than half the size of the `.h5ad` file.
        let block_count = workspace.read_file("out/annotated.h5ad").len() / 2 / 512;
        let script = format!("trap '' XFSZ; ulimit -f {block_count}; $0 run method=pca cells.csv -o limited");
        let [_, stderr] = assert_status(workspace.create_shell_command(&script).output().unwrap(), 1);
        assert_contains(&stderr, "error: annotated.h5ad was not written. File too large");
        let mut expected_names = workspace.list_names("out");
        expected_names.retain(|name| name != "annotated.h5ad");
        assert_eq!(workspace.list_names("limited"), expected_names);
        assert!(!String::from_utf8(workspace.read_file("limited/unbraid-run.sha256")).unwrap().contains(".h5ad"));
    }

    #[test]
    fn export_error_commits_the_other_files() {
        let workspace = create_workspace_with_results();
        workspace.write_file("cells.h5ad", workspace.read_file("out/annotated.h5ad"));
        // The export of 64 models takes much longer than the truncation of their input does.
        let values = itertools::join(1..=8, ",");
        let link = format!("{SMALL_VAE}&steps=1&beta={values}&seed={values}");
        let mut command = workspace.create_command(&["run", &link, "cells.h5ad", "-o", "out"]);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        wait_for_staging_directory(&workspace, &mut child);
        workspace.write_file("cells.h5ad", "");
        let [_, stderr] = assert_status(child.wait_with_output().unwrap(), 1);
        assert_contains(&stderr, "error: model-64-annotated.h5ad was not written");
        assert!(workspace.get_path("out/model-64-latents.csv").exists());
    }

    #[test]
    fn signal_during_the_export_leaves_earlier_results_unchanged() {
        let workspace = create_workspace_with_results();
        let expected_files = workspace.read_directory("out");
        // The export of 256 models takes much longer than the signal does.
        let values = itertools::join(1..=16, ",");
        let link = format!("{SMALL_VAE}&steps=1&beta={values}&seed={values}");
        let mut child = workspace.create_command(&["run", &link, CELLS, "-o", "out"]).spawn().unwrap();
        wait_for_staging_directory(&workspace, &mut child);
        assert!(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(signal_hook::consts::SIGTERM));
        assert!(workspace.read_directory("out") == expected_files);
    }
}
