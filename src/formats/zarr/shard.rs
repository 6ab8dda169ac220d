//! A shard: a file with several chunks, and an index of their byte ranges.

use unbraid_core::{Result, limits::DECOMPRESSED_BYTE_LIMIT};

use super::codec::{Codec, decode_bytes};
use crate::{error::make_corruption_error, file::File};

/// The size of the offset and the byte count of a chunk in the index.
const ENTRY_SIZE: u64 = 16;

pub struct ShardLayout {
    pub is_index_at_start: bool,
    pub is_index_big_endian: bool,
    pub has_index_checksum: bool,
}

impl ShardLayout {
    /// Returns the offset and the byte count of each of the `chunk_count` chunks of `file`, or `None` if absent.
    pub fn read_index(&self, file: &File, chunk_count: u64) -> Result<Vec<Option<[u64; 2]>>> {
        let codecs: &[Codec] = if self.has_index_checksum { &[Codec::Crc32c] } else { &[] };
        let byte_count = chunk_count * ENTRY_SIZE + 4 * codecs.len() as u64;
        let offset = if self.is_index_at_start { 0 } else { file.byte_count().saturating_sub(byte_count) };
        let Some(bytes) = decode_bytes(codecs, read_range(file, offset, byte_count)?, 0) else {
            return Err(make_corruption_error(format!("the checksum of the shard {} does not match", file.name)));
        };
        let decode_field = if self.is_index_big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        let (fields, _) = bytes.as_chunks::<8>();
        let entries = fields.as_chunks::<2>().0.iter().map(|entry| entry.map(decode_field));
        Ok(entries.map(|entry| (entry != [u64::MAX; 2]).then_some(entry)).collect())
    }
}

/// Reads `byte_count` bytes of `file` from `offset`, without decompressing them.
pub fn read_range(file: &File, offset: u64, byte_count: u64) -> Result<Vec<u8>> {
    if offset.saturating_add(byte_count) > file.byte_count() {
        return Err(make_corruption_error(format!("{} is shorter than its index requires", file.name)));
    }
    DECOMPRESSED_BYTE_LIMIT.for_browser().check_size([byte_count])?;
    let mut bytes = vec![0; byte_count as usize];
    file.read_at(offset, &mut bytes).map_err(make_corruption_error)?;
    Ok(bytes)
}
