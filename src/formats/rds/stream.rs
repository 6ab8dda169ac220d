//! The decompressed bytes of a file, as big-endian (XDR) values.

use std::io::{BufRead, BufReader, Cursor, Read};

use bzip2::bufread::MultiBzDecoder;
use lzma_rust2::XzReader;
use unbraid_core::{Result, limits::STREAMED_BYTE_LIMIT};

use crate::{
    error::{convert_io_error, make_corruption_error},
    file::File,
    gzip::GzipStream,
};

const BUFFER_SIZE: usize = 1 << 16;
/// `save(compress = "xz")` uses the largest preset, whose dictionary has 64 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 128 * 1024;

pub struct Stream {
    reader: Box<dyn BufRead>,
    position: u64,
    buffer: Vec<u8>,
}

impl Stream {
    /// Removes R's compression, after a layer of gzip that a repository such as GEO may have added.
    pub fn open(file: &File) -> Result<Self> {
        let mut outer_reader = file.open_stream()?;
        let mut magic = Vec::new();
        outer_reader.by_ref().take(4).read_to_end(&mut magic).map_err(convert_io_error)?;
        let reader = Cursor::new(magic.clone()).chain(outer_reader);
        let decoder: Box<dyn Read> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(GzipStream::new(reader)),
            [b'B', b'Z', b'h', _] => Box::new(MultiBzDecoder::new(reader)),
            [0xfd, b'7', b'z', b'X'] => Box::new(XzReader::new_mem_limit(reader, true, MAX_XZ_MEMORY_KIB)),
            [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zrip::FrameDecoder::with_limit(reader, usize::MAX)),
            _ => Box::new(reader),
        };
        Ok(Self { reader: Box::new(BufReader::with_capacity(BUFFER_SIZE, decoder)), position: 0, buffer: Vec::new() })
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Fails if `byte_count` more bytes would exceed the limit on decompression.
    pub fn check_remaining_size(&self, byte_count: u64) -> Result<()> {
        STREAMED_BYTE_LIMIT.check_size([self.position.saturating_add(byte_count)])
    }

    /// Allocates only for the bytes that the file has, even if `byte_count` is larger.
    pub fn read_bytes(&mut self, byte_count: u64) -> Result<&[u8]> {
        self.buffer.clear();
        if self.consume_bytes(byte_count, true)? < byte_count {
            return Err(make_corruption_error("it ends within an R object"));
        }
        Ok(&self.buffer)
    }

    pub fn read_word(&mut self) -> Result<u32> {
        Ok(self.read_bytes(4)?.iter().fold(0, |word, &byte| word << 8 | u32::from(byte)))
    }

    /// Reads the length of a vector, which has 64 bits if it follows the marker -1.
    pub fn read_length(&mut self) -> Result<u64> {
        match self.read_word()? {
            u32::MAX => Ok(u64::from(self.read_word()?) << 32 | u64::from(self.read_word()?)),
            length => Ok(length.into()),
        }
    }

    pub fn skip_bytes(&mut self, byte_count: u64) -> Result<()> {
        self.check_remaining_size(byte_count)?;
        if self.consume_bytes(byte_count, false)? < byte_count {
            return Err(make_corruption_error("it ends within an R object"));
        }
        Ok(())
    }

    /// Expects the end of the file, where the decoder verifies its checksum.
    pub fn verify_checksum(mut self) -> Result<()> {
        if self.consume_bytes(1, false)? > 0 {
            return Err(make_corruption_error("it continues after the end of the R object"));
        }
        Ok(())
    }

    /// Returns the number of consumed bytes, which is below `max_byte_count` only at the end of the file.
    fn consume_bytes(&mut self, max_byte_count: u64, is_buffered: bool) -> Result<u64> {
        let mut remaining_count = max_byte_count;
        while remaining_count > 0 {
            let bytes = self.reader.fill_buf().map_err(convert_io_error)?;
            let byte_count = remaining_count.min(bytes.len() as u64);
            if byte_count == 0 {
                break;
            }
            if is_buffered {
                self.buffer.extend_from_slice(&bytes[..byte_count as usize]);
            }
            self.reader.consume(byte_count as usize);
            self.position += byte_count;
            remaining_count -= byte_count;
            self.check_remaining_size(0)?;
        }
        Ok(max_byte_count - remaining_count)
    }
}
