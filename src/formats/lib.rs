//! File readers and writers. Every reader produces a [`Dataset`].
//!
//! To add a format, write a module that defines a [`FormatSpec`], and list it in a group in `groups.rs`.

mod arrays;
mod assemble;
mod bin_range;
mod budget;
mod byte_source;
mod containers;
mod context;
mod error;
mod file;
mod gene_names;
mod groups;
mod gzip;
pub mod h5ad;
mod hdf5;
mod input;
mod join;
mod kilosort;
mod load;
mod loom;
mod mat;
mod matrix_market;
mod numpy;
mod nwb;
mod rds;
mod samples;
mod signature;
mod spec;
mod spikes;
mod store;
mod table;
pub mod tensors;
mod tenx;
mod words;
mod zarr;

pub use containers::{append_inferred_extension, is_hidden_name, unpack_files};
pub use error::make_corruption_error;
pub use file::{ByteSource, File};
pub use load::DatasetReader;
#[cfg(not(target_family = "wasm"))]
pub use load::read_dataset;
pub use signature::is_saved_run;
