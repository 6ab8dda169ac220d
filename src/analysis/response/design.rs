//! Resolves a selection of label columns into the condition, the cell types and the replicates of a comparison.

use std::cmp::Reverse;

use itertools::Itertools;
use unbraid_api::{factor::Factor, response::ResponseSelection};
use unbraid_core::training::Split;
use unbraid_data::{CellLabels, PreprocessedData, SPLIT_COLUMN_NAME, has_annotation_name, is_control_level};

use super::replication::MIN_SAMPLE_CELL_COUNT;

/// The factors have one entry for each row of the run, and held-out rows are unlabeled.
pub struct ResponseDesign {
    pub condition: Factor,
    /// The indices of the reference level of `condition`, and of the level that is compared with it.
    pub levels: [usize; 2],
    pub cell_types: Option<Factor>,
    /// The name of the selected replicate column, and the independent units. These are the levels of that column, or
    /// of another one that pairs them.
    pub replicates: Option<(String, Factor)>,
}

impl ResponseDesign {
    /// Returns the label columns that have at least two levels among the fit rows.
    pub fn list_columns(data: &PreprocessedData) -> Vec<Factor> {
        let columns = data.dataset.columns.iter().filter(|column| column.name != SPLIT_COLUMN_NAME);
        columns.map(|column| mask_held_out_rows(data, column)).filter(|column| column.levels.len() > 1).collect()
    }

    /// `columns` is the result of [`Self::list_columns`]. `predicted_contrasts` has the name of each factor in which
    /// the run predicts a target from a source, with those two levels. Returns `None` if there is no condition.
    pub fn new(
        data: &PreprocessedData,
        columns: &[Factor],
        selection: &ResponseSelection,
        predicted_contrasts: &[(String, [String; 2])],
    ) -> Option<Self> {
        let predicted_contrast = predicted_contrasts.iter().find_map(|(name, [source, target])| {
            let column = columns.iter().find(|column| column.name == *name && !has_annotation_name(column))?;
            Some((column, [find_level(column, source)?, find_level(column, target)?]))
        });
        let condition = select_column(columns, selection.condition.as_deref(), || {
            predicted_contrast.map(|(column, _)| column).or_else(|| find_default_condition(data, columns))
        })?;
        let predicted_levels = predicted_contrast.filter(|(column, _)| column.name == condition.name);
        let levels = select_levels(condition, selection, predicted_levels.map(|(_, levels)| levels));
        let cell_types = select_column(columns, selection.cell_type.as_deref(), || {
            find_default_cell_types(data, columns, condition, levels)
        });

        let labels = CellLabels::with_factors(data, cell_types.into_iter().chain([condition]).cloned().collect());
        let samples = select_column(columns, selection.replicate.as_deref(), || {
            let name = labels.as_ref()?.find_replicate_column()?;
            columns.iter().find(|column| column.name == name)
        });
        let replicates = samples.and_then(|samples| {
            let donor_name = labels.as_ref().and_then(|labels| labels.find_pairing_column(&samples.name));
            let units = data.dataset.find_sample_column(donor_name.unwrap_or(&samples.name)).ok()?;
            Some((samples.name.clone(), mask_held_out_rows(data, &units)))
        });
        Some(Self { condition: condition.clone(), levels, cell_types: cell_types.cloned(), replicates })
    }

    pub fn get_level_names(&self) -> [&str; 2] {
        self.levels.map(|level| self.condition.levels[level].as_str())
    }

    /// Returns the selection that resolves to this design without any default.
    pub fn to_selection(&self) -> ResponseSelection {
        ResponseSelection {
            condition: Some(self.condition.name.clone()),
            levels: self.get_level_names().map(|name| Some(name.into())),
            cell_type: Some(self.cell_types.as_ref().map(|column| column.name.clone()).unwrap_or_default()),
            replicate: Some(self.replicates.as_ref().map(|(name, _)| name.clone()).unwrap_or_default()),
        }
    }

    /// Returns the name of each cell type, with its rows in each of the two levels.
    pub(super) fn group_rows(&self) -> Vec<(String, [Vec<usize>; 2])> {
        group_rows(self.cell_types.as_ref(), &self.condition, self.levels)
    }
}

fn group_rows(cell_types: Option<&Factor>, condition: &Factor, levels: [usize; 2]) -> Vec<(String, [Vec<usize>; 2])> {
    let names = cell_types.map_or_else(|| vec!["All cells".into()], |column| column.levels.clone());
    let mut groups = names.into_iter().map(|name| (name, [vec![], vec![]])).collect_vec();
    for (row, level) in condition.iter_labeled_rows() {
        if let Some(level_index) = levels.iter().position(|&compared_level| compared_level == level)
            && let Some(type_index) = cell_types.map_or(Some(0), |column| column.get_level(row))
        {
            groups[type_index].1[level_index].push(row);
        }
    }
    groups
}

fn mask_held_out_rows(data: &PreprocessedData, column: &Factor) -> Factor {
    let codes =
        column.iter_codes().zip(&data.row_splits).map(|(code, split)| code.filter(|_| *split != Split::HeldOut));
    Factor::new(&column.name, column.levels.clone(), codes).drop_unused_levels()
}

fn find_level(column: &Factor, name: &str) -> Option<usize> {
    column.levels.iter().position(|level| level == name)
}

fn is_run_factor(data: &PreprocessedData, column: &Factor) -> bool {
    data.selected_factors().iter().any(|factor| factor.name == column.name)
}

fn select_column<'a>(
    columns: &'a [Factor],
    name: Option<&str>,
    find_default: impl FnOnce() -> Option<&'a Factor>,
) -> Option<&'a Factor> {
    if name == Some("") {
        return None;
    }
    columns.iter().find(|column| Some(column.name.as_str()) == name).or_else(find_default)
}

/// Returns two distinct levels. The default reference is the source of a prediction, a control, or the first level.
fn select_levels(
    condition: &Factor,
    selection: &ResponseSelection,
    predicted_levels: Option<[usize; 2]>,
) -> [usize; 2] {
    let [reference, compared] = selection.levels.each_ref().map(|name| find_level(condition, name.as_deref()?));
    let control = condition.levels.iter().position(|level| is_control_level(level));
    let select_level = |candidates: [Option<usize>; 2], excluded_level: Option<usize>| {
        let mut levels = candidates.into_iter().flatten().chain(0..2);
        levels.find(|&level| Some(level) != excluded_level).unwrap_or_default()
    };
    let [source, target] = [0, 1].map(|index| predicted_levels.map(|levels| levels[index]));
    let reference = reference.unwrap_or_else(|| select_level([source, control], compared));
    [reference, select_level([compared, target], Some(reference))]
}

/// Prefers a column with a control level, and then the one with the fewest levels.
fn find_default_condition<'a>(data: &PreprocessedData, columns: &'a [Factor]) -> Option<&'a Factor> {
    let has_control = |column: &Factor| column.levels.iter().any(|level| is_control_level(level));
    // A single factor with many levels and no control is more likely a cell type.
    let is_likely_condition =
        |column: &Factor| is_run_factor(data, column) && (column.levels.len() == 2 || data.selected_factor_count > 1);
    (columns.iter().filter(|column| !has_annotation_name(column)))
        .filter(|column| has_control(column) || is_likely_condition(column))
        .min_by_key(|column| (!has_control(column), column.levels.len(), !is_run_factor(data, column)))
}

/// Prefers an annotation, and then a factor of the run. Some level of the column must have cells of both `levels`.
fn find_default_cell_types<'a>(
    data: &PreprocessedData,
    columns: &'a [Factor],
    condition: &Factor,
    levels: [usize; 2],
) -> Option<&'a Factor> {
    let labels = CellLabels::with_factors(data, vec![condition.clone()]);
    let replicate_name = labels.as_ref().and_then(CellLabels::find_replicate_column);
    let is_crossed = |column: &&Factor| {
        (group_rows(Some(column), condition, levels).iter())
            .any(|(_, level_rows)| level_rows.iter().all(|rows| rows.len() >= MIN_SAMPLE_CELL_COUNT))
    };
    let is_default_factor = |column: &Factor| data.dataset.default_factor_names.contains(&column.name);
    (columns.iter().filter(|column| Some(column.name.as_str()) != replicate_name))
        .filter(|column| is_run_factor(data, column) || has_annotation_name(column) && is_default_factor(column))
        .filter(is_crossed)
        .min_by_key(|column| (!has_annotation_name(column), !is_run_factor(data, column), Reverse(column.levels.len())))
}
