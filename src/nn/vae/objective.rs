//! The training step, with the loss of each [`Objective`].

use unbraid_core::training::Objective;

use super::{
    batch::{Batch, draw_batch},
    job::TrainJob,
    network::{Network, PassSettings},
};
use crate::{
    graph::{Graph, Matrix, Program},
    kernels::{
        add_capacity_loss_gradient, add_matrices, apply_dense_layer, compute_capacity_loss, compute_dhsic_penalty,
        compute_sparsity_penalty, compute_total_correlation_penalty, gather_rows, sample_posterior, update_with_adam,
    },
};

pub struct TrainingStep {
    pub program: Program,
    pub coefficients: Matrix,
    capacity_loss_operands: [Matrix; 4],
    penalties: Vec<Matrix>,
}

impl TrainingStep {
    /// Records the program that draws a batch and updates the parameters of `network` with its gradient.
    pub fn record(graph: &mut Graph, job: &TrainJob, network: &Network) -> Self {
        network.get_parameters().iter().for_each(|&parameters| graph.track_gradient(parameters));
        let Batch { row_indices, noise, coefficients, masks } = draw_batch(graph, job);
        let settings = PassSettings { coefficients, masks: &masks };
        let x = gather_rows(graph, &job.inputs, row_indices);
        let target = job.targets.as_ref().map_or(x.values, |targets| gather_rows(graph, targets, row_indices).values);
        let posterior = network.encode_posterior(graph, x, settings);
        let z = sample_posterior(graph, posterior, Some(noise));
        let h = network.decode_hidden(graph, z, settings);
        let capacity_loss_operands = [network.apply_output_layer(graph, h), posterior, target, coefficients];
        add_capacity_loss_gradient(graph, capacity_loss_operands);

        let mut penalties = Vec::new();
        if let Some(program_settings) = &job.program_settings {
            let feature_axes = graph.add_shared_values(program_settings.feature_axes.view());
            let loadings = apply_dense_layer(graph, feature_axes, network.get_output_weights().into(), None);
            penalties.push(compute_sparsity_penalty(graph, h, loadings, coefficients));
        }
        penalties.extend(match job.objective {
            Objective::Capacity => None,
            Objective::Dhsic => Some(compute_dhsic_penalty(graph, z, coefficients)),
            Objective::TotalCorrelation => Some(compute_total_correlation_penalty(graph, z, posterior, coefficients)),
        });

        graph.record_backward_pass();
        for &parameters in network.get_parameters() {
            update_with_adam(graph, parameters, coefficients);
        }
        Self { program: graph.finish_program(), coefficients, capacity_loss_operands, penalties }
    }

    /// Returns a column whose sum is the loss on the batch of the latest step.
    pub fn compute_loss(&self, graph: &mut Graph) -> Matrix {
        let loss = compute_capacity_loss(graph, self.capacity_loss_operands);
        self.penalties.iter().fold(loss, |loss, &penalty| add_matrices(graph, loss, penalty))
    }
}
