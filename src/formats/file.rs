//! Random access to an input file, which may be larger than memory.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read},
    ops::Range,
    sync::Arc,
};

use unbraid_core::{Result, bail, limits::DECOMPRESSED_BYTE_LIMIT};

pub use crate::byte_source::{ByteSource, SourceCursor};
use crate::{
    byte_source::RangeSource,
    error::{convert_io_error, make_corruption_error},
    gzip::{GZIP_MAGIC, GzipStream, MAX_DEFLATE_RATIO},
};

const STREAM_BUFFER_SIZE: usize = 1 << 16;

#[derive(Clone)]
pub struct File {
    /// A relative path if the user opened a directory.
    pub name: String,
    source: Arc<dyn ByteSource>,
}

impl File {
    pub fn new(name: impl Into<String>, source: impl ByteSource + 'static) -> Self {
        Self { name: name.into(), source: Arc::new(source) }
    }

    pub fn byte_count(&self) -> u64 {
        self.source.byte_count()
    }

    pub(crate) fn get_source(&self) -> Arc<dyn ByteSource> {
        self.source.clone()
    }

    /// See [`ByteSource::read_at`].
    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.source.read_at(offset, buffer)
    }

    pub fn base_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// Returns the extension in lowercase, ignoring a final `.gz`.
    pub fn extension(&self) -> String {
        self.name.to_lowercase().trim_end_matches(".gz").rsplit('.').next().unwrap_or_default().into()
    }

    pub fn open_reader(&self) -> BufReader<SourceCursor> {
        BufReader::new(SourceCursor::new(self.source.clone()))
    }

    /// Returns an unbuffered sequential reader, which does not decompress gzip.
    pub(crate) fn open_raw_stream(&self) -> Box<dyn Read> {
        self.source.open_decoder().unwrap_or_else(|| Box::new(SourceCursor::new(self.source.clone())))
    }

    /// Returns the first `max_length` bytes, without decompressing gzip.
    pub(crate) fn read_prefix(&self, max_length: u64) -> Result<Vec<u8>> {
        read_bytes_with_limit(self.open_raw_stream().take(max_length))
    }

    pub(crate) fn is_gzipped(&self) -> Result<bool> {
        Ok(self.read_prefix(GZIP_MAGIC.len() as u64)? == GZIP_MAGIC)
    }

    /// Returns the file for sequential reading, decompressed if it starts with the gzip magic number.
    ///
    /// A read past [`STREAMED_BYTE_LIMIT`] fails. Pass the errors of the stream to [`convert_io_error`].
    pub fn open_stream(&self) -> Result<Box<dyn BufRead>> {
        let mut reader = BufReader::with_capacity(STREAM_BUFFER_SIZE, self.open_raw_stream());
        if !reader.fill_buf().map_err(convert_io_error)?.starts_with(&GZIP_MAGIC) {
            return Ok(Box::new(reader));
        }
        Ok(Box::new(BufReader::with_capacity(STREAM_BUFFER_SIZE, GzipStream::new(reader))))
    }

    /// Returns the bytes in `range` as a file of `name`, without copying them.
    pub fn slice_bytes(&self, name: impl Into<String>, range: Range<u64>) -> Result<Self> {
        if range.start > range.end || range.end > self.byte_count() {
            return Err(make_corruption_error(format!("it has {} bytes, expected {}", self.byte_count(), range.end)));
        }
        Ok(Self::new(name, RangeSource { source: self.source.clone(), range }))
    }

    /// Returns the file for random access, which requires decompressing it into memory if it is compressed.
    pub fn open_seekable(&self) -> Result<Self> {
        if self.is_gzipped()? {
            return Ok(Self::new(&self.name, self.read_bytes()?));
        }
        let source = self.source.decode_bytes()?.unwrap_or_else(|| self.source.clone());
        Ok(Self { name: self.name.clone(), source })
    }

    /// Reads the entire file, and decompresses it if it starts with the gzip magic number.
    pub fn read_bytes(&self) -> Result<Vec<u8>> {
        DECOMPRESSED_BYTE_LIMIT.check_size([self.byte_count()])?;
        let bytes = read_bytes_with_limit(self.open_raw_stream())?;
        let Some(&size_field) = bytes.last_chunk().filter(|_| bytes.starts_with(&GZIP_MAGIC)) else {
            return Ok(bytes);
        };
        self.check_gzip_size_field(size_field)?;
        read_bytes_with_limit(GzipStream::new(Cursor::new(bytes)))
    }

    /// Returns an upper bound on the length of [`Self::open_stream`] within [`DECOMPRESSED_BYTE_LIMIT`]. Fails if the
    /// file declares more than that limit.
    pub(crate) fn check_stream_size(&self) -> Result<u64> {
        DECOMPRESSED_BYTE_LIMIT.check_size([self.byte_count()])?;
        if !self.is_gzipped()? {
            return Ok(self.byte_count());
        }
        let mut size_field = [0; 4];
        // The end of a compressed entry of an archive cannot be read without all of it.
        if let Some(offset) = self.byte_count().checked_sub(4).filter(|_| self.source.open_decoder().is_none()) {
            self.read_at(offset, &mut size_field).map_err(convert_io_error)?;
        }
        self.check_gzip_size_field(size_field)?;
        Ok(DECOMPRESSED_BYTE_LIMIT.max.min(MAX_DEFLATE_RATIO * self.byte_count()))
    }

    fn check_gzip_size_field(&self, size_field: [u8; 4]) -> Result<()> {
        // A declared size beyond deflate's maximum ratio indicates a truncated file, which the decoder reports.
        let declared_size = u64::from(u32::from_le_bytes(size_field));
        if declared_size <= MAX_DEFLATE_RATIO * self.byte_count() {
            DECOMPRESSED_BYTE_LIMIT.check_size([declared_size])?;
        }
        Ok(())
    }

    /// Reads the entire file as UTF-8, or as UTF-16 if it has that byte order mark.
    pub fn read_text(&self) -> Result<String> {
        let bytes = self.read_bytes()?;
        Ok(match bytes.as_slice() {
            [0xff, 0xfe, content @ ..] => String::from_utf16le_lossy(content),
            [0xfe, 0xff, content @ ..] => String::from_utf16be_lossy(content),
            [0xef, 0xbb, 0xbf, content @ ..] => String::from_utf8_lossy(content).into_owned(),
            _ => match String::from_utf8(bytes) {
                Ok(text) => text,
                Err(_) => bail!("The file is not valid UTF-8 text. In a spreadsheet, save it as \"CSV UTF-8\"."),
            },
        })
    }
}

/// Reads `reader` to its end, or fails once it exceeds [`DECOMPRESSED_BYTE_LIMIT`].
pub fn read_bytes_with_limit(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(DECOMPRESSED_BYTE_LIMIT.max + 1).read_to_end(&mut bytes).map_err(convert_io_error)?;
    DECOMPRESSED_BYTE_LIMIT.check_size([bytes.len()])?;
    Ok(bytes)
}
