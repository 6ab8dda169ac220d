//! How much of the difference between PCA's and dPCA's explained variance is noise (Kobak et al. 2016).

use itertools::izip;

use crate::report::DpcaResult;

impl DpcaResult {
    /// Returns the percentage of the variance of the condition means that is signal, or `None` without repeated trials.
    pub fn compute_signal_percent(&self) -> Option<f64> {
        (!self.signal_variance.is_empty())
            .then(|| 100.0 * self.signal_variance.values().sum::<f64>() / self.total_variance)
    }

    /// Returns, for each number of components, the percentage points between dPCA's and PCA's cumulative variance that
    /// are above the signal level, and therefore noise. It is empty without repeated trials.
    pub fn compute_noise_gaps(&self) -> Vec<f64> {
        let Some(signal_percent) = self.compute_signal_percent() else { return vec![] };
        izip!(&self.cumulative_pca_percent, &self.cumulative_percent)
            .map(|(pca_percent, dpca_percent)| (pca_percent - dpca_percent.max(signal_percent)).max(0.0))
            .collect()
    }
}
