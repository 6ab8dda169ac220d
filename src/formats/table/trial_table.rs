//! A table with one row per trial that accompanies spike times. Its events are found by their values.

use std::collections::HashMap;

use itertools::{Itertools, izip};
use unbraid_api::{config::LoadConfig, import::Role};
use unbraid_core::{Result, bail};
use unbraid_data::Column;

use super::{
    delimited::DelimitedTable,
    hints::{Hint, find_hint, is_time_name, list_words},
    preview::build_preview,
};
use crate::{
    context::ReadContext,
    file::File,
    spikes::{Interval, TRIAL_SPACING_RANGE, Trials, compute_median_spacing, find_range},
};

const AVAILABLE_ROLES: &[Role] = &[Role::Identifier, Role::Time, Role::Label, Role::Replicate, Role::Ignored];
/// The name of the start event of trials without a column of times.
const START_EVENT: &str = "start";
/// The words that may accompany "start" or "stop" in the name of a bound of the whole trial.
const BOUND_NAME_WORDS: &[&str] = &["trial", "time", "times", "t", "s", "sec", "ms", "sample"];
const STOP_WORDS: &[&str] = &["stop", "end"];
/// The fraction of a column's values that must be distinct, or within their trials, for it to hold session times.
const MIN_TIME_FRACTION: f64 = 0.9;
/// A sequence is ascending if this fraction of its steps is, which allows for a few sorted blocks.
const MIN_ASCENDING_FRACTION: f64 = 0.75;

/// Ranks a column as the session times of the trials: by order, by a plausible spacing, by name, and by its fit to the
/// spikes.
type TimeScore = (bool, bool, bool, i32);
/// The column that lists the trials of the spikes, unless they are row numbers, and the row of each trial.
type TrialMatch = (Option<usize>, Vec<Option<u32>>);

struct TrialTable<'a> {
    file: &'a File,
    table: DelimitedTable,
    columns: Vec<(String, Column)>,
    roles: Vec<Option<Role>>,
}

/// Removes the table whose times best fit `spike_range` from `context.table_files`, and returns its trials.
pub fn take_session_trials(context: &mut ReadContext, spike_range: Option<Interval>) -> Result<Trials> {
    let event = context.config.event.as_ref();
    let best_table = take_best_table(context, |table| {
        let (score, column) = table.find_time_column(spike_range)?;
        let has_event = table.columns.iter().any(|(name, _)| Some(name) == event);
        Some(((has_event, score), column))
    })?;
    let Some((table, time_column)) = best_table else {
        bail!(
            "The spike times need a table of trials, and no other file has a column of event times. Add a .csv file \
             with one row per trial, a column of times in seconds (such as start_time) and a column for each label."
        );
    };
    let mut trials = table.into_trials(Some(time_column), context);
    trials.bounds.sort_by(|[left_start, _], [right_start, _]| left_start.total_cmp(right_start));
    Ok(trials)
}

/// Removes the table that lists most of `trial_names` from `context.table_files`. Returns its trials, whose events
/// count from their start, and the row of each name.
pub fn take_named_trials(
    context: &mut ReadContext,
    trial_names: &[String],
) -> Result<Option<(Trials, Vec<Option<u32>>)>> {
    let best_table = take_best_table(context, |table| table.match_trial_names(trial_names))?;
    let Some((mut table, (key_column, rows))) = best_table else { return Ok(None) };
    if let Some(column) = key_column {
        table.roles[column] = Some(Role::Identifier);
    }
    let time_column = table.find_time_column(None).filter(|&((is_ascending, ..), _)| is_ascending);
    let mut trials = table.into_trials(time_column.map(|(_, column)| column), context);
    for (_, times) in &mut trials.events {
        // The other events already count from the start.
        let is_session_time = |(time, start): (&f64, &f64)| (time - start).abs() < time.abs() || time == start;
        let session_time_count = izip!(&*times, &trials.start_times).filter(|&pair| is_session_time(pair)).count();
        if 2 * session_time_count > times.iter().filter(|time| time.is_finite()).count() {
            izip!(times, &trials.start_times).for_each(|(time, start)| *time -= start);
        }
    }
    Ok(Some((trials, rows)))
}

/// Returns `trial_count` trials without times.
pub fn make_untimed_trials(trial_count: usize) -> Trials {
    Trials {
        start_event: START_EVENT.into(),
        bounds: vec![[f64::NAN; 2]; trial_count],
        events: vec![(START_EVENT.into(), vec![0.0; trial_count])],
        ..Trials::default()
    }
}

/// Returns whether most of the steps between `numbers` are positive.
pub fn is_mostly_ascending(numbers: impl IntoIterator<Item = f64>) -> bool {
    let steps = numbers.into_iter().filter(|number| number.is_finite()).tuple_windows();
    let [descent_count, ascent_count] = steps.fold([0.0, 0.0], |[descent_count, ascent_count], (left, right)| {
        [descent_count + f64::from(right < left), ascent_count + f64::from(right > left)]
    });
    ascent_count >= MIN_ASCENDING_FRACTION * (ascent_count + descent_count)
}

/// Removes the table with the highest score from `context.table_files`. If none has a score, the error is that of the
/// first table that could not be parsed.
fn take_best_table<'a, Score: Ord + Copy, T>(
    context: &mut ReadContext<'a>,
    evaluate: impl Fn(&TrialTable) -> Option<(Score, T)>,
) -> Result<Option<(TrialTable<'a>, T)>> {
    let (mut candidates, mut first_error) = (Vec::new(), None);
    for (index, &file) in context.table_files.iter().enumerate() {
        match TrialTable::read(file, context.config) {
            Ok(table) => candidates.extend(evaluate(&table).map(|(score, result)| (score, index, table, result))),
            Err(error) => _ = first_error.get_or_insert_with(|| error.with_file_name(&file.name)),
        }
    }
    let best_candidate = candidates.into_iter().max_by_key(|(score, _, table, _)| (*score, table.columns.len()));
    let Some((_, index, table, result)) = best_candidate else { return first_error.map_or(Ok(None), Err) };
    context.table_files.remove(index);
    Ok(Some((table, result)))
}

impl<'a> TrialTable<'a> {
    fn read(file: &'a File, config: &LoadConfig) -> Result<Self> {
        let table = DelimitedTable::open(file)?;
        let mut columns = table.parse_columns()?;
        let mut roles = Vec::new();
        for (index, (name, column)) in columns.iter_mut().enumerate() {
            let role = config.get_role(name).filter(|role| AVAILABLE_ROLES.contains(role));
            roles.push(role.or(is_trial_identifier(name, column).then_some(Role::Identifier)));
            if name.is_empty() {
                *name = format!("column {}", index + 1);
            }
        }
        Ok(Self { file, table, columns, roles })
    }

    /// Iterates over the columns that may contain times.
    fn iter_numeric_columns(&self) -> impl Iterator<Item = (usize, &str, &[f64])> {
        self.columns.iter().enumerate().filter_map(|(index, (name, column))| match (column, self.roles[index]) {
            (Column::Numbers(numbers), None | Some(Role::Time)) => Some((index, name.as_str(), numbers.as_slice())),
            _ => None,
        })
    }

    /// Returns the column that is most likely to hold session times.
    fn find_time_column(&self, spike_range: Option<Interval>) -> Option<(TimeScore, usize)> {
        let candidates = self.iter_numeric_columns().filter_map(|(index, name, times)| {
            let distinct_count = times.iter().filter(|time| time.is_finite()).unique_by(|time| time.to_bits()).count();
            let finite_count = times.iter().filter(|time| time.is_finite()).count();
            if (distinct_count as f64) < MIN_TIME_FRACTION * finite_count.max(times.len().div_ceil(2)) as f64 {
                return None;
            }
            let [_, max_time] = find_range(times.iter().copied())?;
            let misfit =
                spike_range.map_or(0.0, |[_, last_spike_time]| (max_time / last_spike_time).abs().log2().abs());
            let is_named = is_time_name(name) || self.roles[index].is_some();
            let is_spaced = compute_sorted_spacing(times).is_some_and(|spacing| spacing >= TRIAL_SPACING_RANGE[0]);
            Some((
                (is_mostly_ascending(times.iter().copied()), is_spaced, is_named, -(misfit.min(64.0) as i32)),
                finite_count,
                index,
            ))
        });
        candidates.max().map(|(score, _, index)| (score, index))
    }

    /// Returns the number of `trial_names` that a column lists, and their rows.
    fn match_trial_names(&self, trial_names: &[String]) -> Option<(usize, TrialMatch)> {
        let key_matches = self.columns.iter().enumerate().filter_map(|(index, (name, column))| {
            let keys = column.to_strings();
            let row_by_key: HashMap<_, _> = keys.iter().zip(0..).collect();
            let rows = trial_names.iter().map(|name| row_by_key.get(name).copied()).collect_vec();
            let match_count = rows.iter().flatten().count();
            let is_key = row_by_key.len() == keys.len() && 2 * match_count > trial_names.len();
            is_key.then(|| ((match_count, find_hint(name) == Some(Hint::Trial)), index, rows))
        });
        if let Some(((match_count, _), index, rows)) = key_matches.max_by_key(|&(score, ..)| score) {
            return Some((match_count, (Some(index), rows)));
        }
        // Row numbers may count from 0 or from 1, so exactly one of the two must fit.
        let row_count = self.columns.first()?.1.row_count();
        let numbers: Vec<u32> = trial_names.iter().map(|name| name.parse().ok()).collect::<Option<_>>()?;
        let row_lists = [0, 1].into_iter().filter_map(|first_number| {
            let get_row = |number: &u32| number.checked_sub(first_number).filter(|&row| (row as usize) < row_count);
            Some(numbers.iter().map(get_row).collect_vec()).filter(|rows| !rows.contains(&None))
        });
        Some((0, (None, row_lists.exactly_one().ok()?)))
    }

    /// `time_column` holds session times. If it is `None`, every event counts from the start of its trial.
    fn into_trials(mut self, time_column: Option<usize>, context: &ReadContext) -> Trials {
        let mut trials = make_untimed_trials(self.columns[0].1.row_count());
        let session_events = time_column.map(|column| self.list_session_events(column)).unwrap_or_default();
        let mut max_offset = f64::INFINITY;
        if let Some((start_event, start_times)) = self.find_bound(&session_events, &["start", "begin"], 1.0) {
            let stop = self.find_bound(&session_events, STOP_WORDS, -1.0).filter(|(name, _)| *name != start_event);
            let get_stop_time = |trial: usize| stop.as_ref().map_or(f64::NAN, |(_, times)| times[trial]);
            let bounds = start_times.iter().enumerate().map(|(trial, &start)| [start, get_stop_time(trial)]).collect();
            max_offset = compute_sorted_spacing(&start_times).unwrap_or(max_offset);
            let has_inferred_stops = stop.is_some_and(|(name, _)| !is_bound_name(&name, STOP_WORDS));
            trials = Trials { start_event, start_times, bounds, has_inferred_stops, ..Trials::default() };
        }
        for (index, times) in session_events {
            trials.events.push((self.columns[index].0.clone(), times));
            self.roles[index] = Some(Role::Time);
        }
        // A time within the trial, such as a reaction time, is both an event and a label.
        for (index, name, times) in self.iter_numeric_columns() {
            let is_selected = self.roles[index].is_some() || context.config.event.as_deref() == Some(name);
            let is_offset = 2 * times.iter().filter(|time| time.abs() > max_offset).count() < times.len();
            if (is_selected || is_time_name(name)) && is_offset && trials.events.iter().all(|(event, _)| event != name)
            {
                trials.events.push((name.into(), times.to_vec()));
            }
        }
        let roles = self.roles.iter().map(|role| role.or(Some(Role::Label))).collect_vec();
        let description = "Each row is a trial, with the times of its events and its labels.";
        let preview = build_preview(&self.table, &self.file.name, description, &roles, AVAILABLE_ROLES);
        context.previews.borrow_mut().push(preview);
        let labels = izip!(self.columns, roles).filter(|(_, role)| matches!(role, Some(Role::Label | Role::Replicate)));
        Trials { labels: labels.map(|(column, _)| column).collect(), ..trials }
    }

    /// Returns the columns whose times are closer to those of `time_column` than the adjacent trials are. A time that
    /// is not positive and outside its trial marks a missing event, and becomes NaN.
    fn list_session_events(&self, time_column: usize) -> Vec<(usize, Vec<f64>)> {
        let Column::Numbers(reference_times) = &self.columns[time_column].1 else { return vec![] };
        let sorted_times = reference_times.iter().copied().filter(|time| time.is_finite());
        let sorted_times = sorted_times.sorted_by(f64::total_cmp).collect_vec();
        let spacing = compute_median_spacing(sorted_times.iter().copied()).unwrap_or(0.0);
        let is_within_trial = |time: f64, reference_time: f64| {
            let rank = sorted_times.partition_point(|&time| time < reference_time);
            let previous_time = rank.checked_sub(1).map_or(reference_time - spacing, |rank| sorted_times[rank]);
            (previous_time..=sorted_times.get(rank + 1).copied().unwrap_or(reference_time + spacing)).contains(&time)
        };
        let events = self.iter_numeric_columns().filter_map(|(index, _, times)| {
            let (mut times, mut inner_count, mut outer_count) = (times.to_vec(), 0.0, 0.0);
            for (time, &reference_time) in izip!(&mut times, reference_times) {
                match *time {
                    _ if !(*time + reference_time).is_finite() => {}
                    _ if is_within_trial(*time, reference_time) => inner_count += 1.0,
                    0.0 | -1.0 => *time = f64::NAN,
                    _ => outer_count += 1.0,
                }
            }
            let is_event = inner_count > 2.0 && inner_count >= MIN_TIME_FRACTION * (inner_count + outer_count);
            (is_event || index == time_column).then_some((index, times))
        });
        events.collect()
    }

    /// Returns the event whose name is one of `words`, or else the earliest (`direction` 1) or the latest (-1) of
    /// those that most trials have.
    fn find_bound(&self, events: &[(usize, Vec<f64>)], words: &[&str], direction: f64) -> Option<(String, Vec<f64>)> {
        let get_rank = |&(index, ref times): &(usize, Vec<f64>)| {
            let is_rare =
                (times.iter().filter(|time| time.is_finite()).count() as f64) < MIN_TIME_FRACTION * times.len() as f64;
            (!is_bound_name(&self.columns[index].0, words), is_rare)
        };
        let (index, times) = events.iter().min_by(|left, right| {
            let differences = izip!(&left.1, &right.1).map(|(left, right)| direction * (left - right));
            let total_difference: f64 = differences.filter(|difference| difference.is_finite()).sum();
            get_rank(left).cmp(&get_rank(right)).then((total_difference + 0.0).total_cmp(&0.0))
        })?;
        Some((self.columns[*index].0.clone(), times.clone()))
    }
}

/// Returns whether `name` is one of `words`, apart from [`BOUND_NAME_WORDS`].
fn is_bound_name(name: &str, words: &[&str]) -> bool {
    let other_words = list_words(name).into_iter().filter(|word| !BOUND_NAME_WORDS.contains(&word.as_str()));
    other_words.exactly_one().is_ok_and(|word| words.contains(&word.as_str()))
}

/// Returns whether `column` numbers or names the trials.
fn is_trial_identifier(name: &str, column: &Column) -> bool {
    let is_counter = matches!(column, Column::Numbers(numbers)
        if numbers.iter().all(|number| number.fract() == 0.0) && compute_sorted_spacing(numbers) == Some(1.0));
    (find_hint(name) == Some(Hint::Trial) || is_counter && !is_time_name(name))
        && column.to_strings().iter().all_unique()
}

fn compute_sorted_spacing(times: &[f64]) -> Option<f64> {
    compute_median_spacing(times.iter().copied().sorted_by(f64::total_cmp))
}
