//! Validates the `cross-validate` setting, and selects the levels that get a fold.

use std::cmp::Reverse;

use itertools::Itertools;
use unbraid_analysis::predict::PredictionTask;
use unbraid_api::{
    config::{FactorLevels, RunConfig},
    cross_validation::CROSS_VALIDATION_KEY,
    link::Link,
};
use unbraid_core::{
    Error, Result, limits,
    text::{format_count, format_list},
};
use unbraid_data::{Dataset, PreprocessedData};

/// The minimum size of a fold's source and target. Each half of the target then has a variance.
pub const MIN_GROUP_ROW_COUNT: usize = 4;
/// Each fold learns the change from the levels of the others, and an interval needs two values.
const MIN_FOLD_COUNT: usize = 2;

pub struct FoldPlan {
    pub factor_name: String,
    /// The levels that get a fold, in the factor's order.
    pub levels: Vec<String>,
    pub skipped_levels: Vec<LevelSize>,
}

pub struct LevelSize {
    level: String,
    source_row_count: usize,
    target_row_count: usize,
}

impl LevelSize {
    fn get_min_row_count(&self) -> usize {
        self.source_row_count.min(self.target_row_count)
    }

    pub fn format_row_counts(&self) -> String {
        let [source_count, target_count] = [self.source_row_count, self.target_row_count].map(format_count);
        format!("{} ({source_count} source, {target_count} target)", self.level)
    }
}

impl FoldPlan {
    /// `config` must hold out a level of `factor_name`, as it does after [`resolve_main_level`].
    pub fn new(data: &PreprocessedData, config: &RunConfig, factor_name: &str) -> Result<Self> {
        validate_factor(config, factor_name)?;
        if config.source_levels.is_empty() {
            return Err(create_error("needs a source to predict from, as in from.condition=ctrl"));
        }
        let level_sizes = count_level_rows(&data.dataset, 0..data.row_splits.len(), config, factor_name)?;
        let (usable_levels, skipped_levels): (Vec<_>, Vec<_>) =
            level_sizes.into_iter().partition(|size| size.get_min_row_count() >= MIN_GROUP_ROW_COUNT);
        if usable_levels.len() < MIN_FOLD_COUNT {
            let [row_noun, _] = data.dataset.get_axis_nouns();
            return Err(create_error(format!(
                "needs {MIN_FOLD_COUNT} levels of {factor_name} with at least {MIN_GROUP_ROW_COUNT} {row_noun}s in \
                 both the source and the target, but the data has {}: {}. Choose a factor whose levels were measured \
                 in both",
                usable_levels.len(),
                format_list(usable_levels.iter().chain(&skipped_levels).map(LevelSize::format_row_counts))
            )));
        }
        limits::FOLD_LIMIT.check_size([usable_levels.len()])?;
        limits::FOLD_VALUE_LIMIT.check_size([usable_levels.len(), data.dataset.matrix.column_count()])?;
        let levels = usable_levels.into_iter().map(|size| size.level).collect();
        Ok(Self { factor_name: factor_name.into(), levels, skipped_levels })
    }
}

/// Makes `link` hold out one level of its cross-validated factor, so that the main run is one of the folds. Otherwise
/// its model would be fitted without any target row. The default is the level whose smaller group is largest.
pub fn resolve_main_level(dataset: &Dataset, link: &mut Link) -> Result<()> {
    let config = RunConfig::from_link(link)?;
    let Some(factor_name) = &config.cross_validation_factor else { return Ok(()) };
    validate_factor(&config, factor_name)?;
    let (hold_key, source_key) = (format!("hold.{factor_name}"), format!("from.{factor_name}"));
    if link.get(&hold_key).is_none() {
        let level = match link.get(&source_key) {
            Some(level) => level.into(),
            None => {
                let dataset = &dataset.edit_columns(&config.preprocess.column_edits)?;
                let rows = dataset.filter_rows(&config.preprocess)?;
                let level_sizes = count_level_rows(dataset, rows, &config, factor_name)?;
                let largest_level = level_sizes.into_iter().min_by_key(|size| Reverse(size.get_min_row_count()));
                let message = format!("names \"{factor_name}\", but none of the rows to analyze has a level of it");
                largest_level.ok_or_else(|| create_error(message))?.level
            }
        };
        link.set(&hold_key, level);
    }
    link.remove_keys(&[&source_key]);
    Ok(())
}

/// Returns a factor whose cross-validation estimates the accuracy of `task`, if its target was never measured.
pub fn find_suggested_factor(data: &PreprocessedData, config: &RunConfig, task: &PredictionTask) -> Option<String> {
    if task.is_target_measured() || config.cross_validation_factor.is_some() {
        return None;
    }
    let plans = config.preprocess.held_out_levels.iter().map(|(name, _)| FoldPlan::new(data, config, name));
    plans.flatten().next().map(|plan| plan.factor_name)
}

fn create_error(message: impl Into<String>) -> Error {
    Error::link(CROSS_VALIDATION_KEY, message)
}

fn find_level<'a>(levels: &'a FactorLevels, factor_name: &str) -> Option<&'a String> {
    levels.iter().find(|(name, _)| name == factor_name).map(|(_, level)| level)
}

fn validate_factor(config: &RunConfig, factor_name: &str) -> Result<()> {
    let held_out_levels = &config.preprocess.held_out_levels;
    if let Some(target_level) = find_level(held_out_levels, factor_name)
        && let Some(source_level) = find_level(&config.source_levels, factor_name)
        && source_level != target_level
    {
        return Err(create_error(format!(
            "is \"{factor_name}\", the factor in which the source ({source_level}) and the target ({target_level}) \
             differ. Name a factor that they share, such as the cell type or the donor"
        )));
    }
    if held_out_levels.iter().all(|(name, _)| name == factor_name) {
        return Err(create_error(format!(
            "needs a held-out level of a factor other than {factor_name}, as in hold.condition=stim&from.condition=ctrl"
        )));
    }
    Ok(())
}

/// Returns the size of the source and of the target within each level of `factor_name` that occurs in `rows`.
fn count_level_rows(
    dataset: &Dataset,
    rows: impl IntoIterator<Item = usize>,
    config: &RunConfig,
    factor_name: &str,
) -> Result<Vec<LevelSize>> {
    let factor = dataset.find_column(factor_name, CROSS_VALIDATION_KEY)?;
    let (held_out_levels, source_levels) =
        (("hold", &config.preprocess.held_out_levels), ("from", &config.source_levels));
    // The first list takes precedence. A later stage reports an unknown column, or creates it from a feature.
    let resolve_levels = |level_lists: [(&str, &FactorLevels); 2]| -> Result<Vec<_>> {
        (level_lists.into_iter())
            .flat_map(|(prefix, levels)| levels.iter().map(move |(name, level)| (prefix, name, level)))
            .filter(|&(_, name, _)| name != factor_name)
            .unique_by(|&(_, name, _)| name)
            .filter_map(|(prefix, name, level)| {
                let column = dataset.find_column(name, "").ok()?;
                Some(column.find_level(level, &format!("{prefix}.{name}")).map(|level_index| (column, level_index)))
            })
            .collect()
    };
    let groups = [resolve_levels([source_levels, held_out_levels])?, resolve_levels([held_out_levels, source_levels])?];
    let mut row_counts = vec![None; factor.levels.len()];
    for (row, level_index) in rows.into_iter().filter_map(|row| Some((row, factor.get_level(row)?))) {
        for (row_count, group) in row_counts[level_index].get_or_insert([0; 2]).iter_mut().zip(&groups) {
            *row_count += usize::from(group.iter().all(|&(column, level)| column.get_level(row) == Some(level)));
        }
    }
    let level_sizes = factor.levels.iter().zip(row_counts).filter_map(|(level, row_counts)| {
        let [source_row_count, target_row_count] = row_counts?;
        Some(LevelSize { level: level.clone(), source_row_count, target_row_count })
    });
    Ok(level_sizes.collect())
}
