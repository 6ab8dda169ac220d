//! Excludes the levels and the combinations of levels whose means are so noisy that they would dominate a dPCA fit.
//!
//! dPCA gives every condition the same weight, and the mean of `n` trials has the noise variance `σ² / n`. The rule reads
//! only trial counts and no values, so it does not bias the significance test.

use itertools::{Itertools, izip};
use unbraid_api::{
    config::PreprocessConfig,
    factor::{Combinations, Factor},
};
use unbraid_core::{
    Error, Result, limits,
    text::{format_list, pluralize},
};

use crate::dataset::Dataset;

/// A mean is much noisier than another if it has more than this many times the noise variance: twice the standard error.
const MAX_NOISE_RATIO: usize = 4;
/// By default, a condition with this many trials is never rare, so that a deliberately unbalanced design stays complete.
const SUFFICIENT_TRIAL_COUNT: usize = 5;

#[derive(Default)]
pub struct RareConditions {
    /// The resolved value of `min-level-trials`. The default resolves to 0 unless it excludes a condition.
    pub min_trial_count: usize,
    /// Lists the excluded levels and combinations, if there are any.
    pub note: Option<String>,
    /// Each excluded level and combination, with its row count.
    pub descriptions: Vec<String>,
}

/// Removes the labels of the fit rows of rare conditions from all `factors`.
///
/// A level is excluded if all its conditions are rare, unless `hold` names it. Any other rare condition is excluded if
/// its measured mean is much noisier than its imputed mean. A small gain would not justify losing its interaction.
pub(crate) fn exclude_rare_conditions(
    dataset: &Dataset,
    factors: &mut [Factor],
    fit_rows: &[usize],
    config: &PreprocessConfig,
) -> Result<RareConditions> {
    let default_result =
        RareConditions { min_trial_count: config.min_level_trial_count.unwrap_or(0), ..RareConditions::default() };
    let fitted_factors = factors.iter().map(|factor| factor.select_rows(fit_rows).drop_unused_levels()).collect_vec();
    let combinations = Combinations::from_factors(&fitted_factors);
    if config.min_level_trial_count == Some(0)
        || limits::COMBINATION_LIMIT.check_size(combinations.0.iter().copied()).is_err()
    {
        return Ok(default_result);
    }
    let mut condition_rows = vec![Vec::new(); combinations.combination_count()];
    for (index, &row) in fit_rows.iter().enumerate() {
        if let Some(condition) = combinations.encode_levels(fitted_factors.iter().map(|factor| factor.get_level(index)))
        {
            condition_rows[condition].push(row);
        }
    }
    let trial_counts = condition_rows.iter().map(|rows| count_trials(dataset, rows)).collect_vec();
    let min_trial_count = config.min_level_trial_count.unwrap_or_else(|| derive_min_trial_count(&trial_counts));
    let get_levels = |condition| combinations.decode_levels(condition);
    let (rare_conditions, common_conditions): (Vec<_>, Vec<_>) = (0..condition_rows.len())
        .filter(|&condition| !condition_rows[condition].is_empty())
        .partition(|&condition| trial_counts[condition] < min_trial_count);
    // Without two common conditions, the rare ones are the only contrast in the data.
    if rare_conditions.is_empty() || config.min_level_trial_count.is_none() && common_conditions.len() < 2 {
        return Ok(default_result);
    }
    let [row_noun, _] = dataset.get_axis_nouns();
    if common_conditions.is_empty() {
        let message = format!("is {min_trial_count}, but every condition has fewer {row_noun}s. Set a lower value");
        return Err(Error::link("min-level-trials", message));
    }

    let common_levels = common_conditions.iter().map(|&condition| get_levels(condition)).collect_vec();
    let (mut excluded_rows, mut descriptions) = (Vec::new(), Vec::new());
    let mut add_exclusion = |name: String, rows: Vec<usize>| {
        descriptions.push(format!("{name} ({})", pluralize(rows.len(), row_noun)));
        excluded_rows.extend(rows);
    };
    for (factor_index, factor) in fitted_factors.iter().enumerate() {
        for level in rare_conditions.iter().map(|&condition| get_levels(condition)[factor_index]).sorted().dedup() {
            let is_held_out = config.held_out_levels.contains(&(factor.name.clone(), factor.levels[level].clone()));
            if !is_held_out && common_levels.iter().all(|levels| levels[factor_index] != level) {
                let rows = factor.iter_codes().positions(|code| code == Some(level)).map(|index| fit_rows[index]);
                add_exclusion(format_level(factor, level), rows.collect());
            }
        }
    }
    for &condition in &rare_conditions {
        let levels = get_levels(condition);
        let get_variance = |levels: Vec<usize>| {
            let trial_count = trial_counts[combinations.encode_levels(levels.into_iter().map(Some))?];
            (trial_count >= min_trial_count).then(|| 1.0 / trial_count as f64)
        };
        let measured_variance = 1.0 / trial_counts[condition] as f64;
        if iter_imputation_variances(&levels, &common_levels, &get_variance)
            .any(|variance| measured_variance > MAX_NOISE_RATIO as f64 * variance)
        {
            let name = izip!(&fitted_factors, levels).map(|(factor, level)| format_level(factor, level)).join(" with ");
            add_exclusion(name, condition_rows[condition].clone());
        }
    }
    if descriptions.is_empty() {
        return Ok(default_result);
    }

    let mut is_included = vec![true; dataset.matrix.row_count()];
    excluded_rows.into_iter().for_each(|row| is_included[row] = false);
    for factor in factors {
        let codes = izip!(factor.iter_codes(), &is_included).map(|(code, &is_included)| code.filter(|_| is_included));
        *factor = Factor::new(&factor.name, factor.levels.clone(), codes);
    }
    let note = format!(
        "Left out of dPCA and its scores: {}. The mean of fewer than {} in a condition is noisy enough to dominate the \
         fit. Set min-level-trials=0 to include them.",
        format_list(&descriptions),
        pluralize(min_trial_count, row_noun)
    );
    Ok(RareConditions { min_trial_count, note: Some(note), descriptions })
}

/// Returns the number of `rows`, or for a recording the median over the neurons of the number of recorded `rows`.
fn count_trials(dataset: &Dataset, rows: &[usize]) -> usize {
    let Some(recording) = &dataset.recording else { return rows.len() };
    let neuron_masks = recording.trial_mask.columns().into_iter();
    let trial_counts = neuron_masks.map(|is_recorded| rows.iter().filter(|&&row| is_recorded[row]).count());
    trial_counts.sorted().nth(recording.trial_mask.ncols() / 2).unwrap_or(0)
}

/// Returns the default of `min-level-trials` for conditions with `trial_counts`.
///
/// A condition is rare if its mean is much noisier than one with the typical count. That count is the lower quartile
/// over trials, so the rare conditions have less than a quarter of all trials.
fn derive_min_trial_count(trial_counts: &[usize]) -> usize {
    let (total_count, mut cumulative_count) = (trial_counts.iter().sum::<usize>(), 0);
    let quartile_trial_count = trial_counts.iter().sorted().find(|&&trial_count| {
        cumulative_count += trial_count;
        4 * cumulative_count >= total_count
    });
    quartile_trial_count.map_or(0, |trial_count| trial_count.div_ceil(MAX_NOISE_RATIO).min(SUFFICIENT_TRIAL_COUNT))
}

/// Iterates over the noise variances of the ways to impute the condition `levels` from common conditions alone.
///
/// Without the highest-order interaction, a mean is the signed sum of the other corners of any box in the design, such as
/// `x₁₁ = x₁₂ + x₂₁ − x₂₂`. Each of `common_levels` is a candidate for the opposite corner. `get_variance` returns the
/// noise variance of a common condition, and `None` for any other.
fn iter_imputation_variances(
    levels: &[usize],
    common_levels: &[Vec<usize>],
    get_variance: &impl Fn(Vec<usize>) -> Option<f64>,
) -> impl Iterator<Item = f64> {
    // A factor whose common conditions all have this condition's level is constant, and is not an axis of the box.
    let axes =
        (0..levels.len()).filter(|&axis| common_levels.iter().any(|other_levels| other_levels[axis] != levels[axis]));
    let axes = axes.collect_vec();
    let candidates = if axes.len() > 1 { common_levels } else { &[] };
    candidates.iter().filter_map(move |opposite_levels| {
        let get_corner_variance = |changed_axes: Vec<&usize>| {
            let mut corner_levels = levels.to_vec();
            changed_axes.into_iter().for_each(|&axis| corner_levels[axis] = opposite_levels[axis]);
            get_variance(corner_levels)
        };
        axes.iter().powerset().skip(1).map(get_corner_variance).sum()
    })
}

fn format_level(factor: &Factor, level: usize) -> String {
    format!("{}={}", factor.name, factor.levels[level])
}
