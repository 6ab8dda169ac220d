//! The tree of structs and cell arrays in a MAT-file, and its conversion to a flat list of variables.

use std::iter;

use itertools::Itertools;
use unbraid_core::{NamedMap, Result};

use super::budget::MemoryBudget;
use crate::arrays::{Variable, VariableList, Variables};

/// Lists within a list are padded to one length, unless this multiplies the number of elements by more than this.
const MAX_PADDING_RATIO: usize = 8;

pub enum Node {
    Leaf(Variable),
    /// A cell array, or one field of a struct array. The elements are in column-major order.
    List {
        shape: Vec<usize>,
        elements: Vec<Node>,
    },
    /// The fields of a struct array are lists.
    Struct(NamedMap<Node>),
}

impl Node {
    pub const EMPTY: Self = Self::Leaf(Variable::Vector(vec![]));

    /// Returns a list of strings if each of `elements` is exactly one string.
    pub fn from_cell_array(shape: Vec<usize>, elements: Vec<Self>) -> Self {
        let extract_string = |element: &Self| match element {
            Self::Leaf(Variable::Strings(strings)) => strings.iter().exactly_one().ok().cloned(),
            _ => None,
        };
        match elements.iter().map(extract_string).collect() {
            Some(strings) => Self::Leaf(Variable::Strings(strings)),
            None => Self::List { shape, elements },
        }
    }

    /// Adds the node to `variables` under `name`. A field of a struct or of a list of structs is `name.field`.
    pub fn flatten_into(self, variables: &mut Variables, name: String, budget: &mut MemoryBudget) -> Result<()> {
        budget.reserve_items(name.len(), 1)?;
        let node = match self {
            Self::Leaf(variable) => {
                variables.insert(name, variable);
                return Ok(());
            }
            Self::Struct(fields) => {
                return (fields.into_iter()).try_for_each(|(field_name, node)| {
                    node.flatten_into(variables, format!("{name}.{field_name}"), budget)
                });
            }
            Self::List { shape, elements } => match elements.iter().find(|element| !element.is_empty()) {
                Some(Self::Struct(fields)) => split_fields(fields.keys().cloned().collect(), shape, elements, budget)?,
                Some(Self::List { .. }) => merge_lists(shape, elements, budget)?,
                _ => {
                    let elements = elements.into_iter().map(Self::into_leaf).collect();
                    Self::Leaf(Variable::List(VariableList::new(&shape, elements)))
                }
            },
        };
        node.flatten_into(variables, name, budget)
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Leaf(variable) => variable.is_empty(),
            Self::List { elements, .. } => elements.is_empty(),
            Self::Struct(fields) => fields.is_empty(),
        }
    }

    fn into_leaf(self) -> Variable {
        match self {
            Self::Leaf(variable) => variable,
            _ if self.is_empty() => Variable::Vector(vec![]),
            _ => Variable::Unsupported("a struct or a cell array"),
        }
    }
}

/// Converts a list of structs to a struct with a list for each of `field_names`.
fn split_fields(
    field_names: Vec<String>,
    shape: Vec<usize>,
    mut elements: Vec<Node>,
    budget: &mut MemoryBudget,
) -> Result<Node> {
    budget.reserve_nodes(field_names.len().saturating_mul(elements.len()))?;
    let extract_field = |name: String| {
        let take_value = |element: &mut Node| match element {
            Node::Struct(fields) => fields.swap_remove(&name).unwrap_or(Node::EMPTY),
            _ => Node::EMPTY,
        };
        let list = Node::List { shape: shape.clone(), elements: elements.iter_mut().map(take_value).collect() };
        (name, list)
    };
    Ok(Node::Struct(field_names.into_iter().map(extract_field).collect()))
}

/// Converts a list of lists, such as the trials of each condition, to one list with an additional first axis.
fn merge_lists(shape: Vec<usize>, lists: Vec<Node>, budget: &mut MemoryBudget) -> Result<Node> {
    let into_elements = |node: Node| match node {
        Node::List { elements, .. } => elements,
        node => vec![node],
    };
    let lists = lists.into_iter().map(into_elements).collect_vec();
    let max_length = lists.iter().map(Vec::len).max().unwrap_or(0);
    let element_count = max_length.saturating_mul(lists.len());
    if element_count / MAX_PADDING_RATIO > lists.iter().map(Vec::len).sum() {
        return Ok(Node::Leaf(Variable::Unsupported("nested arrays of very different lengths")));
    }
    budget.reserve_nodes(element_count)?;
    let pad_list = |list: Vec<Node>| list.into_iter().chain(iter::repeat_with(|| Node::EMPTY)).take(max_length);
    Ok(Node::List {
        shape: [vec![max_length], shape].concat(),
        elements: lists.into_iter().flat_map(pad_list).collect(),
    })
}
