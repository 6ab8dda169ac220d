//! Base matrices, numeric data frames, and the general matrices of the Matrix package.

use unbraid_core::{
    Result, bail,
    limits::{DENSE_VALUE_LIMIT, ROW_LIMIT},
    text::format_count,
};

use super::{
    numbers::{NumberType, Numbers},
    tree::Object,
};
use crate::error::make_corruption_error;

pub struct Matrix<'a> {
    /// The row and column counts in R.
    pub shape: [usize; 2],
    pub storage: Storage<'a>,
}

/// `values` is `None` in a pattern matrix, whose entries are 1.
pub enum Storage<'a> {
    Dense(&'a Numbers),
    Columns(Vec<&'a Numbers>),
    Compressed { is_row_major: bool, offsets: &'a Numbers, indices: &'a Numbers, values: Option<&'a Numbers> },
    Triplets { rows: &'a Numbers, columns: &'a Numbers, values: Option<&'a Numbers> },
}

impl<'a> Matrix<'a> {
    /// Returns `None` unless `object` is a matrix of a supported class.
    pub fn from_object(object: Object<'a>) -> Option<Self> {
        // The seed of a DelayedMatrix is a plain matrix if the values are in memory and no operation is pending.
        let object = if object.has_class("DelayedMatrix") { object.get_attribute("seed") } else { object };
        let get_slot = |name| object.get_attribute(name).as_numbers();
        let storage = match object.get_class().as_bytes() {
            [value_type @ (b'd' | b'i' | b'l' | b'n'), b'g', layout, b'M', b'a', b't', b'r', b'i', b'x'] => {
                let values = if *value_type == b'n' { None } else { Some(get_slot("x")?) };
                match layout {
                    b'e' => Storage::Dense(get_slot("x")?),
                    b'T' => Storage::Triplets { rows: get_slot("i")?, columns: get_slot("j")?, values },
                    _ => {
                        let is_row_major = *layout == b'R';
                        let indices = get_slot(if is_row_major { "j" } else { "i" })?;
                        Storage::Compressed { is_row_major, offsets: get_slot("p")?, indices, values }
                    }
                }
            }
            _ => Storage::Dense(object.as_numbers().filter(|_| is_plain_number(object))?),
        };
        Some(Self { shape: object.get_shape()?, storage })
    }

    /// As [`Self::from_object`], also for a data frame of numbers, and with an error that calls the matrix `name`.
    pub fn from_layer(object: Object<'a>, name: &str) -> Result<Self> {
        let columns: Option<Vec<_>> = object.iter_elements().map(get_plain_numbers).collect();
        let columns = columns.filter(|_| object.has_class("data.frame"));
        let Some(matrix) = columns.map(Self::from_columns).or_else(|| Self::from_object(object)) else {
            bail!(
                "The matrix {name} has the class {}, expected a dgCMatrix or a base matrix. The values of a BPCells or \
                 DelayedArray matrix may be in other files. Convert it with as(matrix, \"dgCMatrix\") and save the \
                 object again, or select another (matrix).",
                object.get_class()
            );
        };
        Ok(matrix)
    }

    pub fn from_columns(columns: Vec<&'a Numbers>) -> Self {
        let row_count = columns.first().map_or(0, |column| usize::try_from(column.length).unwrap_or(usize::MAX));
        Self { shape: [row_count, columns.len()], storage: Storage::Columns(columns) }
    }

    pub fn is_row_major(&self) -> bool {
        matches!(self.storage, Storage::Compressed { is_row_major: true, .. })
    }

    /// Returns the sizes of the outer and the inner axis of the storage.
    pub fn get_stored_shape(&self) -> [usize; 2] {
        let [row_count, column_count] = self.shape;
        if self.is_row_major() { [row_count, column_count] } else { [column_count, row_count] }
    }

    /// Returns an upper bound.
    pub fn count_nonzero_values(&self) -> u64 {
        match &self.storage {
            Storage::Dense(values) => values.nonzero_count,
            Storage::Columns(columns) => columns.iter().map(|column| column.nonzero_count).fold(0, u64::saturating_add),
            Storage::Compressed { indices, .. } | Storage::Triplets { rows: indices, .. } => indices.length,
        }
    }

    pub fn has_counts(&self) -> bool {
        match self.storage {
            Storage::Dense(values) => values.has_counts,
            Storage::Compressed { values, .. } | Storage::Triplets { values, .. } => {
                values.is_some_and(|values| values.has_counts)
            }
            Storage::Columns(_) => false,
        }
    }

    /// Checks the lengths of the vectors against the shape, and the shape against the limits.
    pub fn validate_shape(&self) -> Result<()> {
        self.shape.iter().try_for_each(|&size| ROW_LIMIT.check_size([size]))?;
        let [outer_size, inner_size] = self.get_stored_shape().map(|size| size as u64);
        let has_length = |values: Option<&Numbers>, length| values.is_none_or(|values| values.length == length);
        let is_valid = match &self.storage {
            Storage::Dense(values) => values.length == outer_size * inner_size,
            Storage::Columns(columns) => columns.iter().all(|column| column.length == inner_size),
            Storage::Compressed { offsets, indices, values, .. } => {
                offsets.length == outer_size + 1 && has_length(*values, indices.length)
            }
            Storage::Triplets { rows, columns, values } => {
                rows.length == columns.length && has_length(*values, rows.length)
            }
        };
        if !is_valid {
            let shape_text = self.shape.map(format_count).join(" × ");
            return Err(make_corruption_error(format!("the values do not match a matrix of {shape_text}")));
        }
        let is_dense = matches!(self.storage, Storage::Dense(_) | Storage::Columns(_));
        if is_dense { DENSE_VALUE_LIMIT.check_size(self.shape) } else { Ok(()) }
    }
}

/// Returns the values of a column that may be a part of a matrix.
pub fn get_plain_numbers(column: Object<'_>) -> Option<&Numbers> {
    column.as_numbers().filter(|numbers| numbers.number_type != NumberType::Logical && is_plain_number(column))
}

/// Excludes the classes that store something else in a numeric vector.
fn is_plain_number(object: Object) -> bool {
    !["factor", "integer64", "Date", "POSIXct"].iter().any(|class| object.has_class(class))
}
