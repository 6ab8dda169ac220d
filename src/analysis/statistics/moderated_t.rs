//! The moderated t-test (Smyth 2004), which shrinks the variance of each gene toward a prior that is fitted to many.

use itertools::Itertools;
use special::{Beta, Gamma};

/// Fewer variances do not determine a prior.
const MIN_PRIOR_SAMPLE_SIZE: usize = 10;
/// The lower bound of a variance whose logarithm is taken. Variances must be standardized to the order of 1.
const MIN_VARIANCE: f64 = 1e-5;
const HALF_PRIOR_DEGREES_RANGE: [f64; 2] = [1e-3, 1e4];
const BISECTION_STEP_COUNT: usize = 24;

/// An estimate of a variance, or a scaled inverse χ² prior. The default has no information.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variance {
    pub value: f64,
    pub degrees_of_freedom: f64,
}

impl Variance {
    /// Fits a prior to the mean and the variance of the logarithms of `variances` (Smyth 2004, section 6.2).
    ///
    /// For the prior's degrees of freedom, the variance of the logarithms is raised by its standard error. With few
    /// replicates it is often underestimated, which would give the prior infinite weight.
    pub fn fit_prior(variances: &[Self]) -> Self {
        if variances.len() < MIN_PRIOR_SAMPLE_SIZE {
            return Self::default();
        }
        let sample_size = variances.len() as f64;
        let compute_log_bias = |half_degrees: f64| half_degrees.digamma() - half_degrees.ln();
        let log_variances = (variances.iter())
            .map(|variance| variance.value.max(MIN_VARIANCE).ln() - compute_log_bias(variance.degrees_of_freedom / 2.0))
            .collect_vec();
        let (log_mean, log_spread) = compute_mean_and_variance(&log_variances);
        let squared_deviations = log_variances.iter().map(|value| (value - log_mean).powi(2)).collect_vec();
        let spread_error = (compute_mean_and_variance(&squared_deviations).1 / sample_size).sqrt();
        let sampling_spread =
            variances.iter().map(|variance| (variance.degrees_of_freedom / 2.0).trigamma()).sum::<f64>() / sample_size;
        let prior_spread = (log_spread - sampling_spread).max(0.0);
        let [half_degrees, min_half_degrees] = [prior_spread, prior_spread + spread_error]
            .map(|spread| solve_decreasing(HALF_PRIOR_DEGREES_RANGE, spread, |argument| argument.trigamma()));
        Self { value: (log_mean + compute_log_bias(half_degrees)).exp(), degrees_of_freedom: 2.0 * min_half_degrees }
    }

    /// Returns the posterior of this estimate under `prior`.
    #[must_use]
    pub fn moderate(self, prior: Self) -> Self {
        let degrees_of_freedom = self.degrees_of_freedom + prior.degrees_of_freedom;
        let sum_of_squares = self.degrees_of_freedom * self.value + prior.degrees_of_freedom * prior.value;
        Self { value: (sum_of_squares / degrees_of_freedom).max(MIN_VARIANCE), degrees_of_freedom }
    }
}

/// Returns the two-sided p-value of `t_statistic` under Student's distribution.
pub fn compute_p_value(t_statistic: f64, degrees_of_freedom: f64) -> f64 {
    let (argument, half_degrees) =
        (degrees_of_freedom / (degrees_of_freedom + t_statistic.powi(2)), degrees_of_freedom / 2.0);
    // `inc_beta` does not terminate on NaN.
    if argument.is_nan() { f64::NAN } else { argument.inc_beta(half_degrees, 0.5, half_degrees.ln_beta(0.5)) }
}

/// Returns the argument at which the decreasing `function` equals `target`, or the nearest end of the positive range.
pub(crate) fn solve_decreasing([mut lower, mut upper]: [f64; 2], target: f64, function: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..BISECTION_STEP_COUNT {
        let midpoint = (lower * upper).sqrt();
        *(if function(midpoint) > target { &mut lower } else { &mut upper }) = midpoint;
    }
    (lower * upper).sqrt()
}

fn compute_mean_and_variance(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
}
