//! Typed access to report entries. Every function panics if its JSON pointer has no entry.

use ndarray::Array2;
use serde_json::Value;

use crate::support::{get_field, get_numbers};

#[track_caller]
pub fn get_array<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    get_field(value, pointer).as_array().unwrap_or_else(|| panic!("expected an array at {pointer}"))
}

/// Returns the nested arrays at `pointer` as a matrix, with all dimensions but the first flattened.
#[track_caller]
pub fn get_matrix(value: &Value, pointer: &str) -> Array2<f64> {
    let (row_count, numbers) = (get_array(value, pointer).len(), get_numbers(value, pointer));
    Array2::from_shape_vec([row_count, numbers.len() / row_count], numbers).unwrap()
}

#[track_caller]
pub fn get_strings<'a>(value: &'a Value, pointer: &str) -> Vec<&'a str> {
    get_array(value, pointer).iter().map(|element| element.as_str().unwrap()).collect()
}

#[track_caller]
pub fn get_flags(value: &Value, pointer: &str) -> Vec<bool> {
    get_array(value, pointer).iter().map(|element| element.as_bool().unwrap()).collect()
}

/// Returns the keys of the object at `pointer`, sorted. There must be at least one.
#[track_caller]
pub fn get_keys<'a>(value: &'a Value, pointer: &str) -> Vec<&'a str> {
    let entries = get_field(value, pointer).as_object().unwrap_or_else(|| panic!("expected an object at {pointer}"));
    assert!(!entries.is_empty(), "expected at least one key at {pointer}");
    itertools::sorted(entries.keys().map(String::as_str)).collect()
}

/// Counts the `true` values in the nested arrays and objects at `pointer`. There must be at least one Boolean.
#[track_caller]
pub fn count_true_flags(value: &Value, pointer: &str) -> usize {
    let flags = flatten_flags(get_field(value, pointer));
    assert!(!flags.is_empty(), "expected at least one Boolean at {pointer}");
    flags.into_iter().filter(|&flag| flag).count()
}

fn flatten_flags(value: &Value) -> Vec<bool> {
    match value {
        Value::Array(elements) => elements.iter().flat_map(flatten_flags).collect(),
        Value::Object(entries) => entries.values().flat_map(flatten_flags).collect(),
        flag => vec![flag.as_bool().unwrap()],
    }
}

/// Returns whether any of `report`'s notes contains `text`.
#[track_caller]
pub fn has_note(report: &Value, text: &str) -> bool {
    get_strings(report, "/notes").iter().any(|note| note.contains(text))
}
