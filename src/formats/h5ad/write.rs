//! Writes a dataset as a new `.h5ad` file, with its values and its annotation as they were read.

use std::{io::Read, iter::repeat_n};

use itertools::{Itertools, chain};
use unbraid_core::{Error, Result, limits};
use unbraid_data::{Column, Dataset, Recording};
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};

use super::{
    elements::{create_group, write_array, write_dense_matrix, write_mapping, write_sparse_matrix, write_strings},
    frame_builder::FrameBuilder,
};
use crate::{
    error::make_corruption_error,
    file::File,
    hdf5::append::{BaseFile, Datatype, Hdf5Writer, Link},
};

pub fn write_h5ad(dataset: &Dataset) -> Result<Vec<u8>> {
    let matrices = chain([&dataset.matrix], dataset.splicing_layers.iter().flatten());
    let value_count = matrices.map(CsrMatrix::nonzero_count).sum::<usize>() + count_missing_values(dataset);
    limits::EXPORTED_VALUE_LIMIT.check_size([value_count])?;
    read_export(&stream_h5ad(dataset)?)
}

/// Returns the bytes of `file`, or an error if they do not fit in memory.
pub(super) fn read_export(file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(file.byte_count() as usize).map_err(|_| {
        Error::Data("There is not enough memory for the .h5ad file. Export the latents as CSV instead.".into())
    })?;
    file.open_reader().read_to_end(&mut bytes).map_err(make_corruption_error)?;
    Ok(bytes)
}

/// Returns the number of values of a recording in the trials in which their neuron was not recorded.
fn count_missing_values(dataset: &Dataset) -> usize {
    dataset.recording.as_ref().map_or(0, |recording| {
        recording.trial_mask.iter().filter(|&&is_recorded| !is_recorded).count() * recording.bin_count()
    })
}

/// As [`write_h5ad`], but the file shares the matrices of `dataset`, so no limit applies to their size.
pub fn stream_h5ad(dataset: &Dataset) -> Result<File> {
    let splicing_layers = ["spliced", "unspliced"].into_iter().zip(dataset.splicing_layers.iter().flatten());
    let mut file_writer = Hdf5Writer::new(BaseFile::create_empty());
    let writer = &mut file_writer;
    let (mut layers, mut obsm, mut uns) = (Vec::new(), Vec::new(), Vec::new());
    for (name, layer) in splicing_layers {
        // A layer must have the shape of X, and `raw` may have other genes.
        let mapping = if layer.column_count() == dataset.matrix.column_count() { &mut layers } else { &mut obsm };
        mapping.push((name, write_sparse_matrix(writer, layer)?));
    }
    if let Some(embedding) = &dataset.embedding {
        obsm.push(("X_embedding", write_dense_matrix(writer, embedding)?));
    }
    if let Some(image_shape) = dataset.image_shape {
        let sizes = image_shape.map(|size| (size as i64).to_le_bytes());
        uns.push(("image_shape", write_array(writer, Datatype::Signed(8), &[2], sizes)?));
    }
    let matrix = match &dataset.recording {
        Some(recording) if count_missing_values(dataset) > 0 => &mark_missing_trials(&dataset.matrix, recording)?,
        _ => &dataset.matrix,
    };
    let (var_names, var_columns) = build_feature_table(dataset);
    let members = [
        ("X", write_sparse_matrix(writer, matrix)?),
        ("obs", write_data_frame(writer, &dataset.row_names, &dataset.source.list_row_columns(&dataset.columns))?),
        ("var", write_data_frame(writer, &var_names, &var_columns)?),
        ("layers", write_mapping(writer, layers)?),
        ("obsm", write_mapping(writer, obsm)?),
        ("uns", write_mapping(writer, uns)?),
    ];
    let mut root = create_group(writer, "anndata");
    root.links.extend(members.map(|(name, link)| (name.into(), link)));
    file_writer.finish(root)
}

fn write_data_frame(writer: &mut Hdf5Writer, index: &[String], columns: &[(String, Column)]) -> Result<Link> {
    let index = write_strings(writer, index)?;
    let mut frame = FrameBuilder::new(writer, "_index", index);
    frame.add_columns(writer, columns)?;
    frame.finish(writer)
}

/// Returns the index and the columns of `var`. With a time axis, it has a row for each neuron and time bin.
fn build_feature_table(dataset: &Dataset) -> (Vec<String>, Vec<(String, Column)>) {
    let Some(Recording { bin_times, .. }) =
        dataset.recording.as_ref().filter(|recording| !recording.bin_times.is_empty())
    else {
        return (dataset.feature_names.clone(), dataset.source.feature_columns.clone());
    };
    let neuron_names = dataset.feature_names.iter().flat_map(|name| repeat_n(name, bin_times.len()));
    let columns = vec![
        ("neuron".into(), Column::Categories(neuron_names.collect())),
        ("time".into(), Column::Numbers(bin_times.repeat(dataset.feature_names.len()))),
    ];
    ((0..dataset.matrix.column_count()).map(|column| dataset.format_column_name(column)).collect(), columns)
}

/// Returns `matrix` with NaN wherever a neuron was not recorded in a trial.
fn mark_missing_trials(matrix: &CsrMatrix, recording: &Recording) -> Result<CsrMatrix> {
    let bin_count = recording.bin_count();
    let mut builder = CsrMatrixBuilder::new(matrix.column_count(), matrix.nonzero_count());
    for (row, neuron_mask) in recording.trial_mask.outer_iter().enumerate() {
        let missing_neurons = neuron_mask.iter().positions(|&is_recorded| !is_recorded);
        let missing_columns = missing_neurons.flat_map(|neuron| neuron * bin_count..(neuron + 1) * bin_count);
        builder.add_row(matrix.iter_row(row).chain(missing_columns.map(|column| (column, f32::NAN))))?;
    }
    Ok(builder.build())
}
