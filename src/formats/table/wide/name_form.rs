//! Compares the form of a row's or a column's name with that of the other names on its axis.

use std::array;

use itertools::Itertools;

use crate::table::names::{
    has_barcode, has_cell_annotation_word, has_noun, is_coordinate_name, is_gene_property_name, is_read_counter_name,
    is_short_symbol, split_words,
};

const MAX_SAMPLE_SIZE: usize = 2_000;
/// A property is usual if this fraction of the matrix's names has it, or [`MIN_USUAL_COUNT`] of them and the smaller
/// fraction.
const USUAL_FRACTIONS: [f64; 2] = [0.1, 0.02];
const MIN_USUAL_COUNT: usize = 10;
/// This many plain names are the matrix, however many phrases surround them.
const MIN_PANEL_SIZE: usize = 5;
/// If this fraction of the matrix's names is of a series, every other name is unusual.
const MIN_SERIES_FRACTION: f64 = 0.8;
/// Few gene symbols with lowercase letters alone are this long, and few other ones without a digit are longer than the
/// next.
const MIN_WORD_LENGTH: usize = 4;
const MAX_CAPITALIZED_SYMBOL_LENGTH: usize = 7;
/// These mark a feature that was measured in addition to the genes of the reference genome.
const CONSTRUCT_NOUNS: &[&str] = &["adt", "egfp", "ercc", "gfp", "guide", "protein", "spike", "spikein", "transgene"];
const NAME_PROPERTIES: [fn(&str) -> bool; 7] = [
    |name| name.contains(char::is_lowercase),
    |name| name.starts_with(char::is_lowercase),
    |name| name.contains('_'),
    is_phrase,
    has_annotation_word,
    is_read_counter_name,
    is_coordinate_name,
];
const LOWERCASE_INITIAL_INDEX: usize = 1;

/// In ascending order of the evidence that the row or the column is not part of the matrix.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum NameForm {
    /// One of a series, such as barcodes, `unit_7` or Ensembl identifiers.
    Serial,
    /// Like the other names.
    Usual,
    /// Unlike the other names, but possibly a gene or a sample, such as `tdTomato`.
    Unusual,
    /// Unlike the other names, and made of words, such as `cell_cycle`.
    Phrase,
    /// Unlike the other names, and with a word for metadata, such as `dose_uM`.
    Annotation,
}

#[derive(Default)]
pub struct NameProfile {
    /// The letters that the names of each series share.
    series_stems: Vec<String>,
    is_series: bool,
    /// Whether nearly all names of the matrix have a digit or a barcode.
    is_numbered: bool,
    usual_properties: [bool; NAME_PROPERTIES.len()],
}

impl NameProfile {
    pub fn new(names: &[String]) -> Self {
        let sample = sample_indices(names.len(), MAX_SAMPLE_SIZE).into_iter().map(|index| names[index].as_str());
        let sample = sample.filter(|name| !name.is_empty()).collect_vec();
        let mut profile = Self { series_stems: find_series_stems(&sample), ..Self::default() };
        let matrix_names = profile.find_matrix_names(&sample);
        let has_fraction = |count: usize, fraction: f64| count as f64 >= fraction * matrix_names.len() as f64;
        let serial_count = matrix_names.iter().filter(|name| profile.is_serial(name)).count();
        profile.is_series = serial_count > 0 && has_fraction(serial_count, MIN_SERIES_FRACTION);
        let numbered_count = matrix_names.iter().filter(|name| has_number(name)).count();
        profile.is_numbered = has_fraction(numbered_count, MIN_SERIES_FRACTION);
        profile.usual_properties = array::from_fn(|property| {
            let count = matrix_names.iter().filter(|name| NAME_PROPERTIES[property](name)).count();
            has_fraction(count, USUAL_FRACTIONS[usize::from(count >= MIN_USUAL_COUNT)])
        });
        profile
    }

    /// Returns whether nearly all names of the matrix are [`NameForm::Serial`].
    pub fn is_series(&self) -> bool {
        self.is_series
    }

    /// Returns whether `name` has no digit or barcode, although nearly all names of the matrix do.
    pub fn lacks_number(&self, name: &str) -> bool {
        self.is_numbered && !has_number(name)
    }

    pub fn classify(&self, name: &str) -> NameForm {
        let has_unusual_property =
            || NAME_PROPERTIES.iter().zip(self.usual_properties).any(|(test, is_usual)| !is_usual && test(name));
        // The symbols of fish and flies are in lowercase, and some are words.
        let is_lowercase_symbol =
            self.usual_properties[LOWERCASE_INITIAL_INDEX] && is_lowercase_name(name) && !has_annotation_word(name);
        if self.is_serial(name) {
            NameForm::Serial
        } else if !self.is_series && (is_lowercase_symbol || !has_unusual_property()) {
            NameForm::Usual
        } else if !is_variable_name(name) {
            NameForm::Unusual
        } else if has_annotation_word(name) || is_read_counter_name(name) {
            NameForm::Annotation
        } else if (is_phrase(name) || is_lowercase_name(name)) && !has_noun(name, CONSTRUCT_NOUNS) {
            NameForm::Phrase
        } else {
            NameForm::Unusual
        }
    }

    fn is_serial(&self, name: &str) -> bool {
        has_barcode(name)
            || name.contains(|character: char| character.is_ascii_digit())
                && self.series_stems.iter().any(|stem| iter_letters(name).eq(stem.chars()))
    }

    /// Returns the part of `names` that is left without the blocks of annotation at both ends.
    fn find_matrix_names<'a>(&self, names: &'a [&'a str]) -> &'a [&'a str] {
        let is_plain = |name: &&str| {
            self.is_serial(name) || !is_phrase(name) && !has_annotation_word(name) && !is_coordinate_name(name)
        };
        let plain_mask = names.iter().map(is_plain).collect_vec();
        let pair_starts = plain_mask.array_windows().positions(|&[left, right]| left && right).collect_vec();
        // A few plain names, such as `HGNC` and `OMIM`, are annotation beside many samples that are named in words.
        let phrase_count = names.iter().filter(|name| is_phrase(name) && !has_annotation_word(name)).count();
        let is_matrix_length =
            |length: usize| 10 * length >= names.len() && (length >= MIN_PANEL_SIZE || 2 * length >= phrase_count);
        match (pair_starts.first(), pair_starts.last()) {
            (Some(&first), Some(&last)) if is_matrix_length(last + 2 - first) => {
                let names = &names[first..last + 2];
                // The plain names at the end of a series are not part of it.
                match names.iter().positions(|name| self.is_serial(name)).minmax().into_option() {
                    Some((first, last)) if 2 * (last + 1 - first) >= names.len() => &names[first..=last],
                    _ => names,
                }
            }
            _ => &names[names.len() / 4..names.len() - names.len() / 4],
        }
    }
}

/// Returns the letters of each group of `names` that differ only in their numbers, if it is a large part of them.
fn find_series_stems(names: &[&str]) -> Vec<String> {
    let numbered_names = names.iter().filter(|name| name.contains(|character: char| character.is_ascii_digit()));
    let groups = numbered_names.into_group_map_by(|name| iter_letters(name).collect::<String>());
    let symbol_count = names.iter().filter(|name| !is_phrase(name) && !is_coordinate_name(name)).count();
    let is_series = |(_, members): &(String, Vec<&&str>)| {
        // An embedding is the matrix only in a table without genes. Clusterings at several resolutions are phrases.
        let is_embedding = is_coordinate_name(members[0]) && symbol_count > 2;
        let size_ratio = if is_phrase(members[0]) { 2 } else { 5 };
        members.len() > 1 && size_ratio * members.len() >= names.len() && !is_embedding
    };
    let series = groups.into_iter().filter(is_series).collect_vec();
    // Numbered components beside a majority of symbols are judged by their values.
    let member_count: usize = series.iter().map(|(_, members)| members.len()).sum();
    series.into_iter().filter(|_| 2 * member_count >= symbol_count).map(|(stem, _)| stem).collect()
}

fn has_number(name: &str) -> bool {
    name.contains(char::is_numeric) || has_barcode(name)
}

fn iter_letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|character| character.is_alphabetic())
}

/// Returns whether `name` has only the characters of a variable's name and its unit.
fn is_variable_name(name: &str) -> bool {
    name.chars().all(|character| character.is_alphanumeric() || "_ .,:-/%#°()[]".contains(character))
}

fn is_lowercase_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|character| character.is_lowercase() || character == '-')
}

fn has_annotation_word(name: &str) -> bool {
    has_cell_annotation_word(name) || is_gene_property_name(name) && !is_short_symbol(name)
}

/// Returns whether `name` is made of words, as the name of a variable is, and no gene symbol or numbered name is.
pub fn is_phrase(name: &str) -> bool {
    let is_lowercase = |word: &str| !word.is_empty() && word.chars().all(char::is_lowercase);
    let is_capitalized = |word: &str| word.starts_with(char::is_uppercase) && word.get(1..).is_some_and(is_lowercase);
    // A number after a point is a parameter, as in `snn_res.1`.
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    if stem.len() < name.len() && !stem.ends_with('.') {
        return false;
    }
    let stem = stem.trim_end_matches('.');
    if !stem.contains(['_', ' ', '.', '%', '(']) {
        // `nUMI` and `nGene` are counts.
        let is_count = matches!(stem.as_bytes(), [b'n', b'A'..=b'Z', ..]);
        let is_long_word = is_lowercase(stem) && stem.len() >= MIN_WORD_LENGTH
            || (split_words(stem).all(is_capitalized) || stem.chars().all(char::is_uppercase))
                && stem.len() > MAX_CAPITALIZED_SYMBOL_LENGTH;
        return stem.len() == name.len() && (is_count || is_long_word);
    }
    let mut parts = stem.split(|character: char| !character.is_alphanumeric()).filter(|part| !part.is_empty());
    let is_word = |part: &str| is_lowercase(part) || is_capitalized(part) && part.len() >= MIN_WORD_LENGTH;
    // `Metazoa_SRP`, `virus_NP` and `mt.Co1` are genes.
    let ends_with_symbol = name.rsplit_once(['_', ' ']).is_some_and(|(_, end)| {
        end.len() > 1 && end.starts_with(char::is_uppercase) && !end.contains(char::is_lowercase)
    });
    let is_gene = ends_with_symbol || stem.starts_with("mt.") || stem.ends_with("RNA");
    name.starts_with('_') || stem.contains('%') || !is_gene && parts.any(is_word)
}

/// Returns up to `max_count` ascending indices below `length`. Their steps vary, so that they alias with no period.
pub fn sample_indices(length: usize, max_count: usize) -> Vec<usize> {
    if length <= max_count {
        return (0..length).collect();
    }
    let compute_index = |stratum: usize| {
        let offset = (stratum as f64 * std::f64::consts::GOLDEN_RATIO).fract();
        (((stratum as f64 + offset) * length as f64 / max_count as f64) as usize).min(length - 1)
    };
    (0..max_count).map(compute_index).dedup().collect()
}
