//! Multinomial logistic regression by Newton's method. Inputs are standardized, so their units do not matter.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use unbraid_math::{exp::exponentiate_in_place, gram::GramAxis, matmul::matmul};

use crate::linear::linalg::Cholesky;

/// The L2 penalty on the summed loss, as in scikit-learn. It keeps the weights finite for separable classes.
const RIDGE_PENALTY: f64 = 1.0;
const MAX_ITERATION_COUNT: usize = 30;
const MAX_LINE_SEARCH_STEPS: i32 = 12;
/// A step is skipped if its squared Newton decrement is at most this.
const MIN_DECREMENT: f64 = 0.01;
/// A step is the last one if its squared Newton decrement is below this.
const CONVERGENCE_DECREMENT: f64 = 0.5;

/// With more inputs than this, the Hessian is estimated from a sample of the rows. The gradient is always exact.
const MAX_EXACT_HESSIAN_INPUTS: usize = 8;
/// For each pair of classes, the sample has this many rows for each input.
const HESSIAN_ROWS_PER_INPUT: usize = 24;

pub struct LogisticRegression {
    input_means: Vec<f32>,
    /// The reciprocal standard deviation of each input, or 0 for a constant input.
    input_scales: Vec<f32>,
    /// Has shape [class_count, input_count + 1]. The last column is the intercept.
    weights: Array2<f64>,
}

impl LogisticRegression {
    /// Fits the model to `inputs`, whose row `i` has the class `i % class_count`.
    pub fn fit(inputs: ArrayView2<f32>, class_count: usize) -> Self {
        let (input_means, input_scales) = inputs.columns().into_iter().map(compute_mean_and_scale).unzip();
        let mut model = Self { input_means, input_scales, weights: Array2::zeros([class_count, inputs.ncols() + 1]) };
        let x = model.standardize_inputs(inputs);
        // Zero weights give every class the same probability.
        let mut loss = x.ncols() as f64 * (class_count as f64).ln();
        let mut probabilities = Array2::from_elem([class_count, x.ncols()], (class_count as f32).recip());
        for _ in 0..MAX_ITERATION_COUNT {
            let newton_step = compute_newton_step(&model.weights, &x, probabilities);
            let Some((step, decrement)) = newton_step.filter(|&(_, decrement)| decrement > MIN_DECREMENT) else {
                break;
            };
            let Some(accepted_candidate) = (0..MAX_LINE_SEARCH_STEPS)
                .map(|halving_count| &model.weights - &step * 0.5f64.powi(halving_count))
                .map(|weights| (compute_loss(&weights, &x), weights))
                .find(|((candidate_loss, _), _)| *candidate_loss < loss)
            else {
                break;
            };
            ((loss, probabilities), model.weights) = accepted_candidate;
            if decrement < CONVERGENCE_DECREMENT {
                break;
            }
        }
        model
    }

    /// Returns the most probable class of each row of `inputs`.
    pub fn predict_classes(&self, inputs: ArrayView2<f32>) -> Vec<usize> {
        let logits = compute_logits(&self.weights, &self.standardize_inputs(inputs));
        let (mut classes, mut max_logits) = (vec![0; inputs.nrows()], vec![f32::MIN; inputs.nrows()]);
        for (class, class_logits) in iter_row_slices(&logits).enumerate() {
            for (best_class, max_logit, &logit) in izip!(&mut classes, &mut max_logits, class_logits) {
                (*best_class, *max_logit) =
                    if logit >= *max_logit { (class, logit) } else { (*best_class, *max_logit) };
            }
        }
        classes
    }

    /// Returns the standardized `inputs` with shape [input_count + 1, row_count]. The last row is all ones.
    fn standardize_inputs(&self, inputs: ArrayView2<f32>) -> Array2<f32> {
        let mut x = Array2::ones([inputs.ncols() + 1, inputs.nrows()]);
        for (mut x, values, &mean, &scale) in
            izip!(x.outer_iter_mut(), inputs.columns(), &self.input_means, &self.input_scales)
        {
            x.assign(&values);
            x.mapv_inplace(|value| (value - mean) * scale);
        }
        x
    }
}

/// Returns the mean of `values`, and their reciprocal standard deviation or 0 if they are constant.
fn compute_mean_and_scale(values: ArrayView1<f32>) -> (f32, f32) {
    let values = values.mapv(f64::from);
    let mean = values.mean().expect("inputs has at least one row");
    let deviations = values - mean;
    let sigma = (deviations.dot(&deviations) / deviations.len() as f64).sqrt();
    (mean as f32, if sigma > 0.0 { sigma.recip() as f32 } else { 0.0 })
}

fn iter_row_slices(matrix: &Array2<f32>) -> std::slice::ChunksExact<'_, f32> {
    matrix.as_slice().expect("matrix has standard layout").chunks_exact(matrix.ncols())
}

fn iter_row_slices_mut(matrix: &mut Array2<f32>) -> std::slice::ChunksExactMut<'_, f32> {
    let column_count = matrix.ncols();
    matrix.as_slice_mut().expect("matrix has standard layout").chunks_exact_mut(column_count)
}

/// Returns `weights · x`, with shape [class_count, row_count].
fn compute_logits(weights: &Array2<f64>, x: &Array2<f32>) -> Array2<f32> {
    let mut logits = Array2::zeros([weights.nrows(), x.ncols()]);
    for (input, x) in iter_row_slices(x).enumerate() {
        for (class_logits, &weight) in izip!(iter_row_slices_mut(&mut logits), weights.column(input)) {
            let weight = weight as f32;
            izip!(class_logits, x).for_each(|(logit, x)| *logit += weight * x);
        }
    }
    logits
}

/// Returns the penalized cross-entropy, and the probabilities with shape [class_count, row_count].
fn compute_loss(weights: &Array2<f64>, x: &Array2<f32>) -> (f64, Array2<f32>) {
    let (mut values, class_count) = (compute_logits(weights, x), weights.nrows());
    let mut max_logits = vec![f32::MIN; x.ncols()];
    for logits in iter_row_slices(&values) {
        izip!(&mut max_logits, logits).for_each(|(max, &logit)| *max = if logit > *max { logit } else { *max });
    }
    let (mut true_logit_sum, mut normalizers) = (0.0, vec![0.0; x.ncols()]);
    for (class, values) in iter_row_slices_mut(&mut values).enumerate() {
        izip!(&mut *values, &max_logits).for_each(|(logit, max)| *logit -= max);
        true_logit_sum += values[class..].iter().step_by(class_count).map(|&logit| f64::from(logit)).sum::<f64>();
        exponentiate_in_place(values);
        izip!(&mut normalizers, values).for_each(|(sum, exponential)| *sum += *exponential);
    }
    for exponentials in iter_row_slices_mut(&mut values) {
        izip!(exponentials, &normalizers).for_each(|(exponential, normalizer)| *exponential /= normalizer);
    }
    // Each normalizer is between 1 and the class count, so a product of 64 cannot overflow and needs one logarithm.
    let log_normalizer_sum: f64 =
        normalizers.chunks(64).map(|chunk| chunk.iter().copied().map(f64::from).product::<f64>().ln()).sum();
    (log_normalizer_sum - true_logit_sum + 0.5 * RIDGE_PENALTY * weights.pow2().sum(), values)
}

/// Returns the Newton step and the squared Newton decrement, which is twice the predicted decrease of the loss.
/// Returns `None` if the Hessian is not positive definite.
fn compute_newton_step(
    weights: &Array2<f64>,
    x: &Array2<f32>,
    probabilities: Array2<f32>,
) -> Option<(Array2<f64>, f64)> {
    let (class_count, is_hessian_exact) = (weights.nrows(), x.nrows() <= MAX_EXACT_HESSIAN_INPUTS + 1);
    let mut hessian = Array2::eye(weights.len()) * RIDGE_PENALTY;
    if is_hessian_exact {
        add_hessian(&mut hessian, x, &probabilities);
    } else {
        add_sampled_hessian(&mut hessian, x, &probabilities);
    }
    let mut residuals = probabilities;
    for (class, residuals) in iter_row_slices_mut(&mut residuals).enumerate() {
        residuals[class..].iter_mut().step_by(class_count).for_each(|residual| *residual -= 1.0);
    }
    let gradient = Array1::from_iter(matmul(residuals.view(), x.t()).mapv(f64::from) + weights * RIDGE_PENALTY);
    let step = Cholesky::new(hessian.view()).ok()?.solve(gradient.clone());
    let decrement = step.dot(&gradient);
    Some((step.into_shape_with_order(weights.dim()).ok()?, decrement))
}

/// Adds `scale * block` to the part of `hessian` that belongs to a pair of classes.
fn add_block(hessian: &mut Array2<f64>, classes: [usize; 2], scale: f64, block: ArrayView2<f64>) {
    let [rows, columns] = classes.map(|class| class * block.nrows()..(class + 1) * block.nrows());
    hessian.slice_mut(s![rows, columns]).scaled_add(scale, &block);
}

/// Adds the Hessian of the cross-entropy, `Σ (diag(p) − p·pᵀ) ⊗ x·xᵀ` over the rows.
fn add_hessian(hessian: &mut Array2<f64>, x: &Array2<f32>, probabilities: &Array2<f32>) {
    let weight_count = hessian.nrows();
    // The rows of `p ⊗ x` are followed by those of `x`, so that one product gives both terms.
    let mut vectors = Vec::with_capacity((weight_count + x.nrows()) * x.ncols());
    for (class_probabilities, x) in iter_row_slices(probabilities).cartesian_product(iter_row_slices(x)) {
        vectors.extend(class_probabilities.iter().zip(x).map(|(probability, x)| probability * x));
    }
    iter_row_slices(x).for_each(|x| vectors.extend_from_slice(x));
    let vectors =
        Array2::from_shape_vec([weight_count + x.nrows(), x.ncols()], vectors).expect("the rows are complete");
    let products = matmul(vectors.view(), vectors.slice(s![..weight_count, ..]).t()).mapv(f64::from);
    let (gram, diagonal_blocks) = products.view().split_at(Axis(0), weight_count);
    *hessian -= &gram;
    for (class, block) in diagonal_blocks.axis_chunks_iter(Axis(1), x.nrows()).enumerate() {
        add_block(hessian, [class, class], 1.0, block.t());
    }
}

/// Adds an estimate of the Hessian of the cross-entropy, which is `Σ pₐ·pᵦ·(eₐ − eᵦ)·(eₐ − eᵦ)ᵀ ⊗ x·xᵀ` over the rows
/// and the pairs of classes. For each pair, it samples rows systematically, in proportion to `pₐ·pᵦ`.
fn add_sampled_hessian(hessian: &mut Array2<f64>, x: &Array2<f32>, probabilities: &Array2<f32>) {
    for [(first_class, first_probabilities), (second_class, second_probabilities)] in
        iter_row_slices(probabilities).enumerate().array_combinations()
    {
        let row_weights = izip!(first_probabilities, second_probabilities).map(|(&p, &q)| f64::from(p) * f64::from(q));
        let sampling_interval = row_weights.clone().sum::<f64>() / (HESSIAN_ROWS_PER_INPUT * x.nrows()) as f64;
        let (mut pending_weight, mut sample) = (0.5 * sampling_interval, Vec::new());
        for (row, row_weight) in row_weights.enumerate() {
            pending_weight += row_weight;
            if pending_weight >= sampling_interval {
                let hit_count = (pending_weight / sampling_interval).floor();
                pending_weight -= hit_count * sampling_interval;
                sample.push((row, hit_count.sqrt() as f32));
            }
        }
        let mut sampled_x = Array2::zeros([x.nrows(), sample.len()]);
        for (outputs, x) in izip!(iter_row_slices_mut(&mut sampled_x), iter_row_slices(x)) {
            izip!(outputs, &sample).for_each(|(output, &(row, scale))| *output = scale * x[row]);
        }
        let block = GramAxis::Rows.compute_gram(sampled_x.view()).mapv(f64::from);
        for [class, other_class] in [[first_class, second_class], [second_class, first_class]] {
            add_block(hessian, [class, class], sampling_interval, block.view());
            add_block(hessian, [class, other_class], -sampling_interval, block.view());
        }
    }
}
