//! Predictions of held-out rows by a fitted model and by baselines, latent traversals, and RNA velocity.

mod accuracy;
mod cells;
mod description;
mod energy_distance;
mod ensemble;
mod group;
mod hurdle;
mod latent_path;
mod latent_shift;
mod model_candidate;
mod predictions;
mod shift;
mod task;
pub mod traversal;
mod velocity;
mod verdict;

pub use cells::CellGenerator;
pub use description::describe_prediction;
pub use group::MeanVector;
pub use latent_path::predict_path_means;
pub use predictions::{ModelContribution, PredictedMeans, PredictionSet};
pub use task::PredictionTask;
pub use velocity::Velocity;
pub use verdict::format_verdict;
