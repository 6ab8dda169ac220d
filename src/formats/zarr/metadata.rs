//! Parses the metadata of an array: `.zarray` in format 2, and `zarr.json` in format 3.

use itertools::{Itertools, chain, izip};
use serde_json::Value;
use unbraid_core::{Error, Result, bail, limits};

use super::{codec::Codec, data_type::DataType, shard::ShardLayout};
use crate::error::make_corruption_error;

/// NumPy's limit before version 2.
const MAX_DIMENSION_COUNT: usize = 32;
const MAX_CODEC_COUNT: usize = 8;

pub struct ArrayMetadata {
    pub shape: Vec<u64>,
    /// The shape of the region that one file stores. It is `chunk_shape` unless the files are shards.
    pub file_shape: Vec<u64>,
    pub chunk_shape: Vec<u64>,
    /// The axes of a stored chunk, from the outermost to the innermost.
    pub axis_order: Vec<usize>,
    pub data_type: DataType,
    pub is_big_endian: bool,
    pub fill_value: Value,
    pub codecs: Vec<Codec>,
    pub shard_layout: Option<ShardLayout>,
    /// Whether the name of a chunk's file starts with `c`.
    pub has_key_prefix: bool,
    pub key_separator: &'static str,
}

impl ArrayMetadata {
    pub fn parse(json: &Value) -> Result<Self> {
        let metadata = if json["zarr_format"] == 2 { Self::parse_format_2(json) } else { Self::parse_format_3(json) }?;
        let Self { shape, file_shape, chunk_shape, codecs, .. } = &metadata;
        let is_valid_size =
            |(&file_size, &chunk_size): (&u64, &u64)| file_size > 0 && file_size.is_multiple_of(chunk_size);
        if [file_shape.len(), chunk_shape.len()] != [shape.len(); 2]
            || !izip!(file_shape, chunk_shape).all(is_valid_size)
        {
            return Err(make_field_error("chunk shape"));
        }
        if codecs.len() > MAX_CODEC_COUNT {
            return Err(make_field_error("codecs"));
        }
        Ok(metadata)
    }

    /// Fails if reading the array would take too much memory for a chunk, or too much time for all of them.
    pub fn check_size(&self) -> Result<()> {
        let element_size = self.data_type.get_element_size().unwrap_or(size_of::<[u64; 3]>()).max(8) as u64;
        let chunk_sizes = chain(self.chunk_shape.iter().copied(), [element_size]);
        limits::DECOMPRESSED_BYTE_LIMIT.for_browser().check_size(chunk_sizes)?;
        let count_parts = |part_shape| izip!(&self.shape, part_shape).map(|(size, &part)| size.div_ceil(part));
        limits::FILE_LIMIT.check_size(count_parts(&self.file_shape))?;
        limits::DENSE_VALUE_LIMIT.check_size(self.file_shape.iter().copied())?;
        limits::DENSE_VALUE_LIMIT.check_size(chain(count_parts(&self.chunk_shape), self.chunk_shape.iter().copied()))
    }

    /// Returns the metadata of unsharded, uncompressed, little-endian chunks in row-major order.
    fn new(json: &Value, chunk_shape: &Value, data_type: DataType) -> Result<Self> {
        let shape = parse_integers(&json["shape"], "shape")?;
        // An empty array may have chunks of size 0.
        let chunk_shape = parse_integers(chunk_shape, "chunk shape")?;
        let chunk_shape = chunk_shape.iter().map(|&size| size.max(u64::from(shape.contains(&0)))).collect_vec();
        Ok(Self {
            axis_order: (0..shape.len()).collect(),
            shape,
            file_shape: chunk_shape.clone(),
            chunk_shape,
            data_type,
            is_big_endian: false,
            fill_value: json["fill_value"].clone(),
            codecs: vec![],
            shard_layout: None,
            has_key_prefix: false,
            key_separator: ".",
        })
    }

    fn parse_format_2(json: &Value) -> Result<Self> {
        let type_text = json["dtype"].as_str().unwrap_or_default();
        let mut metadata = Self::new(json, &json["chunks"], DataType::parse_numpy(type_text))?;
        metadata.is_big_endian = type_text.starts_with('>');
        if json["order"] == "F" {
            metadata.axis_order.reverse();
        }
        if json["dimension_separator"] == "/" {
            metadata.key_separator = "/";
        }
        let mut filters = get_elements(&json["filters"]).iter();
        // The first filter of an array of objects is their encoding, which may also be JSON or pickle.
        if metadata.data_type == DataType::String
            && !filters.next().is_some_and(|filter| filter["id"] == "vlen-utf8" || filter["id"] == "vlen-bytes")
        {
            metadata.data_type = DataType::Unsupported;
        }
        let codecs = chain(filters, Some(&json["compressor"]).filter(|compressor| !compressor.is_null()));
        metadata.codecs = codecs.map(|codec| Codec::parse(codec["id"].as_str().unwrap_or_default())).try_collect()?;
        Ok(metadata)
    }

    fn parse_format_3(json: &Value) -> Result<Self> {
        if !get_elements(&json["storage_transformers"]).is_empty() || get_name(&json["chunk_grid"]) != "regular" {
            bail!("Unbraid reads only Zarr arrays with a regular chunk grid and no storage transformer.");
        }
        let chunk_shape = &json["chunk_grid"]["configuration"]["chunk_shape"];
        let mut metadata = Self::new(json, chunk_shape, DataType::parse_named(&json["data_type"]))?;
        let key_encoding = &json["chunk_key_encoding"];
        metadata.has_key_prefix = get_name(key_encoding) != "v2";
        if key_encoding["configuration"]["separator"].as_str().map_or(metadata.has_key_prefix, |text| text == "/") {
            metadata.key_separator = "/";
        }
        let mut codecs = get_elements(&json["codecs"]);
        if let [codec] = codecs
            && get_name(codec) == "sharding_indexed"
        {
            let configuration = &codec["configuration"];
            metadata.chunk_shape = parse_integers(&configuration["chunk_shape"], "chunk shape")?;
            metadata.shard_layout = Some(parse_shard_layout(configuration)?);
            codecs = get_elements(&configuration["codecs"]);
        }
        codecs.iter().try_for_each(|codec| metadata.add_codec(codec))?;
        Ok(metadata)
    }

    fn add_codec(&mut self, codec: &Value) -> Result<()> {
        match get_name(codec) {
            "bytes" => self.is_big_endian = is_big_endian(codec),
            "vlen-utf8" | "vlen-bytes" => {}
            "transpose" => {
                let order = parse_integers(&codec["configuration"]["order"], "axis order")?;
                if !order.iter().copied().sorted().eq(0..self.shape.len() as u64) {
                    return Err(make_field_error("axis order"));
                }
                self.axis_order = order.iter().map(|&axis| self.axis_order[axis as usize]).collect();
            }
            name => self.codecs.push(Codec::parse(name)?),
        }
        Ok(())
    }
}

fn parse_shard_layout(configuration: &Value) -> Result<ShardLayout> {
    let index_codecs = get_elements(&configuration["index_codecs"]);
    let has_index_checksum = match index_codecs.iter().map(get_name).collect_vec()[..] {
        ["bytes"] => false,
        ["bytes", "crc32c"] => true,
        _ => return Err(make_field_error("codecs of the shard index")),
    };
    let is_index_at_start = configuration["index_location"] == "start";
    Ok(ShardLayout { is_index_at_start, is_index_big_endian: is_big_endian(&index_codecs[0]), has_index_checksum })
}

fn is_big_endian(bytes_codec: &Value) -> bool {
    bytes_codec["configuration"]["endian"] == "big"
}

/// An extension without a configuration may be just its name.
fn get_name(extension: &Value) -> &str {
    extension.get("name").unwrap_or(extension).as_str().unwrap_or_default()
}

fn get_elements(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// Parses a list with one integer for each axis.
fn parse_integers(json: &Value, field_name: &str) -> Result<Vec<u64>> {
    let elements = json.as_array().filter(|elements| elements.len() <= MAX_DIMENSION_COUNT);
    let integers = elements.and_then(|elements| elements.iter().map(Value::as_u64).collect());
    integers.ok_or_else(|| make_field_error(field_name))
}

fn make_field_error(field_name: &str) -> Error {
    make_corruption_error(format!("its metadata has an invalid value for the {field_name}"))
}
