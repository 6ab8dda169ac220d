//! The file to which objects are appended, and its superblock (II.A).

use std::iter::successors;

use unbraid_core::Result;

use super::{
    checksum::append_checksum,
    group::UNDEFINED_ADDRESS,
    reader::{FieldReader, make_unsupported_error},
    segments::SegmentSource,
};
use crate::file::{ByteSource, File};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

pub struct BaseFile {
    file: File,
    /// The size of the user block that precedes the superblock. The block is not copied.
    pub(crate) base_offset: u64,
    version: usize,
}

impl BaseFile {
    /// Returns a file that consists of a superblock.
    pub fn create_empty() -> Self {
        let addresses = [UNDEFINED_ADDRESS; 4].map(u64::to_le_bytes);
        let superblock = append_checksum([SIGNATURE, &[2, 8, 8, 0], addresses.as_flattened()].concat());
        Self { file: File::new("", superblock), base_offset: 0, version: 2 }
    }

    pub fn open(file: &File) -> Result<Self> {
        for base_offset in successors(Some(0), |&offset| Some(512.max(2 * offset))) {
            let mut reader = FieldReader::new(file, base_offset, 0);
            if reader.read_bytes(8)? == SIGNATURE {
                let version = reader.read_integer(1)? as usize;
                reader.skip_bytes(if version < 2 { 4 } else { 0 });
                if version > 3 || reader.read_bytes(2)? != [8, 8] {
                    break;
                }
                return Ok(Self { file: file.clone(), base_offset, version });
            }
        }
        Err(make_unsupported_error("addresses that are not 64-bit"))
    }

    /// Returns the address at which the appended bytes start.
    pub(super) fn get_end_address(&self) -> u64 {
        self.file.byte_count() - self.base_offset
    }

    pub(crate) fn open_reader(&self) -> FieldReader {
        FieldReader::new(&self.file, self.base_offset, 0)
    }

    pub(super) fn read_root_address(&self) -> Result<u64> {
        let ([.., root_offset], mut reader) = (self.get_field_offsets(), self.open_reader());
        reader.address = root_offset as u64;
        reader.read_integer(8)
    }

    /// Returns the offsets of the base address, the end-of-file address and the root group's address.
    fn get_field_offsets(&self) -> [usize; 3] {
        if self.version < 2 { [24, 40, 64].map(|offset| offset + 4 * self.version) } else { [12, 28, 36] }
    }

    /// Appends `source`, which is read only when the file is.
    pub(super) fn append_source(&mut self, source: impl ByteSource + 'static) {
        let segments = [self.file.clone(), File::new("", source)].map(|file| (file.clone(), 0..file.byte_count()));
        self.file = File::new("", SegmentSource(segments.into()));
    }

    /// Returns the file with the root group at `root_address`.
    pub(super) fn into_file(self, root_address: u64) -> Result<File> {
        let offsets @ [.., root_offset] = self.get_field_offsets();
        let mut superblock = self.open_reader().read_bytes(root_offset as u64 + 8)?;
        for (offset, address) in offsets.into_iter().zip([0, self.get_end_address(), root_address]) {
            superblock[offset..][..8].copy_from_slice(&address.to_le_bytes());
        }
        if self.version < 2 {
            // Clears the cached symbol table of the previous root group.
            superblock.extend([0; 24]);
        } else {
            superblock = append_checksum(superblock);
        }
        let superblock_size = superblock.len() as u64;
        let content_range = self.base_offset + superblock_size..self.file.byte_count();
        let segments = vec![(File::new("", superblock), 0..superblock_size), (self.file, content_range)];
        Ok(File::new("", SegmentSource(segments)))
    }
}
