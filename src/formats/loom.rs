//! Loom: a dense genes × cells matrix, with attributes for each axis.

use std::borrow::Cow;

use itertools::{Itertools, chain};
use quick_xml::escape::unescape;
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::Result;
use unbraid_data::{Column, Dataset};

use crate::{
    gene_names::resolve_gene_names,
    hdf5::{HDF5_EXTENSIONS, Hdf5File},
    spec::FormatSpec,
    store::{Layout, Store, add_splicing_layers},
};

pub const FORMAT: FormatSpec = FormatSpec {
    extensions: HDF5_EXTENSIONS,
    matches_content: |context| Ok(context.open_hdf5()?.is_group("col_attrs")),
    read: |context| context.read_hdf5(read_loom),
};

fn read_loom(hdf5: &Hdf5File, config: &LoadConfig) -> Result<Dataset> {
    let mut read_options = ReadOptions::default();
    let layer_paths = hdf5.list_children("layers")?.into_iter().map(|name| (name.clone(), format!("layers/{name}")));
    let matrix_paths = chain([("matrix".into(), "matrix".into())], layer_paths).collect();
    let matrix_path = read_options.resolve_item("matrix", config.matrix_name.as_deref(), matrix_paths, 0)?;

    let mut gene_columns = read_attributes(hdf5, "row_attrs")?;
    let feature_columns = gene_columns.clone();
    gene_columns.retain(|(_, column)| matches!(column, Column::Texts(_)));
    let gene_names = if gene_columns.is_empty() {
        vec![]
    } else {
        let default_index =
            gene_columns.iter().position(|(name, _)| matches!(name.as_str(), "Gene" | "var_names")).unwrap_or(0);
        let name_columns = gene_columns.into_iter().map(|(name, column)| (name, column.to_strings())).collect();
        resolve_gene_names(&mut read_options, config, name_columns, default_index)?
    };
    let mut cell_columns = read_attributes(hdf5, "col_attrs")?;
    let name_column = cell_columns.extract_if(.., |(name, _)| matches!(name.as_str(), "CellID" | "obs_names")).next();
    let cell_names = name_column.map(|(_, column)| column.to_strings()).unwrap_or_default();

    let read_matrix = |path: &str| hdf5.read_dense_matrix(path, Layout::GeneMajor);
    let mut dataset = Dataset { read_options, ..Dataset::new(read_matrix(&matrix_path)?, cell_names, gene_names)? };
    dataset.add_columns(cell_columns);
    dataset.add_feature_columns(feature_columns);
    add_splicing_layers(hdf5, "", &mut dataset, read_matrix);
    Ok(dataset)
}

/// Returns each member of the group at `group_path` as a named column.
fn read_attributes(store: &Store, group_path: &str) -> Result<Vec<(String, Column)>> {
    let read_attribute = |name: String| {
        let path = format!("{group_path}/{name}");
        // A writer without one-dimensional arrays, such as MATLAB, stores N × 1 or 1 × N.
        let column = match store.backend.open_array(&path) {
            Ok(array) if matches!(array.shape(), [_, 1] | [1, _]) => array.read_column()?,
            _ => store.read_column(&path)?,
        };
        Ok(match column {
            Column::Texts(labels) if labels.dictionary.iter().any(|text| text.contains('&')) => {
                (name, Column::Texts(labels.to_strings().iter().map(|text| unescape_references(text)).collect()))
            }
            column => (name, column),
        })
    };
    store.list_children(group_path)?.into_iter().map(read_attribute).collect()
}

/// Resolves XML references such as `&#947;`. loompy does not escape `&` itself, so one that starts no reference stays.
fn unescape_references(text: &str) -> String {
    let boundaries = chain!([0], text.match_indices('&').map(|(index, _)| index), [text.len()]);
    let parts = boundaries.tuple_windows().map(|(start, end)| &text[start..end]);
    parts.map(|part| unescape(part).unwrap_or(Cow::Borrowed(part))).collect()
}
