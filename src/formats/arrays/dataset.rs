//! Interprets the data array of a file by its axis names.

use itertools::Itertools;
use ndarray::{ArrayD, Ix2};
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::Result;
use unbraid_data::Dataset;
use unbraid_math::csr_matrix::CsrMatrix;

use super::{
    axes::infer_axis_names,
    axis_names::{CELL_AXIS, GENE_AXIS, check_axis_names, find_declared_names},
    axis_values::AxisLookup,
    list_axes::infer_list_axes,
    recording::build_recording_dataset,
    selection::take_data_variable,
    trial_counts::mask_padding_trials,
    trial_list::build_trial_list_dataset,
    variable::{Variable, VariableList, Variables, convert_label_lists, format_shape, list_columns},
};
use crate::context::ReadContext;

pub fn build_dataset(mut variables: Variables, context: &ReadContext) -> Result<Dataset> {
    let config = context.config;
    let mut read_options = ReadOptions::default();
    let (name, variable) = take_data_variable(&mut variables, &mut read_options, config)?;
    let (mut dataset, axis_names) = match variable {
        Variable::Array(array) => {
            let declared_names = find_declared_names(config, &variables, array.ndim());
            (read_options.shape, read_options.has_inferred_axes) = (array.shape().to_vec(), declared_names.is_none());
            let axis_names = declared_names
                .unwrap_or_else(|| infer_axis_names(&name, array.shape(), &variables, &context.table_files));
            check_axis_names(&axis_names, array.shape())?;
            (build_array_dataset(array, &axis_names, &variables)?, axis_names)
        }
        Variable::List(list) => {
            convert_label_lists(&mut variables);
            let axis_names = resolve_list_axes(&name, &list, &variables, &mut read_options, config)?;
            let lookup = AxisLookup { variables: &variables, axis_names: &axis_names, shape: &read_options.shape };
            (build_list_dataset(list, lookup)?, axis_names)
        }
        _ => unreachable!("only an array or a list is selected"),
    };
    axis_names.iter().for_each(|axis_name| read_options.record_value("axis", axis_name));
    let verb = if read_options.has_inferred_axes { "guessed" } else { "read" };
    let shape_text = format_shape(&read_options.shape);
    dataset.notes.insert(0, format!("{name} is {shape_text}, {verb} as {}.", axis_names.join(" × ")));
    Ok(Dataset { read_options, ..dataset })
}

/// Returns the names of the axes of `list`, followed by those of its elements, and records their lengths.
fn resolve_list_axes(
    list_name: &str,
    list: &VariableList,
    variables: &Variables,
    read_options: &mut ReadOptions,
    config: &LoadConfig,
) -> Result<Vec<String>> {
    let element_shape = list.compute_element_shape().expect("only a list of numeric elements is selected");
    read_options.shape = [list.shape.as_slice(), &element_shape].concat();
    let (mut axis_names, is_certain) = infer_list_axes(list_name, list, &element_shape, variables);
    let declared_names = find_declared_names(config, variables, axis_names.len())
        .or_else(|| find_declared_names(config, variables, element_shape.len()));
    read_options.has_inferred_axes = declared_names.is_none() && !is_certain;
    if let Some(declared_names) = declared_names {
        // The names may be those of the elements' axes alone.
        axis_names.truncate(if declared_names.len() == element_shape.len() { list.shape.len() } else { 0 });
        axis_names.extend(declared_names);
    }
    check_axis_names(&axis_names, &read_options.shape)?;
    Ok(axis_names)
}

fn build_list_dataset(list: VariableList, lookup: AxisLookup) -> Result<Dataset> {
    let (list_names, element_names) = lookup.axis_names.split_at(list.shape.len());
    if element_names.iter().sorted().eq(["neuron", "time"]) && list_names.iter().any(|name| name == "trial") {
        return build_trial_list_dataset(&list, lookup);
    }
    let array = list.stack_elements(&lookup.shape[list.shape.len()..])?;
    drop(list);
    build_array_dataset(array, lookup.axis_names, lookup.variables)
}

fn build_array_dataset(mut array: ArrayD<f32>, axis_names: &[String], variables: &Variables) -> Result<Dataset> {
    let padding_note = mask_padding_trials(&mut array, axis_names, variables);
    let shape = array.shape().to_vec();
    let lookup = AxisLookup { variables, axis_names, shape: &shape };
    let mut dataset = match axis_names.iter().map(String::as_str).collect_vec()[..] {
        ["cell", "gene"] => build_cell_dataset(array, lookup)?,
        ["gene", "cell"] => build_cell_dataset(array.reversed_axes(), lookup)?,
        _ => build_recording_dataset(array, lookup)?,
    };
    dataset.notes.splice(0..0, padding_note);
    Ok(dataset)
}

/// `array` has shape [cell, gene].
fn build_cell_dataset(array: ArrayD<f32>, lookup: AxisLookup) -> Result<Dataset> {
    let array = array.into_dimensionality::<Ix2>().expect("an array with two axis names has two axes");
    let (cell_count, gene_count) = array.dim();
    let (cell_list_name, cell_names) = lookup.find_names(&CELL_AXIS, cell_count).unwrap_or_default();
    let (gene_list_name, gene_names) = lookup.find_names(&GENE_AXIS, gene_count).unwrap_or_default();
    let mut dataset = Dataset::new(CsrMatrix::from_dense(array.view())?, cell_names, gene_names)?;
    dataset.add_columns(list_columns(lookup.variables, cell_count, &["cell", "gene", cell_list_name, gene_list_name]));
    Ok(dataset)
}
