//! Evaluates the models on a fixed sample of rows during training.

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis};
use unbraid_core::{
    Result,
    training::{Checkpoint, Split},
};

use super::{
    divergence::check_finite_values,
    evaluation::{Evaluation, EvaluationOutputs},
    job::TrainJob,
    network::Network,
    objective::TrainingStep,
    schedule::{compute_checkpoint_interval, compute_ramp},
};
use crate::{
    device::Executor,
    graph::{Graph, Matrix, Program, Values},
    kernels::{compute_mean_kl, copy_matrix, extract_posterior_means},
};

/// The losses of a batch, and the posteriors and the errors of the sample.
pub const MATRICES_PER_CHECKPOINT: usize = 3;

pub struct CheckpointRecorder {
    /// The results of the checkpoints that the device holds, oldest first.
    slots: Vec<[Matrix; MATRICES_PER_CHECKPOINT]>,
    start_program: Program,
    evaluation: Evaluation,
    splits: Vec<Split>,
}

impl CheckpointRecorder {
    /// The device holds the last `slot_count` checkpoints, so that one download can fetch them all.
    pub fn record(
        graph: &mut Graph,
        job: &TrainJob,
        network: &Network,
        step: &TrainingStep,
        slot_count: usize,
    ) -> Self {
        // With this many rows, the checkpoints cost about 5% of the training time.
        let sample_size = (compute_checkpoint_interval(job.schedule) * job.schedule.batch_size / 6).clamp(128, 1024);
        let (rows, splits): (Vec<_>, Vec<_>) = job.fit_rows.iter().copied().take(sample_size).unzip();
        let shapes = [[job.schedule.batch_size, 1], [rows.len(), 2 * job.architecture.latent_count], [rows.len(), 1]];
        let slots = (0..slot_count).map(|_| shapes.map(|shape| graph.add_matrix(shape))).collect_vec();
        for [older_slot, newer_slot] in slots.array_windows() {
            izip!(newer_slot, older_slot).for_each(|(&source, &destination)| copy_matrix(graph, source, destination));
        }
        let [losses, posteriors, errors] = slots[slot_count - 1];
        let loss = step.compute_loss(graph);
        copy_matrix(graph, loss, losses);
        let start_program = graph.finish_program();
        let outputs = EvaluationOutputs { posteriors: Some(posteriors), errors: Some((errors, job.get_targets())) };
        let evaluation = Evaluation::record(graph, network, step.coefficients, &job.inputs, &rows, outputs);
        Self { slots, start_program, evaluation, splits }
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// Evaluates the models as they are after the latest step.
    pub fn store_checkpoint(&self, executor: &mut dyn Executor) -> Result<()> {
        executor.run_program(self.start_program, 1)?;
        self.evaluation.run_blocks(executor)
    }

    /// Returns the matrices of the latest `checkpoint_count` checkpoints, oldest first.
    pub fn get_matrices(&self, checkpoint_count: usize) -> &[Matrix] {
        self.slots[self.slots.len() - checkpoint_count..].as_flattened()
    }

    /// Returns each model's checkpoint at `step`, with the posterior means of the sample. Fails if a model has diverged.
    pub fn summarize_checkpoint(
        &self,
        job: &TrainJob,
        step: usize,
        [losses, posteriors, errors]: &[Values; MATRICES_PER_CHECKPOINT],
    ) -> Result<Vec<(Checkpoint, Array2<f32>)>> {
        let losses = losses.sum_axis(Axis(1));
        check_finite_values(job, step, losses.iter().copied())?;
        check_finite_values(job, step, errors.outer_iter().map(|row_errors| row_errors.sum()))?;
        let models = izip!(&job.models, losses, posteriors.outer_iter(), errors.outer_iter());
        let checkpoints = models.map(|((_, hyperparameters), loss, posterior, row_errors)| {
            let compute_mean_error = |split| {
                let split_errors = izip!(row_errors, &self.splits)
                    .filter_map(|(&error, &row_split)| (row_split == split).then_some(error))
                    .collect_vec();
                split_errors.iter().sum::<f32>() / split_errors.len() as f32
            };
            let checkpoint = Checkpoint {
                step,
                loss,
                train_error: compute_mean_error(Split::Train),
                validation_error: compute_mean_error(Split::Validation),
                capacity: hyperparameters.capacity as f32 * compute_ramp(job.schedule, step),
                kl: compute_mean_kl(posterior).into_iter().map(|kl| kl as f32).collect(),
            };
            (checkpoint, extract_posterior_means(posterior))
        });
        Ok(checkpoints.collect())
    }
}
