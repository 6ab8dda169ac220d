//! Builds a matrix of cells from a long table, with one record for each cell and gene. It may omit zeros.

use itertools::{Itertools, chain};
use unbraid_api::import::Role;
use unbraid_core::{Result, bail, limits};
use unbraid_data::{Column, Dataset};
use unbraid_math::csr_matrix::CsrMatrix;

use super::{
    column::{RecordColumn, name_groups},
    design::Design,
    repeats::DistinctRecords,
};

pub fn build_cell_dataset(design: &Design, values: &RecordColumn) -> Result<Dataset> {
    let label_indices = design.list_indices(&[Role::Label, Role::Replicate, Role::Time]);
    // A barcode may recur in each sample, so the labels of the key are part of a cell's name.
    let key_labels =
        label_indices.iter().filter(|index| design.key.contains(index)).map(|&index| &design.columns[index]);
    let cell_columns = chain(design.list_columns(&[Role::Identifier]), key_labels).collect_vec();
    if cell_columns.is_empty() {
        bail!("No column names the cells of the long table. Select one with role.NAME=identifier.");
    }
    let (cells, cell_names) = name_groups(&cell_columns)?;
    let (genes, gene_names) = name_groups(&design.list_columns(&[Role::Feature]))?;
    limits::FEATURE_LIMIT.check_size([gene_names.len()])?;
    let DistinctRecords { indices, note } = DistinctRecords::new(design, &cells.cross(&genes), values)?;
    let records = indices.into_iter().map(|record| record as usize);
    let entries = records.map(|record| (cells.codes[record], genes.codes[record], values.get_number(record) as f32));
    let matrix = CsrMatrix::from_entries([cell_names.len(), gene_names.len()], entries.collect())?;
    let first_records = cells.list_first_records();
    let mut dataset = Dataset::new(matrix, cell_names, gene_names)?;
    dataset.notes.extend(note);
    dataset.add_columns(label_indices.into_iter().map(|index| &design.columns[index]).map(|column| {
        if cells.determines(&column.groups) {
            (column.name.clone(), column.select_records(&first_records))
        } else {
            (column.name.clone(), Column::Unusable("varying within a cell".into()))
        }
    }));
    Ok(dataset)
}
