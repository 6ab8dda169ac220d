//! The VAEs, whatever their objective.

mod additive;
mod description;
mod fit;
mod input_transform;
mod model;
mod restarts;
mod train;
