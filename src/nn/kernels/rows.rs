//! Moves rows between a whole data set, which stays on the device, and a batch.

use std::sync::Arc;

use ndarray::s;

use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    inputs::VaeInputs,
    layer_input::LayerInput,
    shader::{ACCESS_COST, Shader},
    sparse_batch::SparseSource,
};

/// Returns the dense values of the rows of `inputs` that the single column of `row_indices` names.
pub fn gather_rows(graph: &mut Graph, inputs: &Arc<VaeInputs>, row_indices: Matrix) -> LayerInput {
    let values = graph.apply_kernel(Gather(inputs.clone()), &[row_indices], [row_indices.row_count(), inputs.dim().1]);
    LayerInput { values, sparse_source: SparseSource::new(inputs, row_indices) }
}

/// Returns a column with the next `block_size` of `rows`, and their offset in `rows`. The last block is padded with the
/// last row, and the first follows it.
pub fn select_next_rows(graph: &mut Graph, rows: &[usize], block_size: usize) -> [Matrix; 2] {
    let outputs = [graph.add_matrix([block_size, 1]), graph.add_matrix([1, 1]), graph.add_zeros([1, 1])];
    graph.add_operation(SelectRows(rows.iter().map(|&row| row as u32).collect()), &[], &outputs);
    [outputs[0], outputs[1]]
}

/// Copies the rows of `block` that fit into `destination`, starting at row `offset`.
pub fn store_rows(graph: &mut Graph, block: Matrix, offset: Matrix, destination: Matrix) {
    graph.add_operation(StoreRows, &[block, offset], &[destination]);
}

struct Gather(Arc<VaeInputs>);

impl Kernel for Gather {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([row_indices], [mut x]) = (unpack_operands(inputs), unpack_operands(outputs));
        for (&row, values) in row_indices.iter().zip(x.outer_iter_mut()) {
            self.0.write_row(row as usize, values.into_slice().expect("the rows of `x` are contiguous"));
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let (inputs, shape @ [row_count, column_count]) = (&*self.0, shapes[1]);
        let shader = Shader::new(&["row_indices", "x"]).with_sizes(&[("row_count", row_count)]);
        match inputs {
            VaeInputs::Components(scores) => shader
                .with_floats(inputs, "scores", scores.as_slice().expect("`scores` is in row-major order"))
                .with_elementwise_pass(&[include_str!("wgsl/gather_dense.wgsl")], shape, true),
            VaeInputs::Features { matrix, mean, scale } => {
                let (row_ranges, column_indices, values) = matrix.get_storage();
                let row_bounds: Vec<u32> = row_ranges.iter().flat_map(|range| [range.start, range.end]).collect();
                // The scale follows the means, since a literal would need a new pipeline for each data set.
                let mean_and_scale: Vec<f32> = mean.iter().chain([scale]).copied().collect();
                shader
                    .with_integers(inputs, "row_bounds", row_bounds)
                    .with_integers(inputs, "column_indices", column_indices)
                    .with_floats(inputs, "stored_values", values)
                    .with_floats(inputs, "mean_and_scale", mean_and_scale)
                    .with_elementwise_pass(&[include_str!("wgsl/gather_means.wgsl")], shape, true)
                    .with_pass(&[include_str!("wgsl/gather_sparse.wgsl")], row_count, column_count * ACCESS_COST)
            }
        }
    }
}

struct SelectRows(Vec<u32>);

impl Kernel for SelectRows {
    fn run_on_cpu(&self, _: InputViews, outputs: OutputViews) {
        let [mut row_indices, mut offset, mut next_offset] = unpack_operands(outputs);
        let (start, block_size) = (next_offset[[0, 0]] as usize, row_indices.len());
        for (index, row) in (start..).zip(&mut row_indices) {
            *row = self.0[index.min(self.0.len() - 1)] as f32;
        }
        offset.fill(start as f32);
        next_offset.fill(if start + block_size < self.0.len() { (start + block_size) as f32 } else { 0.0 });
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let [block_size, _] = shapes[0];
        Shader::new(&["row_indices", "offset", "next_offset"])
            .with_sizes(&[("block_size", block_size), ("row_count", self.0.len())])
            .with_integers(self, "rows", &*self.0)
            .with_pass(&[include_str!("wgsl/select_rows.wgsl")], 1, 2 * block_size * ACCESS_COST)
    }
}

struct StoreRows;

impl Kernel for StoreRows {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([block, offset], [mut destination]) = (unpack_operands(inputs), unpack_operands(outputs));
        let start = offset[[0, 0]] as usize;
        let row_count = block.nrows().min(destination.nrows() - start);
        destination.slice_mut(s![start..start + row_count, ..]).assign(&block.slice(s![..row_count, ..]));
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        Shader::new(&["block", "offset", "destination"])
            .with_sizes(&[("destination_row_count", shapes[2][0])])
            .with_elementwise_pass(&[include_str!("wgsl/store_rows.wgsl")], shapes[0], false)
    }
}
