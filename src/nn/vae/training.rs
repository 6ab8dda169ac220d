//! The training loop.

use std::{mem, time::Duration};

use futures::{FutureExt, StreamExt, TryFutureExt, stream::FuturesOrdered};
use itertools::{Itertools, izip};
use unbraid_core::{Result, progress::ProgressSink, training::Checkpoint};
use web_time::Instant;

use super::{
    checkpoints::CheckpointRecorder,
    job::{TrainEvent, TrainJob},
    network::Network,
    objective::TrainingStep,
    outputs::OutputRecorder,
    pacing::{MAX_QUEUE_DURATION, Pacing},
    schedule::compute_checkpoint_interval,
    timing::measure_step_ms,
};
use crate::{
    device::{Device, Executor},
    graph::{Graph, Program},
};

/// The number of checkpoints in one download from a remote device.
const REMOTE_CHECKPOINT_SLOT_COUNT: usize = 2;

/// Steps that were started together.
struct Chunk {
    end_step: usize,
    /// The number of steps that were queued after its start, its own included.
    queued_step_count: usize,
    start_time: Instant,
    /// The time that the host spent on its checkpoint.
    checkpoint_duration: Duration,
    /// The steps of the checkpoints that are downloaded at its end.
    checkpoint_steps: Vec<usize>,
}

impl TrainJob {
    /// Trains every model on `device`, and sends the checkpoints and the outputs to `sink`. One unit of progress is
    /// one step of one model.
    pub async fn train_models(&self, device: &dyn Device, sink: &dyn ProgressSink<TrainEvent>) -> Result<()> {
        let (start_time, mut graph) = (Instant::now(), Graph::new(self.models.len()));
        let seeds = self.models.iter().map(|(_, hyperparameters)| hyperparameters.seed).collect_vec();
        let network = Network::new(&mut graph, self.architecture, self.architecture.initialize_tensors(&seeds));
        let step = TrainingStep::record(&mut graph, self, &network);
        if let Some(duration) = self.timing_duration {
            let mut executor = device.load_graph(graph)?;
            executor.wait_for_programs().await?;
            let setup_ms = 1e3 * start_time.elapsed().as_secs_f64();
            let step_ms = measure_step_ms(&mut *executor, step.program, device.is_remote(), duration, sink).await?;
            sink.send_event(TrainEvent::Timing { setup_ms, step_ms });
            return Ok(());
        }
        let slot_count = if device.is_remote() { REMOTE_CHECKPOINT_SLOT_COUNT } else { 1 };
        let checkpoints = CheckpointRecorder::record(&mut graph, self, &network, &step, slot_count);
        let outputs = OutputRecorder::record(&mut graph, self, &network, step.coefficients);
        let mut executor = device.load_graph(graph)?;
        executor.wait_for_programs().await?;
        let (histories, duration) = self.run_steps(&mut *executor, step.program, &checkpoints, sink).await?;
        let step_ms = 1e3 * duration.as_secs_f64() / self.schedule.step_count as f64;
        outputs.send_outputs(self, executor, histories, step_ms, sink).await
    }

    /// Runs all steps, and starts the next ones while earlier results are in transit. Returns the checkpoints of each
    /// model and the time spent on steps, which on a remote device includes the checkpoints.
    async fn run_steps(
        &self,
        executor: &mut dyn Executor,
        step_program: Program,
        recorder: &CheckpointRecorder,
        sink: &dyn ProgressSink<TrainEvent>,
    ) -> Result<(Vec<Vec<Checkpoint>>, Duration)> {
        let (step_count, checkpoint_interval) = (self.schedule.step_count, compute_checkpoint_interval(self.schedule));
        let (mut pacing, mut chunks) = (Pacing::default(), FuturesOrdered::new());
        let (mut started_step, mut completed_step, mut stored_steps) = (0, 0, Vec::new());
        let (mut histories, mut step_duration) = (vec![Vec::new(); self.models.len()], Duration::ZERO);
        while completed_step < step_count {
            let start_time = Instant::now();
            let mut checkpoint_duration = Duration::ZERO;
            let result = if started_step < step_count
                && pacing.can_queue_chunk(chunks.len(), started_step - completed_step)
            {
                let checkpoint_step = (started_step + 1).next_multiple_of(checkpoint_interval).min(step_count);
                let end_step = checkpoint_step.min(started_step + pacing.max_chunk_step_count());
                executor.run_program(step_program, end_step - mem::replace(&mut started_step, end_step))?;
                if end_step == checkpoint_step {
                    let checkpoint_time = Instant::now();
                    recorder.store_checkpoint(executor)?;
                    stored_steps.push(end_step);
                    checkpoint_duration = checkpoint_time.elapsed();
                }
                let (checkpoint_steps, completion) =
                    if stored_steps.len() == recorder.slot_count() || end_step == step_count {
                        let download = executor.download_matrices(recorder.get_matrices(stored_steps.len()));
                        (mem::take(&mut stored_steps), download)
                    } else {
                        (vec![], executor.wait_for_programs().map_ok(|()| vec![]).boxed_local())
                    };
                let queued_step_count = end_step - completed_step;
                let chunk = Chunk { end_step, queued_step_count, start_time, checkpoint_duration, checkpoint_steps };
                chunks.push_back(completion.map_ok(|values| (chunk, values)));
                chunks.next().now_or_never().flatten()
            } else {
                chunks.next().await
            };
            step_duration += start_time.elapsed().saturating_sub(checkpoint_duration);
            let Some((chunk, values)) = result.transpose()? else { continue };

            let report_time = Instant::now();
            pacing.record_chunk(
                (report_time - chunk.start_time).saturating_sub(chunk.checkpoint_duration),
                chunk.queued_step_count,
            );
            for (step, values) in izip!(chunk.checkpoint_steps, values.as_chunks().0) {
                let checkpoints = recorder.summarize_checkpoint(self, step, values)?;
                for (&(model_index, _), history, (checkpoint, latent)) in
                    izip!(&self.models, &mut histories, checkpoints)
                {
                    history.push(checkpoint.clone());
                    sink.send_event(TrainEvent::Checkpoint { model_index, checkpoint, latent });
                }
            }
            sink.report_progress(
                (chunk.end_step - mem::replace(&mut completed_step, chunk.end_step)) * self.models.len(),
            );
            sink.yield_now().await;
            // A remote device works through its queue in the meantime, and then idles if the run is paused.
            if !chunks.is_empty() {
                step_duration += report_time.elapsed().min(MAX_QUEUE_DURATION);
            }
        }
        Ok((histories, step_duration))
    }
}
