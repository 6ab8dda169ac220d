//! Runs a test case with the fused kernels.

use itertools::Itertools;
use ndarray::Array3;
use unbraid_nn::{
    device::Device,
    graph::{Graph, Matrix, Values},
    kernels::{self, Coefficients, LEAKY_RELU_SLOPE},
};

use crate::cases::{
    ADAM_LEARNING_RATE, ADAM_STEP, ADAM_UPDATE_COUNT, Case, MOMENTUM, Operation, sample_output_gradient,
};

fn record_operation(graph: &mut Graph, operation: &Operation, inputs: &[Matrix], settings: Matrix) -> Vec<Matrix> {
    match (operation, inputs) {
        (Operation::Dense { has_activation }, &[weights, x]) => {
            vec![kernels::apply_dense_layer(graph, weights, x.into(), has_activation.then_some(settings))]
        }
        (Operation::GatheredDense(source), &[weights, row_indices]) => {
            let x = kernels::gather_rows(graph, source, row_indices);
            vec![kernels::apply_dense_layer(graph, weights, x.clone(), Some(settings)), x.values]
        }
        (Operation::Sampling, &[posterior, noise]) => vec![kernels::sample_posterior(graph, posterior, Some(noise))],
        (Operation::CapacityLoss, &[reconstruction, posterior, x, coefficients]) => {
            kernels::add_capacity_loss_gradient(graph, [reconstruction, posterior, x, coefficients]);
            vec![kernels::compute_capacity_loss(graph, [reconstruction, posterior, x, coefficients])]
        }
        (Operation::LatentUnits, &[weights, z]) => vec![kernels::apply_latent_units(graph, weights, z)],
        (Operation::Sparsity, &[h, loadings, coefficients]) => {
            vec![kernels::compute_sparsity_penalty(graph, h, loadings, coefficients)]
        }
        (Operation::BatchStatistics, &[x, running_statistics]) => {
            vec![running_statistics, kernels::compute_batch_statistics(graph, x, running_statistics, settings)]
        }
        (Operation::BatchNormInTraining, &[x, affine, running_statistics, mask]) => {
            let statistics = kernels::compute_batch_statistics(graph, x, running_statistics, settings);
            vec![kernels::apply_batch_norm(graph, x, affine, statistics, Some(mask))]
        }
        (Operation::BatchNormInInference, &[x, affine, statistics]) => {
            vec![kernels::apply_batch_norm(graph, x, affine, statistics, None)]
        }
        (Operation::Adam, &[weights, gradient]) => {
            graph.add_gradient(weights, gradient);
            let [first_moment, second_moment] = kernels::update_with_adam(graph, weights, settings);
            vec![weights, first_moment, second_moment]
        }
        (Operation::Gram(axis), &[x]) => vec![kernels::compute_gram_matrix(graph, *axis, x)],
        (Operation::Dhsic, &[z, coefficients]) => vec![kernels::compute_dhsic_penalty(graph, z, coefficients)],
        (Operation::TotalCorrelation, &[z, posterior, coefficients]) => {
            vec![kernels::compute_total_correlation_penalty(graph, z, posterior, coefficients)]
        }
        _ => panic!("the operation does not take {} inputs", inputs.len()),
    }
}

/// Returns the outputs of the operation, then the gradients of its tracked inputs.
pub async fn run_case(case: &Case, device: &dyn Device) -> Vec<Array3<f32>> {
    let mut graph = Graph::new(case.inputs[0].dim().0);
    let inputs = case.inputs.iter().map(|input| graph.add_values(input.as_standard_layout().to_owned())).collect_vec();
    let settings = Coefficients {
        step_size: kernels::compute_adam_step_size(ADAM_STEP, ADAM_LEARNING_RATE),
        negative_slope: LEAKY_RELU_SLOPE,
        statistics_momentum: MOMENTUM,
        ..Coefficients::default()
    };
    let (settings, tracked_inputs) = (settings.add_to_graph(&mut graph), &inputs[..case.tracked_count]);
    tracked_inputs.iter().for_each(|&input| graph.track_gradient(input));
    let outputs = record_operation(&mut graph, &case.operation, &inputs, settings);
    if !case.operation.is_loss() && case.tracked_count > 0 {
        let [row_count, column_count] = outputs[0].shape;
        let gradient = graph.add_values(sample_output_gradient([graph.model_count, row_count, column_count]));
        graph.add_gradient(outputs[0], gradient);
    }
    graph.record_backward_pass();
    // A weight gradient exists only inside its update, after which the first moment is a tenth of it.
    let moments =
        tracked_inputs.iter().map(|&input| kernels::update_with_adam(&mut graph, input, settings)[0]).collect_vec();
    let program = graph.finish_program();
    let mut executor = device.load_graph(graph).unwrap();
    executor
        .run_program(program, if matches!(case.operation, Operation::Adam) { ADAM_UPDATE_COUNT } else { 1 })
        .unwrap();
    let values = executor.download_matrices(&[outputs.as_slice(), &moments].concat()).await.unwrap();
    let mut arrays = values.into_iter().map(Values::into_owned).collect_vec();
    arrays[outputs.len()..].iter_mut().for_each(|moment| *moment *= 10.0);
    arrays
}
