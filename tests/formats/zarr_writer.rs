//! Writes Zarr arrays with any combination of storage options.

use std::io::Write;

use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};
use itertools::{Itertools, chain, iproduct};
use ndarray::Array2;
use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};
use unbraid_formats::File;

#[derive(Clone, Debug)]
pub struct StorageOptions {
    pub format: u8,
    pub chunk_shape: [usize; 2],
    /// The number of chunks along each axis of a shard. It applies to format 3.
    pub shard_grid: Option<[usize; 2]>,
    pub is_index_at_start: bool,
    /// The NumPy code and the name in format 3.
    pub data_type: (&'static str, &'static str),
    pub is_big_endian: bool,
    pub is_column_major: bool,
    pub separator: &'static str,
    pub compressor: Option<&'static str>,
    pub fill_value: f32,
}

prop_compose! {
    pub fn generate_options()(
        format in 2..=3_u8,
        chunk_shape in [1..15_usize, 1..9_usize],
        shard_grid in prop_oneof![Just(None), [1..4_usize, 1..4_usize].prop_map(Some)],
        data_type in select(vec![
            ("u1", "uint8"), ("i2", "int16"), ("i8", "int64"), ("f4", "float32"), ("f8", "float64"),
        ]),
        [is_index_at_start, is_big_endian, is_column_major] in any::<[bool; 3]>(),
        separator in select(vec![".", "/"]),
        compressor in select(vec![None, Some("gzip"), Some("zlib"), Some("zstd")]),
        fill_value in select(vec![0.0, 2.0]),
    ) -> StorageOptions {
        let shard_grid = shard_grid.filter(|_| format == 3);
        StorageOptions {
            format, chunk_shape, shard_grid, is_index_at_start, data_type, is_big_endian, is_column_major, separator,
            compressor, fill_value,
        }
    }
}

pub fn write_json(path: &str, json: &Value) -> File {
    File::new(format!("cells.zarr/{path}"), json.to_string().into_bytes())
}

/// `prefix` is the path of the group with a final slash, or empty.
pub fn write_group(format: u8, prefix: &str, attributes: &Value) -> Vec<File> {
    if format == 2 {
        let group_file = write_json(&format!("{prefix}.zgroup"), &json!({"zarr_format": 2}));
        return vec![group_file, write_json(&format!("{prefix}.zattrs"), attributes)];
    }
    let metadata = json!({"zarr_format": 3, "node_type": "group", "attributes": attributes});
    vec![write_json(&format!("{prefix}zarr.json"), &metadata)]
}

/// Writes a data frame that has only an index, as UTF-32 strings of 8 characters in one chunk.
pub fn write_data_frame(options: &StorageOptions, path: &str, names: &[String]) -> Vec<File> {
    let options = StorageOptions { shard_grid: None, is_column_major: false, ..options.clone() };
    let codes = names.iter().flat_map(|name| name.chars().map(u32::from).pad_using(8, |_| 0));
    let bytes = codes.flat_map(|code| options.order_bytes(&code.to_le_bytes())).collect();
    let data_type = json!({"name": "fixed_length_utf32", "configuration": {"length_bytes": 32}});
    let array_path = format!("{path}/name");
    let array_files = [
        options.write_metadata(&array_path, [&[names.len()]; 3], ("U8", data_type), &json!("")),
        options.write_file(&array_path, &[0], options.compress_bytes(bytes)),
    ];
    chain(write_group(options.format, &format!("{path}/"), &json!({"_index": "name"})), array_files).collect()
}

/// Chunks that have only the fill value are omitted.
pub fn write_matrix(options: &StorageOptions, path: &str, matrix: &Array2<f32>) -> Vec<File> {
    let &StorageOptions { chunk_shape, data_type: (code, name), fill_value, .. } = options;
    let grid = options.shard_grid.unwrap_or([1, 1]);
    let file_shape = [0, 1].map(|axis| grid[axis] * chunk_shape[axis]);
    let shapes = [matrix.shape(), &file_shape[..], &chunk_shape[..]];
    let mut files = vec![options.write_metadata(path, shapes, (code, json!(name)), &json!(fill_value))];
    for (row, column) in iproduct!(0..matrix.nrows().div_ceil(file_shape[0]), 0..matrix.ncols().div_ceil(file_shape[1]))
    {
        let chunk_indices = iproduct!(row * grid[0]..(row + 1) * grid[0], column * grid[1]..(column + 1) * grid[1]);
        let chunks = chunk_indices.map(|index| options.encode_chunk(matrix, index)).collect_vec();
        if let Some(first_chunk) = chunks.iter().flatten().next() {
            let bytes = if options.shard_grid.is_some() { options.encode_shard(&chunks) } else { first_chunk.clone() };
            files.push(options.write_file(path, &[row, column], bytes));
        }
    }
    files
}

impl StorageOptions {
    fn write_metadata(&self, path: &str, shapes: [&[usize]; 3], data_type: (&str, Value), fill_value: &Value) -> File {
        let ([shape, file_shape, chunk_shape], (code, data_type)) = (shapes, data_type);
        if self.format == 2 {
            let metadata = json!({
                "zarr_format": 2, "shape": shape, "chunks": chunk_shape, "fill_value": fill_value, "filters": null,
                "dtype": format!("{}{code}", if self.is_big_endian { '>' } else { '<' }),
                "order": if self.is_column_major { "F" } else { "C" },
                "dimension_separator": self.separator, "compressor": self.compressor.map(|id| json!({"id": id})),
            });
            return write_json(&format!("{path}/.zarray"), &metadata);
        }
        let configure = |name: &str, configuration: Value| json!({"name": name, "configuration": configuration});
        let bytes_codec = configure("bytes", json!({"endian": if self.is_big_endian { "big" } else { "little" }}));
        let transpose_codec = self.is_column_major.then(|| configure("transpose", json!({"order": [1, 0]})));
        let compressor = self.compressor.map(|name| json!({"name": name}));
        let mut codecs = chain!(transpose_codec, [bytes_codec.clone()], compressor).collect_vec();
        if self.shard_grid.is_some() {
            let configuration = json!({
                "chunk_shape": chunk_shape, "codecs": codecs, "index_codecs": [bytes_codec, {"name": "crc32c"}],
                "index_location": if self.is_index_at_start { "start" } else { "end" },
            });
            codecs = vec![configure("sharding_indexed", configuration)];
        }
        let metadata = json!({
            "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": data_type, "fill_value": fill_value,
            "chunk_grid": configure("regular", json!({"chunk_shape": file_shape})), "codecs": codecs,
            "chunk_key_encoding": configure("default", json!({"separator": self.separator})),
        });
        write_json(&format!("{path}/zarr.json"), &metadata)
    }

    fn write_file(&self, path: &str, index: &[usize], bytes: Vec<u8>) -> File {
        let prefix = if self.format == 3 { format!("c{}", self.separator) } else { String::new() };
        File::new(format!("cells.zarr/{path}/{prefix}{}", index.iter().join(self.separator)), bytes)
    }

    fn encode_chunk(&self, matrix: &Array2<f32>, (chunk_row, chunk_column): (usize, usize)) -> Option<Vec<u8>> {
        let chunk = Array2::from_shape_fn(self.chunk_shape, |(row, column)| {
            let index = [chunk_row * self.chunk_shape[0] + row, chunk_column * self.chunk_shape[1] + column];
            matrix.get(index).copied().unwrap_or(self.fill_value)
        });
        let chunk = if self.is_column_major { chunk.reversed_axes() } else { chunk };
        let encode_value = |&value: &f32| match self.data_type.0 {
            "u1" => vec![value as u8],
            "i2" => self.order_bytes(&(value as i16).to_le_bytes()),
            "i8" => self.order_bytes(&(value as i64).to_le_bytes()),
            "f4" => self.order_bytes(&value.to_le_bytes()),
            _ => self.order_bytes(&f64::from(value).to_le_bytes()),
        };
        let has_values = chunk.iter().any(|&value| value != self.fill_value);
        has_values.then(|| self.compress_bytes(chunk.iter().flat_map(encode_value).collect()))
    }

    fn encode_shard(&self, chunks: &[Option<Vec<u8>>]) -> Vec<u8> {
        let start_offset = if self.is_index_at_start { 16 * chunks.len() + 4 } else { 0 };
        let (mut content, mut index) = (Vec::new(), Vec::new());
        for chunk in chunks {
            let entry = chunk.as_ref().map(|chunk| [(start_offset + content.len()) as u64, chunk.len() as u64]);
            index
                .extend(entry.unwrap_or([u64::MAX; 2]).iter().flat_map(|field| self.order_bytes(&field.to_le_bytes())));
            content.extend(chunk.iter().flatten().copied());
        }
        index.extend(crc32c::crc32c(&index).to_le_bytes());
        if self.is_index_at_start { [index, content] } else { [content, index] }.concat()
    }

    fn order_bytes(&self, little_endian_bytes: &[u8]) -> Vec<u8> {
        if self.is_big_endian {
            little_endian_bytes.iter().rev().copied().collect()
        } else {
            little_endian_bytes.to_vec()
        }
    }

    fn compress_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        let mut output = Vec::new();
        match self.compressor {
            Some("gzip") => GzEncoder::new(&mut output, Compression::fast()).write_all(&bytes).unwrap(),
            Some("zlib") => ZlibEncoder::new(&mut output, Compression::fast()).write_all(&bytes).unwrap(),
            Some(_) => output = zrip::compress(&bytes, 1).unwrap(),
            None => output = bytes,
        }
        output
    }
}
