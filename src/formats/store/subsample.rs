//! Selects a random subset of cells when a matrix exceeds the limit on non-zero values.

use std::cell::OnceCell;

use itertools::Itertools;
use unbraid_core::{Error, Result, SuggestedFix, limits::NONZERO_VALUE_LIMIT, text::format_count};
use unbraid_data::Dataset;
use unbraid_math::rng::{Rng, RngStream};

pub struct Subsampler {
    subset_size: Option<usize>,
    /// Set by the first oversized matrix, and reused for the later ones.
    selected_cells: OnceCell<Vec<usize>>,
}

impl Subsampler {
    pub fn new(subset_size: Option<usize>) -> Self {
        Self { subset_size, selected_cells: OnceCell::new() }
    }

    /// Returns the indices of the cells to read, or `None` to read all `nonzero_count` values.
    ///
    /// The link's `sha` covers only the cells read, so every build applies a subset above the browser's limit.
    pub fn select_cells(&self, cell_count: usize, nonzero_count: u64) -> Result<Option<&[usize]>> {
        if nonzero_count <= NONZERO_VALUE_LIMIT.for_browser().max {
            return Ok(None);
        }
        let max_cell_count = (0.8 * cell_count as f64 * NONZERO_VALUE_LIMIT.max as f64 / nonzero_count as f64) as usize;
        let Some(subset_size) = self.subset_size.filter(|&size| size <= max_cell_count && size < cell_count) else {
            NONZERO_VALUE_LIMIT.check_size([nonzero_count]).map_err(|error| suggest_subsets(&error, max_cell_count))?;
            return Ok(None);
        };
        let sample_cells = || Rng::new(RngStream::Subset, 0, 0).sample_subset((0..cell_count).collect(), subset_size);
        Ok(Some(self.selected_cells.get_or_init(sample_cells)))
    }

    /// Removes the rows of `dataset` that [`Self::select_cells`] did not select, whose values were not read.
    pub fn remove_skipped_cells(&self, dataset: Dataset) -> Dataset {
        let Some(selected_cells) = self.selected_cells.get() else { return dataset };
        let mut subset = Dataset { is_subsampled: true, ..dataset.select_rows(selected_cells) };
        subset.notes.push(format!(
            "Only a random {} of the file's {} cells were read.",
            format_count(selected_cells.len()),
            format_count(dataset.matrix.row_count())
        ));
        subset
    }
}

/// Extends `limit_error` with two subset sizes of at most `max_cell_count`.
fn suggest_subsets(limit_error: &Error, max_cell_count: usize) -> Error {
    let subset_sizes @ [_, max_size] =
        [max_cell_count / 4, max_cell_count].map(|size| if size > 1_000 { size / 1_000 * 1_000 } else { size.max(1) });
    let make_fix =
        |size| SuggestedFix::set_key(format!("Use a random subset of {} cells", format_count(size)), "subset", size);
    Error::Fixable {
        message: format!("{limit_error} Or use a random subset of at most {} cells.", format_count(max_size)),
        fixes: subset_sizes.into_iter().dedup().map(make_fix).collect(),
    }
}
