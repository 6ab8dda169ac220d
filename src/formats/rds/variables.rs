//! Selects the data set among the variables of a workspace or the elements of a list, and joins its labels.

use std::collections::HashSet;

use itertools::Itertools;
use unbraid_core::{Error, Result, SuggestedFix, bail, text::format_list};
use unbraid_data::Dataset;

use super::{
    experiment::is_experiment,
    frame::{VectorReader, is_data_frame},
    matrix::{Matrix, get_plain_numbers},
    parser::ParsedFile,
    reader::ObjectReader,
    seurat::is_seurat,
    tree::{Object, Value},
};
use crate::tenx::GENE_FEATURE_TYPE;

pub const SUPPORTED_CLASSES: &str = "a Seurat object, a SingleCellExperiment, a dgCMatrix or a matrix";
/// A data frame of labels seldom has more columns.
pub const MAX_LABEL_COLUMN_COUNT: u64 = 200;
const SAMPLE_ADVICE: &str = "If they are samples, save each with saveRDS(object, file), and open the files together.";

/// The name and the value of a variable.
pub type Variable<'t> = (String, Object<'t>);

pub fn is_container(object: Object) -> bool {
    is_seurat(object) || is_experiment(object)
}

pub fn is_matrix(object: Object) -> bool {
    Matrix::from_object(object).is_some()
}

/// Returns the size of a matrix, or of the numeric columns of a data frame.
pub fn count_numbers(object: Object) -> u64 {
    match object.get_shape() {
        Some([row_count, column_count]) => (row_count as u64).saturating_mul(column_count as u64),
        None => object
            .iter_elements()
            .filter_map(get_plain_numbers)
            .map(|column| column.length)
            .fold(0, u64::saturating_add),
    }
}

pub fn format_variables(variables: &[Variable]) -> String {
    format_list(variables.iter().map(|(name, object)| format!("{name} ({})", object.get_class())))
}

/// Returns the variables of a workspace, or the elements of a list, or else the file's only object.
pub fn list_variables<'t>(vectors: &mut VectorReader, file: &'t ParsedFile) -> Result<Vec<Variable<'t>>> {
    let mut object = file.tree.get_object(file.root);
    if file.is_workspace {
        match object.iter_pairs().collect_vec()[..] {
            [(_, only_object)] => object = only_object,
            ref pairs => return Ok(pairs.iter().map(|&(name, object)| (name.into(), object)).collect()),
        }
    }
    if matches!(object.value(), Value::List(_)) && !is_data_frame(object) {
        return vectors.read_named_elements(object);
    }
    Ok(vec![(String::new(), object)])
}

/// Removes from `variables` the only container, or else the matrix that the link key `matrix` selects.
pub fn select_variable<'t>(reader: &mut ObjectReader, variables: &mut Vec<Variable<'t>>) -> Result<Object<'t>> {
    if let [(_, object)] = variables[..] {
        variables.clear();
        return Ok(object);
    }
    let containers = variables.extract_if(.., |(_, object)| is_container(*object)).collect_vec();
    match containers[..] {
        [] => {}
        [(_, object)] => return Ok(object),
        _ => bail!("The file has several data sets: {}. {SAMPLE_ADVICE}", format_variables(&containers)),
    }
    let matrices = variables.iter().map(|&(_, object)| object).filter(|&object| is_matrix(object));
    let max_matrix_size = matrices.map(count_numbers).max().unwrap_or(0);
    // A data frame is a table of labels, unless it is numeric but for its row names and exceeds every matrix.
    let is_candidate = |object: Object| {
        is_matrix(object)
            || count_numbers(object) > max_matrix_size
                && is_data_frame(object)
                && object.iter_elements().filter(|&column| get_plain_numbers(column).is_none()).count() <= 1
    };
    let mut candidates = variables.extract_if(.., |(_, object)| is_candidate(*object)).collect_vec();
    let index = match candidates.len() {
        0 => bail!("The file has the objects [{}], expected {SUPPORTED_CLASSES}.", format_variables(variables)),
        1 => 0,
        _ => {
            let requested_name = reader.config.matrix_name.as_deref();
            let default_index = if requested_name.is_some() { 0 } else { find_count_matrix(&candidates)? };
            let names = candidates.iter().map(|(name, _)| name.clone()).collect();
            reader.read_options.resolve_index("matrix", requested_name, names, default_index)?
        }
    };
    let (_, object) = candidates.remove(index);
    variables.extend(candidates);
    Ok(object)
}

/// Returns the index of the genes in the result of `Read10X`, or of the only counts unless they are a small part.
fn find_count_matrix(candidates: &[Variable]) -> Result<usize> {
    let max_size = candidates.iter().map(|&(_, object)| count_numbers(object)).max().unwrap_or(0);
    let has_counts = |&(_, object): &Variable| {
        Matrix::from_object(object).map_or_else(
            || object.iter_elements().filter_map(get_plain_numbers).all(|column| column.has_counts),
            |matrix| matrix.has_counts(),
        )
    };
    let count_index = candidates.iter().positions(has_counts).exactly_one().ok();
    let count_index = count_index.filter(|&index| count_numbers(candidates[index].1) >= max_size / 2);
    let make_fix = |(name, _): &Variable| SuggestedFix::set_key(format!("Read {name}"), "matrix", name);
    candidates.iter().position(|(name, _)| name == GENE_FEATURE_TYPE).or(count_index).ok_or_else(|| Error::Fixable {
        message: format!(
            "The file has several matrices: {}. Set matrix to the name of one. {SAMPLE_ADVICE}",
            format_variables(candidates)
        ),
        fixes: candidates.iter().map(make_fix).collect(),
    })
}

/// Removes from `variables` the first data frame whose row names or one of whose columns name the cells of `dataset`,
/// and adds its other columns as labels.
pub fn join_labels(vectors: &mut VectorReader, dataset: &mut Dataset, variables: &mut Vec<Variable>) -> Result<()> {
    let cell_names: HashSet<_> = dataset.row_names.iter().cloned().collect();
    let has_cell_names = |names: &[String]| {
        2 * names.iter().filter(|&name| cell_names.contains(name)).unique().count() > names.len().min(cell_names.len())
    };
    for (index, &(_, object)) in variables.iter().enumerate() {
        if !is_data_frame(object) {
            continue;
        }
        let has_cell_index = has_cell_names(&vectors.read_frame_index(object)?.row_names);
        if !has_cell_index && object.iter_elements().count() as u64 > MAX_LABEL_COLUMN_COUNT {
            continue;
        }
        let mut frame = vectors.read_frame(object)?;
        if !has_cell_index {
            let key_column = frame.columns.iter().position(|(_, column)| has_cell_names(&column.to_strings()));
            let Some(key_column) = key_column else { continue };
            frame.row_names = frame.columns.remove(key_column).1.to_strings();
        }
        dataset.add_columns(vectors.align_columns(frame, &dataset.row_names)?);
        variables.remove(index);
        break;
    }
    Ok(())
}
