//! A metadata column of an input file, and its conversion to a factor.

use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unbraid_api::factor::Factor;
use unbraid_core::{
    limits,
    text::{format_count, format_number},
};

/// A numeric column is discrete if it has at most one distinct value per `ROWS_PER_DISCRETE_LEVEL` rows, as cluster
/// numbers and doses do. That limit is clamped to the range of the next two constants.
const ROWS_PER_DISCRETE_LEVEL: usize = 5;
const MIN_DISCRETE_LEVEL_LIMIT: usize = 12;
const MAX_DISCRETE_LEVEL_LIMIT: usize = 60;
const QUANTILE_BIN_COUNT: usize = 5;
/// A text column with more rows than this and no repeated value is treated as identifiers.
const MAX_UNIQUE_LABEL_COUNT: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Column {
    /// Strings whose level order is the order of the file's category list.
    Categories(Labels),
    /// Strings whose level order is the natural sort order.
    Texts(Labels),
    /// Numbers, with NaN for a missing value.
    Numbers(Vec<f64>),
    /// A column that cannot be a factor, with the reason.
    Unusable(String),
}

/// Dictionary-encoded strings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Labels {
    pub dictionary: IndexSet<String>,
    /// For each row, an index into `dictionary`, or `None` for a missing value.
    pub codes: Vec<Option<u32>>,
}

impl Labels {
    /// Appends `text`. An empty string is a missing value.
    pub fn push(&mut self, text: &str) {
        let intern_text = || {
            self.dictionary.get_index_of(text).unwrap_or_else(|| {
                self.dictionary.insert(text.into());
                self.dictionary.len() - 1
            }) as u32
        };
        self.codes.push((!text.is_empty()).then(intern_text));
    }

    /// Returns the string of each row, which is empty for a missing value.
    pub fn to_strings(&self) -> Vec<String> {
        let decode_label = |code: Option<u32>| self.dictionary.get_index(code? as usize).cloned();
        self.codes.iter().map(|&code| decode_label(code).unwrap_or_default()).collect()
    }
}

impl<T: AsRef<str>> FromIterator<T> for Labels {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut labels = Self::default();
        texts.into_iter().for_each(|text| labels.push(text.as_ref()));
        labels
    }
}

impl Column {
    pub fn row_count(&self) -> usize {
        match self {
            Self::Categories(labels) | Self::Texts(labels) => labels.codes.len(),
            Self::Numbers(numbers) => numbers.len(),
            Self::Unusable(_) => 0,
        }
    }

    /// Returns the string of each row, which is empty for a missing value.
    pub fn to_strings(&self) -> Vec<String> {
        match self {
            Self::Categories(labels) | Self::Texts(labels) => labels.to_strings(),
            Self::Numbers(numbers) => {
                numbers.iter().map(|number| if number.is_nan() { String::new() } else { number.to_string() }).collect()
            }
            Self::Unusable(_) => vec![],
        }
    }

    /// Returns the values at `rows`. An index that is `None` or out of range gives a missing value.
    #[must_use]
    pub fn select_rows(&self, rows: &[Option<usize>]) -> Self {
        let select_labels = |labels: &Labels| Labels {
            dictionary: labels.dictionary.clone(),
            codes: rows.iter().map(|&row| *labels.codes.get(row?)?).collect(),
        };
        match self {
            Self::Categories(labels) => Self::Categories(select_labels(labels)),
            Self::Texts(labels) => Self::Texts(select_labels(labels)),
            Self::Numbers(numbers) => Self::Numbers(
                rows.iter().map(|row| row.and_then(|row| numbers.get(row).copied()).unwrap_or(f64::NAN)).collect(),
            ),
            Self::Unusable(_) => self.clone(),
        }
    }

    /// Converts the column to a factor called `name`. The error is the reason why the column cannot be one.
    pub fn to_factor(&self, name: &str) -> Result<Factor, String> {
        let factor = match self {
            Self::Unusable(reason) => return Err(reason.clone()),
            Self::Numbers(numbers) => build_numeric_factor(name, numbers, None),
            Self::Categories(Labels { dictionary, codes }) | Self::Texts(Labels { dictionary, codes }) => {
                let valid_codes =
                    codes.iter().flatten().map(|&code| code as usize).filter(|&code| code < dictionary.len());
                let mut level_codes = valid_codes.unique().sorted().collect_vec();
                let level_count = level_codes.len();
                if level_count > limits::MAX_LEVEL_COUNT
                    || level_count > MAX_UNIQUE_LABEL_COUNT && level_count == codes.len()
                {
                    return Err(format!("{} distinct values, like identifiers", format_count(level_count)));
                }
                if matches!(self, Self::Texts(_)) {
                    level_codes.sort_by_cached_key(|&code| compute_natural_sort_key(&dictionary[code]));
                }
                let mut level_by_code = vec![None; dictionary.len()];
                level_codes.iter().enumerate().for_each(|(level, &code)| level_by_code[code] = Some(level));
                let levels = level_codes.iter().map(|&code| dictionary[code].clone()).collect();
                Factor::new(name, levels, codes.iter().map(|&code| *level_by_code.get(code? as usize)?))
            }
        };
        if factor.levels.is_empty() { Err("empty".into()) } else { Ok(factor) }
    }

    /// Returns a factor with one level per value, if the column has only integers and at most `MAX_LEVEL_COUNT` of them.
    pub(crate) fn to_integer_factor(&self, name: &str) -> Option<Factor> {
        let Self::Numbers(numbers) = self else { return None };
        let has_only_integers = numbers.iter().all(|number| number.is_nan() || number.fract() == 0.0);
        has_only_integers
            .then(|| build_numeric_factor(name, numbers, Some(limits::MAX_LEVEL_COUNT)))
            .filter(|factor| !factor.is_binned())
    }
}

/// Returns `text` with each digit sequence padded with zeros, so that "day 2" sorts before "day 10".
fn compute_natural_sort_key(text: &str) -> String {
    let chunks = text.chars().chunk_by(char::is_ascii_digit);
    chunks
        .into_iter()
        .map(|(is_digit, chunk)| if is_digit { format!("{:0>20}", String::from_iter(chunk)) } else { chunk.collect() })
        .collect()
}

/// Returns a factor with one level per distinct value if `numbers` is discrete, and with quantile bins otherwise.
/// `level_limit` overrides the maximum number of distinct values of a discrete column.
fn build_numeric_factor(name: &str, numbers: &[f64], level_limit: Option<usize>) -> Factor {
    // Adding 0.0 converts -0.0 to 0.0.
    let finite_numbers = numbers.iter().map(|number| number + 0.0).filter(|number| number.is_finite());
    let sorted_numbers = finite_numbers.sorted_by(f64::total_cmp).collect_vec();
    let distinct_numbers = sorted_numbers.iter().copied().dedup().collect_vec();
    let level_limit = level_limit.unwrap_or(
        (sorted_numbers.len() / ROWS_PER_DISCRETE_LEVEL).clamp(MIN_DISCRETE_LEVEL_LIMIT, MAX_DISCRETE_LEVEL_LIMIT),
    );
    let (levels, lower_bounds) = if distinct_numbers.len() <= level_limit {
        (distinct_numbers.iter().map(f64::to_string).collect(), distinct_numbers)
    } else {
        let quantiles =
            (0..QUANTILE_BIN_COUNT).map(|bin| sorted_numbers[bin * sorted_numbers.len() / QUANTILE_BIN_COUNT]);
        let lower_bounds = quantiles.dedup().collect_vec();
        let bin_edges = lower_bounds.iter().chain(sorted_numbers.last()).copied().collect_vec();
        (format_bin_labels(&bin_edges), lower_bounds)
    };
    let find_level = |number: &f64| {
        lower_bounds.partition_point(|lower_bound| lower_bound <= number).checked_sub(1).filter(|_| number.is_finite())
    };
    Factor::new(name, levels, numbers.iter().map(find_level))
}

/// Returns a label for each pair of adjacent `bin_edges`. The edges are rounded unless that makes two labels equal.
pub(crate) fn format_bin_labels(bin_edges: &[f64]) -> Vec<String> {
    let format_labels = |format_edge: fn(f64) -> String| {
        bin_edges
            .array_windows()
            .map(|&[min, max]| format!("{} to {}", format_edge(min), format_edge(max)))
            .collect_vec()
    };
    let rounded_labels = format_labels(format_number);
    if rounded_labels.iter().all_unique() { rounded_labels } else { format_labels(|edge| edge.to_string()) }
}
