//! MATLAB's MAT-files, in versions 5, 7 and 7.3.

mod budget;
mod conversion;
mod element;
mod node;
mod v5;
mod v73;

use std::io::Read;

use unbraid_core::{Result, bail};

use crate::{
    arrays::{Variables, build_dataset},
    error::make_corruption_error,
    file::File,
    hdf5::Hdf5File,
    spec::FormatSpec,
};

pub const FORMAT: FormatSpec =
    FormatSpec::new(&["mat"], |context| build_dataset(read_variables(&context.file.open_seekable()?)?, context));

const HEADER_LENGTH: usize = 128;

/// Dispatches on the version and the byte order mark at the end of the header.
fn read_variables(file: &File) -> Result<Variables> {
    let mut header = [0; HEADER_LENGTH];
    file.open_reader().read_exact(&mut header).map_err(make_corruption_error)?;
    match header {
        [.., 0, 1, b'I', b'M'] => v5::parse_variables(&file.read_bytes()?[HEADER_LENGTH..]),
        [.., 0, 2, b'I', b'M'] => v73::read_variables(&Hdf5File::open(file, None)?),
        _ => bail!("This is not a little-endian MAT-file of version 5, 7 or 7.3. Save it again with save(…, '-v7')."),
    }
}
