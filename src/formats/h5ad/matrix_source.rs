//! The values or the column indices of a sparse matrix as a sequence of bytes, without a copy.

use std::io::{self, Read};

use unbraid_math::csr_matrix::CsrMatrix;

use crate::file::ByteSource;

/// The size of a value and of a column index.
const ELEMENT_SIZE: u64 = 4;

/// Returns the bytes of one row.
pub type RowGetter = fn(&CsrMatrix, usize) -> &[u8];

pub struct MatrixSource {
    pub matrix: CsrMatrix,
    /// The number of values before each row, followed by their total.
    pub offsets: Vec<u64>,
    pub get_row: RowGetter,
}

impl ByteSource for MatrixSource {
    fn byte_count(&self) -> u64 {
        ELEMENT_SIZE * self.offsets[self.matrix.row_count()]
    }

    fn read_at(&self, offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let start_row = self.offsets.partition_point(|&row_offset| ELEMENT_SIZE * row_offset <= offset) - 1;
        for row in start_row..self.matrix.row_count() {
            let skipped_count = offset.saturating_sub(ELEMENT_SIZE * self.offsets[row]) as usize;
            let read_count = (&(self.get_row)(&self.matrix, row)[skipped_count..]).read(buffer)?;
            buffer = &mut buffer[read_count..];
            if buffer.is_empty() {
                break;
            }
        }
        Ok(())
    }
}
