//! The groups and arrays of a Zarr store, from the metadata file of each. Consolidated metadata is ignored.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use itertools::chain;
use serde_json::Value;
use unbraid_core::{Error, Result, bail, text::format_count};

use super::{array::ZarrArray, metadata::ArrayMetadata, shard::read_range};
use crate::{
    error::make_corruption_error,
    file::File,
    store::{Array, Backend},
};

/// It applies to all metadata files together. Parsed JSON takes up to 30 times the size of its text.
const MAX_METADATA_BYTE_COUNT: u64 = 32_000_000;

#[derive(Default)]
struct Node {
    is_group: bool,
    array_metadata: Option<Value>,
    attributes: Value,
}

pub struct ZarrBackend {
    /// By path relative to the root group.
    files: Arc<HashMap<String, File>>,
    nodes: BTreeMap<String, Node>,
}

impl ZarrBackend {
    /// `root_file` is the `.zgroup` or `zarr.json` of the root group. The other format's metadata is ignored.
    pub fn open(root_file: &File, member_files: &[File]) -> Result<Self> {
        let root = &root_file.name[..root_file.name.len() - root_file.base_name().len()];
        let index_file = |file: &File| Some((file.name.strip_prefix(root)?.to_string(), file.clone()));
        let files: HashMap<_, _> = chain([root_file], member_files).filter_map(index_file).collect();
        let metadata_names: &[&str] =
            if root_file.base_name() == "zarr.json" { &["zarr.json"] } else { &[".zgroup", ".zarray", ".zattrs"] };
        let metadata_files: BTreeMap<_, _> =
            files.iter().filter(|(_, file)| metadata_names.contains(&file.base_name())).collect();
        let byte_count = metadata_files.values().map(|file| file.byte_count()).fold(0, u64::saturating_add);
        if byte_count > MAX_METADATA_BYTE_COUNT {
            bail!(
                "The metadata of the Zarr store has {} bytes, and the limit is {}. Save it without uns, or as .h5ad.",
                format_count(byte_count),
                format_count(MAX_METADATA_BYTE_COUNT)
            );
        }
        let mut nodes = BTreeMap::<String, Node>::new();
        for (key, file) in metadata_files {
            let mut json: Value = serde_json::from_slice(&read_range(file, 0, file.byte_count())?)
                .map_err(|error| make_corruption_error(format!("{key} is not valid JSON: {error}")))?;
            let node = nodes.entry(key.rsplit_once('/').map_or("", |(path, _)| path).into()).or_default();
            match file.base_name() {
                ".zgroup" => node.is_group = true,
                ".zarray" => node.array_metadata = Some(json),
                ".zattrs" => node.attributes = json,
                _ => {
                    node.attributes = json.get_mut("attributes").map(Value::take).unwrap_or_default();
                    node.is_group = json["node_type"] == "group";
                    node.array_metadata = (!node.is_group).then_some(json);
                }
            }
        }
        Ok(Self { files: Arc::new(files), nodes })
    }

    fn find_attribute(&self, path: &str, name: &str) -> Option<&Value> {
        self.nodes.get(path)?.attributes.get(name)
    }
}

impl Backend for ZarrBackend {
    fn is_group(&self, path: &str) -> bool {
        self.nodes.get(path).is_some_and(|node| node.is_group)
    }

    fn is_array(&self, path: &str) -> bool {
        self.nodes.get(path).is_some_and(|node| node.array_metadata.is_some())
    }

    fn list_children(&self, path: &str) -> Result<Vec<String>> {
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let descendants = self.nodes.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        Ok(descendants.filter(|name| !name.is_empty() && !name.contains('/')).map(String::from).collect())
    }

    fn read_text_attribute(&self, path: &str, name: &str) -> Option<Vec<String>> {
        let attribute = self.find_attribute(path, name)?;
        let elements = attribute.as_array().map_or(std::slice::from_ref(attribute), Vec::as_slice);
        elements.iter().map(|element| element.as_str().map(String::from)).collect()
    }

    fn read_integer_attribute(&self, path: &str, name: &str) -> Option<Vec<u64>> {
        self.find_attribute(path, name)?.as_array()?.iter().map(Value::as_u64).collect()
    }

    fn open_array(&self, path: &str) -> Result<Box<dyn Array>> {
        let Some(json) = self.nodes.get(path).and_then(|node| node.array_metadata.as_ref()) else {
            return Err(make_corruption_error(format!("the metadata of the array {path} is missing")));
        };
        let metadata = ArrayMetadata::parse(json).map_err(|error| Error::Data(format!("{path}: {error}")))?;
        Ok(Box::new(ZarrArray { path: path.into(), metadata, files: self.files.clone() }))
    }
}
