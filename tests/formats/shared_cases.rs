//! Checks the cases in `$UNBRAID_DATA/cases/expected.json`, by the rules of the README beside it.

use std::{panic::catch_unwind, slice};

use itertools::{Itertools, chain};
use serde_json::{Map, Value, json};
use unbraid_api::link::Link;

use crate::support::{
    get_data_path, get_field, get_number, get_numbers, get_string, inspect_link, open_file, run_link,
};

const RELATIVE_TOLERANCE: f64 = 1e-5;

/// A report, or the message of the error that the run returned.
type ReadResult = Result<Value, String>;

/// Returns the elements of an array, nothing for `null`, and any other value as the only element.
fn get_elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        Value::Null => &[],
        scalar => slice::from_ref(scalar),
    }
}

#[track_caller]
fn get_entries(value: &Value) -> &Map<String, Value> {
    value.as_object().unwrap_or_else(|| panic!("expected an object, but got {value}"))
}

fn format_link_values(value: &Value) -> Vec<String> {
    let format_value = |element: &Value| element.as_str().map_or_else(|| element.to_string(), String::from);
    get_elements(value).iter().map(format_value).collect()
}

fn flatten_flags(value: &Value) -> Vec<bool> {
    match value {
        Value::Object(entries) => entries.values().flat_map(flatten_flags).collect(),
        Value::Bool(flag) => vec![*flag],
        _ => value.as_array().into_iter().flatten().flat_map(flatten_flags).collect(),
    }
}

/// Runs a case whose link has a method, and inspects any other. An inspection gives a report that has only `data`.
fn run_case(name: &str, case: &Value) -> ReadResult {
    let directory = get_data_path("cases/files").join(name);
    let file_names = format_link_values(get_field(case, "/files"));
    let files = file_names.iter().map(|file_name| open_file(directory.join(file_name))).collect_vec();
    let mut link = Link::parse("data=file");
    for (key, value) in get_entries(get_field(case, "/link")) {
        link.set_values(key, format_link_values(value));
    }
    let report = match link.get("method") {
        Some(_) => run_link(&link.to_string(), &files),
        None => inspect_link(&link.to_string(), &files).map(|data| json!({ "data": data })),
    };
    report.map_err(|error| error.to_string())
}

/// Returns whether each of `patterns` matches one of `texts`, ignoring case. A pattern is an alternation of literals.
fn matches_patterns(patterns: &Value, texts: &[&str]) -> bool {
    format_link_values(patterns).iter().all(|pattern| {
        assert!(!pattern.contains(|character| r"\.*+?()[]{}^$".contains(character)), "unsupported pattern {pattern}");
        let literals = pattern.split('|').map(str::to_lowercase);
        literals.cartesian_product(texts).any(|(literal, text)| text.to_lowercase().contains(&literal))
    })
}

/// Returns the actual value if `report` does not satisfy the requirement `key` with the value `expected`.
fn find_mismatch(report: &Value, key: &str, expected: &Value) -> Option<Value> {
    let (data, dpca) = (&report["data"], &report["dpca"]);
    let select_entries = |get_actual_value: &dyn Fn(&str) -> Value| -> Value {
        get_entries(expected).keys().map(|name| (name.clone(), get_actual_value(name))).collect()
    };
    let actual = match key {
        "rows" | "features" | "bins" | "total" | "factors" => data[key].clone(),
        "time" | "centre" => dpca[key].clone(),
        "columns" => select_entries(&|name| data["columns"][name].clone()),
        "level_counts" => select_entries(&|name| {
            let row_counts = data["columns"][name].as_object().into_iter().flat_map(Map::values);
            row_counts.filter_map(Value::as_u64).sorted().collect()
        }),
        "feature_names_include" => {
            let feature_names = get_elements(&data["feature_names"]);
            get_elements(expected).iter().filter(|name| feature_names.contains(name)).cloned().collect()
        }
        "resolved_link" => select_entries(&|name| json!(Link::parse(get_string(report, "/link")).get_values(name))),
        "significant_bin_count" => {
            let flags = flatten_flags(&dpca["significant"]);
            json!((!flags.is_empty()).then(|| flags.iter().filter(|&&flag| flag).count()))
        }
        "significant_groups" => select_entries(&|name| {
            json!(dpca["significant"].get(name).map(|flags| flatten_flags(flags).contains(&true)))
        }),
        "notes_mention" => chain(get_elements(&data["notes"]), get_elements(&report["notes"])).cloned().collect(),
        "error_mentions" => Value::Null,
        _ => panic!("unknown requirement {key}"),
    };
    let is_expectation_satisfied = match key {
        "rows" | "features" | "bins" | "total" => {
            (get_number(&actual, "") - get_number(expected, "")).abs()
                <= RELATIVE_TOLERANCE * get_number(expected, "").abs()
        }
        "time" => get_numbers(&actual, "") == get_numbers(expected, ""),
        "centre" => get_numbers(&actual, "")
            .into_iter()
            .zip_eq(get_numbers(expected, "/values"))
            .all(|(value, expected_value)| (value - expected_value).abs() <= get_number(expected, "/tolerance")),
        "resolved_link" => actual == select_entries(&|name| json!(format_link_values(&expected[name]))),
        "notes_mention" => {
            matches_patterns(expected, &get_elements(&actual).iter().filter_map(Value::as_str).collect_vec())
        }
        _ => actual == *expected,
    };
    (!is_expectation_satisfied).then_some(actual)
}

/// Returns a message for each entry of `requirements` that `read_result` does not satisfy.
fn list_failures(read_result: &ReadResult, requirements: &Value) -> Vec<String> {
    let describe_failure = |(key, expected): (&String, &Value)| match (key.as_str(), read_result) {
        ("any_of", _) => {
            let failures = get_elements(expected).iter().map(|branch| list_failures(read_result, branch)).collect_vec();
            (!failures.iter().any(Vec::is_empty)).then(|| format!("no alternative holds: {failures:?}"))
        }
        ("error_mentions", Err(message)) if matches_patterns(expected, &[message]) => None,
        (_, Err(message)) => Some(format!("the error is \"{message}\"")),
        (_, Ok(report)) => {
            find_mismatch(report, key, expected).map(|actual| format!("{key} is {actual}, expected {expected}"))
        }
    };
    get_entries(requirements).iter().filter_map(describe_failure).dedup().collect()
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn cases_have_expected_results() {
    let cases: Value = serde_json::from_slice(&std::fs::read(get_data_path("cases/expected.json")).unwrap()).unwrap();
    let checked_cases = get_entries(&cases).iter().collect_vec();
    assert!(!checked_cases.is_empty(), "expected.json has no case");
    let describe_failures = |&(name, case): &(&String, &Value)| {
        let failures = catch_unwind(|| list_failures(&run_case(name, case), get_field(case, "/expected")))
            .unwrap_or_else(|_| vec!["panicked".into()]);
        (!failures.is_empty()).then(|| format!("{name}: {}", failures.join("; ")))
    };
    let failures = checked_cases.iter().filter_map(describe_failures).collect_vec();
    assert!(
        failures.is_empty(),
        "{} of {} cases failed:\n{}",
        failures.len(),
        checked_cases.len(),
        failures.join("\n")
    );
}
