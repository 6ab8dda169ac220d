//! What the native tests share: fixture files, runs of the engine, and strict access to JSON reports.
#![allow(dead_code, reason = "each test crate uses a subset")]

use std::path::{Path, PathBuf};

use futures::executor::block_on;
use serde_json::Value;
use unbraid_core::Result;
use unbraid_engine::{Engine, LocalHost, RunInput, RunResult};
use unbraid_formats::File;

pub fn open_file(path: impl AsRef<Path>) -> File {
    let path = path.as_ref();
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    File::new(path.file_name().unwrap().to_str().unwrap(), bytes)
}

/// Resolves `relative_path` against `tests/data`. Cargo runs tests in the root of the checkout.
pub fn get_fixture_path(relative_path: &str) -> PathBuf {
    Path::new("tests/data").join(relative_path)
}

/// Resolves `relative_path` against the directory of real data. A test that calls this must be marked
/// `#[ignore = "requires UNBRAID_DATA"]`.
pub fn get_data_path(relative_path: &str) -> PathBuf {
    let data_directory = std::env::var_os("UNBRAID_DATA").expect("UNBRAID_DATA must name the directory of real data");
    PathBuf::from(data_directory).join(relative_path)
}

pub fn run_engine(link: &str, files: &[File]) -> Result<RunResult> {
    block_on(Engine::default().run(&LocalHost, RunInput { link, files, file_set_id: 0 }))
}

pub fn parse_report(result: &RunResult) -> Value {
    serde_json::from_slice(&result.to_report_json()).unwrap()
}

/// Returns the report, as `unbraid.run` does.
pub fn run_link(link: &str, files: &[File]) -> Result<Value> {
    Ok(parse_report(&run_engine(link, files)?))
}

/// Returns the report's `data` entry, as `unbraid.inspect` does.
pub fn inspect_link(link: &str, files: &[File]) -> Result<Value> {
    let json = block_on(Engine::default().inspect(&LocalHost, RunInput { link, files, file_set_id: 0 }))?;
    Ok(serde_json::from_slice(&json).unwrap())
}

/// Returns the value at the JSON `pointer`. Unlike indexing, which gives `null`, it panics if there is none.
#[track_caller]
pub fn get_field<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or_else(|| panic!("the JSON value has no entry at {pointer}"))
}

#[track_caller]
pub fn get_number(value: &Value, pointer: &str) -> f64 {
    let field = get_field(value, pointer);
    field.as_f64().unwrap_or_else(|| panic!("expected a number at {pointer}, but got {field}"))
}

#[track_caller]
pub fn get_string<'a>(value: &'a Value, pointer: &str) -> &'a str {
    let field = get_field(value, pointer);
    field.as_str().unwrap_or_else(|| panic!("expected a string at {pointer}, but got {field}"))
}

/// Returns every number in the nested arrays at `pointer`, in order. There must be at least one.
#[track_caller]
pub fn get_numbers(value: &Value, pointer: &str) -> Vec<f64> {
    let numbers = flatten_numbers(get_field(value, pointer));
    assert!(!numbers.is_empty(), "expected at least one number at {pointer}");
    numbers
}

fn flatten_numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(elements) => elements.iter().flat_map(flatten_numbers).collect(),
        number => vec![number.as_f64().unwrap_or_else(|| panic!("expected a number, but got {number}"))],
    }
}
