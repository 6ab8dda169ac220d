//! Mathematical properties of the dHSIC kernel.

use futures::executor::block_on;
use itertools::iproduct;
use ndarray::{Array2, Axis};
use unbraid_math::rng::{Rng, RngStream};
use unbraid_nn::{
    cpu::Cpu,
    device::Device,
    graph::Graph,
    kernels::{Coefficients, compute_dhsic_penalty},
};

/// Returns the dHSIC of the columns of `z`, which is the square of the penalty for γ = 1.
pub fn compute_dhsic(z: &Array2<f32>) -> f64 {
    let mut graph = Graph::new(1);
    let z = graph.add_shared_values(z.view());
    let coefficients = Coefficients { gamma: 1.0, ..Coefficients::default() }.add_to_graph(&mut graph);
    let penalty = compute_dhsic_penalty(&mut graph, z, coefficients);
    let program = graph.finish_program();
    let mut executor = Cpu.load_graph(graph).unwrap();
    executor.run_program(program, 1).unwrap();
    f64::from(block_on(executor.download_matrices(&[penalty])).unwrap()[0].sum()).powi(2)
}

fn sample_independent_latents(row_count: usize, latent_count: usize) -> Array2<f32> {
    let mut rng = Rng::new(RngStream::Simulation, 1, 0);
    Array2::from_shape_simple_fn([row_count, latent_count], || rng.sample_normal())
}

/// Returns the Gaussian Gram matrix of latent `j`.
fn compute_gram(z: &Array2<f32>, j: usize) -> Array2<f64> {
    Array2::from_shape_fn([z.nrows(); 2], |(a, b)| (-f64::from(z[[a, j]] - z[[b, j]]).powi(2) / 2.0).exp())
}

/// The estimator of Pfister et al. is the squared kernel distance between the empirical joint distribution and the
/// product of its marginals. Both are supported on the triples that take each latent from any row.
#[test]
fn dhsic_equals_distance_between_joint_and_product_of_marginals() {
    let z = sample_independent_latents(7, 3);
    let (grams, n) = ([0, 1, 2].map(|j| compute_gram(&z, j)), z.nrows());
    let triples: Vec<[usize; 3]> = iproduct!(0..n, 0..n, 0..n).map(Into::into).collect();
    let compute_weight = |[a, b, c]: [usize; 3]| f64::from(a == b && b == c) / n as f64 - (n as f64).powi(-3);
    let evaluate_kernel = |p: [usize; 3], q: [usize; 3]| (0..3).map(|j| grams[j][[p[j], q[j]]]).product::<f64>();
    let expected: f64 = iproduct!(&triples, &triples)
        .map(|(&p, &q)| compute_weight(p) * compute_weight(q) * evaluate_kernel(p, q))
        .sum();
    let actual = compute_dhsic(&z);
    assert!((actual / expected - 1.0).abs() < 1e-4, "expected {expected}, got {actual}");
}

#[test]
fn dhsic_of_two_latents_equals_hsic() {
    let z = sample_independent_latents(50, 2);
    let center_columns = |gram: Array2<f64>| &gram - &gram.mean_axis(Axis(0)).unwrap();
    let expected = center_columns(compute_gram(&z, 0)).dot(&center_columns(compute_gram(&z, 1))).diag().sum() / 2_500.0;
    let actual = compute_dhsic(&z);
    assert!((actual / expected - 1.0).abs() < 1e-3, "expected {expected}, got {actual}");
}

#[test]
fn dhsic_detects_linear_and_nonlinear_dependence() {
    let independent_z = sample_independent_latents(512, 3);
    let compute_dependent_dhsic = |transform_latent: fn(f32) -> f32| {
        let mut z = independent_z.clone();
        z.column_mut(1).assign(&independent_z.column(0).mapv(transform_latent));
        compute_dhsic(&z)
    };
    let independent_dhsic = compute_dhsic(&independent_z);
    let linear_dhsic = compute_dependent_dhsic(|z| z);
    // z² is uncorrelated with z, so a correlation would not detect this dependence.
    let quadratic_dhsic = compute_dependent_dhsic(|z| (z * z - 1.0) / 2f32.sqrt());
    println!("dHSIC: {independent_dhsic:.5} independent, {linear_dhsic:.5} linear, {quadratic_dhsic:.5} quadratic");
    assert!(linear_dhsic > 10.0 * independent_dhsic && quadratic_dhsic > 10.0 * independent_dhsic);
}
