//! MuData: an AnnData object for each modality in the group `mod`, and annotations of all cells at the top level.

use std::{cmp::Reverse, collections::HashMap};

use indexmap::IndexMap;
use itertools::{Itertools, chain, izip};
use ndarray::Axis;
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::{Result, bail, text::format_list};
use unbraid_data::{Column, Dataset};

use super::{
    count_matrix::{MatrixEntry, list_matrices},
    data_frame::DataFrame,
    object::{read_embedding, read_object, select_matrix},
};
use crate::store::Store;

/// Words in the name of a modality, or in a type of its features, that denote gene expression.
const RNA_WORDS: [&str; 7] = ["rna", "mrna", "scrna", "snrna", "gex", "expression", "transcriptome"];

struct Modality {
    name: String,
    /// The path of its group, with a final slash.
    root: String,
    entries: Vec<MatrixEntry>,
}

/// The link key `matrix` is `MODALITY/MATRIX`, a modality, or a matrix of the default modality.
pub fn read_mudata(store: &Store, config: &LoadConfig) -> Result<Dataset> {
    let modalities = list_modalities(store)?;
    let (modality, requested_name) = select_modality(store, &modalities, config.matrix_name.as_deref())?;
    let qualify_name = |modality: &Modality, name: &str| format!("{}/{name}", modality.name);
    let (entry, note) = select_matrix(store, &modality.entries, requested_name);
    let matrix_name = entry.map_or(config.matrix_name.clone(), |entry| Some(qualify_name(modality, &entry.name)));
    let named_entries = modalities
        .iter()
        .flat_map(|modality| modality.entries.iter().map(move |entry| (qualify_name(modality, &entry.name), entry)));
    let mut read_options = ReadOptions::default();
    let entry = read_options.resolve_item("matrix", matrix_name.as_deref(), named_entries.collect(), 0)?;

    let (mut dataset, own_columns) = read_object(store, config, entry, read_options)?;
    if modalities.len() > 1 {
        let (names, name) = (format_list(modalities.iter().map(|modality| &modality.name)), &modality.name);
        dataset.notes.push(format!("The file has several modalities ({names}), of which {name} was read."));
    }
    dataset.notes.extend(note);
    let obs = DataFrame::read(store, "obs")?;
    let obs_rows = match_rows(&dataset.row_names, &obs.index);
    if dataset.embedding.is_none()
        && let Some(rows) = obs_rows.iter().copied().collect::<Option<Vec<_>>>()
    {
        dataset.embedding = read_embedding(store, "", obs.index.len()).map(|points| points.select(Axis(0), &rows));
    }
    let shared_columns = obs.columns.into_iter().map(|(name, column)| (name, column.select_rows(&obs_rows)));
    let mut columns = shared_columns.collect();
    merge_columns(&mut columns, &modality.name, own_columns);
    for other_modality in modalities.iter().filter(|other_modality| other_modality.name != modality.name) {
        append_modality_columns(store, other_modality, &dataset.row_names, &mut columns)?;
    }
    dataset.add_columns(columns);
    Ok(dataset)
}

/// Returns the modalities that have a matrix.
fn list_modalities(store: &Store) -> Result<Vec<Modality>> {
    let mut modalities = Vec::new();
    for name in store.list_children("mod")? {
        let root = format!("mod/{name}/");
        modalities.push(Modality { entries: list_matrices(store, &root)?, name, root });
    }
    modalities.retain(|modality| !modality.entries.is_empty());
    Ok(modalities)
}

/// Returns the modality that `requested_name` starts with or else the default, and the matrix that it names.
fn select_modality<'a, 'b>(
    store: &Store,
    modalities: &'a [Modality],
    requested_name: Option<&'b str>,
) -> Result<(&'a Modality, Option<&'b str>)> {
    if let Some(name) = requested_name {
        let (modality_name, matrix_name) =
            name.split_once('/').map_or((name, None), |(left, right)| (left, Some(right)));
        if let Some(modality) = modalities.iter().find(|modality| modality.name == modality_name) {
            return Ok((modality, matrix_name));
        }
    }
    let ranks: Vec<_> = modalities.iter().map(|modality| compute_rank(store, modality)).try_collect()?;
    match ranks.iter().map(Reverse).position_min() {
        Some(index) => Ok((&modalities[index], requested_name)),
        None => bail!("The file has no expression matrix: no modality has X, raw or a layer."),
    }
}

/// The default modality has the highest rank: its features are not genomic intervals, its name or a feature type
/// denotes gene expression, and it has the most features.
fn compute_rank(store: &Store, modality: &Modality) -> Result<(bool, bool, usize)> {
    let var = DataFrame::read(store, &format!("{}var", modality.root))?;
    let type_columns = var.columns.iter().filter(|(name, _)| name.starts_with("feature_type"));
    let descriptions = chain([modality.name.clone()], type_columns.flat_map(|(_, column)| column.to_strings()));
    let is_rna = descriptions.unique().any(|description| {
        description.to_lowercase().split(|letter: char| !letter.is_alphabetic()).any(|word| RNA_WORDS.contains(&word))
    });
    let interval_count = var.index.iter().filter(|name| is_genomic_interval(name)).count();
    Ok((2 * interval_count <= var.index.len(), is_rna, var.index.len()))
}

/// Matches `chr1:100-600`, `chr1-100-600` and `1_100_600`.
fn is_genomic_interval(name: &str) -> bool {
    let fields = name.rsplitn(3, [':', '-', '_']).collect_array();
    fields.is_some_and(|[end, start, _]| start.parse::<u64>().is_ok() && end.parse::<u64>().is_ok())
}

/// Returns the index in `other_names` of each of `names`. Repeated names are matched in their order, as mudata does.
fn match_rows(names: &[String], other_names: &[String]) -> Vec<Option<usize>> {
    let mut rows_by_name: HashMap<_, _> =
        other_names.iter().enumerate().rev().map(|(row, name)| (name, row)).into_group_map();
    names.iter().map(|name| rows_by_name.get_mut(name)?.pop()).collect()
}

/// Adds `own_columns` to the top level's `columns`, in place of mudata's copies `MODALITY:NAME`. An own column gets
/// that prefix if a top-level column has its name and other values.
fn merge_columns(columns: &mut IndexMap<String, Column>, modality_name: &str, own_columns: Vec<(String, Column)>) {
    for (name, column) in own_columns {
        let qualified_name = format!("{modality_name}:{name}");
        columns.shift_remove(&qualified_name);
        let has_conflict =
            columns.get(&name).is_some_and(|other_column| other_column.to_strings() != column.to_strings());
        columns.insert(if has_conflict { qualified_name } else { name }, column);
    }
}

/// Ensures that `columns` has each column of `modality` once: as `MODALITY:NAME`, unless `NAME` has the same labels.
fn append_modality_columns(
    store: &Store,
    modality: &Modality,
    cell_names: &[String],
    columns: &mut IndexMap<String, Column>,
) -> Result<()> {
    let obs = DataFrame::read(store, &format!("{}obs", modality.root))?;
    let rows = match_rows(cell_names, &obs.index);
    let has_shared_cells = rows.iter().any(Option::is_some);
    for (name, column) in obs.columns {
        let (qualified_name, column) = (format!("{}:{name}", modality.name), column.select_rows(&rows));
        let is_duplicate = columns.get(&name).is_some_and(|other_column| {
            izip!(column.to_strings(), other_column.to_strings())
                .all(|(label, other_label)| label.is_empty() || label == other_label)
        });
        if is_duplicate || !has_shared_cells {
            columns.shift_remove(&qualified_name);
        } else {
            columns.entry(qualified_name).or_insert(column);
        }
    }
    Ok(())
}
