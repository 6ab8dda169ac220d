//! Applies the `derive`, `rename` and `order` settings to the label columns of a dataset.

use std::{borrow::Cow, collections::BTreeSet};

use itertools::{Itertools, chain};
use unbraid_api::{column_edits::ColumnEdits, factor::Factor};
use unbraid_core::{
    Error, NamedMap, Result, limits,
    text::{format_count, format_series},
};

use crate::dataset::{Dataset, find_column};

/// Separates the levels that a level of a derived column combines.
const LEVEL_SEPARATOR: &str = " / ";

/// The label columns of a dataset after its edits.
pub struct EditedColumns {
    /// The dataset's columns, followed by the derived ones.
    pub columns: Vec<Factor>,
    /// The levels of each of `columns` before they were renamed and ordered.
    pub unedited_levels: NamedMap<Vec<String>>,
}

impl EditedColumns {
    pub fn new(dataset: &Dataset, edits: &ColumnEdits) -> Result<Self> {
        let mut edited = Self { columns: Vec::new(), unedited_levels: NamedMap::new() };
        for column in &dataset.columns {
            edited.add_column(column, edits)?;
        }
        for name in edits.derivations.iter().map(|(name, _)| name).unique() {
            edited.add_column(&derive_column(name, &edits.list_sources(name), &edited.columns)?, edits)?;
        }
        let renamed_names = edits.renames.iter().map(|(name, _)| ("rename", name));
        for (key, name) in renamed_names.chain(edits.orders.iter().map(|(name, _)| ("order", name))) {
            find_column(&edited.columns, name, &format!("{key}.{name}"))?;
        }
        Ok(edited)
    }

    fn add_column(&mut self, column: &Factor, edits: &ColumnEdits) -> Result<()> {
        self.columns.push(edit_levels(column, edits)?);
        self.unedited_levels.insert(column.name.clone(), column.levels.clone());
        Ok(())
    }
}

impl Dataset {
    /// Returns the dataset with `edits` applied to its label columns. It shares the values of `self`.
    pub fn edit_columns(&self, edits: &ColumnEdits) -> Result<Cow<'_, Self>> {
        if *edits == ColumnEdits::default() {
            return Ok(Cow::Borrowed(self));
        }
        let mut dataset = Self { columns: EditedColumns::new(self, edits)?.columns, ..self.clone() };
        // Exports and `restore_integer_levels` prefer a column as it was read to its factor.
        for (name, source_column) in &mut dataset.source.row_columns {
            let is_edited = |column: &&Factor| column.name == *name && !self.columns.contains(column);
            if let Some(column) = dataset.columns.iter().find(is_edited) {
                *source_column = column.into();
            }
        }
        Ok(Cow::Owned(dataset))
    }
}

fn edit_levels(column: &Factor, edits: &ColumnEdits) -> Result<Factor> {
    let name = &column.name;
    let (renames, ordered_levels) = (edits.list_renames(name), edits.list_ordered_levels(name));
    if renames.is_empty() && ordered_levels.is_empty() {
        return Ok(column.clone());
    }
    for [level, _] in renames {
        column.find_level(level, &format!("rename.{name}"))?;
    }
    let new_names = edits.rename_levels(name, &column.levels);
    let levels = edits.order_levels(name, &new_names);
    let new_codes = new_names.iter().map(|new_name| levels.iter().position(|level| level == new_name)).collect_vec();
    let edited_column = Factor::new(name, levels, column.iter_codes().map(|code| new_codes[code?]));
    for level in ordered_levels {
        edited_column.find_level(level, &format!("order.{name}"))?;
    }
    Ok(edited_column)
}

/// Returns a column with a level for each combination of `source_names` that occurs. A row that is unlabeled in one of
/// them is unlabeled.
fn derive_column(name: &str, source_names: &[&String], columns: &[Factor]) -> Result<Factor> {
    let link_key = &format!("derive.{name}");
    if name.is_empty() || columns.iter().any(|column| column.name == name) {
        return Err(Error::link(link_key, "must end in a name that no other column has"));
    }
    let sources: Vec<_> =
        source_names.iter().unique().map(|name| find_column(columns, name, link_key)).try_collect()?;
    if sources.len() < 2 {
        return Err(Error::link(link_key, "names one column, but must be repeated for at least two"));
    }
    let get_combination = |row| sources.iter().map(|source| source.get_level(row)).collect::<Option<Vec<_>>>();
    let (rows, mut combinations) = (0..sources[0].row_count(), BTreeSet::new());
    for combination in rows.clone().filter_map(get_combination) {
        if combinations.insert(combination) && combinations.len() > limits::MAX_LEVEL_COUNT {
            let message = format!("has more than the limit of {} levels", format_count(limits::MAX_LEVEL_COUNT));
            return Err(Error::link(link_key, message));
        }
    }
    if combinations.is_empty() {
        return Err(Error::link(link_key, "has no level, because no row is labeled in all of its columns"));
    }
    let format_level = |combination: &Vec<usize>| {
        sources.iter().zip(combination).map(|(source, &level)| &source.levels[level]).join(LEVEL_SEPARATOR)
    };
    let (levels, combinations) = (combinations.iter().map(format_level).collect_vec(), Vec::from_iter(combinations));
    if let Some(level) = levels.iter().duplicates().next() {
        let message = format!("has two combinations called \"{level}\". Rename the levels that contain a slash");
        return Err(Error::link(link_key, message));
    }
    Ok(Factor::new(name, levels, rows.map(|row| combinations.binary_search(&get_combination(row)?).ok())))
}

/// Returns the sentences of the methods paragraph. The order of the levels has none.
pub(crate) fn describe_column_edits(edits: &ColumnEdits) -> Vec<String> {
    let describe_renames = |name: &String| {
        let renames = edits.list_renames(name).into_iter().rev().unique_by(|[level, _]| level).collect_vec();
        let clauses = renames.iter().rev().map(|[_, new_name]| new_name).unique().map(|new_name| {
            let levels = renames.iter().rev().filter(|[_, name]| name == new_name).map(|[level, _]| level);
            format!("{} as {new_name}", format_series(levels))
        });
        (!renames.is_empty()).then(|| format!("Levels of {name} were relabeled: {}.", clauses.format("; ")))
    };
    let renamed_names = edits.renames.iter().map(|(name, _)| name).filter(|name| edits.list_sources(name).is_empty());
    let names = chain(renamed_names, edits.derivations.iter().map(|(name, _)| name)).unique();
    let describe_column = |name: &String| {
        let sources = edits.list_sources(name);
        let derivation = (!sources.is_empty())
            .then(|| format!("The label {name} was derived from the combinations of {}.", format_series(sources)));
        chain(derivation, describe_renames(name))
    };
    names.flat_map(describe_column).collect()
}
