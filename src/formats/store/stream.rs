//! Reads an array sequentially, one block of rows at a time.

use std::vec;

use ndarray::Array2;
use unbraid_core::{Result, limits};
use unbraid_math::parallel::map_in_parallel;

use super::backend::Array;
use crate::error::make_corruption_error;

/// The target number of values in one read.
pub const BLOCK_VALUE_COUNT: u64 = 4 << 20;
const MAX_BLOCK_VALUE_COUNT: u64 = 16 * BLOCK_VALUE_COUNT;
/// The blocks within this number of values are decompressed and converted in parallel.
const READ_AHEAD_VALUE_COUNT: u64 = if cfg!(target_family = "wasm") { 0 } else { MAX_BLOCK_VALUE_COUNT };

/// The values of a vector or a matrix in row-major order. Blocks are aligned to chunks, so that each is decompressed
/// once.
pub struct ValueStream {
    array: Box<dyn Array>,
    /// Whether the rows of the stream are the columns of `array`, because its chunks are too tall for a block.
    pub is_transposed: bool,
    row_count: u64,
    next_row: u64,
    rows_per_block: u64,
    blocks_per_read: usize,
    next_blocks: vec::IntoIter<Vec<f32>>,
    block: Vec<f32>,
    block_offset: usize,
}

impl ValueStream {
    /// `array` must have one or two dimensions.
    pub fn new(array: Box<dyn Array>) -> Result<Self> {
        let chunk_shape = array.read_chunk_shape()?;
        limits::DECOMPRESSED_BYTE_LIMIT.for_browser().check_size(chunk_shape.iter().copied().chain([8]))?;
        let is_transposed = has_tall_chunks(array.shape(), &chunk_shape);
        let row_axis = usize::from(is_transposed);
        let row_count = array.shape()[row_axis];
        let column_count = array.shape().get(1 - row_axis).copied().unwrap_or(1).max(1);
        let rows_per_block = (BLOCK_VALUE_COUNT / column_count)
            .max(1)
            .next_multiple_of(chunk_shape.get(row_axis).copied().unwrap_or(1).max(1))
            .min((MAX_BLOCK_VALUE_COUNT / column_count).max(1));
        let blocks_per_read = (READ_AHEAD_VALUE_COUNT / (rows_per_block * column_count)).max(1) as usize;
        Ok(Self {
            array,
            is_transposed,
            row_count,
            next_row: 0,
            rows_per_block,
            blocks_per_read,
            next_blocks: vec::IntoIter::default(),
            block: vec![],
            block_offset: 0,
        })
    }

    /// Passes the next `value_count` values to `consume_slice`, in one or more calls.
    pub fn read_values(&mut self, mut value_count: usize, mut consume_slice: impl FnMut(&[f32])) -> Result<()> {
        while value_count > 0 {
            if self.block_offset == self.block.len() {
                self.read_block()?;
            }
            let slice_length = value_count.min(self.block.len() - self.block_offset);
            consume_slice(&self.block[self.block_offset..][..slice_length]);
            self.block_offset += slice_length;
            value_count -= slice_length;
        }
        Ok(())
    }

    fn read_block(&mut self) -> Result<()> {
        self.block = vec![];
        if self.next_blocks.len() == 0 {
            let Self { ref array, is_transposed, row_count, rows_per_block, .. } = *self;
            let start_rows = (self.next_row..row_count).step_by(rows_per_block as usize).take(self.blocks_per_read);
            let blocks = map_in_parallel(start_rows, |start_row| {
                read_rows(&**array, is_transposed, start_row, rows_per_block.min(row_count - start_row))
            });
            self.next_row = self.next_row.saturating_add(blocks.len() as u64 * rows_per_block);
            self.next_blocks = blocks.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
        }
        (self.block, self.block_offset) = (self.next_blocks.next().unwrap_or_default(), 0);
        if self.block.is_empty() {
            return Err(make_corruption_error("the matrix has fewer values than it declares"));
        }
        Ok(())
    }
}

/// Returns whether a row of chunks is the whole matrix or exceeds a block, while a column of chunks is smaller.
fn has_tall_chunks(shape: &[u64], chunk_shape: &[u64]) -> bool {
    let (&[row_count, column_count], &[chunk_row_count, chunk_column_count]) = (shape, chunk_shape) else {
        return false;
    };
    let value_count = chunk_row_count.min(row_count) * column_count;
    (chunk_row_count >= row_count || value_count > MAX_BLOCK_VALUE_COUNT)
        && row_count.saturating_mul(chunk_column_count) < value_count
}

fn read_rows(array: &dyn Array, is_transposed: bool, start_row: u64, row_count: u64) -> Result<Vec<f32>> {
    let (mut origin, mut region_shape) = (vec![0; array.shape().len()], array.shape().to_vec());
    let row_axis = usize::from(is_transposed);
    (origin[row_axis], region_shape[row_axis]) = (start_row, row_count);
    let values = array.read_region(&origin, &region_shape)?;
    if !is_transposed {
        return Ok(values);
    }
    let block = Array2::from_shape_vec([region_shape[0] as usize, row_count as usize], values);
    Ok(block.map_err(make_corruption_error)?.t().iter().copied().collect())
}
