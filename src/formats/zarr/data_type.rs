//! The data types of Zarr arrays, and the decoding of strings.

use serde_json::Value;
use unbraid_core::Result;

use crate::{error::make_corruption_error, store::NumberKind};

#[derive(Clone, Copy, PartialEq)]
pub enum DataType {
    Boolean,
    /// With the size in bytes.
    Number(NumberKind, usize),
    /// Null-padded UTF-8, with the size in bytes.
    FixedBytes(usize),
    /// Null-padded UTF-32, with the size in bytes.
    FixedUtf32(usize),
    /// UTF-8 of variable length.
    String,
    Unsupported,
}

/// The NumPy code and the name in format 3 of each numeric type.
const NUMBER_TYPES: [(&str, &str, NumberKind, usize); 11] = [
    ("i1", "int8", NumberKind::I8, 1),
    ("i2", "int16", NumberKind::I16, 2),
    ("i4", "int32", NumberKind::I32, 4),
    ("i8", "int64", NumberKind::I64, 8),
    ("u1", "uint8", NumberKind::U8, 1),
    ("u2", "uint16", NumberKind::U16, 2),
    ("u4", "uint32", NumberKind::U32, 4),
    ("u8", "uint64", NumberKind::U64, 8),
    ("f2", "float16", NumberKind::F16, 2),
    ("f4", "float32", NumberKind::F32, 4),
    ("f8", "float64", NumberKind::F64, 8),
];

impl DataType {
    /// Parses a NumPy type of format 2, such as `<f4`.
    pub fn parse_numpy(text: &str) -> Self {
        let code = text.trim_start_matches(['<', '>', '|']);
        let length = code.get(1..).and_then(|length| length.parse::<usize>().ok()).filter(|&length| length > 0);
        match (code.chars().next(), length) {
            (Some('b'), Some(1)) => Self::Boolean,
            (Some('O'), _) => Self::String,
            (Some('S'), Some(length)) => Self::FixedBytes(length),
            (Some('U'), Some(length)) => Self::FixedUtf32(length.saturating_mul(4)),
            _ => Self::find_number_type(|[numpy_code, _]| numpy_code == code),
        }
    }

    /// Parses a type of format 3, which is a name, or an object with a name and a configuration.
    pub fn parse_named(json: &Value) -> Self {
        let name = json.get("name").unwrap_or(json).as_str().unwrap_or_default();
        let size = json["configuration"]["length_bytes"].as_u64().and_then(|size| usize::try_from(size).ok());
        match (name, size) {
            ("bool", _) => Self::Boolean,
            ("string" | "bytes" | "variable_length_bytes", _) => Self::String,
            ("null_terminated_bytes", Some(size @ 1..)) => Self::FixedBytes(size),
            ("fixed_length_utf32", Some(size @ 1..)) => Self::FixedUtf32(size),
            _ => Self::find_number_type(|[_, type_name]| type_name == name),
        }
    }

    fn find_number_type(predicate: impl Fn([&str; 2]) -> bool) -> Self {
        let entry = NUMBER_TYPES.into_iter().find(|&(code, name, ..)| predicate([code, name]));
        entry.map_or(Self::Unsupported, |(.., kind, size)| Self::Number(kind, size))
    }

    /// Returns the size of an element in bytes, or `None` if it varies or is unknown.
    pub fn get_element_size(self) -> Option<usize> {
        match self {
            Self::Boolean => Some(1),
            Self::Number(_, size) | Self::FixedBytes(size) | Self::FixedUtf32(size) => Some(size),
            Self::String | Self::Unsupported => None,
        }
    }

    /// Decodes a decompressed chunk of `string_count` strings.
    pub fn decode_strings(self, bytes: &[u8], is_big_endian: bool, string_count: usize) -> Result<Vec<String>> {
        let decode_utf8 = |element: &[u8]| String::from_utf8_lossy(element).trim_end_matches('\0').into();
        let decode_utf32 = |element: &[u8]| {
            let decode_code = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let codes = element.as_chunks().0.iter().copied().map(decode_code).take_while(|&code| code != 0);
            codes.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        };
        match self {
            Self::FixedBytes(size) => Ok(bytes.chunks_exact(size).take(string_count).map(decode_utf8).collect()),
            Self::FixedUtf32(size) => Ok(bytes.chunks_exact(size).take(string_count).map(decode_utf32).collect()),
            _ => decode_variable_strings(bytes, string_count)
                .ok_or_else(|| make_corruption_error("the lengths of a chunk's strings do not match its size")),
        }
    }
}

/// Decodes `vlen-utf8`: the number of strings, and then each after its length. Both are 32-bit little-endian.
fn decode_variable_strings(bytes: &[u8], string_count: usize) -> Option<Vec<String>> {
    let (_, mut bytes) =
        bytes.split_first_chunk().filter(|(count, _)| u32::from_le_bytes(**count) as usize == string_count)?;
    let read_string = |_| {
        let (length, remaining_bytes) = bytes.split_first_chunk()?;
        let (text, remaining_bytes) = remaining_bytes.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        bytes = remaining_bytes;
        Some(String::from_utf8_lossy(text).into())
    };
    (0..string_count).map(read_string).collect()
}
