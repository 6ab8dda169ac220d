//! An oversized table is refused before it is parsed.

use std::io;

use unbraid_formats::ByteSource;

use super::*;

/// A header followed by repetitions of a line, which takes no memory.
struct RepeatedSource {
    header: &'static str,
    line: &'static str,
    line_count: u64,
}

impl ByteSource for RepeatedSource {
    fn byte_count(&self) -> u64 {
        self.header.len() as u64 + self.line_count * self.line.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (offset, line_length) = (offset as usize, self.line.len());
        let header = self.header.as_bytes().get(offset..).unwrap_or_default();
        let lines = self.line.repeat(buffer.len() / line_length + 2);
        let lines = &lines.as_bytes()[offset.saturating_sub(self.header.len()) % line_length..];
        io::Read::read_exact(&mut io::Read::chain(header, lines), buffer)
    }
}

#[test]
fn declared_size_of_gzipped_table_is_checked_first() {
    let bytes = [&[0x1f, 0x8b][..], &vec![0; 4_200_000], &u32::MAX.to_le_bytes()].concat();
    assert_error_contains(try_read_files("", &[File::new("table.csv.gz", bytes)]), "4,294,967,295 needed");
}

#[test]
fn too_many_rows_are_counted_without_parsing_them() {
    let source = RepeatedSource { header: "gene1,gene2\n", line: "1,2\n", line_count: 16_000_001 };
    assert_error_contains(try_read_files("", &[File::new("tall.csv", source)]), "Rows: 16,000,001 needed");
}
