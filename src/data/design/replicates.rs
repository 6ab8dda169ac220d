//! Finds the column of independent replicates in a table of cells, and tells cell annotations from conditions.
//!
//! A condition applies to a whole sample, and an annotation varies within one. The design decides where it can. It is
//! symmetric for subtypes within cell types and donors within conditions, so conventional names are evidence too.

use std::cmp::Reverse;

use itertools::Itertools;
use ndarray::Axis;
use unbraid_api::{factor::Factor, import::Role};
use unbraid_core::training::Split;

use super::{
    crossing::{count_nonzero_entries, count_pairs, cross_tabulate, is_coarser, is_nested, is_predictive},
    hints::{
        BATCH_HINTS, DONOR_HINTS, SAMPLE_HINTS, has_annotation_name, has_identifier_levels, has_name_suffix,
        has_technical_name, is_measurement,
    },
};
use crate::{dataset::Dataset, preprocess::PreprocessedData};

/// A column with fewer cells per level identifies cells or clones, unless its name indicates otherwise.
const MIN_CELLS_PER_REPLICATE: usize = 4;
/// A column with fewer levels that is crossed with all factors is a covariate, such as sex.
pub(super) const MIN_CROSSED_LEVEL_COUNT: usize = 4;
/// A column with fewer levels that has several samples per level and condition is a batch, and not a donor.
const MIN_DONOR_COUNT: usize = 6;

/// The criterion by which a column holds replicates, in ascending order of strength.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ReplicateCriterion {
    Crossed,
    /// Crossed, with numbered levels.
    CrossedIdentifiers,
    /// Nested in a factor, of which some level has only one replicate.
    PartlyNested,
    Nested,
    SampleName,
    DonorName,
}

/// The factors and the other label columns, restricted to the fitted cells.
pub struct CellLabels<'a> {
    factors: Vec<Factor>,
    other_columns: Vec<Factor>,
    /// The combination of factor levels of each cell.
    conditions: Factor,
    dataset: &'a Dataset,
}

impl<'a> CellLabels<'a> {
    /// Returns `None` if the rows of `data` are trials or images, which are independent.
    pub fn new(data: &'a PreprocessedData) -> Option<Self> {
        Self::with_factors(data, data.list_fitted_factors())
    }

    /// As [`Self::new`], but with `factors` in place of the selected ones. Each has an entry for every row of `data`.
    pub fn with_factors(data: &'a PreprocessedData, factors: Vec<Factor>) -> Option<Self> {
        let fit_rows = data.row_splits.iter().positions(|&split| split != Split::HeldOut);
        Self::from_rows(&data.dataset, &factors, fit_rows)
    }

    /// Each of `factors` has an entry for every row of `dataset`. `rows` must be ascending.
    pub(super) fn from_rows(
        dataset: &'a Dataset,
        factors: &[Factor],
        rows: impl Iterator<Item = usize>,
    ) -> Option<Self> {
        if dataset.recording.is_some() || dataset.image_shape.is_some() {
            return None;
        }
        let mut condition_names = indexmap::IndexSet::new();
        let (rows, conditions): (Vec<_>, Vec<_>) = rows
            .filter_map(|row| {
                let levels: Option<Vec<_>> = factors.iter().map(|factor| factor.get_level(row)).collect();
                Some((row, Some(condition_names.insert_full(levels?).0)))
            })
            .unzip();
        let factors = factors.iter().map(|factor| factor.select_rows(&rows)).collect_vec();
        let select_fitted_rows = |column: &Factor| column.select_rows(&rows).drop_unused_levels();
        let other_columns = (dataset.columns.iter())
            .filter(|column| factors.iter().all(|factor| factor.name != column.name))
            .filter_map(|column| {
                if !column.is_binned() {
                    return Some(select_fitted_rows(column));
                }
                let integer_column = select_fitted_rows(&dataset.restore_integer_levels(column)?);
                has_sample_identifiers(&integer_column, &factors).then_some(integer_column)
            })
            .filter(|column| column.levels.len() > 1 && 2 * column.iter_labeled_rows().count() > rows.len());
        Some(Self {
            other_columns: other_columns.collect(),
            factors,
            conditions: Factor::new("", vec![String::new(); condition_names.len()], conditions),
            dataset,
        })
    }

    /// Returns the name of the column whose levels are the independent replicates, if there is one.
    pub fn find_replicate_column(&self) -> Option<&str> {
        let is_factor = |name: &str| self.factors.iter().any(|factor| factor.name == name);
        (self.dataset.find_declared_replicate_column().filter(|name| !is_factor(name)))
            .or_else(|| self.select_candidate(|column, criterion| !self.is_ambiguous(column, criterion)))
    }

    /// As [`Self::find_replicate_column`], but falls back to a column that may hold technical replicates or clusters.
    pub fn suggest_replicate_column(&self) -> Option<&str> {
        self.find_replicate_column().or_else(|| self.select_candidate(|_, _| true))
    }

    /// Returns whether `column` may hold technical replicates or clusters, although it meets `criterion`.
    fn is_ambiguous(&self, column: &Factor, criterion: ReplicateCriterion) -> bool {
        match criterion {
            ReplicateCriterion::DonorName => false,
            _ if has_technical_name(column) => true,
            ReplicateCriterion::Crossed => !self.has_annotation(),
            // Clustering tools number their clusters without a prefix.
            ReplicateCriterion::CrossedIdentifiers => {
                let has_numeric_levels = column.levels.iter().all(|level| level.parse::<f64>().is_ok());
                !self.has_annotation() && (has_numeric_levels || self.infer_annotation().is_none())
            }
            _ => false,
        }
    }

    /// Returns the name of the strongest candidate that satisfies `is_eligible`, or of a column that groups its levels.
    fn select_candidate(&self, is_eligible: impl Fn(&Factor, ReplicateCriterion) -> bool) -> Option<&str> {
        let candidates = self.list_candidates();
        // A lane that multiplexes several donors is no replicate, since other lanes may have the same donors. Without
        // an annotation, the levels within a lane may be clusters instead.
        let has_annotation = self.has_annotation();
        let is_multiplexed = |column: &Factor| {
            has_annotation
                && has_name_suffix(column, BATCH_HINTS)
                && candidates.iter().any(|&(other_column, criterion)| {
                    criterion > ReplicateCriterion::Crossed
                        && !has_name_suffix(other_column, BATCH_HINTS)
                        && !is_nested(column, other_column)
                })
        };
        let eligible_candidates =
            candidates.iter().filter(|&&(column, criterion)| is_eligible(column, criterion) && !is_multiplexed(column));
        let &(mut replicate_column, _) = eligible_candidates.min_by_key(|&&(column, criterion)| {
            // Samples of one donor are not independent, so the coarsest nested column is the valid one.
            let is_nested = matches!(criterion, ReplicateCriterion::Nested | ReplicateCriterion::PartlyNested);
            let level_rank = column.levels.len() as isize * if is_nested { 1 } else { -1 };
            (Reverse(criterion), self.dataset.numeric_column_names.contains(&column.name), level_rank)
        })?;
        for &(column, criterion) in candidates.iter().sorted_by_key(|(column, _)| Reverse(column.levels.len())) {
            let is_donor_column = column.levels.len() >= MIN_DONOR_COUNT
                && !self.dataset.numeric_column_names.contains(&column.name)
                && is_coarser(column, replicate_column);
            if can_group(criterion, replicate_column) && (is_donor_column || self.is_pairing(column, replicate_column))
            {
                replicate_column = column;
            }
        }
        Some(&replicate_column.name)
    }

    /// Returns the name of the column whose levels each have one level of `sample_name` per condition, if there is one.
    pub fn find_pairing_column(&self, sample_name: &str) -> Option<&str> {
        let samples = self.other_columns.iter().find(|column| column.name == sample_name)?;
        let pairing_columns = (self.list_candidates().into_iter())
            .filter(|&(column, criterion)| can_group(criterion, samples) && self.is_pairing(column, samples));
        pairing_columns.max_by_key(|&(_, criterion)| criterion).map(|(column, _)| column.name.as_str())
    }

    /// Returns, for each factor, whether it is known to vary within a sample.
    pub fn compute_annotation_mask(&self) -> Vec<bool> {
        self.factors.iter().map(|factor| self.is_annotation(factor)).collect()
    }

    /// Returns whether `column` has the name of an annotation, or varies within the samples that the file concatenates.
    fn is_annotation(&self, column: &Factor) -> bool {
        let count_runs = |column: &Factor| column.iter_codes().flatten().dedup().count();
        let is_concatenated = |other_column: &Factor| {
            other_column.levels.len() < column.levels.len()
                && count_runs(other_column) == other_column.levels.len()
                && !has_annotation_name(other_column)
        };
        has_annotation_name(column)
            || self.factors.iter().any(|factor| factor.name == column.name)
                && !self.factors.iter().any(has_annotation_name)
                && !has_identifier_levels(column)
                && 4 * count_runs(column) > column.row_count()
                && self.factors.iter().any(is_concatenated)
    }

    fn has_annotation(&self) -> bool {
        self.factors.iter().chain(&self.other_columns).any(|column| self.is_annotation(column))
    }

    /// Returns the factor with more levels than all others. Without other evidence, it is more likely a cell type than
    /// a condition.
    fn infer_annotation(&self) -> Option<&Factor> {
        let largest_factors = self.factors.iter().max_set_by_key(|factor| factor.levels.len());
        (self.factors.len() > 1 && largest_factors.len() == 1).then(|| largest_factors[0])
    }

    /// Returns the columns that may hold replicates.
    fn list_candidates(&self) -> Vec<(&Factor, ReplicateCriterion)> {
        let mut annotations =
            self.factors.iter().chain(&self.other_columns).filter(|column| self.is_annotation(column)).collect_vec();
        if annotations.is_empty() {
            annotations.extend(self.infer_annotation());
        }
        let is_replicated =
            |column: &&Factor| 2 * count_pairs(column, &self.conditions) >= 3 * self.conditions.levels.len();
        (self.other_columns.iter().filter(is_replicated))
            .filter(|column| self.dataset.get_declared_role(&column.name) != Some(Role::Label))
            .filter_map(|column| Some((column, self.find_criterion(column, &annotations)?)))
            .collect()
    }

    fn find_criterion(&self, column: &Factor, annotations: &[&Factor]) -> Option<ReplicateCriterion> {
        for (hints, criterion) in
            [(DONOR_HINTS, ReplicateCriterion::DonorName), (SAMPLE_HINTS, ReplicateCriterion::SampleName)]
        {
            if has_name_suffix(column, hints) {
                return Some(criterion);
            }
        }
        if column.row_count() < MIN_CELLS_PER_REPLICATE * column.levels.len()
            || annotations.iter().any(|annotation| is_predictive(column, annotation))
        {
            return None;
        }
        if let Some(factor) = self.factors.iter().find(|factor| is_nested(column, factor)) {
            let replicate_counts = cross_tabulate(column, factor).map_axis(Axis(0), count_nonzero_entries);
            let is_fully_replicated = replicate_counts.iter().all(|&replicate_count| replicate_count > 1);
            return (column.levels.len() > factor.levels.len()).then_some(if is_fully_replicated {
                ReplicateCriterion::Nested
            } else {
                ReplicateCriterion::PartlyNested
            });
        }
        // Any partition of a single sample's cells is crossed with the factors too.
        if has_name_suffix(column, BATCH_HINTS) || is_measurement(column) {
            return None;
        }
        match (column.levels.len() >= MIN_CROSSED_LEVEL_COUNT, has_identifier_levels(column)) {
            (true, true) => Some(ReplicateCriterion::CrossedIdentifiers),
            // If no other column holds the cell types, this one may.
            (true, false) if !annotations.is_empty() => Some(ReplicateCriterion::Crossed),
            _ => None,
        }
    }

    /// Returns whether each level of `donors` has several `samples`, and at most one in each condition.
    fn is_pairing(&self, donors: &Factor, samples: &Factor) -> bool {
        is_coarser(donors, samples) && count_pairs(donors, &self.conditions) == count_pairs(samples, &self.conditions)
    }
}

/// Returns whether a column that meets `criterion` may group `samples`. Named donors are independent, even if they are
/// matched.
fn can_group(criterion: ReplicateCriterion, samples: &Factor) -> bool {
    criterion == ReplicateCriterion::DonorName || !has_name_suffix(samples, DONOR_HINTS)
}

/// Returns whether the integers of `column`, which the import binned, may identify samples. A count of each cell has
/// many values too, and is crossed with `factors`, so being crossed is no evidence.
fn has_sample_identifiers(column: &Factor, factors: &[Factor]) -> bool {
    column.levels.len() < column.row_count()
        && !is_measurement(column)
        && (has_name_suffix(column, DONOR_HINTS)
            || has_name_suffix(column, SAMPLE_HINTS)
            || factors.iter().any(|factor| is_nested(column, factor)))
}
