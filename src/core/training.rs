//! The settings and the results of training. Reports and saved runs depend on the serialized names.

use serde::{Deserialize, Serialize};

/// The loss of a VAE: the reconstruction error, `β·|KL − C|`, and a penalty of weight γ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Objective {
    /// No penalty (Burgess et al. 2018).
    Capacity,
    Dhsic,
    TotalCorrelation,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub step_count: usize,
    pub batch_size: usize,
    pub learning_rate: f32,
    /// The fraction of the steps over which the capacity rises, or an additive decoder's β and γ.
    pub ramp_fraction: f32,
}

/// The settings that differ between the models of a sweep. One that the method does not read is 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hyperparameters {
    pub beta: f64,
    pub capacity: f64,
    pub gamma: f64,
    pub seed: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    Train,
    Validation,
    HeldOut,
}

/// The state of training after `step` steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub step: usize,
    /// The objective on that step's batch.
    pub loss: f32,
    /// Reconstruction errors from posterior means, on fixed samples of the rows.
    #[serde(rename = "train")]
    pub train_error: f32,
    #[serde(rename = "validation")]
    pub validation_error: f32,
    pub capacity: f32,
    pub kl: Vec<f32>,
}

/// The result of fitting one model, without its weights and latents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FitSummary {
    #[serde(rename = "settings")]
    pub hyperparameters: Hyperparameters,
    pub step_ms: f64,
    pub kl: Vec<f64>,
    /// A VAE's reconstruction error on all validation rows.
    #[serde(rename = "validation")]
    pub validation_error: Option<f64>,
    #[serde(rename = "curves")]
    pub checkpoints: Vec<Checkpoint>,
    /// EM's objective after each iteration.
    #[serde(rename = "objective")]
    pub objective_curve: Vec<f64>,
    /// By latent: how well the other restarts reproduce its program, from 0 to 1. It is empty without restarts.
    #[serde(default)]
    pub stability: Vec<f64>,
}

impl FitSummary {
    /// Returns the summary of a fit that has no training steps.
    pub fn new(hyperparameters: Hyperparameters) -> Self {
        Self {
            hyperparameters,
            step_ms: 0.0,
            kl: vec![],
            validation_error: None,
            checkpoints: vec![],
            objective_curve: vec![],
            stability: vec![],
        }
    }
}
