//! η²: the fraction of a latent's variance that lies between the levels of a factor.

use ndarray::{Array1, Array2, ArrayView2, Axis, azip};
use unbraid_api::{factor::Factor, report::Scores};
use unbraid_core::text::format_series;
use unbraid_math::parallel::map_in_parallel;

use crate::metrics::spec::{MetricInput, MetricSpec};

pub(super) const METRIC: MetricSpec = MetricSpec { labels: &[], insert_scores, describe_scores };

fn insert_scores(input: &MetricInput, scores: &mut Scores) {
    scores.eta2.extend(map_in_parallel(input.factors, |factor| {
        (factor.name.clone(), compute_factor_eta2(input.latents, factor))
    }));
}

/// The terms of a one-way analysis of variance of each latent, over the labeled rows.
struct AnovaTerms {
    /// The row count of each level.
    row_counts: Array1<f64>,
    /// Each level's mean minus the grand mean, with shape [level_count, latent_count].
    effects: Array2<f64>,
    /// The total sum of squares of each latent. It is infinite for a constant latent, whose η² is then 0.
    square_sums: Array1<f64>,
}

fn compute_anova_terms(latents: ArrayView2<f32>, factor: &Factor) -> AnovaTerms {
    let iter_labeled_rows =
        || latents.outer_iter().zip(factor.iter_codes()).filter_map(|(row, level)| Some((row, level?)));
    let mut row_counts = Array1::<f64>::zeros(factor.levels.len());
    let mut level_sums = Array2::<f64>::zeros([factor.levels.len(), latents.ncols()]);
    for (row, level) in iter_labeled_rows() {
        row_counts[level] += 1.0;
        level_sums.row_mut(level).zip_mut_with(&row, |sum, &value| *sum += f64::from(value));
    }
    let grand_means = level_sums.sum_axis(Axis(0)) / row_counts.sum();
    let mut square_sums = Array1::<f64>::zeros(latents.ncols());
    for (row, _) in iter_labeled_rows() {
        azip!((sum in &mut square_sums, &value in row, mean in &grand_means) *sum += (f64::from(value) - mean).powi(2));
    }
    square_sums
        .zip_mut_with(&grand_means, |sum, mean| *sum = if *sum > 1e-20 * mean * mean { *sum } else { f64::INFINITY });
    let effects = level_sums / row_counts.mapv(|row_count| row_count.max(1.0)).insert_axis(Axis(1)) - grand_means;
    AnovaTerms { row_counts, effects, square_sums }
}

/// Returns the η² of `factor` for each column of `latents`.
pub fn compute_factor_eta2(latents: ArrayView2<f32>, factor: &Factor) -> Vec<f64> {
    let AnovaTerms { row_counts, effects, square_sums } = compute_anova_terms(latents, factor);
    (row_counts.dot(&effects.pow2()) / square_sums).to_vec()
}

/// Returns the one-versus-rest η² of each level of `factor`, with shape [level_count, latent_count]. A value is
/// negative where the level's mean is below the mean of the other rows.
pub fn compute_level_eta2(latents: ArrayView2<f32>, factor: &Factor) -> Array2<f64> {
    let AnovaTerms { row_counts, effects, square_sums } = compute_anova_terms(latents, factor);
    let total_count = row_counts.sum();
    let weights = row_counts.mapv(|row_count| row_count * total_count / (total_count - row_count).max(1.0));
    effects.mapv(|effect| effect * effect.abs()) * weights.insert_axis(Axis(1)) / square_sums
}

fn describe_scores(scores: &Scores, _: &str) -> Option<String> {
    (!scores.eta2.is_empty()).then(|| format!("η² for {}", format_series(scores.eta2.keys())))
}
