//! The condition means of a matrix with missing values.
//!
//! The trials hold values that were imputed without labels, so that no test split or shuffle sees its labels in them.
//! Such values shrink toward the overall mean, so the reported fit does not use them.

use itertools::{Itertools, izip};
use unbraid_core::text::pluralize;
use unbraid_math::csr_matrix::CsrMatrix;

use super::{design::Design, moments::Moments, trials::Trials};

impl Moments {
    /// Replaces the moments of `trials`, which must be cells or samples, with those of the values that are not NaN in
    /// the same rows of `measured_matrix`. Returns a note if a condition has no such value of a feature.
    pub(super) fn restrict_to_measured_values(
        &mut self,
        measured_matrix: &CsrMatrix,
        trials: &Trials,
        design: &Design,
    ) -> Option<String> {
        let mut unmeasured_count = 0;
        for (condition, condition_trials) in trials.sessions[0].condition_trials.iter().enumerate() {
            let rows = condition_trials.iter().map(|trial| trial.row()).collect_vec();
            let mut accumulators = vec![(rows.len() as f64, 0.0, 0.0); trials.feature_count];
            for (feature, value) in rows.iter().flat_map(|&row| measured_matrix.iter_row(row)) {
                let ((measured_count, sum, sum_of_squares), value) = (&mut accumulators[feature], f64::from(value));
                if value.is_nan() {
                    *measured_count -= 1.0;
                } else {
                    (*sum, *sum_of_squares) = (*sum + value, *sum_of_squares + value * value);
                }
            }
            let n = rows.len() as f64;
            for ((m, sum, sum_of_squares), mean, squared_deviation) in
                izip!(accumulators, self.means.row_mut(condition), self.squared_deviations.row_mut(condition))
            {
                unmeasured_count += usize::from(m == 0.0 && n > 0.0);
                if m > 0.0 {
                    *mean = sum / m;
                }
                // With this scale, the `n` trials imply the squared standard error of the `m` measured values.
                if m > 1.0 {
                    *squared_deviation = (sum_of_squares - sum * *mean) * n * (n - 1.0) / (m * (m - 1.0));
                }
            }
        }
        design.impute_missing_means(&mut self.means);
        (unmeasured_count > 0).then(|| {
            let count_text = pluralize(unmeasured_count, "mean");
            format!("Imputed from other features: {count_text} of a feature that is missing throughout a condition.")
        })
    }
}
