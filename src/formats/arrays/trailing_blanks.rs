//! Distinguishes padding from silent trials in an array without trial counts.
//!
//! A trial is blank if all its bins have the fill value. Silent trials are equally likely at any index, whatever the
//! tuning of a neuron, and padding is only at the end. A unit is a neuron or the entire population.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1, ArrayView2, s};

/// The likelihood ratio that establishes padding. Independent silent trials reach it with at most the inverse probability.
const MIN_LIKELIHOOD_RATIO: f64 = 1e3;
const MAX_LIKELIHOOD_RATIO: f64 = 1e100;
/// Trailing blanks are compared with as many trials before them, and with at least this many.
const MIN_REFERENCE_TRIAL_COUNT: usize = 12;
/// The candidates for the fraction of series that are padded.
const PADDED_FRACTIONS: [f64; 5] = [0.01, 0.03, 0.1, 0.3, 0.9];
/// A unit that is silent more often than this is sparse, and may fade out during a session. Its log likelihood ratio is
/// limited, so that rare padding is established only by the fraction `MIN_SPARSE_UNIT_FRACTION` of the units.
const MAX_DENSE_SILENCE_RATE: f64 = 0.05;
const MIN_SPARSE_UNIT_FRACTION: f64 = 0.3;
/// The limit is at least this times the padded fraction, since the unpadded units refute a large fraction.
const SPARSE_LOG_RATIO_SLOPE: f64 = 2.0;
/// The weight, in trials, of a unit's silence rate in the estimate for one of its conditions.
const UNIT_RATE_WEIGHT: f64 = 4.0;

/// The trials of one unit in one condition.
pub struct TrialSeries<'a> {
    /// For each trial, the number of bins that differ from the fill value.
    active_bin_counts: ArrayView1<'a, u32>,
    /// The number of trials up to the last one that is not blank.
    pub min_trial_count: usize,
    /// The number of blank trials among those, which are certainly silent.
    silent_trial_count: usize,
}

impl<'a> TrialSeries<'a> {
    pub fn new(active_bin_counts: ArrayView1<'a, u32>) -> Self {
        let min_trial_count = active_bin_counts.iter().rposition(|&count| count > 0).map_or(0, |index| index + 1);
        let silent_trial_count =
            active_bin_counts.slice(s![..min_trial_count]).iter().filter(|&&count| count == 0).count();
        Self { active_bin_counts, min_trial_count, silent_trial_count }
    }

    /// Returns the number of trials before the last non-blank one, which are an unbiased sample of the real trials.
    fn interior_trial_count(&self) -> usize {
        self.min_trial_count.saturating_sub(1)
    }

    /// Returns the likelihood of the indices of the blank trials if the trial count is uniformly distributed, relative
    /// to their likelihood without padding. Firing rates drift, so only the trials near the end are compared.
    fn compute_likelihood_ratio(&self) -> f64 {
        let blank_count = self.active_bin_counts.len() - self.min_trial_count;
        let start = self.min_trial_count.saturating_sub(blank_count.max(MIN_REFERENCE_TRIAL_COUNT));
        let window = self.active_bin_counts.slice(s![start..]);
        let (length, active_count) = (window.len(), window.iter().filter(|&&count| count > 0).count());
        // The ratio for a trial count c is C(length, active_count) / C(c, active_count).
        let (mut ratio, mut ratio_sum) = (1.0, 1.0);
        for trial_count in (length - blank_count + 1..=length).rev() {
            ratio = (ratio * trial_count as f64 / (trial_count - active_count) as f64).min(MAX_LIKELIHOOD_RATIO);
            ratio_sum += ratio;
        }
        ratio_sum / (length - active_count + 1) as f64
    }

    /// Returns the posterior mean of the trial count, given the silence rate of the unit in all conditions.
    fn estimate_trial_count(&self, unit_rate: f64, padded_fraction: f64) -> f64 {
        let length = self.active_bin_counts.len();
        let silence_rate = (self.silent_trial_count as f64 + UNIT_RATE_WEIGHT * unit_rate)
            / (self.interior_trial_count() as f64 + UNIT_RATE_WEIGHT);
        let (mut likelihood, mut weight_sum, mut count_sum) = (1.0, 0.0, 0.0);
        for trial_count in self.min_trial_count..=length {
            let unpadded_prior = if trial_count == length { 1.0 - padded_fraction } else { 0.0 };
            let weight = likelihood * (padded_fraction / (length + 1) as f64 + unpadded_prior);
            (weight_sum, count_sum) = (weight_sum + weight, count_sum + weight * trial_count as f64);
            likelihood *= silence_rate;
        }
        // Cross-validation needs two trials, and a unit that can be silent may have them.
        (count_sum / weight_sum).max(if unit_rate > 0.0 { length.min(2) as f64 } else { 0.0 })
    }
}

/// Returns the trial count of each of `series`, which has shape [condition, unit], or `None` if it has no padding.
pub fn infer_trial_counts(series: ArrayView2<TrialSeries>) -> Option<Array2<usize>> {
    let unit_rates = series.columns().into_iter().map(compute_silence_rate).collect_vec();
    let unit_ratios = series.columns().into_iter().map(compute_unit_likelihood_ratios).collect_vec();
    let max_sparse_log_ratio = MIN_LIKELIHOOD_RATIO.ln() / (MIN_SPARSE_UNIT_FRACTION * series.ncols() as f64);
    let compute_log_ratio = |fraction: f64| {
        let compute_unit_log_ratio = |(ratios, &silence_rate): (&Vec<f64>, &f64)| {
            let unit_log_ratio: f64 = ratios.iter().map(|ratio| (1.0 - fraction + fraction * ratio).ln()).sum();
            if silence_rate > MAX_DENSE_SILENCE_RATE {
                unit_log_ratio.min(max_sparse_log_ratio.max(SPARSE_LOG_RATIO_SLOPE * fraction))
            } else {
                unit_log_ratio
            }
        };
        izip!(&unit_ratios, &unit_rates).map(compute_unit_log_ratio).sum()
    };
    let (padded_fraction, log_ratio) = (PADDED_FRACTIONS.into_iter())
        .map(|fraction| (fraction, compute_log_ratio(fraction)))
        .max_by(|(_, left), (_, right)| f64::total_cmp(left, right))?;
    if log_ratio / estimate_dispersion(series) < MIN_LIKELIHOOD_RATIO.ln() {
        return None;
    }
    let mut trial_counts = Array2::zeros(series.dim());
    for (condition_counts, condition_series) in izip!(trial_counts.rows_mut(), series.rows()) {
        // Removing every trailing blank would raise the means of the conditions with few trials. The rounding error is
        // carried to the next unit, so that it does not add up over the population either.
        let mut rounding_error = 0.0;
        for (trial_count, series, &unit_rate) in izip!(condition_counts, condition_series, &unit_rates) {
            let estimated_trial_count = series.estimate_trial_count(unit_rate, padded_fraction) + rounding_error;
            *trial_count =
                (estimated_trial_count.round() as usize).clamp(series.min_trial_count, series.active_bin_counts.len());
            rounding_error = estimated_trial_count - *trial_count as f64;
        }
    }
    Some(trial_counts)
}

/// Returns the fraction of a unit's interior trials that are silent, or 1 if it has none.
fn compute_silence_rate(unit_series: ArrayView1<TrialSeries>) -> f64 {
    let interior_trial_count: usize = unit_series.iter().map(TrialSeries::interior_trial_count).sum();
    let silent_trial_count: usize = unit_series.iter().map(|series| series.silent_trial_count).sum();
    if interior_trial_count == 0 { 1.0 } else { silent_trial_count as f64 / interior_trial_count as f64 }
}

/// Returns the likelihood ratio of each of a unit's series. If all its trials have at least b active bins, a trailing
/// blank is further evidence, because a trial is silent with a probability of at most `exp(−b)`.
fn compute_unit_likelihood_ratios(unit_series: ArrayView1<TrialSeries>) -> Vec<f64> {
    let unpadded_bin_counts =
        unit_series.iter().flat_map(|series| series.active_bin_counts.iter().take(series.min_trial_count));
    let blank_ratio = f64::from(unpadded_bin_counts.copied().min().unwrap_or(0)).exp().min(MAX_LIKELIHOOD_RATIO);
    let compute_ratio = |series: &TrialSeries| {
        // A unit that is blank throughout a condition may be tuned to the others.
        let has_trailing_blank = (1..series.active_bin_counts.len()).contains(&series.min_trial_count);
        series.compute_likelihood_ratio() * if has_trailing_blank { blank_ratio } else { 1.0 }
    };
    unit_series.iter().map(compute_ratio).collect()
}

/// Returns the variance of the number of silent units in a trial, relative to that of independent units, and at least
/// 1. Units that are silent together count as fewer observations.
fn estimate_dispersion(series: ArrayView2<TrialSeries>) -> f64 {
    let (mut actual_variance, mut independent_variance) = (0.0, 0.0);
    for condition_series in series.rows() {
        let mut residual_sums = vec![0.0; condition_series[0].active_bin_counts.len()];
        for series in condition_series.iter().filter(|series| series.silent_trial_count > 0) {
            let silence_rate = series.silent_trial_count as f64 / series.interior_trial_count() as f64;
            for (residual_sum, &count) in
                izip!(&mut residual_sums, series.active_bin_counts).take(series.interior_trial_count())
            {
                *residual_sum += f64::from(count == 0) - silence_rate;
                independent_variance += silence_rate * (1.0 - silence_rate);
            }
        }
        actual_variance += residual_sums.iter().map(|residual_sum| residual_sum * residual_sum).sum::<f64>();
    }
    // `max` ignores the NaN of data without silent trials.
    (actual_variance / independent_variance).max(1.0)
}
