//! A hurdle model of a non-negative feature: a fraction of zeros, and a distribution of the positive values. It
//! predicts how both change with the feature's mean.

use itertools::Itertools;
use unbraid_math::csr_matrix::CsrMatrix;

/// A bin of the trend has this many features, or a quarter as many as all bins with higher means if that is more.
const MIN_BIN_SIZE: usize = 8;
/// A reference feature with this many positive values gets half of its weight.
const HALF_WEIGHT_POSITIVE_COUNT: f64 = 10.0;

/// The parameters of a feature's distribution other than its mean.
#[derive(Clone, Copy, Default)]
pub struct HurdleShape {
    /// The mean of the positive values minus the mean of all values. It is 0 for a feature without zeros.
    pub mean_gap: f64,
    /// The standard deviation of the positive values.
    pub positive_deviation: f64,
}

impl HurdleShape {
    fn add_scaled(self, weight: f64, other: Self) -> Self {
        Self {
            mean_gap: self.mean_gap + weight * other.mean_gap,
            positive_deviation: self.positive_deviation + weight * other.positive_deviation,
        }
    }
}

#[derive(Clone, Copy)]
struct FeatureFit {
    mean: f64,
    positive_count: f64,
    /// The feature's shape minus the trend at `mean`.
    residual: HurdleShape,
}

/// The hurdle models of all features in one group of rows.
#[derive(Clone)]
pub struct HurdleFit {
    features: Vec<FeatureFit>,
    /// The average mean and shape of each bin of features, by ascending mean.
    trend: Vec<(f64, HurdleShape)>,
}

impl HurdleFit {
    /// `rows` must not be empty.
    pub fn new(matrix: &CsrMatrix, rows: &[usize]) -> Self {
        let mut power_sums = vec![[0.0; 3]; matrix.column_count()];
        for (feature, value) in rows.iter().flat_map(|&row| matrix.iter_row(row)).filter(|&(_, value)| value > 0.0) {
            let ([count, sum, square_sum], value) = (&mut power_sums[feature], f64::from(value));
            (*count, *sum, *square_sum) = (*count + 1.0, *sum + value, *square_sum + value * value);
        }
        let fit_feature = |&[count, sum, square_sum]: &[f64; 3]| {
            let (mean, positive_mean) = (sum / rows.len() as f64, sum / count.max(1.0));
            let positive_deviation = (square_sum / count.max(1.0) - positive_mean.powi(2)).max(0.0).sqrt();
            (mean, HurdleShape { mean_gap: positive_mean - mean, positive_deviation }, count)
        };
        let features = power_sums.iter().map(fit_feature).collect_vec();
        let trend_points = features.iter().filter(|(.., count)| *count > 1.0).map(|&(mean, shape, _)| (mean, shape));
        let trend = fit_trend(trend_points.collect());
        let subtract_trend = |(mean, shape, positive_count): (f64, HurdleShape, f64)| FeatureFit {
            mean,
            positive_count,
            residual: shape.add_scaled(-1.0, interpolate_trend(&trend, mean)),
        };
        Self { features: features.into_iter().map(subtract_trend).collect(), trend }
    }

    /// Returns the shape of `feature` at the positive `mean`: the trend over all features, plus the feature's residual
    /// in this group and then in `reference`, each to the extent that its mean there is close to `mean`.
    pub fn predict_shape(&self, feature: usize, mean: f64, reference: Option<&Self>) -> HurdleShape {
        let compute_similarity = |fit: FeatureFit| fit.mean.min(mean) / fit.mean.max(mean);
        let own_weight = compute_similarity(self.features[feature]);
        let mut shape = interpolate_trend(&self.trend, mean).add_scaled(own_weight, self.features[feature].residual);
        if let Some(fit) = reference.map(|reference| reference.features[feature]) {
            let reliability = fit.positive_count / (fit.positive_count + HALF_WEIGHT_POSITIVE_COUNT);
            shape = shape.add_scaled((1.0 - own_weight) * compute_similarity(fit) * reliability, fit.residual);
        }
        HurdleShape { mean_gap: shape.mean_gap.max(0.0), positive_deviation: shape.positive_deviation.max(0.0) }
    }
}

/// Averages `points` in bins of similar means. The bins are narrowest at high means, where features are few.
fn fit_trend(mut points: Vec<(f64, HurdleShape)>) -> Vec<(f64, HurdleShape)> {
    points.sort_by(|(left_mean, _), (right_mean, _)| right_mean.total_cmp(left_mean));
    let (mut trend, mut start) = (Vec::new(), 0);
    while start < points.len() {
        let bin = &points[start..points.len().min(start + MIN_BIN_SIZE.max(start / 4))];
        let weight = 1.0 / bin.len() as f64;
        trend.push(bin.iter().fold((0.0, HurdleShape::default()), |(bin_mean, bin_shape), &(mean, shape)| {
            (bin_mean + weight * mean, bin_shape.add_scaled(weight, shape))
        }));
        start += bin.len();
    }
    trend.reverse();
    trend
}

/// Interpolates linearly, and is constant beyond both ends of `trend`.
fn interpolate_trend(trend: &[(f64, HurdleShape)], mean: f64) -> HurdleShape {
    let (lower_bins, upper_bins) = trend.split_at(trend.partition_point(|&(bin_mean, _)| bin_mean < mean));
    match (lower_bins.last(), upper_bins.first()) {
        (Some(&(lower_mean, lower_shape)), Some(&(upper_mean, upper_shape))) => lower_shape
            .add_scaled((mean - lower_mean) / (upper_mean - lower_mean), upper_shape.add_scaled(-1.0, lower_shape)),
        (Some(&(_, shape)), None) | (None, Some(&(_, shape))) => shape,
        (None, None) => HurdleShape::default(),
    }
}
