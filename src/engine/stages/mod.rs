//! The stages that do not depend on the method. Their results are cached between runs.

pub mod cache;
pub mod load;
pub mod preprocess;
pub mod preview;
mod progress;
pub mod response;
mod roles;
pub mod smoothed_nmf;
