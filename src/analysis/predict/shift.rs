//! Estimates the shift from the source to the target as a weighted mean of the shifts of the reference pairs.

use std::cell::OnceCell;

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis};
use unbraid_data::PreprocessedData;
use unbraid_math::gram::GramAxis;

use super::group::{MeanVector, ReferencePair, RowGroup, compute_squared_distance};
use crate::linear::linalg::Cholesky;

/// The ridge scale of a per-feature slope, as a fraction of the root mean square of the source's means.
const RIDGE_SCALE_FRACTION: f64 = 0.4;
/// The pseudocount of a fold change, as a fraction of the same.
const PSEUDOCOUNT_FRACTION: f64 = 0.1;
/// An increase scales a difference between types by the fold change to this power, so it is almost additive. A decrease
/// scales it by the fold change, since a feature cannot lose more than it has.
const INCREASE_EXPONENT: f64 = 0.1;
/// The prior variance of the source's mean around the mixture's is at least this fraction of the reference sources'.
const MIN_PRIOR_VARIANCE_FRACTION: f64 = 0.3;
const MIN_SQUARED_DISTANCE: f64 = 1e-60;

#[derive(Clone, Copy, PartialEq)]
pub enum ShiftMethod {
    /// Applies no shift.
    Zero,
    /// Weights all reference pairs equally.
    Mean,
    /// Uses only the pair that is nearest to the source.
    Nearest,
    /// Weights each pair by its inverse distance to the fourth power.
    Weighted,
    /// Uses the kriging weights, and adds a per-feature regression of the shift on the source's mean.
    MixtureWithSlope,
    /// Uses the kriging weights, denoises the source, and adjusts each pair's shift to the source's mean.
    AdjustedMixture,
    /// As `AdjustedMixture`, with equal weights.
    AdjustedMean,
}

impl ShiftMethod {
    pub fn get_label(self) -> &'static str {
        match self {
            Self::Zero => "no change",
            Self::Mean => "mean shift",
            Self::Nearest => "nearest type's shift",
            Self::Weighted => "distance-weighted shift",
            Self::MixtureWithSlope => "mixture's shift with a slope per feature",
            Self::AdjustedMixture => "adjusted shift of the closest mixture of types",
            Self::AdjustedMean => "adjusted mean shift",
        }
    }
}

pub struct ShiftEstimator<'a> {
    source: &'a RowGroup,
    /// Sorted by ascending distance.
    reference_pairs: Vec<&'a ReferencePair>,
    /// The index of each of `reference_pairs` among all pairs.
    pub pair_indices: Vec<usize>,
    /// The squared distance from `source` to the source of each of `reference_pairs`.
    pub squared_distances: Array1<f64>,
    /// The Gram matrix of the differences between `source` and the sources of `reference_pairs`.
    inner_products: OnceCell<Array2<f64>>,
}

impl<'a> ShiftEstimator<'a> {
    /// Uses the pairs at `pair_indices` of `all_pairs`, of which there must be at least one.
    pub fn new(
        source: &'a RowGroup,
        all_pairs: &'a [ReferencePair],
        pair_indices: impl Iterator<Item = usize>,
    ) -> Self {
        let compute_distance =
            |index: usize| compute_squared_distance(&all_pairs[index].source.feature_means, &source.feature_means);
        let (pair_indices, squared_distances): (Vec<_>, Vec<_>) = pair_indices
            .map(|index| (index, compute_distance(index).max(MIN_SQUARED_DISTANCE)))
            .sorted_by(|(_, left_distance), (_, right_distance)| left_distance.total_cmp(right_distance))
            .unzip();
        Self {
            source,
            reference_pairs: pair_indices.iter().map(|&index| &all_pairs[index]).collect(),
            pair_indices,
            squared_distances: squared_distances.into(),
            inner_products: OnceCell::new(),
        }
    }

    /// As `new`, with distances in another space. `products` holds the inner products of the differences between
    /// `source` and the sources of the pairs at `pair_indices`.
    pub fn from_inner_products(
        source: &'a RowGroup,
        all_pairs: &'a [ReferencePair],
        pair_indices: &[usize],
        products: &Array2<f64>,
    ) -> Self {
        let distances = products.diag();
        let order = (0..pair_indices.len())
            .sorted_by(|&left, &right| distances[left].total_cmp(&distances[right]))
            .collect_vec();
        let products = products.select(Axis(0), &order).select(Axis(1), &order);
        Self {
            source,
            reference_pairs: order.iter().map(|&index| &all_pairs[pair_indices[index]]).collect(),
            pair_indices: order.iter().map(|&index| pair_indices[index]).collect(),
            squared_distances: products.diag().mapv(|distance| distance.max(MIN_SQUARED_DISTANCE)),
            inner_products: products.into(),
        }
    }

    /// Returns the reference pair that is nearest to the source.
    pub fn get_nearest_pair(&self) -> &'a ReferencePair {
        self.reference_pairs[0]
    }

    /// Returns the weight of each reference pair under `method`. The weights sum to 1.
    fn compute_weights(&self, method: ShiftMethod) -> Array1<f64> {
        let weights = match method {
            ShiftMethod::Zero | ShiftMethod::Mean | ShiftMethod::AdjustedMean => {
                Array1::ones(self.reference_pairs.len())
            }
            ShiftMethod::Nearest => (0..self.reference_pairs.len()).map(|index| f64::from(index == 0)).collect(),
            ShiftMethod::Weighted => (self.squared_distances[0] / &self.squared_distances).pow2(),
            ShiftMethod::MixtureWithSlope | ShiftMethod::AdjustedMixture => {
                self.compute_kriging_weights().unwrap_or_else(|| self.compute_weights(ShiftMethod::Weighted))
            }
        };
        &weights / weights.sum()
    }

    /// Returns the unnormalized weights that minimize the squared distance from `source` to the weighted mean of the
    /// reference sources, plus the sampling variance of the weighted shift. Returns `None` if the system is singular.
    fn compute_kriging_weights(&self) -> Option<Array1<f64>> {
        let (pair_count, source_means) = (self.reference_pairs.len(), &self.source.feature_means);
        let compute_inner_products = || {
            let differences = Array2::from_shape_fn([pair_count, source_means.len()], |(pair_index, feature)| {
                self.reference_pairs[pair_index].source.feature_means[feature] - source_means[feature]
            });
            GramAxis::Rows.compute_gram(differences.view())
        };
        let mut costs = self.inner_products.get_or_init(compute_inner_products).clone();
        for (cost, pair) in costs.diag_mut().iter_mut().zip(&self.reference_pairs) {
            *cost += 1e-6 * *cost + pair.source.mean_variances.sum() + pair.target.mean_variances.sum();
        }
        Some(Cholesky::new(costs.view()).ok()?.solve(Array1::ones(pair_count)))
    }

    /// Returns the target's mean of every feature, as predicted by `method`.
    pub fn predict_means(&self, method: ShiftMethod, data: &PreprocessedData) -> MeanVector {
        let features = (0..self.source.feature_means.len()).collect_vec();
        self.predict_features(&[method], &features, data).remove_axis(Axis(0))
    }

    /// Returns the target's predicted means, clipped to the range of `data`, with shape [methods.len(),
    /// features.len()].
    pub fn predict_features(
        &self,
        methods: &[ShiftMethod],
        features: &[usize],
        data: &PreprocessedData,
    ) -> Array2<f64> {
        let root_mean_square = self.source.feature_means.pow2().mean().unwrap_or_default().sqrt().max(1e-30);
        let pseudocount = data.is_non_negative.then_some(PSEUDOCOUNT_FRACTION * root_mean_square);
        let mut predictions = Array2::zeros([methods.len(), features.len()]);
        for (&method, mut predicted_means) in methods.iter().zip(predictions.outer_iter_mut()) {
            let weights = self.compute_weights(method);
            for (&feature, predicted_mean) in features.iter().zip(&mut predicted_means) {
                let source_mean = self.source.feature_means[feature];
                let mean_pairs = self
                    .reference_pairs
                    .iter()
                    .map(|pair| (pair.source.feature_means[feature], pair.target.feature_means[feature]));
                let average_pairs = |compute_term: &dyn Fn(f64, f64) -> f64| {
                    izip!(mean_pairs.clone(), &weights)
                        .map(|((source, target), weight)| weight * compute_term(source, target))
                        .sum::<f64>()
                };
                let compute_shift = || average_pairs(&|source, target| target - source);
                *predicted_mean = match method {
                    ShiftMethod::Zero => source_mean,
                    ShiftMethod::Mean | ShiftMethod::Nearest | ShiftMethod::Weighted => source_mean + compute_shift(),
                    ShiftMethod::MixtureWithSlope => {
                        let residual = source_mean - average_pairs(&|source, _| source);
                        let slope = fit_slope(mean_pairs.clone(), RIDGE_SCALE_FRACTION * root_mean_square);
                        source_mean + compute_shift() + slope * residual
                    }
                    ShiftMethod::AdjustedMixture | ShiftMethod::AdjustedMean => {
                        let mixture_mean = average_pairs(&|source, _| source);
                        let denoised_mean = self.denoise_source_mean(feature, mixture_mean, &weights);
                        average_pairs(&|source, target| {
                            target + compute_gain(source, target, pseudocount) * (denoised_mean - source)
                        })
                    }
                };
            }
        }
        data.clip_to_range(predictions)
    }

    /// Shrinks the source's mean of `feature` toward `mixture_mean`, the mean of the reference sources under `weights`,
    /// to the extent that sampling error explains their difference (empirical Bayes).
    fn denoise_source_mean(&self, feature: usize, mixture_mean: f64, weights: &Array1<f64>) -> f64 {
        let (mut noise_variance, mut reference_variance) = (self.source.mean_variances[feature], 0.0);
        for (pair, weight) in izip!(&self.reference_pairs, weights) {
            noise_variance += weight * weight * pair.source.mean_variances[feature];
            reference_variance += (pair.source.feature_means[feature] - mixture_mean).powi(2) / weights.len() as f64;
        }
        let difference = self.source.feature_means[feature] - mixture_mean;
        let prior_variance =
            (difference.powi(2) - noise_variance).max(MIN_PRIOR_VARIANCE_FRACTION * reference_variance);
        mixture_mean + difference * prior_variance / (prior_variance + noise_variance).max(f64::MIN_POSITIVE)
    }
}

/// Returns the factor by which a change of the mean from `source` to `target` scales a difference between two types.
/// `pseudocount` is `None` for data with negative values, whose changes are additive.
fn compute_gain(source: f64, target: f64, pseudocount: Option<f64>) -> f64 {
    let fold_change = pseudocount.map_or(1.0, |pseudocount| (target + pseudocount) / (source + pseudocount));
    if fold_change > 1.0 { fold_change.powf(INCREASE_EXPONENT) } else { fold_change }
}

/// Returns the slope of a ridge regression of `target - source` on `source`, over the `(source, target)` values of
/// `mean_pairs`. The penalty is `ridge_scale²` per pair.
fn fit_slope(mean_pairs: impl Iterator<Item = (f64, f64)> + Clone, ridge_scale: f64) -> f64 {
    let pair_count = mean_pairs.clone().count() as f64;
    let center = mean_pairs.clone().map(|(source, _)| source).sum::<f64>() / pair_count;
    let (product_sum, square_sum) = mean_pairs.fold((0.0, 0.0), |(product_sum, square_sum), (source, target)| {
        (product_sum + (source - center) * (target - source), square_sum + (source - center).powi(2))
    });
    product_sum / (square_sum + pair_count * ridge_scale * ridge_scale)
}
