//! A run on degenerate data completes, and its results are finite.

use ndarray::{Array2, s};

use crate::{fixtures::*, helpers::*, support};

const VAE_METHODS: &[&str] = &["beta-vae", "dhsic-vae", "tc-vae"];
const UNSUPERVISED_METHODS: &[&str] = &["beta-vae", "dhsic-vae", "tc-vae", "pca", "probabilistic-pca"];
const ALL_METHODS: &[&str] =
    &["beta-vae", "dhsic-vae", "tc-vae", "pca", "probabilistic-pca", "dpca", "probabilistic-dpca"];

#[track_caller]
fn assert_results_finite(methods: &[&str], link: &str, table: &str) {
    for method in methods {
        let link = format!("method={method}&steps=20&{link}");
        let result = support::run_engine(&link, &[make_text_file("table.csv", table)])
            .unwrap_or_else(|error| panic!("{link}: {error}"));
        assert_report_finite(&support::parse_report(&result));
        // In JSON, an undefined summary score is indistinguishable from NaN.
        for scores in result.references.values().chain([&result.models[0].scores]) {
            assert!(!scores.summary.is_empty(), "{link}");
            assert!(scores.summary.values().flatten().all(|score| score.is_finite()), "{link}: {scores:?}");
        }
    }
}

#[test]
fn run_accepts_single_level_factor() {
    let table = append_column(&format_labeled_csv(&make_counts()), "condition", ["ctrl"; 12]);
    assert_results_finite(UNSUPERVISED_METHODS, "factor=condition", &table);
    assert_results_finite(ALL_METHODS, "factor=condition&factor=cell_type", &table);
}

#[test]
fn run_accepts_level_with_one_cell() {
    assert_results_finite(ALL_METHODS, "", &format_labeled_csv(&make_counts()).replacen("NK", "rare", 1));
}

#[test]
fn run_accepts_constant_features() {
    let mut values = make_counts();
    values.column_mut(0).fill(0.0);
    values.column_mut(1).fill(3.0);
    let table = format_labeled_csv(&values);
    assert_results_finite(ALL_METHODS, "values=scaled", &table);
    assert_results_finite(&["beta-vae"], "values=scaled&preset=paper&hidden=8", &table);
}

#[test]
fn run_rejects_constant_matrix() {
    let files = [make_text_file("table.csv", &format_labeled_csv(&Array2::ones([12, 7])))];
    assert_error_contains(support::run_link("", &files), "Every cell is the same");
}

#[test]
fn run_accepts_more_latents_than_features() {
    for feature_count in [2, 1] {
        let table = format_labeled_csv(&make_counts().slice_move(s![.., ..feature_count]));
        assert_results_finite(ALL_METHODS, "latents=8&values=scaled", &table);
    }
}

#[test]
fn training_accepts_batch_sizes_below_and_above_row_count() {
    // Batches are sampled with replacement, so each has `batch_size` rows even though there are only 12 cells.
    for batch_size in [9, 32] {
        let link = format!("batch={batch_size}&preset=paper&hidden=8");
        assert_results_finite(VAE_METHODS, &link, &format_labeled_csv(&make_counts()));
    }
}

#[test]
fn only_dpca_requires_labels() {
    let table = format_csv(&make_counts());
    assert_results_finite(UNSUPERVISED_METHODS, "", &table);
    assert_error_contains(support::run_link("method=dpca", &[make_text_file("table.csv", &table)]), "factor");
}
