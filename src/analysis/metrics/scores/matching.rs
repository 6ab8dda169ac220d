//! The latent matching score of DRVI (Moinfar and Theis 2024): how well each factor level has a latent of its own.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis, s};
use unbraid_api::{
    factor::Factor,
    report::{Scores, is_latent_active},
};

use crate::{
    assignment::find_best_assignment,
    metrics::{
        binning::{bin_latents, compute_entropy},
        spec::{MetricInput, MetricSpec},
    },
};

const KEY: &str = "matching";
const BIN_COUNT: usize = 10;

pub(super) const METRIC: MetricSpec = MetricSpec { labels: &[(KEY, "Matching")], insert_scores, describe_scores };

/// Inserts the score of the selected factors. It requires one factor.
fn insert_scores(input: &MetricInput, scores: &mut Scores) {
    scores.summary.insert(KEY.into(), (!input.selected_factors.is_empty()).then(|| compute_score(input)));
}

/// Returns the mean information of each level with its own active latent, under the best assignment. A level without
/// a latent scores 0.
fn compute_score(input: &MetricInput) -> f64 {
    let binned_latents = bin_latents(input.latents, BIN_COUNT).into_iter().enumerate();
    let active_latents =
        binned_latents.filter_map(|(latent, bins)| is_latent_active(input.kl, latent).then_some(bins)).collect_vec();
    let mut information = Array2::zeros([0, active_latents.len()]);
    for factor in input.selected_factors {
        // The two levels of a binary factor have the same indicator, up to negation, and count once.
        let first_level = usize::from(factor.levels.len() == 2);
        let level_information = compute_binned_information(&active_latents, factor);
        information.append(Axis(0), level_information.slice(s![first_level.., ..])).expect("the widths are equal");
    }
    let assignment = find_best_assignment(information.view()).into_iter().enumerate();
    let matched_values = assignment.map(|(level, latent)| latent.map_or(0.0, |latent| information[[level, latent]]));
    matched_values.sum::<f64>() / information.nrows() as f64
}

/// Returns the mutual information between each binned column of `latents` and the indicator of each level of `factor`,
/// divided by the indicator's entropy, with shape [level_count, latent_count].
///
/// `factor` has one code for each row of `latents`. Unlabeled rows are ignored, and a level with no rows scores 0.
pub fn compute_level_information(latents: ArrayView2<f32>, factor: &Factor) -> Array2<f64> {
    compute_binned_information(&bin_latents(latents, BIN_COUNT), factor)
}

fn compute_binned_information(binned_latents: &[Vec<u8>], factor: &Factor) -> Array2<f64> {
    let labeled_rows: Vec<_> = factor.iter_labeled_rows().collect();
    let mut information = Array2::zeros([factor.levels.len(), binned_latents.len()]);
    for (bins, latent_information) in binned_latents.iter().zip(information.columns_mut()) {
        let mut joint_counts = Array2::<f64>::zeros([factor.levels.len(), BIN_COUNT]);
        labeled_rows.iter().for_each(|&(row, level)| joint_counts[[level, bins[row].into()]] += 1.0);
        let bin_counts = joint_counts.sum_axis(Axis(0));
        let latent_entropy = compute_entropy(&bin_counts);
        for (value, level_counts) in latent_information.into_iter().zip(joint_counts.outer_iter()) {
            let other_counts = &bin_counts - &level_counts;
            let level_entropy = compute_entropy(&[level_counts.sum(), other_counts.sum()]);
            let joint_entropy = compute_entropy(level_counts.iter().chain(&other_counts));
            if level_entropy > 0.0 {
                *value = ((level_entropy + latent_entropy - joint_entropy) / level_entropy).clamp(0.0, 1.0);
            }
        }
    }
    information
}

fn describe_scores(scores: &Scores, factor_names: &str) -> Option<String> {
    scores.get_summary_score(KEY)?;
    Some(format!(
        "the latent matching score (Moinfar and Theis 2024) of the active latents on {BIN_COUNT} bins for \
         {factor_names}"
    ))
}
