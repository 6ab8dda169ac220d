//! Compares file and sample names as sequences of words, so that `s1` matches `s1_barcodes` but not `s10`.

use itertools::Itertools;

/// Returns the alphanumeric runs of `name`, in lowercase.
pub fn split_tokens(name: &str) -> Vec<String> {
    let tokens = name.split(|character: char| !character.is_alphanumeric());
    tokens.filter(|token| !token.is_empty()).map(str::to_lowercase).collect()
}

/// Returns the indices of the longest of `patterns` that occur in `tokens`. An empty pattern never occurs.
pub fn find_best_matches(patterns: &[impl AsRef<[String]>], tokens: &[String]) -> Vec<usize> {
    let is_contained =
        |pattern: &[String]| !pattern.is_empty() && tokens.windows(pattern.len()).any(|window| window == pattern);
    let indices = patterns.iter().positions(|pattern| is_contained(pattern.as_ref()));
    indices.max_set_by_key(|&index| patterns[index].as_ref().len())
}

/// Returns the number of leading items that all of `sequences` have in common.
pub fn count_common_items<T: PartialEq>(sequences: impl Iterator<Item = impl Iterator<Item = T>>) -> usize {
    let mut sequences = sequences.collect_vec();
    let is_next_item_common =
        |_: &usize| matches!(sequences.iter_mut().map(Iterator::next).all_equal_value(), Ok(Some(_)));
    (0..).take_while(is_next_item_common).count()
}
