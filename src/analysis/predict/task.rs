//! Resolves the `hold` and `from` settings to the source, target and reference rows of a prediction.

use indexmap::IndexMap;
use itertools::Itertools;
use unbraid_api::{config::FactorLevels, factor::Factor};
use unbraid_core::{Error, Result, bail, limits, training::Split};
use unbraid_data::{PreprocessedData, is_control_level};

use super::{
    cells::CellGenerator,
    energy_distance::ObservedSample,
    group::{ReferencePair, RowGroup, find_degs},
    shift::ShiftEstimator,
};

pub struct PredictionTask {
    pub source: RowGroup,
    /// Has no rows if the target was never measured.
    pub target: RowGroup,
    pub target_levels: FactorLevels,
    /// The factors whose level differs between `source` and `target`.
    pub changed_factors: Vec<Factor>,
    /// Empty if an entire level is held out.
    pub reference_pairs: Vec<ReferencePair>,
    /// The name and the fit rows of each group that differs from `target` only in `changed_factors`.
    pub(super) neighbor_groups: Vec<(String, Vec<usize>)>,
    /// The DEGs between `source` and `target`. They are used to score a prediction, never to compute one.
    pub deg_indices: Vec<usize>,
    /// Generates the predicted cells from the rows of `source`.
    pub(super) cell_generator: CellGenerator,
    /// `None` if `target` has fewer than 2 rows.
    pub(super) target_sample: Option<ObservedSample>,
}

/// A factor, with its level indices in the source and in the target.
struct FactorContrast<'a> {
    factor: &'a Factor,
    source_level: usize,
    target_level: usize,
    /// Whether the `hold` setting names the factor.
    is_held_out: bool,
}

/// Selects the source level or the target level.
type LevelSelector = fn(&FactorContrast) -> usize;
const SOURCE_LEVEL: LevelSelector = |contrast| contrast.source_level;
const TARGET_LEVEL: LevelSelector = |contrast| contrast.target_level;

impl PredictionTask {
    /// Returns the factor name and the level name of the default source for a held-out combination of levels. It
    /// prefers a level that is named like a control, then the factor with the fewest levels, then that factor's first
    /// level.
    pub fn find_default_source(data: &PreprocessedData, held_out_levels: &FactorLevels) -> Option<(String, String)> {
        let held_out_factors = held_out_levels
            .iter()
            .filter_map(|(name, level)| Some((data.dataset.find_column(name, "").ok()?.drop_unused_levels(), level)))
            .collect_vec();
        let candidates = held_out_factors.iter().rev().flat_map(|(factor, held_out_level)| {
            factor.levels.iter().filter(move |level| level != held_out_level).map(move |level| (factor, level))
        });
        let (factor, level) =
            candidates.min_by_key(|(factor, level)| (!is_control_level(level), factor.levels.len()))?;
        (held_out_levels.len() > 1).then(|| (factor.name.clone(), level.clone()))
    }

    /// `held_out_levels` is the `hold` setting, and `source_levels` is the `from` setting. Returns `None` if
    /// `source_levels` is empty.
    pub fn new(
        data: &PreprocessedData,
        held_out_levels: &FactorLevels,
        source_levels: &FactorLevels,
    ) -> Result<Option<Self>> {
        let Some((first_factor_name, _)) = source_levels.first() else { return Ok(None) };
        let contrasts = resolve_contrasts(data, held_out_levels, source_levels)?;
        let all_factors = contrasts.iter().collect_vec();
        let (changed_factors, unchanged_factors): (Vec<_>, Vec<_>) =
            contrasts.iter().partition(|contrast| contrast.source_level != contrast.target_level);
        if changed_factors.is_empty() {
            return Err(Error::link(
                &format!("from.{first_factor_name}"),
                "must differ from a held-out level: set hold and from to different levels of the same factor",
            ));
        }
        let rows = 0..data.row_splits.len();
        let [source, target] = [SOURCE_LEVEL, TARGET_LEVEL].map(|select_level| {
            let name = contrasts.iter().map(|contrast| &contrast.factor.levels[select_level(contrast)]).join(", ");
            RowGroup::new(data, name, rows.clone().filter(|&row| has_levels(row, &all_factors, select_level)).collect())
        });
        if source.rows.is_empty() {
            let [row_noun, _] = data.dataset.get_axis_nouns();
            bail!("There is no {row_noun} of {} to predict from. Select another source (from).", source.name);
        }

        // Reference pairs vary in the context factors, such as the cell type, and match the source in the fixed ones.
        let (context_factors, fixed_factors): (Vec<_>, Vec<_>) =
            unchanged_factors.into_iter().partition(|contrast| contrast.is_held_out);
        let mut rows_by_context = IndexMap::<_, [Vec<usize>; 2]>::new();
        let mut neighbor_groups = IndexMap::<_, Vec<usize>>::new();
        for row in
            rows.filter(|&row| data.row_splits[row] != Split::HeldOut && has_levels(row, &fixed_factors, SOURCE_LEVEL))
        {
            let group_index = [SOURCE_LEVEL, TARGET_LEVEL]
                .into_iter()
                .position(|select_level| has_levels(row, &changed_factors, select_level));
            if let Some(group_index) = group_index
                && let Some(name) = join_labels(row, &context_factors)
            {
                rows_by_context.entry(name).or_default()[group_index].push(row);
            }
            if has_levels(row, &context_factors, SOURCE_LEVEL)
                && let Some(name) = join_labels(row, &changed_factors)
            {
                neighbor_groups.entry(name).or_default().push(row);
            }
        }
        rows_by_context.retain(|_, row_groups| row_groups.iter().all(|rows| !rows.is_empty()));
        limits::CONDITION_MEAN_LIMIT.check_size([2 * rows_by_context.len(), source.feature_means.len()])?;
        let reference_pairs = rows_by_context
            .into_iter()
            .map(|(name, [source_rows, target_rows])| ReferencePair {
                source: RowGroup::new(data, name.clone(), source_rows),
                target: RowGroup::new(data, name, target_rows),
            })
            .collect_vec();
        let nearest_pair = (!reference_pairs.is_empty())
            .then(|| ShiftEstimator::new(&source, &reference_pairs, 0..reference_pairs.len()).get_nearest_pair());
        Ok(Some(Self {
            cell_generator: CellGenerator::new(data, &source.rows, nearest_pair.map(|pair| &pair.target.rows[..])),
            target_sample: ObservedSample::new(&data.dataset.matrix, &target.rows),
            deg_indices: if target.rows.is_empty() { vec![] } else { find_degs(&source, &target) },
            source,
            target,
            target_levels: contrasts
                .iter()
                .map(|contrast| (contrast.factor.name.clone(), contrast.factor.levels[contrast.target_level].clone()))
                .collect(),
            changed_factors: changed_factors.iter().map(|contrast| contrast.factor.clone()).collect(),
            reference_pairs,
            neighbor_groups: neighbor_groups.into_iter().collect(),
        }))
    }

    pub fn is_target_measured(&self) -> bool {
        !self.target.rows.is_empty()
    }
}

/// Returns whether `row` has the level that `select_level` returns in each of `factors`.
fn has_levels(row: usize, factors: &[&FactorContrast], select_level: LevelSelector) -> bool {
    factors.iter().all(|contrast| contrast.factor.get_level(row) == Some(select_level(contrast)))
}

/// Returns the comma-separated labels of `row` in `factors`, or `None` if it is unlabeled in any of them.
fn join_labels(row: usize, factors: &[&FactorContrast]) -> Option<String> {
    let labels: Option<Vec<_>> = factors.iter().map(|contrast| contrast.factor.get_label(row)).collect();
    Some(labels?.join(", "))
}

/// Returns the levels of each factor that either list names. `source_levels` takes precedence for the source, and
/// `held_out_levels` for the target. A factor in only one list has that level in both.
fn resolve_contrasts<'a>(
    data: &'a PreprocessedData,
    held_out_levels: &FactorLevels,
    source_levels: &FactorLevels,
) -> Result<Vec<FactorContrast<'a>>> {
    let resolve_factor = |name: &String| {
        let factor = data.dataset.find_column(name, &format!("from.{name}"))?;
        let find_level = |levels: &FactorLevels, key_prefix: &str| {
            levels
                .iter()
                .find(|(factor_name, _)| factor_name == name)
                .map(|(_, level_name)| factor.find_level(level_name, &format!("{key_prefix}.{name}")))
                .transpose()
        };
        let (held_out_level, requested_source_level) =
            (find_level(held_out_levels, "hold")?, find_level(source_levels, "from")?);
        let (source_level, target_level) = requested_source_level
            .or(held_out_level)
            .zip(held_out_level.or(requested_source_level))
            .expect("hold or from names the factor");
        Ok(FactorContrast { factor, source_level, target_level, is_held_out: held_out_level.is_some() })
    };
    held_out_levels.iter().chain(source_levels).map(|(name, _)| name).unique().map(resolve_factor).collect()
}
