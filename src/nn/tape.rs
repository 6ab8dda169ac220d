//! What the forward pass of a program records for its backward pass.

use std::collections::{BTreeMap, BTreeSet};

use crate::{layer_input::LayerInput, matrix::Matrix};

/// Records in a graph `G` the kernels that map the gradient of an operation's output to those of its inputs.
type RecordBackward<G> = Box<dyn FnOnce(&mut G, Matrix)>;

/// The gradient `xᵀ·dy` of a dense layer's weights, followed by the column sums of `dy` if the layer has a bias.
pub struct WeightGradient {
    pub x: LayerInput,
    pub dy: Matrix,
}

/// The keys are matrix indices.
pub struct Tape<G> {
    pub tracked_indices: BTreeSet<usize>,
    pub backward_steps: Vec<(Matrix, RecordBackward<G>)>,
    pub gradients: BTreeMap<usize, Matrix>,
    /// A dense layer's weight gradient stays a pair of factors, so that the update can compute it without storing it.
    pub weight_gradients: BTreeMap<usize, WeightGradient>,
}

impl<G> Tape<G> {
    pub fn new() -> Self {
        Self {
            tracked_indices: BTreeSet::new(),
            backward_steps: vec![],
            gradients: BTreeMap::new(),
            weight_gradients: BTreeMap::new(),
        }
    }
}
