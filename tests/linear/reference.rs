//! Comparisons with the results of the dPCA authors' MATLAB toolbox.

use std::path::Path;

use itertools::Itertools;
use serde_json::Value;
use unbraid_formats::File;

use crate::{
    assertions::{assert_close, assert_same_fit, assert_scalar_close},
    report::{get_array, get_keys, get_strings},
    support::{get_data_path, get_field, get_fixture_path, get_number, get_numbers, get_string, open_file, run_link},
};

/// Returns the toolbox's result at `path`, and the input file that it names.
pub fn read_reference(path: &Path) -> (Value, File) {
    let reference = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let input_file = open_file(path.with_file_name(get_string(&reference, "/input")));
    (reference, input_file)
}

/// Returns the link with the settings from which `reference` was computed.
pub fn build_reference_link(reference: &Value) -> String {
    format!(
        "method=dpca&axis={}&components={}&lambda={}&noise={}&smooth=0",
        get_strings(reference, "/axes").join("&axis="),
        get_field(reference, "/components"),
        get_field(reference, "/regularisation"),
        get_string(reference, "/noise_covariance")
    )
}

/// Asserts that a run matches the reference at `path` with each of `link_suffixes`, and with explicit `group` settings.
fn assert_matches_reference(path: &Path, link_suffixes: &[&str]) {
    let (reference, input_file) = read_reference(path);
    let (files, group_names) = ([input_file], get_keys(&reference, "/groups"));
    let format_group_setting = |group| {
        let terms = get_array(&reference, &format!("/groups/{group}"));
        format!("&group={}", terms.iter().map(|term| get_strings(term, "").join(":")).join(","))
    };
    let group_settings = group_names.iter().map(format_group_setting).join("");
    for link_suffix in link_suffixes.iter().copied().chain([group_settings.as_str()]) {
        let report =
            run_link(&format!("{}&shuffles=0{link_suffix}", build_reference_link(&reference)), &files).unwrap();
        let dpca = get_field(&report, "/dpca");
        assert_same_fit(dpca, &reference, 1e-4);
        assert_eq!(get_keys(dpca, "/group_variance"), group_names);
        let total_variance = get_number(&reference, "/total_variance");
        assert_scalar_close(
            "total variance",
            get_number(dpca, "/total_variance"),
            total_variance,
            1e-6 * total_variance,
        );
        for group in &group_names {
            for (key, tolerance) in [("group_variance", 1e-6 * total_variance), ("component_percent_by_group", 1e-4)] {
                let pointer = format!("/{key}/{group}");
                assert_close(&pointer, &get_numbers(dpca, &pointer), &get_numbers(&reference, &pointer), tolerance);
            }
        }
    }
}

#[test]
fn single_trial_fixtures_match_toolbox() {
    for name in ["sequential", "simultaneous", "unregularised", "more-neurons-than-points", "three-factors-no-time"] {
        assert_matches_reference(&get_fixture_path(&format!("dpca/{name}.json")), &["", "&matrix=firingRates"]);
    }
}

#[test]
fn trial_averages_match_toolbox_without_noise_covariance() {
    for name in ["unregularised", "three-factors-no-time"] {
        let (reference, _) = read_reference(&get_fixture_path(&format!("dpca/{name}.json")));
        let link = build_reference_link(&reference).replace("&axis=trial", "") + "&matrix=firingRatesAverage";
        let report = run_link(&link, &[open_file(get_fixture_path(&format!("dpca/{name}.mat")))]).unwrap();
        assert_same_fit(get_field(&report, "/dpca"), &reference, 1e-4);
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn real_recordings_match_toolbox() {
    for name in ["monkey-it", "mouse-alm"] {
        assert_matches_reference(&get_data_path(&format!("reference/dpca/{name}.json")), &[""]);
    }
}
