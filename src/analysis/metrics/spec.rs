//! The interface that every metric implements.

use ndarray::ArrayView2;
use unbraid_api::{factor::Factor, report::Scores};

use super::votes::VotePairs;

/// One metric. Each file of `scores/` defines one, and `METRICS` lists them.
pub struct MetricSpec {
    /// The keys of `Scores::summary` that the page's tables show, each with its column label.
    pub labels: &'static [(&'static str, &'static str)],
    /// Computes the metric and inserts its values. It inserts the same keys of `Scores::summary` for every input.
    pub insert_scores: fn(&MetricInput, &mut Scores),
    /// Returns the clause of the methods paragraph for the given scores and list of the selected factors' names, or
    /// `None` if the metric is undefined for them.
    pub describe_scores: fn(&Scores, &str) -> Option<String>,
}

/// The input of every metric, including the intermediate results that are computed once for all of them.
pub struct MetricInput<'a> {
    /// Has shape [row_count, latent_count] and standard layout. The rows are in random order.
    pub latents: ArrayView2<'a, f32>,
    /// The KL divergence of each latent, which tells whether it is active. It is empty for a method without one.
    pub kl: &'a [f64],
    /// For each latent, the bin index of each row in a prefix of `latents`.
    pub binned_latents: &'a [Vec<u8>],
    /// The selected and the derived factors. Each has at least two levels.
    pub factors: &'a [Factor],
    /// The prefix of `factors` that the user selected.
    pub selected_factors: &'a [Factor],
    pub vote_pairs: &'a VotePairs,
}
