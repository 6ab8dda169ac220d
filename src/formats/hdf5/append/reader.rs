//! Reads the little-endian fields of HDF5 metadata.

use std::io::{BufReader, Read, Seek};

use unbraid_core::{Error, Result};

use crate::{
    error::make_corruption_error,
    file::{File, SourceCursor},
};

pub struct FieldReader {
    source: BufReader<SourceCursor>,
    /// The position of the superblock in the file, to which every address is relative.
    base_offset: u64,
    /// The address of the next field.
    pub address: u64,
    /// The number of bytes that may still be read. It ends the traversal of a cyclic structure.
    byte_budget: u64,
}

impl FieldReader {
    pub fn new(file: &File, base_offset: u64, address: u64) -> Self {
        Self { source: file.open_reader(), base_offset, address, byte_budget: file.byte_count() }
    }

    pub fn skip_bytes(&mut self, byte_count: u64) {
        self.address = self.address.saturating_add(byte_count);
    }

    pub fn read_bytes(&mut self, byte_count: u64) -> Result<Vec<u8>> {
        self.byte_budget = (self.byte_budget.checked_sub(byte_count))
            .ok_or_else(|| make_corruption_error("the metadata of a group is larger than the file"))?;
        let (mut bytes, offset) = (vec![0; byte_count as usize], self.base_offset.saturating_add(self.address));
        // A relative seek preserves the buffer of `source`.
        self.source
            .stream_position()
            .and_then(|position| self.source.seek_relative(offset.wrapping_sub(position) as i64))
            .and_then(|()| self.source.read_exact(&mut bytes))
            .map_err(make_corruption_error)?;
        self.skip_bytes(byte_count);
        Ok(bytes)
    }

    pub fn read_integer(&mut self, byte_count: u64) -> Result<u64> {
        Ok(self.read_bytes(byte_count)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Reads the null-terminated string at `address`.
    pub fn read_c_string(&mut self, address: u64) -> Result<Vec<u8>> {
        self.address = address;
        let mut bytes = Vec::new();
        while let byte @ 1.. = self.read_integer(1)? {
            bytes.push(byte as u8);
        }
        Ok(bytes)
    }

    /// Checks that the structure at `address` starts with `signature`, and moves to the field that follows it.
    pub fn open_structure(&mut self, address: u64, signature: &str) -> Result<()> {
        self.address = address;
        if self.read_bytes(signature.len() as u64)? != signature.as_bytes() {
            return Err(make_corruption_error(format!("the signature {signature} is missing at address {address}")));
        }
        Ok(())
    }
}

pub fn make_unsupported_error(feature: &str) -> Error {
    Error::Data(format!("Results cannot be added to an HDF5 file with {feature}. Save it again with anndata."))
}
