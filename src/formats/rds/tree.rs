//! The parsed objects of a file, and access to their attributes and elements.

use itertools::{Itertools, chain};

use super::numbers::{NumberType, Numbers};

/// An index into [`Tree::nodes`].
pub type NodeId = usize;
pub const NULL_ID: NodeId = 0;

/// The nodes are in one vector, because environments may refer to each other in cycles.
pub struct Tree {
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub value: Value,
    /// A pairlist. The slots of an S4 object are its attributes.
    pub attributes: NodeId,
}

pub enum Value {
    Null,
    Symbol(String),
    Numbers(Box<Numbers>),
    Strings(Box<Strings>),
    /// The result of `as.character`, which R stores unconverted.
    DeferredStrings(Box<Numbers>),
    List(Vec<NodeId>),
    /// The tag and the value of each element.
    Pairlist(Vec<[NodeId; 2]>),
    /// The bindings are in the pairlist `frame`, or in `hash_table`, a list of pairlists.
    Environment {
        frame: NodeId,
        hash_table: NodeId,
    },
    /// An object without content of interest, with the name of its type.
    Opaque(&'static str),
}

/// A character vector in one allocation. NA is the empty string.
#[derive(Default)]
pub struct Strings {
    pub text: String,
    pub end_offsets: Vec<usize>,
}

impl Strings {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        chain(&[0], &self.end_offsets).zip(&self.end_offsets).map(|(&start, &end)| &self.text[start..end])
    }
}

/// A reference to a node. As in R, a missing attribute or element is NULL, so lookups can be chained.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    tree: &'a Tree,
    id: NodeId,
}

impl Tree {
    pub fn get_object(&self, id: NodeId) -> Object<'_> {
        Object { tree: self, id }
    }
}

impl<'a> Object<'a> {
    pub fn value(self) -> &'a Value {
        &self.tree.nodes[self.id].value
    }

    pub fn is_null(self) -> bool {
        // A slot stores NULL as this symbol.
        self.id == NULL_ID || self.as_symbol() == Some("\u{1}NULL\u{1}")
    }

    /// Returns `fallback` if the object is NULL.
    pub fn or(self, fallback: Self) -> Self {
        if self.is_null() { fallback } else { self }
    }

    pub fn as_symbol(self) -> Option<&'a str> {
        if let Value::Symbol(name) = self.value() { Some(name) } else { None }
    }

    pub fn as_numbers(self) -> Option<&'a Numbers> {
        if let Value::Numbers(numbers) = self.value() { Some(numbers) } else { None }
    }

    /// Returns the value at `index` of a short numeric vector.
    pub fn get_number(self, index: usize) -> Option<f64> {
        self.as_numbers()?.get_value(index)
    }

    /// Is empty unless the object is an ordinary character vector.
    pub fn iter_strings(self) -> impl Iterator<Item = &'a str> {
        let strings = if let Value::Strings(strings) = self.value() { Some(strings) } else { None };
        strings.into_iter().flat_map(|strings| strings.iter())
    }

    /// Returns the tags and the values of a pairlist.
    pub fn iter_pairs(self) -> impl Iterator<Item = (&'a str, Self)> {
        let pairs = if let Value::Pairlist(pairs) = self.value() { &pairs[..] } else { &[] };
        pairs.iter().map(move |&[tag, id]| (self.tree.get_object(tag).as_symbol().unwrap_or(""), Self { id, ..self }))
    }

    pub fn iter_elements(self) -> impl Iterator<Item = Self> {
        let ids = if let Value::List(ids) = self.value() { &ids[..] } else { &[] };
        ids.iter().map(move |&id| Self { id, ..self })
    }

    pub fn get_attribute(self, name: &str) -> Self {
        let attributes = self.tree.get_object(self.tree.nodes[self.id].attributes);
        self.find_value(attributes.iter_pairs(), name)
    }

    pub fn get_element(self, index: usize) -> Self {
        self.iter_elements().nth(index).unwrap_or(self.tree.get_object(NULL_ID))
    }

    /// Returns the element `name` of a list, or the variable `name` of an environment.
    pub fn get_member(self, name: &str) -> Self {
        if let &Value::Environment { frame, hash_table } = self.value() {
            let pairlists = chain([self.tree.get_object(frame)], self.tree.get_object(hash_table).iter_elements());
            return self.find_value(pairlists.flat_map(Self::iter_pairs), name);
        }
        self.find_value(self.get_attribute("names").iter_strings().zip(self.iter_elements()), name)
    }

    fn find_value(self, mut pairs: impl Iterator<Item = (&'a str, Self)>, name: &str) -> Self {
        pairs.find(|&(tag, _)| tag == name).map_or(self.tree.get_object(NULL_ID), |(_, value)| value)
    }

    pub fn has_class(self, class: &str) -> bool {
        self.get_attribute("class").iter_strings().contains(&class)
    }

    /// Returns the first class of the object, or else the name of its type.
    pub fn get_class(self) -> &'a str {
        self.get_attribute("class").iter_strings().next().unwrap_or(match self.value() {
            Value::Null => "NULL",
            Value::Symbol(_) => "name",
            Value::Numbers(_) if self.get_attribute("dim").get_number(2).is_some() => "array",
            Value::Numbers(numbers) if numbers.number_type == NumberType::Logical => "logical",
            Value::Numbers(_) => "numeric",
            Value::Strings(_) | Value::DeferredStrings(_) => "character",
            Value::List(_) | Value::Pairlist(_) => "list",
            Value::Environment { .. } => "environment",
            Value::Opaque(type_name) => type_name,
        })
    }

    /// Returns the row and column counts of a matrix of any class.
    pub fn get_shape(self) -> Option<[usize; 2]> {
        let sizes = self.get_attribute("Dim").or(self.get_attribute("dim")).as_numbers()?;
        (sizes.length == 2).then_some([sizes.get_value(0)? as usize, sizes.get_value(1)? as usize])
    }

    /// Returns the row and column names of a matrix of any class.
    pub fn get_axis_names(self) -> [Self; 2] {
        [0, 1].map(|axis| self.get_attribute("Dimnames").or(self.get_attribute("dimnames")).get_element(axis))
    }
}
