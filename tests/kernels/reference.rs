//! The reference implementation of each fused kernel, in burn's standard operations. burn derives the gradients.

use std::{
    f32::consts::TAU,
    ops::{Add, Mul},
};

use burn::tensor::{Device, TensorData, activation::leaky_relu};
use itertools::Itertools;
use ndarray::Array3;
use unbraid_math::gram::GramAxis;
use unbraid_nn::{
    kernels::{BATCH_NORM_EPSILON, LATENT_UNIT_LEAK, LEAKY_RELU_SLOPE, SPARSITY_EPSILON},
    vae::VaeInputs,
};

use crate::cases::{
    ADAM_LEARNING_RATE, ADAM_STEP, ADAM_UPDATE_COUNT, Case, MOMENTUM, Operation, sample_output_gradient,
};

/// A tensor of shape [model_count, row_count, column_count].
type Tensor = burn::Tensor<3>;

fn to_tensor(array: &Array3<f32>) -> Tensor {
    Tensor::from_data(TensorData::new(array.iter().copied().collect(), array.shape().to_vec()), &Device::flex())
}

fn to_array(tensor: Tensor) -> Array3<f32> {
    Array3::from_shape_vec(tensor.dims(), tensor.without_autodiff().into_data().try_into_vec().unwrap()).unwrap()
}

/// Returns the outputs of the operation, then the gradients of its tracked inputs.
pub fn run_case(case: &Case) -> Vec<Array3<f32>> {
    let track_input =
        |(index, input)| if index < case.tracked_count { Tensor::autodiff(input).require_grad() } else { input };
    let inputs = case.inputs.iter().map(to_tensor).enumerate().map(track_input).collect_vec();
    let mut tensors = apply_operation(&case.operation, &inputs);
    if case.tracked_count > 0 {
        let output = tensors[0].clone();
        let loss =
            if case.operation.is_loss() { output } else { to_tensor(&sample_output_gradient(output.dims())) * output };
        let gradients = loss.backward();
        tensors.extend(inputs[..case.tracked_count].iter().map(|input| input.grad(&gradients).unwrap()));
    }
    tensors.into_iter().map(to_array).collect()
}

fn apply_operation(operation: &Operation, inputs: &[Tensor]) -> Vec<Tensor> {
    let input = |index: usize| inputs[index].clone();
    match operation {
        Operation::Dense { has_activation } => vec![apply_dense_layer(*has_activation, input(0), input(1))],
        Operation::GatheredDense(source) => {
            let x = gather_rows(source, &to_array(input(1)));
            vec![apply_dense_layer(true, input(0), x.clone()), x]
        }
        Operation::Sampling => vec![sample_posterior(input(0), input(1))],
        Operation::CapacityLoss => vec![compute_capacity_loss(input(0), input(1), input(2), input(3))],
        Operation::LatentUnits => vec![apply_latent_units(input(0), input(1))],
        Operation::Sparsity => vec![compute_sparsity_penalty(input(0), input(1), input(2))],
        Operation::BatchStatistics => compute_batch_statistics(input(0), input(1), MOMENTUM).into(),
        Operation::BatchNormInTraining => {
            vec![apply_batch_norm(input(0), input(1), compute_moments(input(0))) * input(3)]
        }
        Operation::BatchNormInInference => vec![apply_batch_norm(input(0), input(1), input(2))],
        Operation::Adam => {
            let state = [input(0), input(0).zeros_like(), input(0).zeros_like()];
            let update = |state, _| apply_adam_step(ADAM_STEP, ADAM_LEARNING_RATE, input(1), state);
            (0..ADAM_UPDATE_COUNT).fold(state, update).into()
        }
        Operation::Gram(axis) => vec![compute_gram_tensor(*axis, input(0))],
        Operation::Dhsic => vec![compute_dhsic_penalty(input(0), input(1))],
        Operation::TotalCorrelation => vec![compute_total_correlation_penalty(input(0), input(1), input(2))],
    }
}

fn gather_rows(source: &VaeInputs, row_indices: &Array3<f32>) -> Tensor {
    let VaeInputs::Features { matrix, mean, scale } = source else { panic!("the cases have sparse inputs") };
    let (model_count, row_count, _) = row_indices.dim();
    to_tensor(&Array3::from_shape_fn([model_count, row_count, mean.len()], |(model, row, column)| {
        (matrix.get_value(row_indices[[model, row, 0]] as usize, column) - mean[column]) * scale
    }))
}

fn get_row(x: &Tensor, index: usize) -> Tensor {
    x.clone().narrow(1, index, 1)
}

fn get_column(x: &Tensor, index: usize) -> Tensor {
    x.clone().narrow(2, index, 1)
}

/// Returns μ and log σ².
fn split_posterior(posterior: &Tensor) -> [Tensor; 2] {
    let latent_count = posterior.dims()[2] / 2;
    [0, latent_count].map(|start| posterior.clone().narrow(2, start, latent_count))
}

/// Returns β, the capacity and γ.
fn split_coefficients(coefficients: &Tensor) -> [Tensor; 3] {
    [0, 1, 2].map(|index| get_column(coefficients, index))
}

fn apply_dense_layer(has_activation: bool, weights: Tensor, x: Tensor) -> Tensor {
    let input_count = x.dims()[2];
    let product = x.matmul(weights.clone().narrow(1, 0, input_count));
    let y = if weights.dims()[1] > input_count { product + get_row(&weights, input_count) } else { product };
    if has_activation { leaky_relu(y, LEAKY_RELU_SLOPE.into()) } else { y }
}

fn apply_latent_units(weights: Tensor, z: Tensor) -> Tensor {
    let repeated_z = Tensor::cat(vec![z.clone(); weights.dims()[2] / z.dims()[2]], 2);
    leaky_relu(repeated_z * get_row(&weights, 0) + get_row(&weights, 1), LATENT_UNIT_LEAK.into())
}

fn compute_sparsity_penalty(h: Tensor, loadings: Tensor, coefficients: Tensor) -> Tensor {
    let [_, row_count, unit_count] = h.dims();
    let [_, _, gamma] = split_coefficients(&coefficients);
    let activities = (h.square().mean_dim(1) + SPARSITY_EPSILON).sqrt();
    let norms = loadings.narrow(1, 0, unit_count).abs().sum_dim(2);
    (gamma * activities.matmul(norms) / row_count as f32).repeat_dim(1, row_count)
}

fn sample_posterior(posterior: Tensor, noise: Tensor) -> Tensor {
    let [mu, log_variance] = split_posterior(&posterior);
    mu + log_variance.exp().sqrt() * noise
}

fn compute_capacity_loss(reconstruction: Tensor, posterior: Tensor, x: Tensor, coefficients: Tensor) -> Tensor {
    let [mu, log_variance] = split_posterior(&posterior);
    let [beta, capacity, _] = split_coefficients(&coefficients);
    let row_count = x.dims()[1] as f32;
    let kl = (log_variance.clone().exp() + mu.square() - 1.0 - log_variance).sum_dim(2) / 2.0;
    ((x - reconstruction).square().sum_dim(2) / 2.0 + beta * (kl - capacity).abs()) / row_count
}

/// Returns the mean of each column of `x` in row 0, and the variance in row 1.
fn compute_moments(x: Tensor) -> Tensor {
    let mean = x.clone().mean_dim(1);
    Tensor::cat(vec![mean.clone(), (x - mean).square().mean_dim(1)], 1)
}

fn compute_batch_statistics(x: Tensor, running_statistics: Tensor, momentum: f32) -> [Tensor; 2] {
    let batch_statistics = compute_moments(x);
    [running_statistics * (1.0 - momentum) + batch_statistics.clone() * momentum, batch_statistics]
}

fn apply_batch_norm(x: Tensor, affine_parameters: Tensor, statistics: Tensor) -> Tensor {
    let x_hat = (x - get_row(&statistics, 0)) / (get_row(&statistics, 1) + BATCH_NORM_EPSILON).sqrt();
    leaky_relu(x_hat * get_row(&affine_parameters, 0) + get_row(&affine_parameters, 1), LEAKY_RELU_SLOPE.into())
}

/// Returns `γ·√(dHSIC + 1e-8) / row_count` for each row, where
/// `dHSIC = mean(∏ⱼ Kʲ) + ∏ⱼ mean(Kʲ) − 2·meanₐ(∏ⱼ mean_b Kʲ_ab)`.
fn compute_dhsic_penalty(z: Tensor, coefficients: Tensor) -> Tensor {
    let [_, row_count, latent_count] = z.dims();
    let [_, _, gamma] = split_coefficients(&coefficients);
    let compute_gram = |j| ((get_column(&z, j) - get_column(&z, j).transpose()).square() / -2.0).exp();
    let compute_mean = |x: Tensor| x.mean_dim(2).mean_dim(1);
    let multiply_over_latents = |map_gram: &dyn Fn(Tensor) -> Tensor| {
        (0..latent_count).map(compute_gram).map(map_gram).reduce(Mul::mul).unwrap()
    };
    let dhsic = compute_mean(multiply_over_latents(&|gram| gram)) + multiply_over_latents(&compute_mean)
        - compute_mean(multiply_over_latents(&|gram| gram.mean_dim(2))) * 2.0;
    (gamma * (dhsic.clamp_min(0.0) + 1e-8).sqrt() / row_count as f32).repeat_dim(1, row_count)
}

/// Returns `γ·(log q(z) − Σⱼ log q(zⱼ)) / row_count` for each row, where `q` is the mixture of the batch's posteriors.
fn compute_total_correlation_penalty(z: Tensor, posterior: Tensor, coefficients: Tensor) -> Tensor {
    let [_, row_count, latent_count] = z.dims();
    let [mu, log_variance] = split_posterior(&posterior);
    let [_, _, gamma] = split_coefficients(&coefficients);
    let compute_log_density = |j| {
        let (mu, log_variance) = (get_column(&mu, j).transpose(), get_column(&log_variance, j).transpose());
        ((get_column(&z, j) - mu).square() / log_variance.clone().exp() + log_variance + TAU.ln()) / -2.0
    };
    let compute_log_mean_exp = |log_density: Tensor| {
        let maximum = log_density.clone().detach().max_dim(2);
        (log_density - maximum.clone()).exp().mean_dim(2).log() + maximum
    };
    let sum_over_latents = |map_log_density: &dyn Fn(Tensor) -> Tensor| {
        (0..latent_count).map(compute_log_density).map(map_log_density).reduce(Add::add).unwrap()
    };
    let log_joint = compute_log_mean_exp(sum_over_latents(&|log_density| log_density));
    gamma * (log_joint - sum_over_latents(&compute_log_mean_exp)) / row_count as f32
}

/// Follows the order of computation at the end of section 2 of Kingma and Ba 2015, with the default ε of Keras.
fn apply_adam_step(step: usize, learning_rate: f32, gradient: Tensor, [weights, m, v]: [Tensor; 3]) -> [Tensor; 3] {
    let m = m * 0.9 + gradient.clone() * 0.1;
    let v = v * 0.999 + gradient.square() * 0.001;
    let step_size =
        f64::from(learning_rate) * (1.0 - 0.999f64.powi(step as i32)).sqrt() / (1.0 - 0.9f64.powi(step as i32));
    [weights - m.clone() * step_size / (v.clone().sqrt() + 1e-7), m, v]
}

fn compute_gram_tensor(axis: GramAxis, x: Tensor) -> Tensor {
    match axis {
        GramAxis::Rows => x.clone().matmul(x.transpose()),
        GramAxis::Columns => x.clone().transpose().matmul(x),
    }
}
