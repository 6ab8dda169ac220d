//! A file that refers to ranges of other files, so that an export does not hold their bytes.

use std::{io, ops::Range};

use crate::file::{ByteSource, File};

/// The concatenation of a byte range of each file.
pub(super) struct SegmentSource(pub Vec<(File, Range<u64>)>);

impl ByteSource for SegmentSource {
    fn byte_count(&self) -> u64 {
        self.0.iter().map(|(_, range)| range.end - range.start).sum()
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        for (file, range) in &self.0 {
            let byte_count = (range.end - range.start).saturating_sub(offset).min(buffer.len() as u64) as usize;
            if let Some(segment_buffer @ [_, ..]) = buffer.split_off_mut(..byte_count) {
                file.read_at(range.start + offset, segment_buffer)?;
            }
            offset = offset.saturating_sub(range.end - range.start);
        }
        Ok(())
    }
}
