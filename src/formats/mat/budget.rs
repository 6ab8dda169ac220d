//! Bounds the memory of all variables of a MAT-file, since an empty or sparse array needs few bytes in the file.

use unbraid_core::{Result, bail, limits};

/// An upper bound of the bytes that hold one variable or one element of a cell array, without its values.
const NODE_BYTE_COUNT: usize = 256;
/// The members of scalar structs that are nested more deeply are skipped.
const MAX_STRUCT_DEPTH: usize = 3;
/// It ends a cycle of references.
const MAX_DEPTH: usize = 32;
const MAX_AXIS_COUNT: usize = 64;

#[derive(Default)]
pub struct MemoryBudget {
    byte_count: u64,
}

impl MemoryBudget {
    /// Adds `item_count` items of `item_size` bytes, before they are allocated.
    pub fn reserve_items(&mut self, item_count: usize, item_size: usize) -> Result<()> {
        self.byte_count = self.byte_count.saturating_add((item_count as u64).saturating_mul(item_size as u64));
        limits::DECOMPRESSED_BYTE_LIMIT.check_size([self.byte_count])
    }

    pub fn reserve_nodes(&mut self, node_count: usize) -> Result<()> {
        self.reserve_items(node_count, NODE_BYTE_COUNT)
    }
}

/// Returns the number of elements of an array of `shape`, after checking it against the limits.
pub fn count_elements(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_AXIS_COUNT {
        bail!("An array has {} axes, and the limit is {MAX_AXIS_COUNT}.", shape.len());
    }
    limits::ARRAY_VALUE_LIMIT.check_size(shape.iter().map(|&size| size.max(1)))?;
    Ok(shape.iter().product())
}

/// The position of a value among the structs and cell arrays that contain it.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    depth: usize,
    /// Whether a cell array or a struct array contains the value.
    pub is_in_list: bool,
}

impl Nesting {
    /// Returns the position of the members of a list, or else of a scalar struct.
    pub fn enter_container(self, is_list: bool) -> Result<Self> {
        if self.depth >= MAX_DEPTH {
            bail!("Cell arrays or structs are nested more than {MAX_DEPTH} levels deep.");
        }
        Ok(Self { depth: self.depth + 1, is_in_list: self.is_in_list || is_list })
    }

    pub fn is_skipped(self) -> bool {
        !self.is_in_list && self.depth > MAX_STRUCT_DEPTH
    }
}
