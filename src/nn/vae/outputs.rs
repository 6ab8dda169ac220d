//! Evaluates the trained models on all rows, and sends their outputs.

use itertools::{Itertools, izip};
use ndarray::Axis;
use unbraid_core::{
    Result,
    progress::ProgressSink,
    training::{Checkpoint, FitSummary, Split},
};

use super::{
    divergence::{check_final_errors, check_finite_values},
    evaluation::{Evaluation, EvaluationOutputs},
    job::{TrainEvent, TrainJob, TrainOutput},
    network::Network,
};
use crate::{
    device::Executor,
    graph::{Graph, Matrix},
    kernels::{compute_mean_kl, extract_posterior_means},
};

pub struct OutputRecorder {
    evaluations: Vec<Evaluation>,
    /// The network's tensors, the posteriors of all rows, and the errors of the validation rows if there are any.
    matrices: Vec<Matrix>,
    tensor_count: usize,
}

impl OutputRecorder {
    pub fn record(graph: &mut Graph, job: &TrainJob, network: &Network, coefficients: Matrix) -> Self {
        let (all_rows, validation_rows) = ((0..job.inputs.dim().0).collect_vec(), job.select_rows(Split::Validation));
        let posteriors = graph.add_matrix([all_rows.len(), 2 * job.architecture.latent_count]);
        let errors = (!validation_rows.is_empty()).then(|| graph.add_matrix([validation_rows.len(), 1]));
        let mut record_evaluation =
            |rows, outputs| Evaluation::record(graph, network, coefficients, &job.inputs, rows, outputs);
        let mut evaluations =
            vec![record_evaluation(&all_rows, EvaluationOutputs { posteriors: Some(posteriors), errors: None })];
        if let Some(errors) = errors {
            let outputs = EvaluationOutputs { posteriors: None, errors: Some((errors, job.get_targets())) };
            evaluations.push(record_evaluation(&validation_rows, outputs));
        }
        let matrices = network.tensors.iter().copied().chain([posteriors]).chain(errors).collect();
        Self { evaluations, matrices, tensor_count: network.tensors.len() }
    }

    /// `histories` holds the checkpoints of each model, and `step_ms` is the mean duration of a step.
    pub async fn send_outputs(
        self,
        job: &TrainJob,
        mut executor: Box<dyn Executor>,
        histories: Vec<Vec<Checkpoint>>,
        step_ms: f64,
        sink: &dyn ProgressSink<TrainEvent>,
    ) -> Result<()> {
        self.evaluations.iter().try_for_each(|evaluation| evaluation.run_blocks(&mut *executor))?;
        let values = executor.download_matrices(&self.matrices).await?;
        // The moments are freed before the weights are copied.
        drop(executor);
        let (tensors, results) = values.split_at(self.tensor_count);
        let (posteriors, errors) = (&results[0], results.get(1));
        check_finite_values(job, job.schedule.step_count, posteriors.outer_iter().map(|posterior| posterior.sum()))?;
        let train_rows = job.select_rows(Split::Train);
        check_final_errors(job, &train_rows, &histories)?;
        for (job_index, (&(model_index, hyperparameters), posterior, checkpoints)) in
            izip!(&job.models, posteriors.outer_iter(), histories).enumerate()
        {
            let summary = FitSummary {
                step_ms,
                kl: compute_mean_kl(posterior.select(Axis(0), &train_rows).view()),
                validation_error: errors
                    .and_then(|errors| errors.index_axis(Axis(0), job_index).mapv(f64::from).mean()),
                checkpoints,
                ..FitSummary::new(hyperparameters)
            };
            let weights = job.architecture.extract_model(tensors, job_index);
            let output = TrainOutput { summary, weights, latent: extract_posterior_means(posterior) };
            sink.send_event(TrainEvent::Finished { model_index, output });
        }
        Ok(())
    }
}
