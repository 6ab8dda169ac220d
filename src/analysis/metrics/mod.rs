//! Scores of how well the latents of any method align with the factors.

mod binning;
mod evaluator;
mod logistic;
mod scores;
mod spec;
mod votes;

pub use evaluator::Evaluator;
pub use scores::{eta, get_metric_labels, matching};
