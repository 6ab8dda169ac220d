//! One trained VAE, for inference on the CPU.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};
use unbraid_core::{Result, bail};
use unbraid_math::TensorMap;

use super::{
    architecture::Architecture,
    evaluation::{Evaluation, EvaluationOutputs},
    network::{Network, PassSettings},
};
use crate::{
    cpu::CpuExecutor,
    graph::{Graph, Matrix, Values},
    inputs::VaeInputs,
    kernels::{Coefficients, LEAKY_RELU_SLOPE, extract_posterior_means},
};

pub struct Vae {
    pub architecture: Architecture,
    tensors: Vec<Values>,
}

impl Vae {
    /// Fails if a tensor of `architecture` is missing from `weights` or has a different shape.
    pub fn new(architecture: Architecture, mut weights: TensorMap) -> Result<Self> {
        let take_tensor = |(name, shape): (String, _)| {
            let tensor = take_checked_tensor(&mut weights, &name, shape)?;
            let tensor = if tensor.is_standard_layout() { tensor } else { tensor.as_standard_layout().into_owned() };
            Ok(tensor.insert_axis(Axis(0)).into_shared())
        };
        let tensors = architecture.list_tensor_shapes().into_iter().map(take_tensor).collect::<Result<_>>()?;
        Ok(Self { architecture, tensors })
    }

    /// Returns the parameters and the running statistics.
    pub fn to_tensors(&self) -> TensorMap {
        self.architecture.extract_model(&self.tensors, 0)
    }

    fn create_graph(&self) -> (Graph, Network, PassSettings<'static>) {
        let mut graph = Graph::new(1);
        let network = Network::new(&mut graph, self.architecture, self.tensors.iter().cloned());
        let coefficients = Coefficients { negative_slope: LEAKY_RELU_SLOPE, ..Coefficients::default() };
        let settings = PassSettings { coefficients: coefficients.add_to_graph(&mut graph), masks: &[] };
        (graph, network, settings)
    }

    /// Returns the posterior means of all rows of `inputs`.
    pub fn encode_rows(&self, inputs: &Arc<VaeInputs>) -> Array2<f32> {
        let (rows, latent_count) = ((0..inputs.dim().0).collect_vec(), self.architecture.latent_count);
        if rows.is_empty() {
            return Array2::zeros([0, latent_count]);
        }
        let (mut graph, network, settings) = self.create_graph();
        let posteriors = graph.add_matrix([rows.len(), 2 * latent_count]);
        let outputs = EvaluationOutputs { posteriors: Some(posteriors), errors: None };
        let evaluation = Evaluation::record(&mut graph, &network, settings.coefficients, inputs, &rows, outputs);
        let mut executor = CpuExecutor::new(graph);
        evaluation.run_blocks(&mut executor).expect("the CPU reports no errors");
        extract_posterior_means(executor.get_values(posteriors).index_axis(Axis(0), 0))
    }

    /// Returns the decoder's last hidden activations for `z`. The output layer is affine, so a caller may average rows
    /// before applying it.
    pub fn decode_hidden(&self, z: ArrayView2<f32>) -> Array2<f32> {
        self.transform_rows(z, |network, graph, z, settings| network.decode_hidden(graph, z, settings))
    }

    /// Returns the reconstruction from the hidden activations `h`.
    pub fn apply_output_layer(&self, h: ArrayView2<f32>) -> Array2<f32> {
        self.transform_rows(h, |network, graph, h, _| network.apply_output_layer(graph, h))
    }

    fn transform_rows(
        &self,
        rows: ArrayView2<f32>,
        record_layers: fn(&Network, &mut Graph, Matrix, PassSettings) -> Matrix,
    ) -> Array2<f32> {
        let (mut graph, network, settings) = self.create_graph();
        let input = graph.add_shared_values(rows);
        let output = record_layers(&network, &mut graph, input, settings);
        let program = graph.finish_program();
        let mut executor = CpuExecutor::new(graph);
        executor.run_once(program);
        executor.get_values(output).index_axis(Axis(0), 0).to_owned()
    }
}

fn take_checked_tensor(tensors: &mut TensorMap, name: &str, expected_shape: [usize; 2]) -> Result<Array2<f32>> {
    let mismatch = match tensors.swap_remove(name) {
        Some(tensor) if tensor.shape() == expected_shape => return Ok(tensor),
        Some(tensor) => format!("has shape {:?}", tensor.shape()),
        None => "is missing".into(),
    };
    bail!(
        "The weights do not fit the network: tensor \"{name}\" {mismatch}, but shape {expected_shape:?} is expected. \
         Train the model again."
    )
}
