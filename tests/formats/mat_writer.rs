//! Writes MAT-files of versions 5 and 7.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};
use itertools::Itertools;
use ndarray::{Array, Array2, ArrayD, Dimension};
use unbraid_formats::File;

#[derive(Clone, Debug)]
pub enum MatValue {
    Doubles(ArrayD<f32>),
    Bytes(Array2<f32>),
    Sparse(Array2<f32>),
    Text(String),
    /// The shape, and the elements in column-major order.
    Cell([usize; 2], Vec<MatValue>),
    /// The shape, and each field with its value in every element.
    Struct([usize; 2], Vec<(&'static str, Vec<MatValue>)>),
}

impl MatValue {
    pub fn from_array(array: Array<f32, impl Dimension>) -> Self {
        Self::Doubles(array.into_dyn())
    }

    pub fn from_numbers(numbers: impl IntoIterator<Item = f32>) -> Self {
        Self::from_array(Array::from_iter(numbers).insert_axis(ndarray::Axis(0)))
    }

    pub fn from_texts(texts: &[&str]) -> Self {
        Self::Cell([1, texts.len()], texts.iter().map(|&text| Self::Text(text.into())).collect())
    }

    fn encode_matrix(&self, name: &str) -> Vec<u8> {
        const FIELD_NAME_LENGTH: usize = 32;
        let encode_doubles = |values: Vec<f32>| {
            encode_element(9, &values.into_iter().flat_map(|value| f64::from(value).to_le_bytes()).collect_vec())
        };
        let (class, shape, content) = match self {
            Self::Doubles(array) => (6, array.shape().to_vec(), encode_doubles(array.t().iter().copied().collect())),
            Self::Bytes(array) => (
                9,
                array.shape().to_vec(),
                encode_element(2, &array.t().iter().map(|&value| value as u8).collect_vec()),
            ),
            Self::Sparse(array) => {
                let (mut offsets, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
                for column in array.columns() {
                    rows.extend(column.iter().positions(|&value| value != 0.0));
                    values.extend(column.iter().filter(|&&value| value != 0.0));
                    offsets.push(rows.len());
                }
                let content = [encode_integers(&rows), encode_integers(&offsets), encode_doubles(values)].concat();
                (5, array.shape().to_vec(), content)
            }
            Self::Text(text) => (4, vec![1, text.chars().count()], encode_element(16, text.as_bytes())),
            Self::Cell(shape, elements) => {
                (1, shape.to_vec(), elements.iter().flat_map(|element| element.encode_matrix("")).collect())
            }
            Self::Struct(shape, fields) => {
                let names = fields.iter().map(|(name, _)| format!("{name:\0<FIELD_NAME_LENGTH$}")).join("");
                let mut content = [encode_integers(&[FIELD_NAME_LENGTH]), encode_element(1, names.as_bytes())].concat();
                for index in 0..fields[0].1.len() {
                    content.extend(fields.iter().flat_map(|(_, values)| values[index].encode_matrix("")));
                }
                (2, shape.to_vec(), content)
            }
        };
        let flags = encode_element(6, &[class, 0, 0, 0, 0, 0, 0, 0]);
        encode_element(14, &[flags, encode_integers(&shape), encode_element(1, name.as_bytes()), content].concat())
    }
}

fn encode_integers(integers: &[usize]) -> Vec<u8> {
    encode_element(5, &integers.iter().flat_map(|&integer| (integer as u32).to_le_bytes()).collect_vec())
}

/// A payload of at most four bytes is stored in the tag.
fn encode_element(data_type: u32, payload: &[u8]) -> Vec<u8> {
    let length = payload.len() as u32;
    let tag = if (1..=4).contains(&length) { vec![data_type | length << 16] } else { vec![data_type, length] };
    let mut bytes = tag.into_iter().flat_map(u32::to_le_bytes).chain(payload.iter().copied()).collect_vec();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

pub fn write_mat(variables: &[(&str, MatValue)], is_compressed: bool) -> [File; 1] {
    let mut bytes = format!("{:124}\0\x01IM", "MATLAB 5.0 MAT-file").into_bytes();
    for (name, value) in variables {
        let mut element = value.encode_matrix(name);
        if is_compressed {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&element).unwrap();
            let payload = encoder.finish().unwrap();
            element = [&15_u32.to_le_bytes(), &(payload.len() as u32).to_le_bytes(), &payload[..]].concat();
        }
        bytes.extend(element);
    }
    [File::new("session.mat", bytes)]
}
