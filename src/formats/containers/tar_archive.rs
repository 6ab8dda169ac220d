//! Reads the entries of a tar file: as byte ranges, or into memory if it is gzipped.

use std::{
    cell::Cell,
    io::{self, BufRead, Read, Seek, SeekFrom},
    sync::Arc,
};

use indexmap::IndexMap;
use tar::{Archive, EntryType};
use unbraid_core::{Result, bail};

use super::{
    limited_reader::LimitedReader,
    selection::{SelectEntryFn, normalize_path},
};
use crate::{
    budget::{Budget, Buffer},
    byte_source::ByteSource,
    error::{convert_io_error, make_corruption_error},
    file::File,
    gzip::MAX_DEFLATE_RATIO,
};

const BLOCK_SIZE: usize = 512;
/// The tar crate reads extended headers into memory, whatever size they declare. This also bounds the final padding.
const MAX_HEADER_BYTE_COUNT: u64 = 4 << 20;

pub fn read_tar_entries(file: &File, budget: &Arc<Budget>, select_entry: &mut SelectEntryFn) -> Result<Vec<File>> {
    let plain_file = if file.is_gzipped()? { None } else { Some(file.open_seekable()?) };
    let reader: Box<dyn SeekableRead> = match &plain_file {
        Some(plain_file) => Box::new(plain_file.open_reader()),
        None => Box::new(ForwardSeeker { stream: file.open_stream()?, position: 0 }),
    };
    let remaining_byte_count = &Cell::new(MAX_HEADER_BYTE_COUNT);
    let error_message = "a tar header or the final padding is too long";
    let mut archive = Archive::new(LimitedReader { reader, remaining_byte_count, error_message });
    // A later entry replaces an earlier one with the same path.
    let mut files_by_path = IndexMap::<String, File>::new();
    for entry in archive.entries_with_seek().map_err(convert_io_error)? {
        let mut entry = entry.map_err(convert_io_error)?;
        let header_byte_count = MAX_HEADER_BYTE_COUNT - remaining_byte_count.replace(u64::MAX);
        let (entry_type, byte_count, start) = (entry.header().entry_type(), entry.size(), entry.raw_file_position());
        if plain_file.is_none() {
            budget.count_streamed_bytes(byte_count.saturating_add(header_byte_count))?;
        }
        let path = decode_path(&entry.path_bytes());
        let link_target = entry.link_name_bytes().and_then(|target| files_by_path.get(&decode_path(&target)));
        let link_target = link_target.filter(|_| entry_type == EntryType::Link).cloned();
        let has_content = matches!(entry_type, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse);
        if (has_content || link_target.is_some())
            && let Some(name) = select_entry(&path, link_target.as_ref().map_or(byte_count, File::byte_count))?
        {
            let entry_file = match (link_target, &plain_file) {
                _ if entry_type == EntryType::GNUSparse => {
                    bail!("The entry {path} is stored as a sparse file. Extract the archive, and open its files.")
                }
                (Some(target), _) => target.slice_bytes(name, 0..target.byte_count())?,
                (None, Some(plain_file)) => plain_file.slice_bytes(name, start..start.saturating_add(byte_count))?,
                (None, None) => File::new(name, buffer_entry(&mut entry, byte_count, file, budget)?),
            };
            files_by_path.insert(path, entry_file);
        }
        remaining_byte_count.set(MAX_HEADER_BYTE_COUNT);
    }
    verify_end(archive.into_inner())?;
    Ok(files_by_path.into_values().collect())
}

fn decode_path(path: &[u8]) -> String {
    normalize_path(&String::from_utf8_lossy(path))
}

fn buffer_entry(entry: impl Read, byte_count: u64, archive: &File, budget: &Arc<Budget>) -> Result<Buffer> {
    budget.check_memory(byte_count)?;
    let capacity = byte_count.min(archive.byte_count().saturating_mul(MAX_DEFLATE_RATIO));
    let buffer = Buffer::from_reader(budget, entry, capacity)?;
    if buffer.byte_count() < byte_count {
        return Err(make_corruption_error("the last tar entry is truncated"));
    }
    Ok(buffer)
}

/// Reads what follows the first block of zeros, which also verifies the checksum of gzip.
///
/// The tar crate accepts a file that ends between two entries. A complete one has a second block of zeros.
fn verify_end(mut reader: impl Read) -> Result<()> {
    let mut padding = Vec::new();
    reader.read_to_end(&mut padding).map_err(convert_io_error)?;
    if padding.len() < BLOCK_SIZE || padding.iter().any(|&byte| byte != 0) {
        return Err(make_corruption_error("it does not end with the end-of-archive marker of tar"));
    }
    Ok(())
}

trait SeekableRead: Read + Seek {}

impl<R: Read + Seek> SeekableRead for R {}

/// Implements the forward seeks with which the tar crate skips an entry.
struct ForwardSeeker {
    stream: Box<dyn BufRead>,
    position: u64,
}

impl Read for ForwardSeeker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&byte_count| self.position += byte_count as u64)
    }
}

impl Seek for ForwardSeeker {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(offset @ 0..) = target else { return Err(io::ErrorKind::Unsupported.into()) };
        if io::copy(&mut self.by_ref().take(offset as u64), &mut io::sink())? < offset as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(self.position)
    }
}
