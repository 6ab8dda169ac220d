//! The mean of a score over the folds, with its confidence interval.

/// The 0.975 quantiles of Student's t distribution with 1 to 4 degrees of freedom.
const SMALL_T_QUANTILES: [f64; 4] = [12.706_204_736, 4.302_652_730, 3.182_446_305, 2.776_445_105];
const NORMAL_QUANTILE: f64 = 1.959_963_984_540_054;

pub struct MeanEstimate {
    pub mean: f64,
    /// The 95 % t interval.
    pub interval: [f64; 2],
}

/// Returns `None` for fewer than two `values`.
pub fn estimate_mean(values: &[f64]) -> Option<MeanEstimate> {
    let degrees_of_freedom = values.len().checked_sub(1).filter(|&count| count > 0)?;
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / degrees_of_freedom as f64;
    let half_width = compute_t_quantile(degrees_of_freedom) * (variance / values.len() as f64).sqrt();
    Some(MeanEstimate { mean, interval: [mean - half_width, mean + half_width] })
}

/// Returns the 0.975 quantile. Beyond the table it uses Abramowitz and Stegun (1964), 26.7.5.
fn compute_t_quantile(degrees_of_freedom: usize) -> f64 {
    SMALL_T_QUANTILES.get(degrees_of_freedom - 1).copied().unwrap_or_else(|| {
        let square = NORMAL_QUANTILE * NORMAL_QUANTILE;
        let terms = [
            1.0,
            (square + 1.0) / 4.0,
            ((5.0 * square + 16.0) * square + 3.0) / 96.0,
            (((3.0 * square + 19.0) * square + 17.0) * square - 15.0) / 384.0,
            ((((79.0 * square + 776.0) * square + 1482.0) * square - 1920.0) * square - 945.0) / 92_160.0,
        ];
        NORMAL_QUANTILE * terms.iter().rfold(0.0, |sum, term| sum / degrees_of_freedom as f64 + term)
    })
}
