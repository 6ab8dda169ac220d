//! The code that the HDF5-based formats share.

pub mod append;
mod array;
mod error;
mod file;
mod layout_patches;
pub mod records;
mod source;

pub use error::convert_hdf5_error;
pub use file::{HDF5_EXTENSIONS, Hdf5File};
