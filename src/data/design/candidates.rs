//! Lists the label columns that may be default factors, each with what its name and its levels suggest.

use itertools::Itertools;
use unbraid_api::{factor::Factor, import::Role};

use super::{
    crossing::{are_crossed, are_equivalent, count_pairs, is_coarser},
    hints::{
        BATCH_HINTS, DONOR_HINTS, SAMPLE_HINTS, extract_letters, has_annotation_name, has_count_name,
        has_identifier_levels, has_name_suffix, has_technical_name, is_control_level,
    },
    replicates::MIN_CROSSED_LEVEL_COUNT,
};
use crate::{dataset::Dataset, source_metadata::SPLIT_COLUMN_NAME};

/// Substrings of the names that are preferred among otherwise equal columns, in descending priority.
const PREFERRED_NAMES: &[&str] = &[
    "celltype",
    "annot",
    "bulklabels",
    "cluster",
    "leiden",
    "louvain",
    "condition",
    "stim",
    "treat",
    "perturb",
    "genotype",
    "disease",
    "class",
    "stage",
    "label",
    "group",
];
/// Prefixes of a word in the name of a condition.
const CONDITION_HINTS: &[&str] = &["condition", "stim", "treat", "perturb", "genotype", "disease"];
/// Words in the name or the levels of a column that counts something other than samples.
const QUANTITY_HINTS: &[&str] = &["time", "timepoint", "hour", "day", "week", "age", "stage", "dose", "concentration"];
/// Words in the name or the levels of a column that records quality control or the acquisition.
const RECORD_HINTS: &[&str] = &["doublet", "singlet", "dbl", "qc", "outlier", "file", "filename", "path", "date"];
const MAX_LEVEL_COUNT: usize = 100;
/// It bounds the comparisons between pairs of columns.
const MAX_CANDIDATE_COUNT: usize = 200;
/// A column with more levels identifies rows, unless it has `MIN_ROWS_PER_LEVEL` rows for each.
const MAX_SPARSE_LEVEL_COUNT: usize = 12;
const MIN_ROWS_PER_LEVEL: usize = 3;
const MAX_RARE_FLAG_FRACTION: f64 = 0.15;

/// What a column most likely holds, in ascending order of its priority as a factor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ColumnKind {
    /// Lanes, quality control, file names or the phase of the cell cycle.
    Technical,
    /// Named donors or samples.
    Replicates,
    /// Numbered levels, which may be samples as well as clusters.
    Numbered,
    Other,
    Condition,
    CellType,
}

pub struct Candidate {
    /// Restricted to the sampled rows.
    pub column: Factor,
    pub kind: ColumnKind,
    pub is_numeric: bool,
    /// The index of the name in `PREFERRED_NAMES`, and its number of letters.
    pub name_rank: Option<(usize, usize)>,
}

/// Returns the candidates among the columns of `dataset`, restricted to `rows`. It omits `samples` and its duplicates.
pub fn list_candidates(dataset: &Dataset, rows: &[usize], samples: Option<&Factor>) -> Vec<Candidate> {
    let samples = samples.map(|samples| samples.select_rows(rows).drop_unused_levels());
    let mut candidates = (dataset.columns.iter())
        .filter(|column| column.name != SPLIT_COLUMN_NAME && !column.name.starts_with('_'))
        .filter(|column| (2..=MAX_LEVEL_COUNT).contains(&column.levels.len()) && !column.is_binned())
        .filter_map(|column| Candidate::new(dataset, column.select_rows(rows).drop_unused_levels()))
        .filter(|candidate| samples.as_ref().is_none_or(|samples| !are_equivalent(&candidate.column, samples)))
        .take(MAX_CANDIDATE_COUNT)
        .collect_vec();
    let kinds = candidates.iter().map(|candidate| candidate.revise_kind(&candidates)).collect_vec();
    candidates.iter_mut().zip(kinds).for_each(|(candidate, kind)| candidate.kind = kind);
    candidates
}

impl Candidate {
    /// Returns `None` if `column` holds declared replicates, identifiers, plate positions or measurements.
    fn new(dataset: &Dataset, column: Factor) -> Option<Self> {
        let (role, is_numeric) =
            (dataset.get_declared_role(&column.name), dataset.numeric_column_names.contains(&column.name));
        let kind = match classify_column(&column, dataset.recording.is_some()) {
            kind if role == Some(Role::Label) => kind.max(ColumnKind::Other),
            kind => kind,
        };
        let row_counts = column.count_rows_by_level();
        let is_identifier = row_counts.len() > MAX_SPARSE_LEVEL_COUNT
            && row_counts.values().sum::<usize>() < MIN_ROWS_PER_LEVEL * row_counts.len();
        let is_measurement = is_numeric && has_measured_values(&column, dataset.recording.is_some());
        let is_excluded = kind < ColumnKind::Condition && (is_identifier || is_measurement || has_well_levels(&column));
        let letters = extract_letters(&column.name);
        let name_rank =
            PREFERRED_NAMES.iter().position(|name| letters.contains(name)).map(|index| (index, letters.len()));
        (!is_excluded && role != Some(Role::Replicate) && row_counts.len() > 1).then_some(Self {
            column,
            kind,
            is_numeric,
            name_rank,
        })
    }

    /// Demotes a column that repeats the donors, as their age does, or that only combines two crossed `candidates`.
    fn revise_kind(&self, candidates: &[Self]) -> ColumnKind {
        let column = &self.column;
        let repeats_donors = self.kind <= ColumnKind::Other
            && column.levels.len() >= MIN_CROSSED_LEVEL_COUNT
            && candidates.iter().any(|other| {
                other.column.name != column.name
                    && other.kind == ColumnKind::Replicates
                    && has_name_suffix(&other.column, DONOR_HINTS)
                    && are_equivalent(&other.column, column)
            });
        let coarser_columns = (candidates.iter())
            .filter(|other| other.kind >= ColumnKind::Numbered && is_coarser(&other.column, column))
            .map(|other| &other.column)
            .unique_by(|other| other.iter_codes().collect_vec())
            .take(MAX_SPARSE_LEVEL_COUNT)
            .collect_vec();
        let is_combination = (coarser_columns.into_iter().array_combinations())
            .any(|[left, right]| are_crossed(left, right) && count_pairs(left, right) == column.levels.len());
        if repeats_donors || is_combination { self.kind.min(ColumnKind::Replicates) } else { self.kind }
    }
}

fn classify_column(column: &Factor, is_recording: bool) -> ColumnKind {
    let name_words = split_words(&column.name);
    let words = [name_words.clone(), split_words(&column.levels[..column.levels.len().min(2)].join(" "))].concat();
    let has_word = |hints: &[&str]| words.iter().any(|word| hints.contains(&word.strip_suffix('s').unwrap_or(word)));
    let has_condition_name = name_words.iter().any(|word| CONDITION_HINTS.iter().any(|hint| word.starts_with(hint)));
    let is_batch = has_technical_name(column) || has_name_suffix(column, BATCH_HINTS);
    // In a recording, a sample is a stimulus. Levels that are words, such as `tumor` and `normal`, may be conditions.
    let has_sample_name = !is_recording && has_name_suffix(column, SAMPLE_HINTS);
    if has_sample_name && !has_identifier_levels(column) {
        return ColumnKind::Numbered;
    }
    if has_name_suffix(column, DONOR_HINTS) || has_sample_name {
        return ColumnKind::Replicates;
    }
    let is_record = name_words.iter().any(|word| RECORD_HINTS.contains(&word.as_str()))
        || column.levels.len() <= 3 && has_word(RECORD_HINTS)
        || column.levels.iter().any(|level| level == "G2M" || level == "G2/M");
    let is_quantity =
        has_word(QUANTITY_HINTS) || column.levels.iter().all(|level| has_unit(level)) || has_stage_levels(column);
    if is_batch || is_record || is_rare_flag(column) {
        if has_condition_name { ColumnKind::Other } else { ColumnKind::Technical }
    } else if has_annotation_name(column) {
        ColumnKind::CellType
    } else if has_condition_name
        || !has_identifier_levels(column)
            && column.levels.iter().any(|level| is_control_level(level) && !level.contains(char::is_numeric))
    {
        ColumnKind::Condition
    } else if !is_recording
        && !is_quantity
        && column.levels.len() >= MIN_CROSSED_LEVEL_COUNT
        && has_identifier_levels(column)
    {
        ColumnKind::Numbered
    } else {
        ColumnKind::Other
    }
}

/// Returns the lowercase words of `text`, which a non-letter or a capital after a lowercase letter separates.
fn split_words(text: &str) -> Vec<String> {
    let characters = text.chars().collect_vec();
    (characters.chunk_by(|left, right| !(left.is_lowercase() && right.is_uppercase())))
        .flat_map(|chunk| chunk.split(|character| !character.is_alphabetic()))
        .filter(|word| !word.is_empty())
        .map(|word| String::from_iter(word).to_lowercase())
        .collect()
}

/// Returns whether the numeric `column` was measured, and not set by the experimenter, who repeats each value and
/// rounds it. A stimulus may be an angle in radians.
fn has_measured_values(column: &Factor, is_recording: bool) -> bool {
    let single_row_count = column.count_rows_by_level().values().filter(|&&row_count| row_count == 1).count();
    let is_unrounded = |level: &String| level.trim_matches(['-', '0', '.']).len() > 6 && level.contains('.');
    has_count_name(column)
        || 3 * single_row_count > column.levels.len()
        || !is_recording && column.levels.iter().any(is_unrounded)
}

/// Returns whether `column` is a Boolean that marks a few exceptional rows, as quality control does.
fn is_rare_flag(column: &Factor) -> bool {
    let is_boolean = |level: &String| ["0", "1", "false", "true", "no", "yes"].contains(&level.to_lowercase().as_str());
    let row_counts = column.count_rows_by_level();
    let total_count = row_counts.values().sum::<usize>() as f64;
    column.levels.iter().all(is_boolean)
        && row_counts.values().any(|&row_count| (row_count as f64) < MAX_RARE_FLAG_FRACTION * total_count)
}

/// Returns whether `level` is a number with a unit, such as `6h`.
fn has_unit(level: &str) -> bool {
    level.starts_with(char::is_numeric) && level.ends_with(char::is_alphabetic)
}

/// Returns whether the levels are a prefix and a time, such as `E12.5` or `d0`, `d3` and `d14`. Samples are numbered
/// with integers, and only consecutive ones start at 0.
fn has_stage_levels(column: &Factor) -> bool {
    let parse_number = |level: &String| level.strip_prefix(char::is_alphabetic)?.parse::<f64>().ok();
    let numbers: Option<Vec<_>> = column.levels.iter().map(parse_number).collect();
    numbers.is_some_and(|numbers| {
        numbers.iter().all(|number| number.fract() == 0.5)
            || numbers.contains(&0.0) && numbers.iter().any(|&number| number > numbers.len() as f64)
    })
}

/// Returns whether the levels are a grid of positions on a plate of up to 384 wells, such as `A01` and `B12`.
fn has_well_levels(column: &Factor) -> bool {
    let parse_well = |level: &String| {
        let (row, number) = level.split_at_checked(1)?;
        let number = number.parse::<u8>().ok().filter(|number| (1..=24).contains(number))?;
        ("A"..="P").contains(&row).then(|| (row.to_string(), number))
    };
    let wells: Option<Vec<_>> = column.levels.iter().map(parse_well).collect();
    wells.is_some_and(|wells| wells.len() > MAX_SPARSE_LEVEL_COUNT && !wells.iter().map(|(row, _)| row).all_equal())
}
