//! Train/test splits that hold out one trial of each session and condition.

use itertools::{Itertools, izip};
use ndarray::Array2;
use unbraid_math::rng::Rng;

use super::{
    design::Design,
    moments::Moments,
    trials::{Session, Trial, Trials},
};

/// One held-out trial of each session and condition, and the moments of the remaining trials.
pub struct TestSplit {
    pub train_moments: Moments,
    /// Shape [point_count, feature_count]. A condition that is not testable holds its mean.
    pub test_points: Array2<f64>,
    /// The rows whose Gram matrix the caller must subtract from `train_moments.deviation_gram`, if that exists.
    pub removed_deviations: Option<Array2<f64>>,
}

/// Removes a random trial of each condition in `testable_mask` from `moments`, by reversing Welford's update.
///
/// If the trials have samples, each condition holds out its first sample in one random order of all samples, so that a test
/// sample is excluded from all of its conditions.
pub fn draw_test_split(
    trials: &Trials,
    design: &Design,
    moments: &Moments,
    testable_mask: &[bool],
    split_index: usize,
    rng: &mut Rng,
) -> TestSplit {
    let (feature_count, condition_length) = (trials.feature_count, trials.feature_count * design.bin_count);
    let (mut trial_counts, mut squared_deviations) = (moments.trial_counts.clone(), moments.squared_deviations.clone());
    let mut train_means = Vec::with_capacity(moments.means.len());
    let mut test_points = Vec::with_capacity(moments.means.len());
    let mut row_buffer = vec![0.0; condition_length];
    let mut sample_keys = (0..trials.count_samples()).map(|_| 1 + rng.sample_index(1 << 30)).collect_vec();
    if let Some(cycle_index) = split_index.checked_rem(trials.sample_cycle.len()) {
        sample_keys[trials.sample_cycle[cycle_index]] = 0;
    }
    let mut select_test_trial = |session: &Session, candidates: &[Trial]| {
        if sample_keys.is_empty() {
            rng.sample_item(candidates)
        } else {
            *candidates
                .iter()
                .min_by_key(|&&trial| trials.get_sample(session, trial).map(|sample| sample_keys[sample]))
                .expect("a testable condition has at least 2 trials")
        }
    };
    let full_means = moments.means.as_slice().expect("`moments.means` is row-major");
    for (condition, condition_means) in full_means.chunks_exact(condition_length).enumerate() {
        if !testable_mask[condition] {
            train_means.extend_from_slice(condition_means);
            test_points.extend_from_slice(condition_means);
            continue;
        }
        let test_trials =
            trials.sessions.iter().map(|session| select_test_trial(session, &session.condition_trials[condition]));
        trials.append_trials(test_trials, &mut row_buffer, &mut test_points);
        trial_counts.row_mut(condition).mapv_inplace(|trial_count| trial_count - 1.0);
        let trial_weights = trial_counts.row(condition).iter().map(|trial_count| trial_count.recip()).collect_vec();
        let sums_of_squares =
            squared_deviations.row_mut(condition).into_slice().expect("`squared_deviations` is row-major");
        let test_bins = test_points[condition * condition_length..].chunks_exact(feature_count);
        for (bin_means, test_values) in condition_means.chunks_exact(feature_count).zip(test_bins) {
            let iter_deviations = || {
                izip!(bin_means, test_values, &trial_weights).map(|(mean, value, weight)| (mean, value - mean, weight))
            };
            train_means.extend(iter_deviations().map(|(mean, deviation, weight)| mean - deviation * weight));
            for (sum_of_squares, (_, deviation, weight)) in sums_of_squares.iter_mut().zip(iter_deviations()) {
                *sum_of_squares -= deviation * deviation * (1.0 + weight);
            }
        }
    }
    let (mut means, test_points) = (trials.reshape_to_points(train_means), trials.reshape_to_points(test_points));
    design.impute_missing_means(&mut means);
    let removed_deviations = moments.deviation_gram.is_some().then(|| {
        let point_scales = Array2::from_shape_fn([design.point_count(), 1], |(point, _)| {
            let condition = point / design.bin_count;
            (moments.trial_counts[[condition, 0]] / trial_counts[[condition, 0]].max(1.0)).sqrt()
        });
        (&test_points - &moments.means) * point_scales
    });
    let deviation_gram = moments.deviation_gram.clone();
    let train_moments = Moments { means, trial_counts, squared_deviations, deviation_gram };
    TestSplit { train_moments, test_points, removed_deviations }
}
