//! Every sampled or scheduled value of a training step, which the device computes from its own step counter.

use itertools::Itertools;
use ndarray::{ArrayView2, aview2};
use unbraid_core::training::{Schedule, Split};
use unbraid_math::rng::{Rng, RngStream, list_ziggurat_edges};

use super::{
    architecture::Architecture,
    job::TrainJob,
    schedule::{compute_learning_rate, compute_penalty_scale, compute_ramp, count_linear_steps, get_decay_fraction},
};
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, Values, unpack_operands},
    kernels::{BETA_1, BETA_2, Coefficients, LEAKY_RELU_SLOPE, compute_adam_step_size},
    shader::{ACCESS_COST, Shader},
};

pub const DROPOUT_RATE: f32 = 0.2;
/// The approximate number of batches that the running statistics of batch norm average over.
const STATISTICS_WINDOW: usize = 50;

// The columns of a model's `state`. Two more follow, for the GPU's bias corrections.
const STEP: usize = 0;
const SEED_LOW: usize = 1;
const SEED_HIGH: usize = 2;
/// The number of draws that the step's rows and noise have used.
const DRAW_COUNT: usize = 3;
const BETA: usize = 4;
const CAPACITY: usize = 5;
const GAMMA: usize = 6;
const STATE_LENGTH: usize = 9;
const STATE_SOURCE: &str = include_str!("wgsl/batch_state.wgsl");

pub struct Batch {
    /// A column with the indices of the rows in the data set.
    pub row_indices: Matrix,
    /// Standard normal noise, for sampling from the posterior.
    pub noise: Matrix,
    pub coefficients: Matrix,
    /// A dropout mask for each layer with batch norm.
    pub masks: Vec<Matrix>,
}

/// Advances the step, and samples training rows with replacement, then the noise, then the dropout masks. Each model
/// has its own random stream for the step, and results depend on the order of the draws from it.
pub fn draw_batch(graph: &mut Graph, job: &TrainJob) -> Batch {
    let TrainJob { architecture, schedule, .. } = *job;
    let initial_state = Values::from_shape_fn([job.models.len(), 1, STATE_LENGTH], |(model_index, _, column)| {
        let (_, hyperparameters) = job.models[model_index];
        match column {
            SEED_LOW => (hyperparameters.seed & 0xffff) as f32,
            SEED_HIGH => (hyperparameters.seed >> 16) as f32,
            BETA => hyperparameters.beta as f32,
            CAPACITY => hyperparameters.capacity as f32,
            GAMMA => hyperparameters.gamma as f32,
            _ => 0.0,
        }
    });
    let state = graph.add_values(initial_state);
    let [row_indices, noise, coefficients] =
        [[schedule.batch_size, 1], [schedule.batch_size, architecture.latent_count], Coefficients::SHAPE]
            .map(|shape| graph.add_matrix(shape));
    let train_rows = job.select_rows(Split::Train);
    let sampled_rows = job.program_settings.as_ref().map_or(&train_rows, |settings| &settings.weighted_rows);
    let kernel =
        StartStep { architecture, schedule, sampled_rows: sampled_rows.iter().map(|&row| row as u32).collect() };
    graph.add_operation(kernel, &[], &[state, row_indices, noise, coefficients]);
    let mask_shape = [schedule.batch_size, architecture.hidden_width];
    let masks = (0..architecture.batch_norm_layer_count())
        .map(|layer_index| graph.apply_kernel(DropoutMask { layer_index }, &[state], mask_shape))
        .collect();
    Batch { row_indices, noise, coefficients, masks }
}

fn create_step_rng(state: ArrayView2<f32>) -> Rng {
    let seed = state[[0, SEED_LOW]] as u32 | (state[[0, SEED_HIGH]] as u32) << 16;
    Rng::new(RngStream::Batch, seed, state[[0, STEP]] as usize)
}

struct StartStep {
    architecture: Architecture,
    schedule: Schedule,
    sampled_rows: Vec<u32>,
}

impl Kernel for StartStep {
    fn run_on_cpu(&self, _: InputViews, outputs: OutputViews) {
        let [mut state, mut row_indices, mut noise, mut coefficients] = unpack_operands(outputs);
        let Self { architecture, schedule, .. } = *self;
        state[[0, STEP]] += 1.0;
        let (step, mut rng) = (state[[0, STEP]] as usize, create_step_rng(state.view()));
        row_indices.iter_mut().for_each(|row| *row = rng.sample_item(&self.sampled_rows) as f32);
        noise.iter_mut().for_each(|value| *value = rng.sample_normal());
        state[[0, DRAW_COUNT]] = rng.draw_count() as f32;
        let penalty_scale = compute_penalty_scale(architecture, schedule, step);
        let values = Coefficients {
            beta: state[[0, BETA]] * penalty_scale,
            capacity: state[[0, CAPACITY]] * compute_ramp(schedule, step),
            gamma: state[[0, GAMMA]] * penalty_scale,
            step_size: compute_adam_step_size(step, compute_learning_rate(architecture, schedule, step)),
            negative_slope: if step <= count_linear_steps(architecture, schedule) { 1.0 } else { LEAKY_RELU_SLOPE },
            statistics_momentum: 1.0 / step.min(STATISTICS_WINDOW) as f32,
        };
        coefficients.assign(&aview2(&[values.to_array()]));
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let (Self { architecture, schedule, .. }, [batch_size, latent_count]) = (self, shapes[2]);
        // These are data, not literals, so that another schedule or data set needs no new pipeline.
        let step_count = schedule.step_count as f32;
        let schedule_values = vec![
            step_count,
            schedule.ramp_fraction * step_count,
            count_linear_steps(*architecture, *schedule) as f32,
            get_decay_fraction(*architecture) * step_count,
            schedule.learning_rate,
        ];
        let counted_rows = [self.sampled_rows.len() as u32].iter().chain(&self.sampled_rows).copied().collect_vec();
        let sources =
            [Coefficients::SOURCE, STATE_SOURCE, include_str!("wgsl/normal.wgsl"), include_str!("wgsl/batch.wgsl")];
        Shader::new(&["state", "row_indices", "noise", "coefficients"])
            .with_sizes(&[
                ("rng_stream", RngStream::Batch as usize),
                ("batch_size", batch_size),
                ("noise_length", batch_size * latent_count),
            ])
            .with_scalars(&[
                ("beta_1", BETA_1),
                ("beta_2", BETA_2),
                ("negative_slope", LEAKY_RELU_SLOPE),
                ("statistics_window", STATISTICS_WINDOW as f32),
            ])
            .with_flag("has_penalty_ramp", architecture.is_additive)
            .with_floats(self, "schedule", schedule_values)
            .with_floats(self, "layer_edges", list_ziggurat_edges())
            .with_integers(self, "counted_rows", counted_rows)
            .with_pass(&sources, 1, 30 * batch_size * latent_count * ACCESS_COST)
    }
}

struct DropoutMask {
    layer_index: usize,
}

impl Kernel for DropoutMask {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([state], [mut mask]) = (unpack_operands(inputs), unpack_operands(outputs));
        let mut rng = create_step_rng(state);
        rng.skip_draws(state[[0, DRAW_COUNT]] as usize + self.layer_index * mask.len());
        let kept_value = 1.0 / (1.0 - DROPOUT_RATE);
        mask.iter_mut().for_each(|value| *value = f32::from(rng.sample_uniform() >= DROPOUT_RATE) * kept_value);
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        Shader::new(&["state", "mask"])
            .with_sizes(&[("rng_stream", RngStream::Batch as usize), ("layer_index", self.layer_index)])
            .with_scalars(&[("dropout_rate", DROPOUT_RATE)])
            .with_elementwise_pass(&[STATE_SOURCE, include_str!("wgsl/dropout_mask.wgsl")], shapes[1], false)
    }
}
