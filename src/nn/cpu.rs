//! Runs a graph on the CPU, one model at a time, so that a model's result is independent of the rest of its sweep.

use std::future::ready;

use futures::{FutureExt, future::LocalBoxFuture};
use itertools::Itertools;
use ndarray::Axis;
use unbraid_core::Result;

use crate::{
    device::{Device, Executor},
    graph::{Graph, Matrix, Operation, Program, Values},
};

pub struct Cpu;

impl Device for Cpu {
    fn load_graph(&self, graph: Graph) -> Result<Box<dyn Executor>> {
        Ok(Box::new(CpuExecutor::new(graph)))
    }

    fn is_remote(&self) -> bool {
        false
    }
}

pub(crate) struct CpuExecutor {
    model_count: usize,
    /// A matrix is allocated when it is first written.
    matrices: Vec<Option<Values>>,
    programs: Vec<Vec<Operation>>,
}

impl CpuExecutor {
    pub fn new(Graph { model_count, matrices, programs, .. }: Graph) -> Self {
        Self { model_count, matrices: matrices.into_iter().map(|(_, values)| values).collect(), programs }
    }

    pub fn run_once(&mut self, program: Program) {
        for Operation { kernel, inputs, outputs } in &self.programs[program.index] {
            let take_values = |matrix: &Matrix| {
                let shape = [self.model_count, matrix.row_count(), matrix.column_count()];
                self.matrices[matrix.index].take().unwrap_or_else(|| Values::zeros(shape))
            };
            let mut output_values = outputs.iter().map(take_values).collect_vec();
            for model_index in 0..self.model_count {
                kernel.run_on_cpu(
                    inputs.iter().map(|&input| self.get_values(input).index_axis(Axis(0), model_index)).collect(),
                    output_values.iter_mut().map(|values| values.index_axis_mut(Axis(0), model_index)).collect(),
                );
            }
            for (output, values) in outputs.iter().zip(output_values) {
                self.matrices[output.index] = Some(values);
            }
        }
    }

    pub fn get_values(&self, matrix: Matrix) -> &Values {
        self.matrices[matrix.index].as_ref().expect("a matrix is written before it is read")
    }
}

impl Executor for CpuExecutor {
    fn run_program(&mut self, program: Program, repeat_count: usize) -> Result<()> {
        (0..repeat_count).for_each(|_| self.run_once(program));
        Ok(())
    }

    fn download_matrices(&mut self, matrices: &[Matrix]) -> LocalBoxFuture<'static, Result<Vec<Values>>> {
        ready(Ok(matrices.iter().map(|&matrix| self.get_values(matrix).clone()).collect())).boxed_local()
    }

    fn wait_for_programs(&mut self) -> LocalBoxFuture<'static, Result<()>> {
        ready(Ok(())).boxed_local()
    }
}
