//! Splits the name of an axis, a variable or a file into words, to compare names in any case and number.

use itertools::Itertools;

/// Returns the words of `name`, singular and in lowercase: `TimeBins` and `time_bins` give `time` and `bin`.
pub fn split_words(name: &str) -> Vec<String> {
    let characters = name.chars().collect_vec();
    let is_same_word = |left: &char, right: &char| {
        left.is_alphanumeric() && right.is_alphanumeric() && !(left.is_lowercase() && right.is_uppercase())
    };
    let words = characters.chunk_by(is_same_word).filter(|word| word[0].is_alphanumeric());
    words.map(|word| make_singular(&String::from_iter(word).to_lowercase())).collect()
}

fn make_singular(word: &str) -> String {
    // The first matching ending applies. An ending that maps to itself is not a plural.
    const ENDINGS: [(&str, &str); 10] = [
        ("uli", "ulus"),
        ("indices", "index"),
        ("ies", "y"),
        ("sses", "ss"),
        ("tches", "tch"),
        ("ss", "ss"),
        ("us", "us"),
        ("axes", "axis"),
        ("axis", "axis"),
        ("s", ""),
    ];
    let replace_ending = |&(plural, singular): &(&str, &str)| Some(word.strip_suffix(plural)?.to_string() + singular);
    ENDINGS.iter().find_map(replace_ending).filter(|_| word.len() > 2).unwrap_or_else(|| word.into())
}
