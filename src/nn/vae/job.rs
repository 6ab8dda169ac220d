//! The description of a training job, and the events that it emits.

use std::{sync::Arc, time::Duration};

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_core::training::{Checkpoint, FitSummary, Hyperparameters, Objective, Schedule, Split};
use unbraid_math::TensorMap;

use super::architecture::Architecture;
use crate::inputs::VaeInputs;

/// The models of a sweep that train together in one set of tensors.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrainJob {
    pub objective: Objective,
    pub architecture: Architecture,
    pub schedule: Schedule,
    pub inputs: Arc<VaeInputs>,
    /// What each row is trained to reconstruct, with the shape of `inputs`. `None` selects `inputs`.
    pub targets: Option<Arc<VaeInputs>>,
    /// An additive decoder needs them.
    pub program_settings: Option<Arc<ProgramSettings>>,
    /// The index and the split of each row that is not held out, in plotting order.
    pub fit_rows: Arc<Vec<(usize, Split)>>,
    /// The index in the sweep and the hyperparameters of each model.
    pub models: Vec<(usize, Hyperparameters)>,
    /// If it is set, the job trains for about this long after a warm-up, and sends only [`TrainEvent::Timing`].
    pub timing_duration: Option<Duration>,
}

/// What the training of an additive decoder reads besides the rows.
#[derive(Serialize, Deserialize)]
pub struct ProgramSettings {
    /// The training rows that batches are drawn from, each repeated in proportion to its weight.
    pub weighted_rows: Vec<usize>,
    /// Inputs × features: maps the decoder's outputs to the features that the sparsity penalty covers.
    pub feature_axes: Array2<f32>,
}

impl TrainJob {
    pub(super) fn get_targets(&self) -> &Arc<VaeInputs> {
        self.targets.as_ref().unwrap_or(&self.inputs)
    }

    /// Returns the indices of the rows in `split`.
    pub(super) fn select_rows(&self, split: Split) -> Vec<usize> {
        self.fit_rows.iter().filter(|&&(_, row_split)| row_split == split).map(|&(row, _)| row).collect()
    }
}

/// The result of training one model.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrainOutput {
    pub summary: FitSummary,
    pub weights: TensorMap,
    /// The posterior means of all rows, with shape [row_count, latent_count].
    pub latent: Array2<f32>,
}

/// An event about the model at `model_index` in the sweep.
#[derive(Serialize, Deserialize)]
pub enum TrainEvent {
    /// `latent` holds the posterior means of the leading `fit_rows`.
    Checkpoint {
        model_index: usize,
        checkpoint: Checkpoint,
        latent: Array2<f32>,
    },
    Finished {
        model_index: usize,
        output: TrainOutput,
    },
    /// `step_ms` is the duration of one step of all the job's models. `setup_ms` is that of initializing the weights,
    /// uploading the data and compiling the shaders.
    Timing {
        setup_ms: f64,
        step_ms: f64,
    },
}
