//! Terms, groups and time splits, compared with the direct implementation in `definition`.

use itertools::Itertools;
use ndarray::{Array2, ArrayD, Axis, Slice};
use proptest::prelude::*;
use unbraid_analysis::linear::Design;
use unbraid_api::factor::Combinations;
use unbraid_core::Error;

use crate::{
    assertions::{assert_close, assert_scalar_close},
    definition::{assert_matches_definition, center_means, compute_term, flatten_points, sum_terms},
    report::{get_keys, get_strings},
    simulation::{Recording, sample_normal_array},
    support::get_number,
};

const FACTOR_NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
const BASE_SETTINGS: &str = "lambda=1e-3&noise=none&components=10";

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    /// Each group's rows have the Gram matrix of its terms. These sum to the total only if the terms are orthogonal.
    #[test]
    fn terms_are_orthogonal_and_sum_to_centered_data(
        level_counts in prop::collection::vec(2..5usize, 1..4), bin_count in 1..5usize, seed: u32,
    ) {
        let factor_names = FACTOR_NAMES[..level_counts.len()].iter().map(|name| name.to_string()).collect_vec();
        let means = sample_normal_array(&[&[3], level_counts.as_slice(), &[bin_count]].concat(), seed);
        let (combinations, time_axis) = (Combinations(level_counts.clone()), level_counts.len() + 1);
        let is_imputed = vec![false; combinations.combination_count()];
        let design = Design::new(&factor_names, combinations, bin_count, is_imputed, &[], &[]).unwrap();
        let x = design.marginalize_means(flatten_points(&means).t().as_standard_layout().view());
        let mut term_sum = Array2::zeros(center_means(&means).dim());
        for group in &design.groups {
            let factor_axes = group.factor_indices.iter().map(|factor_index| factor_index + 1).collect_vec();
            let mut x_phi = flatten_points(&compute_term(&means, &[factor_axes.as_slice(), &[time_axis]].concat()));
            if !factor_axes.is_empty() {
                x_phi += &flatten_points(&compute_term(&means, &factor_axes));
            }
            let block = x.slice_axis(Axis(0), group.row_range.clone().into());
            assert_close(&group.name, &block.t().dot(&block), &x_phi.dot(&x_phi.t()), 1e-9);
            term_sum += &x_phi;
        }
        assert_close("sum of terms", &term_sum, &center_means(&means), 1e-9);
        assert_close("Gram matrix", &x.t().dot(&x), &term_sum.dot(&term_sum.t()), 1e-9);
    }
}

#[test]
fn every_term_of_one_to_five_factors_has_a_default_group() {
    for factor_count in 1..=5 {
        let factor_axes = FACTOR_NAMES.into_iter().zip_eq([4, 3, 2, 2, 2]).take(factor_count).collect();
        let recording = Recording::simulate_noise(&[vec![("neuron", 14)], factor_axes, vec![("trial", 2)]].concat(), 1);
        let means = recording.average_trials().values;
        let terms = (1..=factor_count).powerset().skip(1).collect_vec();
        let group_names =
            terms.iter().map(|axes| axes.iter().map(|axis| FACTOR_NAMES[axis - 1]).join(":")).collect_vec();
        let groups = group_names
            .iter()
            .zip_eq(&terms)
            .map(|(name, axes)| (name.as_str(), compute_term(&means, axes)))
            .collect_vec();
        assert_matches_definition(&recording.fit_dpca(BASE_SETTINGS), &means, &groups);
    }
}

#[test]
fn custom_groups_are_fitted_and_other_terms_keep_default_groups() {
    // There are 48 points, so 20 neurons use the primal form and 60 neurons use the dual form.
    for neuron_count in [20, 60] {
        let recording = Recording::simulate_task(neuron_count, 3, 1);
        let means = recording.average_trials().values;
        let group_settings = "group=stimulus&group=decision,decision:time,stimulus:decision,time:decision:stimulus";
        let groups = [
            ("stimulus", compute_term(&means, &[1])),
            ("decision + stimulus:decision", sum_terms(&means, &[&[2], &[2, 3], &[1, 2], &[1, 2, 3]])),
            ("stimulus:time", compute_term(&means, &[1, 3])),
            ("time", compute_term(&means, &[3])),
        ];
        assert_matches_definition(&recording.fit_dpca(&format!("{BASE_SETTINGS}&{group_settings}")), &means, &groups);
    }
}

#[test]
fn time_split_gives_each_period_separate_components() {
    let recording = Recording::simulate_task(20, 3, 2).select_indices("decision", &[0]);
    let means = recording.average_trials().values;
    let clear_bins = |mut term: ArrayD<f64>, bins: Slice| {
        term.slice_axis_mut(Axis(3), bins).fill(0.0);
        term
    };
    let (stimulus_term, time_term) = (sum_terms(&means, &[&[1], &[1, 3]]), compute_term(&means, &[3]));
    let groups = [
        ("stimulus (bins 0–2)", clear_bins(stimulus_term.clone(), (3..).into())),
        ("stimulus (bins 3–7)", clear_bins(stimulus_term, (..3).into())),
        ("time (bins 0–2)", clear_bins(time_term.clone(), (3..).into())),
        ("time (bins 3–7)", clear_bins(time_term, (..3).into())),
    ];
    assert_matches_definition(&recording.fit_dpca(&format!("{BASE_SETTINGS}&cut=3")), &means, &groups);
}

#[test]
fn dpca_without_factors_equals_pca() {
    let recording = Recording::simulate_noise(&[("neuron", 6), ("time", 30), ("trial", 3)], 1);
    let dpca = recording.fit_dpca("lambda=0&noise=none&components=4");
    assert_eq!(get_keys(&dpca, "/group_variance"), ["time"]);
    let [dpca_percent, pca_percent] =
        ["/cumulative_percent/3", "/cumulative_pca_percent/3"].map(|pointer| get_number(&dpca, pointer));
    assert_scalar_close("cumulative percent", dpca_percent, pca_percent, 1e-6);
}

/// With more neurons than points, each group has an exact linear decoder, even for noisy data.
#[test]
fn unregularized_dual_fit_demixes_exactly() {
    let dpca = Recording::simulate_task(60, 1, 1).fit_dpca("lambda=0&components=100");
    let component_groups = get_strings(&dpca, "/component_group");
    assert_eq!(component_groups.len(), 3 * 2 * 8 - 1);
    for (index, group) in component_groups.into_iter().enumerate() {
        let group_percent = get_number(&dpca, &format!("/component_percent_by_group/{group}/{index}"));
        assert_scalar_close(group, group_percent, get_number(&dpca, &format!("/component_percent/{index}")), 1e-4);
    }
    assert_scalar_close("cumulative percent", get_number(&dpca, "/cumulative_percent/46"), 100.0, 1e-4);
}

#[test]
fn invalid_design_settings_are_reported_with_their_key() {
    let recording = Recording::simulate_task(6, 2, 1);
    for (settings, expected_key, expected_text) in [
        ("group=color", "group", "\"color\""),
        ("group=time&group=time,stimulus", "group", "\"time\" twice"),
        ("cut=8", "cut", "below 8"),
        ("cut=3&group=stimulus", "cut", "interaction with time"),
        ("noise=full&recorded=separately", "noise", "recorded together"),
    ] {
        let error = recording.run_analysis(settings).unwrap_err();
        let Error::Link { key, message } = &error else {
            panic!("{settings}: expected a link error, but got {error:?}")
        };
        assert_eq!(key, expected_key, "{settings}");
        assert!(message.contains(expected_text), "{settings}: {message}");
    }
}
