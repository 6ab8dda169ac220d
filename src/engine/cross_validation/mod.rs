//! Holds out each level of a factor in turn, and predicts it with a pipeline that is fitted without it.

mod comparison;
mod fold_host;
mod fold_links;
mod plan;
mod report;
mod run_fold;
mod schedule;
mod statistics;
mod summary;

pub use plan::{FoldPlan, find_suggested_factor, resolve_main_level};
pub use schedule::{FoldCache, MainRun, collect_folds};
pub use summary::CrossValidation;
