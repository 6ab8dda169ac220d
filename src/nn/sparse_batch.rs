//! The CPU's products with a batch of sparse rows. A batch is `(rows − mean) · scale`, so each product is a sparse one
//! plus a term of rank one.

use std::sync::Arc;

use itertools::Itertools;
use multiversion::multiversion;
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, s};
use unbraid_math::parallel::map_in_parallel;

use crate::{inputs::VaeInputs, matrix::Matrix};

/// Above this fraction of non-zero values, the dense product is faster.
const MAX_DENSITY: f64 = 0.25;
/// The number of rows of the weights in one task of a product.
const BLOCK_ROW_COUNT: usize = 2_048;

/// The sparse matrix that a batch is gathered from.
#[derive(Clone)]
pub struct SparseSource {
    inputs: Arc<VaeInputs>,
    pub row_indices: Matrix,
}

impl SparseSource {
    /// Returns `None` if `inputs` are too dense to gain from sparse products.
    pub fn new(inputs: &Arc<VaeInputs>, row_indices: Matrix) -> Option<Self> {
        let VaeInputs::Features { matrix, .. } = &**inputs else { return None };
        let nonzero_count: usize = (0..matrix.row_count()).map(|row| matrix.get_row_values(row).len()).sum();
        let is_sparse = nonzero_count as f64 <= MAX_DENSITY * matrix.row_count() as f64 * matrix.column_count() as f64;
        is_sparse.then(|| Self { inputs: inputs.clone(), row_indices })
    }

    pub fn load_batch(&self, row_indices: ArrayView2<f32>) -> SparseBatch<'_> {
        let VaeInputs::Features { matrix, mean, scale } = &*self.inputs else {
            unreachable!("`new` checks the variant")
        };
        let rows = row_indices.iter().map(|&row| row as usize).collect_vec();
        // Entry `column + 1` first counts the column's values, then is its write offset, and ends as its end offset.
        let mut column_offsets = vec![0; matrix.column_count() + 1];
        for &row in &rows {
            matrix.get_column_indices(row).iter().for_each(|&column| column_offsets[column as usize + 1] += 1);
        }
        let entry_count = column_offsets.iter_mut().fold(0, |start, offset| start + std::mem::replace(offset, start));
        let mut entries = vec![(0, 0.0); entry_count];
        for (batch_row, &row) in rows.iter().enumerate() {
            for (column, value) in matrix.iter_row(row) {
                entries[column_offsets[column + 1]] = (batch_row as u32, value * scale);
                column_offsets[column + 1] += 1;
            }
        }
        SparseBatch { column_offsets, entries, mean: mean.view(), scale: *scale }
    }
}

/// A batch in compressed sparse column format, so that a product passes over the weights once, in order.
pub struct SparseBatch<'a> {
    column_offsets: Vec<usize>,
    /// The row in the batch and the scaled value of each non-zero entry.
    entries: Vec<(u32, f32)>,
    mean: ArrayView1<'a, f32>,
    scale: f32,
}

impl SparseBatch<'_> {
    /// Returns the value of `column` in a row without an entry, and the entries, which are added to that value.
    fn get_column(&self, column: usize) -> (f32, &[(u32, f32)]) {
        (-self.mean[column] * self.scale, &self.entries[self.column_offsets[column]..self.column_offsets[column + 1]])
    }

    /// Adds `batch · weights` to `y`.
    pub fn add_product(&self, weights: ArrayView2<f32>, mut y: ArrayViewMut2<f32>) {
        let (row_count, width) = y.dim();
        let blocks = weights.axis_chunks_iter(Axis(0), BLOCK_ROW_COUNT).enumerate();
        let multiply_block = |(block_index, weights): (usize, ArrayView2<f32>)| {
            let mut sums = Array2::zeros([row_count + 1, width]);
            let (weights, sum_values) = (weights.to_slice(), sums.as_slice_mut());
            let (weights, sum_values) = weights.zip(sum_values).expect("both matrices are contiguous");
            scatter_weight_rows(self, block_index * BLOCK_ROW_COUNT, weights, width, sum_values);
            sums
        };
        // The limit on the blocks in progress bounds the memory of their sums.
        for blocks in &blocks.chunks(8) {
            for sums in map_in_parallel(blocks, multiply_block) {
                y += &sums.slice(s![..row_count, ..]);
                y += &sums.row(row_count);
            }
        }
    }

    /// Writes the rows of `batchᵀ · dy` from `start_column` on to `product`. `dy_sums` are the column sums of `dy`.
    pub fn write_transposed_product(
        &self,
        start_column: usize,
        dy: ArrayView2<f32>,
        dy_sums: ArrayView1<f32>,
        mut product: ArrayViewMut2<f32>,
    ) {
        const EXPECTATION: &str = "the rows of each matrix are contiguous";
        let dy_rows = dy.outer_iter().map(|row| row.to_slice().expect(EXPECTATION)).collect_vec();
        let dy_sums = dy_sums.to_slice().expect(EXPECTATION);
        for (column, sums) in (start_column..).zip(product.outer_iter_mut()) {
            let (base_value, entries) = self.get_column(column);
            combine_rows(base_value, dy_sums, entries, &dy_rows, sums.into_slice().expect(EXPECTATION));
        }
    }
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Adds the products with the entries to the leading rows of `sums`, and those with the base values to its last row.
#[multiversion(targets("x86_64+avx2"))]
fn scatter_weight_rows(batch: &SparseBatch, start_column: usize, weights: &[f32], width: usize, sums: &mut [f32]) {
    let (row_sums, base_sums) = sums.split_at_mut(sums.len() - width);
    for (column, weight_row) in (start_column..).zip(weights.chunks_exact(width)) {
        let (base_value, entries) = batch.get_column(column);
        add_scaled(base_sums, base_value, weight_row);
        for &(row, value) in entries {
            add_scaled(&mut row_sums[row as usize * width..][..width], value, weight_row);
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn combine_rows(base_value: f32, base_row: &[f32], entries: &[(u32, f32)], rows: &[&[f32]], sums: &mut [f32]) {
    sums.iter_mut().zip(base_row).for_each(|(sum, value)| *sum = base_value * value);
    for &(row, value) in entries {
        add_scaled(sums, value, rows[row as usize]);
    }
}
