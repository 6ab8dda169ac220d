//! Random access to a browser's file, without loading all of it.

use std::{
    cell::{Cell, RefCell},
    io,
};

use js_sys::Uint8Array;
use unbraid_formats::{ByteSource, File};
use unbraid_rpc::Attachment;
use web_sys::{Blob, FileReaderSync};

/// Each read of a blob has a high fixed cost, and HDF5 is read in many small ranges, so blocks are cached.
const BLOCK_SIZE: u64 = 2 << 20;
const MAX_CACHED_BLOCK_COUNT: usize = 12;

thread_local! {
    /// Source ids, block indices and their bytes, with the most recently used last. All files share it, since a Zarr
    /// store has thousands.
    static BLOCK_CACHE: RefCell<Vec<([u64; 2], Uint8Array)>> = const { RefCell::new(Vec::new()) };
    static NEXT_SOURCE_ID: Cell<u64> = const { Cell::new(0) };
}

struct BlobSource {
    blob: Blob,
    id: u64,
}

impl BlobSource {
    fn read_block(&self, block_index: u64, block_cache: &mut Vec<([u64; 2], Uint8Array)>) -> Option<Uint8Array> {
        let key = [self.id, block_index];
        let block = match block_cache.iter().rposition(|&(cached_key, _)| cached_key == key) {
            Some(position) => block_cache.remove(position).1,
            None => {
                let start = block_index * BLOCK_SIZE;
                let slice = self.blob.slice_with_f64_and_f64(start as f64, (start + BLOCK_SIZE) as f64).ok()?;
                Uint8Array::new(&FileReaderSync::new().ok()?.read_as_array_buffer(&slice).ok()?.into())
            }
        };
        if block_cache.len() == MAX_CACHED_BLOCK_COUNT {
            block_cache.remove(0);
        }
        block_cache.push((key, block.clone()));
        Some(block)
    }
}

impl ByteSource for BlobSource {
    fn byte_count(&self) -> u64 {
        self.blob.size() as u64
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let start = (offset % BLOCK_SIZE) as u32;
            let byte_count = (BLOCK_SIZE - offset % BLOCK_SIZE).min(buffer.len() as u64) as u32;
            let block = BLOCK_CACHE.with_borrow_mut(|cache| self.read_block(offset / BLOCK_SIZE, cache));
            let block = block.filter(|block| block.length() >= start + byte_count);
            let block = block.ok_or_else(|| io::Error::other("it was moved or changed after it was opened"))?;
            let destination =
                buffer.split_off_mut(..byte_count as usize).expect("byte_count is at most the buffer's length");
            block.subarray(start, start + byte_count).copy_to(destination);
            offset += u64::from(byte_count);
        }
        Ok(())
    }
}

pub fn open_attachment(Attachment { name, blob }: Attachment) -> File {
    File::new(name, BlobSource { blob, id: NEXT_SOURCE_ID.replace(NEXT_SOURCE_ID.get() + 1) })
}
