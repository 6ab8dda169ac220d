//! How the tables of an input are read: the settings that override what is inferred, and the preview that shows it.

use serde::{Deserialize, Serialize};

/// The maximum number of data rows in a [`TablePreview`].
pub const PREVIEW_ROW_COUNT: usize = 6;
/// The maximum number of a matrix's columns in a [`TablePreview`].
pub const PREVIEW_MATRIX_COLUMN_COUNT: usize = 8;
/// The maximum number of the other columns in a [`TablePreview`], and of the rows that it adds for their roles.
pub const PREVIEW_ANNOTATION_COUNT: usize = 60;

/// The meaning of a column, or of a row if a table's cells are its columns. The link key `role.NAME` sets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Names the rows. In a long table, it names the cell or the trial.
    Identifier,
    /// A gene or a neuron. In a long table, the column that names them.
    Feature,
    Label,
    /// A label that names the independent samples, such as donors. It is not a default factor.
    Replicate,
    Time,
    /// The measurements of a long table, or one cell of a table whose cells are its columns.
    Value,
    Ignored,
}

/// The link value and the label of each [`Role`].
pub const ROLES: &[(&str, &str)] = &[
    ("identifier", "Identifier"),
    ("feature", "Feature"),
    ("label", "Label"),
    ("replicate", "Replicate"),
    ("time", "Time"),
    ("value", "Value"),
    ("ignored", "Ignored"),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TableLayout {
    /// A matrix.
    Wide,
    /// One value in each row.
    Long,
    /// One spike time in each row.
    Spikes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FeatureKind {
    Genes,
    Neurons,
}

/// The first rows and columns of one table of the input, in the orientation of its file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TablePreview {
    pub file_name: String,
    /// One sentence that says how the table was read.
    pub description: String,
    /// In the order of the file.
    pub columns: Vec<PreviewItem>,
    /// The number of the table's columns that are not in `columns`.
    pub omitted_column_count: usize,
    pub rows: Vec<PreviewRow>,
    /// The link keys that apply to the whole table, each with the value that was used. It is empty if undecided.
    pub settings: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreviewRow {
    /// One for each of the preview's columns.
    pub fields: Vec<String>,
    /// Present if the rows have roles, as when they are genes.
    pub item: Option<PreviewItem>,
}

/// A column or a row, with its role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreviewItem {
    /// The name that follows `role.` in a link. It is empty for a column without a header.
    pub name: String,
    /// `None` if the reader failed before it decided.
    pub role: Option<Role>,
    /// The roles that the link may select.
    pub available_roles: Vec<Role>,
}

/// What the page shows of how an input was read. It has no tables for a built-in example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImportPreview {
    pub tables: Vec<TablePreview>,
    /// The number of the input's tables that are not in `tables`.
    pub omitted_table_count: usize,
    /// Whether any of `tables` is a table file, and not an excerpt of the data set.
    pub has_table_files: bool,
    /// Whether the data is from a saved run, which holds it as it was imported.
    pub is_saved_run: bool,
    pub has_failed: bool,
}

impl TablePreview {
    /// Iterates over the columns, and then over the rows that have a role.
    pub fn iter_items(&self) -> impl Iterator<Item = &PreviewItem> {
        self.columns.iter().chain(self.rows.iter().filter_map(|row| row.item.as_ref()))
    }
}
