//! A direct implementation of dPCA as defined by Kobak et al. 2016, which forms every term and matrix explicitly.

use itertools::Itertools;
use ndarray::{Array2, ArrayD, Axis, s};
use serde_json::Value;
use unbraid_analysis::linear::linalg::{Cholesky, compute_eigenpairs};

use crate::{
    assertions::{assert_same_axes, assert_scalar_close},
    report::{get_keys, get_matrix, get_strings},
    support::get_number,
};

/// Returns the ANOVA term of `means` that varies along exactly the axes in `term_axes`. Axis 0 is the neuron axis.
pub fn compute_term(means: &ArrayD<f64>, term_axes: &[usize]) -> ArrayD<f64> {
    (1..means.ndim()).fold(means.clone(), |term, axis| {
        let mean = term.mean_axis(Axis(axis)).unwrap().insert_axis(Axis(axis));
        if term_axes.contains(&axis) { term - mean } else { mean.broadcast(term.raw_dim()).unwrap().to_owned() }
    })
}

/// Returns the sum of [`compute_term`] over `terms`.
pub fn sum_terms(means: &ArrayD<f64>, terms: &[&[usize]]) -> ArrayD<f64> {
    terms.iter().map(|term_axes| compute_term(means, term_axes)).reduce(|sum, term| sum + term).unwrap()
}

/// Reshapes `values` to [neuron_count, point_count].
pub fn flatten_points(values: &ArrayD<f64>) -> Array2<f64> {
    values.to_shape([values.shape()[0], values.len() / values.shape()[0]]).unwrap().into_owned()
}

/// Returns the paper's `X`: `means` minus each neuron's mean, with shape [neuron_count, point_count].
pub fn center_means(means: &ArrayD<f64>) -> Array2<f64> {
    flatten_points(&(means - compute_term(means, &[])))
}

/// Asserts that the report entry `dpca`, fitted with `noise=none`, matches the definition.
///
/// `groups` holds the name and the marginalization `X_φ` of each expected group.
#[track_caller]
pub fn assert_matches_definition(dpca: &Value, means: &ArrayD<f64>, groups: &[(&str, ArrayD<f64>)]) {
    assert_eq!(get_keys(dpca, "/group_variance"), groups.iter().map(|(name, _)| *name).sorted().collect_vec());
    let x = center_means(means);
    let total_variance = x.pow2().sum();
    let ridge = Array2::<f64>::eye(x.nrows()) * (get_number(dpca, "/regularisation") * total_variance).powi(2);
    let cholesky = Cholesky::new((x.dot(&x.t()) + ridge).view()).unwrap();
    let (encoders, decoders) = (get_matrix(dpca, "/encoder"), get_matrix(dpca, "/decoder"));
    let component_groups = get_strings(dpca, "/component_group");
    let mut checked_component_count = 0;
    for (name, marginalization) in groups {
        let x_phi = flatten_points(marginalization);
        let group_variance = get_number(dpca, &format!("/group_variance/{name}"));
        assert_scalar_close(name, group_variance, x_phi.pow2().sum(), 1e-6 * total_variance);
        let coefficients = cholesky.solve_rows(x_phi.dot(&x.t()));
        let fitted_values = coefficients.dot(&x);
        let (_, eigenvectors) = compute_eigenpairs(fitted_values.dot(&fitted_values.t()).view());
        let top_eigenvectors = eigenvectors.slice(s![..x.nrows().min(encoders.nrows()), ..]);
        for index in component_groups.iter().positions(|group| group == name) {
            let similarities = top_eigenvectors.dot(&encoders.row(index)).abs();
            let best_index = similarities.into_iter().position_max_by(f64::total_cmp).unwrap();
            let expected_encoder = top_eigenvectors.select(Axis(0), &[best_index]);
            let expected_decoder = expected_encoder.dot(&coefficients);
            assert_same_axes("encoder", &encoders.select(Axis(0), &[index]), &expected_encoder, 1e-5);
            assert_same_axes("decoder", &decoders.select(Axis(0), &[index]), &expected_decoder, 1e-5);
            let residual = &x - expected_encoder.t().dot(&expected_decoder.dot(&x));
            let expected_percent = 100.0 * (1.0 - residual.pow2().sum() / total_variance);
            let actual_percent = get_number(dpca, &format!("/component_percent/{index}"));
            assert_scalar_close("percent", actual_percent, expected_percent, 1e-4);
            checked_component_count += 1;
        }
    }
    assert_eq!(checked_component_count, encoders.nrows());
}
