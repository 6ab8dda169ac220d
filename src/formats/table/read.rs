//! Reads a table that is a sample.

use unbraid_core::Result;
use unbraid_data::Dataset;

use super::{delimited::DelimitedTable, long::read_long_table, wide::read_wide_table};
use crate::{context::ReadContext, spec::FormatSpec};

pub const FORMAT: FormatSpec = FormatSpec::new(&["csv", "tsv", "txt", "tab"], read_table);

fn read_table(context: &mut ReadContext) -> Result<Dataset> {
    let table = DelimitedTable::open(context.file)?;
    if let Some(dataset) = read_long_table(&table, context)? {
        return Ok(dataset);
    }
    read_wide_table(&table, context)
}
