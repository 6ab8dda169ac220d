//! Builds batches of test splits, with the ridge problem of each split's training trials.

use std::ops::Range;

use itertools::Itertools;
use unbraid_api::config::NoiseModel;
use unbraid_core::Result;
use unbraid_math::{
    gram::GramAxis,
    gram_backend::GramBackend,
    rng::{Rng, RngStream},
};

use super::{
    design::Design,
    moments::Moments,
    ridge_problem::RidgeProblem,
    test_split::{TestSplit, draw_test_split},
    trials::Trials,
};

/// The parameters that all refits of one job share.
#[derive(Clone, Copy)]
pub struct Resampler<'a> {
    pub design: &'a Design,
    pub noise_model: NoiseModel,
    pub seed: u32,
    pub backend: &'a dyn GramBackend,
}

impl Resampler<'_> {
    /// Returns the splits with `split_indices` and their ridge problems. `moments` must be the moments of `trials`.
    ///
    /// Each split has a separate random stream, so the result does not depend on how the splits are batched.
    pub async fn build_splits(
        &self,
        trials: &Trials,
        moments: &Moments,
        split_indices: Range<usize>,
    ) -> Result<(Vec<TestSplit>, Vec<RidgeProblem>)> {
        let testable_mask = trials.compute_testable_mask();
        let mut splits = split_indices
            .map(|split_index| {
                let mut rng = Rng::new(RngStream::TestTrials, self.seed, split_index);
                draw_test_split(trials, self.design, moments, &testable_mask, split_index, &mut rng)
            })
            .collect_vec();
        let removed_deviations =
            splits.iter().filter_map(|split| Some(split.removed_deviations.as_ref()?.view())).collect_vec();
        let removed_grams = self.backend.compute_grams(GramAxis::Columns, &removed_deviations).await?;
        let deviation_grams = splits.iter_mut().filter_map(|split| split.train_moments.deviation_gram.as_mut());
        deviation_grams.zip(removed_grams).for_each(|(gram, removed_gram)| *gram -= &removed_gram);
        let train_moments = splits.iter().map(|split| &split.train_moments).collect_vec();
        let problems = RidgeProblem::build_batch(self.design, &train_moments, self.noise_model, self.backend).await?;
        Ok((splits, problems))
    }
}
