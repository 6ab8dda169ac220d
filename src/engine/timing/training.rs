//! Times the training steps of a network.

use std::{cell::RefCell, sync::Arc, time::Duration};

use itertools::Itertools;
use ndarray::Axis;
use unbraid_api::device::{Device, MAX_BINDING_LENGTH};
use unbraid_core::{
    Result, bail,
    progress::JobUpdate,
    training::{Hyperparameters, Objective, Schedule, Split},
};
use unbraid_math::csr_matrix::CsrMatrixBuilder;
use unbraid_nn::vae::{Architecture, ProgramSettings, TrainEvent, TrainJob, VaeInputs};

use super::{cache::Timing, workload::Phase};
use crate::{
    host::Host,
    job::{Job, JobEvent},
};

/// A timing reads this many rows, or one batch if that is more, so that no worker receives a copy of the data set.
const SAMPLE_ROW_COUNT: usize = 1024;
/// More steps than any timing completes.
const STEP_COUNT: usize = 100_000;
/// These settings do not change the cost of a step, and unlike the user's they do not diverge.
const LEARNING_RATE: f32 = 1e-4;
const HYPERPARAMETERS: Hyperparameters = Hyperparameters { beta: 1.0, capacity: 0.0, gamma: 1.0, seed: 0 };
const CPU_DURATION: Duration = Duration::from_millis(50);
const GPU_DURATION: Duration = Duration::from_millis(100);

/// Returns the number of values in the largest tensor of one model of `job`.
pub fn compute_max_tensor_length(job: &TrainJob) -> usize {
    let (architecture, (row_count, _)) = (job.architecture, job.inputs.dim());
    let max_row_count = job.schedule.batch_size.max(architecture.hidden_width + 1);
    let posterior_length = row_count.saturating_mul(2 * architecture.latent_count);
    (architecture.max_layer_width() + 1).saturating_mul(max_row_count).max(posterior_length)
}

/// Returns a job without models that trains on all rows of `inputs`.
pub fn create_timing_job(
    objective: Objective,
    architecture: Architecture,
    batch_size: usize,
    inputs: VaeInputs,
) -> TrainJob {
    TrainJob {
        objective,
        architecture,
        schedule: Schedule { step_count: STEP_COUNT, batch_size, learning_rate: LEARNING_RATE, ramp_fraction: 1.0 },
        fit_rows: Arc::new((0..inputs.dim().0).map(|row| (row, Split::Train)).collect()),
        inputs: Arc::new(inputs),
        targets: None,
        program_settings: None,
        models: vec![],
        timing_duration: None,
    }
}

/// The models that train at the same time: in one job on WebGPU, and in one job each on the CPU.
#[derive(Clone, Copy)]
pub struct TrainingShape<'a> {
    /// The job of every model.
    pub template: &'a TrainJob,
    pub device: Device,
    pub model_count: usize,
}

impl<'a> TrainingShape<'a> {
    /// Returns the shape with as many of `total_model_count` models as `device` trains at the same time.
    pub fn new(host: &dyn Host, template: &'a TrainJob, device: Device, total_model_count: usize) -> Self {
        let max_model_count = match device {
            Device::Cpu => host.count_parallel_jobs(host.count_unshared_values(&Job::Train(template.clone()))),
            Device::Webgpu => MAX_BINDING_LENGTH / compute_max_tensor_length(template),
        };
        Self { template, device, model_count: total_model_count.min(max_model_count).max(1) }
    }

    /// Returns the phase that trains `total_model_count` models, `self.model_count` at a time.
    pub fn to_phase(self, host: &'a dyn Host, total_model_count: usize) -> Phase<'a> {
        let duration = if self.device == Device::Cpu { CPU_DURATION } else { GPU_DURATION };
        Phase {
            shape: self.format_shape(),
            round_count: total_model_count.div_ceil(self.model_count),
            step_count: self.template.schedule.step_count,
            measure_timing: Box::new(move || Box::pin(self.measure_timing(host, duration))),
        }
    }

    fn format_shape(self) -> String {
        let TrainJob { objective, architecture, schedule, inputs, targets, program_settings, .. } = self.template;
        // The logarithm keeps the key for another subset of the same rows.
        let row_length_log2 = (inputs.stored_value_count() / inputs.dim().0.max(1)).max(1).ilog2();
        let program_feature_count = program_settings.as_ref().map_or(0, |settings| settings.feature_axes.ncols());
        let [is_sparse, has_targets] = [matches!(**inputs, VaeInputs::Features { .. }), targets.is_some()];
        let sizes = [self.model_count, schedule.batch_size, row_length_log2 as usize, program_feature_count];
        format!("{objective:?} {architecture:?} {sizes:?} {is_sparse} {has_targets}")
    }

    /// Trains for about `duration`. The step of the result is one step of all `self.model_count` models.
    pub async fn measure_timing(self, host: &dyn Host, duration: Duration) -> Result<Timing> {
        let job = TrainJob { timing_duration: Some(duration), ..sample_job(self.template)? };
        let timing = self.run_timing_jobs(host, &job).await?;
        // A browser starts with unoptimized code, so a CPU timing is repeated unless its setup or step is long.
        if self.device == Device::Cpu && timing.setup_ms + timing.step_ms < 1e3 * duration.as_secs_f64() {
            let second_timing = self.run_timing_jobs(host, &job).await?;
            return Ok(if second_timing.step_ms < timing.step_ms { second_timing } else { timing });
        }
        Ok(timing)
    }

    /// Returns the mean timing of the jobs. They run in parallel, so it includes their contention for the cores.
    async fn run_timing_jobs(self, host: &dyn Host, job: &TrainJob) -> Result<Timing> {
        let models = (0..self.model_count).map(|model_index| (model_index, HYPERPARAMETERS)).collect_vec();
        let models_per_job = if self.device == Device::Cpu { 1 } else { self.model_count };
        let create_job = |models: &[_]| Job::Train(TrainJob { models: models.to_vec(), ..job.clone() });
        let timings = RefCell::new(Vec::new());
        let record_timing = |update| {
            if let JobUpdate::Event(JobEvent::Train(TrainEvent::Timing { setup_ms, step_ms })) = update {
                timings.borrow_mut().push(Timing { setup_ms, step_ms });
            }
        };
        host.run_jobs(models.chunks(models_per_job).map(create_job).collect(), self.device, &record_timing).await?;
        let timings = timings.into_inner();
        if timings.is_empty() {
            bail!("The timing job reported no duration.");
        }
        let compute_mean = |get_ms: fn(&Timing) -> f64| timings.iter().map(get_ms).sum::<f64>() / timings.len() as f64;
        Ok(Timing { setup_ms: compute_mean(|timing| timing.setup_ms), step_ms: compute_mean(|timing| timing.step_ms) })
    }
}

/// Returns a job whose step costs as much as one of `template`, on its leading fit rows, which are in random order.
fn sample_job(template: &TrainJob) -> Result<TrainJob> {
    let TrainJob { objective, architecture, schedule, inputs, targets, program_settings, fit_rows, .. } = template;
    let rows = fit_rows.iter().map(|&(row, _)| row).take(SAMPLE_ROW_COUNT.max(schedule.batch_size)).collect_vec();
    let sample_settings = |settings: &ProgramSettings| ProgramSettings {
        weighted_rows: (0..rows.len()).collect(),
        feature_axes: settings.feature_axes.clone(),
    };
    Ok(TrainJob {
        targets: targets.as_deref().map(|targets| copy_rows(targets, &rows)).transpose()?.map(Arc::new),
        program_settings: program_settings.as_deref().map(sample_settings).map(Arc::new),
        ..create_timing_job(*objective, *architecture, schedule.batch_size, copy_rows(inputs, &rows)?)
    })
}

fn copy_rows(inputs: &VaeInputs, rows: &[usize]) -> Result<VaeInputs> {
    Ok(match inputs {
        VaeInputs::Components(scores) => VaeInputs::Components(scores.select(Axis(0), rows)),
        // `CsrMatrix::select_rows` would share the storage of all rows.
        VaeInputs::Features { matrix, mean, scale } => {
            let mut builder = CsrMatrixBuilder::new(matrix.column_count(), 0);
            rows.iter().try_for_each(|&row| builder.add_row(matrix.iter_row(row)))?;
            VaeInputs::Features { matrix: builder.build(), mean: mean.clone(), scale: *scale }
        }
    })
}
