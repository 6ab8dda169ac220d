//! The codecs that map bytes to bytes.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use unbraid_core::{Result, bail};

/// The version byte of Blosc 1, the only one that Zarr's `blosc` codec writes.
const BLOSC_VERSION: u8 = 2;
const BLOSC_HEADER_SIZE: usize = 16;
const BLOSC_UNCOMPRESSED_FLAG: u8 = 0x02;
const BLOSC_UNSPLIT_FLAG: u8 = 0x10;
/// A longer BloscLZ stream can overflow the length of a match in `blusc`. Blosc's own blocks have at most 2 MiB.
const MAX_BLOSCLZ_STREAM_SIZE: usize = 8_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    Blosc,
    Zstd,
    Gzip,
    Zlib,
    Crc32c,
}

impl Codec {
    pub fn parse(name: &str) -> Result<Self> {
        Ok(match name.trim_start_matches("numcodecs.") {
            "blosc" => Self::Blosc,
            "zstd" => Self::Zstd,
            "gzip" => Self::Gzip,
            "zlib" => Self::Zlib,
            "crc32c" => Self::Crc32c,
            _ => bail!("Unbraid cannot read the Zarr codec \"{name}\". Save the store with Blosc, Zstandard or gzip."),
        })
    }

    /// Returns `None` if `bytes` are invalid, or decompress to more than `max_size` bytes.
    fn decode_bytes(self, mut bytes: Vec<u8>, max_size: usize) -> Option<Vec<u8>> {
        match self {
            Self::Blosc => decompress_blosc(&bytes, max_size),
            Self::Zstd => zrip::decompress_with_limit(&bytes, max_size).ok(),
            Self::Gzip => read_with_limit(MultiGzDecoder::new(bytes.as_slice()), max_size),
            Self::Zlib => read_with_limit(ZlibDecoder::new(bytes.as_slice()), max_size),
            Self::Crc32c => {
                let checksum = bytes.split_off(bytes.len().checked_sub(4)?);
                (checksum == crc32c::crc32c(&bytes).to_le_bytes()).then_some(bytes)
            }
        }
    }
}

/// Reverses `codecs`, which are in the order of encoding. `max_size` bounds the output of each decompressor.
pub fn decode_bytes(codecs: &[Codec], bytes: Vec<u8>, max_size: usize) -> Option<Vec<u8>> {
    codecs.iter().try_rfold(bytes, |bytes, codec| codec.decode_bytes(bytes, max_size))
}

fn read_with_limit(decoder: impl Read, max_size: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder.take(max_size as u64 + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() <= max_size).then_some(bytes)
}

fn decompress_blosc(bytes: &[u8], max_size: usize) -> Option<Vec<u8>> {
    let (size, compressed_size, block_size) = blusc::blosc2_cbuffer_sizes(bytes);
    if bytes.first() != Some(&BLOSC_VERSION) || compressed_size != bytes.len() || size > max_size {
        return None;
    }
    check_blosc_streams(bytes, size, block_size)?;
    let mut output = vec![0; size];
    (usize::try_from(blusc::blosc1_decompress(bytes, &mut output)) == Ok(size)).then_some(output)
}

/// Checks the size of each stream, on which `blusc` does unchecked arithmetic. `bytes` has a complete header.
fn check_blosc_streams(bytes: &[u8], size: usize, block_size: usize) -> Option<()> {
    let (flags, element_size) = (bytes[2], usize::from(bytes[3]));
    if flags & BLOSC_UNCOMPRESSED_FLAG != 0 || size == 0 {
        return Some(());
    }
    let read_size = |offset: usize| usize::try_from(i32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?)).ok();
    let max_stream_size = if flags >> 5 == 0 { MAX_BLOSCLZ_STREAM_SIZE } else { bytes.len() };
    let full_block_count = size.checked_div(block_size)?;
    for block_index in 0..size.div_ceil(block_size) {
        let mut offset = read_size(BLOSC_HEADER_SIZE + 4 * block_index)?;
        let is_split = flags & BLOSC_UNSPLIT_FLAG == 0 && block_index < full_block_count;
        for _ in 0..if is_split { element_size } else { 1 } {
            offset += 4 + read_size(offset).filter(|&stream_size| stream_size <= max_stream_size)?;
        }
    }
    Some(())
}
