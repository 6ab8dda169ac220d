//! CSV and TSV: a matrix in wide or long format, or labels to join to a matrix.

mod classification;
mod delimited;
mod header;
mod hints;
mod layout;
mod long;
mod names;
mod numbers;
mod preview;
mod profile;
mod read;
mod records;
mod spelling;
mod trial_table;
mod wide;

pub use classification::{KnownNames, TableOrigin, select_first_table};
pub use delimited::{DelimitedTable, infer_column_types};
pub use names::{is_cell_name, is_gene_id, is_housekeeping_gene, normalize_barcode};
pub use numbers::{NumberParser, is_missing};
pub use preview::build_preview;
pub use profile::TableProfile;
pub use read::FORMAT;
pub use trial_table::take_session_trials;
pub use wide::list_cell_keys;
