//! The tagged elements of a MAT-file of version 5 or 7.

use std::io::Read;

use flate2::bufread::ZlibDecoder;
use unbraid_core::{Result, limits};

use crate::error::make_corruption_error;

pub const MATRIX_TYPE: u32 = 14;
pub const COMPRESSED_TYPE: u32 = 15;
const UTF8_TYPE: u32 = 16;
const TAG_LENGTH: usize = 8;

#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub data_type: u32,
    pub payload: &'a [u8],
}

impl Element<'_> {
    /// Returns `convert_number` of each of the first `max_count` numbers.
    pub fn decode_numbers<T>(self, max_count: usize, convert_number: impl Fn(f64) -> T) -> Result<Vec<T>> {
        macro_rules! decode_as {
            ($type:ty) => {{
                let chunks = self.payload.as_chunks().0.iter().take(max_count);
                chunks.map(|&bytes| convert_number(<$type>::from_le_bytes(bytes) as f64)).collect()
            }};
        }
        Ok(match self.data_type {
            1 => decode_as!(i8),
            2 => decode_as!(u8),
            3 => decode_as!(i16),
            4 | 17 => decode_as!(u16),
            5 => decode_as!(i32),
            6 => decode_as!(u32),
            7 => decode_as!(f32),
            9 => decode_as!(f64),
            12 => decode_as!(i64),
            13 => decode_as!(u64),
            data_type => return Err(make_corruption_error(format!("{data_type} is not a numeric data type"))),
        })
    }

    pub fn decode_code_units(self, max_count: usize) -> Result<Vec<u16>> {
        if self.data_type == UTF8_TYPE {
            // SciPy counts a character with two code units as one.
            return Ok(String::from_utf8_lossy(self.payload).encode_utf16().take(2 * max_count).collect());
        }
        self.decode_numbers(max_count, |code_unit| code_unit as u16)
    }

    /// Returns the element that a compressed element contains, with its tag. No more than its declared size is read.
    pub fn decompress_payload(self) -> Result<Vec<u8>> {
        let (mut decoder, mut tag) = (ZlibDecoder::new(self.payload), [0; TAG_LENGTH]);
        decoder.read_exact(&mut tag).map_err(make_corruption_error)?;
        let (_, byte_count) = parse_tag(tag);
        limits::DECOMPRESSED_BYTE_LIMIT.check_size([byte_count])?;
        // The decoder verifies the checksum only at the end of the stream, which may follow padding.
        let mut decoder = decoder.take((byte_count + TAG_LENGTH) as u64);
        let mut bytes = tag.to_vec();
        decoder.read_to_end(&mut bytes).map_err(make_corruption_error)?;
        if decoder.limit() == 0 {
            return Err(make_corruption_error(format!("a variable has more than its declared {byte_count} bytes")));
        }
        Ok(bytes)
    }
}

/// Returns the data type and the byte count.
fn parse_tag(tag: [u8; TAG_LENGTH]) -> (u32, usize) {
    let bits = u64::from_le_bytes(tag);
    (bits as u32, (bits >> 32) as usize)
}

pub struct ElementReader<'a> {
    /// The unread input.
    pub bytes: &'a [u8],
}

impl<'a> ElementReader<'a> {
    pub fn read_element(&mut self) -> Result<Element<'a>> {
        self.try_read_element().ok_or_else(make_truncation_error)
    }

    /// Checks that the input is long enough for `element_count` elements, before memory is allocated for them.
    pub fn check_element_count(&self, element_count: usize) -> Result<()> {
        if element_count > self.bytes.len() / TAG_LENGTH { Err(make_truncation_error()) } else { Ok(()) }
    }

    fn try_read_element(&mut self) -> Option<Element<'a>> {
        let (tag, remainder) = self.bytes.split_first_chunk()?;
        let (data_type, byte_count) = parse_tag(*tag);
        // A payload of at most four bytes is stored in the tag, with its size in the upper half of the type field.
        let inline_byte_count = (data_type >> 16) as usize;
        if inline_byte_count != 0 {
            self.bytes = remainder;
            return Some(Element { data_type: data_type & 0xffff, payload: tag[4..].get(..inline_byte_count)? });
        }
        let payload = remainder.get(..byte_count)?;
        let padded_size = if data_type == COMPRESSED_TYPE { byte_count } else { byte_count.next_multiple_of(8) };
        self.bytes = remainder.get(padded_size..).unwrap_or_default();
        Some(Element { data_type, payload })
    }
}

fn make_truncation_error() -> unbraid_core::Error {
    make_corruption_error("a variable is truncated")
}
