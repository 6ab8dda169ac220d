//! What a storage format implements. A path is relative to the root group, whose own path is empty.

use unbraid_core::{Result, bail};
use unbraid_data::Column;

pub trait Backend {
    fn is_group(&self, path: &str) -> bool;

    fn is_array(&self, path: &str) -> bool;

    /// Returns the names of the members of the group at `path`, or an empty list if the group is missing.
    fn list_children(&self, path: &str) -> Result<Vec<String>>;

    /// Reads an attribute that is a string or a list of strings.
    fn read_text_attribute(&self, path: &str, name: &str) -> Option<Vec<String>>;

    /// Reads an attribute that is a list of non-negative integers.
    fn read_integer_attribute(&self, path: &str, name: &str) -> Option<Vec<u64>>;

    fn open_array(&self, path: &str) -> Result<Box<dyn Array>>;

    /// Returns each field of the array of records at `path` as a named column.
    fn read_record_columns(&self, path: &str) -> Result<Vec<(String, Column)>> {
        bail!("{path} is an array of records, as before anndata 0.7. Save the data again with anndata.")
    }

    /// Returns the values of an array-valued field of the records at `path`, in row-major order.
    fn read_record_field(&self, _path: &str, _field_name: &str) -> Option<Vec<f64>> {
        None
    }
}

/// Every method returns values in row-major order.
pub trait Array: Sync {
    fn shape(&self) -> &[u64];

    /// Returns the shape of the parts that are decompressed as a whole, or an empty list if there are none.
    fn read_chunk_shape(&self) -> Result<Vec<u64>>;

    /// Reads the region that starts at `origin`. The caller bounds `region_shape`.
    fn read_region(&self, origin: &[u64], region_shape: &[u64]) -> Result<Vec<f32>>;

    /// Reads all values, after checking that they fit into memory.
    fn read_numbers(&self) -> Result<Vec<f64>>;

    /// As [`Self::read_numbers`], for numbers, strings or Booleans. Any other type gives [`Column::Unusable`].
    fn read_column(&self) -> Result<Column>;

    /// Fails if a chunk is absent, for a vector that seldom has a long run of zeros or empty strings. If
    /// `may_have_zeros`, absent chunks are accepted where they continue a stored run of zeros.
    fn check_chunks_present(&self, _may_have_zeros: bool) -> Result<()> {
        Ok(())
    }
}

/// Converts one-byte Booleans to the labels that pandas prints.
pub fn decode_booleans(bytes: impl IntoIterator<Item = u8>) -> Column {
    Column::Texts(bytes.into_iter().map(|byte| if byte == 0 { "False" } else { "True" }).collect())
}

/// Returns the placeholder for a column with an unsupported data type.
pub fn make_unsupported_column() -> Column {
    Column::Unusable("neither numbers nor text".into())
}
