//! Decodes packed numbers of either byte order.

use half::f16;
use unbraid_core::text::widen_f32;

/// The number of significant decimal digits that identifies any half-precision number.
const FLOAT16_DIGIT_COUNT: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum NumberKind {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
}

#[derive(Clone, Copy)]
pub struct NumberType {
    pub kind: NumberKind,
    pub is_big_endian: bool,
}

impl NumberType {
    /// Returns `convert` of each number in `bytes`. Trailing bytes are ignored.
    pub fn decode_numbers<T>(self, bytes: &[u8], convert: impl Fn(f64) -> T) -> Vec<T> {
        macro_rules! decode_as {
            ($type:ty, $to_f64:expr) => {{
                let elements = bytes.as_chunks().0.iter().copied();
                if self.is_big_endian {
                    elements.map(<$type>::from_be_bytes).map($to_f64).map(convert).collect()
                } else {
                    elements.map(<$type>::from_le_bytes).map($to_f64).map(convert).collect()
                }
            }};
        }
        match self.kind {
            NumberKind::I8 => decode_as!(i8, f64::from),
            NumberKind::I16 => decode_as!(i16, f64::from),
            NumberKind::I32 => decode_as!(i32, f64::from),
            NumberKind::I64 => decode_as!(i64, |number| number as f64),
            NumberKind::U8 => decode_as!(u8, f64::from),
            NumberKind::U16 => decode_as!(u16, f64::from),
            NumberKind::U32 => decode_as!(u32, f64::from),
            NumberKind::U64 => decode_as!(u64, |number| number as f64),
            NumberKind::F16 => decode_as!(f16, f64::from),
            NumberKind::F32 => decode_as!(f32, f64::from),
            NumberKind::F64 => decode_as!(f64, f64::from),
        }
    }
}

impl NumberKind {
    /// Returns the shortest decimals that round to `numbers` in this type, so that 0.1 stays 0.1.
    pub fn shorten_numbers(self, mut numbers: Vec<f64>) -> Vec<f64> {
        match self {
            Self::F16 => numbers.iter_mut().for_each(|number| *number = shorten_float16(*number)),
            Self::F32 => numbers.iter_mut().for_each(|number| *number = widen_f32(*number as f32)),
            _ => {}
        }
        numbers
    }
}

/// An integer keeps all its digits.
fn shorten_float16(number: f64) -> f64 {
    if number.fract() == 0.0 {
        return number;
    }
    let mut decimals = (0..FLOAT16_DIGIT_COUNT).filter_map(|precision| format!("{number:.precision$e}").parse().ok());
    decimals.find(|&decimal: &f64| f16::from_f64(decimal).to_f64() == number).unwrap_or(number)
}
