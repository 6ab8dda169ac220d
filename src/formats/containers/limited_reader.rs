//! Bounds what a library reads through a reader that it owns.

use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom},
};

/// Fails once more than `remaining_byte_count` bytes are read. A seek is not counted.
pub struct LimitedReader<'a, R> {
    pub reader: R,
    pub remaining_byte_count: &'a Cell<u64>,
    pub error_message: &'static str,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.reader.read(buffer)?;
        let remaining_byte_count = self.remaining_byte_count.get().checked_sub(byte_count as u64);
        self.remaining_byte_count.set(remaining_byte_count.ok_or_else(|| io::Error::other(self.error_message))?);
        Ok(byte_count)
    }
}

impl<R: Seek> Seek for LimitedReader<'_, R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.reader.seek(target)
    }
}
