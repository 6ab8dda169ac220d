//! The content of a group, as it is read from a file and written again.

use indexmap::IndexMap;

pub const UNDEFINED_ADDRESS: u64 = u64::MAX;

/// The types of object header messages (IV.A.2).
pub mod message_type {
    pub const DATASPACE: u8 = 0x01;
    pub const LINK_INFO: u8 = 0x02;
    pub const DATATYPE: u8 = 0x03;
    pub const FILL_VALUE: u8 = 0x05;
    pub const LINK: u8 = 0x06;
    pub const LAYOUT: u8 = 0x08;
    pub const GROUP_INFO: u8 = 0x0a;
    pub const ATTRIBUTE: u8 = 0x0c;
    pub const CONTINUATION: u8 = 0x10;
    pub const SYMBOL_TABLE: u8 = 0x11;
}

#[derive(Clone)]
pub enum Link {
    /// The address of an object header.
    Hard(u64),
    /// A soft or an external link.
    Symbolic { link_type: u8, target: Vec<u8> },
}

#[derive(Default)]
pub struct Group {
    /// When the group is written, a name with a slash creates the intermediate groups.
    pub links: IndexMap<String, Link>,
    /// The encoded attribute message of each name.
    pub(super) attributes: IndexMap<String, Vec<u8>>,
}
