//! Reads the groups, attributes and one-dimensional arrays of a store by path.

use itertools::Itertools;
use unbraid_core::{Result, bail};
use unbraid_data::Column;

use super::{backend::Backend, subsample::Subsampler};

/// A reference to a store with any backend coerces to `&Store`.
pub struct Store<B: ?Sized = dyn Backend> {
    pub subsampler: Subsampler,
    pub backend: B,
}

impl<B: Backend> Store<B> {
    /// `subset_size` is the number of cells to read from a matrix that is too large to read in full.
    pub fn new(backend: B, subset_size: Option<usize>) -> Self {
        Self { subsampler: Subsampler::new(subset_size), backend }
    }
}

impl<B: Backend + ?Sized> Store<B> {
    pub fn is_group(&self, path: &str) -> bool {
        self.backend.is_group(path)
    }

    pub fn has_object(&self, path: &str) -> bool {
        self.is_group(path) || self.backend.is_array(path)
    }

    /// Returns the sorted names of the members of the group at `path`, or an empty list if the group is missing.
    pub fn list_children(&self, path: &str) -> Result<Vec<String>> {
        Ok(self.backend.list_children(path)?.into_iter().sorted().collect())
    }

    pub fn read_string_attribute(&self, path: &str, name: &str) -> Option<String> {
        self.backend.read_text_attribute(path, name)?.into_iter().exactly_one().ok()
    }

    pub fn read_shape(&self, path: &str) -> Result<Vec<u64>> {
        Ok(self.backend.open_array(path)?.shape().to_vec())
    }

    pub fn read_numbers(&self, path: &str) -> Result<Vec<f64>> {
        self.backend.open_array(path)?.read_numbers()
    }

    pub fn read_strings(&self, path: &str) -> Result<Vec<String>> {
        match self.read_column(path)? {
            Column::Unusable(reason) => bail!("{path} cannot be read as a list of names ({reason})."),
            column => Ok(column.to_strings()),
        }
    }

    /// Returns [`Column::Unusable`] unless `path` is a one-dimensional array of numbers, strings or Booleans.
    pub fn read_column(&self, path: &str) -> Result<Column> {
        match self.backend.is_array(path).then(|| self.backend.open_array(path)).transpose()? {
            Some(array) if array.shape().len() == 1 => array.read_column(),
            _ => Ok(Column::Unusable("not one value a row".into())),
        }
    }

    /// Returns each member of the group at `group_path` as a named column.
    pub fn read_columns(&self, group_path: &str) -> Result<Vec<(String, Column)>> {
        let read_member = |name| self.read_column(&format!("{group_path}/{name}")).map(|column| (name, column));
        self.list_children(group_path)?.into_iter().map(read_member).collect()
    }
}
