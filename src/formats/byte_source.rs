//! The storage behind a file: bytes in memory, on disk, in a browser's blob or within another file.

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    sync::Arc,
};

use unbraid_core::Result;

pub trait ByteSource: Send + Sync {
    fn byte_count(&self) -> u64;

    /// Fills `buffer` from `offset`. The caller ensures that the range ends within [`Self::byte_count`].
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Returns a sequential reader, if the bytes are stored in an encoding that has no random access.
    fn open_decoder(&self) -> Option<Box<dyn Read>> {
        None
    }

    /// Returns the bytes for random access, if they are stored in an encoding that has none.
    fn decode_bytes(&self) -> Result<Option<Arc<dyn ByteSource>>> {
        Ok(None)
    }
}

impl ByteSource for Vec<u8> {
    fn byte_count(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        (&self[offset as usize..]).read_exact(buffer)
    }
}

pub struct RangeSource {
    pub source: Arc<dyn ByteSource>,
    pub range: Range<u64>,
}

impl ByteSource for RangeSource {
    fn byte_count(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.source.read_at(self.range.start + offset, buffer)
    }
}

/// Implements [`Read`] and [`Seek`] for a [`ByteSource`].
pub struct SourceCursor {
    source: Arc<dyn ByteSource>,
    position: u64,
}

impl SourceCursor {
    pub(crate) fn new(source: Arc<dyn ByteSource>) -> Self {
        Self { source, position: 0 }
    }
}

impl Read for SourceCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.source.byte_count().saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if byte_count > 0 {
            self.source.read_at(self.position, &mut buffer[..byte_count])?;
        }
        self.position += byte_count as u64;
        Ok(byte_count)
    }
}

impl Seek for SourceCursor {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.source.byte_count().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
