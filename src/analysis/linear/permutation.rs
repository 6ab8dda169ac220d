//! Label permutations that generate the null distribution of the significance test.
//!
//! One factor is permuted at a time, within the levels of the others, so that their real effects stay in the data. The
//! trials of one sample share noise, so they are relabeled together.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use indexmap::{IndexMap, IndexSet};
use itertools::{Itertools, izip};
use unbraid_math::rng::{Rng, RngStream};

use super::{
    design::Design,
    trials::{Trial, Trials},
};

/// The permutations are exhausted after this many consecutive duplicates for each one that was found. The probability
/// that a further one exists is then below e⁻³⁰.
const DUPLICATES_PER_PERMUTATION: usize = 30;

/// The units within which, or between which, levels are exchanged.
#[derive(PartialEq, Eq, Hash)]
enum Stratum {
    /// A sample that has several levels.
    Sample(usize),
    /// The samples with one level that have the same block, and the same levels of the other between-sample factors.
    Block(usize, Vec<usize>),
}

/// Draws the permutations of one factor without replacement. A *unit* is the trials of one sample with one level.
///
/// Labelings that differ only in the names of the levels give the same test statistic, so they count as one. None is
/// equivalent to the true labeling.
pub struct PermutationSampler<'a> {
    trials: &'a Trials,
    design: &'a Design,
    pub factor_index: usize,
    /// The unit of each trial, in the order of the sessions and conditions.
    trial_units: Vec<usize>,
    /// The level of each unit in the latest permutation.
    unit_levels: Vec<usize>,
    stratum_units: Vec<Vec<usize>>,
    /// The hashes of the true labeling and of the permutations drawn so far.
    labeling_hashes: HashSet<u64>,
    rng: Rng,
}

impl<'a> PermutationSampler<'a> {
    /// `sample_blocks` has the block of each sample of `trials`, or is empty.
    pub fn new(
        trials: &'a Trials,
        design: &'a Design,
        sample_blocks: &[usize],
        factor_index: usize,
        seed: u32,
    ) -> Self {
        let condition_levels =
            (0..design.condition_count()).map(|condition| design.combinations.decode_levels(condition)).collect_vec();
        // Each sample's block, and its level of each factor, which is `None` if it has several.
        let mut samples = IndexMap::<usize, (usize, Vec<Option<usize>>)>::new();
        let (mut units, mut trial_units) = (IndexSet::new(), Vec::new());
        for (session_index, session) in trials.sessions.iter().enumerate() {
            for (levels, condition_trials) in izip!(&condition_levels, &session.condition_trials) {
                for &trial in condition_trials {
                    let (sample, block) = match trials.get_sample(session, trial) {
                        Some(sample) => (sample, sample_blocks.get(sample).copied().unwrap_or(0)),
                        None => (trial_units.len(), session_index),
                    };
                    let (_, sample_levels) =
                        samples.entry(sample).or_insert_with(|| (block, levels.iter().copied().map(Some).collect()));
                    for (sample_level, &level) in izip!(sample_levels, levels) {
                        sample_level.take_if(|sample_level| *sample_level != level);
                    }
                    trial_units.push(units.insert_full((sample, levels[factor_index])).0);
                }
            }
        }
        let between_factors = (0..design.combinations.0.len())
            .filter(|&index| index != factor_index && samples.values().all(|(_, levels)| levels[index].is_some()))
            .collect_vec();
        let mut strata = IndexMap::<_, Vec<_>>::new();
        for (unit, &(sample, _)) in units.iter().enumerate() {
            let stratum = match &samples[&sample] {
                (_, levels) if levels[factor_index].is_none() => Stratum::Sample(sample),
                (block, levels) => Stratum::Block(*block, between_factors.iter().flat_map(|&i| levels[i]).collect()),
            };
            strata.entry(stratum).or_default().push(unit);
        }
        let mut sampler = Self {
            trials,
            design,
            factor_index,
            trial_units,
            unit_levels: units.iter().map(|&(_, level)| level).collect(),
            stratum_units: strata.into_values().collect(),
            labeling_hashes: HashSet::new(),
            rng: Rng::new(RngStream::Shuffle, seed, factor_index),
        };
        sampler.record_labeling();
        sampler
    }

    /// Returns the trials under permutation `shuffle_index`, counted from 1, or `None` if there are fewer permutations.
    ///
    /// `shuffle_index` must increase from call to call.
    pub fn draw_trials(&mut self, shuffle_index: usize) -> Option<Trials> {
        while self.labeling_hashes.len() <= shuffle_index {
            let max_draw_count = DUPLICATES_PER_PERMUTATION * (self.labeling_hashes.len() + 1);
            let is_permutation_found = !self.stratum_units.is_empty()
                && (0..max_draw_count).any(|_| {
                    self.shuffle_levels();
                    self.record_labeling()
                });
            if !is_permutation_found {
                self.stratum_units.clear();
                return None;
            }
        }
        Some(self.relabel_trials())
    }

    fn shuffle_levels(&mut self) {
        for units in &self.stratum_units {
            for index in 1..units.len() {
                self.unit_levels.swap(units[index], units[self.rng.sample_index(index + 1)]);
            }
        }
    }

    /// Records `unit_levels`, with the levels numbered by first occurrence. Returns whether the labeling is new.
    fn record_labeling(&mut self) -> bool {
        let mut first_units = vec![None; self.design.combinations.0[self.factor_index]];
        let labeling = izip!(0u32.., &self.unit_levels).map(|(unit, &level)| *first_units[level].get_or_insert(unit));
        self.labeling_hashes.insert(BuildHasherDefault::<DefaultHasher>::default().hash_one(labeling.collect_vec()))
    }

    fn relabel_trials(&self) -> Trials {
        let level_counts = &self.design.combinations.0;
        let stride: usize = level_counts[self.factor_index + 1..].iter().product();
        let (mut trials, mut trial_units) = (self.trials.clone(), self.trial_units.iter());
        for session in &mut trials.sessions {
            let mut permuted_trials = vec![Vec::new(); self.design.condition_count()];
            for (condition, condition_trials) in session.condition_trials.iter().enumerate() {
                let base_condition = condition - condition / stride % level_counts[self.factor_index] * stride;
                for (&trial, &unit) in condition_trials.iter().zip(&mut trial_units) {
                    permuted_trials[base_condition + self.unit_levels[unit] * stride].push(trial);
                }
            }
            session.condition_trials = permuted_trials;
        }
        blank_incomplete_sessions(&mut trials);
        trials
    }
}

/// Sets the values of a neuron to 0 if a permutation of whole rows has left it without the trials for a test split.
fn blank_incomplete_sessions(trials: &mut Trials) {
    let required_counts = (0..trials.sessions[0].condition_trials.len())
        .map(|condition| {
            trials.sessions.iter().map(|session| session.condition_trials[condition].len().min(2)).fold(0, usize::max)
        })
        .collect_vec();
    for session in &mut trials.sessions {
        if izip!(&session.condition_trials, &required_counts).any(|(trials, &count)| trials.len() < count) {
            session.condition_trials = required_counts.iter().map(|&count| vec![Trial::default(); count]).collect();
        }
    }
}
