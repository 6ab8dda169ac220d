//! A table that describes the samples, and the correspondence of its rows to theirs.

use std::cell::RefCell;

use itertools::Itertools;
use unbraid_api::{
    config::LoadConfig,
    import::{Role, TablePreview},
};
use unbraid_core::Result;
use unbraid_data::Column;

use crate::{
    file::File,
    table::{DelimitedTable, build_preview},
};

const AVAILABLE_ROLES: &[Role] = &[Role::Identifier, Role::Label, Role::Replicate, Role::Ignored];

pub struct LabelTable<'a> {
    pub file: &'a File,
    pub table: DelimitedTable,
    pub columns: Vec<(String, Column)>,
    /// The indices of the columns that the link allows as the key.
    pub key_candidates: Vec<usize>,
    /// Whether the file has only labels, so that the first of `columns` is their line number.
    pub is_single_column: bool,
}

/// How the rows of a table correspond to those of the dataset.
pub struct RowMatch {
    /// The indices of the columns that identify the rows.
    pub key_columns: Vec<usize>,
    /// For each row of the dataset, its row in the table.
    pub table_rows: Vec<Option<usize>>,
    pub description: String,
    pub notes: Vec<String>,
}

impl<'a> LabelTable<'a> {
    pub fn open(file: &'a File, config: &LoadConfig) -> Result<Self> {
        Self::new(file, DelimitedTable::open(file)?, config)
    }

    pub fn new(file: &'a File, table: DelimitedTable, config: &LoadConfig) -> Result<Self> {
        let columns = table.parse_columns()?;
        let roles = columns.iter().map(|(name, _)| config.get_role(name)).collect_vec();
        let key_role = roles.contains(&Some(Role::Identifier)).then_some(Role::Identifier);
        let key_candidates = roles.iter().positions(|&role| role == key_role).collect();
        Ok(Self { file, table, columns, key_candidates, is_single_column: false })
    }

    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.row_count())
    }

    pub fn add_preview(&self, previews: &RefCell<Vec<TablePreview>>, row_match: Option<&RowMatch>) {
        let get_role = |index| {
            row_match
                .map(|row_match| if row_match.key_columns.contains(&index) { Role::Identifier } else { Role::Label })
        };
        let roles = (0..self.columns.len()).map(get_role).collect_vec();
        let description = row_match.map_or("This table was not joined.", |row_match| &row_match.description);
        previews.borrow_mut().push(build_preview(&self.table, &self.file.name, description, &roles, AVAILABLE_ROLES));
    }
}
