//! The scalars that differ between models or between steps.

use ndarray::{ArrayView2, aview2};

use crate::graph::{Graph, Matrix, Shape};

/// The LeakyReLU's slope for negative inputs.
pub const LEAKY_RELU_SLOPE: f32 = 0.3;

/// One model's `coefficients` matrix. `wgsl/coefficients.wgsl` reads the same layout.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coefficients {
    /// The weight of `|KL − capacity|`.
    pub beta: f32,
    /// The target KL, in nats.
    pub capacity: f32,
    /// The weight of the penalty on dependence, or on dense programs.
    pub gamma: f32,
    /// The learning rate, multiplied by Adam's bias corrections.
    pub step_size: f32,
    /// The slope of a dense layer's activation for negative inputs. A slope of 1 makes the layer linear.
    pub negative_slope: f32,
    /// The weight of a batch in the running statistics of batch norm.
    pub statistics_momentum: f32,
}

impl Coefficients {
    pub(crate) const SHAPE: Shape = [1, 6];
    pub(crate) const SOURCE: &str = include_str!("wgsl/coefficients.wgsl");

    pub fn to_array(self) -> [f32; 6] {
        [self.beta, self.capacity, self.gamma, self.step_size, self.negative_slope, self.statistics_momentum]
    }

    /// Adds a matrix that holds these coefficients for every model.
    pub fn add_to_graph(self, graph: &mut Graph) -> Matrix {
        graph.add_shared_values(aview2(&[self.to_array()]))
    }

    pub(super) fn from_view(row: ArrayView2<f32>) -> Self {
        let [beta, capacity, gamma, step_size, negative_slope, statistics_momentum] =
            std::array::from_fn(|index| row[[0, index]]);
        Self { beta, capacity, gamma, step_size, negative_slope, statistics_momentum }
    }
}

/// Returns the derivative of a LeakyReLU at `value`, which may be the input or the output because their signs are equal.
#[inline(always)]
pub(super) fn get_slope(value: f32, negative_slope: f32) -> f32 {
    if value > 0.0 { 1.0 } else { negative_slope }
}
