//! Adds objects to an HDF5 file without decoding or moving any that it already contains.
//!
//! New objects are appended to the bytes of the file. A modified group is appended again, with links to its existing
//! members, and the superblock is pointed at the new root group. `hdf5_pure` cannot do this: it edits files only by
//! path, and its builder writes neither Boolean attributes nor records with variable-length strings.
//!
//! Section numbers refer to the HDF5 File Format Specification, version 3.0.

mod checksum;
mod datatype;
mod dense_links;
mod global_heap;
mod group;
mod group_reader;
mod reader;
mod segments;
mod superblock;
mod tree;
mod writer;

pub use datatype::Datatype;
pub use group::{Group, Link};
pub use group_reader::{find_link, read_group};
pub use superblock::BaseFile;
pub use writer::{AttributeValue, Hdf5Writer};

pub(super) use self::{
    checksum::append_checksum, group::message_type, group_reader::list_messages, reader::FieldReader,
    tree::list_tree_nodes,
};
