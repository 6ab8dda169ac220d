//! Stores variable-length strings in global heap collections (III.E).

/// A collection of this size holds at most 1,023 objects, so their indices fit in 16 bits.
const MIN_COLLECTION_SIZE: usize = 16_384;
/// The size of the header of a collection, and of an object.
const HEADER_SIZE: usize = 16;

/// The collection that is being filled. The offsets are indices into the output buffer.
#[derive(Default)]
pub struct GlobalHeap {
    start_offset: usize,
    free_offset: usize,
    end_offset: usize,
    object_count: u16,
}

impl GlobalHeap {
    /// Stores `text` in `buffer`, whose first byte has `buffer_address`, and returns the element that refers to it.
    pub fn add_string(&mut self, buffer: &mut Vec<u8>, buffer_address: u64, text: &str) -> Vec<u8> {
        // HDF5 strings end at the first null character.
        let text = text.replace('\0', "\u{fffd}");
        let object_size = HEADER_SIZE + text.len().next_multiple_of(8);
        // The free space is itself an object with a header.
        if self.free_offset + object_size + HEADER_SIZE > self.end_offset {
            let (start_offset, size) = (buffer.len(), MIN_COLLECTION_SIZE.max(object_size + 2 * HEADER_SIZE));
            buffer.extend([*b"GCOL\x01\0\0\0", (size as u64).to_le_bytes()].as_flattened());
            *self = Self { start_offset, free_offset: buffer.len(), end_offset: start_offset + size, object_count: 0 };
            buffer.resize(self.end_offset, 0);
        }
        self.object_count += 1;
        write_object_header(&mut buffer[self.free_offset..], self.object_count, text.len());
        buffer[self.free_offset + HEADER_SIZE..][..text.len()].copy_from_slice(text.as_bytes());
        self.free_offset += object_size;
        write_object_header(&mut buffer[self.free_offset..], 0, self.end_offset - self.free_offset);

        let collection_address = buffer_address + self.start_offset as u64;
        let [length, index] = [text.len() as u32, self.object_count.into()].map(u32::to_le_bytes);
        [&length[..], &collection_address.to_le_bytes(), &index].concat()
    }
}

fn write_object_header(destination: &mut [u8], object_index: u16, size: usize) {
    destination[..HEADER_SIZE].copy_from_slice([object_index.into(), size as u64].map(u64::to_le_bytes).as_flattened());
}
