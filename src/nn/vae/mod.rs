//! Variational autoencoders: one network, several objectives and one training loop, for every device.

mod architecture;
mod batch;
mod checkpoints;
mod divergence;
mod evaluation;
mod job;
mod model;
mod network;
mod objective;
mod outputs;
mod pacing;
mod schedule;
mod timing;
mod training;

pub use architecture::{Architecture, ENCODER_HIDDEN_LAYERS, UNITS_PER_LATENT};
pub use batch::{Batch, DROPOUT_RATE, draw_batch};
pub use job::{ProgramSettings, TrainEvent, TrainJob, TrainOutput};
pub use model::Vae;
pub use schedule::{count_decay_steps, count_linear_steps, find_ramp_end};

pub use crate::inputs::VaeInputs;
