//! Readers reject truncated files, and do not panic on corrupt ones. A new format adds its inputs to `file_sets.rs`.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use unbraid_core::Error;

use crate::{file_sets::*, fixtures::*, helpers::*};

#[test]
fn unmodified_file_sets_are_readable() {
    for FileSet { link, files, .. } in FILE_SETS.iter() {
        assert!(read_files(link, &mutate_file(files, 0, |_| {})).matrix.nonzero_count() > 0, "{}", files[0].name);
    }
}

#[test]
fn mat_reader_rejects_truncation_within_variable() {
    let files = [open_fixture("rates-v5.mat")];
    let is_readable =
        |&length: &usize| try_read_files("", &mutate_file(&files, 0, |bytes| bytes.truncate(length))).is_ok();
    let readable_count = (0..files[0].byte_count() as usize).filter(is_readable).count();
    assert_eq!(readable_count, 4, "five variables have four boundaries between them");
}

#[test]
fn matrix_market_reader_rejects_missing_entry() {
    let files = mutate_file(&make_tenx_directory(), 0, |bytes| bytes.truncate(bytes.len() - "7 12 1\n".len()));
    assert_error_contains(try_read_files("", &files), "incomplete");
}

/// The number of reads in each test of all file sets, so that more sets take no longer.
const READ_COUNT: usize = 5_632;

pub fn create_config(case_count: usize) -> ProptestConfig {
    let (cases, rng_seed) = (case_count as u32, RngSeed::Fixed(1));
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(create_config(READ_COUNT / FILE_SETS.len()))]

    #[test]
    fn readers_reject_truncated_files(offset: Index) {
        for FileSet { link, files, is_length_checked, .. } in FILE_SETS.iter() {
            let files = mutate_file(files, 0, |bytes| bytes.truncate(offset.index(bytes.len())));
            let error = check_consistency(link, &files).err();
            let is_expected_error = matches!(&error, Some(Error::File { name, .. }) if *name == files[0].name);
            prop_assert!(
                is_expected_error || !is_length_checked,
                "{} at {} bytes: {error:?}", files[0].name, files[0].byte_count()
            );
        }
    }

    #[test]
    fn mutated_files_are_consistent_or_rejected(
        file_index: Index,
        mutations in vec((any::<Index>(), prop_oneof![any::<u8>(), select(b"\0\xff\n,;\"# 1".to_vec())]), 1..12),
    ) {
        for FileSet { link, files, .. } in FILE_SETS.iter() {
            _ = check_consistency(link, &mutate_file(files, file_index.index(files.len()), |bytes| {
                for (offset, byte) in mutations.iter().take(bytes.len()) {
                    *offset.get_mut(bytes) = *byte;
                }
            }));
        }
    }
}

proptest! {
    #![proptest_config(create_config(256))]

    #[test]
    fn random_tables_are_consistent_or_rejected(
        table in "((1|2.5|3,5|a|b|cell|neuron|trial|value|Total|NA|#| |\"|)[,,,;\t ]?\n?){0,40}",
    ) {
        _ = check_consistency("", &[make_text_file("table.csv", &table)]);
    }
}
