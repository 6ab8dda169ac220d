//! Skips the bytecode of a compiled function.

use unbraid_core::Result;

use super::{flags::*, parser::Parser};

impl Parser {
    /// Bytecode has no length prefix, and may define symbols that later data refers to.
    pub fn skip_bytecode(&mut self) -> Result<()> {
        let _shared_cell_count = self.stream.read_word()?;
        // Constants and the halves of a cell all start with a type code, so a count replaces recursion.
        let mut pending_count = self.skip_instructions()?;
        while pending_count > 0 {
            pending_count = (pending_count - 1).saturating_add(self.skip_constant()?);
        }
        Ok(())
    }

    /// Returns the number of constants that follow.
    fn skip_instructions(&mut self) -> Result<u64> {
        self.parse_object()?;
        Ok(self.stream.read_word()?.into())
    }

    /// Returns the number of nested constants that follow.
    fn skip_constant(&mut self) -> Result<u64> {
        let mut type_code = self.stream.read_word()?;
        if type_code == SHARED_CELL_DEFINITION {
            let _cell_index = self.stream.read_word()?;
            type_code = self.stream.read_word()?;
        }
        match type_code {
            BYTECODE => self.skip_instructions(),
            SHARED_CELL_REFERENCE => self.stream.read_word().map(|_| 0),
            PAIRLIST | CALL | PAIRLIST_WITH_ATTRIBUTES | CALL_WITH_ATTRIBUTES => {
                if matches!(type_code, PAIRLIST_WITH_ATTRIBUTES | CALL_WITH_ATTRIBUTES) {
                    self.parse_object()?;
                }
                let _tag = self.parse_object()?;
                Ok(2)
            }
            _ => self.parse_object().map(|_| 0),
        }
    }
}
