//! Lists the entries of a zip file as files that are decompressed when they are read.

use std::{
    io::{self, BufReader, Read},
    sync::{Arc, OnceLock},
};

use flate2::{CrcReader, read::DeflateDecoder};
use unbraid_core::{Error, Result, bail};
use zip::{CompressionMethod, ZipArchive};

use super::selection::SelectEntryFn;
use crate::{
    budget::{Budget, Buffer},
    byte_source::{ByteSource, SourceCursor},
    error::{convert_io_error, make_corruption_error},
    file::File,
    gzip::MAX_DEFLATE_RATIO,
};

/// Entries are verified in advance up to this total size, because a reader may skip a table that it cannot read.
const MAX_PREVERIFIED_BYTE_COUNT: u64 = 32_000_000;

/// Opens the central directory of the seekable `file`.
pub fn open_zip(file: &File) -> Result<ZipArchive<BufReader<SourceCursor>>> {
    let archive = ZipArchive::new(file.open_reader()).map_err(make_corruption_error)?;
    // In a truncated file, the search may find the directory of a zip file that is stored within it.
    if archive.offset() > 0 {
        return Err(make_corruption_error("the zip directory does not match the start of the file"));
    }
    Ok(archive)
}

pub fn read_zip_entries(file: &File, budget: &Arc<Budget>, select_entry: &mut SelectEntryFn) -> Result<Vec<File>> {
    let file = budget.open_seekable(file)?;
    let (mut archive, mut files, mut remaining_byte_count) = (open_zip(&file)?, Vec::new(), file.byte_count());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(make_corruption_error)?;
        let path = entry.name().map_err(make_corruption_error)?;
        let (byte_count, stored_byte_count) = (entry.size(), entry.compressed_size());
        remaining_byte_count = remaining_byte_count
            .checked_sub(stored_byte_count)
            .ok_or_else(|| make_corruption_error("its entries overlap"))?;
        if !entry.is_file() {
            continue;
        }
        let Some(name) = select_entry(&path, byte_count)? else { continue };
        if entry.encrypted() {
            bail!("The entry {path} is encrypted. Extract the archive with its password, and open its files.");
        }
        let is_deflated = match entry.compression() {
            CompressionMethod::Stored if byte_count == stored_byte_count => false,
            CompressionMethod::Deflated => true,
            CompressionMethod::Stored => return Err(make_corruption_error(format!("{path} declares two sizes"))),
            _ => bail!("The entry {path} is not compressed with Deflate. Extract the archive, and open its files."),
        };
        let total_byte_count = budget.count_streamed_bytes(byte_count)?;
        let start = entry.data_start().unwrap_or_default();
        let stored_file = file.slice_bytes(path, start..start.saturating_add(stored_byte_count))?;
        let (checksum, budget, cache) = (entry.crc32(), budget.clone(), OnceLock::new());
        let source = EntrySource { stored_file, is_deflated, byte_count, checksum, budget, cache };
        if total_byte_count <= MAX_PREVERIFIED_BYTE_COUNT {
            source.verify_checksum()?;
        }
        files.push(File::new(name, source));
    }
    Ok(files)
}

struct EntrySource {
    /// The bytes in the archive, named by the entry's path.
    stored_file: File,
    is_deflated: bool,
    byte_count: u64,
    checksum: u32,
    budget: Arc<Budget>,
    /// The result of [`Self::decode_entry`], for a reader that seeks without calling [`File::open_seekable`].
    cache: OnceLock<Result<Arc<dyn ByteSource>>>,
}

impl EntrySource {
    fn open_entry(&self) -> EntryReader {
        let mut reader = self.stored_file.open_raw_stream();
        if self.is_deflated {
            reader = Box::new(DeflateDecoder::new(reader));
        }
        EntryReader {
            reader: CrcReader::new(reader),
            path: self.stored_file.name.clone(),
            remaining_byte_count: self.byte_count,
            checksum: self.checksum,
        }
    }

    fn verify_checksum(&self) -> Result<()> {
        io::copy(&mut self.open_entry(), &mut io::sink()).map(drop).map_err(convert_io_error)
    }

    fn decode_entry(&self) -> Result<Arc<dyn ByteSource>> {
        if !self.is_deflated {
            return self.verify_checksum().map(|()| self.stored_file.get_source());
        }
        self.budget.check_memory(self.byte_count)?;
        let capacity = self.byte_count.min(self.stored_file.byte_count().saturating_mul(MAX_DEFLATE_RATIO));
        Ok(Arc::new(Buffer::from_reader(&self.budget, self.open_entry(), capacity)?))
    }
}

impl ByteSource for EntrySource {
    fn byte_count(&self) -> u64 {
        self.byte_count
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        // A Zarr chunk is read once, as a whole.
        if buffer.len() as u64 == self.byte_count {
            return self.open_entry().read_exact(buffer);
        }
        let source = self.cache.get_or_init(|| self.decode_entry()).as_ref();
        source.map_err(|error| io::Error::other(Error::clone(error)))?.read_at(offset, buffer)
    }

    fn open_decoder(&self) -> Option<Box<dyn Read>> {
        Some(Box::new(self.open_entry()))
    }

    fn decode_bytes(&self) -> Result<Option<Arc<dyn ByteSource>>> {
        // The copy is not cached, so that the samples of an archive are in memory one at a time.
        if self.is_deflated && self.cache.get().is_none() {
            return self.decode_entry().map(Some);
        }
        self.cache.get_or_init(|| self.decode_entry()).clone().map(Some)
    }
}

/// Verifies the size and the checksum before it returns the last bytes, since a parser may not read to the end.
///
/// The zip crate's reader borrows its archive, and so cannot be returned as a file's stream.
struct EntryReader {
    reader: CrcReader<Box<dyn Read>>,
    path: String,
    remaining_byte_count: u64,
    checksum: u32,
}

impl Read for EntryReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.reader.read(buffer)?;
        let is_truncated = byte_count == 0 && !buffer.is_empty() && self.remaining_byte_count > 0;
        if is_truncated || byte_count as u64 > self.remaining_byte_count {
            return Err(io::Error::other(format!("{} does not have its declared size", self.path)));
        }
        self.remaining_byte_count -= byte_count as u64;
        if self.remaining_byte_count == 0 && self.reader.crc().sum() != self.checksum {
            return Err(io::Error::other(format!("{} does not match its checksum", self.path)));
        }
        Ok(byte_count)
    }
}
