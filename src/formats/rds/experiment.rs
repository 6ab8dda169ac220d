//! Bioconductor's SummarizedExperiment and its subclasses, such as SingleCellExperiment.

use itertools::Itertools;
use unbraid_core::{Result, bail};
use unbraid_data::{Column, Dataset};

use super::{
    frame::Frame,
    matrix::Matrix,
    reader::{Block, ObjectReader},
    tree::Object,
};
use crate::tenx::{GENE_FEATURE_TYPE, retain_gene_features};

/// Subclasses have any name, so the slots identify the class.
pub fn is_experiment(object: Object) -> bool {
    ["assays", "colData"].iter().all(|slot| !object.get_attribute(slot).is_null())
}

pub fn read_experiment(reader: &mut ObjectReader, object: Object) -> Result<Dataset> {
    let (name, assay) = select_assay(reader, object)?;
    let matrix = Matrix::from_layer(assay, &name)?;
    let [gene_names, cell_names] = assay.get_axis_names();
    let cell_frame = reader.vectors.read_frame(object.get_attribute("colData"))?;
    let cell_names =
        if cell_frame.row_names.is_empty() { reader.vectors.read_names(cell_names)? } else { cell_frame.row_names };

    // The genes of a RangedSummarizedExperiment are a GRanges or a GRangesList, with their own names and columns.
    let ranges = object.get_attribute("rowRanges");
    let named_object = ranges.get_attribute("ranges").or(ranges.get_attribute("partitioning")).or(object);
    let row_names = reader.vectors.read_names(named_object.get_attribute("NAMES").or(gene_names))?;
    let gene_frame = reader.vectors.read_frame(ranges.or(object).get_attribute("elementMetadata"))?;

    let blocks = [Block { matrix, gene_indices: None }];
    let mut dataset = reader.build_dataset(&blocks, false, cell_names, Frame { row_names, ..gene_frame })?;
    dataset.add_columns(cell_frame.columns);
    // `read10xCounts` keeps antibody tags and guides among the genes, with a column of their types.
    let has_feature_types = |column: &&Column| match column {
        Column::Texts(labels) | Column::Categories(labels) => labels.dictionary.contains(GENE_FEATURE_TYPE),
        _ => false,
    };
    let type_column = dataset.source.feature_columns.iter().map(|(_, column)| column).find(has_feature_types);
    let feature_types = type_column.map(Column::to_strings).unwrap_or_default();
    retain_gene_features(&mut dataset, &feature_types)?;
    // Before SingleCellExperiment 1.8, `reducedDims` was a slot.
    let internal_columns = object.get_attribute("int_colData").get_attribute("listData");
    let reductions = internal_columns.get_member("reducedDims").or(object.get_attribute("reducedDims"));
    let reductions = reader.vectors.read_named_elements(reductions.get_attribute("listData"))?;
    dataset.embedding = reader.read_embedding(reductions, None, dataset.row_names.len())?;
    Ok(dataset)
}

/// The default is `counts`, or else the first assay of counts, or else `logcounts`, or else the first assay.
fn select_assay<'t>(reader: &mut ObjectReader, object: Object<'t>) -> Result<(String, Object<'t>)> {
    // Before Bioconductor 3.10, the assays were a reference class. Its field `data` is a function that reads `.->data`.
    let assays = object.get_attribute("assays");
    let environment = assays.get_attribute(".xData");
    let list = assays.get_attribute("data").or(environment.get_member(".->data")).or(environment.get_member("data"));
    let mut assays = reader.vectors.read_named_elements(list.get_attribute("listData"))?;
    let compute_rank = |(name, assay): &(String, Object)| {
        let lowercase_name = name.to_lowercase();
        // The splicing layers are parts of the counts.
        let has_counts = !lowercase_name.contains("spliced")
            && Matrix::from_object(*assay).is_some_and(|matrix| matrix.has_counts());
        (lowercase_name != "counts", !has_counts, name != "logcounts")
    };
    let Some(default_index) = assays.iter().map(compute_rank).position_min() else {
        bail!("The {} has no assay.", object.get_class());
    };
    let (names, requested_name) =
        (assays.iter().map(|(name, _)| name.clone()).collect(), reader.config.matrix_name.as_deref());
    Ok(assays.swap_remove(reader.read_options.resolve_index("matrix", requested_name, names, default_index)?))
}
