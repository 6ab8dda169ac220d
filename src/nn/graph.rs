//! A computation that is recorded once and then repeated: matrices of fixed shapes, and programs of kernels on them.
//!
//! Each matrix exists once for every model, and no kernel mixes models.

use std::mem;

use ndarray::{ArrayView2, ArrayViewMut2};

pub use crate::matrix::{Matrix, Shape, Values};
use crate::{shader::Shader, tape::Tape};

pub type InputViews<'a> = Vec<ArrayView2<'a, f32>>;
pub type OutputViews<'a> = Vec<ArrayViewMut2<'a, f32>>;

/// An operation with one implementation for the CPU and one for WebGPU.
pub trait Kernel {
    /// Computes the outputs of one model. They still hold the values of the previous run.
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews);

    /// Returns the WGSL implementation. `shapes` are those of the inputs, then of the outputs.
    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_>;
}

/// Converts `operands` to an array, so that the caller can destructure it.
pub(crate) fn unpack_operands<T, const N: usize>(operands: Vec<T>) -> [T; N] {
    operands.try_into().ok().expect("the operand count matches the kernel's signature")
}

/// The handle of a sequence of operations in a [`Graph`].
#[derive(Clone, Copy)]
pub struct Program {
    pub index: usize,
}

pub struct Operation {
    pub kernel: Box<dyn Kernel>,
    pub inputs: Vec<Matrix>,
    /// The matrices that the kernel overwrites or updates.
    pub outputs: Vec<Matrix>,
}

pub struct Graph {
    pub model_count: usize,
    /// The shape and the initial values of each matrix. One without values is written before it is read.
    pub matrices: Vec<(Shape, Option<Values>)>,
    pub programs: Vec<Vec<Operation>>,
    /// The operations since the last finished program.
    operations: Vec<Operation>,
    pub(crate) tape: Tape<Self>,
}

impl Graph {
    pub fn new(model_count: usize) -> Self {
        Self { model_count, matrices: vec![], programs: vec![], operations: vec![], tape: Tape::new() }
    }

    /// Adds a matrix whose values are undefined until a kernel writes them.
    pub fn add_matrix(&mut self, shape: Shape) -> Matrix {
        self.matrices.push((shape, None));
        Matrix { index: self.matrices.len() - 1, shape }
    }

    pub fn add_values(&mut self, values: impl Into<Values>) -> Matrix {
        let values = values.into();
        let (model_count, row_count, column_count) = values.dim();
        assert!(model_count == self.model_count && values.is_standard_layout());
        let matrix = self.add_matrix([row_count, column_count]);
        self.matrices[matrix.index].1 = Some(values);
        matrix
    }

    pub fn add_zeros(&mut self, [row_count, column_count]: Shape) -> Matrix {
        self.add_values(Values::zeros([self.model_count, row_count, column_count]))
    }

    /// Adds a matrix with the same `values` for every model.
    pub fn add_shared_values(&mut self, values: ArrayView2<f32>) -> Matrix {
        let shape = [self.model_count, values.nrows(), values.ncols()];
        self.add_values(Values::from_shape_fn(shape, |(_, row, column)| values[[row, column]]))
    }

    pub fn add_operation(&mut self, kernel: impl Kernel + 'static, inputs: &[Matrix], outputs: &[Matrix]) {
        self.operations.push(Operation { kernel: Box::new(kernel), inputs: inputs.into(), outputs: outputs.into() });
    }

    /// Adds an operation whose only output is a new matrix of `shape`, and returns that.
    pub fn apply_kernel(&mut self, kernel: impl Kernel + 'static, inputs: &[Matrix], shape: Shape) -> Matrix {
        let output = self.add_matrix(shape);
        self.add_operation(kernel, inputs, &[output]);
        output
    }

    /// Returns the program of all operations since the previous call.
    pub fn finish_program(&mut self) -> Program {
        self.tape = Tape::new();
        self.programs.push(mem::take(&mut self.operations));
        Program { index: self.programs.len() - 1 }
    }
}
