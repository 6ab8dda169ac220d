//! The job that refits dPCA on many test splits, to select λ or to test decoding accuracy against shuffles.

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unbraid_api::config::NoiseModel;
use unbraid_core::{
    Result,
    progress::{ProgressSink, ProgressThrottle},
};
use unbraid_math::gram_backend::GramBackend;
use wasm_split_helpers::wasm_split;

use super::{
    decoding::{DecodingTest, ShuffleScores},
    design::Design,
    lambda_search::compute_test_errors,
    moments::Moments,
    permutation::PermutationSampler,
    resampler::Resampler,
    test_plan::TestPlan,
    trials::Trials,
};

/// A serializable set of refits that one worker runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResamplingJob {
    pub design: Arc<Design>,
    pub trials: Arc<Trials>,
    pub noise_model: NoiseModel,
    pub seed: u32,
    /// The number of splits whose Gram matrices are computed in one call to the backend.
    pub batch_size: usize,
    pub task: ResamplingTask,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ResamplingTask {
    /// `component_counts` has one entry per group. A unit of work is one λ of one repeat.
    LambdaSearch { repeat_indices: Vec<usize>, lambdas: Vec<f64>, component_counts: Vec<usize> },
    /// `shuffle_indices` are ascending, and shuffle 0 is the unshuffled data. A unit of work is one split.
    DecodingAccuracy { shuffle_indices: Vec<usize>, plan: TestPlan, lambda: f64 },
}

/// A partial result of a [`ResamplingJob`].
#[derive(Serialize, Deserialize)]
pub enum ResamplingEvent {
    /// The test error at each λ, for one repeat of the λ search.
    Errors { repeat_index: usize, errors: Vec<f64> },
    /// The scores of one shuffle.
    Accuracy { shuffle_index: usize, scores: ShuffleScores },
}

impl ResamplingJob {
    /// Runs the task, and sends one event to `sink` for each repeat or shuffle.
    pub async fn run_refits(&self, backend: &dyn GramBackend, sink: &dyn ProgressSink<ResamplingEvent>) -> Result<()> {
        load_and_run_task(self, backend, sink).await
    }

    async fn run_task(&self, backend: &dyn GramBackend, sink: &dyn ProgressSink<ResamplingEvent>) -> Result<()> {
        let Self { design, trials, noise_model, seed, batch_size, task } = self;
        let resampler = Resampler { design, noise_model: *noise_model, seed: *seed, backend };
        let mut progress = ProgressThrottle::new(sink);
        match task {
            ResamplingTask::LambdaSearch { repeat_indices, lambdas, component_counts } => {
                let moments = Moments::new(trials, design, *noise_model);
                for &repeat_index in repeat_indices {
                    let errors = compute_test_errors(
                        resampler,
                        trials,
                        &moments,
                        repeat_index,
                        lambdas,
                        component_counts,
                        &mut progress,
                    )
                    .await?;
                    sink.send_event(ResamplingEvent::Errors { repeat_index, errors });
                }
            }
            ResamplingTask::DecodingAccuracy { shuffle_indices, plan, lambda } => {
                let trials = plan.assign_samples(trials);
                let mut samplers = (plan.permuted_factors.iter())
                    .map(|&factor_index| {
                        PermutationSampler::new(&trials, design, &plan.sample_blocks, factor_index, *seed)
                    })
                    .collect_vec();
                for &shuffle_index in shuffle_indices {
                    let test =
                        DecodingTest { resampler, plan, shuffle_index, batch_size: *batch_size, lambda: *lambda };
                    let scores = test.score_shuffle(&trials, &mut samplers, &mut progress).await?;
                    sink.send_event(ResamplingEvent::Accuracy { shuffle_index, scores });
                }
            }
        }
        Ok(())
    }
}

#[wasm_split(extras, fallible, return_wrapper(let future = _; { future.await } -> Result<()>))]
fn load_and_run_task<'a>(
    job: &'a ResamplingJob,
    backend: &'a dyn GramBackend,
    sink: &'a dyn ProgressSink<ResamplingEvent>,
) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(job.run_task(backend, sink))
}
