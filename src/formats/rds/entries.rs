//! Streams the entries of a matrix.

use std::ops::Range;

use itertools::izip;
use unbraid_core::{Result, bail, limits::NONZERO_VALUE_LIMIT};

use super::{
    matrix::{Matrix, Storage},
    numbers::{BLOCK_LENGTH, NumberReader, Numbers},
};
use crate::{error::make_corruption_error, file::File, store::convert_index};

/// Reads the entries of validated matrices, one outer index at a time.
pub struct EntryReader<'a> {
    /// Each slot has its own position in the file.
    outer_reader: NumberReader<'a>,
    index_reader: NumberReader<'a>,
    value_reader: NumberReader<'a>,
    /// The (column, row, value) entries of the current triplet matrix, sorted by column.
    triplets: Vec<(u32, u32, f32)>,
    offsets: Vec<u64>,
}

impl<'a> EntryReader<'a> {
    pub fn new(file: &'a File) -> Self {
        let [outer_reader, index_reader, value_reader] = [file; 3].map(NumberReader::new);
        Self { outer_reader, index_reader, value_reader, triplets: Vec::new(), offsets: Vec::new() }
    }

    /// Appends (inner index, value) pairs to `entries`. For each matrix, `outer_index` must start at 0.
    pub fn read_entries(&mut self, matrix: &Matrix, outer_index: usize, entries: &mut Vec<(usize, f32)>) -> Result<()> {
        let inner_size = matrix.get_stored_shape()[1] as u64;
        let (values, start) = match matrix.storage {
            Storage::Dense(values) => (values, outer_index as u64 * inner_size),
            Storage::Columns(ref columns) => (columns[outer_index], 0),
            Storage::Compressed { offsets, indices, values, .. } => {
                if outer_index == 0 {
                    self.load_offsets(offsets, indices.length, inner_size)?;
                }
                let range = self.offsets[outer_index]..self.offsets[outer_index + 1];
                return self.read_sparse_range(indices, values, range, entries);
            }
            Storage::Triplets { rows, columns, values } => {
                if outer_index == 0 {
                    self.load_triplets(rows, columns, values, matrix.shape[1])?;
                }
                let [start, end] = [outer_index, outer_index + 1]
                    .map(|bound| self.triplets.partition_point(|&(column, ..)| (column as usize) < bound));
                entries.extend(self.triplets[start..end].iter().map(|&(_, row, value)| (row as usize, value)));
                return Ok(());
            }
        };
        let values = self.value_reader.read_range(values, start..start + inner_size)?;
        entries.extend(values.iter().map(|&value| value as f32).enumerate().filter(|&(_, value)| value != 0.0));
        Ok(())
    }

    fn load_offsets(&mut self, offsets: &Numbers, entry_count: u64, inner_size: u64) -> Result<()> {
        let offsets = self.outer_reader.read_range(offsets, 0..offsets.length)?;
        self.offsets = offsets.iter().map(|&offset| offset as u64).collect();
        let is_valid = self.offsets.first() == Some(&0)
            && self.offsets.last() == Some(&entry_count)
            && self.offsets.is_sorted_by(|&start, &end| start <= end && end - start <= inner_size);
        if is_valid { Ok(()) } else { Err(make_corruption_error("the offsets in the slot p do not match the matrix")) }
    }

    fn read_sparse_range(
        &mut self,
        indices: &Numbers,
        values: Option<&Numbers>,
        range: Range<u64>,
        entries: &mut Vec<(usize, f32)>,
    ) -> Result<()> {
        let indices = self.index_reader.read_range(indices, range.clone())?.iter().map(|&index| convert_index(index));
        match values {
            Some(values) => {
                entries.extend(indices.zip(self.value_reader.read_range(values, range)?.iter().map(|&x| x as f32)));
            }
            None => entries.extend(indices.map(|index| (index, 1.0))),
        }
        Ok(())
    }

    fn load_triplets(
        &mut self,
        rows: &Numbers,
        columns: &Numbers,
        values: Option<&Numbers>,
        column_count: usize,
    ) -> Result<()> {
        NONZERO_VALUE_LIMIT.check_size([rows.length])?;
        self.triplets = Vec::new();
        if self.triplets.try_reserve_exact(rows.length as usize).is_err() {
            bail!("There is not enough memory to sort a dgTMatrix. Convert it with as(matrix, \"CsparseMatrix\").");
        }
        let mut entries = Vec::new();
        for start in (0..rows.length).step_by(BLOCK_LENGTH as usize) {
            let range = start..rows.length.min(start + BLOCK_LENGTH);
            self.read_sparse_range(rows, values, range.clone(), &mut entries)?;
            let columns = self.outer_reader.read_range(columns, range)?.iter().map(|&column| convert_index(column));
            if let Some(column) = columns.clone().find(|&column| column >= column_count) {
                return Err(make_corruption_error(format!("the column index {column} is outside the matrix")));
            }
            let triplets = izip!(columns, entries.drain(..));
            self.triplets.extend(triplets.map(|(column, (row, value))| (column as u32, row as u32, value)));
        }
        self.triplets.sort_unstable_by_key(|&(column, ..)| column);
        Ok(())
    }
}
