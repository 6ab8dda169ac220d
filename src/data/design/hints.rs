//! What the name and the levels of a label column suggest about it, where the design is ambiguous.

use unbraid_api::factor::Factor;

/// The last words of the names of donor columns.
pub(super) const DONOR_HINTS: &[&str] =
    &["donor", "patient", "subject", "individual", "participant", "mouse", "animal"];
/// The last words of the names of sample columns.
pub(super) const SAMPLE_HINTS: &[&str] = &["sample", "replicate", "specimen", "origident"];
/// The last words of the names of technical columns, whose levels may each pool several samples, or split one.
pub(super) const BATCH_HINTS: &[&str] =
    &["batch", "lane", "plate", "well", "pool", "run", "channel", "chip", "flowcell", "barcode", "origident"];
/// The `BATCH_HINTS` of columns whose levels conventionally consist of whole samples, and can be permuted as units.
const WHOLE_SAMPLE_HINTS: &[&str] = &["batch", "pool", "origident"];
/// Substrings of the names of columns whose levels split a sample.
const TECHNICAL_REPLICATE_HINTS: &[&str] = &["technical", "techrep", "aliquot"];
/// The prefixes of the lowercase names of columns that count something in each cell.
const COUNT_PREFIXES: &[&str] = &["n_", "n.", "num_", "num.", "ncount", "nfeature", "total_"];
/// Substrings of the names of columns that are derived from each cell's expression.
const ANNOTATION_HINTS: &[&str] = &[
    "celltype",
    "cellstate",
    "cellontology",
    "subclass",
    "annot",
    "bulklabels",
    "cluster",
    "leiden",
    "louvain",
    "snnres",
];
/// Words that identify the level of a control condition.
const CONTROL_KEYWORDS: &[&str] = &[
    "baseline",
    "control",
    "ctrl",
    "dmso",
    "healthy",
    "mock",
    "pbs",
    "sham",
    "unstim",
    "unstimulated",
    "untreated",
    "vehicle",
    "wt",
];

pub(super) fn extract_letters(name: &str) -> String {
    name.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect()
}

/// Returns whether the name of `column` ends with one of `hints`, which `id`, `name` or `number` may follow.
pub(super) fn has_name_suffix(column: &Factor, hints: &[&str]) -> bool {
    let letters = extract_letters(&column.name);
    let stem = ["id", "name", "number"].iter().find_map(|suffix| letters.strip_suffix(suffix)).unwrap_or(&letters);
    hints.iter().any(|hint| stem.ends_with(hint))
}

/// Returns whether the name of `column` indicates that several of its levels may come from one sample.
pub(super) fn has_technical_name(column: &Factor) -> bool {
    let letters = extract_letters(&column.name);
    TECHNICAL_REPLICATE_HINTS.iter().any(|hint| letters.contains(hint))
        || has_name_suffix(column, BATCH_HINTS) && !has_name_suffix(column, WHOLE_SAMPLE_HINTS)
}

/// The cell cycle is recognized by the name of a level, because `phase` may also be that of a disease or a treatment.
pub fn has_annotation_name(column: &Factor) -> bool {
    let letters = extract_letters(&column.name);
    ANNOTATION_HINTS.iter().any(|hint| letters.contains(hint)) || column.levels.iter().any(|level| level == "G2M")
}

/// Returns whether `column` holds a count or a score of each cell, such as `nFeature_HTO` or `doublet_score`.
pub(super) fn is_measurement(column: &Factor) -> bool {
    has_count_name(column)
        || column.levels.iter().any(|level| level.parse::<f64>().is_ok_and(|value| value.fract() != 0.0))
}

/// Returns whether every level contains a digit or is a single character, such as `P03` or `A`.
pub(super) fn has_identifier_levels(column: &Factor) -> bool {
    column.levels.iter().all(|level| level.len() == 1 || level.contains(|character: char| character.is_ascii_digit()))
}

pub(super) fn has_count_name(column: &Factor) -> bool {
    let name = column.name.to_lowercase();
    COUNT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn is_control_level(level: &str) -> bool {
    level
        .to_lowercase()
        .split(|character: char| !character.is_alphabetic())
        .any(|word| CONTROL_KEYWORDS.contains(&word))
}
