//! The variables of a NumPy or MATLAB file.

use itertools::Itertools;
use ndarray::{ArrayD, ShapeBuilder};
use unbraid_core::{
    NamedMap, Result,
    text::{format_count, widen_f32},
};
use unbraid_data::Column;

use crate::error::make_corruption_error;

pub enum Variable {
    /// Has two or more axes that are longer than 1.
    Array(ArrayD<f32>),
    /// Has double precision, since identifiers have more digits than an `f32` represents.
    Vector(Vec<f64>),
    Strings(Vec<String>),
    List(VariableList),
    /// Contains a description of the type, for error messages.
    Unsupported(&'static str),
}

/// A MATLAB cell array, or one field of a struct array.
pub struct VariableList {
    /// The axes that are longer than 1, or one axis.
    pub shape: Vec<usize>,
    /// In column-major order.
    pub elements: Vec<Variable>,
}

pub type Variables = NamedMap<Variable>;

impl Variable {
    pub fn is_vector_shape(shape: &[usize]) -> bool {
        shape.iter().filter(|&&size| size > 1).count() < 2
    }

    pub fn from_numbers(shape: &[usize], is_column_major: bool, values: impl Iterator<Item = f64>) -> Result<Self> {
        if Self::is_vector_shape(shape) {
            let mut vector = Vec::with_capacity(shape.iter().product());
            vector.extend(values);
            return Ok(Self::Vector(vector));
        }
        let mut buffer = Vec::with_capacity(shape.iter().product());
        buffer.extend(values.map(|value| value as f32));
        ArrayD::from_shape_vec(shape.set_f(is_column_major), buffer).map(Self::Array).map_err(make_corruption_error)
    }

    pub fn from_column_major(shape: &[usize], values: Vec<f32>) -> Result<Self> {
        if Self::is_vector_shape(shape) {
            return Ok(Self::Vector(values.into_iter().map(f64::from).collect()));
        }
        ArrayD::from_shape_vec(shape.f(), values).map(Self::Array).map_err(make_corruption_error)
    }

    /// Returns the number of numeric values.
    pub fn count_values(&self) -> usize {
        match self {
            Self::Array(array) => array.len(),
            Self::Vector(values) => values.len(),
            Self::List(list) => list.elements.iter().map(Self::count_values).sum(),
            Self::Strings(_) | Self::Unsupported(_) => 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Strings(strings) => strings.is_empty(),
            Self::Unsupported(_) => false,
            _ => self.count_values() == 0,
        }
    }

    /// Returns the number of elements of a vector or of strings.
    pub fn list_length(&self) -> Option<usize> {
        match self {
            Self::Vector(values) => Some(values.len()),
            Self::Strings(strings) => Some(strings.len()),
            _ => None,
        }
    }

    /// Returns 0 for a variable that is not numeric.
    pub fn axis_count(&self) -> usize {
        match self {
            Self::Array(array) => array.ndim(),
            Self::Vector(_) => 1,
            Self::Strings(_) | Self::List(_) | Self::Unsupported(_) => 0,
        }
    }

    /// Returns `None` unless the variable is a vector or a list of strings with `length` elements.
    pub fn to_column(&self, length: usize) -> Option<Column> {
        match self {
            Self::Vector(values) if values.len() == length => {
                Some(Column::Numbers(values.iter().copied().map(round_fraction).collect()))
            }
            Self::Strings(strings) if strings.len() == length => Some(Column::Texts(strings.iter().collect())),
            _ => None,
        }
    }

    pub fn describe_type(&self) -> String {
        match self {
            Self::Array(array) => format_shape(array.shape()),
            Self::Vector(values) => format_count(values.len()),
            Self::Strings(_) => "text".into(),
            Self::List(list) => format!("{} elements that are not matrices of numbers", format_shape(&list.shape)),
            Self::Unsupported(description) => (*description).into(),
        }
    }
}

/// Rounds to `f32` precision, which turns the 0.15000000000000002 of a floating-point range into 0.15.
pub fn round_fraction(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { widen_f32(value as f32) }
}

/// Replaces each list of single numbers or strings with a vector or with strings.
pub fn convert_label_lists(variables: &mut Variables) {
    for variable in variables.values_mut() {
        if let Variable::List(list) = variable
            && let Some(labels) = list.to_labels()
        {
            *variable = labels;
        }
    }
}

pub fn format_shape(shape: &[usize]) -> String {
    shape.iter().map(format_count).join(" × ")
}

/// Returns the variable `name` as strings, if it has `length` elements.
pub fn find_strings(variables: &Variables, name: &str, length: usize) -> Option<Vec<String>> {
    Some(variables.get(name)?.to_column(length)?.to_strings())
}

/// Returns every variable that has `row_count` elements and is not in `excluded_names`.
///
/// The fields of a struct array count only if there is no other such variable, since labels are part of a link's `sha`.
pub fn list_columns(variables: &Variables, row_count: usize, excluded_names: &[&str]) -> Vec<(String, Column)> {
    let variables = variables.iter().filter(|(name, _)| !excluded_names.contains(&name.as_str()));
    let read_column = |(name, variable): (&String, &Variable)| Some((name.clone(), variable.to_column(row_count)?));
    let read_field = |(name, variable): (&String, &Variable)| match variable {
        Variable::List(list) => read_column((name, &list.to_labels()?)),
        _ => None,
    };
    let columns = variables.clone().filter_map(read_column).collect_vec();
    if columns.is_empty() { variables.filter_map(read_field).collect() } else { columns }
}
