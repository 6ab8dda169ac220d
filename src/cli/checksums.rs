//! The list of the files that a command wrote, in the format of `sha256sum`.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use unbraid_core::{NamedMap, text::format_hex};

const READ_BUFFER_SIZE: usize = 1 << 20;

/// Hexadecimal SHA-256 digests by file name.
pub type Checksums = NamedMap<String>;

/// Returns the entries of the file at `path`, or none if it cannot be read.
pub fn read_checksums(path: &Path) -> Checksums {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|line| line.split_once("  ")).map(|(digest, name)| (name.into(), digest.into())).collect()
}

pub fn format_checksums(checksums: &Checksums) -> String {
    checksums.iter().map(|(name, digest)| format!("{digest}  {name}\n")).join("")
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    copy_and_hash(fs::File::open(path)?, io::sink())
}

/// Copies `reader` to `writer`, and returns the digest of its bytes.
pub fn copy_and_hash(reader: impl Read, mut writer: impl Write) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(READ_BUFFER_SIZE, reader), Sha256::new());
    while let buffer @ [_, ..] = reader.fill_buf()? {
        hasher.update(buffer);
        writer.write_all(buffer)?;
        let byte_count = buffer.len();
        reader.consume(byte_count);
    }
    Ok(format_hex(&hasher.finalize()))
}
