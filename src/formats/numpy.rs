//! NumPy's `.npy`, and `.npz`, which is a zip archive of `.npy` files.

use std::io::{self, BufReader, Read};

use half::f16;
use itertools::Itertools;
use npyz::{DType, Endianness, NpyFile, Order, TypeChar};
use unbraid_core::{Result, limits};

use crate::{
    arrays::{Variable, Variables, build_dataset},
    error::make_corruption_error,
    file::File,
    spec::FormatSpec,
};

pub const NPY_FORMAT: FormatSpec =
    FormatSpec::new(&["npy"], |context| build_dataset(read_npy(&context.file.open_seekable()?)?, context));
pub const NPZ_FORMAT: FormatSpec =
    FormatSpec::new(&["npz"], |context| build_dataset(read_npz(&context.file.open_seekable()?)?, context));

fn read_npy(file: &File) -> Result<Variables> {
    Ok([("array".into(), read_variable(file.open_reader(), file.byte_count())?)].into())
}

fn read_npz(file: &File) -> Result<Variables> {
    let mut archive = zip::ZipArchive::new(file.open_reader()).map_err(make_corruption_error)?;
    limits::DECOMPRESSED_BYTE_LIMIT.check_size(archive.decompressed_size())?;
    let mut variables = Variables::new();
    for entry_index in 0..archive.len() {
        let entry = archive.by_index(entry_index).map_err(make_corruption_error)?;
        let name = entry.name().map_err(make_corruption_error)?.trim_end_matches(".npy").to_string();
        let byte_count = entry.size();
        let mut reader = BufReader::new(entry).take(byte_count + 1);
        variables.insert(name, read_variable(&mut reader, byte_count)?);
        // The zip reader verifies the checksum only at the end of an entry.
        io::copy(&mut reader, &mut io::sink()).map_err(make_corruption_error)?;
    }
    Ok(variables)
}

/// Parses a `.npy` stream of `byte_count` bytes.
pub fn read_variable(reader: impl Read, byte_count: u64) -> Result<Variable> {
    let file = NpyFile::new(reader).map_err(make_corruption_error)?;
    limits::ARRAY_VALUE_LIMIT.check_size(file.shape().iter().map(|&size| size.max(1)))?;
    let DType::Plain(dtype) = file.dtype() else { return Ok(Variable::Unsupported("a structured array")) };
    if dtype.type_char() != TypeChar::Object
        && let Some(item_size) = dtype.num_bytes()
        && file.len().saturating_mul(item_size.max(1) as u64) > byte_count
    {
        return Err(make_corruption_error(format!("{byte_count} bytes are too few for the shape {:?}", file.shape())));
    }
    let shape = file.shape().iter().map(|&size| size as usize).collect_vec();
    let is_column_major = file.order() == Order::Fortran;
    macro_rules! read_numbers {
        ($type:ty $(as $intermediate_type:ty)?) => {
            file.data::<$type>()
                .map_err(make_corruption_error)?
                .map_ok(|value| value $(as $intermediate_type)? as f64)
                .process_results(|values| Variable::from_numbers(&shape, is_column_major, values))
                .map_err(make_corruption_error)?
        };
    }
    match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Float, 2) => {
            let decode_value =
                if dtype.endianness() == Endianness::Big { f16::from_be_bytes } else { f16::from_le_bytes };
            let (value_count, mut reader) = (file.len(), file.into_inner());
            let read_value = |_| {
                let mut bytes = [0; 2];
                reader.read_exact(&mut bytes).map(|()| decode_value(bytes).to_f64())
            };
            ((0..value_count).map(read_value))
                .process_results(|values| Variable::from_numbers(&shape, is_column_major, values))
                .map_err(make_corruption_error)?
        }
        (TypeChar::Float, 4) => read_numbers!(f32),
        (TypeChar::Float, 8) => read_numbers!(f64),
        (TypeChar::Int, 1) => read_numbers!(i8),
        (TypeChar::Int, 2) => read_numbers!(i16),
        (TypeChar::Int, 4) => read_numbers!(i32),
        (TypeChar::Int, 8) => read_numbers!(i64),
        (TypeChar::Uint, 1) => read_numbers!(u8),
        (TypeChar::Uint, 2) => read_numbers!(u16),
        (TypeChar::Uint, 4) => read_numbers!(u32),
        (TypeChar::Uint, 8) => read_numbers!(u64),
        (TypeChar::Bool, _) => read_numbers!(bool as u8),
        (TypeChar::UnicodeStr | TypeChar::ByteStr, _) => {
            Ok(Variable::Strings(file.into_vec().map_err(make_corruption_error)?))
        }
        (TypeChar::Object, _) => Ok(Variable::Unsupported("pickled Python objects")),
        _ => Ok(Variable::Unsupported("not 16-, 32- or 64-bit real numbers, integers or text")),
    }
}
