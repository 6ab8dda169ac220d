//! Allocates matrices, scratch arrays and constants in buffers. Small matrices share a buffer, because a shader can bind
//! only eight.

use std::{borrow::Cow, collections::BTreeMap};

use unbraid_nn::{graph::Graph, shader::Constant};

/// The number of values in 128 MiB, the largest binding that WebGPU guarantees. A larger array has its own buffer.
const MAX_SHARED_LENGTH: usize = 32 << 20;
/// Arrays start at multiples of 128 bytes, a GPU's cache line.
const ALIGNMENT: usize = 32;

/// An array of 32-bit values in a buffer.
#[derive(Clone, Copy, PartialEq)]
pub struct Location {
    pub buffer_index: usize,
    pub offset: usize,
    pub length: usize,
}

pub struct Buffer<'a> {
    pub element_type: &'static str,
    pub length: usize,
    /// The offset and the words of each array that is uploaded. There are none in a buffer that only kernels write.
    pub contents: Vec<(usize, Cow<'a, [u32]>)>,
}

/// Arrays of different kinds never share a buffer. The offset of a scratch array then does not depend on the number of
/// rows in the data set, and so neither does the source of a training step.
enum ArrayKind {
    Computed,
    Uploaded,
    Scratch,
}

#[derive(Default)]
pub struct Layout<'a> {
    pub buffers: Vec<Buffer<'a>>,
    /// By matrix index.
    pub matrix_locations: Vec<Location>,
    /// By [`ArrayKind`]: the buffer that receives the next array.
    open_buffer_indices: [Option<usize>; 3],
    constant_locations: BTreeMap<(usize, &'static str), Location>,
}

impl<'a> Layout<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut layout = Self::default();
        for ([row_count, column_count], values) in &graph.matrices {
            let words = values.as_ref().map(|values| values.as_slice().expect("`values` is in standard layout"));
            let kind = if words.is_some() { ArrayKind::Uploaded } else { ArrayKind::Computed };
            let length = graph.model_count * row_count * column_count;
            let location = layout.add_array(kind, length, words.map(bytemuck::cast_slice));
            layout.matrix_locations.push(location);
        }
        layout
    }

    pub fn add_scratch_array(&mut self, length: usize) -> Location {
        self.add_array(ArrayKind::Scratch, length, None)
    }

    fn add_array(&mut self, kind: ArrayKind, length: usize, words: Option<&'a [u32]>) -> Location {
        let open_index = &mut self.open_buffer_indices[kind as usize];
        let has_capacity = |&index: &usize| self.buffers[index].length + ALIGNMENT + length <= MAX_SHARED_LENGTH;
        let buffer_index = open_index.filter(has_capacity).unwrap_or_else(|| {
            self.buffers.push(Buffer { element_type: "f32", length: 0, contents: vec![] });
            self.buffers.len() - 1
        });
        *open_index = Some(buffer_index);
        let buffer = &mut self.buffers[buffer_index];
        let offset = buffer.length.next_multiple_of(ALIGNMENT);
        buffer.length = offset + length;
        buffer.contents.extend(words.map(|words| (offset, words.into())));
        Location { buffer_index, offset, length }
    }

    /// Each constant has its own buffer, so that no shader's source depends on its length.
    pub fn add_constant(&mut self, Constant { name, element_type, words, owner_address }: Constant<'a>) -> Location {
        *self.constant_locations.entry((owner_address, name)).or_insert_with(|| {
            let length = words.len().max(1);
            self.buffers.push(Buffer { element_type, length, contents: vec![(0, words)] });
            Location { buffer_index: self.buffers.len() - 1, offset: 0, length }
        })
    }
}

impl Buffer<'_> {
    pub fn byte_count(&self) -> u64 {
        4 * self.length as u64
    }

    /// Returns the bytes to upload, if there are any.
    pub fn to_bytes(&self) -> Option<Cow<'_, [u8]>> {
        match self.contents.as_slice() {
            [] => None,
            [(0, words)] if words.len() == self.length => Some(bytemuck::cast_slice(words).into()),
            contents => {
                let mut bytes = vec![0; 4 * self.length];
                for (offset, words) in contents {
                    bytes[4 * offset..][..4 * words.len()].copy_from_slice(bytemuck::cast_slice(words));
                }
                Some(bytes.into())
            }
        }
    }
}
