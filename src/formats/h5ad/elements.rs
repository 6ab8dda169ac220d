//! Writes AnnData's on-disk elements: arrays, sparse matrices, categoricals and mappings.

use ndarray::Array2;
use unbraid_core::Result;
use unbraid_data::{Column, Labels};
use unbraid_math::csr_matrix::CsrMatrix;

use super::matrix_source::{MatrixSource, RowGetter};
use crate::hdf5::append::{AttributeValue, Datatype, Group, Hdf5Writer, Link};

/// `f64` represents every integer up to this magnitude.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

fn make_encoding_attributes(encoding_type: &str) -> [(&'static str, AttributeValue<'_>); 2] {
    let version = if matches!(encoding_type, "anndata" | "dict" | "csr_matrix") { "0.1.0" } else { "0.2.0" };
    [("encoding-type", AttributeValue::String(encoding_type)), ("encoding-version", AttributeValue::String(version))]
}

pub fn create_group(writer: &mut Hdf5Writer, encoding_type: &str) -> Group {
    let mut group = Group::default();
    for (name, value) in make_encoding_attributes(encoding_type) {
        writer.set_attribute(&mut group, name, value);
    }
    group
}

pub fn write_mapping(
    writer: &mut Hdf5Writer,
    entries: impl IntoIterator<Item = (impl Into<String>, Link)>,
) -> Result<Link> {
    let mut group = create_group(writer, "dict");
    group.links.extend(entries.into_iter().map(|(name, link)| (name.into(), link)));
    writer.write_group(group)
}

/// Writes a numeric array, or a scalar if `shape` is empty.
pub fn write_array(
    writer: &mut Hdf5Writer,
    datatype: Datatype,
    shape: &[usize],
    data: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> Result<Link> {
    let attributes = make_encoding_attributes(if shape.is_empty() { "numeric-scalar" } else { "array" });
    writer.write_dataset(datatype, shape, data, &attributes)
}

pub fn write_dense_matrix(writer: &mut Hdf5Writer, matrix: &Array2<f32>) -> Result<Link> {
    write_array(writer, Datatype::Float32, matrix.shape(), matrix.iter().map(|value| value.to_le_bytes()))
}

pub fn write_string(writer: &mut Hdf5Writer, text: &str) -> Result<Link> {
    let data = writer.encode_strings(&[text]);
    writer.write_dataset(Datatype::String, &[], [data], &make_encoding_attributes("string"))
}

pub fn write_strings(writer: &mut Hdf5Writer, strings: &[String]) -> Result<Link> {
    let data = writer.encode_strings(strings);
    writer.write_dataset(Datatype::String, &[strings.len()], [data], &make_encoding_attributes("string-array"))
}

pub fn write_sparse_matrix(writer: &mut Hdf5Writer, matrix: &CsrMatrix) -> Result<Link> {
    let mut group = create_group(writer, "csr_matrix");
    writer.set_attribute(&mut group, "shape", AttributeValue::Integers(&[matrix.row_count(), matrix.column_count()]));
    let (rows, mut offsets) = (0..matrix.row_count(), vec![0]);
    rows.for_each(|row| offsets.push(offsets[row] + matrix.get_row_values(row).len() as u64));
    let value_count = offsets[matrix.row_count()];
    let csr_parts: [(_, _, RowGetter); 2] = [
        ("data", Datatype::Float32, |matrix, row| bytemuck::cast_slice(matrix.get_row_values(row))),
        ("indices", Datatype::Signed(4), |matrix, row| bytemuck::cast_slice(matrix.get_column_indices(row))),
    ];
    for (name, datatype, get_row) in csr_parts {
        let source = MatrixSource { matrix: matrix.clone(), offsets: offsets.clone(), get_row };
        group.links.insert(name.into(), writer.write_deferred_dataset(datatype, &[value_count as usize], source)?);
    }
    let offset_size = if i32::try_from(value_count).is_ok() { 4 } else { 8 };
    let offset_bytes = offsets.iter().map(|offset| &bytemuck::bytes_of(offset)[..usize::from(offset_size)]);
    let link = writer.write_dataset(Datatype::Signed(offset_size), &[offsets.len()], offset_bytes, &[])?;
    group.links.insert("indptr".into(), link);
    writer.write_group(group)
}

/// `codes` is an array of indices into the array `categories`, with -1 for a missing value.
pub fn write_categorical(writer: &mut Hdf5Writer, categories: Link, codes: Link, is_ordered: bool) -> Result<Link> {
    let mut group = create_group(writer, "categorical");
    writer.set_attribute(&mut group, "ordered", AttributeValue::Boolean(is_ordered));
    group.links.extend([("categories".into(), categories), ("codes".into(), codes)]);
    writer.write_group(group)
}

/// Writes numbers as `int64` if they are all integers and as `float64` otherwise, labels as a categorical, and
/// identifiers as strings.
pub fn write_column(writer: &mut Hdf5Writer, column: &Column) -> Result<Link> {
    let shape = [column.row_count()];
    let (categories, codes): (Vec<_>, Vec<_>) = match column {
        Column::Numbers(numbers) => {
            return if numbers.iter().all(|number| number.fract() == 0.0 && number.abs() <= MAX_EXACT_INTEGER) {
                let integers = numbers.iter().map(|&number| (number as i64).to_le_bytes());
                write_array(writer, Datatype::Signed(8), &shape, integers)
            } else {
                write_array(writer, Datatype::Float64, &shape, numbers.iter().map(|number| number.to_le_bytes()))
            };
        }
        Column::Categories(Labels { dictionary, codes }) => {
            (dictionary.iter().cloned().collect(), codes.iter().map(|code| code.map(|code| code as usize)).collect())
        }
        Column::Texts(_) | Column::Unusable(_) => match column.to_factor("") {
            Ok(factor) => (factor.levels.clone(), factor.iter_codes().collect()),
            Err(_) => return write_strings(writer, &column.to_strings()),
        },
    };
    let codes = codes.into_iter().map(|code| code.map_or(-1, |code| code as i32).to_le_bytes());
    let codes = write_array(writer, Datatype::Signed(4), &shape, codes)?;
    let categories = write_strings(writer, &categories)?;
    write_categorical(writer, categories, codes, false)
}
