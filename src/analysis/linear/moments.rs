//! The condition means of the trials, and the trial-to-trial noise around them.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis, Zip, s};
use unbraid_api::config::NoiseModel;
use unbraid_math::{csr_matrix::CsrMatrix, gram::GramAxis};

use super::{
    design::Design,
    trials::{Session, Trials, append_values_by_bin},
};

/// The approximate number of dense rows of deviations that are in memory at a time.
const DEVIATION_CHUNK_ROW_COUNT: usize = 2_000;

pub enum NoiseCovariance {
    Diagonal(Array1<f64>),
    Full(Array2<f64>),
}

/// The first and second moments of the trials in each condition.
pub struct Moments {
    /// Shape [point_count, feature_count], including the imputed conditions.
    pub means: Array2<f64>,
    /// Shape [condition_count, feature_count].
    pub trial_counts: Array2<f64>,
    /// The squared deviations from `means`, summed over trials and time bins. Shape [condition_count, feature_count].
    pub squared_deviations: Array2<f64>,
    /// The Gram matrix of the deviations, with shape [feature_count, feature_count]. Only for [`NoiseModel::Full`].
    pub deviation_gram: Option<Array2<f64>>,
}

impl Moments {
    pub fn new(trials: &Trials, design: &Design, noise_model: NoiseModel) -> Self {
        let (feature_count, bin_count) = (trials.feature_count, design.bin_count);
        let mut means = Vec::with_capacity(design.point_count() * feature_count);
        let mut trial_counts = Array2::zeros([design.condition_count(), feature_count]);
        let mut squared_deviations = Array2::zeros(trial_counts.dim());
        let mut deviation_gram = (noise_model == NoiseModel::Full).then(|| Array2::zeros([feature_count; 2]));
        // The sum and the sum of squares of each column. The sum is then replaced by the mean.
        let mut accumulators = vec![[0.0; 2]; feature_count * bin_count];
        for condition in 0..design.condition_count() {
            accumulators.fill([0.0; 2]);
            for Session { feature_range, condition_trials, .. } in &trials.sessions {
                let trial_count = condition_trials[condition].len() as f64;
                trial_counts.slice_mut(s![condition, feature_range.clone()]).fill(trial_count);
                for &trial in &condition_trials[condition] {
                    trials.visit_entries(trial, |column, value| {
                        let ([sum, sum_of_squares], value) = (&mut accumulators[column], f64::from(value));
                        (*sum, *sum_of_squares) = (*sum + value, *sum_of_squares + value * value);
                    });
                }
            }
            for (feature_accumulators, squared_deviation, trial_count) in izip!(
                accumulators.chunks_exact_mut(bin_count),
                squared_deviations.row_mut(condition),
                trial_counts.row(condition)
            ) {
                for [sum, sum_of_squares] in feature_accumulators {
                    let mean = *sum / f64::max(*trial_count, 1.0);
                    *squared_deviation += *sum_of_squares - *sum * mean;
                    *sum = mean;
                }
            }
            append_values_by_bin(&mut means, &accumulators, bin_count, |[mean, _]| mean);
            if let Some(gram) = &mut deviation_gram {
                let condition_means = &means[condition * bin_count * feature_count..];
                *gram += &compute_deviation_gram(trials, condition, condition_means, bin_count);
            }
        }
        let mut means = trials.reshape_to_points(means);
        design.impute_missing_means(&mut means);
        Self { means, trial_counts, squared_deviations, deviation_gram }
    }

    /// Returns `C_noise`, with the scaling of the dPCA toolbox.
    pub fn compute_noise_covariance(&self, design: &Design, noise_model: NoiseModel) -> NoiseCovariance {
        let measured_condition_count = design.is_imputed.iter().filter(|&&is_imputed| !is_imputed).count() as f64;
        let trial_counts = self.trial_counts.sum_axis(Axis(0));
        match &self.deviation_gram {
            Some(gram) => NoiseCovariance::Full(gram * (design.condition_count() as f64 / trial_counts[0])),
            None if noise_model == NoiseModel::None => NoiseCovariance::Diagonal(Array1::zeros(trial_counts.len())),
            None => {
                let sums_of_squares = self.squared_deviations.sum_axis(Axis(0)).mapv(|sum| sum.max(0.0));
                NoiseCovariance::Diagonal(sums_of_squares * measured_condition_count / trial_counts)
            }
        }
    }

    /// Returns the covariance of the noise in the measured means, summed over features and bins, with shape
    /// [condition_count, condition_count]. Returns `None` without repeated trials.
    ///
    /// The means of two conditions covary if they share samples. `matrix` has the rows of `trials`, and may contain NaN.
    pub fn compute_mean_covariance(&self, trials: &Trials, matrix: &CsrMatrix) -> Option<Array2<f64>> {
        let mut covariance = Array2::from_diag(&self.compute_residual_variances()?);
        let (session, mut trials_by_sample) = (&trials.sessions[0], vec![Vec::new(); trials.count_samples()]);
        for (condition, condition_trials) in session.condition_trials.iter().enumerate() {
            for &trial in condition_trials {
                if let Some(sample) = trials.get_sample(session, trial).filter(|_| condition_trials.len() > 1) {
                    trials_by_sample[sample].push((condition, trial));
                }
            }
        }
        for sample_trials in trials_by_sample.iter().filter(|sample_trials| sample_trials.len() > 1) {
            let conditions = sample_trials.iter().map(|&(condition, _)| condition).collect_vec();
            let mut deviations = -self.means.select(Axis(0), &conditions);
            for (mut deviation, &(condition, trial)) in deviations.outer_iter_mut().zip(sample_trials) {
                matrix.iter_row(trial.row()).for_each(|(feature, value)| deviation[feature] += f64::from(value));
                let trial_count = self.trial_counts[[condition, 0]];
                let scale = (trial_count * (trial_count - 1.0)).sqrt().recip();
                deviation.mapv_inplace(|value| if value.is_nan() { 0.0 } else { value * scale });
            }
            for ((i, j), &product) in GramAxis::Rows.compute_gram(deviations.view()).indexed_iter() {
                if i != j {
                    covariance[[conditions[i], conditions[j]]] += product;
                }
            }
        }
        Some(covariance)
    }

    /// Returns the variance that trial-to-trial noise adds to each measured mean, or `None` without repeated trials.
    fn compute_residual_variances(&self) -> Option<Array1<f64>> {
        let degrees_of_freedom = self.trial_counts.mapv(|trial_count| (trial_count - 1.0).max(0.0)).sum_axis(Axis(0));
        let pooled_variances =
            self.squared_deviations.sum_axis(Axis(0)) / degrees_of_freedom.mapv(|degree_count| degree_count.max(1.0));
        let residual_variances = Zip::from(&self.squared_deviations)
            .and(&self.trial_counts)
            .and_broadcast(&pooled_variances)
            .map_collect(|squared_deviation, &trial_count, pooled_variance| {
                if trial_count > 1.0 {
                    squared_deviation / (trial_count * (trial_count - 1.0))
                } else {
                    trial_count * pooled_variance
                }
            });
        (degrees_of_freedom.sum() > 0.0).then(|| residual_variances.sum_axis(Axis(1)))
    }
}

/// Returns the Gram matrix of the deviations of `condition`'s trials from `means`. `trials` must have one session.
fn compute_deviation_gram(trials: &Trials, condition: usize, means: &[f64], bin_count: usize) -> Array2<f64> {
    let (mut gram, mut row_buffer) = (Array2::zeros([trials.feature_count; 2]), vec![0.0; means.len()]);
    for chunk in trials.sessions[0].condition_trials[condition].chunks(1 + DEVIATION_CHUNK_ROW_COUNT / bin_count) {
        let mut deviations = Vec::with_capacity(chunk.len() * means.len());
        chunk.iter().for_each(|&trial| trials.append_trials([trial], &mut row_buffer, &mut deviations));
        deviations.iter_mut().zip(means.iter().cycle()).for_each(|(value, mean)| *value -= mean);
        gram += &GramAxis::Columns.compute_gram(trials.reshape_to_points(deviations).view());
    }
    gram
}
