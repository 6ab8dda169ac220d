//! Runs the engine's jobs with a GPU. Training runs there entirely. dPCA's refits run on the calling thread, and send it
//! their Gram matrices.

use std::cell::Cell;

use futures::future::LocalBoxFuture;
use ndarray::{Array2, Array3, ArrayView2};
use unbraid_core::{
    Result,
    progress::{CallbackSink, JobUpdate, ProgressSink, YieldFn},
};
use unbraid_math::{gram::GramAxis, gram_backend::GramBackend};
use unbraid_nn::job::{DeviceEvent, DeviceJob};

use crate::job::{Job, JobEvent};

impl Job {
    /// Runs this job, and passes its parts for the GPU to `run_device_job`.
    pub async fn run_with_gpu(
        self,
        run_device_job: impl AsyncFn(DeviceJob, &CallbackSink<DeviceEvent>) -> Result<()>,
        sink: &CallbackSink<'_, JobEvent>,
    ) -> Result<()> {
        let yield_now = sink.get_yield_fn();
        match self {
            Self::Train(job) => {
                let forward_update = |update| match update {
                    JobUpdate::Progress(unit_count) => sink.report_progress(unit_count),
                    JobUpdate::Event(DeviceEvent::Train(event)) => sink.send_event(JobEvent::Train(event)),
                    JobUpdate::Event(DeviceEvent::Gram(_)) => {}
                };
                run_device_job(DeviceJob::Train(job), &CallbackSink::new(forward_update, yield_now)).await
            }
            Self::Resample(job) => {
                job.run_refits(&GpuGram { run_device_job, yield_now }, &sink.map_events(JobEvent::Resample)).await
            }
            job => job.run_on_cpu(sink).await,
        }
    }
}

struct GpuGram<F> {
    run_device_job: F,
    yield_now: YieldFn,
}

impl<F: AsyncFn(DeviceJob, &CallbackSink<DeviceEvent>) -> Result<()>> GramBackend for GpuGram<F> {
    fn compute_grams<'a>(
        &'a self,
        axis: GramAxis,
        matrices: &'a [ArrayView2<'_, f64>],
    ) -> LocalBoxFuture<'a, Result<Vec<Array2<f64>>>> {
        Box::pin(async move {
            let Some(first_matrix) = matrices.first() else { return Ok(vec![]) };
            let mut stack = Array3::zeros([matrices.len(), first_matrix.nrows(), first_matrix.ncols()]);
            for (mut copy, matrix) in stack.outer_iter_mut().zip(matrices) {
                copy.zip_mut_with(matrix, |copy, &value| *copy = value as f32);
            }
            let grams = Cell::new(Array3::default([0; 3]));
            let store_grams = |update| {
                if let JobUpdate::Event(DeviceEvent::Gram(result)) = update {
                    grams.set(result);
                }
            };
            let job = DeviceJob::Gram { axis, matrices: stack };
            (self.run_device_job)(job, &CallbackSink::new(store_grams, self.yield_now)).await?;
            Ok(grams.take().outer_iter().map(|gram| gram.mapv(f64::from)).collect())
        })
    }

    fn is_double_precision(&self) -> bool {
        false
    }
}
