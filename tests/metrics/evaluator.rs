//! Properties that hold for all metrics together.

use itertools::Itertools;
use unbraid_analysis::metrics::get_metric_labels;

use crate::fixtures::{build_evaluator, build_factors, build_mixed_latents, compute_scores};

#[test]
fn scores_are_scale_invariant() {
    assert_eq!(compute_scores(&(build_mixed_latents() * 1_024.0)), compute_scores(&build_mixed_latents()));
}

#[test]
fn summary_has_the_same_ordered_keys_for_every_factor_count() {
    let (factors, latents) = (build_factors(), build_mixed_latents());
    for (factor_count, expected_mask) in [(0, [false; 6]), (1, [false, true, false, true, true, true]), (2, [true; 6])]
    {
        let summary = build_evaluator(&factors[..factor_count]).compute_scores(latents.view(), 0).summary;
        assert_eq!(
            summary.keys().collect_vec(),
            ["higgins", "mig", "dci", "completeness", "informativeness", "matching"]
        );
        assert_eq!(summary.values().map(Option::is_some).collect_vec(), expected_mask, "{factor_count} factors");
    }
}

#[test]
fn every_labeled_key_is_in_the_summary() {
    let (labels, summary) = (get_metric_labels(), compute_scores(&build_mixed_latents()).summary);
    assert_eq!(labels.values().collect_vec(), ["Higgins", "MIG", "DCI", "Matching"]);
    assert!(labels.keys().all(|key| summary.contains_key(key)), "labels are {labels:?}");
}

#[test]
fn vote_cache_is_keyed_by_seed() {
    let (factors, latents) = (build_factors(), build_mixed_latents());
    let expected_scores = [0, 1].map(|seed| build_evaluator(&factors).compute_scores(latents.view(), seed));
    assert_ne!(expected_scores[0].table, expected_scores[1].table);
    let evaluator = build_evaluator(&factors);
    for seed in [0, 0, 1, 0] {
        assert_eq!(evaluator.compute_scores(latents.view(), seed), expected_scores[seed as usize], "seed {seed}");
    }
}
