//! The error for a malformed file.

use std::{fmt::Display, io};

use unbraid_core::Error;

/// Returns the error for a file that cannot be parsed because of `cause`.
pub fn make_corruption_error(cause: impl Display) -> Error {
    Error::Data(format!("The file is incomplete or damaged ({cause}). Copy or save it again."))
}

/// Returns the [`Error`] that `error` wraps, such as an exceeded limit, or else the error for a malformed file.
pub fn convert_io_error(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(make_corruption_error)
}
