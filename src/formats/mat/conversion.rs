//! Converts MATLAB's classes to variables, for every version of the format.

use itertools::{Itertools, izip};
use unbraid_core::{Result, limits};

use super::budget::{MemoryBudget, count_elements};
use crate::{arrays::Variable, error::make_corruption_error};

/// Stands for a sparse matrix that is not an element of a list.
pub const SPARSE_PLACEHOLDER: Variable = Variable::Unsupported("sparse; save full(…) of it");

/// Returns the rows of a column-major character array of UTF-16 `code_units`, without trailing whitespace.
pub fn decode_char_array(code_units: &[u16], shape: &[usize], budget: &mut MemoryBudget) -> Result<Variable> {
    let row_count = shape.first().copied().unwrap_or(1).clamp(1, code_units.len().max(1));
    budget.reserve_items(row_count, 2 * size_of::<String>())?;
    budget.reserve_items(code_units.len(), size_of::<u16>())?;
    let decode_row = |row| {
        let row_units = code_units[row..].iter().copied().step_by(row_count).collect_vec();
        String::from_utf16_lossy(&row_units).trim_end().to_string()
    };
    Ok(Variable::Strings((0..row_count).map(decode_row).collect()))
}

/// Reserves the memory of a numeric variable of `shape`, and returns its number of values.
pub fn reserve_numbers(shape: &[usize], budget: &mut MemoryBudget) -> Result<usize> {
    let value_count = count_elements(shape)?;
    let value_size = if Variable::is_vector_shape(shape) { size_of::<f64>() } else { size_of::<f32>() };
    budget.reserve_items(value_count, value_size)?;
    Ok(value_count)
}

/// A matrix in compressed sparse column format.
pub struct SparseMatrix {
    pub row_count: usize,
    pub column_offsets: Vec<usize>,
    pub row_indices: Vec<usize>,
    pub values: Vec<f32>,
}

impl SparseMatrix {
    pub fn to_dense(&self, budget: &mut MemoryBudget) -> Result<Variable> {
        let shape = [self.row_count, self.column_offsets.len().saturating_sub(1)];
        // The matrix is one trial, so each of its values is a feature.
        limits::FEATURE_LIMIT.check_size(shape)?;
        let mut dense_values = vec![0.0; reserve_numbers(&shape, budget)?];
        let make_error = || make_corruption_error("a sparse matrix has an invalid index");
        for (column, &[start, end]) in self.column_offsets.array_windows().enumerate() {
            let (rows, values) =
                self.row_indices.get(start..end).zip(self.values.get(start..end)).ok_or_else(make_error)?;
            let column_values = &mut dense_values[column * self.row_count..][..self.row_count];
            for (&row, &value) in izip!(rows, values) {
                *column_values.get_mut(row).ok_or_else(make_error)? = value;
            }
        }
        Variable::from_column_major(&shape, dense_values)
    }
}
