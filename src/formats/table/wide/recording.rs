//! Builds a recording from a table with one column per neuron, and one row per trial or per time bin of a trial.

use indexmap::IndexSet;
use itertools::Itertools;
use ndarray::{Array3, s};
use unbraid_api::{config::LoadConfig, import::Role};
use unbraid_core::{Result, bail, limits, text::format_count};
use unbraid_data::{Column, Dataset, Labels};
use unbraid_math::csr_matrix::CsrMatrix;

use super::parse::{TextColumn, is_numeric};
use crate::table::names::{has_noun, split_words};

type Columns = Vec<(String, Column)>;

/// Returns the index of the column with the time bins of repeated trial numbers, unless one has that role.
pub fn find_time_column(columns: &[TextColumn], config: &LoadConfig) -> Option<usize> {
    let trials =
        &columns.iter().find(|column| has_noun(&column.name, &["trial"]) && column.role != Role::Ignored)?.labels;
    let is_time = |TextColumn { name, labels, .. }: &TextColumn| {
        let bin_count = labels.dictionary.len();
        split_words(name).next().is_some_and(|word| has_noun(word, &["bin", "t", "time"]))
            && config.get_role(name).is_none()
            && is_numeric(labels)
            && bin_count > 1
            && trials.dictionary.len() < trials.codes.len()
            && 2 * trials.codes.iter().zip(&labels.codes).unique().count()
                > bin_count.saturating_mul(trials.dictionary.len())
    };
    columns.iter().position(is_time).filter(|_| columns.iter().all(|column| column.role != Role::Time))
}

/// `matrix` has shape [row_count, neuron_count]. Its rows are trials, unless `time_name` names one of `columns`.
pub fn build_recording(
    matrix: &CsrMatrix,
    row_names: Vec<String>,
    neuron_names: Vec<String>,
    mut columns: Columns,
    time_name: Option<&str>,
) -> Result<Dataset> {
    let row_count = matrix.row_count();
    let time_column =
        columns.iter().position(|(name, _)| Some(name.as_str()) == time_name).map(|index| columns.remove(index));
    let (bin_times, bins) = time_column.map(index_bins).transpose()?.unwrap_or_else(|| (vec![], vec![0; row_count]));
    let trials = if bin_times.is_empty() { (0..row_count).collect() } else { group_trials(&mut columns, &bins)? };

    let shape = [trials.iter().max().map_or(0, |trial| trial + 1), matrix.column_count(), bin_times.len().max(1)];
    limits::ARRAY_VALUE_LIMIT.check_size(shape)?;
    let mut activity = Array3::from_elem(shape, f32::NAN);
    for (row, (&trial, &bin)) in trials.iter().zip(&bins).enumerate() {
        let mut values = activity.slice_mut(s![trial, .., bin]);
        values.fill(0.0);
        matrix.iter_row(row).for_each(|(neuron, value)| values[neuron] = value);
    }
    let has_row_names = bin_times.is_empty() && !row_names.is_empty();
    let mut dataset =
        Dataset::from_recording(activity.view(), neuron_names, bin_times, |dataset| dataset.add_columns(columns))?;
    if has_row_names {
        let (file_rows, _) = dataset.source.get_file_rows(dataset.row_names.len());
        dataset.row_names = file_rows.into_iter().map(|row| row_names[row].clone()).collect();
    }
    Ok(dataset)
}

/// Returns the ascending times in `column`, and each row's index among them.
fn index_bins((name, column): (String, Column)) -> Result<(Vec<f64>, Vec<usize>)> {
    let parse_time = |text: &String| text.replacen(',', ".", 1).parse().ok().filter(|time: &f64| time.is_finite());
    let Some(times) = column.to_strings().iter().map(parse_time).collect::<Option<Vec<_>>>() else {
        bail!("The column \"{name}\" is the time, but not every row has a number in it. Set role.{name}=label.");
    };
    let bin_times = times.iter().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
    let bins = times.iter().map(|time| bin_times.partition_point(|bin_time| bin_time < time)).collect();
    Ok((bin_times, bins))
}

/// Returns the trial of each row, and reduces `columns` to one value per trial.
fn group_trials(columns: &mut Columns, bins: &[usize]) -> Result<Vec<usize>> {
    let labels = columns.iter().map(|(_, column)| column.to_strings().iter().collect::<Labels>()).collect_vec();
    let is_trial = |index: usize| has_noun(&columns[index].0, &["trial"]);
    let find_repeated_row = |trials: &[usize]| {
        trials.iter().zip(bins).enumerate().duplicates_by(|&(_, key)| key).map(|(row, _)| row).next()
    };
    let mut trials = vec![0; bins.len()];
    // Trial numbers may restart in each condition, so labels are added until they identify the trials.
    for index in (0..columns.len()).sorted_by_key(|&index| (!is_trial(index), labels[index].dictionary.len())) {
        if find_repeated_row(&trials).is_none() {
            break;
        }
        let mut keys = IndexSet::new();
        trials = trials.iter().zip(&labels[index].codes).map(|key| keys.insert_full(key).0).collect();
    }
    if let Some(row) = find_repeated_row(&trials) {
        bail!(
            "Row {} of the data repeats the time and the labels of an earlier row. Add a column named \"trial\" that \
             distinguishes them.",
            format_count(row + 1)
        );
    }
    let first_rows = trials.iter().enumerate().unique_by(|&(_, trial)| trial).map(|(row, _)| row).collect_vec();
    for ((_, column), labels) in columns.iter_mut().zip(&labels) {
        let is_constant =
            labels.codes.iter().zip(&trials).all(|(code, &trial)| *code == labels.codes[first_rows[trial]]);
        let trial_column = column.select_rows(&first_rows.iter().copied().map(Some).collect_vec());
        *column = if is_constant { trial_column } else { Column::Unusable("varying within a trial".into()) };
    }
    Ok(trials)
}
