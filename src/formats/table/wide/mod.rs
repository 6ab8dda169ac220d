//! Wide tables: cells × genes or trials × neurons in either orientation, optionally with annotation on both axes.

mod annotation;
mod assemble;
mod evidence;
mod name_form;
mod orientation;
mod parse;
mod preview;
mod questions;
mod recording;
mod roles;
mod vector;

use std::collections::HashSet;

use unbraid_core::Result;
use unbraid_data::Dataset;

use self::roles::WideTable;
use super::{
    delimited::DelimitedTable,
    names::{classify_index_name, is_gene_id, is_housekeeping_gene, normalize_barcode},
};
use crate::{context::ReadContext, file::File};

/// A table with more columns is a matrix rather than labels.
const MAX_LABEL_COLUMN_COUNT: usize = 500;

/// Reads `table`, which is `context.file`, and appends its preview.
pub fn read_wide_table(table: &DelimitedTable, context: &ReadContext) -> Result<Dataset> {
    let add_preview = |preview| context.previews.borrow_mut().push(preview);
    let file_name = &context.file.name;
    let mut wide_table = WideTable::parse(table, context.config)
        .inspect_err(|_| add_preview(preview::build_undecided_preview(table, file_name)))?;
    let result = wide_table.infer_roles(|| context.table_files.iter().flat_map(|file| list_cell_keys(file)).collect());
    add_preview(wide_table.build_preview(file_name));
    result?;
    wide_table.into_dataset()
}

/// Returns the normalized values of `file` that may name cells. It returns none for a table of genes, or one that
/// cannot be parsed, which is reported when it is joined.
pub fn list_cell_keys(file: &File) -> HashSet<String> {
    let table = DelimitedTable::open(file).ok().filter(|table| table.column_names.len() <= MAX_LABEL_COLUMN_COUNT);
    let mut keys = HashSet::new();
    for (name, column) in table.and_then(|table| table.parse_columns().ok()).unwrap_or_default() {
        let values: HashSet<_> = column.to_strings().into_iter().collect();
        if 2 * values.len() <= column.row_count() {
            continue;
        }
        let has_genes = classify_index_name(&name) == Some(false)
            || 2 * values.iter().filter(|value| is_gene_id(value)).count() > values.len()
            || values.iter().filter(|value| is_housekeeping_gene(value)).count() > 1;
        if has_genes {
            return HashSet::new();
        }
        keys.extend(values.iter().map(|value| normalize_barcode(value)));
    }
    keys
}
