//! The pipeline from a link to a result: load → preprocess → fit → evaluate, and the queries and exports of that result.
//!
//! It has no browser types. A [`Host`] provides the threads and the devices.

mod apply;
mod archive;
pub mod benchmark;
mod context;
mod cross_validation;
mod embedding;
mod evaluate;
mod exports;
mod fold;
mod gpu_jobs;
mod host;
pub mod job;
mod methods;
mod methods_text;
mod pipeline;
mod prepare_fit;
mod programs;
mod queries;
mod report_json;
mod report_programs;
mod result;
mod stages;
mod timing;

pub use apply::AppliedRows;
pub use archive::{is_archive, read_saved_link};
pub use host::{Host, LocalHost};
pub use pipeline::Engine;
pub use queries::QueryHandler;
pub use result::RunResult;
pub use stages::load::RunInput;
