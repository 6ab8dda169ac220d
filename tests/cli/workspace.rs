//! A temporary working directory, and the calls of the binary in it.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::get_fixture_path;

/// The name of the table of counts that every workspace has.
pub const CELLS: &str = "cells.csv";
pub const CELL_COUNT: usize = 120;
pub const GENE_COUNT: usize = 12;
/// The settings of a VAE that trains in milliseconds.
pub const SMALL_VAE: &str = "steps=40&hidden=8&pcs=4&latents=2&batch=16";

pub struct Workspace(TempDir);

/// Returns counts of two cell types in two conditions, with both labels.
pub fn format_cell_table() -> String {
    let gene_names = (0..GENE_COUNT).map(|gene| format!(",gene{gene}")).collect::<String>();
    let format_row = |cell: usize| {
        let (cell_type, condition) = (cell % 2, cell / 2 % 2);
        let get_count = |gene| (cell * 7 + gene * 13) % 11 % 5 + 9 * usize::from(gene == cell_type + 2 * condition) + 1;
        let counts = (0..GENE_COUNT).map(|gene| format!(",{}", get_count(gene))).collect::<String>();
        format!("cell{cell},{},{}{counts}\n", ["B", "T"][cell_type], ["ctrl", "stim"][condition])
    };
    format!("cell,cell_type,condition{gene_names}\n") + &(0..CELL_COUNT).map(format_row).collect::<String>()
}

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        workspace.write_file(CELLS, format_cell_table());
        workspace
    }

    pub fn get_path(&self, relative_path: &str) -> PathBuf {
        self.0.path().join(relative_path)
    }

    pub fn write_file(&self, relative_path: &str, content: impl AsRef<[u8]>) {
        let path = self.get_path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn copy_fixture(&self, fixture_path: &str, relative_path: &str) {
        self.write_file(relative_path, fs::read(get_fixture_path(fixture_path)).unwrap());
    }

    pub fn read_file(&self, relative_path: &str) -> Vec<u8> {
        fs::read(self.get_path(relative_path)).unwrap_or_else(|error| panic!("{relative_path}: {error}"))
    }

    pub fn read_json(&self, relative_path: &str) -> Value {
        serde_json::from_slice(&self.read_file(relative_path)).unwrap()
    }

    /// Returns the sorted names of all entries, including hidden ones.
    pub fn list_names(&self, relative_path: &str) -> Vec<String> {
        self.read_directory(relative_path).into_keys().collect()
    }

    /// Returns the content of each entry by name, which is `None` for a subdirectory.
    pub fn read_directory(&self, relative_path: &str) -> BTreeMap<String, Option<Vec<u8>>> {
        let entries = fs::read_dir(self.get_path(relative_path)).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).ok())).collect()
    }

    pub fn create_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unbraid"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    /// Returns a command that runs `script` in a POSIX shell, with the binary as `$0`.
    #[cfg(unix)]
    pub fn create_shell_command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_unbraid")]).current_dir(self.0.path());
        command
    }

    /// Returns stdout and stderr of a call that must succeed.
    #[track_caller]
    pub fn expect_success(&self, arguments: &[&str]) -> [String; 2] {
        assert_status(self.create_command(arguments).output().unwrap(), 0)
    }

    /// Returns the JSON that a call prints, which must have no message.
    #[track_caller]
    pub fn expect_json(&self, arguments: &[&str]) -> Value {
        let [stdout, stderr] = self.expect_success(arguments);
        assert_eq!(stderr, "");
        serde_json::from_str(&stdout).unwrap()
    }

    /// Asserts that a call fails with `expected_text` on stderr and nothing on stdout.
    #[track_caller]
    pub fn expect_error(&self, arguments: &[&str], expected_text: &str) {
        let [stdout, stderr] = assert_status(self.create_command(arguments).output().unwrap(), 1);
        assert_eq!(stdout, "");
        assert_contains(&stderr, expected_text);
    }
}

/// Returns stdout and stderr.
#[track_caller]
pub fn assert_status(output: Output, expected_code: i32) -> [String; 2] {
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(expected_code), "{stderr}");
    [stdout, stderr]
}

#[track_caller]
pub fn assert_contains(text: &str, expected_text: &str) {
    assert!(text.contains(expected_text), "expected \"{expected_text}\" in: {text}");
}
