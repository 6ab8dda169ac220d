//! Reads the links and the attribute messages of an existing group, in every form of link storage.

use std::ops::Range;

use unbraid_core::Result;

use super::{
    dense_links::list_link_addresses,
    group::{Group, Link, UNDEFINED_ADDRESS, message_type},
    reader::{FieldReader, make_unsupported_error},
    superblock::BaseFile,
};
use crate::error::make_corruption_error;

const SOFT_LINK_TYPE: u8 = 1;
/// The message flag that marks a reference to a message that is stored elsewhere.
const SHARED_FLAG: u64 = 0x02;

pub struct Message {
    pub type_id: u8,
    pub address: u64,
    pub byte_count: u64,
    /// In a header of version 2, the addresses that the checksum of the message's block covers.
    pub block: Range<u64>,
}

/// Returns the link to the object at `path`.
pub fn find_link(file: &BaseFile, path: &str) -> Result<Link> {
    path.split('/').try_fold(Link::Hard(file.read_root_address()?), |parent, name| {
        let link = read_group(file, Some(&parent))?.links.swap_remove(name);
        link.ok_or_else(|| make_corruption_error(format!("{path} is missing")))
    })
}

/// Reads the target of `link`, or the root group for `None`. Attributes outside its object header are omitted.
pub fn read_group(file: &BaseFile, link: Option<&Link>) -> Result<Group> {
    let header_address = match link {
        None => file.read_root_address()?,
        Some(&Link::Hard(address)) => address,
        Some(Link::Symbolic { .. }) => return Err(make_unsupported_error("a symbolic link in place of a group")),
    };
    let (mut reader, mut group) = (file.open_reader(), Group::default());
    let mut links = Vec::new();
    for Message { type_id, address, byte_count, .. } in list_messages(&mut reader, header_address)? {
        reader.address = address;
        match type_id {
            message_type::SYMBOL_TABLE => links.extend(read_symbol_table(&mut reader)?),
            message_type::LINK => links.push(read_link(&mut reader, address)?),
            message_type::LINK_INFO => links.extend(read_dense_links(&mut reader)?),
            message_type::ATTRIBUTE => {
                let message = reader.read_bytes(byte_count)?;
                let name = reader.read_c_string(address + if message.first() == Some(&3) { 9 } else { 8 })?;
                group.attributes.insert(String::from_utf8_lossy(&name).into(), message);
            }
            _ => {}
        }
    }
    for (name, link) in links {
        group.links.insert(String::from_utf8(name).map_err(make_corruption_error)?, link);
    }
    Ok(group)
}

/// Returns the unshared messages of the object header at `header_address` (IV.A.1), with its continuation blocks.
pub fn list_messages(reader: &mut FieldReader, header_address: u64) -> Result<Vec<Message>> {
    reader.address = header_address;
    let is_version_1 = reader.read_integer(1)? == 1;
    let (first_block_size, type_size, padding_size) = if is_version_1 {
        reader.skip_bytes(7);
        let block_size = reader.read_integer(4)?;
        reader.skip_bytes(4);
        (block_size, 2, 3)
    } else {
        reader.open_structure(header_address, "OHDR\x02")?;
        let flags = reader.read_integer(1)?;
        // Bit 5 adds four timestamps, bit 4 two attribute thresholds, and bit 2 each message's creation order.
        reader.skip_bytes(16 * (flags >> 5 & 1) + 4 * (flags >> 4 & 1));
        (reader.read_integer(1 << (flags & 3))?, 1, 2 * (flags >> 2 & 1))
    };
    let (mut blocks, mut messages) = (vec![(header_address, reader.address, first_block_size)], Vec::new());
    while let Some((signature_address, block_address, block_size)) = blocks.pop() {
        reader.address = block_address;
        while reader.address - block_address + type_size + 3 + padding_size <= block_size {
            let type_id = reader.read_integer(type_size)? as u8;
            let (byte_count, flags) = (reader.read_integer(2)?, reader.read_integer(1)?);
            reader.skip_bytes(padding_size);
            let address = reader.address;
            if type_id == message_type::CONTINUATION {
                // In version 2, a block has a signature before its messages and a checksum after them.
                let margin = if is_version_1 { 0 } else { 4 };
                let (next_address, next_size) = (reader.read_integer(8)?, reader.read_integer(8)?);
                blocks.push((next_address, next_address.saturating_add(margin), next_size.saturating_sub(2 * margin)));
            } else if flags & SHARED_FLAG == 0 {
                let block = signature_address..block_address.saturating_add(block_size);
                messages.push(Message { type_id, address, byte_count, block });
            }
            reader.address = address + byte_count;
        }
    }
    Ok(messages)
}

/// Reads the name and the link of the link message at `address` (IV.A.2.g).
fn read_link(reader: &mut FieldReader, address: u64) -> Result<(Vec<u8>, Link)> {
    reader.open_structure(address, "\x01")?;
    let flags = reader.read_integer(1)?;
    // Bit 3 adds the link type, bit 2 the creation order, and bit 4 the character set.
    let link_type = reader.read_integer(flags >> 3 & 1)? as u8;
    reader.skip_bytes(8 * (flags >> 2 & 1) + (flags >> 4 & 1));
    let name_size = reader.read_integer(1 << (flags & 3))?;
    let name = reader.read_bytes(name_size)?;
    if link_type == 0 {
        return Ok((name, Link::Hard(reader.read_integer(8)?)));
    }
    let target_size = reader.read_integer(2)?;
    Ok((name, Link::Symbolic { link_type, target: reader.read_bytes(target_size)? }))
}

/// Reads the links that a link info message refers to (IV.A.2.c).
fn read_dense_links(reader: &mut FieldReader) -> Result<Vec<(Vec<u8>, Link)>> {
    reader.skip_bytes(1);
    let flags = reader.read_integer(1)?;
    reader.skip_bytes(8 * (flags & 1));
    let (heap_address, tree_address) = (reader.read_integer(8)?, reader.read_integer(8)?);
    if heap_address == UNDEFINED_ADDRESS {
        return Ok(vec![]);
    }
    list_link_addresses(reader, heap_address, tree_address)?
        .into_iter()
        .map(|address| read_link(reader, address))
        .collect()
}

/// Reads the links that a symbol table message refers to: a version 1 B-tree (III.A.1) of symbol table nodes (III.B),
/// with the names in a local heap (III.D).
fn read_symbol_table(reader: &mut FieldReader) -> Result<Vec<(Vec<u8>, Link)>> {
    let (tree_address, heap_address) = (reader.read_integer(8)?, reader.read_integer(8)?);
    reader.open_structure(heap_address, "HEAP")?;
    reader.skip_bytes(20);
    let names_address = reader.read_integer(8)?;
    let (mut tree_nodes, mut symbol_nodes, mut links) = (vec![tree_address], Vec::new(), Vec::new());
    while let Some(node_address) = tree_nodes.pop() {
        reader.open_structure(node_address, "TREE\0")?;
        let (level, child_count) = (reader.read_integer(1)?, reader.read_integer(2)?);
        reader.skip_bytes(16);
        for _ in 0..child_count {
            reader.skip_bytes(8);
            if level == 0 { &mut symbol_nodes } else { &mut tree_nodes }.push(reader.read_integer(8)?);
        }
    }
    for node_address in symbol_nodes {
        reader.open_structure(node_address, "SNOD\x01\0")?;
        for entry_index in 0..reader.read_integer(2)? {
            reader.address = node_address + 8 + 40 * entry_index;
            let (name_offset, header_address) = (reader.read_integer(8)?, reader.read_integer(8)?);
            let (cache_type, target_offset) = (reader.read_integer(8)?, reader.read_integer(4)?);
            let mut read_string = |offset| reader.read_c_string(names_address.saturating_add(offset));
            let link = match cache_type {
                2 => Link::Symbolic { link_type: SOFT_LINK_TYPE, target: read_string(target_offset)? },
                _ => Link::Hard(header_address),
            };
            links.push((read_string(name_offset)?, link));
        }
    }
    Ok(links)
}
