//! Streams a dense or sparse matrix into a [`CsrMatrix`], after checking its size from the metadata.

use itertools::Itertools;
use unbraid_core::{Result, bail, limits};
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};

use super::{
    access::Store,
    backend::Backend,
    stream::{BLOCK_VALUE_COUNT, ValueStream},
    subsample::Subsampler,
};
use crate::error::make_corruption_error;

/// The number of tiles from which the density of a dense matrix is estimated.
const SAMPLE_TILE_COUNT: u64 = 8;
const MAX_TILE_SIZE: u64 = 300;

/// The outer axis of a stored matrix.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    CellMajor,
    GeneMajor,
}

impl Layout {
    /// Converts [outer, inner] to [cell, gene], or the reverse.
    pub fn order_axes<T>(self, [outer_value, inner_value]: [T; 2]) -> [T; 2] {
        if self == Self::CellMajor { [outer_value, inner_value] } else { [inner_value, outer_value] }
    }

    fn transpose(self) -> Self {
        if self == Self::CellMajor { Self::GeneMajor } else { Self::CellMajor }
    }
}

impl<B: Backend + ?Sized> Store<B> {
    /// Reads the two-dimensional array at `path` as cells × genes.
    pub fn read_dense_matrix(&self, path: &str, layout: Layout) -> Result<CsrMatrix> {
        let Ok(stored_shape) = <[u64; 2]>::try_from(self.read_shape(path)?) else {
            bail!("{path} is not a two-dimensional matrix.")
        };
        let shape = layout.order_axes(stored_shape);
        check_shape(shape)?;
        if shape.contains(&0) {
            return CsrMatrix::from_entries(shape.map(|size| size as usize), vec![]);
        }
        let nonzero_count = self.estimate_nonzero_count(path)?;
        let mut value_stream = ValueStream::new(self.backend.open_array(path)?)?;
        let layout = if value_stream.is_transposed { layout.transpose() } else { layout };
        let stored_shape @ [_, inner_size] = layout.order_axes(shape);
        self.subsampler.build_matrix(stored_shape, layout, nonzero_count, |_, entries| {
            value_stream.read_values(inner_size as usize, |values| {
                entries.extend((entries.len()..).zip(values.iter().copied()))
            })
        })
    }

    /// Reads the `data`, `indices` and `indptr` of the group at `path`. `shape` and the result are cells × genes.
    pub fn read_sparse_matrix(&self, path: &str, shape: &[u64], layout: Layout) -> Result<CsrMatrix> {
        let Ok(shape) = <[u64; 2]>::try_from(shape) else { bail!("{path} is not a two-dimensional matrix.") };
        check_shape(shape)?;
        let stored_shape @ [outer_size, inner_size] = layout.order_axes(shape);
        let nonzero_count = self.estimate_nonzero_count(path)?;
        let open_member = |name: &str| {
            let array = self.backend.open_array(&format!("{path}/{name}"))?;
            if array.shape().len() != 1 {
                return Err(make_corruption_error(format!("{path}/{name} is not one-dimensional")));
            }
            if nonzero_count > 0 {
                array.check_chunks_present(name != "indices")?;
            }
            Ok(array)
        };
        let offsets = open_member("indptr")?.read_numbers()?;
        // Repeated indices are summed, so a row may have more entries than the matrix has columns.
        let max_entry_count = inner_size.max(BLOCK_VALUE_COUNT) as f64;
        if offsets.len() as u64 != outer_size + 1
            || !offsets.is_sorted_by(|start, end| (0.0..=max_entry_count).contains(&(end - start)))
            || offsets[0] != 0.0
            || offsets[outer_size as usize] > nonzero_count as f64
        {
            return Err(make_corruption_error(format!("the offsets in {path}/indptr do not match the matrix")));
        }
        let mut value_stream = ValueStream::new(open_member("data")?)?;
        // The limits on the shape keep every valid index exact in single precision.
        let mut index_stream = ValueStream::new(open_member("indices")?)?;
        self.subsampler.build_matrix(stored_shape, layout, nonzero_count, |outer_index, entries| {
            let entry_count = (offsets[outer_index + 1] - offsets[outer_index]) as usize;
            index_stream.read_values(entry_count, |indices| {
                entries.extend(indices.iter().map(|&index| (convert_index(index.into()), 0.0)))
            })?;
            let mut entry_offset = 0;
            value_stream.read_values(entry_count, |values| {
                for ((_, entry_value), &value) in entries[entry_offset..].iter_mut().zip(values) {
                    *entry_value = value;
                }
                entry_offset += values.len();
            })
        })
    }

    /// Returns the number of values to store for the matrix at `path`: from the metadata if it is sparse or small,
    /// and otherwise from a sample.
    pub(super) fn estimate_nonzero_count(&self, path: &str) -> Result<u64> {
        if self.is_group(path) {
            return Ok(self.read_shape(&format!("{path}/data"))?.first().copied().unwrap_or(0));
        }
        let array = self.backend.open_array(path)?;
        let shape = array.shape();
        limits::DENSE_VALUE_LIMIT.check_size(shape.iter().copied())?;
        let value_count = shape.iter().copied().fold(1, u64::saturating_mul);
        if value_count <= BLOCK_VALUE_COUNT {
            return Ok(value_count);
        }
        // Files are often sorted by batch or by expression, so the tiles are spread along the diagonal.
        let tile_shape = shape.iter().map(|size| (size / SAMPLE_TILE_COUNT).clamp(1, MAX_TILE_SIZE)).collect_vec();
        let (mut nonzero_count, mut sample_size) = (0, 0);
        for tile_index in 0..SAMPLE_TILE_COUNT {
            let tile_origin = shape.iter().map(|size| size * tile_index / SAMPLE_TILE_COUNT).collect_vec();
            let values = array.read_region(&tile_origin, &tile_shape)?;
            nonzero_count += values.iter().filter(|&&value| value != 0.0).count();
            sample_size += values.len();
        }
        Ok((value_count as f64 * nonzero_count as f64 / sample_size.max(1) as f64) as u64)
    }
}

impl Subsampler {
    /// Builds a cells × genes matrix. `read_entries` appends the (inner index, value) pairs of each outer index, in
    /// order. The rows of the cells that subsampling skips are empty.
    pub fn build_matrix(
        &self,
        stored_shape @ [outer_size, inner_size]: [u64; 2],
        layout: Layout,
        nonzero_count: u64,
        mut read_entries: impl FnMut(usize, &mut Vec<(usize, f32)>) -> Result<()>,
    ) -> Result<CsrMatrix> {
        let [cell_count, _] = layout.order_axes(stored_shape).map(|size| size as usize);
        let selected_cells = self.select_cells(cell_count, nonzero_count)?;
        let selected_count = selected_cells.map_or(cell_count, <[_]>::len);
        let expected_count = nonzero_count * selected_count as u64 / cell_count.max(1) as u64;
        let mut cell_mask = vec![selected_cells.is_none(); cell_count];
        for &cell in selected_cells.into_iter().flatten().filter(|&&cell| cell < cell_count) {
            cell_mask[cell] = true;
        }

        // The capacity has a margin of 2%, since a subset's fraction of the values is an estimate.
        let mut builder =
            CsrMatrixBuilder::try_new(inner_size as usize, (expected_count + expected_count / 50) as usize)?;
        let mut entries = Vec::new();
        for outer_index in 0..outer_size as usize {
            read_entries(outer_index, &mut entries)?;
            if selected_cells.is_some() {
                // An index that is out of range is retained, so that the builder reports it.
                entries.retain(|&(inner_index, _)| {
                    let [cell, _] = layout.order_axes([outer_index, inner_index]);
                    cell_mask.get(cell).is_none_or(|&is_selected| is_selected)
                });
            }
            builder.add_row(entries.drain(..))?;
        }
        let matrix = builder.build();
        Ok(if layout == Layout::CellMajor { matrix } else { matrix.into_transposed() })
    }
}

/// A negative or missing index becomes one that is out of range.
pub fn convert_index(index: f64) -> usize {
    (if index >= 0.0 { index as u32 } else { u32::MAX }) as usize
}

fn check_shape([cell_count, gene_count]: [u64; 2]) -> Result<()> {
    limits::ROW_LIMIT.check_size([cell_count])?;
    limits::FEATURE_LIMIT.check_size([gene_count])
}
