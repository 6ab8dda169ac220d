//! MAT-files of version 7.3: HDF5, with the axes of every array reversed.

use hdf5_pure::{DType, Dataset, Group, Object};
use itertools::{Itertools, chain};
use unbraid_core::{NamedMap, Result, limits};

use super::{
    budget::{MemoryBudget, Nesting, count_elements},
    conversion::{SPARSE_PLACEHOLDER, SparseMatrix, decode_char_array, reserve_numbers},
    node::Node,
};
use crate::{
    arrays::{Variable, Variables},
    hdf5::{Hdf5File, convert_hdf5_error},
};

pub fn read_variables(hdf5: &Hdf5File) -> Result<Variables> {
    let (mut variables, mut budget) = (Variables::new(), MemoryBudget::default());
    for (name, node) in read_members(&hdf5.open_root(), Nesting::default(), &mut budget)? {
        node.flatten_into(&mut variables, name, &mut budget)?;
    }
    Ok(variables)
}

/// Reads the members of `group`, in the order of their names. Those that start with `#` are MATLAB's own.
fn read_members(group: &Group, nesting: Nesting, budget: &mut MemoryBudget) -> Result<NamedMap<Node>> {
    let groups = group.iter_groups().map_err(convert_hdf5_error)?.map(|(name, group)| (name, Object::Group(group)));
    let datasets = group.iter_datasets().map_err(convert_hdf5_error)?;
    let members = chain(groups, datasets.map(|(name, dataset)| (name, Object::Dataset(dataset.into()))));
    let members = members.filter(|(name, _)| !name.starts_with('#')).sorted_by(|(left, _), (right, _)| left.cmp(right));
    budget.reserve_nodes(members.len())?;
    members.map(|(name, object)| Ok((name, read_node(&object, nesting, budget)?))).collect()
}

fn read_node(object: &Object, nesting: Nesting, budget: &mut MemoryBudget) -> Result<Node> {
    let group = match object {
        Object::Dataset(dataset) => return read_dataset(dataset, nesting, budget),
        Object::Group(group) => group,
        _ => return Ok(Node::EMPTY),
    };
    if let Some(row_count) = group.attrs().map_err(convert_hdf5_error)?.get("MATLAB_sparse") {
        return Ok(Node::Leaf(match row_count.as_u64().filter(|_| nesting.is_in_list) {
            Some(row_count) => read_sparse_matrix(group, row_count, budget)?,
            None => SPARSE_PLACEHOLDER,
        }));
    }
    let nesting = nesting.enter_container(false)?;
    Ok(Node::Struct(if nesting.is_skipped() { NamedMap::new() } else { read_members(group, nesting, budget)? }))
}

fn read_dataset(dataset: &Dataset, nesting: Nesting, budget: &mut MemoryBudget) -> Result<Node> {
    let attributes = dataset.attrs().map_err(convert_hdf5_error)?;
    let shape = read_shape(dataset)?;
    let data_type = dataset.dtype().map_err(convert_hdf5_error)?;
    let class = attributes.get("MATLAB_class").and_then(|class| class.as_str()).unwrap_or_default();
    let is_empty = attributes.contains_key("MATLAB_empty");
    let is_real = (matches!(class, "double" | "single" | "logical") || class.contains("int"))
        && !matches!(data_type, DType::Compound(_))
        && !attributes.contains_key("MATLAB_object_decode");
    let variable = match class {
        "char" if is_empty => Variable::Strings(vec![String::new()]),
        _ if is_empty => return Ok(Node::EMPTY),
        "char" => decode_char_array(&dataset.read_u16().map_err(convert_hdf5_error)?, &shape, budget)?,
        // A field of a struct array has references, and no class.
        "cell" | "" if matches!(data_type, DType::ObjectReference) => {
            budget.reserve_nodes(count_elements(&shape)?)?;
            let (objects, nesting) =
                (dataset.dereference().map_err(convert_hdf5_error)?, nesting.enter_container(true)?);
            let elements = objects.into_iter().map(|object| read_node(&object, nesting, budget)).try_collect()?;
            return Ok(if class == "cell" {
                Node::from_cell_array(shape, elements)
            } else {
                Node::List { shape, elements }
            });
        }
        _ if is_real => read_numbers(dataset, &shape, budget)?,
        _ => Variable::Unsupported("neither real numbers nor text"),
    };
    Ok(Node::Leaf(variable))
}

/// Returns the shape in MATLAB's order, after checking it against the limits.
fn read_shape(dataset: &Dataset) -> Result<Vec<usize>> {
    let stored_shape = dataset.shape().map_err(convert_hdf5_error)?;
    limits::ARRAY_VALUE_LIMIT.check_size(stored_shape.iter().map(|&size| size.max(1)))?;
    Ok(stored_shape.iter().rev().map(|&size| size as usize).collect())
}

fn read_numbers(dataset: &Dataset, shape: &[usize], budget: &mut MemoryBudget) -> Result<Variable> {
    reserve_numbers(shape, budget)?;
    if Variable::is_vector_shape(shape) {
        return dataset.read_f64().map(Variable::Vector).map_err(convert_hdf5_error);
    }
    Variable::from_column_major(shape, dataset.read_f32().map_err(convert_hdf5_error)?)
}

fn read_sparse_matrix(group: &Group, row_count: u64, budget: &mut MemoryBudget) -> Result<Variable> {
    limits::ARRAY_VALUE_LIMIT.check_size([row_count])?;
    // A matrix of zeros has only `jc`.
    let mut read_member = |name: &str| -> Result<Option<Vec<f64>>> {
        let Ok(dataset) = group.dataset(name) else { return Ok(Some(vec![])) };
        if matches!(dataset.dtype().map_err(convert_hdf5_error)?, DType::Compound(_)) {
            return Ok(None);
        }
        budget.reserve_items(count_elements(&read_shape(&dataset)?)?, size_of::<f64>())?;
        dataset.read_f64().map(Some).map_err(convert_hdf5_error)
    };
    let (Some(offsets), Some(indices), Some(values)) = (read_member("jc")?, read_member("ir")?, read_member("data")?)
    else {
        return Ok(Variable::Unsupported("complex"));
    };
    let [column_offsets, row_indices] =
        [offsets, indices].map(|numbers| numbers.into_iter().map(|number| number as usize).collect());
    let values = values.into_iter().map(|value| value as f32).collect();
    SparseMatrix { row_count: row_count as usize, column_offsets, row_indices, values }.to_dense(budget)
}
