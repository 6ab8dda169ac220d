//! Parses the values that contain no other objects.

use unbraid_core::Result;

use super::{
    flags::*,
    numbers::NumberType,
    parser::{ELEMENT_BYTE_COUNT, Parser},
    tree::{Strings, Value},
};
use crate::error::make_corruption_error;

impl Parser {
    /// It is not inlined, so that its locals are not in each frame of the recursion.
    #[inline(never)]
    pub fn parse_atomic_value(&mut self, type_code: u32, is_slot: bool) -> Result<Value> {
        let number_type = match type_code {
            LOGICAL_VECTOR => NumberType::Logical,
            INTEGER_VECTOR => NumberType::Integer,
            DOUBLE_VECTOR => NumberType::Double,
            SYMBOL => return Ok(Value::Symbol(self.parse_strings(1)?.text)),
            STRING_VECTOR => {
                let length = self.stream.read_length()?;
                return Ok(Value::Strings(Box::new(self.parse_strings(length)?)));
            }
            _ => return self.skip_atomic_value(type_code).map(Value::Opaque),
        };
        Ok(Value::Numbers(Box::new(self.cache.scan_vector(&mut self.stream, number_type, is_slot)?)))
    }

    /// Returns the name of the type.
    fn skip_atomic_value(&mut self, type_code: u32) -> Result<&'static str> {
        let (element_size, type_name) = match type_code {
            SPECIAL_FUNCTION | BUILTIN_FUNCTION => (1, "function"),
            COMPLEX_VECTOR => (16, "complex"),
            RAW_VECTOR => (1, "raw"),
            STRING => return self.parse_string(STRING, &mut String::new()).map(|()| "character"),
            S4_OBJECT => return Ok("S4"),
            WEAK_REFERENCE => return Ok("weakref"),
            EMPTY_ENVIRONMENT | BASE_ENVIRONMENT | BASE_NAMESPACE..NULL => return Ok("environment"),
            PERSISTENT_NAME..=NAMESPACE => {
                let (_, length) = (self.stream.read_word()?, self.stream.read_length()?);
                return self.parse_strings(length).map(|_| "environment");
            }
            _ => return Err(make_corruption_error(format!("the type code {type_code} is unknown"))),
        };
        let length = self.stream.read_length()?;
        self.stream.skip_bytes(length.saturating_mul(element_size)).map(|()| type_name)
    }

    fn parse_strings(&mut self, length: u64) -> Result<Strings> {
        self.add_byte_count(length.saturating_mul(ELEMENT_BYTE_COUNT))?;
        let mut strings = Strings::default();
        for _ in 0..length {
            let flags = self.stream.read_word()?;
            self.parse_string(flags, &mut strings.text)?;
            strings.end_offsets.push(strings.text.len());
        }
        strings.text.shrink_to_fit();
        strings.end_offsets.shrink_to_fit();
        Ok(strings)
    }

    /// Appends the string that `flags` starts to `text`.
    fn parse_string(&mut self, flags: u32, text: &mut String) -> Result<()> {
        if flags & TYPE_MASK != STRING {
            return Err(make_corruption_error(format!("a string has the type code {}", flags & TYPE_MASK)));
        }
        let byte_count = match self.stream.read_word()? {
            // NA.
            u32::MAX => 0,
            byte_count => byte_count.into(),
        };
        self.add_byte_count(byte_count)?;
        let bytes = self.stream.read_bytes(byte_count)?;
        match str::from_utf8(bytes) {
            Ok(string) if flags & LATIN_1_FLAG == 0 => text.push_str(string),
            // Before version 4.2, R on Windows also wrote Latin-1 without the flag.
            _ => text.extend(bytes.iter().map(|&byte| char::from(byte))),
        }
        Ok(())
    }
}
