//! One dPCA component.

use ndarray::{Array1, Array2};

use super::linalg::stack_rows;

/// An encoder and a decoder axis, each with one weight per feature.
#[derive(Clone)]
pub struct Component {
    /// The index of the component's term group in `Design::groups`.
    pub group_index: usize,
    pub encoder: Array1<f64>,
    pub decoder: Array1<f64>,
}

impl Component {
    /// Returns a component that uses the orthonormal `axis` as both its encoder and its decoder.
    pub fn from_axis(group_index: usize, axis: Array1<f64>) -> Self {
        Self { group_index, encoder: axis.clone(), decoder: axis }.normalize_sign()
    }

    /// Negates both axes if most encoder weights are negative. The sum of the weights breaks a tie.
    #[must_use]
    pub fn normalize_sign(self) -> Self {
        let weights = self.encoder.as_slice().expect("the encoder is contiguous");
        let [positive_count, negative_count] =
            [1.0, -1.0].map(|sign| weights.iter().filter(|&&weight| sign * weight > 0.0).count());
        if positive_count < negative_count || positive_count == negative_count && self.encoder.sum() < 0.0 {
            Self { encoder: -self.encoder, decoder: -self.decoder, ..self }
        } else {
            self
        }
    }
}

/// Returns the encoders of `components`, with shape [component_count, feature_count].
pub fn stack_encoders(components: &[Component]) -> Array2<f64> {
    stack_rows(components.iter().map(|component| &component.encoder))
}

/// Returns the decoders of `components`, with shape [component_count, feature_count].
pub fn stack_decoders(components: &[Component]) -> Array2<f64> {
    stack_rows(components.iter().map(|component| &component.decoder))
}
