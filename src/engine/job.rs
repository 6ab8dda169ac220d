//! The long computations, divided into jobs that other threads can run.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_analysis::{
    linear::{ResamplingEvent, ResamplingJob},
    neighbors::find_approximate_neighbors,
    nmf::{Nmf, NmfJob},
};
use unbraid_core::{
    Result,
    progress::{CallbackSink, ProgressSink},
};
use unbraid_math::gram_backend::CpuGram;
use unbraid_nn::{
    cpu::Cpu,
    vae::{TrainEvent, TrainJob},
};

use crate::fold::{Fold, FoldJob};

#[derive(Serialize, Deserialize)]
pub enum Job {
    Train(TrainJob),
    Resample(ResamplingJob),
    Nmf(NmfJob),
    /// Finds the nearest rows of `points` for each of its rows.
    FindNeighbors {
        points: Array2<f32>,
        neighbor_count: usize,
    },
    Fold(FoldJob),
}

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "events are handled one at a time and never stored")]
pub enum JobEvent {
    Train(TrainEvent),
    Resample(ResamplingEvent),
    Nmf(Nmf),
    /// Row indices, with shape [point_count, neighbor_count].
    Neighbors(Array2<usize>),
    Fold(Fold),
}

impl Job {
    /// Returns the number of values that a worker must hold to run this job.
    pub fn count_values(&self) -> usize {
        match self {
            Self::Train(job) => {
                let target_count = job.targets.as_ref().map_or(0, |targets| targets.stored_value_count());
                job.inputs.stored_value_count() + target_count + 4 * job.architecture.weight_count() as usize
            }
            Self::Resample(job) => job.trials.matrix.nonzero_count(),
            Self::Nmf(job) => job.matrix.nonzero_count(),
            Self::FindNeighbors { points, .. } => points.len(),
            Self::Fold(job) => job.count_values(),
        }
    }

    pub async fn run_on_cpu(self, sink: &CallbackSink<'_, JobEvent>) -> Result<()> {
        match self {
            Self::Train(job) => job.train_models(&Cpu, &sink.map_events(JobEvent::Train)).await,
            Self::Resample(job) => job.run_refits(&CpuGram::F32, &sink.map_events(JobEvent::Resample)).await,
            Self::Nmf(job) => {
                job.fit_model(&sink.map_events(JobEvent::Nmf)).await;
                Ok(())
            }
            Self::FindNeighbors { points, neighbor_count } => {
                sink.send_event(JobEvent::Neighbors(find_approximate_neighbors(
                    points.view(),
                    points.view(),
                    neighbor_count,
                )));
                Ok(())
            }
            Self::Fold(job) => job.run_fold(sink, None).await,
        }
    }
}
