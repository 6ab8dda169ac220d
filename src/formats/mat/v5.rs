//! MAT-files of versions 5 and 7: a tree of tagged elements, in which each variable may be compressed.
//!
//! The published crates for this format omit structs, cell arrays and text, or accept truncated files.

use itertools::Itertools;
use unbraid_core::{Result, limits};

use super::{
    budget::{MemoryBudget, Nesting, count_elements},
    conversion::{SPARSE_PLACEHOLDER, SparseMatrix, decode_char_array, reserve_numbers},
    element::{COMPRESSED_TYPE, Element, ElementReader, MATRIX_TYPE},
    node::Node,
};
use crate::{
    arrays::{Variable, Variables},
    error::make_corruption_error,
};

const CELL_CLASS: u8 = 1;
const STRUCT_CLASS: u8 = 2;
const OBJECT_CLASS: u8 = 3;
const CHAR_CLASS: u8 = 4;
const SPARSE_CLASS: u8 = 5;
/// The classes between [`SPARSE_CLASS`] and this one are numeric.
const UINT64_CLASS: u8 = 15;

const LOGICAL_FLAG: u8 = 2;
const COMPLEX_FLAG: u8 = 8;

/// Parses `bytes`, the part of the file after its header.
pub fn parse_variables(bytes: &[u8]) -> Result<Variables> {
    let (mut variables, mut budget, mut decompressed_byte_count) = (Variables::new(), MemoryBudget::default(), 0);
    let mut reader = ElementReader { bytes };
    while !reader.bytes.is_empty() {
        let element = reader.read_element()?;
        budget.reserve_nodes(1)?;
        let (name, node) = if element.data_type == COMPRESSED_TYPE {
            let bytes = element.decompress_payload()?;
            decompressed_byte_count += bytes.len() as u64;
            limits::STREAMED_BYTE_LIMIT.check_size([decompressed_byte_count])?;
            parse_node(ElementReader { bytes: &bytes }.read_element()?, Nesting::default(), &mut budget)?
        } else {
            parse_node(element, Nesting::default(), &mut budget)?
        };
        // A variable without a name is an object, or MATLAB's internal object store.
        if !name.is_empty() {
            node.flatten_into(&mut variables, name, &mut budget)?;
        }
    }
    Ok(variables)
}

/// Returns the stored name of `element`, which is empty within a container, and its value.
fn parse_node(element: Element, nesting: Nesting, budget: &mut MemoryBudget) -> Result<(String, Node)> {
    let Element { data_type, payload } = element;
    if data_type != MATRIX_TYPE {
        return Err(make_corruption_error(format!("a variable has data type {data_type}, expected {MATRIX_TYPE}")));
    }
    if payload.is_empty() {
        return Ok((String::new(), Node::EMPTY));
    }
    let mut reader = ElementReader { bytes: payload };
    let &[class @ CELL_CLASS..=UINT64_CLASS, flags, ..] = reader.read_element()?.payload else {
        return Ok((String::new(), Node::Leaf(Variable::Unsupported("an object"))));
    };
    let (dimensions, _) = reader.read_element()?.payload.as_chunks();
    budget.reserve_items(dimensions.len(), size_of::<usize>())?;
    let shape = dimensions.iter().map(|&bytes| u32::from_le_bytes(bytes) as usize).collect_vec();
    let name = String::from_utf8_lossy(reader.read_element()?.payload).into_owned();
    let variable = match class {
        CELL_CLASS => return Ok((name, parse_cell_array(reader, shape, nesting, budget)?)),
        STRUCT_CLASS => return Ok((name, parse_struct(reader, shape, nesting, budget)?)),
        OBJECT_CLASS => Variable::Unsupported("an object"),
        CHAR_CLASS => {
            decode_char_array(&reader.read_element()?.decode_code_units(count_elements(&shape)?)?, &shape, budget)?
        }
        _ if flags & COMPLEX_FLAG != 0 => Variable::Unsupported("complex"),
        SPARSE_CLASS if nesting.is_in_list => parse_sparse_matrix(reader, &shape, flags, budget)?,
        SPARSE_CLASS => SPARSE_PLACEHOLDER,
        _ => parse_numbers(reader.read_element()?, &shape, budget)?,
    };
    Ok((name, Node::Leaf(variable)))
}

fn parse_numbers(element: Element, shape: &[usize], budget: &mut MemoryBudget) -> Result<Variable> {
    let value_count = reserve_numbers(shape, budget)?;
    if !Variable::is_vector_shape(shape) {
        return Variable::from_column_major(shape, element.decode_numbers(value_count, |value| value as f32)?);
    }
    let values = element.decode_numbers(value_count, |value| value)?;
    if values.len() < value_count {
        return Err(make_corruption_error(format!("a vector has {} values, expected {value_count}", values.len())));
    }
    Ok(Variable::Vector(values))
}

fn parse_sparse_matrix(
    mut reader: ElementReader,
    shape: &[usize],
    flags: u8,
    budget: &mut MemoryBudget,
) -> Result<Variable> {
    let &[row_count, column_count] = shape else { return Err(make_corruption_error("a sparse array is not a matrix")) };
    let max_count = count_elements(shape)?;
    let row_indices = reader.read_element()?.decode_numbers(max_count, |index| index as usize)?;
    let column_offsets = reader.read_element()?.decode_numbers(column_count + 1, |offset| offset as usize)?;
    // MATLAB declares the bytes of a logical matrix as doubles.
    let values = if flags & LOGICAL_FLAG == 0 {
        reader.read_element()?.decode_numbers(max_count, |value| value as f32)?
    } else {
        vec![1.0; row_indices.len()]
    };
    SparseMatrix { row_count, column_offsets, row_indices, values }.to_dense(budget)
}

fn parse_cell_array(
    mut reader: ElementReader,
    shape: Vec<usize>,
    nesting: Nesting,
    budget: &mut MemoryBudget,
) -> Result<Node> {
    let (element_count, nesting) = (count_elements(&shape)?, nesting.enter_container(true)?);
    reader.check_element_count(element_count)?;
    budget.reserve_nodes(element_count)?;
    let parse_element = |_| parse_node(reader.read_element()?, nesting, budget).map(|(_, node)| node);
    Ok(Node::from_cell_array(shape, (0..element_count).map(parse_element).try_collect()?))
}

fn parse_struct(
    mut reader: ElementReader,
    shape: Vec<usize>,
    nesting: Nesting,
    budget: &mut MemoryBudget,
) -> Result<Node> {
    let element_count = count_elements(&shape)?;
    let nesting = nesting.enter_container(element_count != 1)?;
    if nesting.is_skipped() {
        return Ok(Node::Struct(Default::default()));
    }
    let name_lengths = reader.read_element()?.decode_numbers(1, |length| (length as usize).max(1))?;
    let padded_names = reader.read_element()?.payload.chunks(name_lengths.first().copied().unwrap_or(1));
    let (field_count, value_count) = (padded_names.len(), padded_names.len().saturating_mul(element_count));
    reader.check_element_count(value_count)?;
    budget.reserve_nodes(field_count.saturating_add(value_count))?;

    let mut fields = (0..field_count).map(|_| Vec::with_capacity(element_count)).collect_vec();
    for index in 0..value_count {
        let (_, node) = parse_node(reader.read_element()?, nesting, budget)?;
        fields[index % field_count].push(node);
    }
    let build_field = |(padded_name, mut elements): (&[u8], Vec<Node>)| {
        let name = String::from_utf8_lossy(padded_name.split(|&byte| byte == 0).next().unwrap_or_default());
        let node = if element_count == 1 { elements.remove(0) } else { Node::List { shape: shape.clone(), elements } };
        (name.into_owned(), node)
    };
    Ok(Node::Struct(padded_names.zip(fields).map(build_field).collect()))
}
