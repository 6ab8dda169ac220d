//! Adapts a [`File`] to the input trait of `hdf5_pure`.

use std::{
    io::{BufReader, Read, Seek},
    sync::Mutex,
};

use hdf5_pure::{FormatError, Source};

use super::{append::BaseFile, layout_patches::LayoutPatches};
use crate::file::{File, SourceCursor};

pub struct Hdf5Source {
    byte_count: u64,
    reader: Mutex<BufReader<SourceCursor>>,
    /// `None` if the file has no superblock with 64-bit addresses.
    layout_patches: Option<Mutex<LayoutPatches>>,
}

impl Hdf5Source {
    pub fn new(file: &File) -> Self {
        let layout_patches = BaseFile::open(file).ok().map(LayoutPatches::new).map(Mutex::new);
        Self { byte_count: file.byte_count(), reader: Mutex::new(file.open_reader()), layout_patches }
    }
}

impl Source for Hdf5Source {
    fn len(&self) -> u64 {
        self.byte_count
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), FormatError> {
        let mut reader = self.reader.lock().expect("no thread panics while it holds the lock");
        // A relative seek preserves the reader's buffer.
        reader
            .stream_position()
            .and_then(|position| reader.seek_relative(offset.wrapping_sub(position) as i64))
            .and_then(|()| reader.read_exact(buffer))
            .map_err(|error| FormatError::Source(error.to_string()))
    }

    fn read_metadata_at(&self, offset: u64, byte_count: usize) -> Result<Vec<u8>, FormatError> {
        let mut bytes = self.read_exact_at(offset, byte_count)?;
        if let Some(patches) = &self.layout_patches {
            patches.lock().expect("no thread panics while it holds the lock").patch_metadata(offset, &mut bytes);
        }
        Ok(bytes)
    }
}
