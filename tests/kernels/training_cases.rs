//! Whole training steps on a device: the draws of a batch, and a few steps of each network and objective.

use std::{cell::RefCell, sync::Arc};

use futures::{FutureExt, future};
use itertools::Itertools;
use ndarray::{Array2, Array3, Axis};
use unbraid_core::{
    progress::{CallbackSink, JobUpdate},
    training::{Hyperparameters, Objective, Schedule, Split},
};
use unbraid_math::rng::{Rng, RngStream};
use unbraid_nn::{
    device::Device,
    graph::{Graph, Values},
    vae::{Architecture, Batch, ProgramSettings, TrainEvent, TrainJob, VaeInputs, draw_batch},
};

use crate::cases::sample_features;

const ROW_COUNT: usize = 203;

fn create_job(objective: Objective, architecture: Architecture, batch_size: usize) -> TrainJob {
    let rng = &mut Rng::new(RngStream::Simulation, 2, 0);
    let Architecture { input_count, is_regularized, is_additive, .. } = architecture;
    let mut sample_matrix = |shape| Array2::from_shape_simple_fn(shape, || rng.sample_normal());
    let [scores, targets, feature_axes] =
        [[ROW_COUNT, input_count], [ROW_COUNT, input_count], [input_count, 70]].map(&mut sample_matrix);
    // Every feature occurs in the first batch. Under batch norm, the gradient of an absent one is only rounding error,
    // which differs between devices, and which Adam would scale up to a full step.
    let density = 8.5 / batch_size as f32;
    let inputs = if is_regularized {
        sample_features(rng, [ROW_COUNT, input_count], density)
    } else {
        VaeInputs::Components(scores)
    };
    let assign_split = |row| (row, if row % 5 == 0 { Split::Validation } else { Split::Train });
    TrainJob {
        objective,
        architecture,
        schedule: Schedule { step_count: 7, batch_size, learning_rate: 0.001, ramp_fraction: 0.5 },
        inputs: Arc::new(inputs),
        targets: is_additive.then(|| Arc::new(VaeInputs::Components(targets))),
        program_settings: is_additive
            .then(|| Arc::new(ProgramSettings { weighted_rows: vec![1, 1, 2, 3, 4, 6], feature_axes })),
        fit_rows: Arc::new((0..ROW_COUNT).map(assign_split).collect()),
        models: vec![
            (0, Hyperparameters { beta: 1.0, capacity: 2.0, gamma: 3.0, seed: 1 }),
            (1, Hyperparameters { beta: 4.0, capacity: 0.0, gamma: 0.5, seed: u32::MAX - 5 }),
        ],
        timing_duration: None,
    }
}

fn create_architecture(
    input_count: usize,
    latent_count: usize,
    [is_regularized, is_additive]: [bool; 2],
) -> Architecture {
    Architecture { input_count, hidden_width: 19, latent_count, is_regularized, is_additive }
}

/// Each job draws 32,768 normal samples in a step, about 8 of which are from the ziggurat's tail.
pub fn list_draw_jobs() -> [TrainJob; 3] {
    [[false, false], [true, false], [false, true]]
        .map(|flags| create_job(Objective::Capacity, create_architecture(3, 64, flags), 256))
}

/// Returns the rows, the noise, each coefficient and the masks of every step of `job`.
pub async fn draw_batches(job: &TrainJob, device: &dyn Device) -> Vec<Array3<f32>> {
    let mut graph = Graph::new(job.models.len());
    let Batch { row_indices, noise, coefficients, masks } = draw_batch(&mut graph, job);
    let (program, matrices) = (graph.finish_program(), [vec![coefficients, row_indices, noise], masks].concat());
    let (mut executor, mut arrays) = (device.load_graph(graph).unwrap(), Vec::new());
    for _ in 0..job.schedule.step_count {
        executor.run_program(program, 1).unwrap();
        let mut values = executor.download_matrices(&matrices).await.unwrap().into_iter();
        arrays.extend(values.next().unwrap().axis_chunks_iter(Axis(2), 1).map(|coefficient| coefficient.to_owned()));
        arrays.extend(values.map(Values::into_owned));
    }
    arrays
}

/// The last job is wide enough for split products, and for several blocks in the final encoding.
pub fn list_training_jobs() -> [TrainJob; 5] {
    [
        create_job(Objective::Capacity, create_architecture(50, 5, [false, false]), 37),
        create_job(Objective::Dhsic, create_architecture(50, 5, [false, false]), 37),
        create_job(Objective::TotalCorrelation, create_architecture(50, 3, [true, false]), 37),
        create_job(Objective::Capacity, create_architecture(50, 8, [false, true]), 17),
        create_job(Objective::Capacity, create_architecture(3_001, 5, [true, false]), 8),
    ]
}

/// Returns the curves, the latents and the validation error of each model of `job`.
pub async fn train_models(job: &TrainJob, device: &dyn Device) -> Vec<Array3<f32>> {
    let arrays = RefCell::new(Vec::new());
    let record_output = |update| {
        if let JobUpdate::Event(TrainEvent::Finished { output, .. }) = update {
            let checkpoints = output.summary.checkpoints.iter();
            let curves = checkpoints
                .flat_map(|point| [point.step as f32, point.loss, point.train_error, point.validation_error]);
            let errors = curves.chain(output.summary.validation_error.map(|error| error as f32)).collect_vec();
            let errors = Array3::from_shape_vec([errors.len(), 1, 1], errors).unwrap();
            arrays.borrow_mut().extend([errors, output.latent.insert_axis(Axis(0))]);
        }
    };
    job.train_models(device, &CallbackSink::new(record_output, || future::ready(()).boxed_local())).await.unwrap();
    arrays.take()
}
