//! Converts the errors of `hdf5_pure`.

use hdf5_pure::FormatError;
use unbraid_core::Error;

use crate::error::make_corruption_error;

/// Reports `error` as an unsupported HDF5 feature if it names one, and otherwise as a corrupt file.
pub fn convert_hdf5_error(error: hdf5_pure::Error) -> Error {
    let feature = match &error {
        hdf5_pure::Error::Format(FormatError::UnsupportedFloatingPointLayout { .. }) => {
            "floating-point numbers of neither half, single nor double precision".into()
        }
        _ if error.to_string().contains("unsupported") => error.to_string(),
        _ => return make_corruption_error(error),
    };
    Error::Data(format!(
        "The file uses an HDF5 feature that Unbraid cannot read ({feature}). \
         Save it again with 32-bit values, and gzip or no compression."
    ))
}
