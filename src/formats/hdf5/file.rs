//! An HDF5 file as a [`Store`].

use hdf5_pure::{AttrValue, Dataset};
use unbraid_core::Result;
use unbraid_data::Column;

use super::{
    array::{Hdf5Array, check_dataset_size},
    error::convert_hdf5_error,
    records,
    source::Hdf5Source,
};
use crate::{
    file::File,
    store::{Array, Backend, Store},
};

/// The extensions of HDF5 files whose content, and not the extension, determines the format.
pub const HDF5_EXTENSIONS: &[&str] = &["h5ad", "h5", "hdf5", "loom", "h5mu"];

pub type Hdf5File = Store<Hdf5Backend>;

pub struct Hdf5Backend(hdf5_pure::File);

impl Hdf5File {
    /// `subset_size` is the number of cells to read from a matrix that is too large to read in full.
    pub fn open(file: &File, subset_size: Option<usize>) -> Result<Self> {
        let file = hdf5_pure::File::from_source(Hdf5Source::new(file)).map_err(convert_hdf5_error)?;
        Ok(Self::new(Hdf5Backend(file), subset_size))
    }

    pub fn open_root(&self) -> hdf5_pure::Group {
        self.backend.0.root()
    }

    pub fn read_attribute(&self, path: &str, name: &str) -> Option<AttrValue> {
        self.backend.read_attribute(path, name)
    }

    pub fn open_dataset(&self, path: &str) -> Result<Dataset> {
        self.backend.open_dataset(path)
    }

    /// Opens the dataset at `path`, and checks that it is small enough to read into memory.
    pub fn open_small_dataset(&self, path: &str) -> Result<Dataset> {
        let dataset = self.open_dataset(path)?;
        check_dataset_size(&dataset)?;
        Ok(dataset)
    }
}

impl Hdf5Backend {
    fn read_attribute(&self, path: &str, name: &str) -> Option<AttrValue> {
        let attributes = self.0.group(path).and_then(|group| group.attrs()).or_else(|_| self.0.dataset(path)?.attrs());
        attributes.ok()?.remove(name)
    }

    fn open_dataset(&self, path: &str) -> Result<Dataset> {
        self.0.dataset(path).map_err(convert_hdf5_error)
    }
}

impl Backend for Hdf5Backend {
    fn is_group(&self, path: &str) -> bool {
        self.0.group(path).is_ok()
    }

    fn is_array(&self, path: &str) -> bool {
        self.0.dataset(path).is_ok()
    }

    fn list_children(&self, path: &str) -> Result<Vec<String>> {
        let Ok(group) = (if path.is_empty() { Ok(self.0.root()) } else { self.0.group(path) }) else {
            return Ok(vec![]);
        };
        let mut names = group.groups().map_err(convert_hdf5_error)?;
        names.extend(group.datasets().map_err(convert_hdf5_error)?);
        Ok(names)
    }

    fn read_text_attribute(&self, path: &str, name: &str) -> Option<Vec<String>> {
        Some(self.read_attribute(path, name)?.as_strings()?.to_vec())
    }

    fn read_integer_attribute(&self, path: &str, name: &str) -> Option<Vec<u64>> {
        self.read_attribute(path, name)?.to_u64s()
    }

    fn open_array(&self, path: &str) -> Result<Box<dyn Array>> {
        Ok(Box::new(Hdf5Array::new(self.open_dataset(path)?)?))
    }

    fn read_record_columns(&self, path: &str) -> Result<Vec<(String, Column)>> {
        records::read_columns(&self.open_dataset(path)?, path)
    }

    fn read_record_field(&self, path: &str, field_name: &str) -> Option<Vec<f64>> {
        records::read_array_field(&self.open_dataset(path).ok()?, path, field_name)
    }
}
