//! Builds the preview of a table: its first rows, and the role of each column.

use itertools::Itertools;
use unbraid_api::import::{
    PREVIEW_ANNOTATION_COUNT, PREVIEW_MATRIX_COLUMN_COUNT, PREVIEW_ROW_COUNT, PreviewItem, PreviewRow, Role,
    TablePreview,
};

use super::delimited::DelimitedTable;

/// Returns the preview of `table`, without `settings`. `roles` has one entry per column, and may be empty if the
/// reader failed before it decided. Malformed rows are omitted, so it cannot fail.
pub fn build_preview(
    table: &DelimitedTable,
    file_name: &str,
    description: impl Into<String>,
    roles: &[Option<Role>],
    available_roles: &[Role],
) -> TablePreview {
    let get_role = |column: usize| roles.get(column).copied().flatten();
    let columns = select_preview_columns(table, roles);
    let build_item = |&column: &usize| PreviewItem {
        name: table.column_names[column].clone(),
        role: get_role(column),
        available_roles: available_roles.to_vec(),
    };
    let rows = table.iter_rows().take(PREVIEW_ROW_COUNT).flatten().map(|row| PreviewRow {
        fields: columns.iter().map(|&column| row[column].trim().into()).collect(),
        item: None,
    });
    TablePreview {
        file_name: file_name.into(),
        description: description.into(),
        columns: columns.iter().map(build_item).collect(),
        omitted_column_count: table.column_names.len() - columns.len(),
        rows: rows.collect(),
        settings: vec![],
    }
}

/// Returns the indices of the columns that [`build_preview`] shows.
pub fn select_preview_columns(table: &DelimitedTable, roles: &[Option<Role>]) -> Vec<usize> {
    let (matrix_columns, annotation_columns): (Vec<_>, Vec<_>) = (0..table.column_names.len())
        .partition(|&column| matches!(roles.get(column), Some(Some(Role::Feature | Role::Value))));
    (matrix_columns.into_iter().take(PREVIEW_MATRIX_COLUMN_COUNT))
        .merge(annotation_columns.into_iter().take(PREVIEW_ANNOTATION_COUNT))
        .collect()
}
