//! The response of each gene to a condition in each cell type, estimated and tested on pseudobulk samples.

mod description;
mod design;
mod estimate;
mod pseudobulk;
mod replication;
mod specificity;
mod table;

pub use design::ResponseDesign;
pub use estimate::Estimate;
pub use pseudobulk::Measurements;
pub use replication::Replication;
pub use specificity::compute_specificity;
pub use table::{CellTypeResponse, ResponseTable};
