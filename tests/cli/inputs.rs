//! The forms of LINK and FILE.

use crate::{
    support::{get_field, get_number, inspect_link, open_file},
    workspace::{CELLS, Workspace, assert_contains},
};

#[test]
fn inspect_prints_the_data_entry_of_the_report() {
    let workspace = Workspace::new();
    let report = workspace.expect_json(&["run", "method=pca", CELLS]);
    assert_eq!(workspace.expect_json(&["inspect", "method=pca", CELLS]), *get_field(&report, "/data"));
    assert_eq!(workspace.list_names(""), [CELLS]);
}

#[test]
fn file_on_disk_is_read_as_one_in_memory() {
    let workspace = Workspace::new();
    workspace.copy_fixture("formats/annotated.h5ad", "cells.h5ad");
    let expected_data = inspect_link("", &[open_file(workspace.get_path("cells.h5ad"))]).unwrap();
    assert_eq!(workspace.expect_json(&["inspect", "", "cells.h5ad"]), expected_data);
}

#[test]
fn link_may_be_a_url_or_a_fragment() {
    let workspace = Workspace::new();
    for link in ["subset=50", "#subset=50", "https://example.org/unbraid/?a=b#subset=50", "exclude=a#b&subset=50"] {
        assert_eq!(get_number(&workspace.expect_json(&["inspect", link, CELLS]), "/rows"), 50.0, "{link}");
    }
}

#[test]
fn real_example_is_built_in_with_its_credit() {
    let data = Workspace::new().expect_json(&["inspect", "data=pbmc"]);
    assert_eq!(get_number(&data, "/rows"), 700.0);
    assert_contains(&get_field(&data, "/notes").to_string(), "Zheng et al. 2017");
}

#[test]
fn directory_of_10x_files_is_one_data_set() {
    let workspace = Workspace::new();
    let matrix_text = "%%MatrixMarket matrix coordinate integer general\n2 3 4\n1 1 5\n2 1 1\n2 2 7\n1 3 2\n";
    workspace.write_file("sample/filtered/matrix.mtx", matrix_text);
    workspace.write_file("sample/filtered/barcodes.tsv", "AAA\nCCC\nGGG\n");
    workspace.write_file("sample/filtered/features.tsv", "G1\tCD4\nG2\tCD8A\n");
    workspace.write_file("sample/.cache/other.mtx", "");
    let data = workspace.expect_json(&["inspect", "", "sample/"]);
    assert_eq!(["/rows", "/features", "/total"].map(|pointer| get_number(&data, pointer)), [3.0, 2.0, 15.0]);
    workspace.expect_error(&["inspect", "", "sample/filtered/matrix.mtx"], "Open its directory");
}

#[test]
fn arguments_with_one_base_name_are_named_by_their_directories() {
    let workspace = Workspace::new();
    for sample_name in ["left", "right"] {
        workspace.write_file(&format!("{sample_name}/outs/counts.csv"), workspace.read_file(CELLS));
    }
    for paths in [["left/outs/counts.csv", "right/outs/counts.csv"], ["left/outs", "right/outs/"]] {
        let data = workspace.expect_json(&["inspect", "", paths[0], paths[1]]);
        assert_eq!(*get_field(&data, "/columns/sample"), serde_json::json!({"left": 120, "right": 120}));
    }
}

#[cfg(unix)]
#[test]
fn directory_may_have_more_files_than_a_process_can_open() {
    let workspace = Workspace::new();
    for index in 0..2_100 {
        workspace.write_file(&format!("data/{index}"), "text");
    }
    workspace.copy_fixture("odd-h5ad/plain.h5ad", "data/content");
    let output = workspace.create_shell_command("ulimit -n 256 && $0 inspect '' data").output();
    assert_contains(&crate::workspace::assert_status(output.unwrap(), 0)[0], "\"rows\"");
}

#[cfg(unix)]
#[test]
fn pipe_is_read_as_the_file_is() {
    let workspace = Workspace::new();
    workspace.copy_fixture("odd-h5ad/plain.h5ad", "cells.h5ad");
    for name in [CELLS, "cells.h5ad"] {
        let output = workspace.create_shell_command(&format!("cat {name} | $0 inspect '' /dev/stdin")).output();
        let [stdout, _] = crate::workspace::assert_status(output.unwrap(), 0);
        let expected_data = workspace.expect_json(&["inspect", "", name]);
        assert_eq!(get_field(&serde_json::from_str(&stdout).unwrap(), "/hash"), get_field(&expected_data, "/hash"));
    }
}

#[test]
fn invalid_input_is_an_error_that_names_the_cause() {
    let workspace = Workspace::new();
    workspace.write_file("empty/.hidden", "");
    let cases: [(&[&str], &str); 7] = [
        (&["run", "", "missing.h5ad"], "\"missing.h5ad\" cannot be read"),
        (&["run", "", "empty"], "\"empty\" cannot be read: the directory has no input files"),
        (&["run", CELLS], "which is a path"),
        (&["run", "beta=-1"], "\"beta\" is \"-1\""),
        (&["run", "data=file"], "Pass the data file as FILE"),
        (&["run", "data=https://example.org/cells.h5ad"], "Download it, and pass it as FILE"),
        (&["run", "data=file&sha=00", CELLS], "remove sha and remove hash in the link"),
    ];
    for (arguments, expected_text) in cases {
        workspace.expect_error(arguments, expected_text);
    }
}

#[test]
fn url_without_a_fragment_is_the_empty_link() {
    let workspace = Workspace::new();
    let expected_data = workspace.expect_json(&["inspect", "", CELLS]);
    for link in ["https://example.org/unbraid/", "http://example.org/?a=b&subset=50"] {
        assert_eq!(workspace.expect_json(&["inspect", link, CELLS]), expected_data, "{link}");
    }
}

#[test]
fn earlier_outputs_in_an_input_directory_are_skipped() {
    let workspace = Workspace::new();
    workspace.write_file("data/cells.csv", workspace.read_file(CELLS));
    let expected_data = workspace.expect_json(&["inspect", "", "data"]);
    workspace.expect_success(&["run", "method=pca", "data", "-o", "data/first"]);
    workspace.expect_success(&["apply", "data/first/run.unbraid", CELLS, "-o", "data/applied"]);
    workspace.expect_success(&["run", "method=pca", "data", "-o", "data/second"]);
    assert_eq!(workspace.read_json("data/second/report.json")["restored"], false);
    assert_eq!(workspace.expect_json(&["inspect", "", "data"]), expected_data);
}

#[test]
fn extension_of_a_regular_file_is_inferred_only_if_it_is_the_only_file() {
    let workspace = Workspace::new();
    workspace.write_file("README", "Counts of two cell types.\n");
    workspace.write_file("counts", workspace.read_file(CELLS));
    let expected_data = workspace.expect_json(&["inspect", "", CELLS]);
    for arguments in [&["inspect", "", "README", CELLS][..], &["inspect", "", "counts"]] {
        assert_eq!(get_field(&workspace.expect_json(arguments), "/hash"), get_field(&expected_data, "/hash"));
    }
}

#[cfg(unix)]
#[test]
fn dangling_symlink_in_a_directory_is_an_error_unless_it_is_hidden() {
    let workspace = Workspace::new();
    let expected_data = workspace.expect_json(&["inspect", "", "."]);
    std::os::unix::fs::symlink("missing", workspace.get_path(".#labels.csv")).unwrap();
    assert_eq!(workspace.expect_json(&["inspect", "", "."]), expected_data);
    std::os::unix::fs::symlink("missing", workspace.get_path("labels.csv")).unwrap();
    workspace.expect_error(&["inspect", "", "."], "labels.csv");
}

#[test]
fn error_quotes_a_file_name_unchanged() {
    let (workspace, name) = (Workspace::new(), "Open one at a time.h5ad");
    workspace.write_file(name, "truncated");
    workspace.expect_error(&["inspect", "", name], name);
}
