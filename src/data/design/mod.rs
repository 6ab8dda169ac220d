//! The experimental design: which label columns are factors, and which one holds the independent replicates.

mod candidates;
mod crossing;
mod default_factors;
mod hints;
mod replicates;
mod roles;
mod variance;

pub use hints::{has_annotation_name, is_control_level};
pub use replicates::CellLabels;
