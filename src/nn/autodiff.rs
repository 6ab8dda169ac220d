//! Records the backward pass of a program, in which each differentiable operation adds its gradient kernels.

use crate::{
    graph::{Graph, Matrix},
    kernels::add_matrices,
};

impl Graph {
    /// Marks `matrix` as one whose gradient is required.
    pub fn track_gradient(&mut self, matrix: Matrix) {
        self.tape.tracked_indices.insert(matrix.index);
    }

    pub(crate) fn is_tracked(&self, matrix: Matrix) -> bool {
        self.tape.tracked_indices.contains(&matrix.index)
    }

    /// Makes `output` differentiable. `record_backward` receives its gradient.
    pub(crate) fn on_backward(&mut self, output: Matrix, record_backward: impl FnOnce(&mut Self, Matrix) + 'static) {
        self.track_gradient(output);
        self.tape.backward_steps.push((output, Box::new(record_backward)));
    }

    /// Adds a term to the gradient of the loss with respect to `matrix`.
    pub fn add_gradient(&mut self, matrix: Matrix, term: Matrix) {
        let sum = self.take_gradient(matrix).map_or(term, |gradient| add_matrices(self, gradient, term));
        self.tape.gradients.insert(matrix.index, sum);
    }

    pub(crate) fn take_gradient(&mut self, matrix: Matrix) -> Option<Matrix> {
        self.tape.gradients.remove(&matrix.index)
    }

    /// Records the backward pass from the gradients that the loss terms have added.
    pub fn record_backward_pass(&mut self) {
        while let Some((output, record_backward)) = self.tape.backward_steps.pop() {
            if let Some(gradient) = self.take_gradient(output) {
                record_backward(self, gradient);
            }
        }
    }
}
