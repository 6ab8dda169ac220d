//! The sentences of the methods paragraph that describe dPCA's significance test.

use itertools::Itertools;
use unbraid_api::report::{DpcaResult, SIGNIFICANCE_LEVEL};
use unbraid_core::text::{format_count_range, format_series, pluralize};

use super::{conditions::Conditions, significance::compute_min_run_length, test_plan::TestPlan};

/// Describes the test in `result`, which followed `plan` unless engine 1 saved it.
pub fn describe_test_method(
    conditions: &Conditions,
    plan: &TestPlan,
    result: &DpcaResult,
    row_noun: &str,
) -> Vec<String> {
    let component_counts = result.accuracy.values().map(Vec::len);
    let mut sentences = vec![format!(
        "The accuracy of a nearest-mean classifier on the leading {} of {} was averaged over {}.",
        format_count_range(component_counts, "component"),
        format_series(result.accuracy.keys()),
        pluralize(plan.split_count, "train/test split")
    )];
    let untested_count = (conditions.trials.compute_testable_mask().into_iter().zip(&result.is_imputed))
        .filter(|&(is_testable, &is_imputed)| !is_testable && !is_imputed)
        .count();
    if untested_count > 0 {
        sentences.push(format!("The test excluded {} with a single trial.", pluralize(untested_count, "condition")));
    }
    if result.permutation_counts.is_empty() {
        sentences.push(format!(
            "The accuracy was compared with {} of the trials among conditions, without correction for multiple comparisons.",
            pluralize(result.shuffle_count, "shuffle")
        ));
        return sentences;
    }
    let permuted_factors = result.permutation_counts.iter().filter(|(_, count)| **count > 0);
    let permutation_text =
        format_series(permuted_factors.map(|(name, &count)| format!("{} of {name}", pluralize(count, "permutation"))));
    if !permutation_text.is_empty() {
        let strata_text =
            if conditions.factors.len() > 1 { "one factor at a time with the others fixed, " } else { "" };
        sentences.push(format!(
            "The null distribution came from {permutation_text}, drawn without replacement, {strata_text}{}.",
            plan.describe_units(&conditions.trials, row_noun)
        ));
        sentences.push(format!(
            "The test statistic was the projection of the test data on the group's contrasts in the training data, \
             relative to the residual noise, over {}.",
            pluralize(plan.statistic_split_count, "split")
        ));
    }
    sentences.extend(describe_error_control(conditions, result));
    if !result.untestable_reasons.is_empty() {
        sentences.push(format!(
            "No claim of significance was made for {}, for which the design and the permutations did not allow \
             p ≤ {SIGNIFICANCE_LEVEL}.",
            format_series(result.untestable_reasons.keys())
        ));
    }
    sentences
}

/// Returns `None` if no group can become significant.
fn describe_error_control(conditions: &Conditions, result: &DpcaResult) -> Option<String> {
    let family_groups = (conditions.design.groups.iter())
        .filter(|group| result.min_p_value.get(&group.name).is_some_and(|&p_value| p_value <= SIGNIFICANCE_LEVEL))
        .collect_vec();
    let scope = if conditions.design.bin_count > 1 {
        let run_lengths = family_groups.iter().map(|group| compute_min_run_length(group));
        let run_lengths = format_count_range(run_lengths, "consecutive bin");
        format!("groups, components and time bins, and significance had to hold for {run_lengths}")
    } else {
        "groups and components".into()
    };
    (!family_groups.is_empty()).then(|| {
        format!(
            "The maximum statistic of each permutation (Westfall and Young 1993) controlled the family-wise error rate \
             at {SIGNIFICANCE_LEVEL} over the tested {scope}."
        )
    })
}
