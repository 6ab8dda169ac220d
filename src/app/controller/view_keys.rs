//! The link keys that change what the page shows, and not what a run computes.

use itertools::Itertools;
use unbraid_api::{link::Link, settings::SETTINGS};
use unbraid_core::Error;

use crate::lessons::{LESSONS, find_lesson_index};

pub const VIEW_KEYS: [&str; 3] = ["lesson", "hide", "tab"];
const BENCHMARK_TAB: &str = "benchmark";

/// The values of `hide`, besides the keys of settings.
const PART_NAMES: &[&str] = &[
    "header",
    "controls",
    "data-panel",
    "method-panel",
    "labels-panel",
    "status",
    "preview",
    "training",
    "dpca",
    "sweep",
    "programs",
    "scores",
    "meaning",
    "traversal",
    "prediction",
    "response",
    "apply",
    "cross-validation",
    "export",
    "runs",
];

pub fn is_benchmark_link(link: &Link) -> bool {
    link.get("tab") == Some(BENCHMARK_TAB)
}

pub fn strip_view_keys(link: &Link) -> Link {
    let mut link = link.clone();
    link.remove_keys(&VIEW_KEYS);
    link
}

/// Returns a message for each value of `VIEW_KEYS` in `link` that names no lesson or part of the page. Such a value has
/// no effect, and does not stop the run.
pub fn list_view_key_warnings(link: &Link) -> Vec<String> {
    let format_warning = |(key, value): (&str, &str)| {
        let expected = describe_valid_values(key, value)?;
        let error = Error::link(key, format!("is \"{value}\", but must be {expected}"));
        Some(format!("{error} The value was ignored."))
    };
    link.pairs().filter_map(format_warning).unique().collect()
}

/// Returns `None` unless `key` is a view key and `value` is invalid.
fn describe_valid_values(key: &str, value: &str) -> Option<String> {
    let is_setting = || SETTINGS.iter().any(|setting| setting.key.trim_end_matches('.') == value);
    match key {
        _ if value.is_empty() => None,
        "lesson" if find_lesson_index(value).is_none() => {
            let lesson_keys = LESSONS.iter().map(|lesson| &lesson.key).join(", ");
            Some(format!("a number from 1 to {}, or one of {lesson_keys}", LESSONS.len()))
        }
        "tab" if value != BENCHMARK_TAB => Some(BENCHMARK_TAB.into()),
        "hide" if !PART_NAMES.contains(&value) && !is_setting() => {
            let mut expected_text = format!("the key of a setting, or one of {}", PART_NAMES.join(", "));
            if value.contains(',') {
                let link_text = value.split(',').map(|name| format!("hide={}", name.trim())).join("&");
                expected_text += &format!(". Repeat the key for several, as in {link_text}");
            }
            Some(expected_text)
        }
        _ => None,
    }
}
