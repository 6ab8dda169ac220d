//! Responds to the page's queries about a finished run. A query that does not fit the run was meant for an earlier one,
//! and gives `Error::Canceled`.

mod handler;
mod latents;
mod plot_rows;
mod predicted_feature;
mod prediction;
mod programs;
mod response;

pub use handler::QueryHandler;
