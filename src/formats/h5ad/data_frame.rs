//! Reads `obs` and `var`, in every encoding that anndata has used for a data frame.

use itertools::{Itertools, chain};
use unbraid_core::Result;
use unbraid_data::{Column, Labels};

use crate::store::Store;

pub struct DataFrame {
    pub index: Vec<String>,
    pub columns: Vec<(String, Column)>,
}

impl DataFrame {
    /// Returns an empty data frame if `path` does not exist.
    pub fn read(store: &Store, path: &str) -> Result<Self> {
        let columns = if store.is_group(path) {
            read_group_columns(store, path)?
        } else if store.has_object(path) {
            read_record_columns(store, path)?
        } else {
            vec![]
        };
        // In both encodings, the first column is the index.
        let mut columns = columns.into_iter();
        let index = columns.next().map(|(_, column)| column.to_strings()).unwrap_or_default();
        Ok(Self { index, columns: columns.collect() })
    }
}

/// Reads the encoding of anndata 0.7 and later: a group with one member per column.
fn read_group_columns(store: &Store, path: &str) -> Result<Vec<(String, Column)>> {
    let index_name = store.read_string_attribute(path, "_index").unwrap_or("_index".into());
    check_names_present(store, &format!("{path}/{index_name}"))?;
    chain([index_name], read_column_order(store, path))
        .unique()
        .map(|name| read_column(store, path, &name).map(|column| (name, column)))
        .collect()
}

pub fn read_column_order(store: &Store, path: &str) -> Vec<String> {
    store.backend.read_text_attribute(path, "column-order").unwrap_or_default()
}

/// Reads the encoding before anndata 0.7: a dataset of records, with the categories in `uns`.
fn read_record_columns(store: &Store, path: &str) -> Result<Vec<(String, Column)>> {
    let decode_column = |(name, column)| {
        decode_categories(store, column, &format!("uns/{name}_categories")).map(|column| (name, column))
    };
    store.backend.read_record_columns(path)?.into_iter().map(decode_column).collect()
}

fn read_column(store: &Store, frame_path: &str, name: &str) -> Result<Column> {
    let path = format!("{frame_path}/{name}");
    let codes_path = format!("{path}/codes");
    if store.has_object(&codes_path) {
        return decode_categories(store, store.read_column(&codes_path)?, &format!("{path}/categories"));
    }
    decode_categories(store, read_nullable_column(store, &path)?, &format!("{frame_path}/__categories/{name}"))
}

/// Reads a dataset, or a group of `values` and a `mask` that is true for the missing ones.
fn read_nullable_column(store: &Store, path: &str) -> Result<Column> {
    let mask_path = format!("{path}/mask");
    if !store.has_object(&mask_path) {
        return store.read_column(path);
    }
    let mask = store.read_numbers(&mask_path)?;
    let row_indices = mask.iter().enumerate().map(|(row, &flag)| (flag == 0.0).then_some(row)).collect_vec();
    Ok(store.read_column(&format!("{path}/values"))?.select_rows(&row_indices))
}

/// Fails if a part of the distinct names at `path`, which may be nullable, is absent from the store.
fn check_names_present(store: &Store, path: &str) -> Result<()> {
    let array = store.backend.open_array(path).or_else(|_| store.backend.open_array(&format!("{path}/values")));
    array.map_or(Ok(()), |array| array.check_chunks_present(false))
}

/// Interprets a numeric `column` as category codes if `categories_path` exists. A negative code is a missing value.
fn decode_categories(store: &Store, column: Column, categories_path: &str) -> Result<Column> {
    let Column::Numbers(codes) = &column else { return Ok(column) };
    if !store.has_object(categories_path) {
        return Ok(column);
    }
    check_names_present(store, categories_path)?;
    let categories: Labels = read_nullable_column(store, categories_path)?.to_strings().iter().collect();
    let category_indices = codes.iter().map(|&code| (code >= 0.0).then_some(code as usize)).collect_vec();
    Ok(Column::Categories(categories).select_rows(&category_indices))
}
