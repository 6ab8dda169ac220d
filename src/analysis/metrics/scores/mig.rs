//! The mutual information gap (Chen et al. 2018), on binned latents as in Locatello et al. 2019.

use itertools::Itertools;
use ndarray::{Array2, Axis};
use unbraid_api::{factor::Factor, report::Scores};

use crate::metrics::{
    binning::{BIN_COUNT, compute_entropy},
    spec::{MetricInput, MetricSpec},
};

const KEY: &str = "mig";

pub const METRIC: MetricSpec = MetricSpec { labels: &[(KEY, "MIG")], insert_scores, describe_scores };

/// Inserts the mean gap over the selected factors. It requires one factor.
fn insert_scores(input: &MetricInput, scores: &mut Scores) {
    let factors = input.selected_factors;
    let gaps = factors.iter().map(|factor| compute_gap(input.binned_latents, factor));
    scores.summary.insert(KEY.into(), (!factors.is_empty()).then(|| gaps.sum::<f64>() / factors.len() as f64));
}

/// Returns the difference between the two largest normalized mutual informations of `factor` and a latent.
fn compute_gap(binned_latents: &[Vec<u8>], factor: &Factor) -> f64 {
    let information_values = binned_latents.iter().map(|bins| compute_normalized_information(bins, factor));
    let top_values = information_values.k_largest_by(2, f64::total_cmp).collect_vec();
    (top_values[0] - top_values.get(1).unwrap_or(&0.0)).clamp(0.0, 1.0)
}

/// Returns the mutual information of `bins` and `factor`, divided by the entropy of `factor`.
fn compute_normalized_information(bins: &[u8], factor: &Factor) -> f64 {
    let mut joint_counts = Array2::zeros([factor.levels.len(), BIN_COUNT]);
    factor
        .iter_codes()
        .zip(bins)
        .filter_map(|(level, &bin)| Some([level?, bin.into()]))
        .for_each(|index| joint_counts[index] += 1.0);
    let factor_entropy = compute_entropy(&joint_counts.sum_axis(Axis(1)));
    let latent_entropy = compute_entropy(&joint_counts.sum_axis(Axis(0)));
    (factor_entropy + latent_entropy - compute_entropy(&joint_counts)) / factor_entropy.max(1e-12)
}

fn describe_scores(scores: &Scores, factor_names: &str) -> Option<String> {
    scores.get_summary_score(KEY)?;
    Some(format!("the mutual information gap (MIG; Chen et al. 2018) on {BIN_COUNT} bins for {factor_names}"))
}
