//! The state of the most recently started run, which its events update.

use std::sync::Arc;

use ndarray::Array2;
use unbraid_api::{
    device::DeviceSelection,
    import::ImportPreview,
    protocol::RunId,
    views::{DatasetSummary, PlotSample},
};
use unbraid_core::{Error, training::Checkpoint};

use super::run::DpcaState;

#[derive(Clone, Default, PartialEq)]
pub enum RunStatus {
    #[default]
    Idle,
    /// The link's `data` is this URL, and the user has not yet confirmed the download.
    AwaitingConfirmation(String),
    /// The download from this URL failed.
    DownloadFailed(String, Error),
    /// The run is in the stage with this name.
    Running(String),
    Done,
    Failed(Error),
}

impl RunStatus {
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Running(_))
    }
}

/// The progress of the current stage.
#[derive(Clone, Copy, PartialEq)]
pub struct Progress {
    /// From 0 to 1.
    pub fraction: f64,
    pub remaining_seconds: Option<f64>,
}

/// A model during training.
#[derive(Clone)]
pub struct TrainingSnapshot {
    pub plot_sample: Arc<PlotSample>,
    pub model_index: usize,
    /// The link's `steps`.
    pub step_count: Option<usize>,
    pub checkpoints: Vec<Checkpoint>,
    /// Posterior means of the first rows of `plot_sample`, with shape [row_count, latent_count].
    pub latent: Array2<f32>,
}

/// The files that were last read, or that could not be read.
#[derive(PartialEq)]
pub struct ImportState {
    pub file_set_id: u32,
    /// As in the request of the run that read them.
    pub is_method_offered: bool,
    pub preview: ImportPreview,
}

#[derive(Default)]
pub struct ActiveRun {
    pub id: RunId,
    pub status: RunStatus,
    pub progress: Option<Progress>,
    pub is_paused: bool,
    pub device_selection: Option<DeviceSelection>,
    pub import: Option<Arc<ImportState>>,
    /// Whether this run has failed to read its files, whereas `import` may be that of an earlier run.
    pub has_read_failed: bool,
    pub dataset: Option<Arc<DatasetSummary>>,
    pub plot_sample: Option<Arc<PlotSample>>,
    pub training_snapshot: Option<Arc<TrainingSnapshot>>,
    /// dPCA's result before its significance test has finished.
    pub partial_dpca: Option<Arc<DpcaState>>,
}

impl ActiveRun {
    /// Returns the initial state of the next run. It inherits `import`, `dataset` and `plot_sample` until its events
    /// replace them, so that an edit does not rebuild the controls that depend on them.
    pub fn create_successor(&self, status: RunStatus) -> Self {
        Self {
            id: self.id.next(),
            status,
            import: self.import.clone(),
            dataset: self.dataset.clone(),
            plot_sample: self.plot_sample.clone(),
            ..Self::default()
        }
    }

    /// Ends the run with `status`, and discards its partial results.
    pub fn finish_with_status(&mut self, status: RunStatus) {
        (self.status, self.progress, self.training_snapshot, self.partial_dpca) = (status, None, None, None);
    }
}
