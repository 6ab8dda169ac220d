//! The objects of Seurat 3 to 5.

use std::collections::HashMap;

use itertools::Itertools;
use unbraid_core::{Result, bail, text::pluralize};
use unbraid_data::{Column, Dataset, select_column_rows};

use super::{
    frame::{Frame, VectorReader},
    layers::{Candidate, select_candidate},
    matrix::Matrix,
    numbers::NumberType,
    reader::{Block, ObjectReader},
    tree::Object,
};
use crate::error::make_corruption_error;

const IDENTITY_SLOT: &str = "active.ident";

pub fn is_seurat(object: Object) -> bool {
    ["assays", "meta.data"].iter().all(|slot| !object.get_attribute(slot).is_null())
}

pub fn read_seurat(reader: &mut ObjectReader, object: Object) -> Result<Dataset> {
    let candidate = select_candidate(reader, object)?;
    let mut dataset = if candidate.assay.get_attribute("layers").is_null() {
        read_assay_slot(reader, &candidate)?
    } else {
        read_assay_layers(reader, &candidate)?
    };
    let cell_frame = reader.vectors.read_frame(object.get_attribute("meta.data"))?;
    let mut columns = reader.vectors.align_columns(cell_frame, &dataset.row_names)?;
    let identities = read_identities(&mut reader.vectors, object, &dataset.row_names)?;
    let identity_labels = identities.iter().flat_map(|(_, column)| column.to_strings()).collect_vec();
    // The identities are usually a copy of a column, but `RenameIdents` stores cell types nowhere else.
    if !identity_labels.iter().all_equal() && !columns.iter().any(|(_, column)| has_labels(column, &identity_labels)) {
        columns.extend(identities);
    }
    dataset.add_columns(columns);
    let reductions = reader.vectors.read_named_elements(object.get_attribute("reductions"))?;
    let embeddings = reductions.into_iter().map(|(name, reduction)| (name, reduction.get_attribute("cell.embeddings")));
    dataset.embedding =
        reader.read_embedding(embeddings.collect(), Some(&dataset.row_names), dataset.row_names.len())?;
    Ok(dataset)
}

fn read_identities(vectors: &mut VectorReader, object: Object, cell_names: &[String]) -> Result<Vec<(String, Column)>> {
    let identities = object.get_attribute(IDENTITY_SLOT);
    let column = vectors.read_column(identities)?;
    let row_names = vectors.read_names(identities.get_attribute("names"))?;
    let frame = Frame { row_count: column.row_count(), row_names, columns: vec![(IDENTITY_SLOT.into(), column)] };
    vectors.align_columns(frame, cell_names)
}

fn has_labels(column: &Column, labels: &[String]) -> bool {
    // The first row rules out most columns without formatting them.
    column.select_rows(&[Some(0)]).to_strings().first() == labels.first() && column.to_strings() == labels
}

/// Reads a slot of an `Assay` or an `SCTAssay`, which has its own row and column names.
fn read_assay_slot(reader: &mut ObjectReader, candidate: &Candidate) -> Result<Dataset> {
    let (_, layer) = candidate.layers[0];
    let blocks = [Block { matrix: Matrix::from_layer(layer, &candidate.format_path())?, gene_indices: None }];
    let [gene_names, cell_names] = layer.get_axis_names().map(|names| reader.vectors.read_names(names));
    let row_names = gene_names?;
    let gene_frame = reader.vectors.read_frame(candidate.assay.get_attribute("meta.features"))?;
    let columns = reader.vectors.align_columns(gene_frame, &row_names)?;
    reader.build_dataset(&blocks, false, cell_names?, Frame { row_count: row_names.len(), row_names, columns })
}

/// Reads layers of an `Assay5`. As in `JoinLayers`, a gene that a layer lacks is 0 in that layer's cells.
fn read_assay_layers(reader: &mut ObjectReader, candidate: &Candidate) -> Result<Dataset> {
    let (cell_names, cell_indices) = read_membership(&mut reader.vectors, candidate, "cells")?;
    let (gene_names, gene_indices) = read_membership(&mut reader.vectors, candidate, "features")?;
    let used_genes = gene_indices.iter().flatten().copied().sorted_unstable().dedup().collect_vec();
    let mut blocks = Vec::new();
    for ((name, layer), (genes, cells)) in candidate.layers.iter().zip(gene_indices.iter().zip(&cell_indices)) {
        let matrix = Matrix::from_layer(*layer, &format!("{}/{name}", candidate.assay_name))?;
        if matrix.shape != [genes.len(), cells.len()] {
            return Err(make_corruption_error(format!(
                "the layer {name} does not match the assay's features and cells"
            )));
        }
        let gene_indices = (genes.len() < used_genes.len())
            .then(|| genes.iter().map(|gene| used_genes.partition_point(|used_gene| used_gene < gene)).collect());
        blocks.push(Block { matrix, gene_indices });
    }
    let used_cells = cell_indices.concat();
    if !used_cells.iter().all_unique() || blocks.len() > 1 && blocks.iter().any(|block| block.matrix.is_row_major()) {
        bail!("The layers of {} cannot be joined. Call JoinLayers, and save again.", candidate.format_path());
    }

    let select_names =
        |names: &[String], indices: &[usize]| indices.iter().map(|&index| names[index].clone()).collect_vec();
    let gene_rows = used_genes.iter().copied().map(Some).collect_vec();
    let mut gene_columns = reader.vectors.read_frame(candidate.assay.get_attribute("meta.data"))?.columns;
    gene_columns.retain(|(_, column)| column.row_count() == gene_names.len());
    let gene_frame = Frame {
        row_count: used_genes.len(),
        row_names: select_names(&gene_names, &used_genes),
        columns: select_column_rows(&gene_columns, &gene_rows),
    };
    let mut dataset = reader.build_dataset(&blocks, false, select_names(&cell_names, &used_cells), gene_frame)?;
    if blocks.len() > 1 {
        let is_partial = blocks.iter().any(|block| block.gene_indices.is_some());
        dataset.notes.push(format!(
            "{} were joined as {}.{}",
            pluralize(blocks.len(), "layer"),
            candidate.format_path(),
            if is_partial { " A gene that a layer lacks is 0 in that layer's cells, as in JoinLayers." } else { "" }
        ));
    }
    if !used_cells.is_sorted() {
        reader.cell_order = Some((0..used_cells.len()).sorted_by_key(|&row| used_cells[row]).collect());
    }
    Ok(dataset)
}

/// Reads the `LogMap` in `slot`: a logical matrix with a row for each cell or feature, and a column for each layer.
/// Returns the row names, and the rows of each of the candidate's layers.
fn read_membership(
    vectors: &mut VectorReader,
    candidate: &Candidate,
    slot: &str,
) -> Result<(Vec<String>, Vec<Vec<usize>>)> {
    let map = candidate.assay.get_attribute(slot);
    let [row_names, layer_names] = map.get_axis_names().map(|names| vectors.read_names(names));
    let (row_names, mut column_by_name) = (row_names?, layer_names?.into_iter().zip(0..).collect::<HashMap<_, u64>>());
    let flags = map.as_numbers().filter(|flags| flags.number_type == NumberType::Logical);
    let row_count = row_names.len() as u64;
    let mut layer_rows = Vec::new();
    for (name, _) in &candidate.layers {
        let Some((flags, column)) = flags.zip(column_by_name.remove(name)) else {
            return Err(make_corruption_error(format!("the assay does not list the {slot} of the layer {name}")));
        };
        let flags = vectors.number_reader.read_range(flags, column * row_count..(column + 1) * row_count)?;
        layer_rows.push(flags.iter().positions(|&flag| flag > 0.0).collect_vec());
        vectors.add_byte_count(layer_rows.last().map_or(0, Vec::len) as u64, size_of::<usize>() as u64)?;
    }
    Ok((row_names, layer_rows))
}
