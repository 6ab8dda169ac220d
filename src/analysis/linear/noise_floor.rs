//! The part of each principal component's variance that noise does not explain.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};
use unbraid_api::config::ValueScale;
use unbraid_data::PreprocessedData;

use super::pca::Pca;
use crate::metrics::eta::compute_factor_eta2;

/// A component is signal if its variance exceeds the edge by this factor, which covers the edge's sampling error.
const SIGNAL_RATIO: f64 = 1.05;
/// Data has any signal only if a component exceeds the edge by this factor. The edge assumes that all rows have equal
/// noise, and rows of unequal depth raise the largest eigenvalue of noise above it.
const DETECTION_RATIO: f64 = 1.3;
/// A component is a single feature, and not a program, if one weight has this fraction of its squared norm.
const SINGLE_FEATURE_FRACTION: f32 = 0.9;
/// A program of few rows gives a component that is barely above the edge, but has a heavy tail. Each unit of kurtosis
/// therefore counts as this fraction of the variance, up to a ratio of `MAX_TAIL_RATIO` to the edge.
const KURTOSIS_WEIGHT: f64 = 0.25;
const MAX_TAIL_RATIO: f64 = 1.4;
const EDGE_GRID_SIZE: usize = 100;

impl Pca {
    /// Returns `max(0, 1 − edge / variance)` for each component, where the edge is the largest variance that noise
    /// would give. For expression data, `variance` excludes what sequencing depth explains, since the logarithm of a
    /// normalized count depends on depth even if all cells are alike.
    pub fn estimate_signal_fractions(&self, data: &PreprocessedData) -> Array1<f64> {
        let [_, mut noise_variances] = data.dataset.matrix.compute_moments(&data.fit_rows);
        let (mut signal_count, mut noise_components) = (0, Vec::new());
        // Each component above the edge is removed from the noise, which lowers the edge.
        let edge = loop {
            let edge = compute_noise_edge(&noise_variances, data.fit_rows.len());
            let mut next_count = self.variances.iter().take_while(|&&variance| variance > SIGNAL_RATIO * edge).count();
            if next_count <= signal_count {
                // One feature of high variance would keep the edge above all later components.
                let next_axis = self.projection.to_latents.outer_iter().nth(signal_count);
                if !next_axis.is_some_and(|axis| axis.iter().any(|weight| weight.powi(2) > SINGLE_FEATURE_FRACTION)) {
                    break edge;
                }
                noise_components.push(signal_count);
                next_count = signal_count + 1;
            }
            for component in signal_count..next_count {
                noise_variances.zip_mut_with(&self.projection.to_latents.row(component), |variance, &weight| {
                    *variance = (*variance - self.variances[component] * f64::from(weight).powi(2)).max(0.0);
                });
            }
            signal_count = next_count;
        };
        let scores = self.scores.select(Axis(0), &data.fit_rows);
        let mut ratios = &self.variances * (1.0 - compute_depth_eta2(&scores, data)) / edge;
        noise_components.iter().for_each(|&component| ratios[component] = 0.0);
        if !ratios.iter().any(|&ratio| ratio > DETECTION_RATIO) {
            return Array1::zeros(ratios.len());
        }
        let tail_ratios = &self.variances * (1.0 + KURTOSIS_WEIGHT * compute_relative_kurtosis(&scores)) / edge;
        for component in (0..ratios.len()).filter(|component| !noise_components.contains(component)) {
            ratios[component] = ratios[component].max(tail_ratios[component].min(MAX_TAIL_RATIO));
        }
        ratios.mapv(|ratio| (1.0 - ratio.recip()).max(0.0))
    }
}

/// Returns each component's largest η² for a derived factor, or 0 unless the values are expression levels. `scores` has
/// the fit rows of `data`.
fn compute_depth_eta2(scores: &Array2<f32>, data: &PreprocessedData) -> Array1<f64> {
    let mut max_eta2 = Array1::zeros(scores.ncols());
    if matches!(data.value_scale, Some(ValueScale::Counts | ValueScale::Logged)) {
        for factor in &data.factors[data.selected_factor_count..] {
            let eta2 = Array1::from(compute_factor_eta2(scores.view(), &factor.select_rows(&data.fit_rows)));
            max_eta2.zip_mut_with(&eta2, |max: &mut f64, &eta2| *max = max.max(eta2));
        }
    }
    max_eta2
}

/// Returns the amount by which the kurtosis of each column of the centered `scores` exceeds the median one, or 0.
fn compute_relative_kurtosis(scores: &Array2<f32>) -> Array1<f64> {
    let squares = scores.mapv(f64::from).pow2();
    let kurtosis = squares.pow2().sum_axis(Axis(0)) * scores.nrows() as f64 / squares.sum_axis(Axis(0)).pow2();
    let median = kurtosis.iter().copied().sorted_by(f64::total_cmp).nth(kurtosis.len() / 2).unwrap_or_default();
    kurtosis.mapv(|value| (value - median).max(0.0))
}

/// Returns the upper edge of the Marchenko–Pastur law for `row_count` rows of independent features with `variances`:
/// the minimum over `0 < m < 1 / max(variances)` of `1/m + Σ v / (1 − v·m) / row_count` (Silverstein and Choi 1995).
fn compute_noise_edge(variances: &Array1<f64>, row_count: usize) -> f64 {
    let max_variance = variances.fold(f64::MIN_POSITIVE, |max, &variance| max.max(variance));
    let relative_variances = variances.iter().map(|variance| variance / max_variance).collect_vec();
    let compute_bound = |index: usize| {
        let m = index as f64 / EDGE_GRID_SIZE as f64;
        1.0 / m + relative_variances.iter().map(|v| v / (1.0 - v * m)).sum::<f64>() / row_count as f64
    };
    max_variance * (1..EDGE_GRID_SIZE).map(compute_bound).fold(f64::MAX, f64::min)
}
