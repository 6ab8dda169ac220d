//! Groups the passes of a program into as few dispatches as their dependencies allow.
//!
//! Consecutive row-local passes form a chain, which each workgroup runs on its own rows with only barriers in between.
//! Chains that do not depend on each other share a dispatch, as separate ranges of workgroups.

use itertools::Itertools;
use unbraid_nn::{graph::Operation, shader::Pass};

use crate::{
    layout::{Layout, Location},
    tokens::find_indexed_names,
};

/// The number of storage buffers in a shader that WebGPU guarantees.
const MAX_BUFFER_COUNT: usize = 8;

#[derive(Clone, Copy)]
pub struct Binding {
    pub name: &'static str,
    pub location: Location,
    is_written: bool,
}

/// A pass with the arrays that its sources index, and the literals of its parameters.
pub struct BoundPass {
    pub pass: Pass,
    pub bindings: Vec<Binding>,
    pub params: Vec<(&'static str, String)>,
}

impl BoundPass {
    fn conflicts_with(&self, other: &Self) -> bool {
        let mut pairs = self.bindings.iter().cartesian_product(&other.bindings);
        pairs.any(|(own, other)| own.location == other.location && (own.is_written || other.is_written))
    }
}

pub struct Dispatch {
    pub chains: Vec<Vec<BoundPass>>,
}

impl Dispatch {
    /// Returns the indices of the buffers to bind, in order.
    pub fn list_buffers(&self) -> Vec<usize> {
        list_buffers(self.chains.iter().flatten())
    }

    /// Returns the number of workgroups per model.
    pub fn count_workgroups(&self) -> usize {
        self.chains.iter().map(|chain| chain[0].pass.workgroup_count).sum()
    }

    /// Returns the cost of all workgroups of one model, and that of the most expensive workgroup.
    pub fn estimate_costs(&self) -> [u64; 2] {
        self.chains.iter().fold([0, 0], |[total, maximum], chain| {
            let cost: u64 = chain.iter().map(|bound| bound.pass.workgroup_cost as u64).sum();
            [total + cost * chain[0].pass.workgroup_count as u64, maximum.max(cost)]
        })
    }

    /// Returns the index of the chain that `next` can join, which is the chain count if it can start a new one.
    fn find_chain(&self, next: &BoundPass) -> Option<usize> {
        if list_buffers(self.chains.iter().flatten().chain([next])).len() > MAX_BUFFER_COUNT {
            return None;
        }
        let conflicts = |chain: &Vec<BoundPass>| chain.iter().any(|bound| bound.conflicts_with(next));
        let has_same_rows = |index: usize| {
            next.pass.local_row_count.is_some()
                && self.chains[index][0].pass.local_row_count == next.pass.local_row_count
        };
        match self.chains.iter().positions(conflicts).collect_vec()[..] {
            [] => Some((0..self.chains.len()).rfind(|&index| has_same_rows(index)).unwrap_or(self.chains.len())),
            [index] => has_same_rows(index).then_some(index),
            _ => None,
        }
    }
}

fn list_buffers<'a>(passes: impl Iterator<Item = &'a BoundPass>) -> Vec<usize> {
    passes.flat_map(|bound| &bound.bindings).map(|binding| binding.location.buffer_index).unique().collect()
}

/// Returns the passes of `operation`, and adds its scratch arrays and constants to `layout`.
fn bind_passes<'a>(operation: &'a Operation, model_count: usize, layout: &mut Layout<'a>) -> Vec<BoundPass> {
    let operands = [operation.inputs.as_slice(), &operation.outputs].concat();
    let shader = operation.kernel.build_shader(&operands.iter().map(|matrix| matrix.shape).collect_vec());
    let mut bindings = Vec::new();
    for (index, (name, matrix)) in shader.operand_names.into_iter().zip_eq(operands).enumerate() {
        let is_written = index >= operation.inputs.len();
        bindings.push(Binding { name, location: layout.matrix_locations[matrix.index], is_written });
    }
    for (name, length) in shader.scratch_arrays {
        bindings.push(Binding { name, location: layout.add_scratch_array(model_count * length), is_written: true });
    }
    for constant in shader.constants {
        bindings.push(Binding { name: constant.name, location: layout.add_constant(constant), is_written: false });
    }
    let bind_pass = |pass: Pass| {
        let names = pass.sources.iter().flat_map(|source| find_indexed_names(source)).collect_vec();
        let bindings = bindings.iter().filter(|binding| names.contains(&binding.name)).copied().collect();
        BoundPass { pass, bindings, params: shader.params.clone() }
    };
    shader.passes.into_iter().map(bind_pass).collect()
}

pub fn fuse_operations<'a>(operations: &'a [Operation], model_count: usize, layout: &mut Layout<'a>) -> Vec<Dispatch> {
    let mut dispatches: Vec<Dispatch> = Vec::new();
    for next in operations.iter().flat_map(|operation| bind_passes(operation, model_count, layout)) {
        match dispatches.last_mut().and_then(|dispatch| Some((dispatch.find_chain(&next)?, &mut dispatch.chains))) {
            Some((index, chains)) if index < chains.len() => chains[index].push(next),
            Some((_, chains)) => chains.push(vec![next]),
            None => dispatches.push(Dispatch { chains: vec![vec![next]] }),
        }
    }
    dispatches
}
