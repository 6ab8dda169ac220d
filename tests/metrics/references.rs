//! The scores in the report of a complete run.

use serde_json::Value;

use crate::{fixtures::assert_near, support};

/// Returns the largest of the per-latent scores at `pointer`.
#[track_caller]
fn get_max_score(report: &Value, pointer: &str) -> f64 {
    support::get_numbers(report, pointer).into_iter().fold(0.0, f64::max)
}

#[test]
fn pca_matches_its_reference_and_scores_between_shuffled_and_dpca() {
    let report = support::run_link("data=immune&method=pca", &[]).unwrap();
    let reference_precision = get_max_score(&report, "/references/pca/table/condition");
    assert_near(get_max_score(&report, "/models/0/scores/table/condition"), reference_precision, 0.005);
    let eta2_values @ [shuffled_eta2, pca_eta2, dpca_eta2] =
        ["shuffled", "pca", "dpca"].map(|name| get_max_score(&report, &format!("/references/{name}/eta2/condition")));
    assert!(shuffled_eta2 < 0.01 && shuffled_eta2 < pca_eta2 && pca_eta2 < dpca_eta2, "eta2 is {eta2_values:?}");
}

/// The expected values come from an independent implementation in Python.
#[test]
#[ignore = "requires UNBRAID_DATA"]
fn pca_of_kang_has_a_latent_for_each_factor() {
    let file = support::open_file(support::get_data_path("data/cells/kang.h5ad"));
    let report = support::run_link("method=pca&factor=cell_type&factor=condition", &[file]).unwrap();
    assert_near(get_max_score(&report, "/models/0/scores/table/cell_type"), 0.98, 0.03);
    assert_near(get_max_score(&report, "/models/0/scores/table/condition"), 0.89, 0.03);
}
