//! A sparse matrix in compressed sparse row (CSR) format.

use std::{mem, ops::Range, sync::Arc};

use ndarray::{Array1, ArrayView2};
use serde::{Deserialize, Serialize};
use unbraid_core::{Result, bail, limits, text::format_count};

use crate::parallel::{for_each_in_parallel, map_in_parallel};

/// A stripe is a range of columns that one thread processes. It costs a binary search in each row, which a browser's
/// single thread would not recover.
const MAX_STRIPE_COUNT: usize = if cfg!(target_family = "wasm") { 1 } else { 32 };
/// The minimum number of stored values of a mean row in one stripe.
const MIN_STRIPE_ROW_LENGTH: usize = 240;
/// The number of values that one thread transposes at a time. It bounds the memory that their writes scatter over.
const TRANSPOSE_BLOCK_VALUE_COUNT: usize = 1 << 24;

/// A sparse matrix of shape [row_count, column_count]. A selection of rows shares the storage of its source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CsrMatrix {
    column_count: usize,
    /// For each row, its range in `column_indices` and `values`.
    row_ranges: Vec<Range<u32>>,
    /// Strictly ascending within each row.
    column_indices: Arc<Vec<u32>>,
    values: Arc<Vec<f32>>,
}

impl CsrMatrix {
    pub fn from_dense(dense_matrix: ArrayView2<f32>) -> Result<Self> {
        let nonzero_count = dense_matrix.iter().filter(|&&value| value != 0.0).count();
        let mut builder = CsrMatrixBuilder::new(dense_matrix.ncols(), nonzero_count);
        dense_matrix.rows().into_iter().try_for_each(|row| builder.add_row(row.iter().copied().enumerate()))?;
        Ok(builder.build())
    }

    /// Builds a matrix from `(row, column, value)` entries in any order. Values with equal coordinates are summed.
    pub fn from_entries([row_count, column_count]: [usize; 2], mut entries: Vec<(u32, u32, f32)>) -> Result<Self> {
        entries.sort_unstable_by_key(|&(row, ..)| row);
        let mut builder = CsrMatrixBuilder::new(column_count, entries.len());
        let mut remaining_entries = entries.as_slice();
        for row in 0..row_count {
            let entry_count = remaining_entries.partition_point(|&(entry_row, ..)| entry_row as usize <= row);
            builder
                .add_row(remaining_entries[..entry_count].iter().map(|&(_, column, value)| (column as usize, value)))?;
            remaining_entries = &remaining_entries[entry_count..];
        }
        Ok(builder.build())
    }

    pub fn row_count(&self) -> usize {
        self.row_ranges.len()
    }

    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Returns the number of stored values. After [`Self::select_rows`], it includes those of the unselected rows.
    pub fn nonzero_count(&self) -> usize {
        self.values.len()
    }

    /// Returns each row's range of entries, and the column indices and the values of all entries.
    pub fn get_storage(&self) -> (&[Range<u32>], &[u32], &[f32]) {
        (&self.row_ranges, &self.column_indices, &self.values)
    }

    fn get_row_range(&self, row: usize) -> Range<usize> {
        self.row_ranges[row].start as usize..self.row_ranges[row].end as usize
    }

    /// Returns the part of [`Self::get_row_range`] that is in `columns`.
    fn find_entry_range(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let row_range = self.get_row_range(row);
        if columns.start == 0 && columns.end >= self.column_count {
            return row_range;
        }
        let [start, end] = [columns.start, columns.end]
            .map(|bound| self.get_column_indices(row).partition_point(|&column| (column as usize) < bound));
        row_range.start + start..row_range.start + end
    }

    /// Returns the column indices and the values that `row` stores in `columns`.
    pub fn find_entries(&self, row: usize, columns: &Range<usize>) -> (&[u32], &[f32]) {
        let entry_range = self.find_entry_range(row, columns);
        (&self.column_indices[entry_range.clone()], &self.values[entry_range])
    }

    /// Returns the mean number of stored values in `rows`, rounded down.
    pub fn compute_mean_row_length(&self, rows: &[usize]) -> usize {
        rows.iter().map(|&row| self.get_row_range(row).len()).sum::<usize>() / rows.len().max(1)
    }

    /// Returns the number of columns that one thread should process in a pass over `rows`. It is at least 1.
    pub fn compute_stripe_width(&self, rows: &[usize]) -> usize {
        let stripe_count = (self.compute_mean_row_length(rows) / MIN_STRIPE_ROW_LENGTH).clamp(1, MAX_STRIPE_COUNT);
        self.column_count.div_ceil(stripe_count).max(1)
    }

    /// Returns the ascending column indices of the stored values of `row`.
    pub fn get_column_indices(&self, row: usize) -> &[u32] {
        &self.column_indices[self.get_row_range(row)]
    }

    /// Returns the stored values of `row`.
    pub fn get_row_values(&self, row: usize) -> &[f32] {
        &self.values[self.get_row_range(row)]
    }

    /// Iterates over the stored `(column, value)` entries of `row`.
    pub fn iter_row(&self, row: usize) -> impl Iterator<Item = (usize, f32)> + Clone {
        let entries = self.get_column_indices(row).iter().zip(self.get_row_values(row));
        entries.map(|(&column, &value)| (column as usize, value))
    }

    pub fn get_value(&self, row: usize, column: usize) -> f32 {
        self.get_column_indices(row)
            .binary_search(&(column as u32))
            .map_or(0.0, |index| self.get_row_values(row)[index])
    }

    /// Returns the sum of the values of `row`, ignoring NaN.
    pub fn sum_row(&self, row: usize) -> f64 {
        self.get_row_values(row).iter().filter(|value| !value.is_nan()).map(|&value| f64::from(value)).sum()
    }

    /// Returns the number of NaN values in `row`.
    pub fn count_missing_values(&self, row: usize) -> usize {
        self.get_row_values(row).iter().filter(|value| value.is_nan()).count()
    }

    /// Returns whether every value of `row` is NaN.
    pub fn is_row_missing(&self, row: usize) -> bool {
        let values = self.get_row_values(row);
        values.len() == self.column_count && values.iter().all(|value| value.is_nan())
    }

    #[must_use]
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        Self {
            column_count: self.column_count,
            row_ranges: rows.iter().map(|&row| self.row_ranges[row].clone()).collect(),
            column_indices: self.column_indices.clone(),
            values: self.values.clone(),
        }
    }

    /// Returns a matrix in which each stored value is replaced by `transform_value(row, column, value)`.
    #[must_use]
    pub fn map_values(&self, transform_value: impl Fn(usize, usize, f32) -> f32 + Sync) -> Self {
        let mut values = vec![0.0; self.nonzero_count()];
        for_each_in_parallel(self.split_by_row(&mut values), |(row, outputs)| {
            for (output, (column, value)) in outputs.iter_mut().zip(self.iter_row(row)) {
                *output = transform_value(row, column, value);
            }
        });
        Self { values: Arc::new(values), ..self.clone() }
    }

    /// Returns each nonempty row with its range of `items`. Of the rows that share a range, it returns the last.
    fn split_by_row<'a>(&self, mut items: &'a mut [f32]) -> Vec<(usize, &'a mut [f32])> {
        let mut rows: Vec<_> = (0..self.row_count()).filter(|&row| !self.row_ranges[row].is_empty()).collect();
        rows.sort_by_key(|&row| self.row_ranges[row].start);
        let split_off_row = |row: usize| {
            let row_range = self.get_row_range(row);
            (row_range.end <= items.len()).then(|| {
                let row_items;
                (items, row_items) = mem::take(&mut items).split_at_mut(row_range.start);
                (row, &mut row_items[..row_range.len()])
            })
        };
        let mut row_items: Vec<_> = rows.into_iter().rev().filter_map(split_off_row).collect();
        row_items.reverse();
        row_items
    }

    /// Returns the matrix restricted to `columns`, which must be ascending.
    pub fn select_columns(&self, columns: &[usize]) -> Result<Self> {
        self.clone().into_selected_columns(columns)
    }

    /// As [`Self::select_columns`], but the old values are freed before the new indices are allocated.
    pub fn into_selected_columns(mut self, columns: &[usize]) -> Result<Self> {
        let mut new_indices = vec![None; self.column_count];
        columns.iter().zip(0..).for_each(|(&column, new_index)| new_indices[column] = Some(new_index));
        let row_lengths = map_in_parallel(0..self.row_count(), |row| {
            self.get_column_indices(row).iter().filter(|&&column| new_indices[column as usize].is_some()).count()
        });
        limits::NONZERO_VALUE_LIMIT.check_size([row_lengths.iter().sum::<usize>()])?;
        let values = self.gather_entries(&row_lengths, &new_indices, |entry_index, _| self.values[entry_index]);
        self.values = Arc::default();
        let column_indices = self.gather_entries(&row_lengths, &new_indices, |_, new_index| new_index);
        let mut offset = 0;
        let get_next_range = |&length: &usize| {
            offset += length as u32;
            offset - length as u32..offset
        };
        self = Self {
            column_count: columns.len(),
            row_ranges: row_lengths.iter().map(get_next_range).collect(),
            column_indices: Arc::new(column_indices),
            values: Arc::new(values),
        };
        self.remove_stored_zeros()
    }

    /// Returns `get_item(entry_index, new_index)` for the `row_lengths` entries of each row that have a new index.
    fn gather_entries<T: Clone + Default + Send>(
        &self,
        row_lengths: &[usize],
        new_indices: &[Option<u32>],
        get_item: impl Fn(usize, u32) -> T + Sync,
    ) -> Vec<T> {
        let mut items = vec![T::default(); row_lengths.iter().sum()];
        for_each_in_parallel(split_slice(&mut items, row_lengths.iter().copied()).enumerate(), |(row, row_items)| {
            let mut item_count = 0;
            // Every entry is written, and overwritten unless it is kept, which avoids an unpredictable branch.
            for (entry_index, &column) in self.get_row_range(row).zip(self.get_column_indices(row)) {
                let Some(item) = row_items.get_mut(item_count) else { break };
                let new_index = new_indices[column as usize];
                *item = get_item(entry_index, new_index.unwrap_or_default());
                item_count += usize::from(new_index.is_some());
            }
        });
        items
    }

    /// Removes the zeros that [`Self::map_values`] has stored.
    fn remove_stored_zeros(self) -> Result<Self> {
        if !self.values.contains(&0.0) {
            return Ok(self);
        }
        let mut builder = CsrMatrixBuilder::new(self.column_count, self.nonzero_count());
        (0..self.row_count()).try_for_each(|row| builder.add_row(self.iter_row(row)))?;
        Ok(builder.build())
    }

    /// Transposes the matrix. The old values are freed before the new indices are allocated, so peak memory is
    /// 1.5 times the size of the matrix.
    #[must_use]
    pub fn into_transposed(mut self) -> Self {
        let mut column_offsets = vec![0; self.column_count + 1];
        (0..self.row_count())
            .flat_map(|row| self.get_column_indices(row))
            .for_each(|&column| column_offsets[column as usize + 1] += 1);
        (0..self.column_count).for_each(|column| column_offsets[column + 1] += column_offsets[column]);
        let values =
            Arc::new(self.scatter_entries_by_column(&column_offsets, |_, entry_index| self.values[entry_index]));
        self.values = Arc::default();
        let column_indices = Arc::new(self.scatter_entries_by_column(&column_offsets, |row, _| row as u32));
        let row_ranges = column_offsets.array_windows().map(|&[start, end]| start..end).collect();
        Self { column_count: self.row_count(), row_ranges, column_indices, values }
    }

    /// Returns `get_item(row, entry_index)` for every stored entry, in column-major order.
    fn scatter_entries_by_column<T: Clone + Default + Send>(
        &self,
        column_offsets: &[u32],
        get_item: impl Fn(usize, usize) -> T + Sync,
    ) -> Vec<T> {
        let mut items = vec![T::default(); column_offsets[self.column_count] as usize];
        let block_width = self.column_count.div_ceil(items.len() / TRANSPOSE_BLOCK_VALUE_COUNT + 1).max(1);
        let column_ranges =
            (0..self.column_count).step_by(block_width).map(|start| start..self.column_count.min(start + block_width));
        let block_lengths =
            column_ranges.clone().map(|columns| (column_offsets[columns.end] - column_offsets[columns.start]) as usize);
        for_each_in_parallel(column_ranges.zip(split_slice(&mut items, block_lengths)), |(columns, block_items)| {
            let mut write_offsets: Vec<_> =
                column_offsets[columns.clone()].iter().map(|offset| offset - column_offsets[columns.start]).collect();
            for row in 0..self.row_count() {
                let entry_range = self.find_entry_range(row, &columns);
                for (entry_index, &column) in entry_range.clone().zip(&self.column_indices[entry_range]) {
                    let write_offset = &mut write_offsets[column as usize - columns.start];
                    block_items[*write_offset as usize] = get_item(row, entry_index);
                    *write_offset += 1;
                }
            }
        });
        items
    }

    /// Returns one accumulator for each column, updated with each of its stored values in the order of `rows`. Each
    /// thread calls `create_update` for its own update function.
    pub fn fold_columns<T: Clone + Send, F: FnMut(&mut T, f32)>(
        &self,
        rows: &[usize],
        initial_value: T,
        create_update: impl Fn() -> F + Sync,
    ) -> Vec<T> {
        let (mut accumulators, stripe_width) =
            (vec![initial_value; self.column_count], self.compute_stripe_width(rows));
        for_each_in_parallel(accumulators.chunks_mut(stripe_width).enumerate(), |(stripe_index, stripe)| {
            let (start_column, mut update_accumulator) = (stripe_index * stripe_width, create_update());
            for &row in rows {
                let (columns, values) = self.find_entries(row, &(start_column..start_column + stripe.len()));
                for (&column, &value) in columns.iter().zip(values) {
                    update_accumulator(&mut stripe[column as usize - start_column], value);
                }
            }
        });
        accumulators
    }

    /// Returns the mean of each column over `rows`, ignoring NaN. It is NaN for a column that has no other value.
    pub fn compute_measured_means(&self, rows: &[usize]) -> Array1<f64> {
        let add_value = |(sum, measured_count): &mut (f64, usize), value: f32| {
            if value.is_nan() { *measured_count -= 1 } else { *sum += f64::from(value) }
        };
        let column_sums = self.fold_columns(rows, (0.0, rows.len()), || add_value);
        column_sums.into_iter().map(|(sum, measured_count)| sum / measured_count as f64).collect()
    }

    /// Returns the mean and the variance (with Bessel's correction) of each column over `rows`.
    pub fn compute_moments(&self, rows: &[usize]) -> [Array1<f64>; 2] {
        let add_value = |[sum, square_sum]: &mut [f64; 2], value: f32| {
            let value = f64::from(value);
            (*sum, *square_sum) = (*sum + value, *square_sum + value * value);
        };
        let column_sums = self.fold_columns(rows, [0.0; 2], || add_value);
        let row_count = rows.len().max(1) as f64;
        let compute_variance =
            |[sum, square_sum]: &[f64; 2]| (square_sum - sum * sum / row_count).max(0.0) / (row_count - 1.0).max(1.0);
        [
            column_sums.iter().map(|[sum, _]| sum / row_count).collect(),
            column_sums.iter().map(compute_variance).collect(),
        ]
    }
}

/// Splits `items` into consecutive slices of the given `lengths`.
fn split_slice<T>(mut items: &mut [T], lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |length| items.split_off_mut(..length).expect("`lengths` sum to the length of `items`"))
}

/// Builds a [`CsrMatrix`] row by row.
pub struct CsrMatrixBuilder {
    column_count: usize,
    row_ranges: Vec<Range<u32>>,
    column_indices: Vec<u32>,
    values: Vec<f32>,
}

impl CsrMatrixBuilder {
    /// Reserves storage for `capacity` values. Exceeding it doubles the allocation, which can exhaust the memory of a
    /// browser tab if the matrix is large.
    pub fn new(column_count: usize, capacity: usize) -> Self {
        Self {
            column_count,
            row_ranges: Vec::new(),
            column_indices: Vec::with_capacity(capacity),
            values: Vec::with_capacity(capacity),
        }
    }

    /// As [`Self::new`], but returns an error if the allocation fails, as it may for a `capacity` that a file declares.
    pub fn try_new(column_count: usize, capacity: usize) -> Result<Self> {
        let mut builder = Self::new(column_count, 0);
        if builder.column_indices.try_reserve_exact(capacity).and(builder.values.try_reserve_exact(capacity)).is_err() {
            bail!(
                "There is not enough memory for about {} non-zero values. Use a random subset of the cells (subset).",
                format_count(capacity)
            );
        }
        Ok(builder)
    }

    /// Appends a row from `(column, value)` entries in any order. Values of the same column are summed.
    pub fn add_row(&mut self, entries: impl IntoIterator<Item = (usize, f32)>) -> Result<()> {
        let row_start = self.values.len();
        for (column, value) in entries.into_iter().filter(|&(_, value)| value != 0.0) {
            if column >= self.column_count {
                bail!(
                    "The matrix is damaged: it has a value at index {column}, but the axis has length {}. \
                     Export the file again.",
                    self.column_count
                );
            }
            self.column_indices.push(column as u32);
            self.values.push(value);
        }
        if !self.column_indices[row_start..].is_sorted_by(|left, right| left < right) {
            let mut entries: Vec<_> =
                self.column_indices.drain(row_start..).zip(self.values.drain(row_start..)).collect();
            entries.sort_by_key(|&(column, _)| column);
            let merged_entries = entries.chunk_by(|(left, _), (right, _)| left == right).map(|duplicates| {
                let (column, _) = duplicates[0];
                (column as usize, duplicates.iter().map(|&(_, value)| value).sum())
            });
            // Passing a `Vec` ends the recursive instantiation of this generic method.
            return self.add_row(merged_entries.collect::<Vec<_>>());
        }
        self.row_ranges.push(row_start as u32..self.values.len() as u32);
        limits::NONZERO_VALUE_LIMIT.check_size([self.values.len()])
    }

    pub fn build(self) -> CsrMatrix {
        let Self { column_count, row_ranges, mut column_indices, mut values } = self;
        column_indices.shrink_to_fit();
        values.shrink_to_fit();
        CsrMatrix { column_count, row_ranges, column_indices: Arc::new(column_indices), values: Arc::new(values) }
    }
}
