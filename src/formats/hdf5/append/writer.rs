//! Encodes contiguous datasets, and groups with compact link storage.

use std::mem;

use indexmap::IndexMap;
use unbraid_core::{Result, bail};

use super::{
    checksum::append_checksum,
    datatype::Datatype,
    global_heap::GlobalHeap,
    group::{Group, Link, UNDEFINED_ADDRESS, message_type},
    superblock::BaseFile,
};
use crate::file::{ByteSource, File};

#[derive(Clone, Copy)]
pub enum AttributeValue<'a> {
    Boolean(bool),
    Integers(&'a [usize]),
    String(&'a str),
    Strings(&'a [String]),
}

/// An object is written before the group that links to it.
pub struct Hdf5Writer {
    base_file: BaseFile,
    /// The bytes that follow `base_file`.
    suffix: Vec<u8>,
    heap: GlobalHeap,
}

impl Hdf5Writer {
    pub fn new(base_file: BaseFile) -> Self {
        Self { base_file, suffix: Vec::new(), heap: GlobalHeap::default() }
    }

    pub fn base_file(&self) -> &BaseFile {
        &self.base_file
    }

    fn get_next_address(&self) -> u64 {
        self.base_file.get_end_address() + self.suffix.len() as u64
    }

    /// Stores `strings`, and returns them as elements of [`Datatype::String`].
    pub fn encode_strings(&mut self, strings: &[impl AsRef<str>]) -> Vec<u8> {
        let suffix_address = self.base_file.get_end_address();
        strings.iter().flat_map(|text| self.heap.add_string(&mut self.suffix, suffix_address, text.as_ref())).collect()
    }

    /// Adds the attribute `name` to `group`, or replaces it.
    pub fn set_attribute(&mut self, group: &mut Group, name: &str, value: AttributeValue) {
        group.attributes.insert(name.into(), self.encode_attribute(name, value));
    }

    /// Returns an attribute message (IV.A.2.m).
    fn encode_attribute(&mut self, name: &str, value: AttributeValue) -> Vec<u8> {
        let (datatype, shape, data) = match value {
            AttributeValue::Boolean(flag) => (Datatype::Boolean, None, vec![flag.into()]),
            AttributeValue::Integers(values) => {
                let data = values.iter().flat_map(|&value| (value as i64).to_le_bytes()).collect();
                (Datatype::Signed(8), Some(values.len()), data)
            }
            AttributeValue::String(text) => (Datatype::String, None, self.encode_strings(&[text])),
            AttributeValue::Strings(texts) => (Datatype::String, Some(texts.len()), self.encode_strings(texts)),
        };
        let fields = [format!("{name}\0").into_bytes(), datatype.encode(), encode_dataspace(shape.as_slice())];
        let sizes = fields.each_ref().map(|field| (field.len() as u16).to_le_bytes());
        [&[3, 0], sizes.as_flattened(), &[0], &fields.concat(), &data].concat()
    }

    /// Writes a dataset whose elements, in row-major order, are the concatenation of `data`.
    pub fn write_dataset(
        &mut self,
        datatype: Datatype,
        shape: &[usize],
        data: impl IntoIterator<Item = impl AsRef<[u8]>>,
        attributes: &[(&str, AttributeValue)],
    ) -> Result<Link> {
        let start_address = self.get_next_address();
        data.into_iter().for_each(|bytes| self.suffix.extend_from_slice(bytes.as_ref()));
        self.write_dataset_header(start_address, datatype, shape, attributes)
    }

    /// Writes a dataset whose elements are the bytes of `source`, which is read only when the finished file is.
    pub fn write_deferred_dataset(
        &mut self,
        datatype: Datatype,
        shape: &[usize],
        source: impl ByteSource + 'static,
    ) -> Result<Link> {
        let start_address = self.get_next_address();
        self.flush_suffix();
        self.base_file.append_source(source);
        self.write_dataset_header(start_address, datatype, shape, &[])
    }

    /// Moves `suffix` to `base_file`, which closes the heap's current collection.
    fn flush_suffix(&mut self) {
        self.suffix.shrink_to_fit();
        self.base_file.append_source(mem::take(&mut self.suffix));
        self.heap = GlobalHeap::default();
    }

    /// Writes the header of the dataset whose elements are the bytes since `start_address`.
    fn write_dataset_header(
        &mut self,
        start_address: u64,
        datatype: Datatype,
        shape: &[usize],
        attributes: &[(&str, AttributeValue)],
    ) -> Result<Link> {
        let byte_count = self.get_next_address() - start_address;
        let extent = [if byte_count == 0 { UNDEFINED_ADDRESS } else { start_address }, byte_count];
        let mut messages = vec![
            (message_type::DATASPACE, encode_dataspace(shape)),
            (message_type::DATATYPE, datatype.encode()),
            // Version 3: late allocation, and the default fill value.
            (message_type::FILL_VALUE, vec![3, 0x0a]),
            // Version 3: contiguous storage.
            (message_type::LAYOUT, [&[3, 1], extent.map(u64::to_le_bytes).as_flattened()].concat()),
        ];
        for &(name, value) in attributes {
            messages.push((message_type::ATTRIBUTE, self.encode_attribute(name, value)));
        }
        self.write_object_header(messages).map(Link::Hard)
    }

    pub fn write_group(&mut self, group: Group) -> Result<Link> {
        self.write_group_header(group).map(Link::Hard)
    }

    /// Returns the file with `root` as its root group. It refers to the base file, and does not copy it.
    pub fn finish(mut self, root: Group) -> Result<File> {
        let root_address = self.write_group_header(root)?;
        self.flush_suffix();
        self.base_file.into_file(root_address)
    }

    fn write_group_header(&mut self, mut group: Group) -> Result<u64> {
        let mut subgroups = IndexMap::<String, Group>::new();
        for (path, link) in mem::take(&mut group.links) {
            match path.split_once('/') {
                Some((name, subpath)) => subgroups.entry(name.into()).or_default().links.insert(subpath.into(), link),
                None => group.links.insert(path, link),
            };
        }
        for (name, subgroup) in subgroups {
            group.links.insert(name, self.write_group(subgroup)?);
        }
        let link_info = [&[0, 0], [UNDEFINED_ADDRESS.to_le_bytes(); 2].as_flattened()].concat();
        let mut messages = vec![(message_type::LINK_INFO, link_info), (message_type::GROUP_INFO, vec![0, 0])];
        messages.extend(group.links.iter().map(|(name, link)| (message_type::LINK, encode_link(name, link))));
        messages.extend(group.attributes.into_values().map(|message| (message_type::ATTRIBUTE, message)));
        self.write_object_header(messages)
    }

    /// Writes a version 2 object header (IV.A.1.b), and returns its address.
    fn write_object_header(&mut self, messages: Vec<(u8, Vec<u8>)>) -> Result<u64> {
        let mut block = Vec::new();
        for (type_id, message) in messages {
            let Ok(size) = u16::try_from(message.len()) else {
                bail!(
                    "An .h5ad file cannot hold more than 4,000 columns in a table, or a column name of 64 kB. \
                     Remove some columns."
                );
            };
            block.extend([&[type_id], &size.to_le_bytes()[..], &[0], &message].concat());
        }
        // The flags select a 4-byte block size.
        let header = [b"OHDR\x02\x02", &(block.len() as u32).to_le_bytes()[..], &block].concat();
        let address = self.get_next_address();
        self.suffix.extend(append_checksum(header));
        Ok(address)
    }
}

/// Returns a dataspace message (IV.A.2.b). An empty `shape` is a scalar.
fn encode_dataspace(shape: &[usize]) -> Vec<u8> {
    let sizes = shape.iter().flat_map(|&size| (size as u64).to_le_bytes());
    [2, shape.len() as u8, 0, (!shape.is_empty()).into()].into_iter().chain(sizes).collect()
}

/// Returns a link message (IV.A.2.g). Its flags select an explicit link type, UTF-8 and a 2-byte name length.
fn encode_link(name: &str, link: &Link) -> Vec<u8> {
    let prepend_length = |bytes: &[u8]| [&(bytes.len() as u16).to_le_bytes(), bytes].concat();
    let (link_type, target) = match link {
        Link::Hard(address) => (0, address.to_le_bytes().to_vec()),
        Link::Symbolic { link_type, target } => (*link_type, prepend_length(target)),
    };
    [vec![1, 0x19, link_type, 1], prepend_length(name.as_bytes()), target].concat()
}
