//! The p-values of the significance test, corrected for all groups, components and time bins.
//!
//! A statistic is compared with the maximum statistic of each permutation (Westfall and Young 1993). Each factor has its
//! own permutations, and their tail probabilities are added, which bounds the family-wise error rate.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use unbraid_api::report::{DpcaResult, MIN_SHUFFLE_COUNT, SIGNIFICANCE_LEVEL};
use unbraid_core::text::{format_number, pluralize};

use super::{
    conditions::Conditions,
    decoding::{GroupScores, ShuffleScores},
    design::TermGroup,
    test_plan::TestPlan,
};

/// A shuffle whose statistic is lower than the observed one by at most this rounding error counts as a tie.
const TIE_TOLERANCE: f64 = 1e-9;

/// The largest statistics of one permutation, over a set of groups and their components.
struct PermutationMaxima {
    /// The maximum in each bin.
    bin_maxima: Array1<f64>,
    /// The largest value that a component reaches throughout a run of bins.
    run_maximum: f64,
    /// The probability of this permutation.
    weight: f64,
}

/// Writes the accuracies, p-values and significant bins of each tested group to `result`.
///
/// `shuffles` holds the unshuffled data, then each shuffle.
pub fn evaluate_significance(
    conditions: &Conditions,
    plan: &TestPlan,
    shuffles: &[&ShuffleScores],
    result: &mut DpcaResult,
) {
    let Some((unshuffled_scores, shuffles)) = shuffles.split_first() else { return };
    let (groups, bin_count, observed_scores) =
        (&conditions.design.groups, conditions.design.bin_count, &unshuffled_scores[0].groups);
    let permutations = shuffles.iter().copied().flatten().collect_vec();
    let permutation_counts = (0..conditions.factors.len())
        .map(|index| permutations.iter().filter(|permutation| permutation.factor_index == Some(index)).count())
        .collect_vec();
    let get_limiting_factor =
        |group: &TermGroup| group.factor_indices.iter().copied().min_by_key(|&index| permutation_counts[index]);
    let get_weight = |factor_index: Option<usize>| 1.0 / factor_index.map_or(1, |i| permutation_counts[i] + 1) as f64;
    let min_p_values = (groups.iter().zip(observed_scores))
        .map(|(group, scores)| get_weight(get_limiting_factor(group).filter(|_| !scores.statistics.is_empty())))
        .collect_vec();
    let compute_null_maxima = |is_in_family: &dyn Fn(usize) -> bool| {
        let maxima = permutations.iter().map(|permutation| {
            let family = groups.iter().zip(&permutation.groups).enumerate().filter(|&(index, _)| is_in_family(index));
            compute_maxima(family.map(|(_, member)| member), bin_count, get_weight(permutation.factor_index))
        });
        maxima.collect_vec()
    };
    // A group that cannot become significant is no part of the family, and is compared with its own permutations only.
    let family_maxima = compute_null_maxima(&|index| min_p_values[index] <= SIGNIFICANCE_LEVEL);

    result.shuffle_count = shuffles.len();
    result.permutation_counts =
        conditions.factors.iter().map(|factor| factor.name.clone()).zip(permutation_counts.clone()).collect();
    result.replicate_column = plan.replicate_column.clone().unwrap_or_default();
    for (group_index, (group, scores)) in groups.iter().zip(observed_scores).enumerate() {
        let Some(factor_index) = get_limiting_factor(group).filter(|_| !scores.accuracy.is_empty()) else { continue };
        let (min_p_value, mut p_values) = (min_p_values[group_index], Array2::ones(scores.accuracy.dim()));
        if min_p_value <= SIGNIFICANCE_LEVEL {
            write_p_values(group, scores, &family_maxima, min_p_value, &mut p_values);
        } else {
            let group_maxima = compute_null_maxima(&|index| index == group_index);
            write_p_values(group, scores, &group_maxima, min_p_value, &mut p_values);
            let reason = if !plan.permuted_factors.contains(&factor_index) {
                describe_missing_replicates(&conditions.factors[factor_index].name, plan)
            } else if scores.statistics.is_empty() {
                "the conditions with at least 2 trials do not separate this effect from the others".into()
            } else {
                let factor_name = &conditions.factors[factor_index].name;
                describe_min_p_value(factor_name, plan, permutation_counts[factor_index], shuffles.len())
            };
            result.untestable_reasons.insert(group.name.clone(), reason);
        }
        let null_accuracies = permutations.iter().flat_map(|shuffle| shuffle.groups[group_index].accuracy.outer_iter());
        if let Some(max_accuracy) = null_accuracies.map(|accuracy| accuracy.to_vec()).reduce(|maxima, accuracy| {
            maxima.into_iter().zip(accuracy).map(|(maximum, accuracy)| maximum.max(accuracy)).collect()
        }) {
            result.shuffled_accuracy.insert(group.name.clone(), max_accuracy);
        }
        result.is_significant.insert(group.name.clone(), collect_rows(&p_values.mapv(|p| p <= SIGNIFICANCE_LEVEL)));
        result.accuracy.insert(group.name.clone(), collect_rows(&scores.accuracy));
        result.p_value.insert(group.name.clone(), collect_rows(&p_values));
        result.min_p_value.insert(group.name.clone(), min_p_value);
    }
}

/// Returns the minimum number of consecutive significant bins: a third of `group`'s period, limited to 2 to 10.
pub(super) fn compute_min_run_length(group: &TermGroup) -> usize {
    group.bin_range.len().div_ceil(3).clamp(2, 10).min(group.bin_range.len())
}

fn find_minimum(values: ArrayView1<f64>) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

fn compute_maxima<'a>(
    family: impl Iterator<Item = (&'a TermGroup, &'a GroupScores)>,
    bin_count: usize,
    weight: f64,
) -> PermutationMaxima {
    let (mut bin_maxima, mut run_maximum) = (Array1::from_elem(bin_count, f64::NEG_INFINITY), f64::NEG_INFINITY);
    for (group, scores) in family {
        for statistics in scores.statistics.slice(s![.., group.bin_range.clone()]).outer_iter() {
            let mut period_maxima = bin_maxima.slice_mut(s![group.bin_range.clone()]);
            period_maxima.zip_mut_with(&statistics, |maximum, &statistic| *maximum = maximum.max(statistic));
            let run_minima = statistics.windows(compute_min_run_length(group)).into_iter().map(find_minimum);
            run_maximum = run_minima.fold(run_maximum, f64::max);
        }
    }
    PermutationMaxima { bin_maxima, run_maximum, weight }
}

/// Gives each bin of `group`'s period the lowest p-value that holds throughout a run of bins that contains it.
///
/// The comparison with `run_maximum` corrects for all bins. The comparison with `bin_maxima` keeps a run from extending
/// into the bins next to a real effect.
fn write_p_values(
    group: &TermGroup,
    scores: &GroupScores,
    null_maxima: &[PermutationMaxima],
    min_p_value: f64,
    p_values: &mut Array2<f64>,
) {
    let run_length = compute_min_run_length(group);
    for (statistics, mut p_values) in scores.statistics.outer_iter().zip(p_values.axis_iter_mut(Axis(0))) {
        let compute_p_value = |bin: usize| {
            let compute_tail_probability = |get_maximum: &dyn Fn(&PermutationMaxima) -> f64| {
                let exceedances =
                    null_maxima.iter().filter(|maxima| get_maximum(maxima) >= statistics[bin] - TIE_TOLERANCE);
                exceedances.map(|maxima| maxima.weight).sum::<f64>()
            };
            let tail_probability = compute_tail_probability(&|maxima| maxima.run_maximum)
                .max(compute_tail_probability(&|maxima| maxima.bin_maxima[bin]));
            // Rounding makes a sum such as 0.01 + 4 · 0.01 equal to the significance level.
            ((min_p_value + tail_probability) * 1e12).round() / 1e12
        };
        let bin_p_values = group.bin_range.clone().map(compute_p_value).collect_vec();
        for (start_bin, run) in group.bin_range.clone().zip(bin_p_values.windows(run_length)) {
            let run_p_value = run.iter().copied().fold(min_p_value, f64::max);
            p_values.slice_mut(s![start_bin..start_bin + run_length]).mapv_inplace(|p_value| p_value.min(run_p_value));
        }
    }
}

fn describe_missing_replicates(factor_name: &str, plan: &TestPlan) -> String {
    let fix_text = match &plan.suggested_column {
        Some(name) => format!(
            "If the levels of {name} are independent donors or samples, and not technical replicates or clusters, \
             set sample={name}"
        ),
        None => "If a column names the donors or samples, select it (sample)".into(),
    };
    format!("{factor_name} has no replicates, since the cells of one sample are not independent. {fix_text}")
}

fn describe_min_p_value(factor_name: &str, plan: &TestPlan, permutation_count: usize, shuffle_count: usize) -> String {
    let bound_text = format!("p cannot be below {}", format_number(1.0 / (permutation_count + 1) as f64));
    if permutation_count == shuffle_count {
        let shuffle_text = pluralize(shuffle_count, "shuffle");
        return format!(
            "with {shuffle_text} {bound_text}. p ≤ {SIGNIFICANCE_LEVEL} requires at least {MIN_SHUFFLE_COUNT}"
        );
    }
    let unit_text = plan.replicate_column.as_ref().map_or("trials".into(), |name| format!("levels of {name}"));
    let assignment_text = pluralize(permutation_count + 1, "distinct assignment");
    format!(
        "the {unit_text} allow only {assignment_text} of {factor_name}, so {bound_text}. More replicates are required"
    )
}

fn collect_rows<T: Clone>(matrix: &Array2<T>) -> Vec<Vec<T>> {
    matrix.outer_iter().map(|row| row.to_vec()).collect()
}
