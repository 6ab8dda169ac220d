//! Decides whether a table is long or lists spikes, and reads it if so.

use itertools::Itertools;
use unbraid_api::import::{FeatureKind, Role, TableLayout};
use unbraid_core::{Error, Result, bail};
use unbraid_data::Dataset;

use super::{
    cells::build_cell_dataset,
    column::read_columns,
    design::Design,
    documented::{find_documented_kind, rank_value_name},
    inference::assign_long_roles,
    recording::build_recording_dataset,
    spike_roles::assign_spike_roles,
    spike_table::build_spike_dataset,
    stray_fields::check_stray_fields,
};
use crate::{
    context::ReadContext,
    table::{
        delimited::DelimitedTable,
        hints::{Hint, find_hint},
        numbers::{NumberParser, is_number},
        preview::build_preview,
    },
};

/// With more columns, documented names are only hints.
const MAX_DOCUMENTED_COLUMN_COUNT: usize = 20;
/// A table with more columns is a matrix, unless the link says otherwise.
const MAX_COLUMN_COUNT: usize = 64;
/// So is one with more numeric columns that vary in its first rows, unless its names suggest features and values.
const MAX_VARYING_COLUMN_COUNT: usize = 10;
const SAMPLE_ROW_COUNT: usize = 50;
const LONG_ROLES: &[Role] =
    &[Role::Identifier, Role::Feature, Role::Time, Role::Value, Role::Label, Role::Replicate, Role::Ignored];
const SPIKE_ROLES: &[Role] = &[Role::Identifier, Role::Feature, Role::Time, Role::Label, Role::Ignored];

/// Returns `None` if `table`, which is that of `context.file`, is a matrix. Otherwise it appends a preview.
pub fn read_long_table(table: &DelimitedTable, context: &mut ReadContext) -> Result<Option<Dataset>> {
    let (config, names) = (context.config, &table.column_names);
    let documented_kind = find_documented_kind(names).filter(|_| names.len() <= MAX_DOCUMENTED_COLUMN_COUNT);
    let is_declared = config.table_layout.is_some() || documented_kind.is_some();
    if config.table_layout == Some(TableLayout::Wide) || !is_declared && !may_be_long(table) {
        return Ok(None);
    }
    let (roles, mut parser) = (names.iter().map(|name| config.get_role(name)).collect_vec(), NumberParser::default());
    let columns = match read_columns(table, &roles, &mut parser) {
        Ok(columns) => columns,
        // The reader of matrices reports a malformed row with its own preview.
        Err(error) if !is_declared && !matches!(error, Error::TooLarge { .. }) => return Ok(None),
        Err(error) => {
            let layout = config.table_layout.unwrap_or(TableLayout::Long);
            push_preview(table, context, layout, &Design::new(&[], roles, documented_kind));
            return Err(error);
        }
    };
    if columns[0].groups.codes.is_empty() {
        return Ok(None);
    }
    for layout in [TableLayout::Spikes, TableLayout::Long] {
        let is_forced = config.table_layout.is_some();
        let mut design = Design::new(&columns, roles.clone(), config.feature_kind);
        let has_layout = match layout {
            _ if is_forced && config.table_layout != Some(layout) => continue,
            TableLayout::Spikes if !is_forced && config.feature_kind == Some(FeatureKind::Genes) => continue,
            TableLayout::Spikes => assign_spike_roles(&mut design, !context.table_files.is_empty(), is_forced),
            _ => assign_long_roles(&mut design, documented_kind, is_forced),
        };
        if has_layout == Ok(false) {
            continue;
        }
        push_preview(table, context, layout, &design);
        has_layout?;
        parser.check_separators(table.delimiter)?;
        check_roles(&design)?;
        if layout == TableLayout::Spikes {
            return build_spike_dataset(&design, context).map(Some);
        }
        check_stray_fields(&design, &roles)?;
        return build_long_dataset(&design).map(Some);
    }
    Ok(None)
}

/// Rejects most matrices by their first rows, so that they are parsed only once.
fn may_be_long(table: &DelimitedTable) -> bool {
    let names = &table.column_names;
    if names.len() > MAX_COLUMN_COUNT || !table.has_header() && names.len() > 2 {
        return false;
    }
    let rows = table.iter_rows().take(SAMPLE_ROW_COUNT).map_while(Result::ok).collect_vec();
    let is_varying_number = |&column: &usize| {
        rows.iter().any(|row| is_number(&row[column])) && !rows.iter().map(|row| &row[column]).all_equal()
    };
    let has_hint = |hints: &[Hint]| names.iter().any(|name| find_hint(name).is_some_and(|hint| hints.contains(&hint)));
    (0..names.len()).filter(is_varying_number).count() <= MAX_VARYING_COLUMN_COUNT
        || has_hint(&[Hint::Gene, Hint::Neuron]) && names.iter().any(|name| rank_value_name(name).is_some())
}

fn check_roles(design: &Design) -> Result<()> {
    for (role, role_name) in [(Role::Value, "value"), (Role::Time, "time")] {
        if let ref indices @ [_, _, ..] = design.list_indices(&[role])[..] {
            let names = design.format_names(indices);
            return Err(Error::link(
                "role.",
                format!("gives the role {role_name} to {names}, but only one column can have it"),
            ));
        }
    }
    match design.list_columns(&[Role::Value, Role::Time]).into_iter().find(|column| is_number(&column.name)) {
        Some(column) => {
            bail!("The first row holds the number {}. Add a header row that names the columns.", column.name)
        }
        None => Ok(()),
    }
}

fn build_long_dataset(design: &Design) -> Result<Dataset> {
    let values = design.find_column(Role::Value).expect("a long table has a value column");
    values.require_numbers()?;
    let is_cell_table = design.feature_kind == Some(FeatureKind::Genes);
    let mut dataset =
        if is_cell_table { build_cell_dataset(design, values) } else { build_recording_dataset(design, values) }?;
    if let [first_index, ..] = design.other_measures[..] {
        dataset.notes.push(format!(
            "The values are those of \"{}\". Ignored as other measures: {}. To use one, set role.{}=value.",
            values.name,
            design.format_names(&design.other_measures),
            design.columns[first_index].name
        ));
    }
    Ok(dataset)
}

fn push_preview(table: &DelimitedTable, context: &ReadContext, layout: TableLayout, design: &Design) {
    let (description, feature_name) = match (layout, design.feature_kind) {
        (TableLayout::Spikes, _) => ("Each row is one spike of a unit.", ""),
        (_, Some(FeatureKind::Genes)) => ("Each row is the value of one gene in one cell.", "genes"),
        (_, Some(FeatureKind::Neurons)) => ("Each row is the value of one neuron in one trial or time bin.", "neurons"),
        (_, None) => ("Each row is one value.", ""),
    };
    let (available_roles, settings) = if layout == TableLayout::Spikes {
        (SPIKE_ROLES, [("layout", "spikes".into()), ("clock", context.config.clock_rate.unwrap_or(1.0).to_string())])
    } else {
        (LONG_ROLES, [("layout", "long".into()), ("features", feature_name.into())])
    };
    let mut preview = build_preview(table, &context.file.name, description, &design.roles, available_roles);
    preview.settings = settings.map(|(key, value)| (key.into(), value)).into();
    context.previews.borrow_mut().push(preview);
}
