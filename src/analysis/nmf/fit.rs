//! Fits an NMF by hierarchical alternating least squares (HALS; Cichocki and Phan 2009) with extrapolation (Ang and
//! Gillis 2019), from a non-negative double singular value decomposition (NNDSVD; Boutsidis and Gallopoulos 2008).

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1, Axis};
use serde::{Deserialize, Serialize};
use unbraid_core::progress::{ProgressSink, ProgressThrottle};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    gram::GramAxis,
    matmul::matmul,
    rng::{Rng, RngStream},
};

use super::{least_squares::refine_solutions, model::Nmf};
use crate::linear::{
    linalg::{compute_eigenpairs, orthonormalize_rows},
    sparse_product::multiply_by_axes,
};

/// The sample has at least this many rows, if there are as many, whatever the number of their values.
const MIN_SAMPLE_ROW_COUNT: usize = 1_000;
const POWER_ITERATION_COUNT: usize = 3;
/// The sweeps of coordinate descent for each product with the data, which costs more than a sweep.
const SWEEP_COUNT: usize = 2;
const INITIAL_MOMENTUM: f32 = 0.6;
const MAX_MOMENTUM: f32 = 0.9;
/// The momentum is multiplied by the first factor after the error has fallen, and by the second after it has risen.
const MOMENTUM_FACTORS: [f32; 2] = [1.05, 1.0 / 1.5];

#[derive(Clone, Serialize, Deserialize)]
pub struct NmfJob {
    /// The rows to fit, which must have no negative value.
    pub matrix: CsrMatrix,
    /// The fit has fewer components if the rank of `matrix` is lower.
    pub max_component_count: usize,
    pub iteration_count: usize,
}

impl NmfJob {
    /// Returns the longest prefix of `rows` that has at most `max_value_count` stored values in `matrix`, but no fewer
    /// than `MIN_SAMPLE_ROW_COUNT` rows.
    pub fn select_sample<'a>(matrix: &CsrMatrix, rows: &'a [usize], max_value_count: usize) -> &'a [usize] {
        let mut value_count = 0;
        let sample_rows = rows.iter().enumerate().take_while(|&(index, &row)| {
            value_count += matrix.get_row_values(row).len();
            index < MIN_SAMPLE_ROW_COUNT || value_count <= max_value_count
        });
        &rows[..sample_rows.count()]
    }

    /// Returns the units of work that [`Self::fit_model`] reports.
    pub fn count_units(&self) -> usize {
        POWER_ITERATION_COUNT + self.iteration_count
    }

    /// Fits the model, and sends it to `sink` as the only event.
    pub async fn fit_model(self, sink: &dyn ProgressSink<Nmf>) {
        let (matrix, mut throttle) = (&self.matrix, ProgressThrottle::new(sink));
        let transposed_matrix = &matrix.clone().into_transposed();
        let component_count = self.max_component_count.min(matrix.row_count()).min(matrix.column_count());
        let mut rng = Rng::new(RngStream::Subspace, 0, 0);
        let mut basis = Array2::from_shape_fn([component_count, matrix.column_count()], |_| rng.sample_uniform() - 0.5);
        for _ in 0..POWER_ITERATION_COUNT {
            let product = multiply_by_axes(transposed_matrix, multiply_by_axes(matrix, basis.view()).t());
            basis = orthonormalize_rows(product.t().mapv(f64::from).view()).mapv(|weight| weight as f32);
            throttle.record_progress(1).await;
        }

        let [mut w, mut h] = initialize_factors(matrix, &basis).map(MatrixFactor::new);
        let (mut momentum, mut last_error) = (INITIAL_MOMENTUM, f64::INFINITY);
        for iteration in 0..self.iteration_count {
            // The first step leads away from the initial values, and says nothing about the next.
            let applied_momentum = if iteration == 0 { 0.0 } else { momentum };
            w.update(matrix, &h.extrapolated_values);
            w.extrapolate(applied_momentum);
            let equations = h.update(transposed_matrix, &w.extrapolated_values);
            let error = compute_error(&h.values, &equations);
            let has_error_risen = error > std::mem::replace(&mut last_error, error);
            h.extrapolate(if has_error_risen { 0.0 } else { applied_momentum });
            momentum = MAX_MOMENTUM.min(momentum * MOMENTUM_FACTORS[usize::from(has_error_risen)]);
            throttle.record_progress(1).await;
        }
        sink.send_event(Nmf { components: sort_components(&w.extrapolated_values, &h.values) });
    }
}

/// `W` or `Hᵀ`. Its arrays are row-major, with one column for each component.
struct MatrixFactor {
    values: Array2<f32>,
    previous_values: Array2<f32>,
    /// The start of the next update, and the design of the other factor's.
    extrapolated_values: Array2<f32>,
}

/// The normal equations `values·gram = products`.
struct NormalEquations {
    gram: Array2<f32>,
    products: Array2<f32>,
}

impl MatrixFactor {
    fn new(values: Array2<f32>) -> Self {
        Self { previous_values: values.clone(), extrapolated_values: values.clone(), values }
    }

    /// Reduces `‖matrix − values·designᵀ‖`, and returns the equations of that problem.
    fn update(&mut self, matrix: &CsrMatrix, design: &Array2<f32>) -> NormalEquations {
        let (gram, products) = (GramAxis::Columns.compute_gram(design.view()), multiply_by_axes(matrix, design.t()));
        self.previous_values = std::mem::replace(&mut self.values, self.extrapolated_values.clone());
        refine_solutions(&mut self.values, &products, &gram, SWEEP_COUNT);
        NormalEquations { gram, products }
    }

    fn extrapolate(&mut self, momentum: f32) {
        self.extrapolated_values = &self.values - &self.previous_values;
        self.extrapolated_values.zip_mut_with(&self.values, |step, value| *step = (value + momentum * *step).max(0.0));
    }
}

/// Returns the squared error of `values`, minus the squared norm of the data.
fn compute_error(values: &Array2<f32>, NormalEquations { gram, products }: &NormalEquations) -> f64 {
    let half_terms = (matmul(values.view(), gram.view()) * 0.5 - products) * values;
    2.0 * half_terms.fold(0.0, |sum, &term| sum + f64::from(term))
}

fn compute_norm(values: ArrayView1<f32>) -> f64 {
    values.fold(0.0, |sum, &value| sum + f64::from(value).powi(2)).sqrt()
}

/// Returns `[W, Hᵀ]`: of each singular pair of `matrix` in the span of `basis`, the part of one sign that is larger.
fn initialize_factors(matrix: &CsrMatrix, basis: &Array2<f32>) -> [Array2<f32>; 2] {
    let scores = multiply_by_axes(matrix, basis.view());
    let (_, eigenvectors) = compute_eigenpairs(GramAxis::Columns.compute_gram(scores.mapv(f64::from).view()).view());
    let rotation = eigenvectors.mapv(|weight| weight as f32);
    let [mut w, mut h] = [scores.view(), basis.t()].map(|vectors| matmul(vectors, rotation.t()));
    for (mut left_vector, mut right_vector) in izip!(w.columns_mut(), h.columns_mut()) {
        let parts = [1.0, -1.0]
            .map(|sign| [&left_vector, &right_vector].map(|vector| vector.mapv(|value| (sign * value).max(0.0))));
        let [positive_size, negative_size] =
            parts.each_ref().map(|[left, right]| compute_norm(left.view()) * compute_norm(right.view()));
        let [left_part, right_part] = &parts[usize::from(negative_size > positive_size)];
        left_vector.assign(left_part);
        right_vector.assign(right_part);
    }
    [w, h]
}

/// Returns the columns of `h` as rows of unit norm, by the descending norm of their terms in `w·hᵀ`. Terms that are
/// zero are omitted, unless all are.
fn sort_components(w: &Array2<f32>, h: &Array2<f32>) -> Array2<f32> {
    let [w_norms, h_norms] = [w, h].map(|factor| factor.map_axis(Axis(0), compute_norm));
    let sizes = w_norms * &h_norms;
    let mut order = (0..sizes.len()).sorted_by(|&left, &right| sizes[right].total_cmp(&sizes[left])).collect_vec();
    order.truncate(sizes.iter().filter(|&&size| size > 0.0).count().max(1));
    Array2::from_shape_fn([order.len(), h.nrows()], |(rank, feature)| {
        (f64::from(h[[feature, order[rank]]]) / h_norms[order[rank]].max(f64::MIN_POSITIVE)) as f32
    })
}
