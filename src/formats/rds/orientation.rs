//! Infers from its names whether the cells of a matrix are its rows.

use std::collections::HashSet;

use crate::{
    file::File,
    table::{is_cell_name, is_gene_id, is_housekeeping_gene, list_cell_keys, normalize_barcode},
};

/// Returns `None` without strong evidence. The weaker hints that decide for a table do not outweigh R's convention.
pub fn infer_cells_in_rows(axis_names: [&[String]; 2], table_files: &[&File]) -> Option<bool> {
    // Returns true if only the rows match `predicate`, and false if only the columns do.
    let compare_axes = |predicate: &dyn Fn(&str) -> bool, min_fraction: f64| {
        let [is_row_match, is_column_match] = axis_names.map(|names| {
            names.iter().filter(|name| predicate(name)).count() as f64 > min_fraction * names.len() as f64
        });
        (is_row_match != is_column_match).then_some(is_row_match)
    };
    let find_genes = || compare_axes(&is_gene_id, 0.5).or_else(|| compare_axes(&is_housekeeping_gene, 0.0));
    let find_labeled_cells = || {
        let cell_keys: HashSet<_> = table_files.iter().flat_map(|file| list_cell_keys(file)).collect();
        compare_axes(&|name| cell_keys.contains(&normalize_barcode(name)), 0.2)
    };
    compare_axes(&is_cell_name, 0.5)
        .or_else(|| find_genes().map(|has_genes_in_rows| !has_genes_in_rows))
        .or_else(find_labeled_cells)
}
