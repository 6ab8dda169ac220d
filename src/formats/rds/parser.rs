//! Parses the header and the objects of a file into a [`Tree`].

use unbraid_core::{Result, bail, limits::DECOMPRESSED_BYTE_LIMIT};

use super::{
    altrep::expand_altrep,
    flags::*,
    numbers::NumberCache,
    stream::Stream,
    tree::{NULL_ID, Node, NodeId, Tree, Value},
};
use crate::{error::make_corruption_error, file::File};

/// Bounds the recursion, for a worker's stack of 1 MB.
const MAX_DEPTH: usize = 500;
/// R's limit on the bytes of a name.
const MAX_SYMBOL_LENGTH: u32 = 10_000;
/// Estimates of the memory for a node with its allocations, and for one element of a list or a character vector.
const NODE_BYTE_COUNT: u64 = 112;
pub const ELEMENT_BYTE_COUNT: u64 = 8;

pub struct ParsedFile {
    pub tree: Tree,
    pub root: NodeId,
    /// Whether `save` wrote the file, so that `root` is a pairlist of variables.
    pub is_workspace: bool,
}

pub fn parse_file(file: &File) -> Result<ParsedFile> {
    let mut stream = Stream::open(file)?;
    let is_workspace = parse_header(&mut stream)?;
    let tree = Tree { nodes: vec![Node { value: Value::Null, attributes: NULL_ID }] };
    let mut parser =
        Parser { stream, tree, references: Vec::new(), cache: NumberCache::default(), depth: 0, byte_count: 0 };
    let root = parser.parse_object()?;
    parser.stream.verify_checksum()?;
    Ok(ParsedFile { tree: parser.tree, root, is_workspace })
}

/// Reads only the start of `file`. If its first object, or the first element of that, may be a data frame, returns its
/// row and column counts. A count that the start does not show is 0.
pub fn peek_frame_shape(file: &File) -> Result<Option<[u64; 2]>> {
    let mut stream = Stream::open(file)?;
    if parse_header(&mut stream)? && peek_tag(&mut stream)?.is_none() {
        return Ok(None);
    }
    let mut flags = stream.read_word()?;
    if flags & (TYPE_MASK | CLASS_FLAG) == LIST && stream.read_length()? > 0 {
        flags = stream.read_word()?;
    }
    if flags & TYPE_MASK == S4_OBJECT {
        // This is the first slot of a `DataFrame`.
        return Ok((peek_tag(&mut stream)?.as_deref() == Some(b"rownames")).then_some([0, 0]));
    }
    if flags & (TYPE_MASK | CLASS_FLAG) != LIST | CLASS_FLAG {
        return Ok(None);
    }
    let column_count = stream.read_length()?;
    let has_length = matches!(stream.read_word()? & TYPE_MASK, INTEGER_VECTOR | DOUBLE_VECTOR | STRING_VECTOR);
    Ok(Some([if has_length { stream.read_length()? } else { 0 }, column_count]))
}

/// Reads the start of a pairlist, and returns the name of its first element.
fn peek_tag(stream: &mut Stream) -> Result<Option<Vec<u8>>> {
    for type_code in [PAIRLIST, SYMBOL, STRING] {
        if stream.read_word()? & TYPE_MASK != type_code {
            return Ok(None);
        }
    }
    let byte_count = stream.read_word()?;
    (byte_count <= MAX_SYMBOL_LENGTH).then(|| stream.read_bytes(byte_count.into()).map(<[u8]>::to_vec)).transpose()
}

/// Returns whether the file is a workspace.
fn parse_header(stream: &mut Stream) -> Result<bool> {
    let mut magic = stream.read_bytes(2)?.to_vec();
    let is_workspace = magic == b"RD";
    if is_workspace {
        magic = stream.read_bytes(5)?[3..].to_vec();
    }
    if magic != b"X\n" {
        bail!("The file is not in R's binary format. In R, save it with saveRDS(object, file), without ascii = TRUE.");
    }
    let version = stream.read_word()?;
    // The versions of R that wrote the file and that can read it.
    stream.skip_bytes(8)?;
    match version {
        2 => {}
        3 => {
            let encoding_name_length = stream.read_word()?;
            stream.skip_bytes(encoding_name_length.into())?;
        }
        _ => bail!("The serialization version is {version}, expected 2 or 3. Save it with saveRDS(…, version = 3)."),
    }
    Ok(is_workspace)
}

pub struct Parser {
    pub stream: Stream,
    tree: Tree,
    /// The symbols, environments and pointers, which a file stores once and then refers to by index.
    references: Vec<NodeId>,
    pub cache: NumberCache,
    depth: usize,
    /// The estimated memory of `tree`, without the vectors that `cache` accounts for.
    byte_count: u64,
}

impl Parser {
    pub fn parse_object(&mut self) -> Result<NodeId> {
        let flags = self.stream.read_word()?;
        self.parse_content(flags, false)
    }

    /// Parses the object that `flags` starts. `is_slot` is whether it may hold the entries of a sparse matrix.
    fn parse_content(&mut self, flags: u32, is_slot: bool) -> Result<NodeId> {
        if self.depth == MAX_DEPTH {
            bail!("The object is nested more than {MAX_DEPTH} levels deep. Save it without its plots and models.");
        }
        self.depth += 1;
        let result = match flags & TYPE_MASK {
            NULL => Ok(NULL_ID),
            REFERENCE => self.parse_reference(flags),
            PAIRLIST | CLOSURE | PROMISE | CALL | DOTS => self.parse_pairlist(flags),
            ENVIRONMENT => self.parse_environment(),
            ALTREP => self.parse_altrep(),
            _ => self.parse_value_with_attributes(flags, is_slot),
        };
        self.depth -= 1;
        self.add_byte_count(ELEMENT_BYTE_COUNT).and(result)
    }

    pub fn add_byte_count(&mut self, byte_count: u64) -> Result<()> {
        self.byte_count = self.byte_count.saturating_add(byte_count);
        DECOMPRESSED_BYTE_LIMIT.check_size([self.byte_count])
    }

    fn add_node(&mut self, value: Value, attributes: NodeId) -> Result<NodeId> {
        self.add_byte_count(NODE_BYTE_COUNT)?;
        self.tree.nodes.push(Node { value, attributes });
        Ok(self.tree.nodes.len() - 1)
    }

    fn parse_optional_object(&mut self, is_present: bool) -> Result<NodeId> {
        if is_present { self.parse_object() } else { Ok(NULL_ID) }
    }

    fn parse_reference(&mut self, flags: u32) -> Result<NodeId> {
        let number = if flags >> 8 == 0 { self.stream.read_word()? } else { flags >> 8 };
        let id = self.references.get((number as usize).wrapping_sub(1));
        id.copied().ok_or_else(|| make_corruption_error(format!("the reference {number} is undefined")))
    }

    /// Parses a chain of cells in a loop. A final value that is not a cell becomes the last element.
    fn parse_pairlist(&mut self, mut flags: u32) -> Result<NodeId> {
        let (type_code, mut pairs) = (flags & TYPE_MASK, Vec::new());
        while matches!(flags & TYPE_MASK, PAIRLIST | CLOSURE | PROMISE | CALL | DOTS) {
            self.parse_optional_object(flags & ATTRIBUTES_FLAG != 0)?;
            let tag = self.parse_optional_object(flags & TAG_FLAG != 0)?;
            let is_slot = matches!(self.tree.get_object(tag).as_symbol(), Some("i" | "j" | "x"));
            let value_flags = self.stream.read_word()?;
            pairs.push([tag, self.parse_content(value_flags, is_slot)?]);
            flags = self.stream.read_word()?;
        }
        if flags & TYPE_MASK != NULL {
            pairs.push([NULL_ID, self.parse_content(flags, false)?]);
        }
        let value = match type_code {
            PAIRLIST => Value::Pairlist(pairs),
            CLOSURE => Value::Opaque("function"),
            _ => Value::Opaque("call"),
        };
        self.add_node(value, NULL_ID)
    }

    /// Discards the attributes, so that no shared node has children for a traversal to visit repeatedly.
    fn parse_environment(&mut self) -> Result<NodeId> {
        let id = self.add_node(Value::Null, NULL_ID)?;
        self.references.push(id);
        let _is_locked = self.stream.read_word()?;
        let mut parts = [NULL_ID; 4];
        for part in &mut parts {
            *part = self.parse_object()?;
        }
        let [_parent, frame, hash_table, _attributes] = parts;
        self.tree.nodes[id].value = Value::Environment { frame, hash_table };
        Ok(id)
    }

    /// Parses a vector in an alternative representation.
    fn parse_altrep(&mut self) -> Result<NodeId> {
        let (class, state, attributes) = (self.parse_object()?, self.parse_object()?, self.parse_object()?);
        let value = expand_altrep(&mut self.tree, class, state).unwrap_or(Value::Opaque("ALTREP"));
        self.add_node(value, attributes)
    }

    fn parse_value_with_attributes(&mut self, flags: u32, is_slot: bool) -> Result<NodeId> {
        let (type_code, id) = (flags & TYPE_MASK, self.add_node(Value::Null, NULL_ID)?);
        let is_shared = matches!(type_code, SYMBOL | EXTERNAL_POINTER | WEAK_REFERENCE | PERSISTENT_NAME..=NAMESPACE);
        self.references.extend(is_shared.then_some(id));
        let value = match type_code {
            LIST | EXPRESSION_VECTOR => self.parse_list(),
            EXTERNAL_POINTER | BYTECODE => self.skip_nested_objects(type_code),
            _ => self.parse_atomic_value(type_code, is_slot),
        }?;
        let attributes = self.parse_optional_object(flags & ATTRIBUTES_FLAG != 0)?;
        self.tree.nodes[id] = Node { value, attributes: if is_shared { NULL_ID } else { attributes } };
        Ok(id)
    }

    fn parse_list(&mut self) -> Result<Value> {
        let mut ids = Vec::new();
        for _ in 0..self.stream.read_length()? {
            ids.push(self.parse_object()?);
        }
        Ok(Value::List(ids))
    }

    fn skip_nested_objects(&mut self, type_code: u32) -> Result<Value> {
        if type_code == BYTECODE {
            return self.skip_bytecode().map(|()| Value::Opaque("bytecode"));
        }
        let (_protected_value, _tag) = (self.parse_object()?, self.parse_object()?);
        Ok(Value::Opaque("externalptr"))
    }
}
