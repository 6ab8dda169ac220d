//! Collects the checkpoints of one model at a time into throttled snapshots.

use std::{sync::Arc, time::Duration};

use ndarray::Array2;
use unbraid_api::views::PlotSample;
use unbraid_core::training::Checkpoint;
use web_time::Instant;

use crate::state::TrainingSnapshot;

const MIN_SNAPSHOT_INTERVAL: Duration = Duration::from_millis(120);

/// In a sweep, it monitors one model until its last step, and then the next model that reports a checkpoint.
pub struct TrainingMonitor {
    snapshot: Option<TrainingSnapshot>,
    last_snapshot_time: Instant,
}

impl TrainingMonitor {
    pub fn new() -> Self {
        Self { snapshot: None, last_snapshot_time: Instant::now() }
    }

    /// Records a checkpoint of the model `model_index`, and returns a snapshot if the page should redraw.
    pub fn record_checkpoint(
        &mut self,
        model_index: usize,
        checkpoint: Checkpoint,
        latent: Array2<f32>,
        plot_sample: Arc<PlotSample>,
        step_count: Option<usize>,
    ) -> Option<Arc<TrainingSnapshot>> {
        self.snapshot.take_if(|snapshot| {
            snapshot.checkpoints.last().is_some_and(|last_checkpoint| {
                let is_training_finished = step_count.is_some_and(|step_count| last_checkpoint.step >= step_count);
                let is_training_restarted =
                    snapshot.model_index == model_index && last_checkpoint.step >= checkpoint.step;
                is_training_finished || is_training_restarted
            })
        });
        let snapshot = self.snapshot.get_or_insert_with(|| TrainingSnapshot {
            plot_sample,
            model_index,
            step_count,
            checkpoints: vec![],
            latent: Array2::default((0, 0)),
        });
        if snapshot.model_index != model_index {
            return None;
        }
        snapshot.latent = latent;
        snapshot.checkpoints.push(checkpoint);
        (self.last_snapshot_time.elapsed() > MIN_SNAPSHOT_INTERVAL).then(|| {
            self.last_snapshot_time = Instant::now();
            Arc::new(snapshot.clone())
        })
    }
}
