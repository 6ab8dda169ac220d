//! Reads AnnData or MuData from any store.

use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::{Result, bail};
use unbraid_data::Dataset;

use super::{
    count_matrix::list_matrices,
    modalities::read_mudata,
    object::{read_object, select_matrix},
};
use crate::{
    hdf5::{HDF5_EXTENSIONS, Hdf5File},
    spec::FormatSpec,
    store::Store,
};

pub const FORMAT: FormatSpec = FormatSpec {
    extensions: HDF5_EXTENSIONS,
    matches_content: |context| {
        Ok(matches!(context.file.extension().as_str(), "h5ad" | "h5mu") || context.open_hdf5()?.has_object("obs"))
    },
    read: |context| context.read_hdf5(read_h5ad),
};

fn read_h5ad(hdf5: &Hdf5File, config: &LoadConfig) -> Result<Dataset> {
    let mut dataset = read_anndata(hdf5, config)?;
    dataset.source.is_anndata = hdf5.has_object("obs") && !is_mudata(hdf5);
    Ok(dataset)
}

pub fn read_anndata(store: &Store, config: &LoadConfig) -> Result<Dataset> {
    if is_mudata(store) {
        return read_mudata(store, config);
    }
    let entries = list_matrices(store, "")?;
    if entries.is_empty() {
        bail!("The file has no expression matrix: no X, raw or layer.");
    }
    let (entry, note) = select_matrix(store, &entries, config.matrix_name.as_deref());
    let matrix_name = entry.map(|entry| entry.name.as_str()).or(config.matrix_name.as_deref());
    let mut read_options = ReadOptions::default();
    let named_entries = entries.iter().map(|entry| (entry.name.clone(), entry)).collect();
    let entry = read_options.resolve_item("matrix", matrix_name, named_entries, 0)?;
    let (mut dataset, columns) = read_object(store, config, entry, read_options)?;
    dataset.notes.extend(note);
    dataset.add_columns(columns);
    Ok(dataset)
}

fn is_mudata(store: &Store) -> bool {
    store.is_group("mod") && !store.has_object("X")
}
