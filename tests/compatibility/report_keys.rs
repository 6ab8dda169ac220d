//! Compares the keys of the JSON report with the snapshot `report_keys.txt`.
//!
//! Each paragraph of the snapshot starts with `run LINK` or `inspect LINK`. Each further line has the path of a JSON
//! object, in which `[]` stands for every element of an array, and that object's keys in byte order. Scripts read these
//! keys, so a key may be added to the snapshot but never renamed or removed.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::Value;

use crate::support;

const SNAPSHOT: &str = include_str!("report_keys.txt");
const CASE_COUNT: usize = 9;

/// Adds the keys of every object in `value`, which is at `path`, to `keys_by_path`.
fn collect_keys(value: &Value, path: &str, keys_by_path: &mut BTreeMap<String, BTreeSet<String>>) {
    match value {
        Value::Array(elements) => {
            let element_path = format!("{path}[]");
            for element in elements {
                collect_keys(element, &element_path, keys_by_path);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                keys_by_path.entry(path.into()).or_default().insert(key.clone());
                collect_keys(field, &format!("{path}.{key}"), keys_by_path);
            }
        }
        _ => {}
    }
}

/// Returns the snapshot lines for `report`.
fn format_key_paths(report: &Value) -> Vec<String> {
    let mut keys_by_path = BTreeMap::new();
    collect_keys(report, "$", &mut keys_by_path);
    keys_by_path.iter().map(|(path, keys)| format!("{path}: {}", keys.iter().join(", "))).collect()
}

#[test]
fn report_keys_match_snapshot() {
    let cases = SNAPSHOT.split("\n\n").collect_vec();
    assert_eq!(cases.len(), CASE_COUNT);
    for case in cases {
        let (command, expected_text) = case.split_once('\n').unwrap();
        let report = match command.split_once(' ') {
            Some(("run", link)) => support::run_link(link, &[]),
            Some(("inspect", link)) => support::inspect_link(link, &[]),
            _ => panic!("expected `run LINK` or `inspect LINK` in report_keys.txt, got `{command}`"),
        };
        let actual_lines = BTreeSet::from_iter(format_key_paths(&report.unwrap()));
        let expected_lines: BTreeSet<_> = expected_text.lines().map(String::from).collect();
        assert!(
            actual_lines == expected_lines,
            "`{command}` differs from the snapshot.\nOnly in the snapshot:\n{}\nOnly in the report:\n{}",
            expected_lines.difference(&actual_lines).join("\n"),
            actual_lines.difference(&expected_lines).join("\n"),
        );
    }
}
