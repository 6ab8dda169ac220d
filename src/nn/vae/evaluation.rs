//! Inference on a list of rows, one block at a time, from posterior means and without dropout.

use std::sync::Arc;

use unbraid_core::Result;

use super::network::{Network, PassSettings};
use crate::{
    device::Executor,
    graph::{Graph, Matrix, Program},
    inputs::VaeInputs,
    kernels::{compute_reconstruction_errors, gather_rows, sample_posterior, select_next_rows, store_rows},
};

/// The element count of the widest activation of one block of rows, over all models.
const MAX_BLOCK_VALUE_COUNT: usize = 1 << 20;

/// The matrices that receive a row for each evaluated row.
#[derive(Clone, Copy)]
pub struct EvaluationOutputs<'a> {
    pub posteriors: Option<Matrix>,
    /// A column for the reconstruction errors `½‖target − x̂‖²`, and the targets.
    pub errors: Option<(Matrix, &'a Arc<VaeInputs>)>,
}

pub struct Evaluation {
    program: Program,
    block_count: usize,
}

impl Evaluation {
    /// Records the evaluation of `rows` of `inputs`. There must be at least one.
    pub fn record(
        graph: &mut Graph,
        network: &Network,
        coefficients: Matrix,
        inputs: &Arc<VaeInputs>,
        rows: &[usize],
        outputs: EvaluationOutputs,
    ) -> Self {
        let max_block_size = MAX_BLOCK_VALUE_COUNT / (graph.model_count * network.architecture.max_layer_width());
        let block_count = rows.len().div_ceil(max_block_size.max(1));
        let [row_indices, offset] = select_next_rows(graph, rows, rows.len().div_ceil(block_count));
        let (x, settings) = (gather_rows(graph, inputs, row_indices), PassSettings { coefficients, masks: &[] });
        let posterior = network.encode_posterior(graph, x.clone(), settings);
        if let Some((errors, targets)) = outputs.errors {
            let target = if Arc::ptr_eq(targets, inputs) { x } else { gather_rows(graph, targets, row_indices) };
            let z = sample_posterior(graph, posterior, None);
            let h = network.decode_hidden(graph, z, settings);
            let reconstruction = network.apply_output_layer(graph, h);
            let block_errors = compute_reconstruction_errors(graph, reconstruction, target.values);
            store_rows(graph, block_errors, offset, errors);
        }
        if let Some(posteriors) = outputs.posteriors {
            store_rows(graph, posterior, offset, posteriors);
        }
        Self { program: graph.finish_program(), block_count }
    }

    pub fn run_blocks(&self, executor: &mut dyn Executor) -> Result<()> {
        executor.run_program(self.program, self.block_count)
    }
}
