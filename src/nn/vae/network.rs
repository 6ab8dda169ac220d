//! The parameters and the forward pass of a VAE, for all models of a sweep at once.

use super::architecture::{Architecture, DECODER_HIDDEN_LAYERS, ENCODER_HIDDEN_LAYERS, UNIT_LAYER_INDEX};
use crate::{
    graph::{Graph, Matrix, Values},
    kernels::{LayerInput, apply_batch_norm, apply_dense_layer, apply_latent_units, compute_batch_statistics},
};

/// What a forward pass reads besides the weights and the rows.
#[derive(Clone, Copy)]
pub struct PassSettings<'a> {
    pub coefficients: Matrix,
    /// A dropout mask for each layer with batch norm. Without them, the pass is one of inference, and uses the running
    /// statistics.
    pub masks: &'a [Matrix],
}

pub struct Network {
    pub architecture: Architecture,
    /// In the order of [`Architecture::list_tensor_shapes`].
    pub tensors: Vec<Matrix>,
}

impl Network {
    pub fn new(graph: &mut Graph, architecture: Architecture, tensors: impl IntoIterator<Item = Values>) -> Self {
        Self { architecture, tensors: tensors.into_iter().map(|values| graph.add_values(values)).collect() }
    }

    /// Returns the dense weights, followed by the affine parameters of batch norm.
    pub fn get_parameters(&self) -> &[Matrix] {
        &self.tensors[..self.architecture.layer_count() + self.architecture.batch_norm_layer_count()]
    }

    fn apply_hidden_layer(
        &self,
        graph: &mut Graph,
        layer_index: usize,
        x: LayerInput,
        settings: PassSettings,
    ) -> Matrix {
        let (weights, PassSettings { coefficients, masks }) = (self.tensors[layer_index], settings);
        if !self.architecture.is_regularized {
            return apply_dense_layer(graph, weights, x, Some(coefficients));
        }
        let x = apply_dense_layer(graph, weights, x, None);
        let affine = self.tensors[self.architecture.layer_count() + layer_index];
        let running_statistics = self.tensors[self.get_parameters().len() + layer_index];
        let mask = masks.get(layer_index).copied();
        let statistics =
            mask.map_or(running_statistics, |_| compute_batch_statistics(graph, x, running_statistics, coefficients));
        apply_batch_norm(graph, x, affine, statistics, mask)
    }

    fn apply_hidden_layers(
        &self,
        graph: &mut Graph,
        indices: [usize; 2],
        x: LayerInput,
        settings: PassSettings,
    ) -> Matrix {
        indices.into_iter().fold(x, |h, index| self.apply_hidden_layer(graph, index, h, settings).into()).values
    }

    /// Returns the posterior of each row of `x`: its μ, followed by its log σ².
    pub fn encode_posterior(&self, graph: &mut Graph, x: LayerInput, settings: PassSettings) -> Matrix {
        let h = self.apply_hidden_layers(graph, ENCODER_HIDDEN_LAYERS, x, settings);
        apply_dense_layer(graph, self.tensors[self.architecture.layer_count() - 2], h.into(), None)
    }

    /// Returns the decoder's last hidden activations for `z`.
    pub fn decode_hidden(&self, graph: &mut Graph, z: Matrix, settings: PassSettings) -> Matrix {
        if self.architecture.is_additive {
            return apply_latent_units(graph, self.tensors[UNIT_LAYER_INDEX], z);
        }
        self.apply_hidden_layers(graph, DECODER_HIDDEN_LAYERS, z.into(), settings)
    }

    /// Returns the reconstruction from the hidden activations `h`.
    pub fn apply_output_layer(&self, graph: &mut Graph, h: Matrix) -> Matrix {
        apply_dense_layer(graph, self.get_output_weights(), h.into(), None)
    }

    pub fn get_output_weights(&self) -> Matrix {
        self.tensors[self.architecture.layer_count() - 1]
    }
}
