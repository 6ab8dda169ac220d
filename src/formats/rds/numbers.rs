//! Logical, integer and double vectors, which are either in memory or read from the file again.

use std::ops::Range;

use unbraid_core::Result;

use super::stream::Stream;
use crate::{error::make_corruption_error, file::File};

pub const BLOCK_LENGTH: u64 = 8_192;
/// A vector up to this length, such as the shape of a matrix, is always in memory.
const MAX_SHORT_LENGTH: u64 = 4;
/// A label column or a two-dimensional embedding is seldom longer.
const MAX_EXACT_LENGTH: u64 = 1 << 22;
const EXACT_CACHE_BYTE_COUNT: u64 = 250_000_000;
const COMPACT_CACHE_BYTE_COUNT: u64 = 500_000_000;
/// Vectors are read mostly in the order of the file. This bounds the time for a file that defeats that.
const MAX_PASS_COUNT: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum NumberType {
    Logical,
    Integer,
    Double,
}

impl NumberType {
    fn get_byte_count(self, length: u64) -> u64 {
        length.saturating_mul(if self == Self::Double { 8 } else { 4 })
    }

    /// Replaces `values` with the next `length` values of `stream`. NA becomes NaN.
    fn decode_values(self, stream: &mut Stream, length: u64, values: &mut Vec<f64>) -> Result<()> {
        let bytes = stream.read_bytes(self.get_byte_count(length))?;
        values.clear();
        if self == Self::Double {
            values.extend(bytes.as_chunks().0.iter().map(|&value_bytes| f64::from_be_bytes(value_bytes)));
        } else {
            let integers = bytes.as_chunks().0.iter().map(|&value_bytes| i32::from_be_bytes(value_bytes));
            values.extend(integers.map(|integer| if integer == i32::MIN { f64::NAN } else { integer.into() }));
        }
        Ok(())
    }
}

pub struct Numbers {
    pub number_type: NumberType,
    pub length: u64,
    /// An upper bound.
    pub nonzero_count: u64,
    /// Whether the first values that are not all zero are non-negative integers.
    pub has_counts: bool,
    storage: Storage,
}

enum Storage {
    Exact(Vec<f64>),
    /// Counts and gene indices nearly always fit 16 bits, whereas normalized and scaled values never do.
    Compact(Vec<u16>),
    Sequence {
        start: f64,
        step: f64,
    },
    /// The offset is in the decompressed stream.
    File {
        offset: u64,
    },
}

impl Numbers {
    pub fn from_sequence(number_type: NumberType, length: u64, start: f64, step: f64) -> Self {
        let storage = Storage::Sequence { start, step };
        Self { number_type, length, nonzero_count: length, has_counts: false, storage }
    }

    /// Returns `None` if `index` is out of range, or the vector is not in memory.
    pub fn get_value(&self, index: usize) -> Option<f64> {
        match &self.storage {
            Storage::Exact(values) => values.get(index).copied(),
            Storage::Compact(values) => values.get(index).map(|&value| value.into()),
            Storage::Sequence { start, step } => ((index as u64) < self.length).then_some(start + step * index as f64),
            Storage::File { .. } => None,
        }
    }
}

/// Decides which vectors stay in memory during the first pass. The decision affects only the time of reading.
#[derive(Default)]
pub struct NumberCache {
    exact_byte_count: u64,
    compact_byte_count: u64,
    block: Vec<f64>,
}

impl NumberCache {
    /// Consumes the length and the values of a vector. A slot of a sparse matrix is cached only in compact form.
    pub fn scan_vector(&mut self, stream: &mut Stream, number_type: NumberType, is_slot: bool) -> Result<Numbers> {
        let length = stream.read_length()?;
        stream.check_remaining_size(number_type.get_byte_count(length))?;
        let offset = stream.position();
        let mut storage = self.select_storage(length, is_slot).unwrap_or(Storage::File { offset });
        let (mut nonzero_count, mut has_counts) = (0, number_type != NumberType::Logical);
        for block_start in (0..length).step_by(BLOCK_LENGTH as usize) {
            number_type.decode_values(stream, BLOCK_LENGTH.min(length - block_start), &mut self.block)?;
            if nonzero_count == 0 {
                has_counts &= self.block.iter().all(|&value| value.is_nan() || value == (value as u64) as f64);
            }
            nonzero_count += self.block.iter().filter(|&&value| value != 0.0).count() as u64;
            match &mut storage {
                Storage::Exact(values) => values.extend_from_slice(&self.block),
                Storage::Compact(values) => {
                    if !append_compact_values(values, &self.block, length as usize) {
                        self.compact_byte_count -= 2 * length;
                        storage = Storage::File { offset };
                    }
                }
                _ => {}
            }
        }
        Ok(Numbers { number_type, length, nonzero_count, has_counts, storage })
    }

    fn select_storage(&mut self, length: u64, is_slot: bool) -> Option<Storage> {
        let fits_exact_cache =
            length <= MAX_EXACT_LENGTH && self.exact_byte_count + 8 * length <= EXACT_CACHE_BYTE_COUNT;
        if length <= MAX_SHORT_LENGTH || fits_exact_cache && !is_slot {
            self.exact_byte_count += 8 * length;
            return Some(Storage::Exact(Vec::with_capacity(length as usize)));
        }
        (self.compact_byte_count + 2 * length <= COMPACT_CACHE_BYTE_COUNT).then(|| {
            self.compact_byte_count += 2 * length;
            Storage::Compact(Vec::new())
        })
    }
}

/// Returns false if a value of `block` does not fit 16 bits, or there is no memory for `length` values.
fn append_compact_values(values: &mut Vec<u16>, block: &[f64], length: usize) -> bool {
    // The bits are compared, because a 64-bit integer vector stores NA as the bits of -0.0.
    let is_compact = |value: f64| f64::from(value as u16).to_bits() == value.to_bits();
    let is_appendable = block.iter().fold(true, |is_block_compact, &value| is_block_compact & is_compact(value))
        && values.try_reserve_exact(length - values.len()).is_ok();
    if is_appendable {
        values.extend(block.iter().map(|&value| value as u16));
    }
    is_appendable
}

/// Reads ranges of vectors. It decompresses the file once for all ranges that it reads in ascending order.
pub struct NumberReader<'a> {
    file: &'a File,
    stream: Option<Stream>,
    pass_count: usize,
    values: Vec<f64>,
}

impl<'a> NumberReader<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, stream: None, pass_count: 0, values: Vec::new() }
    }

    /// The caller bounds the length of `range`.
    pub fn read_range(&mut self, numbers: &Numbers, range: Range<u64>) -> Result<&[f64]> {
        let Range { start, end } = range;
        if start > end || end > numbers.length {
            return Err(make_corruption_error(format!("a vector has {} values, expected {end}", numbers.length)));
        }
        self.values.clear();
        match &numbers.storage {
            Storage::Exact(values) => self.values.extend_from_slice(&values[start as usize..end as usize]),
            Storage::Compact(values) => {
                self.values.extend(values[start as usize..end as usize].iter().map(|&value| f64::from(value)));
            }
            Storage::Sequence { start: first_value, step } => {
                self.values.extend(range.map(|index| first_value + step * index as f64));
            }
            Storage::File { offset } => {
                let mut stream = self.take_stream(offset + numbers.number_type.get_byte_count(start))?;
                numbers.number_type.decode_values(&mut stream, end - start, &mut self.values)?;
                self.stream = Some(stream);
            }
        }
        Ok(&self.values)
    }

    fn take_stream(&mut self, position: u64) -> Result<Stream> {
        let mut stream = match self.stream.take().filter(|stream| stream.position() <= position) {
            Some(stream) => stream,
            None if self.pass_count == MAX_PASS_COUNT => {
                return Err(make_corruption_error(format!("its vectors need over {MAX_PASS_COUNT} passes")));
            }
            None => {
                self.pass_count += 1;
                Stream::open(self.file)?
            }
        };
        stream.skip_bytes(position - stream.position())?;
        Ok(stream)
    }
}
