//! What an export needs from the input beyond the analysis: the columns as they were read, and each row's origin.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unbraid_api::factor::Factor;

use crate::column::{Column, Labels};

/// The column in which an exported file records the split of each row.
pub const SPLIT_COLUMN_NAME: &str = "unbraid_split";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceMetadata {
    /// The name of the data file. It is empty for a simulated example or a saved run.
    pub file_name: String,
    /// Whether the data file is an AnnData file, to which results can be added.
    pub is_anndata: bool,
    /// Whether the data is from a saved run of release 0.1.0, which has neither `row_columns` nor `feature_columns`.
    pub is_annotation_missing: bool,
    /// If several files were concatenated: the name of the column that has a level for each.
    pub sample_column_name: Option<String>,
    /// The columns of the data file and then of the label tables, before their conversion to factors.
    pub row_columns: Vec<(String, Column)>,
    /// The number of `row_columns` that are in the data file.
    pub file_column_count: usize,
    /// Each has one value for each of the dataset's `feature_names`.
    pub feature_columns: Vec<(String, Column)>,
    /// After a selection of rows: the index of each row in the data file, and the row count of that file.
    pub selection: Option<(Vec<usize>, usize)>,
}

impl SourceMetadata {
    /// Appends a row column, unless it repeats one of that name, or of that name with a numeric suffix.
    pub(crate) fn add_row_column(&mut self, name: &str, column: &Column) {
        let is_duplicate = |(other_name, other_column): &(String, Column)| {
            let suffix = other_name.strip_prefix(name);
            suffix.is_some_and(|suffix| suffix.is_empty() || suffix.parse::<i32>().is_ok_and(i32::is_negative))
                && other_column.to_strings() == column.to_strings()
        };
        if !self.row_columns.iter().any(is_duplicate) {
            self.row_columns.push((name.into(), column.clone()));
        }
    }

    /// Returns the metadata of `rows`, which index the `row_count` rows of the dataset.
    pub(crate) fn select_rows(&self, rows: &[usize], row_count: usize) -> Self {
        let (file_rows, file_row_count) = self.get_file_rows(row_count);
        Self {
            row_columns: select_column_rows(&self.row_columns, &rows.iter().copied().map(Some).collect_vec()),
            selection: Some((rows.iter().map(|&row| file_rows[row]).collect(), file_row_count)),
            file_name: self.file_name.clone(),
            sample_column_name: self.sample_column_name.clone(),
            feature_columns: self.feature_columns.clone(),
            ..*self
        }
    }

    /// Returns the index in the data file of each of the dataset's `row_count` rows, and the row count of that file.
    pub fn get_file_rows(&self, row_count: usize) -> (Vec<usize>, usize) {
        self.selection.clone().unwrap_or_else(|| ((0..row_count).collect(), row_count))
    }

    /// Returns, for each row of the data file, its index among the dataset's `row_count` rows if it was selected.
    pub fn invert_file_rows(&self, row_count: usize) -> Vec<Option<usize>> {
        let (file_rows, file_row_count) = self.get_file_rows(row_count);
        let mut rows = vec![None; file_row_count];
        file_rows.into_iter().enumerate().for_each(|(row, file_row)| rows[file_row] = Some(row));
        rows
    }

    /// Returns `row_columns`, followed by each of `factors` that was not made from one of them.
    pub fn list_row_columns(&self, factors: &[Factor]) -> Vec<(String, Column)> {
        let other_factors =
            factors.iter().filter(|factor| self.row_columns.iter().all(|(name, _)| *name != factor.name));
        self.row_columns
            .iter()
            .cloned()
            .chain(other_factors.map(|factor| (factor.name.clone(), factor.into())))
            .collect()
    }
}

/// Applies [`Column::select_rows`] to each of `columns`.
pub fn select_column_rows(columns: &[(String, Column)], rows: &[Option<usize>]) -> Vec<(String, Column)> {
    columns.iter().map(|(name, column)| (name.clone(), column.select_rows(rows))).collect()
}

impl From<&Factor> for Column {
    fn from(factor: &Factor) -> Self {
        let levels: Labels = factor.levels.iter().collect();
        Self::Categories(levels).select_rows(&factor.iter_codes().collect_vec())
    }
}
