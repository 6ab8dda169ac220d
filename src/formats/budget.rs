//! Accounts for what all archives and workbooks of one input unpack.

use std::{
    io::{self, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use unbraid_core::{
    Error, Result,
    limits::{DECOMPRESSED_BYTE_LIMIT, FILE_LIMIT, Limit, STREAMED_BYTE_LIMIT},
};

use crate::{
    error::convert_io_error,
    file::{ByteSource, File},
};

#[derive(Default)]
pub struct Budget {
    file_count: AtomicU64,
    streamed_byte_count: AtomicU64,
    /// The bytes of all live [`Buffer`]s.
    buffered_byte_count: AtomicU64,
}

impl Budget {
    pub fn count_files(&self, file_count: usize) -> Result<()> {
        add_within_limit(&self.file_count, file_count as u64, FILE_LIMIT).map(drop)
    }

    /// Counts `byte_count` bytes that will be decompressed, and returns the total.
    pub fn count_streamed_bytes(&self, byte_count: u64) -> Result<u64> {
        add_within_limit(&self.streamed_byte_count, byte_count, STREAMED_BYTE_LIMIT)
    }

    /// Fails if `byte_count` more bytes do not fit in memory.
    pub fn check_memory(&self, byte_count: u64) -> Result<()> {
        let total_byte_count = byte_count.saturating_add(self.buffered_byte_count.load(Ordering::Relaxed));
        DECOMPRESSED_BYTE_LIMIT.check_size([total_byte_count]).map_err(|mut error| {
            if let Error::TooLarge { hint_text, .. } = &mut error {
                *hint_text = "Extract an archive, and save a workbook or a data frame as CSV.".into();
            }
            error
        })
    }

    /// As [`File::open_seekable`], with a decompressed copy counted for as long as it lives.
    pub fn open_seekable(self: &Arc<Self>, file: &File) -> Result<File> {
        if !file.is_gzipped()? {
            return file.open_seekable();
        }
        let buffer = Buffer::from_reader(self, file.open_stream()?, 0)?;
        self.count_streamed_bytes(buffer.byte_count())?;
        Ok(File::new(&file.name, buffer))
    }
}

fn add_within_limit(counter: &AtomicU64, amount: u64, limit: Limit) -> Result<u64> {
    limit.check_size([counter.load(Ordering::Relaxed).saturating_add(amount)])?;
    Ok(counter.fetch_add(amount, Ordering::Relaxed) + amount)
}

/// Bytes in memory, which count against a [`Budget`] until they are dropped.
pub struct Buffer {
    bytes: Vec<u8>,
    budget: Arc<Budget>,
}

impl Buffer {
    pub fn with_capacity(budget: &Arc<Budget>, capacity: u64) -> Result<Self> {
        budget.check_memory(capacity)?;
        let mut buffer = Self { bytes: Vec::new(), budget: budget.clone() };
        buffer.bytes.try_reserve_exact(capacity as usize).map_err(|_| make_memory_error())?;
        Ok(buffer)
    }

    pub fn from_reader(budget: &Arc<Budget>, mut reader: impl Read, capacity: u64) -> Result<Self> {
        let mut buffer = Self::with_capacity(budget, capacity)?;
        io::copy(&mut reader, &mut buffer).map_err(convert_io_error)?;
        Ok(buffer)
    }

    pub fn append_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.budget.check_memory(bytes.len() as u64)?;
        self.bytes.try_reserve(bytes.len()).map_err(|_| make_memory_error())?;
        self.budget.buffered_byte_count.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

fn make_memory_error() -> Error {
    Error::Data("There is not enough memory to unpack the file. Extract it, and open its files.".into())
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append_bytes(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ByteSource for Buffer {
    fn byte_count(&self) -> u64 {
        self.bytes.byte_count()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        ByteSource::read_at(&self.bytes, offset, buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.buffered_byte_count.fetch_sub(self.byte_count(), Ordering::Relaxed);
    }
}
