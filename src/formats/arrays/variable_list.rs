//! Converts the elements of a [`VariableList`] to labels, or to one array.

use itertools::Itertools;
use ndarray::{ArrayD, ArrayViewD, Axis, Slice};
use unbraid_core::{Result, limits};

use super::variable::{Variable, VariableList};

impl VariableList {
    pub fn new(shape: &[usize], elements: Vec<Variable>) -> Self {
        let shape = if Variable::is_vector_shape(shape) || elements.is_empty() {
            vec![elements.len()]
        } else {
            shape.iter().copied().filter(|&size| size > 1).collect()
        };
        Self { shape, elements }
    }

    /// Returns a vector or strings if each element is one number, one string, or empty.
    pub fn to_labels(&self) -> Option<Variable> {
        let read_number = |element: &Variable| match element {
            Variable::Vector(numbers) if numbers.len() == 1 => Some(numbers[0]),
            _ => element.is_empty().then_some(f64::NAN),
        };
        let read_text = |element: &Variable| match element {
            Variable::Strings(strings) if strings.len() == 1 => Some(strings[0].clone()),
            _ => read_number(element).map(|number| if number.is_nan() { String::new() } else { number.to_string() }),
        };
        let numbers = self.elements.iter().map(read_number).collect::<Option<_>>();
        (numbers.map(Variable::Vector))
            .or_else(|| self.elements.iter().map(read_text).collect::<Option<_>>().map(Variable::Strings))
    }

    /// Returns the maximum length of each axis of the elements, if they are arrays or vectors of one length.
    ///
    /// Vectors of different lengths are spike times, and not activity.
    pub fn compute_element_shape(&self) -> Option<Vec<usize>> {
        let elements = self.elements.iter().filter(|element| !element.is_empty()).collect_vec();
        let mut shape = Vec::new();
        for element in &elements {
            match element {
                Variable::Array(array) => {
                    shape.resize(shape.len().max(array.ndim()), 1);
                    shape.iter_mut().zip(array.shape()).for_each(|(size, &length)| *size = length.max(*size));
                }
                Variable::Vector(_) => {}
                _ => return None,
            }
        }
        if shape.is_empty() {
            let length = elements.iter().filter_map(|element| element.list_length()).all_equal_value().ok()?;
            shape.push(length);
        }
        (elements.len() > 1 && shape != [1]).then_some(shape)
    }

    /// Returns an array whose shape is `self.shape` followed by `element_shape`, padded with NaN.
    pub fn stack_elements(&self, element_shape: &[usize]) -> Result<ArrayD<f32>> {
        let shape = [&self.shape, element_shape].concat();
        limits::ARRAY_VALUE_LIMIT.check_size(shape.iter().copied())?;
        let mut stack = ArrayD::from_elem(shape, f32::NAN);
        for (index, element) in self.elements.iter().enumerate().filter(|(_, element)| !element.is_empty()) {
            let mut target = stack.view_mut();
            for list_axis in 0..self.shape.len() {
                target = target.index_axis_move(Axis(0), self.get_subscript(index, list_axis));
            }
            match element {
                Variable::Array(array) => {
                    let mut source: ArrayViewD<f32> = array.view();
                    (array.ndim()..target.ndim()).for_each(|axis| source.insert_axis_inplace(Axis(axis)));
                    target.slice_each_axis_mut(|axis| Slice::from(..source.len_of(axis.axis))).assign(&source);
                }
                Variable::Vector(values) => {
                    let lanes = target.lanes_mut(Axis(0));
                    if let Some(lane) = lanes.into_iter().next().filter(|lane| lane.len() == values.len()) {
                        lane.into_iter().zip(values).for_each(|(target, &value)| *target = value as f32);
                    }
                }
                _ => {}
            }
        }
        Ok(stack)
    }

    /// Returns the position on `list_axis` of the element at `index`.
    pub fn get_subscript(&self, index: usize, list_axis: usize) -> usize {
        index / self.shape[..list_axis].iter().product::<usize>() % self.shape[list_axis]
    }
}
