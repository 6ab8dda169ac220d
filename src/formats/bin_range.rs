//! Selects one range of time bins for trials that were observed in different ranges.

use std::ops::Range;

use itertools::{Itertools, chain, iproduct};
use unbraid_api::factor::Factor;

/// At most about this many starts of a bin range are compared, and as many ends.
const MAX_CANDIDATE_COUNT: usize = 50;
/// A level is protected if it has this many trials, and at least this fraction of its factor's mean trials per level.
const MIN_LEVEL_TRIAL_COUNT: usize = 4;
const MIN_LEVEL_SIZE_RATIO: f64 = 0.25;

/// Returns the bin range that maximizes the number of retained values times the smallest retained fraction of a level's
/// trials. A few short trials are thereby removed, and a level of short trials shortens all trials.
pub fn select_bins(trial_runs: &[Vec<Range<usize>>], factors: &[Factor]) -> Option<Range<usize>> {
    let trials = trial_runs.iter().positions(|runs| !runs.is_empty()).collect_vec();
    let mut groups = vec![(0..trials.len()).collect_vec()];
    for factor in factors.iter().filter(|factor| !factor.is_binned()) {
        let min_size = (MIN_LEVEL_SIZE_RATIO * trials.len() as f64 / factor.levels.len() as f64) as usize;
        let levels = factor.select_rows(&trials).group_rows_by_level().into_iter();
        groups.extend(levels.filter(|level_trials| level_trials.len() >= min_size.max(MIN_LEVEL_TRIAL_COUNT)));
    }
    let list_candidates = |get_bound: fn(&Range<usize>) -> usize| {
        let bounds = trial_runs.iter().flatten().map(get_bound).sorted().dedup().collect_vec();
        let stride = bounds.len().div_ceil(MAX_CANDIDATE_COUNT).max(1);
        chain(bounds.iter().step_by(stride), bounds.last()).copied().dedup().collect_vec()
    };
    let score_bins = |bins: Range<usize>| {
        let contains_bins = |run: &Range<usize>| run.start <= bins.start && bins.end <= run.end;
        let is_retained = trials.iter().map(|&trial| trial_runs[trial].iter().any(contains_bins)).collect_vec();
        let compute_fraction =
            |group: &Vec<usize>| group.iter().filter(|&&index| is_retained[index]).count() as f64 / group.len() as f64;
        let value_count = bins.len() as f64 * compute_fraction(&groups[0]);
        // `value_count` decides if every range loses a level.
        ([value_count * groups.iter().map(compute_fraction).fold(1.0, f64::min), value_count], bins)
    };
    let candidates = iproduct!(list_candidates(|run| run.start), list_candidates(|run| run.end));
    let scored_ranges = candidates.filter(|(start, end)| start < end).map(|(start, end)| score_bins(start..end));
    scored_ranges
        .max_by(|(left, _), (right, _)| left.partial_cmp(right).expect("no group is empty"))
        .map(|(_, bins)| bins)
}
