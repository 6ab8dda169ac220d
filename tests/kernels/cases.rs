//! The test cases of every fused kernel, on shapes that are not multiples of a tile or workgroup size.

use std::sync::Arc;

use itertools::{Itertools, iproduct};
use ndarray::{Array1, Array2, Array3, s};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    gram::GramAxis,
    rng::{Rng, RngStream},
};
use unbraid_nn::{
    kernels::{Coefficients, LEAKY_RELU_SLOPE},
    vae::VaeInputs,
};

/// Each shape is [model_count, row_count, latent_count].
const LATENT_SHAPES: [[usize; 3]; 7] =
    [[1, 2, 2], [3, 2, 5], [3, 37, 1], [3, 37, 3], [1, 128, 5], [1, 131, 7], [3, 19, 64]];
pub const MOMENTUM: f32 = 0.3;
/// The Adam case applies this many updates, each with the step size of `ADAM_STEP` and `ADAM_LEARNING_RATE`.
pub const ADAM_UPDATE_COUNT: usize = 3;
pub const ADAM_STEP: usize = 40;
pub const ADAM_LEARNING_RATE: f32 = 0.5;

/// The comments list the inputs.
#[derive(Clone)]
pub enum Operation {
    /// Weights, x
    Dense { has_activation: bool },
    /// Weights, row indices
    GatheredDense(Arc<VaeInputs>),
    /// Posterior, noise
    Sampling,
    /// Reconstruction, posterior, x, coefficients
    CapacityLoss,
    /// Weights, z
    LatentUnits,
    /// h, loadings, coefficients
    Sparsity,
    /// x, running statistics
    BatchStatistics,
    /// x, affine parameters, running statistics, mask
    BatchNormInTraining,
    /// x, affine parameters, running statistics
    BatchNormInInference,
    /// Weights, gradient
    Adam,
    /// x
    Gram(GramAxis),
    /// z, coefficients
    Dhsic,
    /// z, posterior, coefficients
    TotalCorrelation,
}

impl Operation {
    /// Whether the operation is a loss term, which adds the gradient of its own sum.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::CapacityLoss | Self::Sparsity | Self::Dhsic | Self::TotalCorrelation)
    }
}

pub struct Case {
    pub name: String,
    pub operation: Operation,
    pub inputs: Vec<Array3<f32>>,
    /// The number of leading inputs whose gradients are compared.
    pub tracked_count: usize,
    /// The lower bound on the denominator of a relative error, for results whose expected value is zero.
    pub min_error_scale: f32,
}

impl Case {
    fn new(name: &str, operation: Operation, inputs: impl Into<Vec<Array3<f32>>>, tracked_count: usize) -> Self {
        let inputs = inputs.into();
        let name = format!("{name} on {:?}", inputs.iter().take(2).map(Array3::shape).collect_vec());
        Self { name, operation, inputs, tracked_count, min_error_scale: 0.0 }
    }
}

/// Returns the gradient that a case gives to the first output of an operation that is not a loss.
pub fn sample_output_gradient(shape: [usize; 3]) -> Array3<f32> {
    let mut rng = Rng::new(RngStream::Simulation, 1, 0);
    Array3::from_shape_simple_fn(shape, || 0.5 + rng.sample_uniform())
}

pub fn list_cases() -> Vec<Case> {
    let (mut cases, rng) = (Vec::new(), &mut Rng::new(RngStream::Simulation, 0, 0));
    add_dense_layers(&mut cases, rng);
    add_sampling_and_loss(&mut cases, rng);
    add_batch_norm(&mut cases, rng);
    add_adam(&mut cases, rng);
    add_gram_matrices(&mut cases, rng);
    add_penalties(&mut cases, rng);
    add_additive_decoder(&mut cases, rng);
    add_gathered_layers(&mut cases, rng);
    cases
}

fn sample_array(rng: &mut Rng, shape: [usize; 3]) -> Array3<f32> {
    Array3::from_shape_simple_fn(shape, || rng.sample_normal())
}

/// Returns a different β, C and γ for each model. C is near the mean KL of a posterior with standard normal
/// parameters, so that `KL − C` takes both signs.
fn sample_coefficients(rng: &mut Rng, model_count: usize, latent_count: usize) -> Array3<f32> {
    let capacity = 0.8 * latent_count as f32;
    let means =
        Coefficients { beta: 4.0, capacity, gamma: 1.0, negative_slope: LEAKY_RELU_SLOPE, ..Default::default() };
    let means = means.to_array();
    Array3::from_shape_fn([model_count, 1, means.len()], |(_, _, index)| {
        means[index] * (0.9 + 0.2 * rng.sample_uniform())
    })
}

/// Returns sparse inputs with a fraction `density` of non-zero values.
pub fn sample_features(rng: &mut Rng, shape: [usize; 2], density: f32) -> VaeInputs {
    let values =
        Array2::from_shape_simple_fn(shape, || f32::from(rng.sample_uniform() < density) * rng.sample_normal());
    let mean = Array1::from_shape_simple_fn(shape[1], || 0.2 * rng.sample_uniform());
    VaeInputs::Features { matrix: CsrMatrix::from_dense(values.view()).unwrap(), mean, scale: 0.7 }
}

fn add_dense_layers(cases: &mut Vec<Case>, rng: &mut Rng) {
    let shapes = [
        [1, 2, 1, 1],
        [3, 2, 5, 7],
        [3, 37, 33, 67],
        [1, 128, 50, 64],
        [1, 5, 3001, 9],
        [1, 3, 6, 2503],
        [3, 2051, 3, 5],
        [2, 7, 128, 1030],
    ];
    // A `tracked_count` of 1 represents the first layer, whose input is data and has no gradient.
    let variants = [(false, 0, 2), (false, 1, 1), (true, 0, 1), (true, 1, 2)];
    for ([model_count, row_count, input_count, output_count], (has_activation, bias_row_count, tracked_count)) in
        iproduct!(shapes, variants)
    {
        let weight_shape = [model_count, input_count + bias_row_count, output_count];
        let weights = sample_array(rng, weight_shape) / (input_count as f32).sqrt();
        let inputs = [weights, sample_array(rng, [model_count, row_count, input_count])];
        let name = format!("dense (has_activation {has_activation}, tracked_count {tracked_count})");
        cases.push(Case::new(&name, Operation::Dense { has_activation }, inputs, tracked_count));
    }
}

/// The CPU has one kernel for the lower densities and another for the higher.
fn add_gathered_layers(cases: &mut Vec<Case>, rng: &mut Rng) {
    const SOURCE_ROW_COUNT: usize = 23;
    for (density, bias_row_count, [model_count, row_count, input_count, output_count]) in [
        (0.0, 1, [1, 2, 3, 5]),
        (0.1, 0, [3, 37, 67, 5]),
        (0.1, 1, [2, 5, 4099, 19]),
        (0.1, 1, [1, 5, 128, 1030]),
        (0.9, 1, [3, 37, 67, 5]),
    ] {
        let source = Arc::new(sample_features(rng, [SOURCE_ROW_COUNT, input_count], density));
        let weights = sample_array(rng, [model_count, input_count + bias_row_count, output_count]);
        let rows =
            Array3::from_shape_simple_fn([model_count, row_count, 1], || rng.sample_index(SOURCE_ROW_COUNT) as f32);
        cases.push(Case::new(
            &format!("rows of density {density}"),
            Operation::GatheredDense(source),
            [weights, rows],
            1,
        ));
    }
}

fn add_sampling_and_loss(cases: &mut Vec<Case>, rng: &mut Rng) {
    // The last shape has more workgroups than one dispatch may have.
    let shapes = LATENT_SHAPES.into_iter().chain([[3, 22_001, 1]]);
    for (shape, feature_count) in shapes.zip_eq([1, 3001, 7, 67, 50, 130, 3, 2]) {
        let [model_count, row_count, latent_count] = shape;
        let posterior = sample_array(rng, [model_count, row_count, 2 * latent_count]);
        cases.push(Case::new("sampling", Operation::Sampling, [posterior.clone(), sample_array(rng, shape)], 1));
        let [x_hat, x] = [(); 2].map(|()| sample_array(rng, [model_count, row_count, feature_count]));
        let inputs = [x_hat, posterior, x, sample_coefficients(rng, model_count, latent_count)];
        cases.push(Case::new("capacity loss", Operation::CapacityLoss, inputs, 2));
    }
}

fn add_additive_decoder(cases: &mut Vec<Case>, rng: &mut Rng) {
    for (shape @ [model_count, row_count, latent_count], units_per_latent) in iproduct!(LATENT_SHAPES, [1, 2]) {
        let unit_count = units_per_latent * latent_count;
        let inputs = [sample_array(rng, [model_count, 2, unit_count]), sample_array(rng, shape)];
        cases.push(Case::new("latent units", Operation::LatentUnits, inputs, 2));
        let h = sample_array(rng, [model_count, row_count, unit_count]);
        let loadings = sample_array(rng, [model_count, unit_count + 1, 3 + row_count]);
        let inputs = [h, loadings, sample_coefficients(rng, model_count, latent_count)];
        cases.push(Case::new("sparsity penalty", Operation::Sparsity, inputs, 2));
    }
}

fn add_batch_norm(cases: &mut Vec<Case>, rng: &mut Rng) {
    for shape @ [model_count, _, unit_count] in [[1, 3, 1], [3, 2, 67], [3, 37, 5], [1, 32, 800], [1, 2051, 3]] {
        // The variance is small enough for epsilon to matter. Without epsilon, a batch of two rows has zero gradient.
        let x = sample_array(rng, shape) * 0.1 + 0.05;
        let affine = sample_array(rng, [model_count, 2, unit_count]);
        let statistics = sample_array(rng, [model_count, 2, unit_count]).abs();
        let mask = sample_array(rng, shape).mapv(|value| if value < -0.84 { 0.0 } else { 1.25 });
        cases.push(Case::new("batch statistics", Operation::BatchStatistics, [x.clone(), statistics.clone()], 0));
        let inputs = [x.clone(), affine.clone(), statistics.clone(), mask];
        cases.push(Case::new("batch norm in training", Operation::BatchNormInTraining, inputs, 2));
        cases.push(Case::new("batch norm in inference", Operation::BatchNormInInference, [x, affine, statistics], 0));
    }
}

fn add_adam(cases: &mut Vec<Case>, rng: &mut Rng) {
    for shape in [[1, 1, 1], [3, 2, 5], [3, 51, 67], [1, 3001, 9]] {
        let [weights, mut gradient] = [(); 2].map(|()| sample_array(rng, shape));
        // A weight whose gradient has always been zero must not change.
        gradient.slice_mut(s![.., 1..;2, 0]).fill(0.0);
        cases.push(Case::new("Adam", Operation::Adam, [weights, gradient], 0));
    }
}

fn add_gram_matrices(cases: &mut Vec<Case>, rng: &mut Rng) {
    for [model_count, vector_count, depth] in [[1, 1, 1], [3, 2, 5], [3, 67, 37], [1, 131, 2], [1, 9, 3001]] {
        for (axis, shape) in [
            (GramAxis::Rows, [model_count, vector_count, depth]),
            (GramAxis::Columns, [model_count, depth, vector_count]),
        ] {
            cases.push(Case::new(
                &format!("Gram matrix of {axis:?}"),
                Operation::Gram(axis),
                [sample_array(rng, shape)],
                0,
            ));
        }
    }
}

fn add_penalties(cases: &mut Vec<Case>, rng: &mut Rng) {
    for shape @ [model_count, row_count, latent_count] in LATENT_SHAPES {
        // A single latent has no dependence, so both penalties are zero and the error must be absolute.
        let min_error_scale = f32::from(latent_count == 1);
        // The latents are correlated, and scaled so that a product of 64 Gaussian kernels is not negligible.
        let z = (sample_array(rng, shape) + sample_array(rng, [model_count, row_count, 1]))
            * (3.0 / latent_count as f32).sqrt();
        let coefficients = sample_coefficients(rng, model_count, latent_count);
        cases.push(Case {
            min_error_scale,
            ..Case::new("dHSIC", Operation::Dhsic, [z.clone(), coefficients.clone()], 1)
        });
        let mut posterior = sample_array(rng, [model_count, row_count, 2 * latent_count]) * 0.4;
        posterior.slice_mut(s![.., .., ..latent_count]).scaled_add(1.0, &z);
        let inputs = [z, posterior, coefficients];
        cases.push(Case { min_error_scale, ..Case::new("total correlation", Operation::TotalCorrelation, inputs, 2) });
    }
}
