//! Locates the link messages of a group with dense storage: a fractal heap (III.G) indexed by a version 2 B-tree (III.A.2).

use unbraid_core::Result;

use super::{
    reader::{FieldReader, make_unsupported_error},
    tree::list_tree_nodes,
};

/// A record of this type of B-tree is the 4-byte hash of a name, followed by a heap ID.
const LINK_NAME_TREE_TYPE: u8 = 5;

/// Returns the address of each link message.
pub fn list_link_addresses(reader: &mut FieldReader, heap_address: u64, tree_address: u64) -> Result<Vec<u64>> {
    reader.open_structure(heap_address, "FRHP")?;
    reader.skip_bytes(106);
    let (table_width, first_block_size) = (reader.read_integer(2)?, reader.read_integer(8)?);
    let (max_block_size, offset_size) = (reader.read_integer(8)?, reader.read_integer(2)?.div_ceil(8));
    reader.skip_bytes(2);
    let (root_address, row_count) = (reader.read_integer(8)?, reader.read_integer(2)?);

    // The address and the size of each direct block, in the order of heap offsets.
    let mut blocks = Vec::new();
    if row_count == 0 {
        blocks.push((root_address, first_block_size));
    } else {
        reader.open_structure(root_address, "FHIB")?;
        reader.skip_bytes(9 + offset_size);
        let block_sizes = (0..row_count as u32).map_while(|row| first_block_size.checked_shl(row.saturating_sub(1)));
        for block_size in block_sizes.take_while(|&size| size <= max_block_size) {
            for _ in 0..table_width {
                blocks.push((reader.read_integer(8)?, block_size));
            }
        }
    }
    let (record_size, nodes) = list_tree_nodes(reader, tree_address, LINK_NAME_TREE_TYPE)?;
    let record_addresses = nodes
        .iter()
        .flat_map(|node| (0..node.record_count).map(move |index| node.records_address + index * record_size));
    let resolve_record = |record_address: u64| {
        reader.address = record_address + 4;
        let (is_managed_object, mut offset) = (reader.read_integer(1)? == 0, reader.read_integer(offset_size)?);
        for &(block_address, block_size) in blocks.iter().filter(|_| is_managed_object) {
            if offset < block_size {
                return Ok(block_address.saturating_add(offset));
            }
            offset -= block_size;
        }
        Err(make_unsupported_error("links outside the root block of a fractal heap"))
    };
    record_addresses.map(resolve_record).collect()
}
