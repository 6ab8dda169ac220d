//! The messages between the page and the engine worker. Both ends are of one build, so the encoding may change freely.

use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_core::{Result, training::Checkpoint};

use crate::{
    benchmark::BenchmarkView,
    device::DeviceSelection,
    import::ImportPreview,
    programs::GeneSetFile,
    queries::AnyQuery,
    response::ResponseSelection,
    views::{DatasetSummary, DpcaView, PlotSample, RunSummary},
};

/// The name of the stage that [`Request::StopTest`] ends.
pub const SIGNIFICANCE_TEST_STAGE: &str = "Testing against shuffled trials";

/// Identifies one run among all that a page has started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunId(pub u32);

impl RunId {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The files are attached to the message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRequest {
    pub link: String,
    /// Changes whenever the attached files do. It is 0 for no files.
    pub file_set_id: u32,
    /// Whether the last attachment is a fit from the browser's store, which is not part of the file set.
    pub has_stored_fit: bool,
    /// Whether the method that is offered for cells applies, if the data is of cells and `link` names no method.
    pub is_method_offered: bool,
    /// The stored payload of the last [`RunEvent::TimingCacheChanged`]. It may be empty or corrupt.
    pub timing_cache: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Cancels the run in progress and starts another. The responses are [`RunEvent`]s.
    Run(RunId, RunRequest),
    /// As `Run`, but ends after preprocessing, with the report's `data` attached to the last event as JSON.
    Inspect(RunRequest),
    /// The one response is a `Result` of the query's response type. It is `Error::Canceled` unless the id is that of
    /// a finished run that the worker still holds.
    Query(RunId, AnyQuery),
    /// The one response is a `Result<()>` with the file attached, under the same condition on the id.
    Export(RunId, ExportKind),
    /// Applies the model with this index to the attached files. The one response is a `Result<AppliedView>` with the
    /// JSON of `unbraid.apply` and a CSV table attached, under the same condition on the id.
    Apply(RunId, usize),
    /// The page now shows this run, so the worker releases every other finished run.
    Retain(RunId),
    Pause(bool),
    Cancel,
    /// Ends the significance test with the shuffles that are complete.
    StopTest,
    /// Times both devices. The responses are [`RunEvent`]s. It ends early only if the worker is terminated.
    Benchmark,
}

/// A file that is generated from a finished run. A `usize` payload is a model index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExportKind {
    Report,
    Weights(usize),
    AnnData(usize),
    /// As `AnnData`, but with only the data that was read, so that it does not need the original file.
    LoadedAnnData(usize),
    Latents(usize),
    Programs(usize),
    Enrichment(usize, Arc<GeneSetFile>),
    Predictions(usize),
    /// The string is the prediction method, and `None` selects the default one.
    PredictedCells(usize, Option<String>),
    DpcaAxes,
    Response(ResponseSelection),
    /// A `.unbraid` archive with the fit and the data.
    Archive,
    /// The parts of an archive as separate files, so that the browser's store holds the data once.
    FitArchive,
    DataArchive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RunEvent {
    StageStarted(String),
    /// Changes the name of the stage, and keeps its progress.
    StageRenamed(String),
    /// Precedes `DataLoaded`, or the error with which reading has failed.
    InputPreviewed(Box<ImportPreview>),
    DataLoaded(Box<DatasetSummary>),
    /// `link` is canonical, here and in `DeviceSelected`.
    DataPreprocessed {
        link: String,
        plot_sample: Box<PlotSample>,
    },
    DeviceSelected {
        link: String,
        selection: DeviceSelection,
    },
    /// The timings that `device=auto` decides from, as JSON for the page to store.
    TimingCacheChanged(String),
    BenchmarkUpdated(Box<BenchmarkView>),
    /// The completed fraction of the stage.
    Progress(f64),
    /// `latent` holds the first rows of the plot sample.
    Checkpoint {
        model_index: usize,
        checkpoint: Checkpoint,
        latent: Array2<f32>,
    },
    /// The dPCA fit while its significance test is in progress.
    DpcaUpdated(Box<DpcaView>),
    /// The last event of every run. An inspection has no summary.
    Finished(Result<Option<Box<RunSummary>>>),
}
