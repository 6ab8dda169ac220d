//! Decompresses gzip as a stream.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;
use unbraid_core::limits::STREAMED_BYTE_LIMIT;

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
pub const MAX_DEFLATE_RATIO: u64 = 1_032;

/// Reads all members of a gzip file, and fails past [`STREAMED_BYTE_LIMIT`].
///
/// Unlike flate2's `MultiGzDecoder`, it accepts the zeros with which the `tar` of macOS pads its standard output.
pub struct GzipStream {
    decoder: GzDecoder<Box<dyn BufRead>>,
    byte_count: u64,
}

impl GzipStream {
    pub fn new(reader: impl BufRead + 'static) -> Self {
        Self { decoder: GzDecoder::new(Box::new(reader)), byte_count: 0 }
    }

    /// Skips the padding after a member, and returns whether another member follows.
    fn find_next_member(&mut self) -> io::Result<bool> {
        let reader = self.decoder.get_mut();
        loop {
            let bytes = reader.fill_buf()?;
            match bytes.iter().take_while(|&&byte| byte == 0).count() {
                0 => return Ok(!bytes.is_empty()),
                zero_count => reader.consume(zero_count),
            }
        }
    }
}

impl Read for GzipStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let byte_count = self.decoder.read(buffer)?;
            self.byte_count += byte_count as u64;
            STREAMED_BYTE_LIMIT.check_size([self.byte_count]).map_err(io::Error::other)?;
            if byte_count > 0 || buffer.is_empty() || !self.find_next_member()? {
                return Ok(byte_count);
            }
            let reader = std::mem::replace(self.decoder.get_mut(), Box::new(io::empty()));
            self.decoder.reset(reader);
        }
    }
}
