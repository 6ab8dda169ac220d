//! The element types that are written, and their datatype messages (IV.A.2.d).

/// All types are little-endian. A payload is the size in bytes.
#[derive(Clone, Copy)]
pub enum Datatype {
    Signed(u8),
    Unsigned(u8),
    Float32,
    Float64,
    /// The enumeration that h5py reads as `numpy.bool`.
    Boolean,
    /// Variable-length UTF-8. An element is a reference into the global heap.
    String,
}

impl Datatype {
    pub(super) fn encode(self) -> Vec<u8> {
        let encode_integer = |sign_flag, size: u8| vec![0x10, sign_flag, 0, 0, size, 0, 0, 0, 0, 0, 8 * size, 0];
        match self {
            Self::Signed(size) => encode_integer(0x08, size),
            Self::Unsigned(size) => encode_integer(0, size),
            Self::Float32 => vec![0x11, 0x20, 31, 0, 4, 0, 0, 0, 0, 0, 32, 0, 23, 8, 0, 23, 0x7f, 0, 0, 0],
            Self::Float64 => vec![0x11, 0x20, 63, 0, 8, 0, 0, 0, 0, 0, 64, 0, 52, 11, 0, 52, 0xff, 0x03, 0, 0],
            Self::Boolean => {
                [&[0x18, 2, 0, 0, 1, 0, 0, 0], &Self::Signed(1).encode()[..], b"FALSE\0\0\0TRUE\0\0\0\0", &[0, 1]]
                    .concat()
            }
            Self::String => [vec![0x19, 1, 1, 0, 16, 0, 0, 0], Self::Unsigned(1).encode()].concat(),
        }
    }
}
