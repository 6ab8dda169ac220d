//! Builds a sparse matrix from a stream of entries. Entries that are sorted by row or by column are stored only once.

use std::{iter, mem};

use itertools::Itertools;
use unbraid_core::{Result, bail, text::format_count};
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};

#[derive(Clone, Copy)]
pub struct Entry {
    /// [row, column]
    pub coordinates: [u32; 2],
    pub value: f32,
}

pub struct MatrixAssembler {
    shape: [usize; 2],
    /// The expected number of entries.
    capacity: usize,
    state: State,
}

enum State {
    Empty,
    Sorted(LaneBuilder),
    /// Has (row, column, value) entries.
    Unsorted(Vec<(u32, u32, f32)>),
}

impl MatrixAssembler {
    pub fn new(shape: [usize; 2], capacity: usize) -> Self {
        Self { shape, capacity, state: State::Empty }
    }

    pub fn add_entries(&mut self, mut entries: &[Entry]) -> Result<()> {
        if matches!(self.state, State::Empty) && !entries.is_empty() {
            // The entries of one long row are sorted by column too.
            let is_single_row = entries.iter().map(|entry| entry.coordinates[0]).all_equal();
            let major_axis = usize::from(!is_single_row && entries.is_sorted_by_key(|entry| entry.coordinates[1]));
            let builder = CsrMatrixBuilder::try_new(self.shape[1 - major_axis], self.capacity)?;
            self.state = State::Sorted(LaneBuilder { builder, major_axis, lane_index: 0, lane_entries: Vec::new() });
        }
        if let State::Sorted(lanes) = &mut self.state {
            entries = lanes.add_sorted_prefix(entries)?;
            if !entries.is_empty() {
                self.state = State::Unsorted(self.take_entries()?);
            }
        }
        if let State::Unsorted(stored_entries) = &mut self.state {
            stored_entries
                .extend(entries.iter().map(|&Entry { coordinates: [row, column], value }| (row, column, value)));
        }
        Ok(())
    }

    /// Returns the entries that were added, with capacity for the others.
    fn take_entries(&mut self) -> Result<Vec<(u32, u32, f32)>> {
        let State::Sorted(lanes) = mem::replace(&mut self.state, State::Empty) else { return Ok(vec![]) };
        let major_axis = lanes.major_axis;
        let (matrix, mut entries) = (lanes.build(self.shape)?, Vec::new());
        if entries.try_reserve_exact(self.capacity).is_err() {
            bail!(
                "There is not enough memory for {} unsorted entries. Sort them by cell.",
                format_count(self.capacity)
            );
        }
        for lane in 0..matrix.row_count() {
            entries.extend(matrix.iter_row(lane).map(|(index, value)| {
                if major_axis == 0 { (lane as u32, index as u32, value) } else { (index as u32, lane as u32, value) }
            }));
        }
        Ok(entries)
    }

    /// Returns the matrix, transposed if `row_axis` is 1.
    pub fn build(self, row_axis: usize) -> Result<CsrMatrix> {
        let mut entries = match self.state {
            State::Sorted(lanes) if lanes.major_axis == row_axis => return lanes.build(self.shape),
            State::Sorted(lanes) => return Ok(lanes.build(self.shape)?.into_transposed()),
            State::Unsorted(entries) => entries,
            State::Empty => vec![],
        };
        if row_axis == 1 {
            entries.iter_mut().for_each(|(row, column, _)| mem::swap(row, column));
        }
        CsrMatrix::from_entries([self.shape[row_axis], self.shape[1 - row_axis]], entries)
    }
}

/// Builds the matrix whose rows are the lanes of `major_axis`: the file's rows if it is 0, and its columns if it is 1.
struct LaneBuilder {
    builder: CsrMatrixBuilder,
    major_axis: usize,
    /// The lane that is not yet in `builder`.
    lane_index: usize,
    lane_entries: Vec<(u32, f32)>,
}

impl LaneBuilder {
    /// Adds `entries` up to the first that belongs to a finished lane, and returns the remainder.
    fn add_sorted_prefix<'a>(&mut self, mut entries: &'a [Entry]) -> Result<&'a [Entry]> {
        let major_axis = self.major_axis;
        while let Some(lane) = entries.first().map(|entry| entry.coordinates[major_axis])
            && lane as usize >= self.lane_index
        {
            self.finish_lanes(lane as usize)?;
            let length = entries.iter().take_while(|entry| entry.coordinates[major_axis] == lane).count();
            let lane_entries;
            (lane_entries, entries) = entries.split_at(length);
            self.lane_entries.extend(lane_entries.iter().map(|entry| (entry.coordinates[1 - major_axis], entry.value)));
        }
        Ok(entries)
    }

    /// Adds the lanes before `end_index` to `builder`.
    fn finish_lanes(&mut self, end_index: usize) -> Result<()> {
        if self.lane_index < end_index {
            // Cell Ranger 2 and 3 list the genes of a cell in descending order.
            if self.lane_entries.is_sorted_by(|left, right| left.0 > right.0) {
                self.lane_entries.reverse();
            }
            self.builder.add_row(self.lane_entries.drain(..).map(|(index, value)| (index as usize, value)))?;
            (self.lane_index + 1..end_index).try_for_each(|_| self.builder.add_row(iter::empty()))?;
            self.lane_index = end_index;
        }
        Ok(())
    }

    fn build(mut self, shape: [usize; 2]) -> Result<CsrMatrix> {
        self.finish_lanes(shape[self.major_axis])?;
        Ok(self.builder.build())
    }
}
