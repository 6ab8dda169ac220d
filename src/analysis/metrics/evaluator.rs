//! Computes every metric of a latent matrix against one set of factors.

use std::cell::RefCell;

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis, s};
use unbraid_api::{factor::Factor, report::Scores};
use unbraid_core::text::{format_series, pluralize};
use unbraid_math::{
    parallel::{for_each_in_parallel, map_in_parallel},
    rng::{Rng, RngStream},
};

use super::{
    binning::{BIN_COUNT, MAX_ROW_COUNT, bin_latents},
    scores::METRICS,
    spec::MetricInput,
    votes::VotePairs,
};

/// The number of rows that one task copies.
const TASK_ROW_COUNT: usize = 4_096;

pub struct Evaluator {
    /// The indices of the rows that are scored, in random order.
    rows: Vec<usize>,
    /// The selected factors, followed by the derived factors, restricted to `rows`.
    factors: Vec<Factor>,
    selected_factor_count: usize,
    /// The most recent seed and its pairs. All the baselines of a run use one seed.
    vote_cache: RefCell<Option<(u32, VotePairs)>>,
}

impl Evaluator {
    /// The first `selected_factor_count` of `factors` are the selected ones. `rows` must be in random order. A factor
    /// with fewer than two levels in `rows` is excluded.
    pub fn new(factors: &[Factor], selected_factor_count: usize, rows: &[usize]) -> Self {
        let restrict_factors = |factors: &[Factor]| {
            let restricted_factors = factors.iter().map(|factor| factor.select_rows(rows).drop_unused_levels());
            restricted_factors.filter(|factor| factor.levels.len() > 1).collect_vec()
        };
        let selected_factors = restrict_factors(&factors[..selected_factor_count]);
        let derived_factors = restrict_factors(&factors[selected_factor_count..]);
        Self {
            rows: rows.to_vec(),
            selected_factor_count: selected_factors.len(),
            factors: [selected_factors, derived_factors].concat(),
            vote_cache: RefCell::default(),
        }
    }

    pub fn factors(&self) -> &[Factor] {
        &self.factors
    }

    /// Returns the scored rows of `latents`, which has one row for each row of the dataset.
    pub fn select_rows(&self, latents: ArrayView2<f32>) -> Array2<f32> {
        gather_rows(latents, &self.rows)
    }

    /// Scores `latents`, all of which are active.
    pub fn compute_scores(&self, latents: ArrayView2<f32>, seed: u32) -> Scores {
        self.compute_model_scores(latents, &[], seed)
    }

    /// Scores `latents`. `kl` has each latent's KL divergence, and is empty for a method without one. `seed` determines
    /// the votes, so the variance over seeds includes their sampling error.
    pub fn compute_model_scores(&self, latents: ArrayView2<f32>, kl: &[f64], seed: u32) -> Scores {
        self.run_metrics(self.select_rows(latents).view(), kl, seed)
    }

    /// Scores `latents` with its rows permuted, which gives the chance level of each metric.
    pub fn compute_shuffled_scores(&self, latents: ArrayView2<f32>, kl: &[f64], seed: u32) -> Scores {
        let mut rows = self.rows.clone();
        Rng::new(RngStream::Shuffle, seed, 0).shuffle(&mut rows);
        self.run_metrics(gather_rows(latents, &rows).view(), kl, seed)
    }

    /// Returns the sentence of the methods paragraph for the metrics that are defined in `scores`, if any is.
    pub fn describe_scores(&self, scores: &Scores, row_noun: &str) -> Option<String> {
        let factor_names = format_series(self.factors[..self.selected_factor_count].iter().map(|factor| &factor.name));
        let score_text = METRICS.iter().filter_map(|metric| (metric.describe_scores)(scores, &factor_names)).join("; ");
        let mut rows_text = format!("the fitted {row_noun}s");
        if self.factors.iter().any(|factor| factor.iter_codes().contains(&None)) {
            rows_text += " that had the factor's label";
        }
        if self.rows.len() > MAX_ROW_COUNT && self.selected_factor_count > 0 {
            rows_text += &format!(" (a random {} for MIG and the decision trees)", pluralize(MAX_ROW_COUNT, row_noun));
        }
        (!score_text.is_empty()).then(|| format!("The latents of {rows_text} were scored with: {score_text}."))
    }

    fn run_metrics(&self, latents: ArrayView2<f32>, kl: &[f64], seed: u32) -> Scores {
        let mut vote_cache = self.vote_cache.borrow_mut();
        vote_cache.take_if(|(cached_seed, _)| *cached_seed != seed);
        let (_, vote_pairs) = vote_cache.get_or_insert_with(|| (seed, VotePairs::new(&self.factors, seed)));
        let input = MetricInput {
            latents: latents.view(),
            kl,
            binned_latents: &bin_latents(latents.slice(s![..latents.nrows().min(MAX_ROW_COUNT), ..]), BIN_COUNT),
            factors: &self.factors,
            selected_factors: &self.factors[..self.selected_factor_count],
            vote_pairs,
        };
        let metric_scores = map_in_parallel(METRICS, |metric| {
            let mut scores = Scores::default();
            (metric.insert_scores)(&input, &mut scores);
            scores
        });
        let mut scores = Scores::default();
        for Scores { table, eta2, summary } in metric_scores {
            scores.table.extend(table);
            scores.eta2.extend(eta2);
            scores.summary.extend(summary);
        }
        scores
    }
}

/// Returns the `rows` of `latents`, in standard layout.
fn gather_rows(latents: ArrayView2<f32>, rows: &[usize]) -> Array2<f32> {
    let mut selection = Array2::zeros([rows.len(), latents.ncols()]);
    let tasks = selection.axis_chunks_iter_mut(Axis(0), TASK_ROW_COUNT).zip(rows.chunks(TASK_ROW_COUNT));
    for_each_in_parallel(tasks, |(mut outputs, rows)| {
        outputs.outer_iter_mut().zip(rows).for_each(|(mut output, &row)| output.assign(&latents.row(row)));
    });
    selection
}
