//! One trained VAE on the CPU, as a [`Model`].

use std::{rc::Rc, sync::Arc};

use ndarray::{Array2, ArrayView2, Axis};
use unbraid_analysis::model::{LatentGroups, Model, stack_group_means};
use unbraid_core::Result;
use unbraid_math::{TensorMap, csr_matrix::CsrMatrix, matmul::add_matmul};
use unbraid_nn::vae::{Architecture, Vae, VaeInputs};

use super::input_transform::InputTransform;

/// The operations that one group may cost in the decoder. Larger groups are subsampled.
const MAX_GROUP_OPERATIONS: usize = 20_000_000;
const MIN_GROUP_SIZE: usize = 8;
const MAX_GROUP_SIZE: usize = 400;
pub const FEATURE_WEIGHTS_NAME: &str = "decoder.features.weights";

pub struct VaeModel {
    vae: Vae,
    input_transform: Rc<InputTransform>,
    /// The layer from an additive decoder's units to the features, with the bias in its last row. It replaces the
    /// output layer once training is complete.
    feature_weights: Option<Array2<f32>>,
}

impl VaeModel {
    pub fn new(architecture: Architecture, weights: TensorMap, input_transform: Rc<InputTransform>) -> Result<Self> {
        let feature_weights = weights.get(FEATURE_WEIGHTS_NAME).cloned();
        Ok(Self { vae: Vae::new(architecture, weights)?, input_transform, feature_weights })
    }

    /// Returns the inputs of the decoder's output layer for each row of `z`.
    pub fn decode_hidden(&self, z: ArrayView2<f32>) -> Array2<f32> {
        self.vae.decode_hidden(z)
    }

    /// Returns the posterior means of all rows of `inputs`.
    pub fn encode_inputs(&self, inputs: &Arc<VaeInputs>) -> Array2<f32> {
        self.vae.encode_rows(inputs)
    }
}

impl Model for VaeModel {
    fn encode(&self, matrix: &CsrMatrix) -> Array2<f32> {
        self.encode_inputs(&Arc::new(self.input_transform.transform_rows(matrix)))
    }

    /// The output layer is linear, so each group is averaged before it.
    fn decode_means(&self, groups: LatentGroups) -> Array2<f32> {
        let hidden_means = stack_group_means(groups.map(|z| self.decode_hidden(z.view())));
        let Some(weights) = &self.feature_weights else {
            return self.input_transform.restore_features(self.vae.apply_output_layer(hidden_means.view()));
        };
        let (weights, bias) = weights.view().split_at(Axis(0), hidden_means.ncols());
        let mut means = Array2::zeros([hidden_means.nrows(), weights.ncols()]);
        means.assign(&bias);
        add_matmul(hidden_means.view(), weights, means.view_mut());
        means
    }

    fn to_tensors(&self) -> TensorMap {
        let mut tensors = self.vae.to_tensors();
        tensors.extend(self.feature_weights.clone().map(|weights| (FEATURE_WEIGHTS_NAME.into(), weights)));
        tensors
    }

    fn to_shared_tensors(&self) -> Option<TensorMap> {
        Some(self.input_transform.to_tensors())
    }

    fn max_group_size(&self) -> usize {
        (MAX_GROUP_OPERATIONS / self.vae.architecture.hidden_width.pow(2)).clamp(MIN_GROUP_SIZE, MAX_GROUP_SIZE)
    }
}
