//! Selects the device for a sweep, and trains it there.

use std::cell::RefCell;

use itertools::Itertools;
use unbraid_api::{config::VaeConfig, device::Device, protocol::RunEvent};
use unbraid_core::Result;
use unbraid_nn::vae::{TrainEvent, TrainJob, TrainOutput};

use super::restarts::{compare_restarts, list_restarts};
use crate::{
    context::RunContext,
    job::{Job, JobEvent},
    methods::estimator::FitInput,
    timing::{TrainingShape, compute_max_tensor_length},
};

/// Trains each restart of each model of the sweep, and returns the output of each first restart, in order. `template`
/// is the job of every model, and has none.
pub async fn train_sweep(
    context: &mut RunContext<'_>,
    input: FitInput<'_>,
    config: &VaeConfig,
    template: TrainJob,
) -> Result<Vec<TrainOutput>> {
    let (host, sweep) = (context.host, &input.config.sweep);
    let models = list_restarts(sweep, config.restart_count).enumerate().collect_vec();
    let folds = context.fold_workload;
    let get_shape = |device| TrainingShape::new(host, &template, device, models.len());
    let list_phases = |device| {
        // A fold trains one model.
        let fold_shape = TrainingShape { template: &template, device, model_count: folds.count_parallel_folds(device) };
        vec![get_shape(device).to_phase(host, models.len()), fold_shape.to_phase(host, folds.fold_count)]
    };
    context.select_device(input.config.device, compute_max_tensor_length(&template), &list_phases).await;
    context.start_stage("Training").await;

    let create_job = |models: &[_]| Job::Train(TrainJob { models: models.to_vec(), ..template.clone() });
    let create_jobs = |device| {
        let models_per_job = match device {
            Device::Cpu => 1,
            Device::Webgpu => get_shape(device).model_count,
        };
        models.chunks(models_per_job).map(create_job).collect()
    };
    let outputs = RefCell::new(vec![None; models.len()]);
    let on_event = |event| match event {
        JobEvent::Train(TrainEvent::Checkpoint { model_index, checkpoint, latent }) if model_index < sweep.len() => {
            host.send_event(RunEvent::Checkpoint { model_index, checkpoint, latent });
        }
        JobEvent::Train(TrainEvent::Finished { model_index, output }) => {
            outputs.borrow_mut()[model_index] = Some(output)
        }
        _ => {}
    };
    context.run_jobs(models.len() * config.schedule.step_count, create_jobs, on_event).await?;
    Ok(compare_restarts(outputs.into_inner().into_iter().flatten().collect(), sweep.len(), &input.stage.data.fit_rows))
}
