//! The preview of a wide table, with the rows that are not part of its matrix.

use itertools::{Itertools, chain};
use unbraid_api::import::{PREVIEW_ANNOTATION_COUNT, PreviewItem, PreviewRow, Role, TablePreview};
use unbraid_core::text::widen_f32;
use unbraid_data::Labels;

use super::{parse::is_matrix_role, roles::WideTable};
use crate::table::{
    delimited::DelimitedTable,
    preview::{build_preview, select_preview_columns},
};

const FEATURE_AXIS_ROLES: &[Role] = &[Role::Identifier, Role::Feature, Role::Label, Role::Replicate, Role::Ignored];
const CELL_AXIS_ROLES: &[Role] = &[Role::Identifier, Role::Value, Role::Label, Role::Ignored];

pub fn build_undecided_preview(table: &DelimitedTable, file_name: &str) -> TablePreview {
    let settings = vec![("layout".into(), "wide".into())];
    let description = "The table could not be read as a matrix.";
    TablePreview { settings, ..build_preview(table, file_name, description, &[], FEATURE_AXIS_ROLES) }
}

impl WideTable<'_> {
    pub fn build_preview(&self, file_name: &str) -> TablePreview {
        let has_cells_in_rows = self.has_cells_in_rows != Some(false);
        let (roles, header) = (self.list_column_roles(), &self.table.column_names);
        // A column that the link has put in the matrix is shown, so that its role can be changed back.
        let shown_roles =
            roles.iter().zip(header).map(|(&role, name)| role.filter(|_| self.config.get_role(name).is_none()));
        let shown_roles = shown_roles.collect_vec();
        let mut available_roles = if has_cells_in_rows { FEATURE_AXIS_ROLES } else { CELL_AXIS_ROLES }.to_vec();
        available_roles.extend((self.is_recording && has_cells_in_rows).then_some(Role::Time));
        let mut preview = build_preview(self.table, file_name, self.describe_layout(), &shown_roles, &available_roles);
        let columns = select_preview_columns(self.table, &shown_roles);
        for (item, &column) in preview.columns.iter_mut().zip(&columns) {
            let is_undecided =
                self.parsed.matrix_columns.binary_search(&column).is_ok_and(|index| {
                    self.has_cells_in_rows.is_none() || self.columns.undecided_indices.contains(&index)
                });
            item.role = roles[column].filter(|_| !is_undecided);
        }
        self.add_row_items(&mut preview.rows, &columns);
        let features = if self.is_recording { "neurons" } else { "genes" };
        let cells = self.has_cells_in_rows.map_or("", |_| self.get_cell_axis());
        let settings = [("layout", "wide"), ("cells", cells), ("features", features)];
        preview.settings = settings.map(|(key, value)| (key.into(), value.into())).into();
        preview
    }

    fn describe_layout(&self) -> String {
        let Some(has_cells_in_rows) = self.has_cells_in_rows else {
            return "A matrix whose cells may be its rows or its columns.".into();
        };
        let has_time = self.parsed.text_columns.iter().any(|column| column.role == Role::Time);
        let (cells, features) = match (self.is_recording, has_time) {
            (true, true) => ("the time bins of trials", "neurons"),
            (true, false) => ("trials", "neurons"),
            (false, _) => ("cells", "genes"),
        };
        let (rows, columns) = if has_cells_in_rows { (cells, features) } else { (features, cells) };
        format!("A matrix with {rows} in its rows and {columns} in its columns.")
    }

    /// Returns the role of each column of the file.
    fn list_column_roles(&self) -> Vec<Option<Role>> {
        let matrix_role = if self.has_cells_in_rows == Some(false) { Role::Value } else { Role::Feature };
        let mut roles = vec![None; self.table.column_names.len()];
        for (&column, role) in self.parsed.matrix_columns.iter().zip(&self.columns.roles) {
            roles[column] = role.filter(|&role| !is_matrix_role(role)).or(Some(matrix_role));
        }
        self.parsed.text_columns.iter().for_each(|column| roles[column.index] = Some(column.role));
        roles
    }

    /// Appends the rows with a role of their own to the first rows of the file. `columns` are those of the preview.
    fn add_row_items(&self, preview_rows: &mut Vec<PreviewRow>, columns: &[usize]) {
        let has_feature_rows = self.has_cells_in_rows == Some(false);
        let create_item = |name: &str, role: Option<Role>| PreviewItem {
            name: name.into(),
            role,
            available_roles: if has_feature_rows { FEATURE_AXIS_ROLES } else { CELL_AXIS_ROLES }.to_vec(),
        };
        let text_rows = self.parsed.text_rows.iter().map(|row| {
            let get_field = |&column: &usize| match self.parsed.matrix_columns.binary_search(&column) {
                Ok(index) => get_label(&row.labels, index),
                Err(_) => {
                    if column == 0 {
                        row.name.clone()
                    } else {
                        String::new()
                    }
                }
            };
            (row.index, columns.iter().map(get_field).collect(), create_item(&row.name, Some(row.role)))
        });
        let (first_row_count, matrix_role) =
            (preview_rows.len(), if has_feature_rows { Role::Feature } else { Role::Value });
        let is_shown = |&row: &usize| {
            has_feature_rows && row < first_row_count && self.parsed.get_file_row(row) < first_row_count
                || self.rows.roles[row].is_some()
                || self.rows.undecided_indices.contains(&row)
        };
        let matrix_rows = (0..self.rows.roles.len()).filter(is_shown).map(|row| {
            let role = self.rows.roles[row].filter(|&role| !is_matrix_role(role)).or(Some(matrix_role));
            let item =
                create_item(self.rows.get_name(row), role.filter(|_| !self.rows.undecided_indices.contains(&row)));
            let fields = columns.iter().map(|&column| self.format_field(row, column)).collect_vec();
            (self.parsed.get_file_row(row), fields, item)
        });
        let max_count = first_row_count + PREVIEW_ANNOTATION_COUNT;
        let rows = chain(text_rows.take(max_count), matrix_rows.take(max_count)).sorted_by_key(|&(index, ..)| index);
        for (index, fields, item) in rows {
            if index < first_row_count {
                preview_rows[index].item = Some(item);
            } else if preview_rows.len() < max_count {
                preview_rows.push(PreviewRow { fields, item: Some(item) });
            }
        }
    }

    /// Returns the field of the matrix's `row` in the file's `column`.
    fn format_field(&self, row: usize, column: usize) -> String {
        if let Some(text_column) = self.parsed.text_columns.iter().find(|text_column| text_column.index == column) {
            return get_label(&text_column.labels, row);
        }
        let index = self.parsed.matrix_columns.binary_search(&column).ok();
        let value = index.map(|index| self.parsed.matrix.get_value(row, index)).filter(|value| !value.is_nan());
        value.map(|value| widen_f32(value).to_string()).unwrap_or_default()
    }
}

fn get_label(labels: &Labels, index: usize) -> String {
    labels.codes[index].map(|code| labels.dictionary[code as usize].clone()).unwrap_or_default()
}
