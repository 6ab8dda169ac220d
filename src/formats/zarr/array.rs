//! Assembles a region of a Zarr array from its chunks.

use std::{cell::Cell, collections::HashMap, ops::Range, sync::Arc};

use half::f16;
use itertools::{Itertools, chain, izip};
use ndarray::{ArrayD, Slice};
use serde_json::Value;
use unbraid_core::{Result, bail, limits::DECOMPRESSED_BYTE_LIMIT};
use unbraid_data::Column;

use super::{codec::decode_bytes, data_type::DataType, metadata::ArrayMetadata, shard::read_range};
use crate::{
    error::make_corruption_error,
    file::File,
    store::{Array, NumberKind, NumberType, decode_booleans, make_unsupported_column},
};

/// Writers omit a chunk that has only the fill value. In indices or names, only a run shorter than this is plausible.
const MIN_IMPLAUSIBLE_RUN_LENGTH: u64 = 5;
/// A decompressed chunk of variable-length strings may have this size, or `MAX_MEAN_STRING_SIZE` for each string.
const MIN_STRING_CHUNK_LIMIT: u64 = 64 << 20;
const MAX_MEAN_STRING_SIZE: u64 = 1_024;
/// Room for the checksums and headers of inner codecs.
const CODEC_OVERHEAD: u64 = 256;

type VisitChunkFn<'a> = dyn FnMut(&[u64], &[u8]) -> Result<()> + 'a;

pub struct ZarrArray {
    pub path: String,
    pub metadata: ArrayMetadata,
    /// All files of the store, by path.
    pub files: Arc<HashMap<String, File>>,
}

impl ZarrArray {
    fn format_key(&self, file_index: &[u64]) -> String {
        let prefix = self.metadata.has_key_prefix.then(|| "c".to_string());
        format!(
            "{}/{}",
            self.path,
            chain(prefix, file_index.iter().map(u64::to_string)).join(self.metadata.key_separator)
        )
    }

    fn list_ranges(&self) -> Vec<Range<u64>> {
        self.metadata.shape.iter().map(|&size| 0..size).collect()
    }

    /// Calls `visit_chunk` with the index and the decompressed bytes of each stored chunk that intersects `region`.
    fn visit_chunks(&self, region: &[Range<u64>], visit_chunk: &mut VisitChunkFn) -> Result<()> {
        let ArrayMetadata { file_shape, chunk_shape, shard_layout, .. } = &self.metadata;
        let chunk_counts = izip!(file_shape, chunk_shape).map(|(file_size, size)| file_size / size).collect_vec();
        for file_index in list_grid_indices(region, file_shape) {
            let key = self.format_key(&file_index);
            let Some(file) = self.files.get(&key) else { continue };
            let byte_ranges = match shard_layout {
                Some(layout) => layout.read_index(file, chunk_counts.iter().product())?,
                None => vec![Some([0, file.byte_count()])],
            };
            for chunk_index in list_grid_indices(&intersect_cell(region, &file_index, file_shape), chunk_shape) {
                let entry_index =
                    izip!(&chunk_index, &chunk_counts).fold(0, |offset, (index, count)| offset * count + index % count);
                let Some([offset, byte_count]) = byte_ranges[entry_index as usize] else { continue };
                let Some(bytes) = self.decompress_chunk(read_range(file, offset, byte_count)?) else {
                    return Err(make_corruption_error(format!("the chunk {key} cannot be decoded")));
                };
                visit_chunk(&chunk_index, &bytes)?;
            }
        }
        Ok(())
    }

    fn decompress_chunk(&self, bytes: Vec<u8>) -> Option<Vec<u8>> {
        let value_count: u64 = self.metadata.chunk_shape.iter().product();
        let expected_size = self.metadata.data_type.get_element_size().map(|size| value_count * size as u64);
        let max_size = expected_size.unwrap_or_else(|| {
            (value_count * MAX_MEAN_STRING_SIZE)
                .clamp(MIN_STRING_CHUNK_LIMIT, DECOMPRESSED_BYTE_LIMIT.for_browser().max)
        });
        let bytes = decode_bytes(&self.metadata.codecs, bytes, (max_size + CODEC_OVERHEAD) as usize)?;
        expected_size.is_none_or(|size| bytes.len() as u64 == size).then_some(bytes)
    }

    /// Returns the values of `region`, whose size the caller bounds. An absent chunk has `fill_value`.
    fn read_values<T: Clone>(
        &self,
        region: &[Range<u64>],
        fill_value: T,
        decode_chunk: &dyn Fn(&[u8]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let ArrayMetadata { chunk_shape, axis_order, .. } = &self.metadata;
        if region.iter().any(Range::is_empty) {
            return Ok(vec![]);
        }
        self.metadata.check_size()?;
        let stored_shape = axis_order.iter().map(|&axis| chunk_shape[axis] as usize).collect_vec();
        let inverse_order = (0..axis_order.len()).sorted_by_key(|&index| axis_order[index]).collect_vec();
        let region_shape = region.iter().map(|range| (range.end - range.start) as usize).collect_vec();
        let mut values = ArrayD::from_elem(region_shape, fill_value);
        self.visit_chunks(region, &mut |chunk_index, bytes| {
            let chunk = ArrayD::from_shape_vec(stored_shape.clone(), decode_chunk(bytes)?);
            let chunk = chunk.map_err(make_corruption_error)?.permuted_axes(inverse_order.clone());
            let overlap = intersect_cell(region, chunk_index, chunk_shape);
            let get_slice = |axis: usize, origin: u64| {
                Slice::from((overlap[axis].start - origin) as usize..(overlap[axis].end - origin) as usize)
            };
            let source = chunk.slice_each_axis(|description| {
                let axis = description.axis.index();
                get_slice(axis, chunk_index[axis] * chunk_shape[axis])
            });
            let get_target_slice = |axis: usize| get_slice(axis, region[axis].start);
            values.slice_each_axis_mut(|description| get_target_slice(description.axis.index())).assign(&source);
            Ok(())
        })?;
        Ok(values.into_raw_vec_and_offset().0)
    }

    fn read_numeric_values<T: Clone>(
        &self,
        region: &[Range<u64>],
        convert: impl Fn(f64) -> T + Copy,
    ) -> Result<Vec<T>> {
        let kind = match self.metadata.data_type {
            DataType::Number(kind, _) => kind,
            DataType::Boolean => NumberKind::U8,
            _ => bail!("{} does not contain real numbers.", self.path),
        };
        let number_type = NumberType { kind, is_big_endian: self.metadata.is_big_endian };
        let Some(fill_value) = parse_fill_number(&self.metadata.fill_value) else {
            return Err(make_corruption_error(format!("the fill value of {} is not a number", self.path)));
        };
        self.read_values(region, convert(fill_value), &|bytes| Ok(number_type.decode_numbers(bytes, convert)))
    }

    fn read_strings(&self) -> Result<Vec<String>> {
        let ArrayMetadata { shape, chunk_shape, data_type, is_big_endian, fill_value, .. } = &self.metadata;
        let (fill_text, limit) = (fill_value.as_str().unwrap_or_default(), DECOMPRESSED_BYTE_LIMIT.for_browser());
        limit.check_size(chain(shape.iter().copied(), [(size_of::<[u64; 3]>() + fill_text.len()) as u64]))?;
        let decoded_byte_count = Cell::new(0_u64);
        self.read_values(&self.list_ranges(), fill_text.into(), &|bytes| {
            decoded_byte_count.update(|byte_count| byte_count + bytes.len() as u64);
            limit.check_size([decoded_byte_count.get()])?;
            data_type.decode_strings(bytes, *is_big_endian, chunk_shape.iter().product::<u64>() as usize)
        })
    }
}

impl Array for ZarrArray {
    fn shape(&self) -> &[u64] {
        &self.metadata.shape
    }

    fn read_chunk_shape(&self) -> Result<Vec<u64>> {
        Ok(self.metadata.chunk_shape.clone())
    }

    fn read_region(&self, origin: &[u64], region_shape: &[u64]) -> Result<Vec<f32>> {
        let region = izip!(origin, region_shape).map(|(&start, &size)| start..start.saturating_add(size)).collect_vec();
        if region.len() != self.shape().len() || izip!(&region, self.shape()).any(|(range, &size)| range.end > size) {
            return Err(make_corruption_error(format!("{} has an unexpected shape", self.path)));
        }
        self.read_numeric_values(&region, |number| number as f32)
    }

    fn read_numbers(&self) -> Result<Vec<f64>> {
        DECOMPRESSED_BYTE_LIMIT.for_browser().check_size(chain(self.shape().iter().copied(), [8]))?;
        self.read_numeric_values(&self.list_ranges(), f64::from)
    }

    fn read_column(&self) -> Result<Column> {
        Ok(match self.metadata.data_type {
            DataType::Boolean => decode_booleans(self.read_numbers()?.into_iter().map(|flag| flag as u8)),
            DataType::Number(kind, _) => Column::Numbers(kind.shorten_numbers(self.read_numbers()?)),
            DataType::Unsupported => make_unsupported_column(),
            _ => Column::Texts(self.read_strings()?.iter().collect()),
        })
    }

    fn check_chunks_present(&self, may_have_zeros: bool) -> Result<()> {
        let ArrayMetadata { shape, file_shape, fill_value, .. } = &self.metadata;
        let has_blank_fill_value = *fill_value == "" || parse_fill_number(fill_value) == Some(0.0);
        let (&[length], &[file_length], true) = (&shape[..], &file_shape[..], has_blank_fill_value) else {
            return Ok(());
        };
        self.metadata.check_size()?;
        let min_run_length = MIN_IMPLAUSIBLE_RUN_LENGTH.min(length).max(2);
        let is_zero =
            |position| may_have_zeros && self.read_region(&[position], &[1]).is_ok_and(|values| values == [0.0]);
        let absent_ranges = (0..length.div_ceil(file_length))
            .filter(|&index| !self.files.contains_key(&self.format_key(&[index])))
            .map(|index| (index * file_length, length.min((index + 1) * file_length)))
            .coalesce(|left, right| if left.1 == right.0 { Ok((left.0, right.1)) } else { Err((left, right)) });
        for (start, end) in absent_ranges {
            if end - start >= min_run_length && !start.checked_sub(1).is_some_and(is_zero) && !is_zero(end) {
                let key = self.format_key(&[start / file_length]);
                return Err(make_corruption_error(format!("the chunk {key} is missing from the Zarr store")));
            }
        }
        Ok(())
    }
}

/// Returns the index of each cell of a regular grid that intersects `region`.
fn list_grid_indices(region: &[Range<u64>], cell_shape: &[u64]) -> impl Iterator<Item = Vec<u64>> + use<> {
    let index_ranges = izip!(region, cell_shape).map(|(range, &size)| range.start / size..range.end.div_ceil(size));
    index_ranges.collect_vec().into_iter().multi_cartesian_product()
}

/// Returns the part of `region` in the cell `cell_index` of a regular grid.
fn intersect_cell(region: &[Range<u64>], cell_index: &[u64], cell_shape: &[u64]) -> Vec<Range<u64>> {
    let intersect_range = |(range, index, size): (&Range<u64>, &u64, &u64)| {
        range.start.max(index * size)..range.end.min((index + 1) * size)
    };
    izip!(region, cell_index, cell_shape).map(intersect_range).collect()
}

/// A string is `NaN`, `Infinity`, `-Infinity`, or the bits of a floating-point number in hexadecimal.
fn parse_fill_number(json: &Value) -> Option<f64> {
    match json {
        Value::Null => Some(0.0),
        Value::Bool(flag) => Some(f64::from(*flag)),
        Value::String(text) => match text.strip_prefix("0x") {
            Some(digits) if digits.len() == 4 => Some(f16::from_bits(u16::from_str_radix(digits, 16).ok()?).into()),
            Some(digits) if digits.len() == 8 => Some(f32::from_bits(u32::from_str_radix(digits, 16).ok()?).into()),
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
            None => text.parse().ok(),
        },
        _ => json.as_f64(),
    }
}
