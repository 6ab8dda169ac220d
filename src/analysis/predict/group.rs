//! Groups of rows, and the features that differ between two groups.

use itertools::Itertools;
use ndarray::Array1;
use unbraid_data::PreprocessedData;
use unbraid_math::rng::{Rng, RngStream};

const DEG_COUNT: usize = 100;

/// One mean for each feature.
pub type MeanVector = Array1<f64>;

pub struct RowGroup {
    pub name: String,
    /// The row indices, in random order.
    pub rows: Vec<usize>,
    pub feature_means: MeanVector,
    pub feature_variances: Array1<f64>,
    /// The squared standard error of each of `feature_means`.
    pub(super) mean_variances: Array1<f64>,
}

impl RowGroup {
    pub(super) fn new(data: &PreprocessedData, name: String, mut rows: Vec<usize>) -> Self {
        let [feature_means, feature_variances] = data.compute_moments(&rows);
        Rng::new(RngStream::Subset, 3, 0).shuffle(&mut rows);
        Self {
            name,
            mean_variances: &feature_variances / rows.len().max(1) as f64,
            rows,
            feature_means,
            feature_variances,
        }
    }
}

/// The rows of another cell type at the source levels and at the target levels of the changed factors.
pub struct ReferencePair {
    pub source: RowGroup,
    pub target: RowGroup,
}

/// Returns the differentially expressed genes (DEGs): the `DEG_COUNT` features with the largest absolute Welch
/// t-statistic between `source` and `target`, in descending order. The lower index breaks a tie.
pub fn find_degs(source: &RowGroup, target: &RowGroup) -> Vec<usize> {
    let compute_t_statistic = |feature: usize| {
        let variance = source.mean_variances[feature] + target.mean_variances[feature];
        (target.feature_means[feature] - source.feature_means[feature]).abs() / variance.sqrt().max(1e-12)
    };
    (0..source.feature_means.len())
        .map(|feature| (feature, compute_t_statistic(feature)))
        .k_largest_by(DEG_COUNT, |(left_feature, left_t), (right_feature, right_t)| {
            left_t.total_cmp(right_t).then(right_feature.cmp(left_feature))
        })
        .map(|(feature, _)| feature)
        .collect()
}

pub fn compute_squared_distance(x: &MeanVector, y: &MeanVector) -> f64 {
    x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum()
}
