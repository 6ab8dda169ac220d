//! Disentanglement, completeness and informativeness (Eastwood and Williams 2018).
//!
//! One decision tree per factor replaces the boosted trees of Locatello et al. 2019.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView2, ArrayViewMut1};
use unbraid_api::report::Scores;
use unbraid_core::text::format_series;

use crate::metrics::{
    binning::{BIN_COUNT, compute_entropy},
    spec::{MetricInput, MetricSpec},
};

const KEY: &str = "dci";
const MAX_TREE_DEPTH: usize = 8;
const MIN_LEAF_SIZE: f64 = 5.0;
const MIN_SPLIT_GAIN: f64 = 1e-9;

pub const METRIC: MetricSpec = MetricSpec { labels: &[(KEY, "DCI")], insert_scores, describe_scores };

/// A row index and its level index.
type LabeledRow = (usize, usize);

/// The split of a tree node into the rows with `bin <= threshold_bin` in `latent`, and the other rows.
struct NodeSplit {
    latent: usize,
    threshold_bin: usize,
    /// The decrease of the Gini impurity, weighted by the row count.
    gain: f64,
}

/// Inserts the three scores. Disentanglement requires two factors, and completeness requires two latents.
fn insert_scores(input: &MetricInput, scores: &mut Scores) {
    let (binned_latents, factors) = (input.binned_latents, input.selected_factors);
    let mut importances = Array2::zeros([factors.len(), binned_latents.len()]);
    let mut accuracy_sum = 0.0;
    for (factor, mut factor_importances) in factors.iter().zip(importances.outer_iter_mut()) {
        let rows = factor.iter_labeled_rows().take_while(|&(row, _)| row < binned_latents[0].len()).collect_vec();
        let (train_rows, test_rows) = rows.split_at(rows.len() * 7 / 10);
        let root_rows = [train_rows.to_vec(), test_rows.to_vec()];
        let correct_count =
            fit_tree(binned_latents, factor.levels.len(), root_rows, MAX_TREE_DEPTH, &mut factor_importances);
        accuracy_sum += correct_count as f64 / test_rows.len().max(1) as f64;
        factor_importances /= factor_importances.sum().max(f64::MIN_POSITIVE);
    }
    let has_factors = !factors.is_empty();
    scores.summary.extend([
        (KEY.into(), compute_concentration(importances.t())),
        ("completeness".into(), compute_concentration(importances.view()).filter(|_| has_factors)),
        ("informativeness".into(), has_factors.then(|| accuracy_sum / factors.len() as f64)),
    ]);
}

/// Returns the mean of `1 - entropy / max_entropy` over the rows of `importances`, weighted by the row sums. Returns
/// `None` for fewer than two columns.
fn compute_concentration(importances: ArrayView2<f64>) -> Option<f64> {
    let (max_entropy, importance_sum) = ((importances.ncols() as f64).ln(), importances.sum().max(f64::MIN_POSITIVE));
    (max_entropy > 0.0).then(|| {
        let rows = importances.outer_iter();
        rows.map(|row| (1.0 - compute_entropy(row) / max_entropy).max(0.0) * row.sum() / importance_sum).sum()
    })
}

/// Returns `row_count * (1 - gini_impurity)` of a node, or negative infinity if it is smaller than `MIN_LEAF_SIZE`.
fn compute_purity(level_counts: &[f64]) -> f64 {
    let row_count: f64 = level_counts.iter().sum();
    if row_count < MIN_LEAF_SIZE {
        return f64::NEG_INFINITY;
    }
    level_counts.iter().map(|count| count * count).sum::<f64>() / row_count
}

/// Returns the split of `rows` on `latent` with the largest gain. `level_counts` holds the count of each level in `rows`.
fn find_best_split(latent: usize, bins: &[u8], rows: &[LabeledRow], level_counts: &[f64]) -> NodeSplit {
    let level_count = level_counts.len();
    let mut histogram = vec![0.0; BIN_COUNT * level_count];
    rows.iter().for_each(|&(row, level)| histogram[usize::from(bins[row]) * level_count + level] += 1.0);
    let (mut left_counts, mut right_counts) = (vec![0.0; level_count], level_counts.to_vec());
    let parent_purity = compute_purity(level_counts);
    let mut best_split = NodeSplit { latent, threshold_bin: 0, gain: 0.0 };
    for (threshold_bin, bin_row_counts) in histogram.chunks_exact(level_count).enumerate() {
        for (left_count, right_count, bin_row_count) in izip!(&mut left_counts, &mut right_counts, bin_row_counts) {
            *left_count += bin_row_count;
            *right_count -= bin_row_count;
        }
        let gain = compute_purity(&left_counts) + compute_purity(&right_counts) - parent_purity;
        if gain > best_split.gain {
            best_split = NodeSplit { latent, threshold_bin, gain };
        }
    }
    best_split
}

/// Fits a decision tree to `train_rows`, and returns the number of `test_rows` that it classifies correctly.
///
/// The gain of each split is added to `importances`. Tied latents share it equally, so that a duplicated latent
/// lowers the completeness.
fn fit_tree(
    binned_latents: &[Vec<u8>],
    level_count: usize,
    [train_rows, test_rows]: [Vec<LabeledRow>; 2],
    max_depth: usize,
    importances: &mut ArrayViewMut1<f64>,
) -> usize {
    let mut level_counts = vec![0.0; level_count];
    train_rows.iter().for_each(|&(_, level)| level_counts[level] += 1.0);
    let best_splits = binned_latents
        .iter()
        .enumerate()
        .filter(|_| max_depth > 0)
        .map(|(latent, bins)| find_best_split(latent, bins, &train_rows, &level_counts))
        .max_set_by(|left, right| left.gain.total_cmp(&right.gain));
    let Some(split) = best_splits.first().filter(|split| split.gain > MIN_SPLIT_GAIN) else {
        let majority_level = level_counts.into_iter().position_max_by(f64::total_cmp);
        return test_rows.iter().filter(|&&(_, level)| Some(level) == majority_level).count();
    };
    best_splits.iter().for_each(|tied_split| importances[tied_split.latent] += split.gain / best_splits.len() as f64);
    let is_left = |&(row, _): &LabeledRow| usize::from(binned_latents[split.latent][row]) <= split.threshold_bin;
    let [(left_train_rows, right_train_rows), (left_test_rows, right_test_rows)] =
        [train_rows, test_rows].map(|rows| rows.into_iter().partition(is_left));
    [[left_train_rows, left_test_rows], [right_train_rows, right_test_rows]]
        .into_iter()
        .map(|child_rows| fit_tree(binned_latents, level_count, child_rows, max_depth - 1, importances))
        .sum()
}

fn describe_scores(scores: &Scores, factor_names: &str) -> Option<String> {
    let defined_keys =
        [KEY, "completeness", "informativeness"].into_iter().filter(|key| scores.get_summary_score(key).is_some());
    let score_names = format_series(defined_keys.map(|key| if key == KEY { "disentanglement" } else { key }));
    (!score_names.is_empty()).then(|| {
        format!("{score_names} (Eastwood and Williams 2018) for {factor_names}, from one decision tree per factor")
    })
}
