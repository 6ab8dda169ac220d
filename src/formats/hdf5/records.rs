//! Reads a compound dataset of little-endian records, which is how anndata stored a data frame before version 0.7.

use hdf5_pure::{CompoundMember, DType, Dataset, Datatype};
use unbraid_core::Result;
use unbraid_data::Column;

use super::{array::check_dataset_size, error::convert_hdf5_error};
use crate::{
    error::make_corruption_error,
    store::{NumberKind, NumberType, decode_booleans, make_unsupported_column},
};

pub struct Field {
    pub name: String,
    pub dtype: DType,
    /// The bytes of the field in each record.
    pub values: Vec<Vec<u8>>,
}

pub fn read_columns(dataset: &Dataset, path: &str) -> Result<Vec<(String, Column)>> {
    let decode_field = |Field { name, dtype, values }| {
        let column = match dtype {
            DType::String => Column::Texts(values.iter().map(|bytes| decode_string(bytes)).collect()),
            DType::Enum(_) => decode_booleans(values.concat()),
            _ => decode_numbers(&dtype, &values.concat()).map_or_else(make_unsupported_column, Column::Numbers),
        };
        (name, column)
    };
    Ok(read_fields(dataset, path, |_| true)?.into_iter().map(decode_field).collect())
}

/// Returns the values of the array-valued field `field_name` in row-major order.
pub fn read_array_field(dataset: &Dataset, path: &str, field_name: &str) -> Option<Vec<f64>> {
    let field = read_fields(dataset, path, |name| name == field_name).ok()?.pop()?;
    decode_numbers(&field.dtype, &field.values.concat())
}

/// Returns the fields of `dataset`, which is at `path`, whose names satisfy `predicate`.
pub fn read_fields(dataset: &Dataset, path: &str, predicate: impl Fn(&str) -> bool) -> Result<Vec<Field>> {
    check_dataset_size(dataset)?;
    let (Datatype::Compound { size: record_size @ 1.., members }, DType::Compound(member_types)) =
        (dataset.datatype().map_err(convert_hdf5_error)?, dataset.dtype().map_err(convert_hdf5_error)?)
    else {
        return Err(make_corruption_error(format!("{path} is not a compound dataset")));
    };
    let bytes = dataset.read_raw().map_err(convert_hdf5_error)?;
    let extract_field = |(member, (name, dtype)): (CompoundMember, (String, DType))| {
        let extract_value = |record: &[u8]| {
            Some(record.get(member.byte_offset as usize..)?.get(..member.datatype.type_size() as usize)?.to_vec())
        };
        let Some(values) = bytes.chunks_exact(record_size as usize).map(extract_value).collect() else {
            return Err(make_corruption_error(format!("field {name} of {path} exceeds the record size")));
        };
        Ok(Field { name, dtype, values })
    };
    members.into_iter().zip(member_types).filter(|(member, _)| predicate(&member.name)).map(extract_field).collect()
}

pub fn decode_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}

/// Returns `None` if `dtype` is not numeric.
fn decode_numbers(dtype: &DType, bytes: &[u8]) -> Option<Vec<f64>> {
    let kind = match dtype {
        DType::Array(element_type, _) => return decode_numbers(element_type, bytes),
        DType::F32 => NumberKind::F32,
        DType::F64 => NumberKind::F64,
        DType::I8 => NumberKind::I8,
        DType::I16 => NumberKind::I16,
        DType::I32 => NumberKind::I32,
        DType::I64 => NumberKind::I64,
        DType::U8 => NumberKind::U8,
        DType::U16 => NumberKind::U16,
        DType::U32 => NumberKind::U32,
        DType::U64 => NumberKind::U64,
        _ => return None,
    };
    Some(kind.shorten_numbers(NumberType { kind, is_big_endian: false }.decode_numbers(bytes, f64::from)))
}
