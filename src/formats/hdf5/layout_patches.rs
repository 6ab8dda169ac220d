//! Presents the data layout messages of version 5, which HDF5 2.0 writes and `hdf5_pure` rejects, as version 4.
//!
//! The two versions have the same fields. They differ in the chunk index, where the size of a filtered chunk takes
//! 8 bytes in version 5, and a width that depends on the uncompressed size in version 4. `hdf5_pure` reads that width
//! from the header of a fixed or extensible array, but computes it for a B-tree, so only B-tree records are rewritten.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use unbraid_core::Result;

use super::append::{BaseFile, FieldReader, append_checksum, list_messages, list_tree_nodes, message_type};
use crate::error::make_corruption_error;

const CHUNKED_CLASS: u64 = 2;
const TREE_INDEX_TYPE: u64 = 5;
const FILTERED_CHUNK_TREE_TYPE: u8 = 11;
/// The size of a B-tree's header without its checksum.
const TREE_HEADER_SIZE: u64 = 34;
const RECORD_SIZE_OFFSET: usize = 10;
/// The size of a node's signature, version and type.
const NODE_PREFIX_SIZE: usize = 6;
/// In a record, the end of the chunk's address and of its size in version 5.
const CHUNK_ADDRESS_END: usize = 8;
const CHUNK_SIZE_END: usize = 16;

pub struct LayoutPatches {
    file: BaseFile,
    /// The offsets of the object headers and B-trees that were examined.
    visited_header_offsets: HashSet<u64>,
    /// The bytes that replace the start of the structure at each offset of the file.
    patches: HashMap<u64, Vec<u8>>,
}

impl LayoutPatches {
    pub fn new(file: BaseFile) -> Self {
        Self { file, visited_header_offsets: HashSet::new(), patches: HashMap::new() }
    }

    /// Patches `bytes`, which a read of metadata at `offset` returned.
    pub fn patch_metadata(&mut self, offset: u64, bytes: &mut [u8]) {
        if bytes.starts_with(b"OHDR") && self.visited_header_offsets.insert(offset) {
            // An invalid structure stays as it is, and `hdf5_pure` reports it if it is needed.
            self.patch_header(offset.saturating_sub(self.file.base_offset)).ok();
        }
        if let Some(patch) = self.patches.get(&offset) {
            let byte_count = patch.len().min(bytes.len());
            bytes[..byte_count].copy_from_slice(&patch[..byte_count]);
        }
    }

    fn patch_header(&mut self, header_address: u64) -> Result<()> {
        let mut reader = self.file.open_reader();
        let messages = list_messages(&mut reader, header_address)?;
        let Some(message) = messages.iter().find(|message| message.type_id == message_type::LAYOUT) else {
            return Ok(());
        };
        reader.address = message.address;
        if !message.block.contains(&message.address) || reader.read_integer(1)? != 5 {
            return Ok(());
        }
        let mut block = read_checked_block(&mut reader, message.block.clone())?;
        block[(message.address - message.block.start) as usize] = 4;
        self.add_patch(message.block.start, block);
        reader.address = message.address + 1;
        match read_tree_index(&mut reader)? {
            Some((tree_address, chunk_byte_count)) => self.patch_tree(tree_address, chunk_byte_count),
            None => Ok(()),
        }
    }

    /// Narrows the size field of each record. It fails without a change if the chunks are not filtered.
    fn patch_tree(&mut self, tree_address: u64, chunk_byte_count: u64) -> Result<()> {
        if !self.visited_header_offsets.insert(tree_address.saturating_add(self.file.base_offset)) {
            return Ok(());
        }
        let (record_size, nodes) =
            list_tree_nodes(&mut self.file.open_reader(), tree_address, FILTERED_CHUNK_TREE_TYPE)?;
        let (record_size, mut reader) = (record_size as usize, self.file.open_reader());
        if record_size < CHUNK_SIZE_END {
            return Err(make_corruption_error("the records of a chunk index are too short"));
        }
        let size_end = CHUNK_ADDRESS_END + (chunk_byte_count.max(1).ilog2() as usize / 8 + 2).min(8);
        for node in nodes {
            let bytes = read_checked_block(&mut reader, node.block.clone())?;
            let (prefix, content) = bytes.split_at(NODE_PREFIX_SIZE);
            let (records, child_pointers) = content.split_at(node.record_count as usize * record_size);
            let mut patch = prefix.to_vec();
            for record in records.chunks_exact(record_size) {
                patch.extend_from_slice(&record[..size_end]);
                patch.extend_from_slice(&record[CHUNK_SIZE_END..]);
            }
            patch.extend_from_slice(child_pointers);
            self.add_patch(node.block.start, patch);
        }
        let mut header = read_checked_block(&mut reader, tree_address..tree_address + TREE_HEADER_SIZE)?;
        let narrow_record_size = (record_size - CHUNK_SIZE_END + size_end) as u16;
        header[RECORD_SIZE_OFFSET..][..2].copy_from_slice(&narrow_record_size.to_le_bytes());
        self.add_patch(tree_address, header);
        Ok(())
    }

    fn add_patch(&mut self, address: u64, bytes: Vec<u8>) {
        self.patches.insert(self.file.base_offset + address, append_checksum(bytes));
    }
}

/// Reads the bytes at `addresses`, and verifies the checksum that follows them, since a patch gets a new one.
fn read_checked_block(reader: &mut FieldReader, addresses: Range<u64>) -> Result<Vec<u8>> {
    reader.address = addresses.start;
    let mut bytes = append_checksum(reader.read_bytes(addresses.end - addresses.start)?);
    if bytes.split_off(bytes.len() - 4) != reader.read_bytes(4)? {
        return Err(make_corruption_error("the checksum of its metadata does not match"));
    }
    Ok(bytes)
}

/// Reads a layout message (IV.A.2.i) after its version. If a B-tree indexes the chunks, returns its address and the
/// uncompressed size of a chunk.
fn read_tree_index(reader: &mut FieldReader) -> Result<Option<(u64, u64)>> {
    if reader.read_integer(1)? != CHUNKED_CLASS {
        return Ok(None);
    }
    reader.skip_bytes(1);
    // The last dimension is the size of an element.
    let (dimension_count, field_size) = (reader.read_integer(1)?, reader.read_integer(1)?);
    let mut chunk_byte_count = 1_u64;
    for _ in 0..dimension_count {
        chunk_byte_count = chunk_byte_count.saturating_mul(reader.read_integer(field_size)?);
    }
    if reader.read_integer(1)? != TREE_INDEX_TYPE {
        return Ok(None);
    }
    reader.skip_bytes(6);
    Ok(Some((reader.read_integer(8)?, chunk_byte_count)))
}
