//! The `recommended` prediction: a weighted mean of the shift methods and of a model's candidate, with the weights that
//! minimize the leave-one-out error over the reference pairs (stacking; Breiman 1996).

use itertools::{Itertools, chain, izip};
use ndarray::{Array1, Array2, Axis};
use unbraid_data::PreprocessedData;
use unbraid_math::gram::GramAxis;

use super::{
    group::{MeanVector, find_degs},
    shift::{ShiftEstimator, ShiftMethod},
    task::PredictionTask,
};
use crate::linear::linalg::Cholesky;

/// The ensemble uses only this many reference pairs, those nearest to the source.
const MAX_REFERENCE_PAIR_COUNT: usize = 40;
/// The weights shrink toward the first method.
const METHODS: [ShiftMethod; 7] = [
    ShiftMethod::AdjustedMixture,
    ShiftMethod::AdjustedMean,
    ShiftMethod::MixtureWithSlope,
    ShiftMethod::Mean,
    ShiftMethod::Nearest,
    ShiftMethod::Weighted,
    ShiftMethod::Zero,
];
/// The indices of `AdjustedMean` and `Zero` in `METHODS`, which do not assume that similar types respond alike.
const FALLBACK_INDICES: [usize; 2] = [1, 6];
/// With fewer folds, a lineage has too few types to tell a predictable direction from a random one.
const MIN_AGREEMENT_FOLD_COUNT: usize = 4;
const AGREEMENT_STANDARD_ERROR_COUNT: f64 = 1.0;
/// A fold's isolation ratio is the squared distance from the task's source to its nearest pair, divided by the same
/// for the fold's source. A fold with a ratio below 1 is harder than the task, so this power of it scales its weight.
const ISOLATION_EXPONENT: i32 = 3;
/// Keeps the weights far from underflow if a reference pair's source equals the task's.
const MIN_ISOLATION_RATIO: f64 = 1e-3;
/// The ridge penalty, relative to the lowest error of a method, is this over the squared effective number of folds.
const RIDGE_PENALTY: f64 = 2.0;
/// With fewer reference pairs, the standard error of the model's weight is not estimable, so the model gets no weight.
const MIN_MODEL_FOLD_COUNT: usize = 3;
/// The model's weight is its least-squares estimate minus this many standard errors.
const MODEL_STANDARD_ERROR_COUNT: f64 = 2.0;
/// A smaller weight would round to 0%. The description omits such a method, and the model gets no weight instead.
const MIN_REPORTED_WEIGHT: f64 = 0.005;

/// One reference pair, predicted from the others.
pub struct Fold {
    /// An index into the task's `reference_pairs`.
    pub pair_index: usize,
    pub deg_indices: Vec<usize>,
    /// Proportional to the inverse squared distance from the task's source, because the pairs that resemble the source
    /// are the most informative about it, and scaled as `ISOLATION_EXPONENT` describes.
    weight: f64,
    /// The pair's target means at `deg_indices`.
    observed_means: MeanVector,
    /// The ensemble's prediction of `observed_means`.
    predicted_means: MeanVector,
}

/// A model's prediction of the target's means, and of each fold's means at its `deg_indices`.
pub struct Candidate {
    pub feature_means: MeanVector,
    pub fold_means: Vec<MeanVector>,
}

/// The ensemble of the methods that require no model.
pub struct Ensemble {
    pub feature_means: MeanVector,
    pub folds: Vec<Fold>,
    /// By `METHODS`.
    method_weights: Array1<f64>,
}

impl Ensemble {
    /// `estimator` covers all reference pairs of `task`. Returns `None` if there is only one, which cannot be left out.
    pub fn new(task: &PredictionTask, estimator: &ShiftEstimator, data: &PreprocessedData) -> Option<Self> {
        let pair_indices = estimator.pair_indices.iter().copied().take(MAX_REFERENCE_PAIR_COUNT).collect_vec();
        if pair_indices.len() < 2 {
            return None;
        }
        let estimator = ShiftEstimator::new(&task.source, &task.reference_pairs, pair_indices.iter().copied());
        let (mut folds, mut fold_predictions, mut shift_products) = (Vec::new(), Vec::new(), Vec::new());
        let (min_distance, mut error_gram) = (estimator.squared_distances[0], Array2::zeros([METHODS.len(); 2]));
        for (&pair_index, &distance) in izip!(&estimator.pair_indices, &estimator.squared_distances) {
            let pair = &task.reference_pairs[pair_index];
            let train_indices = pair_indices.iter().copied().filter(|&index| index != pair_index);
            let fold_estimator = ShiftEstimator::new(&pair.source, &task.reference_pairs, train_indices);
            let isolation_ratio = (min_distance / fold_estimator.squared_distances[0]).clamp(MIN_ISOLATION_RATIO, 1.0);
            let weight = min_distance / distance * isolation_ratio.powi(ISOLATION_EXPONENT);
            let deg_indices = find_degs(&pair.source, &pair.target);
            let predictions = fold_estimator.predict_features(&METHODS, &deg_indices, data);
            let [source_means, observed_means] =
                [&pair.source, &pair.target].map(|group| group.feature_means.select(Axis(0), &deg_indices));
            error_gram.scaled_add(weight, &GramAxis::Rows.compute_gram((&predictions - &observed_means).view()));
            shift_products.push(weight * (&predictions.row(0) - &source_means).dot(&(&observed_means - &source_means)));
            let predicted_means = MeanVector::default(0);
            folds.push(Fold { pair_index, deg_indices, weight, observed_means, predicted_means });
            fold_predictions.push(predictions);
        }
        let fold_weights: Array1<f64> = folds.iter().map(|fold| fold.weight).collect();
        let penalty = RIDGE_PENALTY * (&fold_weights / fold_weights.sum()).pow2().sum().powi(2);
        let agreement = estimate_direction_agreement(&shift_products);
        let mut method_weights = solve_stacking_weights(&error_gram, penalty) * agreement;
        let fallback_gram = error_gram.select(Axis(0), &FALLBACK_INDICES).select(Axis(1), &FALLBACK_INDICES);
        for (method_index, weight) in izip!(FALLBACK_INDICES, solve_stacking_weights(&fallback_gram, penalty)) {
            method_weights[method_index] += (1.0 - agreement) * weight;
        }
        for (fold, predictions) in izip!(&mut folds, fold_predictions) {
            fold.predicted_means = method_weights.dot(&predictions);
        }
        let features = (0..task.source.feature_means.len()).collect_vec();
        let feature_means = method_weights.dot(&estimator.predict_features(&METHODS, &features, data));
        Some(Self { feature_means, folds, method_weights })
    }

    pub fn can_validate_model(&self) -> bool {
        self.folds.len() >= MIN_MODEL_FOLD_COUNT
    }

    /// Returns the weight of `candidate` against this ensemble, between 0 and 1: a lower confidence bound on the weight
    /// that minimizes the error over the folds. Each fold is one observation, since its features are correlated.
    pub fn fit_model_weight(&self, candidate: &Candidate) -> f64 {
        let compute_products = |(fold, means): (&Fold, &MeanVector)| {
            let differences = means - &fold.predicted_means;
            let residuals = &fold.observed_means - &fold.predicted_means;
            [differences.dot(&residuals), differences.dot(&differences)].map(|product| fold.weight * product)
        };
        let products = izip!(&self.folds, &candidate.fold_means).map(compute_products).collect_vec();
        let lower_bound = compute_ratio_lower_bound(&products, MODEL_STANDARD_ERROR_COUNT);
        // The comparison is false for NaN, which results if `candidate` equals the ensemble.
        if lower_bound >= MIN_REPORTED_WEIGHT { lower_bound.min(1.0) } else { 0.0 }
    }

    /// Lists the weights in descending order. `model_weight` is listed even if it is 0.
    pub fn describe_weights(&self, model_weight: f64) -> String {
        let method_weights = izip!(METHODS.map(ShiftMethod::get_label), &self.method_weights * (1.0 - model_weight))
            .filter(|&(_, weight)| weight >= MIN_REPORTED_WEIGHT);
        let formatted_weights = chain(method_weights, [("model", model_weight)])
            .sorted_by(|(_, left_weight), (_, right_weight)| right_weight.total_cmp(left_weight))
            .map(|(label, weight)| format!("{:.0}% {label}", 100.0 * weight))
            .join(", ");
        format!("{formatted_weights}; weighed by leaving out each of {} other types in turn", self.folds.len())
    }
}

/// Returns the ratio of the sums of the `[numerator, denominator]` `terms`, minus `standard_error_count` jackknife
/// standard errors, which are large if the ratio depends on one term. It is NaN without two non-zero denominators.
fn compute_ratio_lower_bound(terms: &[[f64; 2]], standard_error_count: f64) -> f64 {
    let [numerator_sum, denominator_sum] = [0, 1].map(|index| terms.iter().map(|term| term[index]).sum::<f64>());
    let ratio = numerator_sum / denominator_sum;
    let squared_deviations = terms.iter().map(|[numerator, denominator]| {
        ((numerator_sum - numerator) / (denominator_sum - denominator) - ratio).powi(2)
    });
    let variance = squared_deviations.sum::<f64>() * (1.0 - 1.0 / terms.len() as f64);
    ratio - standard_error_count * variance.sqrt()
}

/// `shift_products` holds each fold's weighted inner product of its predicted and its observed shift. Returns 1 if none
/// is negative, and 0 if their signs may be random. Stacking would then fit the signs that are correct by chance.
fn estimate_direction_agreement(shift_products: &[f64]) -> f64 {
    let terms = shift_products.iter().map(|&product| [product, product.abs()]).collect_vec();
    let lower_bound = compute_ratio_lower_bound(&terms, AGREEMENT_STANDARD_ERROR_COUNT);
    if terms.len() < MIN_AGREEMENT_FOLD_COUNT || lower_bound.is_nan() { 1.0 } else { lower_bound.clamp(0.0, 1.0) }
}

/// Returns the non-negative weights `w` with sum 1 that minimize
/// `wᵀ · error_gram · w / min_error + penalty · ‖w − e₀‖²`, where `e₀` gives all weight to the first method. There are
/// few methods, so every support is enumerated.
fn solve_stacking_weights(error_gram: &Array2<f64>, penalty: f64) -> Array1<f64> {
    let method_count = error_gram.nrows();
    let min_error = error_gram.diag().fold(f64::MAX, |min, &error| min.min(error));
    let error_scale = min_error.max(1e-9 * error_gram.diag().sum()).max(f64::MIN_POSITIVE);
    // If the weights sum to 1, then `w − e₀ = offsets · w`, and a constant added to all costs does not move the
    // minimum. The constant makes the costs positive definite.
    let offsets =
        Array2::from_shape_fn([method_count; 2], |(row, column)| f64::from(row == column) - f64::from(row == 0));
    let costs = error_gram / error_scale + GramAxis::Columns.compute_gram(offsets.view()) * penalty + 1.0;
    let feasible_solutions = (0..method_count).powerset().skip(1).filter_map(|support_indices| {
        let submatrix = costs.select(Axis(0), &support_indices).select(Axis(1), &support_indices);
        let solution = Cholesky::new(submatrix.view()).ok()?.solve(Array1::ones(support_indices.len()));
        solution.iter().all(|&weight| weight >= 0.0).then_some((support_indices, solution))
    });
    // The minimum cost on a support is the reciprocal of the sum of its solution.
    let (support_indices, solution) = feasible_solutions
        .max_by(|(_, left_solution), (_, right_solution)| left_solution.sum().total_cmp(&right_solution.sum()))
        .unwrap_or((vec![0], Array1::ones(1)));
    let mut weights = Array1::zeros(method_count);
    support_indices
        .iter()
        .zip(&solution)
        .for_each(|(&method_index, weight)| weights[method_index] = weight / solution.sum());
    weights
}
