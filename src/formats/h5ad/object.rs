//! Selects and reads the expression matrix of an AnnData object, with its annotations.

use itertools::izip;
use ndarray::Array2;
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::{Result, limits::DENSE_VALUE_LIMIT};
use unbraid_data::{Column, Dataset};

use super::{
    count_matrix::{MatrixEntry, find_count_matrix},
    data_frame::DataFrame,
    matrix::read_matrix,
};
use crate::{
    error::make_corruption_error,
    gene_names::{list_name_columns, resolve_gene_names},
    store::{Store, add_splicing_layers},
};

const MIN_SLOW_VALUE_COUNT: u64 = 100_000_000;
/// In order of preference.
const EMBEDDING_NAMES: [&str; 5] = ["X_umap", "X_UMAP", "X_tsne", "X_draw_graph_fa", "X_embedding"];

/// Returns the one of `entries` that has `requested_name` as its name or path, or else the default and a note on it.
/// `entries` must not be empty.
pub fn select_matrix<'a>(
    store: &Store,
    entries: &'a [MatrixEntry],
    requested_name: Option<&str>,
) -> (Option<&'a MatrixEntry>, Option<String>) {
    if let Some(name) = requested_name {
        let entry = entries.iter().find(|entry| entry.path[entry.root.len()..] == *name);
        return (entry.or_else(|| entries.iter().find(|entry| entry.name == name)), None);
    }
    let index = find_count_matrix(store, entries).unwrap_or(0);
    let name = &entries[index].name;
    let note = if index > 0 {
        let source_text = if name == "raw" { "raw".into() } else { format!("the layer \"{name}\"") };
        Some(format!("The counts were read from {source_text}, since X does not hold counts."))
    } else {
        (name != "X").then(|| format!("The file has no X, so \"{name}\" was read."))
    };
    (Some(&entries[index]), note)
}

/// Reads the matrix `entry` with the annotations of its object. The columns of `obs` are returned, and not yet added.
pub fn read_object(
    store: &Store,
    config: &LoadConfig,
    entry: &MatrixEntry,
    mut read_options: ReadOptions,
) -> Result<(Dataset, Vec<(String, Column)>)> {
    let root = &entry.root;
    let obs = DataFrame::read(store, &format!("{root}obs"))?;
    let var = DataFrame::read(store, &entry.var_path)?;
    let (name_columns, feature_columns) = (list_name_columns(var.index, &var.columns), var.columns);
    let gene_names = resolve_gene_names(&mut read_options, config, name_columns, 0)?;
    check_dense_shape(store, &entry.path, [obs.index.len(), gene_names.len()])?;
    let mut dataset =
        Dataset { read_options, ..Dataset::new(read_matrix(store, &entry.path)?, obs.index, gene_names)? };
    dataset.add_feature_columns(feature_columns);
    dataset.embedding = read_embedding(store, root, dataset.matrix.row_count());
    add_splicing_layers(store, root, &mut dataset, |path| read_matrix(store, path));
    Ok((dataset, obs.columns))
}

/// Fails if a large dense matrix does not match `name_counts`, of which 0 is unknown. Absent chunks take no space, so
/// a small file could otherwise be streamed for minutes before its names are compared.
fn check_dense_shape(store: &Store, path: &str, name_counts: [usize; 2]) -> Result<()> {
    let [cell_count, gene_count] = store.read_shape(path).unwrap_or_default()[..] else { return Ok(()) };
    let is_slow = (MIN_SLOW_VALUE_COUNT..=DENSE_VALUE_LIMIT.max).contains(&cell_count.saturating_mul(gene_count));
    if is_slow && izip!([cell_count, gene_count], name_counts).any(|(size, count)| count > 0 && size != count as u64) {
        let [obs_count, var_count] = name_counts;
        return Err(make_corruption_error(format!(
            "{path} has the shape {cell_count} × {gene_count}, expected {obs_count} × {var_count} from obs and var"
        )));
    }
    Ok(())
}

/// Returns the first two dimensions of the embedding in `obsm`. It is optional, so an invalid one is ignored.
pub fn read_embedding(store: &Store, root: &str, cell_count: usize) -> Option<Array2<f32>> {
    let path = format!("{root}obsm");
    let values = EMBEDDING_NAMES.iter().find_map(|name| {
        store.read_numbers(&format!("{path}/{name}")).ok().or_else(|| store.backend.read_record_field(&path, name))
    })?;
    let dimension_count = values.len().checked_div(cell_count)?;
    (dimension_count >= 2)
        .then(|| Array2::from_shape_fn([cell_count, 2], |(cell, axis)| values[cell * dimension_count + axis] as f32))
}
