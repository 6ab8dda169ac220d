//! A hierarchy of groups and arrays, as in HDF5 and Zarr, and streaming reads of its matrices.

mod access;
mod backend;
mod matrix;
mod numbers;
mod splicing;
mod stream;
mod subsample;

pub use access::Store;
pub use backend::{Array, Backend, decode_booleans, make_unsupported_column};
pub use matrix::{Layout, convert_index};
pub use numbers::{NumberKind, NumberType};
pub use splicing::add_splicing_layers;
pub use subsample::Subsampler;
