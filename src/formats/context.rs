//! The inputs of a reader.

use std::{
    any::Any,
    cell::{OnceCell, RefCell},
};

use unbraid_api::{config::LoadConfig, import::TablePreview};
use unbraid_core::Result;
use unbraid_data::Dataset;

use crate::{file::File, hdf5::Hdf5File};

pub struct ReadContext<'a> {
    /// The file that contains the matrix. It names the dataset and its errors.
    pub file: &'a File,
    /// The delimited text files. Those that the reader does not remove are joined to the dataset as labels.
    pub table_files: Vec<&'a File>,
    /// The other files of a format that is a directory or a set of files, such as Zarr.
    pub member_files: &'a [File],
    pub config: &'a LoadConfig,
    /// A reader of tables appends one for each, also if it then fails, so that the user can correct the roles.
    pub previews: &'a RefCell<Vec<TablePreview>>,
    pub subset_size: Option<usize>,
    /// Shared by all formats that inspect the file, so that it is decompressed once. The type is erased, because the
    /// destructor of an [`Hdf5File`] would add HDF5 code to the download of every other format.
    hdf5_cache: OnceCell<Box<dyn Any>>,
}

impl<'a> ReadContext<'a> {
    pub fn new(
        file: &'a File,
        table_files: Vec<&'a File>,
        member_files: &'a [File],
        config: &'a LoadConfig,
        subset_size: Option<usize>,
        previews: &'a RefCell<Vec<TablePreview>>,
    ) -> Self {
        Self { file, table_files, member_files, config, previews, subset_size, hdf5_cache: OnceCell::new() }
    }

    pub fn open_hdf5(&self) -> Result<&Hdf5File> {
        if let Some(hdf5) = self.hdf5_cache.get().and_then(|hdf5| hdf5.downcast_ref()) {
            return Ok(hdf5);
        }
        let hdf5 = Hdf5File::open(&self.file.open_seekable()?, self.subset_size)?;
        Ok(self.hdf5_cache.get_or_init(|| Box::new(hdf5)).downcast_ref().expect("the cache holds only an Hdf5File"))
    }

    /// Calls `read` on the file as HDF5, and removes the cells that subsampling skipped.
    pub fn read_hdf5(&self, read: fn(&Hdf5File, &LoadConfig) -> Result<Dataset>) -> Result<Dataset> {
        let hdf5 = self.open_hdf5()?;
        Ok(hdf5.subsampler.remove_skipped_cells(read(hdf5, self.config)?))
    }
}
