//! The map between a data set's features and a network's inputs.

use ndarray::{Array1, Array2, Axis};
use unbraid_analysis::linear::{Pca, Projection};
use unbraid_api::config::VaeConfig;
use unbraid_core::text::pluralize;
use unbraid_data::PreprocessedData;
use unbraid_math::{TensorMap, csr_matrix::CsrMatrix, matmul::matmul};
use unbraid_nn::vae::VaeInputs;

use crate::stages::preprocess::DEFAULT_PC_COUNT;

/// The `quick` preset scales its inputs so that their leading components have this total variance, which makes β
/// independent of the data's units. Later components are mostly noise: including them would shrink the signal, and
/// deactivate latents.
const QUICK_PRESET_VARIANCE: f64 = 120.0;

/// A network's inputs are `(x − mean) · scale`, projected onto `axes` if there are any.
pub struct InputTransform {
    mean: Array1<f32>,
    /// Orthogonal rows: inputs × features. They have unit length, except for an additive decoder.
    axes: Option<Array2<f32>>,
    scale: f32,
}

impl InputTransform {
    /// Returns the transform, and its result for all rows of `data`.
    pub fn fit_transform(data: &PreprocessedData, pca: &Pca, config: &VaeConfig) -> (Self, VaeInputs) {
        let pc_count = config.pc_count.min(pca.variances.len());
        let leading_variance: f64 = pca.variances.iter().take(count_leading_components(pca, config)).sum();
        let scale = if config.is_paper_preset { 1.0 } else { (QUICK_PRESET_VARIANCE / leading_variance).sqrt() as f32 };
        let axes = (pc_count > 0).then(|| pca.projection.truncate_latents(pc_count).to_latents);
        let transform = Self { mean: data.feature_means.clone(), axes, scale };
        let inputs = if pc_count == 0 {
            transform.transform_rows(&data.dataset.matrix)
        } else {
            VaeInputs::Components(Array2::from_shape_fn([pca.scores.nrows(), pc_count], |index| {
                pca.scores[index] * scale
            }))
        };
        (transform, inputs)
    }

    /// As [`Self::fit_transform`], for the leading principal components multiplied by `weights`.
    pub fn from_weights(pca: &Pca, weights: &Array1<f32>) -> (Self, VaeInputs) {
        let axes = pca.projection.truncate_latents(weights.len()).to_latents * weights.view().insert_axis(Axis(1));
        let scores = Array2::from_shape_fn([pca.scores.nrows(), weights.len()], |(row, column)| {
            pca.scores[[row, column]] * weights[column]
        });
        (Self { mean: pca.projection.mean.clone(), axes: Some(axes), scale: 1.0 }, VaeInputs::Components(scores))
    }

    /// Returns `None` if a tensor is missing or does not have `feature_count` columns.
    pub fn from_tensors(tensors: &TensorMap, feature_count: usize) -> Option<Self> {
        let (mean, axes) = (tensors.get("input.mean")?.flatten().to_owned(), tensors.get("input.axes").cloned());
        let scale = *tensors.get("input.scale")?.first()?;
        let is_shape_valid =
            mean.len() == feature_count && axes.as_ref().is_none_or(|axes| axes.ncols() == feature_count);
        is_shape_valid.then_some(Self { mean, axes, scale })
    }

    pub fn to_tensors(&self) -> TensorMap {
        let mut tensors = TensorMap::from([
            ("input.mean".into(), self.mean.clone().insert_axis(Axis(0))),
            ("input.scale".into(), Array2::from_elem([1, 1], self.scale)),
        ]);
        tensors.extend(self.axes.clone().map(|axes| ("input.axes".into(), axes)));
        tensors
    }

    pub fn input_count(&self) -> usize {
        self.axes.as_ref().map_or(self.mean.len(), Array2::nrows)
    }

    /// Returns the sentences of the methods paragraph for this transform, which was fitted to `data` and `pca`.
    pub fn describe_inputs(&self, data: &PreprocessedData, pca: &Pca, config: &VaeConfig) -> Vec<String> {
        let mut inputs = match &self.axes {
            Some(axes) => format!("the leading {}", pluralize(axes.nrows(), "principal component")),
            None => format!("the centered values of {}", data.describe_features()),
        };
        if !config.is_paper_preset {
            inputs += &match count_leading_components(pca, config) {
                leading_component_count if self.axes.is_some() && leading_component_count == self.input_count() => {
                    format!(", scaled to a total variance of {QUICK_PRESET_VARIANCE}")
                }
                leading_component_count => format!(
                    ", scaled so that the leading {} had a total variance of {QUICK_PRESET_VARIANCE}",
                    pluralize(leading_component_count, "principal component")
                ),
            };
        }
        let uses_pca = self.axes.is_some() || !config.is_paper_preset;
        let pca_sentence = uses_pca.then(|| pca.describe_fit(data));
        pca_sentence.into_iter().chain([format!("The network's input was {inputs}.")]).collect()
    }

    pub fn transform_rows(&self, matrix: &CsrMatrix) -> VaeInputs {
        let (mean, scale) = (self.mean.clone(), self.scale);
        match &self.axes {
            Some(axes) => {
                let projection = Projection { mean, to_latents: axes.clone(), to_features: Array2::default([0, 0]) };
                VaeInputs::Components(projection.encode(matrix) * scale)
            }
            None => VaeInputs::Features { matrix: matrix.clone(), mean, scale },
        }
    }

    /// Maps a network's `outputs` back to the features. The axes must have unit length.
    pub fn restore_features(&self, outputs: Array2<f32>) -> Array2<f32> {
        let unscaled_outputs = outputs / self.scale;
        match &self.axes {
            Some(axes) => matmul(unscaled_outputs.view(), axes.view()) + &self.mean,
            None => unscaled_outputs + &self.mean,
        }
    }
}

/// Returns the number of principal components whose total variance the `quick` preset scales to
/// `QUICK_PRESET_VARIANCE`.
fn count_leading_components(pca: &Pca, config: &VaeConfig) -> usize {
    let max_count = if config.pc_count == 0 { DEFAULT_PC_COUNT } else { config.pc_count.min(DEFAULT_PC_COUNT) };
    max_count.min(pca.variances.len())
}
