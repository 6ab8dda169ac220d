//! The word that starts each object in versions 2 and 3 of R's serialization format ("R Internals", section 1.8).

// The type codes, in the lowest byte.
pub const SYMBOL: u32 = 1;
pub const PAIRLIST: u32 = 2;
pub const CLOSURE: u32 = 3;
pub const ENVIRONMENT: u32 = 4;
pub const PROMISE: u32 = 5;
pub const CALL: u32 = 6;
pub const SPECIAL_FUNCTION: u32 = 7;
pub const BUILTIN_FUNCTION: u32 = 8;
pub const STRING: u32 = 9;
pub const LOGICAL_VECTOR: u32 = 10;
pub const INTEGER_VECTOR: u32 = 13;
pub const DOUBLE_VECTOR: u32 = 14;
pub const COMPLEX_VECTOR: u32 = 15;
pub const STRING_VECTOR: u32 = 16;
pub const DOTS: u32 = 17;
pub const LIST: u32 = 19;
pub const EXPRESSION_VECTOR: u32 = 20;
pub const BYTECODE: u32 = 21;
pub const EXTERNAL_POINTER: u32 = 22;
pub const WEAK_REFERENCE: u32 = 23;
pub const RAW_VECTOR: u32 = 24;
pub const S4_OBJECT: u32 = 25;
pub const ALTREP: u32 = 238;
pub const BASE_ENVIRONMENT: u32 = 241;
pub const EMPTY_ENVIRONMENT: u32 = 242;
pub const PERSISTENT_NAME: u32 = 247;
pub const NAMESPACE: u32 = 249;
pub const BASE_NAMESPACE: u32 = 250;
pub const NULL: u32 = 254;
pub const REFERENCE: u32 = 255;

// The type codes that occur only within bytecode.
pub const PAIRLIST_WITH_ATTRIBUTES: u32 = 239;
pub const CALL_WITH_ATTRIBUTES: u32 = 240;
pub const SHARED_CELL_REFERENCE: u32 = 243;
pub const SHARED_CELL_DEFINITION: u32 = 244;

pub const TYPE_MASK: u32 = 0xff;
pub const CLASS_FLAG: u32 = 1 << 8;
pub const ATTRIBUTES_FLAG: u32 = 1 << 9;
pub const TAG_FLAG: u32 = 1 << 10;
pub const LATIN_1_FLAG: u32 = 1 << 14;
