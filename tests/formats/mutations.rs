//! The fuzzer's random edits of a file.

use std::io::{Cursor, Read};

use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use unbraid_formats::File;
use unbraid_math::rng::Rng;
use zip::{CompressionMethod, ZipArchive};

use crate::{
    container_writers::{compress_gzip, write_zip},
    file_sets::read_raw_bytes,
};

const MAX_CONTENT_LENGTH: u64 = 1 << 20;
const TOKENS: [&str; 16] =
    ["0", "-1", "1e308", "NaN", "inf", "4294967296", "99999999", "0.5", "\n", ",", "\t", "\"", " ", "NA", "é", "/"];

/// Edits `bytes`, or more often the content of gzip or zip, which a checksum would otherwise protect.
///
/// `donor` is another input, from which a range may be spliced.
pub fn mutate_bytes(bytes: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    if rng.sample_index(4) > 0
        && let Some(mutant) = mutate_gzip_content(bytes, rng).or_else(|| mutate_zip_entry(bytes, rng))
    {
        *bytes = mutant;
        return;
    }
    for _ in 0..rng.sample_item(&[1, 1, 1, 2, 2, 4, 8]) {
        apply_edit(bytes, donor, rng);
    }
}

fn read_content(reader: impl Read) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    reader.take(MAX_CONTENT_LENGTH).read_to_end(&mut content).ok().map(|_| content)
}

fn mutate_content(content: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut mutant = content.to_vec();
    mutate_bytes(&mut mutant, content, rng);
    mutant
}

fn mutate_gzip_content(bytes: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    Some(compress_gzip(&mutate_content(&read_content(MultiGzDecoder::new(bytes))?, rng)))
}

fn mutate_zip_entry(bytes: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).ok().filter(|_| bytes.starts_with(b"PK"))?;
    let (mut entries, mutated_index) = (Vec::new(), rng.sample_index(archive.len()));
    for index in 0..archive.len() {
        let entry = archive.by_index(index).ok()?;
        let name = entry.name().ok()?.into_owned();
        let content = read_content(entry)?;
        entries.push(File::new(name, if index == mutated_index { mutate_content(&content, rng) } else { content }));
    }
    let method = rng.sample_item(&[CompressionMethod::Stored, CompressionMethod::Deflated]);
    entries.iter().map(|entry| &entry.name).all_unique().then(|| read_raw_bytes(&write_zip("", method, &entries)))
}

fn apply_edit(bytes: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    let start = rng.sample_index(bytes.len());
    let max_length = rng.sample_item(&[2, 8, 64, 1_024]);
    let length = 1 + rng.sample_index(max_length);
    let (range, replacement) = match rng.sample_index(10) {
        0 => (start..start + 1, vec![bytes.get(start).unwrap_or(&0) ^ (1 << rng.sample_index(8))]),
        1 => (start..start + 1, vec![rng.sample_index(256) as u8]),
        2..=4 => {
            let integer = sample_integer(bytes.len(), rng);
            let start = if rng.sample_index(2) == 0 { start - start % integer.len() } else { start };
            (start..start + integer.len(), integer)
        }
        5 => {
            let start = (start..bytes.len()).find(|&index| bytes[index].is_ascii_digit()).unwrap_or(start);
            let digit = rng.sample_index(10).to_string();
            (start..start + 1, if rng.sample_index(2) == 0 { digit.into() } else { rng.sample_item(&TOKENS).into() })
        }
        6 => (start..start, rng.sample_item(&TOKENS).into()),
        7 => (start..start + length, vec![]),
        edit_index => {
            let donor_bytes = donor.iter().skip(rng.sample_index(donor.len())).take(length).copied().collect_vec();
            (start..if edit_index == 8 { start } else { start + donor_bytes.len() }, donor_bytes)
        }
    };
    bytes.splice(range.start..range.end.min(bytes.len()), replacement);
}

/// Returns an integer of 2, 4 or 8 bytes in either byte order that is near 0, a power of two or `file_length`.
fn sample_integer(file_length: usize, rng: &mut Rng) -> Vec<u8> {
    let width = rng.sample_item(&[2, 4, 8]);
    let bases =
        [0, rng.sample_index(32) as u64, 1 << rng.sample_index(8 * width), 1 << (8 * width - 1), file_length as u64];
    let mut bytes =
        rng.sample_item(&bases).wrapping_add_signed(rng.sample_item(&[-1, 0, 1])).to_le_bytes()[..width].to_vec();
    if rng.sample_index(2) == 0 {
        bytes.reverse();
    }
    bytes
}
