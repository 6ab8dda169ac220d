//! PCA, demixed PCA and their generative models.
//!
//! Arrays have one feature per column, so they store the transpose of the papers' `X`; formulas use the papers'
//! orientation. A *point* is one (condition, time bin) pair, which is one row of such an array.

mod classifier;
mod component;
mod conditions;
mod decoding;
mod design;
mod diagnostics;
mod dpca;
pub mod elastic_net;
mod imputation;
mod lambda_search;
pub mod linalg;
mod measured_moments;
mod moments;
mod noise_floor;
mod pca;
mod permutation;
mod probabilistic_dpca;
mod probabilistic_pca;
mod projection;
mod resampler;
mod resampling;
mod ridge_problem;
mod ridge_regression;
pub mod significance;
pub(crate) mod sparse_product;
mod terms;
mod test_description;
mod test_plan;
mod test_split;
mod test_statistic;
mod trials;

pub use conditions::Conditions;
pub use decoding::ShuffleScores;
pub use design::Design;
pub use dpca::DpcaModel;
pub use pca::Pca;
pub use probabilistic_pca::ProbabilisticPca;
pub use projection::Projection;
pub use resampling::{ResamplingEvent, ResamplingJob, ResamplingTask};
pub use test_description::describe_test_method;
pub use test_plan::TestPlan;
