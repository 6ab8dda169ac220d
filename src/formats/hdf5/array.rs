//! An HDF5 dataset as an [`Array`].

use hdf5_pure::{DType, Dataset, Datatype, DatatypeByteOrder};
use unbraid_core::{Result, limits};
use unbraid_data::Column;

use super::error::convert_hdf5_error;
use crate::store::{Array, NumberKind, NumberType, decode_booleans, make_unsupported_column};

/// It distinguishes IEEE half precision from bfloat16.
const FLOAT16_MANTISSA_SIZE: u8 = 10;

pub struct Hdf5Array {
    dataset: Dataset,
    shape: Vec<u64>,
    /// Set if the values are in half precision, which `hdf5_pure` reads only as bytes.
    float16_type: Option<NumberType>,
}

impl Hdf5Array {
    pub fn new(dataset: Dataset) -> Result<Self> {
        let float16_type = dataset.datatype().ok().and_then(|datatype| find_float16_type(&datatype));
        Ok(Self { shape: dataset.shape().map_err(convert_hdf5_error)?, dataset, float16_type })
    }
}

impl Array for Hdf5Array {
    fn shape(&self) -> &[u64] {
        &self.shape
    }

    fn read_chunk_shape(&self) -> Result<Vec<u64>> {
        Ok(self.dataset.chunk_shape().map_err(convert_hdf5_error)?.unwrap_or_default())
    }

    fn read_region(&self, origin: &[u64], region_shape: &[u64]) -> Result<Vec<f32>> {
        let Some(float16_type) = self.float16_type else {
            return self.dataset.read_f32_region(origin, region_shape).map_err(convert_hdf5_error);
        };
        let bytes = self.dataset.read_raw_region(origin, region_shape).map_err(convert_hdf5_error)?;
        Ok(float16_type.decode_numbers(&bytes, |number| number as f32))
    }

    fn read_numbers(&self) -> Result<Vec<f64>> {
        check_dataset_size(&self.dataset)?;
        let Some(float16_type) = self.float16_type else { return self.dataset.read_f64().map_err(convert_hdf5_error) };
        Ok(float16_type.decode_numbers(&self.dataset.read_raw().map_err(convert_hdf5_error)?, f64::from))
    }

    fn read_column(&self) -> Result<Column> {
        let dataset = &self.dataset;
        check_dataset_size(dataset)?;
        Ok(match dataset.dtype().map_err(convert_hdf5_error)? {
            DType::String | DType::VariableLengthString => {
                Column::Texts(dataset.read_string().map_err(convert_hdf5_error)?.iter().collect())
            }
            DType::Enum(names) if names.len() == 2 && dataset.element_size().is_ok_and(|size| size == 1) => {
                decode_booleans(dataset.read_raw().map_err(convert_hdf5_error)?)
            }
            DType::F32 => Column::Numbers(NumberKind::F32.shorten_numbers(self.read_numbers()?)),
            _ if self.float16_type.is_some() => Column::Numbers(NumberKind::F16.shorten_numbers(self.read_numbers()?)),
            DType::Compound(_) | DType::Enum(_) | DType::Array(..) | DType::ObjectReference | DType::Other(_) => {
                make_unsupported_column()
            }
            _ => Column::Numbers(self.read_numbers()?),
        })
    }
}

/// Fails if `dataset` is too large to read into memory.
pub fn check_dataset_size(dataset: &Dataset) -> Result<()> {
    let shape = dataset.shape().map_err(convert_hdf5_error)?;
    let element_size = dataset.element_size().map_err(convert_hdf5_error)?;
    limits::DECOMPRESSED_BYTE_LIMIT.for_browser().check_size(shape.into_iter().chain([element_size.max(8)]))
}

fn find_float16_type(datatype: &Datatype) -> Option<NumberType> {
    let Datatype::FloatingPoint(float_type) = datatype else { return None };
    let is_big_endian = float_type.byte_order() == DatatypeByteOrder::BigEndian;
    (float_type.size().get() == 2 && float_type.layout().mantissa_size() == FLOAT16_MANTISSA_SIZE)
        .then_some(NumberType { kind: NumberKind::F16, is_big_endian })
}
