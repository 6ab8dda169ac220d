//! Approximate comparisons of numbers, axes and dPCA fits.

use itertools::zip_eq;
use ndarray::Array2;
use serde_json::Value;

use crate::{
    report::{get_matrix, get_strings},
    support::get_numbers,
};

/// Asserts that both sequences have the same nonzero length, and differ by at most `tolerance` in each element.
#[track_caller]
pub fn assert_close<'a>(
    label: &str,
    actual: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
    tolerance: f64,
) {
    let pairs: Vec<_> = zip_eq(actual, expected).collect();
    assert!(!pairs.is_empty(), "{label} is empty");
    for (index, (actual, expected)) in pairs.into_iter().enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance,
            "{label}[{index}] is {actual}; expected {expected} ± {tolerance}"
        );
    }
}

#[track_caller]
pub fn assert_scalar_close(label: &str, actual: f64, expected: f64, tolerance: f64) {
    assert_close(label, [&actual], [&expected], tolerance);
}

/// Asserts that each row of `actual` matches the same row of `expected` up to its sign.
#[track_caller]
pub fn assert_same_axes(label: &str, actual: &Array2<f64>, expected: &Array2<f64>, tolerance: f64) {
    assert!(!expected.is_empty(), "{label} is empty");
    for (actual_axis, expected_axis) in zip_eq(actual.outer_iter(), expected.outer_iter()) {
        assert_close(label, &(&actual_axis * actual_axis.dot(&expected_axis).signum()), expected_axis, tolerance);
    }
}

/// Asserts that the `dpca` entries of two reports have the same components up to their signs.
#[track_caller]
pub fn assert_same_fit(actual: &Value, expected: &Value, tolerance: f64) {
    assert_eq!(get_strings(actual, "/component_group"), get_strings(expected, "/component_group"));
    for pointer in ["/component_percent", "/cumulative_percent", "/cumulative_pca_percent"] {
        assert_close(pointer, &get_numbers(actual, pointer), &get_numbers(expected, pointer), tolerance);
    }
    for pointer in ["/encoder", "/decoder"] {
        assert_same_axes(pointer, &get_matrix(actual, pointer), &get_matrix(expected, pointer), tolerance);
    }
}
