//! Builds the preview of an input from the previews of its tables, and from the data set where it is no table.

use itertools::{Itertools, chain};
use unbraid_api::import::{
    ImportPreview, PREVIEW_ANNOTATION_COUNT, PREVIEW_MATRIX_COLUMN_COUNT, PREVIEW_ROW_COUNT, PreviewItem, PreviewRow,
    Role, TablePreview,
};
use unbraid_core::{
    Error,
    text::{format_number, pluralize},
};
use unbraid_data::{Column, Dataset};

use super::roles::LABEL_ROLES;

/// The maximum number of previews of data tables, and of previews of other tables such as labels.
const MAX_TABLE_COUNT: usize = 3;
/// In characters.
const MAX_FIELD_LENGTH: usize = 40;

/// Returns the preview of `dataset`, whose roles are recorded, and of the `tables` that it was read from.
pub fn preview_dataset(dataset: &Dataset, mut tables: Vec<TablePreview>, is_saved_run: bool) -> ImportPreview {
    tables.sort_by_key(|table| (table.settings.is_empty(), table.file_name.clone()));
    let is_one_table = dataset.source.sample_column_name.is_none()
        && tables.iter().any(|table| table.file_name == dataset.source.file_name);
    let mut preview = ImportPreview { is_saved_run, ..select_tables(tables) };
    if !is_one_table {
        preview.tables.insert(0, excerpt_dataset(dataset));
    }
    for table in &mut preview.tables {
        for item in chain(&mut table.columns, table.rows.iter_mut().filter_map(|row| row.item.as_mut())) {
            if item.role == Some(Role::Label) && dataset.read_options.roles.get(&item.name) == Some(&Role::Replicate) {
                item.role = Some(Role::Replicate);
            }
        }
    }
    preview
}

/// Returns the preview of the `tables` whose reading ended in `error`. A table that `error` names is the first.
pub fn preview_failure(mut tables: Vec<TablePreview>, error: &Error) -> ImportPreview {
    let message = error.to_string();
    if let Some(index) = tables.iter().position(|table| message.contains(&format!("\"{}\"", table.file_name))) {
        tables[..=index].rotate_right(1);
    }
    ImportPreview { has_failed: true, ..select_tables(tables) }
}

/// Keeps the first tables of each kind, so that a sample sheet is shown beside any number of samples.
fn select_tables(mut tables: Vec<TablePreview>) -> ImportPreview {
    let (table_count, mut counts_by_kind) = (tables.len(), [0; 2]);
    tables.retain(|table| {
        let count = &mut counts_by_kind[usize::from(table.settings.is_empty())];
        *count += 1;
        *count <= MAX_TABLE_COUNT
    });
    for field in tables.iter_mut().flat_map(|table| &mut table.rows).flat_map(|row| &mut row.fields) {
        if let Some((end, _)) = field.char_indices().nth(MAX_FIELD_LENGTH) {
            field.replace_range(end.., "…");
        }
    }
    ImportPreview {
        omitted_table_count: table_count - tables.len(),
        has_table_files: table_count > 0,
        tables,
        ..ImportPreview::default()
    }
}

/// A column of a preview, with a field for each row.
type PreviewColumn = (PreviewItem, Vec<String>);

/// Returns the first rows of `dataset` as a table of their names, their labels and the first features.
fn excerpt_dataset(dataset: &Dataset) -> TablePreview {
    let [row_noun, feature_noun] = dataset.get_axis_nouns();
    let (matrix, row_count) = (&dataset.matrix, dataset.matrix.row_count().min(PREVIEW_ROW_COUNT));
    let create_item = |name, role| PreviewItem { name, role: Some(role), available_roles: vec![] };
    let name_column = (create_item(row_noun.into(), Role::Identifier), dataset.row_names[..row_count].to_vec());
    let label_names = list_label_names(dataset);
    let label_columns =
        label_names.iter().take(PREVIEW_ANNOTATION_COUNT).map(|name| excerpt_labels(dataset, name, row_count));
    let feature_columns = (0..matrix.column_count().min(PREVIEW_MATRIX_COLUMN_COUNT)).map(|column| {
        let fields = (0..row_count).map(|row| format_value(matrix.get_value(row, column).into()));
        (create_item(dataset.format_column_name(column), Role::Feature), fields.collect())
    });
    let (columns, column_fields): (Vec<_>, Vec<_>) = chain!([name_column], label_columns, feature_columns).unzip();
    let create_row = |row: usize| PreviewRow {
        fields: column_fields.iter().map(|fields| fields.get(row).cloned().unwrap_or_default()).collect(),
        item: None,
    };
    TablePreview {
        file_name: dataset.title.clone(),
        description: format!(
            "The first of {}, with their labels and the first of {}.",
            pluralize(matrix.row_count(), row_noun),
            pluralize(dataset.feature_names.len(), feature_noun)
        ),
        omitted_column_count: 1 + label_names.len() + matrix.column_count() - columns.len(),
        rows: (0..row_count).map(create_row).collect(),
        columns,
        settings: vec![],
    }
}

/// Returns the names of the label columns in the order of the input, including those that the link ignores.
fn list_label_names(dataset: &Dataset) -> Vec<&String> {
    let ignored_names = (dataset.read_options.resolved_values.iter())
        .filter(|(_, value)| value == "ignored")
        .filter_map(|(key, _)| Some(dataset.read_options.roles.get_key_value(key.strip_prefix("role.")?)?.0));
    let source_names = dataset.source.row_columns.iter().map(|(name, _)| name);
    chain!(source_names, dataset.columns.iter().map(|column| &column.name), ignored_names).unique().collect()
}

fn excerpt_labels(dataset: &Dataset, name: &str, row_count: usize) -> PreviewColumn {
    let factor = dataset.columns.iter().find(|factor| factor.name == name);
    let source_column = dataset.source.row_columns.iter().rfind(|(column_name, _)| column_name == name);
    let fields = match (source_column, factor) {
        (Some((_, Column::Numbers(numbers))), _) => numbers.iter().take(row_count).copied().map(format_value).collect(),
        (_, Some(factor)) => (0..row_count).map(|row| factor.get_label(row).unwrap_or_default().into()).collect(),
        (Some((_, column)), None) => column.select_rows(&(0..row_count).map(Some).collect_vec()).to_strings(),
        (None, None) => vec![],
    };
    let role_key = format!("role.{name}");
    // A column that cannot be a factor, such as one of identifiers, has no other role.
    let is_editable = factor.is_some() || dataset.read_options.resolved_values.iter().any(|(key, _)| *key == role_key);
    let item = PreviewItem {
        name: name.into(),
        role: Some(dataset.read_options.roles.get(name).copied().unwrap_or(Role::Ignored)),
        available_roles: if is_editable { LABEL_ROLES.into() } else { vec![] },
    };
    (item, fields)
}

/// Integers keep all their digits, and a missing value is blank.
fn format_value(value: f64) -> String {
    match value {
        _ if value.is_nan() => String::new(),
        -1e15..1e15 if value.fract() == 0.0 => value.to_string(),
        _ => format_number(value),
    }
}
