//! Records the roles with which an input was read, and checks those that the link sets.

use itertools::{Itertools, chain};
use unbraid_api::{
    config::LoadConfig,
    import::{PREVIEW_ANNOTATION_COUNT, PreviewItem, Role, TablePreview},
};
use unbraid_core::{Error, NamedMap, Result, text::format_list};
use unbraid_data::Dataset;

/// The roles that a label column can have in any format.
pub const LABEL_ROLES: [Role; 3] = [Role::Label, Role::Replicate, Role::Ignored];

/// Writes the roles into the read options of `dataset`, which was read from `tables` with `config`.
pub fn record_roles(dataset: &mut Dataset, tables: &[TablePreview], config: &LoadConfig) {
    let mut roles = NamedMap::default();
    let table_roles = tables.iter().flat_map(list_annotations).filter_map(|item| Some((&item.name, item.role?)));
    let label_roles = dataset.columns.iter().map(|column| (&column.name, Role::Label));
    let ignored_roles =
        config.roles.iter().map(|(name, role)| (name, *role)).filter(|&(_, role)| role == Role::Ignored);
    for (name, role) in chain!(table_roles, label_roles, ignored_roles).filter(|(name, _)| !name.is_empty()) {
        roles.entry(name.clone()).or_insert(role);
    }
    roles.extend(dataset.replicate_column_name.clone().map(|name| (name, Role::Replicate)));
    dataset.read_options.roles = roles;
}

fn has_matrix_role(item: &PreviewItem) -> bool {
    matches!(item.role, Some(Role::Feature | Role::Value))
}

/// A long table is none: it has one column of features and one of values.
fn is_matrix(table: &TablePreview) -> bool {
    !table.iter_items().filter(|item| has_matrix_role(item)).map(|item| item.role).all_unique()
}

/// Returns the items of `table` that are no part of a matrix.
fn list_annotations(table: &TablePreview) -> Vec<&PreviewItem> {
    let is_matrix = is_matrix(table);
    table.iter_items().filter(|item| !is_matrix || !has_matrix_role(item)).collect()
}

/// Returns an error if `config` sets the role of a name that is in neither `dataset` nor its `tables`.
pub fn check_role_names(dataset: &Dataset, tables: &[TablePreview], config: &LoadConfig) -> Result<()> {
    // A preview lists every item that is no part of a matrix, up to this limit.
    if tables.iter().any(|table| list_annotations(table).len() >= PREVIEW_ANNOTATION_COUNT) {
        return Ok(());
    }
    let source = &dataset.source;
    let annotation_names = chain!(
        tables.iter().flat_map(list_annotations).map(|item| &item.name),
        source.row_columns.iter().map(|(name, _)| name),
        dataset.columns.iter().map(|column| &column.name),
        dataset.read_options.roles.keys(),
    )
    .filter(|name| !name.is_empty())
    .unique()
    .collect_vec();
    // The names of a matrix's items may have been changed or left out, as in a concatenation.
    let has_matrix_table = tables.iter().any(is_matrix);
    let is_known = |(name, role): &&(String, Role)| {
        annotation_names.contains(&name) || has_matrix_table && matches!(role, Role::Feature | Role::Value)
    };
    let Some((name, _)) = config.roles.iter().find(|role| !is_known(role)) else { return Ok(()) };
    let formatted_names = if annotation_names.is_empty() { "none".into() } else { format_list(annotation_names) };
    let expected_text = if tables.is_empty() { "label column" } else { "column or row" };
    Err(Error::link(
        &format!("role.{name}"),
        format!("names no {expected_text} of the input. Besides the features, it has: {formatted_names}"),
    ))
}
