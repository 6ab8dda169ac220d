//! Lists the nodes of a version 2 B-tree (III.A.2).

use std::ops::Range;

use unbraid_core::Result;

use super::{group::UNDEFINED_ADDRESS, reader::FieldReader};

/// The size of a node's signature, version, type and checksum.
const NODE_OVERHEAD: u64 = 10;

pub struct TreeNode {
    /// The addresses of the node without its checksum.
    pub block: Range<u64>,
    pub records_address: u64,
    pub record_count: u64,
}

/// Returns the size of a record, and the nodes. Fails unless the tree at `tree_address` has the type `tree_type`.
pub fn list_tree_nodes(reader: &mut FieldReader, tree_address: u64, tree_type: u8) -> Result<(u64, Vec<TreeNode>)> {
    let format_prefix = |signature: &str| format!("{signature}\0{}", char::from(tree_type));
    reader.open_structure(tree_address, &format_prefix("BTHD"))?;
    let node_capacity = reader.read_integer(4)?.saturating_sub(NODE_OVERHEAD);
    let (record_size, tree_depth) = (reader.read_integer(2)?.max(1), reader.read_integer(2)? as usize);
    reader.skip_bytes(2);
    let mut pending_nodes = vec![(reader.read_integer(8)?, reader.read_integer(2)?, tree_depth)];
    pending_nodes.retain(|&(address, ..)| address != UNDEFINED_ADDRESS);

    // A child pointer is an address, the child's record count, and the record count of its subtree unless it is a
    // leaf. Each count has the fewest bytes that hold its maximum.
    let compute_field_size = |value: u64| u64::from(value.max(1).ilog2() / 8 + 1);
    let mut max_subtree_count = node_capacity / record_size;
    let (record_count_size, mut subtree_count_sizes) = (compute_field_size(max_subtree_count), vec![0]);
    for child_depth in 0..tree_depth {
        let pointer_size = 8 + record_count_size + subtree_count_sizes[child_depth];
        let max_count = node_capacity.saturating_sub(pointer_size) / (record_size + pointer_size);
        max_subtree_count = max_subtree_count.saturating_mul(max_count + 1).saturating_add(max_count);
        subtree_count_sizes.push(compute_field_size(max_subtree_count));
    }

    let mut nodes = Vec::new();
    while let Some((node_address, record_count, depth)) = pending_nodes.pop() {
        reader.open_structure(node_address, &format_prefix(if depth == 0 { "BTLF" } else { "BTIN" }))?;
        let records_address = reader.address;
        for _ in 0..record_count {
            reader.read_bytes(record_size)?;
        }
        for _ in (0..=record_count).filter(|_| depth > 0) {
            pending_nodes.push((reader.read_integer(8)?, reader.read_integer(record_count_size)?, depth - 1));
            reader.skip_bytes(subtree_count_sizes[depth - 1]);
        }
        nodes.push(TreeNode { block: node_address..reader.address, records_address, record_count });
    }
    Ok((record_size, nodes))
}
