//! What the name of a column suggests in a long table, a table of spike times or a table of trials.

use itertools::Itertools;

use super::names::split_words;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hint {
    Gene,
    Neuron,
    /// Usually a neuron in a recording, but a label in a table of cells.
    Source,
    /// A neuron in a recording, and otherwise a row of the matrix.
    Cell,
    Sample,
    Trial,
    Condition,
    Time,
    Value,
}

/// The nouns that name a kind of column if they are the last word of its name, apart from [`IDENTIFIER_SUFFIXES`].
#[rustfmt::skip]
const HEAD_NOUNS: &[(Hint, &[&str])] = &[
    (Hint::Gene, &["gene", "symbol", "ensembl", "transcript", "protein", "marker"]),
    (Hint::Neuron, &["neuron", "unit"]),
    (Hint::Source, &["cluster", "clu", "roi", "template", "channel", "chan", "ch", "electrode", "tetrode"]),
    (Hint::Cell, &["cell"]),
    (Hint::Sample, &["barcode", "sample", "spot", "nucleus"]),
    (Hint::Trial, &["trial", "repeat", "repetition", "rep", "sweep", "presentation", "episode"]),
];
const IDENTIFIER_SUFFIXES: &[&str] = &["id", "name", "number", "num", "no", "nr", "n", "index", "idx", "ix", "key"];
/// The words that end the part of a name that has its head noun, as in `time_in_trial`.
const PREPOSITIONS: &[&str] = &["in", "within", "per", "from", "since", "after", "to"];
/// The nouns of recording channels, each of which may have several units.
pub const CHANNEL_NOUNS: &[&str] = &["channel", "chan", "ch", "electrode", "tetrode"];
/// The nouns of animals, and of locations in one. A neuron belongs to only one of each.
pub const ANIMAL_NOUNS: &[&str] = &["animal", "subject", "mouse", "rat", "monkey"];
pub const LOCATION_NOUNS: &[&str] = &["area", "region", "hemisphere", "probe", "shank"];
/// The words that suggest a kind of column anywhere in its name.
#[rustfmt::skip]
const WORDS: &[(Hint, &[&str])] = &[
    (Hint::Value, &[
        "value", "count", "rate", "fr", "activity", "dff", "expression", "expr", "umi", "tpm", "intensity",
    ]),
    (Hint::Time, &["time", "t", "timestamp", "ts", "ms", "sec", "second", "bin", "frame", "onset", "offset"]),
    (Hint::Condition, &[
        "stimulus", "stim", "condition", "cond", "choice", "decision", "outcome", "orientation", "direction",
        "contrast", "dose", "treatment", "type", "block", "session",
    ]),
];

/// Returns the runs of letters in `name`, in lowercase.
pub fn list_words(name: &str) -> Vec<String> {
    let words = split_words(name).flat_map(|word| word.split(|character: char| !character.is_alphabetic()));
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Returns whether `name` contains one of `nouns` as a word, in the singular or the plural.
pub fn has_word(name: &str, nouns: &[&str]) -> bool {
    list_words(name)
        .iter()
        .cartesian_product(nouns)
        .any(|(word, noun)| matches!(word.strip_prefix(noun), Some("" | "s")))
}

/// Returns the hint of the noun that `name` identifies: a trial for `trial_id`, but none for `trial_type`.
pub fn find_noun_hint(name: &str) -> Option<Hint> {
    let is_suffix = |text: &str| IDENTIFIER_SUFFIXES.contains(&text.trim_end_matches('s'));
    let words = list_words(name).into_iter().take_while(|word| !PREPOSITIONS.contains(&word.as_str()));
    let head_word = words.filter(|word| !is_suffix(word)).last()?;
    let is_head =
        |noun: &&str| head_word.strip_prefix(noun).is_some_and(|rest| matches!(rest, "" | "s") || is_suffix(rest));
    HEAD_NOUNS.iter().find(|(_, nouns)| nouns.iter().any(is_head)).map(|&(hint, _)| hint)
}

pub fn find_hint(name: &str) -> Option<Hint> {
    find_noun_hint(name).or_else(|| WORDS.iter().find(|(_, words)| has_word(name, words)).map(|&(hint, _)| hint))
}

/// Returns whether `name` suggests times, which may also be sample numbers.
pub fn is_time_name(name: &str) -> bool {
    find_hint(name) == Some(Hint::Time) || has_word(name, &["sample", "start", "stop", "end"])
}
