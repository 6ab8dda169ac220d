//! The layers of a VAE: their shapes, tensor names and initial values.

use itertools::izip;
use ndarray::{ArrayViewMut2, Axis};
use serde::{Deserialize, Serialize};
use unbraid_math::{
    TensorMap,
    rng::{Rng, RngStream},
};

use crate::graph::Values;

pub const ENCODER_HIDDEN_LAYERS: [usize; 2] = [0, 1];
pub const DECODER_HIDDEN_LAYERS: [usize; 2] = [2, 3];
/// The one hidden layer of an additive decoder.
pub const UNIT_LAYER_INDEX: usize = 2;
pub const UNITS_PER_LATENT: usize = 2;
const HIDDEN_LAYER_COUNT: usize = 4;
/// The mean and the standard deviation of the initial thresholds of an additive decoder's units. Their slopes are 1, so
/// a row at the prior's mean activates few programs.
const INITIAL_THRESHOLD: [f32; 2] = [0.7, 0.3];
/// The standard deviation of an additive decoder's initial output weights.
const INITIAL_OUTPUT_SCALE: f32 = 0.03;

/// The dimensions of the encoder `x → h → h → (μ, log σ²)` and of the decoder `z → h → h → x`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    pub input_count: usize,
    pub hidden_width: usize,
    pub latent_count: usize,
    /// Whether each hidden layer has batch norm and dropout instead of a bias.
    pub is_regularized: bool,
    /// Whether the decoder is instead `z → units → x`, where each unit reads one latent. It excludes `is_regularized`.
    pub is_additive: bool,
}

impl Architecture {
    /// Returns the name, the input count and the output count of each layer, with the hidden layers first. Saved runs
    /// depend on the names, and the initial weights on the order.
    fn list_layers(self) -> Vec<(&'static str, [usize; 2])> {
        let Self { input_count, hidden_width, latent_count, .. } = self;
        let mut layers = vec![("encoder.0", [input_count, hidden_width]), ("encoder.1", [hidden_width, hidden_width])];
        if self.is_additive {
            layers.push(("decoder.units", [1, self.decoder_width()]));
        } else {
            layers.extend([("decoder.0", [latent_count, hidden_width]), ("decoder.1", [hidden_width, hidden_width])]);
        }
        layers.push(("encoder.posterior", [hidden_width, 2 * latent_count]));
        layers.push(("decoder.output", [self.decoder_width(), input_count]));
        layers
    }

    /// The last two layers are the posterior layer and the output layer.
    pub(super) fn layer_count(self) -> usize {
        if self.is_additive { 5 } else { 6 }
    }

    /// Returns the number of inputs of the output layer.
    pub fn decoder_width(self) -> usize {
        if self.is_additive { UNITS_PER_LATENT * self.latent_count } else { self.hidden_width }
    }

    /// Returns the name and the shape of each tensor: the layers' weights, the affine parameters of batch norm, then
    /// its running statistics.
    pub(super) fn list_tensor_shapes(self) -> Vec<(String, [usize; 2])> {
        let layers = self.list_layers();
        let weight_shapes = layers.iter().enumerate().map(|(layer_index, &(name, [input_count, output_count]))| {
            let bias_row_count = usize::from(layer_index >= self.batch_norm_layer_count());
            (format!("{name}.weights"), [input_count + bias_row_count, output_count])
        });
        let list_batch_norm_shapes = |suffix| {
            let normalized_layers = layers[..self.batch_norm_layer_count()].iter();
            normalized_layers.map(move |(name, _)| (format!("{name}.{suffix}"), [2, self.hidden_width]))
        };
        weight_shapes
            .chain(list_batch_norm_shapes("scale_and_shift"))
            .chain(list_batch_norm_shapes("mean_and_variance"))
            .collect()
    }

    pub fn batch_norm_layer_count(self) -> usize {
        if self.is_regularized { HIDDEN_LAYER_COUNT } else { 0 }
    }

    /// Returns the number of weights and biases in the dense layers of one model.
    pub fn weight_count(self) -> u64 {
        self.list_layers()
            .iter()
            .map(|&(_, [input_count, output_count])| (input_count as u64 + 1) * output_count as u64)
            .sum()
    }

    /// Returns the largest column count of any activation.
    pub fn max_layer_width(self) -> usize {
        self.input_count.max(self.hidden_width).max(2 * self.latent_count).max(self.decoder_width())
    }

    /// Returns Glorot-normal weights drawn with `seed`, zero biases, and identity batch norm.
    pub fn initialize_weights(self, seed: u32) -> TensorMap {
        self.extract_model(&self.initialize_tensors(&[seed]), 0)
    }

    /// As [`Self::initialize_weights`], with a model for each of `seeds`.
    pub(super) fn initialize_tensors(self, seeds: &[u32]) -> Vec<Values> {
        let initialize_tensor = |(tensor_index, (_, [row_count, column_count])): (usize, (String, [usize; 2]))| {
            let mut tensor = Values::zeros([seeds.len(), row_count, column_count]);
            for (values, &seed) in izip!(tensor.outer_iter_mut(), seeds) {
                self.initialize_matrix(tensor_index, seed, values);
            }
            tensor
        };
        self.list_tensor_shapes().into_iter().enumerate().map(initialize_tensor).collect()
    }

    /// Returns the named matrices of one model in `tensors`.
    pub(super) fn extract_model(self, tensors: &[Values], model_index: usize) -> TensorMap {
        izip!(self.list_tensor_shapes(), tensors)
            .map(|((name, _), tensor)| (name, tensor.index_axis(Axis(0), model_index).to_owned()))
            .collect()
    }

    fn initialize_matrix(self, tensor_index: usize, seed: u32, mut values: ArrayViewMut2<f32>) {
        let mut rng = Rng::new(RngStream::Weights, seed, tensor_index);
        if self.is_additive && tensor_index == UNIT_LAYER_INDEX {
            let [mean, standard_deviation] = INITIAL_THRESHOLD;
            values.row_mut(0).fill(1.0);
            values.row_mut(1).map_inplace(|offset| *offset = standard_deviation * rng.sample_normal() - mean);
        } else if let Some(&(_, [input_count, output_count])) = self.list_layers().get(tensor_index) {
            let standard_deviation = if self.is_additive && tensor_index == self.layer_count() - 1 {
                INITIAL_OUTPUT_SCALE
            } else {
                (2.0 / (input_count + output_count) as f32).sqrt()
            };
            for weight in values.iter_mut().take(input_count * output_count) {
                *weight = standard_deviation * rng.sample_normal();
            }
        } else {
            // The scale is row 0 of an affine tensor, and the variance is row 1 of a statistics tensor.
            let is_statistics = tensor_index >= self.layer_count() + HIDDEN_LAYER_COUNT;
            values.row_mut(usize::from(is_statistics)).fill(1.0);
        }
    }
}
