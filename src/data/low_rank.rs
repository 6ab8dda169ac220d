//! Predicts a row's missing values from its measured ones, by regularized iterative PCA (Josse and Husson 2012).
//! Unlike theirs, it shrinks each component by the largest eigenvalue of noise, and not by the mean one.

use std::array;

use itertools::{Itertools, izip};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

const MAX_RANK: usize = 12;
const FIT_ITERATION_COUNT: usize = 30;
const MAX_SCORE_ITERATIONS: usize = 30;
/// A row's scores have converged when their squared change is below this fraction of their squared norm.
const SCORE_TOLERANCE: f64 = 1e-6;
/// The axes are fitted on as many rows as have this many stored values, and on at least `MIN_SAMPLE_ROWS`.
const MAX_SAMPLE_VALUES: usize = 2_000_000;
const MIN_SAMPLE_ROWS: usize = 500;
/// The predictions of absent features that are replaced by 0 have at most this fraction of the predicted variance as
/// their total mean square. Most genes are rarely detected, so this keeps the rows sparse.
const MAX_OMITTED_FRACTION: f64 = 0.01;

/// One value for each component.
pub(crate) type Scores = [f64; MAX_RANK];

pub(crate) struct LowRankModel {
    means: Vec<f64>,
    /// The minimum and the maximum measured value of each feature, which bound its predictions.
    bounds: Vec<[f64; 2]>,
    /// Each feature's weight on the orthonormal axes. The weights beyond the rank are 0.
    axes: Vec<Scores>,
    /// The fraction of each component's variance that exceeds noise.
    signal_fractions: Scores,
    /// The variance of the predictions along each axis.
    predicted_variances: Scores,
    /// The scores of an all-zero row, `−axes · means`.
    offset: Scores,
}

/// The features that are missing in every row, and stored as 0. The default is the empty set.
#[derive(Default)]
pub(crate) struct AbsentFeatures {
    /// The scores of their means.
    mean_scores: Scores,
    /// By component: the scores of their predicted deviations, per unit of that component's score.
    predicted_scores: [Scores; MAX_RANK],
    /// The ascending features whose predictions are not negligible.
    pub predicted_features: Vec<usize>,
}

impl LowRankModel {
    /// Fits `rows` of `matrix`, which must be in random order and have a measured value of every feature.
    pub fn fit(matrix: &CsrMatrix, rows: &[usize]) -> Self {
        let feature_count = matrix.column_count();
        let stored_count: usize = rows.iter().map(|&row| matrix.get_row_values(row).len()).sum();
        let sample_size = (MAX_SAMPLE_VALUES / stored_count.div_ceil(rows.len()).max(1)).max(MIN_SAMPLE_ROWS);
        let sample_rows = &rows[..sample_size.min(rows.len())];
        let missing_count: usize = sample_rows.iter().map(|&row| matrix.count_missing_values(row)).sum();
        let (n, p) = (sample_rows.len() as f64, feature_count as f64);
        // The model has at most half as many parameters as there are measured values.
        let rank = (((n * p - missing_count as f64) / (2.0 * (n + p))) as usize).clamp(1, MAX_RANK);
        let degrees_of_freedom = ((n - 1.0 - rank as f64) * (p - rank as f64) - missing_count as f64).max(1.0);

        let mut rng = Rng::new(RngStream::Subspace, 1, 0);
        let mut sample_weight = |component| if component < rank { f64::from(rng.sample_uniform()) - 0.5 } else { 0.0 };
        let mut model = Self {
            means: matrix.compute_measured_means(rows).to_vec(),
            bounds: compute_bounds(matrix, rows),
            axes: (0..feature_count).map(|_| array::from_fn(&mut sample_weight)).collect(),
            signal_fractions: [0.0; MAX_RANK],
            predicted_variances: [0.0; MAX_RANK],
            offset: [0.0; MAX_RANK],
        };
        model.orthonormalize_axes();
        for _ in 0..FIT_ITERATION_COUNT {
            let (variances, total_variance) = model.update_axes(matrix, sample_rows);
            let noise_variance = (total_variance - variances.iter().sum::<f64>()).max(0.0) / degrees_of_freedom;
            // The largest sum of squares that a component of pure noise reaches (Marchenko and Pastur 1967).
            let noise_edge = noise_variance * (n.sqrt() + p.sqrt()).powi(2);
            model.signal_fractions =
                variances.map(|variance| if variance > noise_edge { 1.0 - noise_edge / variance } else { 0.0 });
            model.predicted_variances =
                array::from_fn(|component| model.signal_fractions[component].powi(2) * variances[component] / n);
        }
        model
    }

    /// Sums the terms of `features` once, so that the cost of a row's scores does not depend on their number.
    pub fn summarize_absent_features(&self, features: &[usize]) -> AbsentFeatures {
        let mut absent_features = AbsentFeatures::default();
        for &feature in features {
            let weights = &self.axes[feature];
            add_scaled_scores(&mut absent_features.mean_scores, self.means[feature], weights);
            izip!(&mut absent_features.predicted_scores, &self.signal_fractions, weights)
                .for_each(|(scores, fraction, weight)| add_scaled_scores(scores, fraction * weight, weights));
        }
        let compute_mean_square = |feature: usize| {
            let terms = izip!(&self.predicted_variances, &self.axes[feature]);
            self.means[feature].powi(2) + terms.map(|(variance, weight)| variance * weight * weight).sum::<f64>()
        };
        let mut remaining_square_sum = MAX_OMITTED_FRACTION * self.predicted_variances.iter().sum::<f64>();
        absent_features.predicted_features = (features.iter().map(|&feature| (feature, compute_mean_square(feature))))
            .sorted_by(|(_, left), (_, right)| left.total_cmp(right))
            .skip_while(|(_, mean_square)| {
                remaining_square_sum -= mean_square;
                remaining_square_sum >= 0.0
            })
            .map(|(feature, _)| feature)
            .sorted()
            .collect();
        absent_features
    }

    /// Returns the scores of `row`, with its NaN and `absent_features` replaced by their predictions from these scores.
    pub fn compute_scores(&self, matrix: &CsrMatrix, row: usize, absent_features: &AbsentFeatures) -> Scores {
        let (mut measured_scores, mut missing_features) = (self.offset, Vec::new());
        add_scaled_scores(&mut measured_scores, 1.0, &absent_features.mean_scores);
        for (feature, value) in matrix.iter_row(row) {
            missing_features.extend(value.is_nan().then_some(feature));
            add_scaled_scores(
                &mut measured_scores,
                if value.is_nan() { self.means[feature] } else { value.into() },
                &self.axes[feature],
            );
        }
        let mut scores = measured_scores;
        for _ in 0..MAX_SCORE_ITERATIONS {
            let mut next_scores = measured_scores;
            izip!(scores, &absent_features.predicted_scores)
                .for_each(|(score, predicted_scores)| add_scaled_scores(&mut next_scores, score, predicted_scores));
            for &feature in &missing_features {
                add_scaled_scores(
                    &mut next_scores,
                    self.predict_value(&scores, feature) - self.means[feature],
                    &self.axes[feature],
                );
            }
            let squared_change: f64 =
                izip!(&scores, &next_scores).map(|(score, next_score)| (score - next_score).powi(2)).sum();
            scores = next_scores;
            if squared_change <= SCORE_TOLERANCE * scores.iter().map(|score| score * score).sum::<f64>() {
                break;
            }
        }
        scores
    }

    pub fn predict_value(&self, scores: &Scores, feature: usize) -> f64 {
        let terms = izip!(scores, &self.signal_fractions, &self.axes[feature]);
        let deviation: f64 = terms.map(|(score, fraction, weight)| score * fraction * weight).sum();
        let [min, max] = self.bounds[feature];
        (self.means[feature] + deviation).clamp(min, max)
    }

    /// Performs one step of subspace iteration on the imputed `rows`. Returns the sum of squares of each component, and
    /// the total one.
    fn update_axes(&mut self, matrix: &CsrMatrix, rows: &[usize]) -> (Scores, f64) {
        let (mut products, mut sums) = (vec![[0.0; MAX_RANK]; self.axes.len()], vec![0.0; self.axes.len()]);
        let (mut score_sums, mut total_variance) = ([0.0; MAX_RANK], 0.0);
        let absent_features = AbsentFeatures::default();
        for &row in rows {
            let scores = self.compute_scores(matrix, row, &absent_features);
            add_scaled_scores(&mut score_sums, 1.0, &scores);
            for (feature, value) in matrix.iter_row(row) {
                let value = if value.is_nan() { self.predict_value(&scores, feature) } else { value.into() };
                add_scaled_scores(&mut products[feature], value, &scores);
                sums[feature] += value;
                total_variance += value * value;
            }
        }
        for (product, mean, sum) in izip!(&mut products, &mut self.means, sums) {
            *mean = sum / rows.len() as f64;
            add_scaled_scores(product, -*mean, &score_sums);
            total_variance -= sum * *mean;
        }
        self.axes = products;
        (self.orthonormalize_axes(), total_variance)
    }

    /// Applies Gram–Schmidt to `axes`, and updates `offset`. Returns the norm of each axis before it was normalized.
    fn orthonormalize_axes(&mut self) -> Scores {
        let mut norms = [0.0; MAX_RANK];
        for component in 0..MAX_RANK {
            let mut products = [0.0; MAX_RANK];
            self.axes.iter().for_each(|weights| add_scaled_scores(&mut products, weights[component], weights));
            let norm = products[component].sqrt();
            // An axis that is linearly dependent on the earlier ones becomes 0.
            let scale = if norm > 1e-9 * norms[0] { norm.recip() } else { 0.0 };
            for weights in &mut self.axes {
                weights[component] *= scale;
                for later_component in component + 1..MAX_RANK {
                    weights[later_component] -= weights[component] * products[later_component] * scale;
                }
            }
            norms[component] = norm;
        }
        self.offset = [0.0; MAX_RANK];
        izip!(&self.means, &self.axes).for_each(|(mean, weights)| add_scaled_scores(&mut self.offset, -mean, weights));
        norms
    }
}

/// Performs `sums += weight * values`.
fn add_scaled_scores(sums: &mut Scores, weight: f64, values: &Scores) {
    izip!(sums, values).for_each(|(sum, value)| *sum += weight * value);
}

/// Returns the minimum and the maximum of each column over `rows`, ignoring NaN.
fn compute_bounds(matrix: &CsrMatrix, rows: &[usize]) -> Vec<[f64; 2]> {
    let mut bounds = vec![(0, f64::INFINITY, f64::NEG_INFINITY); matrix.column_count()];
    for (column, value) in rows.iter().flat_map(|&row| matrix.iter_row(row)) {
        let (stored_count, min, max) = bounds[column];
        bounds[column] = (stored_count + 1, min.min(value.into()), max.max(value.into()));
    }
    let include_zeros = |(stored_count, min, max): (usize, f64, f64)| {
        if stored_count < rows.len() { [min.min(0.0), max.max(0.0)] } else { [min, max] }
    };
    bounds.into_iter().map(include_zeros).collect_vec()
}
