//! Summaries of one gene's responses over the cell types, which discount each response by its noise.

use super::estimate::Estimate;

/// The number of standard errors that is subtracted from a response or from a difference of responses.
const MARGIN_ERROR_COUNT: f32 = 2.0;
/// A gene has no specificity unless its peak response is at least this many standard errors.
const MIN_PEAK_ERROR_COUNT: f32 = 3.0;
/// Cell types whose standard errors are below this fraction of the peak response have about equal weights.
const WEIGHT_FLOOR_FRACTION: f32 = 0.1;

/// Returns the absolute response less the margin, which is negative if the response may be noise.
fn compute_lower_bound(estimate: &Estimate) -> f32 {
    estimate.response.abs() - MARGIN_ERROR_COUNT * estimate.standard_error
}

/// Returns the sum of the squared positive lower bounds of `estimates`. If there is none, it returns the highest bound,
/// so that those genes have an order too.
pub(super) fn compute_strength(estimates: &[Estimate]) -> Option<f32> {
    let bounds = estimates.iter().map(compute_lower_bound);
    let max_bound = bounds.clone().reduce(f32::max)?;
    Some(if max_bound > 0.0 { bounds.map(|bound| bound.max(0.0).powi(2)).sum() } else { max_bound })
}

/// Returns `(peak − others − 2 SE) / peak`, clipped to [0, 1]: the fraction of the peak response that the other cell
/// types lack. The peak has the highest lower bound, `others` is the precision-weighted mean of the other `estimates`
/// in its direction, and SE is the standard error of their difference.
///
/// Returns `None` with fewer than two `estimates`, or if the peak may be noise.
pub fn compute_specificity(estimates: &[Estimate]) -> Option<f32> {
    let (peak_index, peak) = (estimates.iter().enumerate())
        .max_by(|(_, left), (_, right)| compute_lower_bound(left).total_cmp(&compute_lower_bound(right)))?;
    if estimates.len() < 2 || peak.response.abs() <= MIN_PEAK_ERROR_COUNT * peak.standard_error {
        return None;
    }
    // All quantities are relative to the peak response.
    let compute_variance = |estimate: &Estimate| (estimate.standard_error / peak.response).powi(2);
    let (mut total_weight, mut weighted_sum, mut weighted_variance) = (0.0, 0.0, 0.0);
    for (_, other) in estimates.iter().enumerate().filter(|&(index, _)| index != peak_index) {
        let weight = (compute_variance(other) + WEIGHT_FLOOR_FRACTION.powi(2)).recip();
        total_weight += weight;
        weighted_sum += weight * other.response / peak.response;
        weighted_variance += weight * weight * compute_variance(other);
    }
    let difference_error = (compute_variance(peak) + weighted_variance / (total_weight * total_weight)).sqrt();
    Some((1.0 - weighted_sum / total_weight - MARGIN_ERROR_COUNT * difference_error).clamp(0.0, 1.0))
}
