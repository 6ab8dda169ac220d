//! Selects the columns that are the factors if the link specifies none.
//!
//! Each step adds a column that is crossed with the selected ones and explains some of the remaining variance. Names
//! rank the columns that do, and decide if none does.

use std::cmp::Reverse;

use itertools::Itertools;
use unbraid_api::factor::Factor;

use super::{
    candidates::{Candidate, ColumnKind, list_candidates},
    crossing::{are_crossed, is_coarser, is_predictive},
    hints::{BATCH_HINTS, has_identifier_levels, has_name_suffix, has_technical_name},
    variance::{Effect, Residuals},
};
use crate::dataset::Dataset;

const MAX_FACTOR_COUNT: usize = 3;
/// A third factor explains at least this fraction of the variance that the weaker of the others does.
const MIN_THIRD_EFFECT_RATIO: f64 = 0.25;
/// Donors or batches are the second factor if they explain at least this fraction of the variance that the first does.
const MIN_GROUPING_EFFECT_RATIO: f64 = 0.1;
/// A column has an effect of its own if its mean square is this many times that of a column that is nested in it.
const MIN_NESTED_MEAN_SQUARE_RATIO: f64 = 2.0;

type MeasuredCandidate<'a> = (&'a Candidate, Effect);

struct Selection<'a> {
    candidates: &'a [Candidate],
    factors: Vec<MeasuredCandidate<'a>>,
    is_recording: bool,
}

/// Returns the names of the factors in `rows`: the cell type, and then the others by descending level count. It omits
/// `samples`, the column that names concatenated files.
pub(super) fn select_default_factors(dataset: &Dataset, rows: &[usize], samples: Option<&Factor>) -> Vec<String> {
    let candidates = &list_candidates(dataset, rows, samples);
    if candidates.is_empty() {
        return vec![];
    }
    let mut residuals = Residuals::new(dataset, rows, candidates.len());
    let mut selection = Selection { candidates, factors: vec![], is_recording: dataset.recording.is_some() };
    loop {
        let effects = candidates.iter().map(|candidate| (candidate, selection.measure_effect(candidate, &residuals)));
        let effects = effects.collect_vec();
        let Some((factor, effect)) = selection.find_next_factor(&effects) else {
            match selection.factors[..] {
                [] if samples.is_none() => selection.factors.extend(find_last_resort(&effects)),
                [factor] if samples.is_none() => selection.factors.extend(find_second_grouping(factor, &effects)),
                _ => {}
            }
            break;
        };
        selection.factors.push((factor, effect));
        if selection.factors.len() == MAX_FACTOR_COUNT.min(candidates.len()) {
            break;
        }
        residuals.remove_effect(&factor.column);
    }
    let is_selected =
        |candidate: &&Candidate| selection.factors.iter().any(|&(factor, _)| std::ptr::eq(factor, *candidate));
    (candidates.iter().filter(is_selected))
        .sorted_by_key(|factor| (factor.kind != ColumnKind::CellType, Reverse(factor.column.levels.len())))
        .map(|factor| factor.column.name.clone())
        .collect()
}

impl<'a> Selection<'a> {
    /// In a recording, an interaction counts too: given the instruction, the outcome of a trial determines the choice.
    fn measure_effect(&self, candidate: &Candidate, residuals: &Residuals) -> Effect {
        let effect = residuals.measure_effect(&candidate.column);
        match self.factors[..] {
            [(factor, _)] if self.is_recording && !effect.is_significant => {
                residuals.measure_interaction(&candidate.column, &factor.column)
            }
            _ => effect,
        }
    }

    fn find_next_factor(&self, effects: &[MeasuredCandidate<'a>]) -> Option<MeasuredCandidate<'a>> {
        let compatible = effects.iter().copied().filter(|(candidate, _)| self.is_compatible(candidate)).collect_vec();
        let significant = compatible.iter().copied().filter(|(_, effect)| effect.is_significant);
        if self.factors.len() > 1 {
            return find_best(significant.filter(|&candidate| self.is_third_factor(candidate, effects)));
        }
        let Some(best) = find_best(significant.clone()) else {
            return find_best(compatible.iter().copied().filter(|(candidate, _)| self.is_plausible(candidate)));
        };
        Some(find_best(significant.filter(|&other| is_better_description(other, best))).unwrap_or(best))
    }

    /// Returns whether `candidate` is crossed with the factors, and is neither their replicates nor a variant.
    fn is_compatible(&self, candidate: &Candidate) -> bool {
        let column = &candidate.column;
        let may_hold_replicates =
            candidate.kind == ColumnKind::Numbered && !candidate.is_numeric && has_identifier_levels(column);
        let is_compatible_with = |factor: &Candidate| {
            let is_variant = !self.is_recording && column.levels.len() > 2 && is_predictive(column, &factor.column);
            are_crossed(&factor.column, column)
                && !is_variant
                && !(factor.kind == ColumnKind::CellType
                    && (candidate.kind == ColumnKind::CellType || may_hold_replicates))
        };
        candidate.kind >= ColumnKind::Numbered && self.factors.iter().all(|(factor, _)| is_compatible_with(factor))
    }

    /// Returns whether `candidate` is a likely factor although it has no significant effect.
    fn is_plausible(&self, candidate: &Candidate) -> bool {
        let is_text = |candidate: &Candidate| !candidate.is_numeric && candidate.column.levels != ["False", "True"];
        let text_count =
            self.candidates.iter().filter(|other| other.kind >= ColumnKind::Numbered && is_text(other)).count();
        let is_label = is_text(candidate) || self.is_recording && text_count == 0;
        let is_obvious =
            self.factors.is_empty() || self.is_recording || text_count == 2 || candidate.name_rank.is_some();
        // If the data shows the effect of one factor, the absence of another is evidence too.
        let has_evidence = self.factors.iter().any(|(_, effect)| effect.is_significant);
        candidate.kind == ColumnKind::CellType
            || candidate.kind == ColumnKind::Condition && is_label
            || is_label && is_obvious && !has_evidence
    }

    /// Returns whether `candidate` completes a factorial design, with an effect that is comparable to the others and is
    /// not that of the samples within its levels.
    fn is_third_factor(&self, (candidate, effect): MeasuredCandidate, effects: &[MeasuredCandidate]) -> bool {
        let columns = self.factors.iter().map(|(factor, _)| &factor.column).chain([&candidate.column]).collect_vec();
        let get_levels = |row| columns.iter().map(|column| column.get_level(row)).collect::<Option<Vec<_>>>();
        let combination_count = (0..candidate.column.row_count()).filter_map(get_levels).unique().count();
        let is_comparable = |(_, other): &MeasuredCandidate| {
            effect.variance_fraction >= MIN_THIRD_EFFECT_RATIO * other.variance_fraction
        };
        let mut nested_effects = effects.iter().filter(|(other, _)| is_coarser(&candidate.column, &other.column));
        candidate.kind >= ColumnKind::Other
            && 10 * combination_count >= 9 * columns.iter().map(|column| column.levels.len()).product::<usize>()
            && self.factors.iter().any(is_comparable)
            && nested_effects.all(|&(_, nested_effect)| exceeds_nested_effect(effect, nested_effect))
    }
}

fn exceeds_nested_effect(effect: Effect, nested_effect: Effect) -> bool {
    effect.mean_square_ratio > MIN_NESTED_MEAN_SQUARE_RATIO * nested_effect.mean_square_ratio
}

/// Returns whether `other` groups the levels of `best` and accounts for its effect, as a condition does with donors, or
/// names the clusters that `best` numbers.
fn is_better_description((other, other_effect): MeasuredCandidate, (best, best_effect): MeasuredCandidate) -> bool {
    match best.kind {
        ColumnKind::CellType => {
            best.column.levels.iter().all(|level| level.parse::<f64>().is_ok())
                && other.kind == ColumnKind::Other
                && other.column.levels.len() > 2
                && !has_identifier_levels(&other.column)
                && is_predictive(&best.column, &other.column)
                && is_predictive(&other.column, &best.column)
        }
        ColumnKind::Condition => false,
        _ => is_coarser(&other.column, &best.column) && exceeds_nested_effect(other_effect, best_effect),
    }
}

/// Ranks by the kind, then by the effect unless the name is informative, and then by the name. The first wins a tie.
fn find_best<'a>(candidates: impl Iterator<Item = MeasuredCandidate<'a>>) -> Option<MeasuredCandidate<'a>> {
    candidates.min_by_key(|(candidate, effect)| {
        let is_ranked_by_effect = effect.is_significant && candidate.kind <= ColumnKind::Other;
        // Rounding makes the effects of equivalent columns equal.
        let effect_rank = is_ranked_by_effect.then(|| (1e6 * effect.variance_fraction).round() as i64);
        let name_rank = candidate.name_rank.unwrap_or((usize::MAX, 0));
        (Reverse(candidate.kind), Reverse(effect_rank), name_rank, candidate.is_numeric)
    })
}

/// Returns a column that is crossed with the only factor and has a large effect, even if it holds donors or batches.
fn find_second_grouping<'a>(
    (factor, factor_effect): MeasuredCandidate,
    effects: &[MeasuredCandidate<'a>],
) -> Option<MeasuredCandidate<'a>> {
    find_best(effects.iter().copied().filter(|(Candidate { column, kind, .. }, effect)| {
        let is_batch =
            has_name_suffix(column, BATCH_HINTS) && !(has_technical_name(column) && has_identifier_levels(column));
        (*kind > ColumnKind::Technical || is_batch)
            && effect.is_significant
            && effect.variance_fraction >= MIN_GROUPING_EFFECT_RATIO * factor_effect.variance_fraction
            && are_crossed(&factor.column, column)
            && !is_predictive(column, &factor.column)
            && !is_predictive(&factor.column, column)
    }))
}

/// Returns the column to score against if the data has only samples or batches.
fn find_last_resort<'a>(effects: &[MeasuredCandidate<'a>]) -> Option<MeasuredCandidate<'a>> {
    find_best(effects.iter().copied().filter(|(candidate, effect)| {
        effect.is_significant || candidate.kind == ColumnKind::Replicates && !candidate.is_numeric
    }))
}
