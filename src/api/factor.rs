//! Categorical variables over the rows of a dataset.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unbraid_core::{Error, NamedMap, Result, text::format_list};

const UNLABELED_CODE: u16 = u16::MAX;

/// A categorical variable, which assigns at most one level to each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Factor {
    pub name: String,
    pub levels: Vec<String>,
    /// For each row, an index into `levels`, or `UNLABELED_CODE`.
    codes: Vec<u16>,
}

impl Factor {
    /// `codes` holds each row's index into `levels`. A row is unlabeled if its code is `None` or out of range.
    pub fn new(name: impl Into<String>, levels: Vec<String>, codes: impl IntoIterator<Item = Option<usize>>) -> Self {
        let pack_code =
            |code: Option<usize>| code.filter(|&code| code < levels.len()).map_or(UNLABELED_CODE, |code| code as u16);
        Self { name: name.into(), codes: codes.into_iter().map(pack_code).collect(), levels }
    }

    pub fn row_count(&self) -> usize {
        self.codes.len()
    }

    /// Returns the level index of `row`, or `None` if the row is unlabeled.
    pub fn get_level(&self, row: usize) -> Option<usize> {
        Some(usize::from(self.codes[row])).filter(|&code| code < self.levels.len())
    }

    /// Returns the level name of `row`, or `None` if the row is unlabeled.
    pub fn get_label(&self, row: usize) -> Option<&str> {
        self.get_level(row).map(|level| self.levels[level].as_str())
    }

    /// Iterates over the level index of each row.
    pub fn iter_codes(&self) -> impl Iterator<Item = Option<usize>> + Clone {
        (0..self.row_count()).map(|row| self.get_level(row))
    }

    /// Iterates over the row index and the level index of each labeled row.
    pub fn iter_labeled_rows(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.iter_codes().enumerate().filter_map(|(row, level)| Some((row, level?)))
    }

    /// Returns whether every level name is a numeric range, such as `0.5 to 2`.
    pub fn is_binned(&self) -> bool {
        let is_number = |text: &str| text.parse::<f64>().is_ok();
        self.levels
            .iter()
            .all(|level| level.split_once(" to ").is_some_and(|(min, max)| is_number(min) && is_number(max)))
    }

    /// Returns the index of the level `level_name`. The error names `link_key` as the source of the name.
    pub fn find_level(&self, level_name: &str, link_key: &str) -> Result<usize> {
        self.levels.iter().position(|level| level == level_name).ok_or_else(|| {
            Error::link(
                link_key,
                format!("is \"{level_name}\", but {} has only: {}", self.name, format_list(&self.levels)),
            )
        })
    }

    /// Returns the row indices of each level, in ascending order.
    pub fn group_rows_by_level(&self) -> Vec<Vec<usize>> {
        let mut rows_by_level = vec![Vec::new(); self.levels.len()];
        self.iter_labeled_rows().for_each(|(row, level)| rows_by_level[level].push(row));
        rows_by_level
    }

    /// Returns the row count of each level that has at least one row.
    pub fn count_rows_by_level(&self) -> NamedMap<usize> {
        let row_counts = self.group_rows_by_level().into_iter().map(|rows| rows.len());
        self.levels.iter().cloned().zip(row_counts).filter(|&(_, row_count)| row_count > 0).collect()
    }

    /// Returns the number of distinct pairs of a level of this factor and one of `other` that occur in a row.
    pub fn count_level_pairs(&self, other: &Self) -> usize {
        self.iter_codes().zip(other.iter_codes()).filter_map(|(code, other_code)| code.zip(other_code)).unique().count()
    }

    /// Returns the factor restricted to `rows`. Every level keeps its index.
    #[must_use]
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        Self::new(&self.name, self.levels.clone(), rows.iter().map(|&row| self.get_level(row)))
    }

    /// Returns the factor without the levels that have no rows.
    #[must_use]
    pub fn drop_unused_levels(&self) -> Self {
        let row_counts = self.count_rows_by_level();
        let new_codes: Vec<_> = self.levels.iter().map(|level| row_counts.get_index_of(level)).collect();
        Self::new(&self.name, row_counts.into_keys().collect(), self.iter_codes().map(|code| new_codes[code?]))
    }
}

/// Indexes the combinations of several factors' levels in row-major order, so that the last factor varies fastest.
/// The field holds the level count of each factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Combinations(pub Vec<usize>);

impl Combinations {
    pub fn from_factors(factors: &[Factor]) -> Self {
        Self(factors.iter().map(|factor| factor.levels.len()).collect())
    }

    pub fn combination_count(&self) -> usize {
        self.0.iter().product()
    }

    /// Returns the combination index of `levels`, or `None` if any level is `None`.
    pub fn encode_levels(&self, levels: impl IntoIterator<Item = Option<usize>>) -> Option<usize> {
        self.0.iter().zip(levels).try_fold(0, |index, (level_count, level)| Some(index * level_count + level?))
    }

    /// Returns each factor's level index in the combination `combination_index`.
    pub fn decode_levels(&self, mut combination_index: usize) -> Vec<usize> {
        let mut levels = vec![0; self.0.len()];
        for (level, level_count) in levels.iter_mut().zip(&self.0).rev() {
            (*level, combination_index) = (combination_index % level_count, combination_index / level_count);
        }
        levels
    }
}
