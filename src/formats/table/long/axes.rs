//! Decides which columns of a long table's key are the time, the features, and the cells or trials.

use itertools::{Itertools, izip};
use unbraid_api::import::{FeatureKind, Role};
use unbraid_core::{Result, SuggestedFix};

use super::{
    column::RecordColumn,
    design::{Design, make_question},
    key::MAX_CONDITION_LEVEL_COUNT,
    time_axis::has_session_times,
};
use crate::table::hints::{ANIMAL_NOUNS, CHANNEL_NOUNS, Hint, LOCATION_NOUNS, has_word};

/// A grid with fewer points is a condition, unless its name or the trials show otherwise.
const MIN_BIN_COUNT: usize = 5;
/// No numeric factor has more levels.
pub const MAX_FACTOR_LEVEL_COUNT: usize = 60;
/// Beside an identified trial, an axis with at most this many levels is a condition if another has twice as many.
const MAX_SMALL_AXIS_LEVEL_COUNT: usize = 4;
/// The axis with labels is not taken for the trials if its means differ this much more, as those of features do.
const MAX_MEAN_SQUARE_RATIO: f64 = 3.0;
const NEURON_HINTS: &[Hint] = &[Hint::Neuron, Hint::Source];
const ROW_HINTS: &[Hint] = &[Hint::Trial, Hint::Sample, Hint::Cell];

impl Design<'_> {
    /// Returns the columns of the key that have no role yet and satisfy `predicate`.
    fn list_open_axes(&self, predicate: impl Fn(&RecordColumn) -> bool) -> Vec<usize> {
        self.list_unassigned(predicate).into_iter().filter(|index| self.key.contains(index)).collect()
    }

    /// Gives `role` to the one of `indices` with the most levels, unless a column has it.
    fn assign_largest(&mut self, indices: Vec<usize>, role: Role) {
        let index = indices.into_iter().max_by_key(|&index| self.columns[index].level_count());
        let index = index.filter(|_| !self.has_role(role));
        self.assign_role(index, role);
    }

    /// Returns whether a column outside the key is a label of the groups of `axis`.
    fn has_labels(&self, axis: &RecordColumn) -> bool {
        self.columns.iter().enumerate().any(|(index, column)| {
            matches!(self.roles[index], None | Some(Role::Label | Role::Replicate))
                && !self.key.contains(&index)
                && (2..axis.level_count()).contains(&column.level_count())
                && axis.groups.determines(&column.groups)
        })
    }
}

/// Assigns the axes that names or values identify. Returns false if no column is left that could name the features.
pub fn assign_evident_axes(design: &mut Design) -> bool {
    let key_columns = design.key.iter().map(|&index| &design.columns[index]).collect_vec();
    let has_hint = |hints: &[Hint]| key_columns.iter().any(|column| column.has_hint(hints));
    if has_hint(&[Hint::Gene]) {
        design.feature_kind.get_or_insert(FeatureKind::Genes);
        design.assign_largest(design.list_open_axes(|column| column.has_hint(&[Hint::Gene])), Role::Feature);
    }
    let is_time_grid = |column: &RecordColumn| {
        let is_counter = |[start, step]: [f64; 2]| column.is_integer() && (start > 0.0 || start == 0.0 && step == 1.0);
        column.hint.is_none()
            && column.level_count() >= MIN_BIN_COUNT
            && column.find_grid().is_some_and(|grid| !is_counter(grid))
    };
    if design.feature_kind != Some(FeatureKind::Genes) {
        design.assign_largest(design.list_open_axes(is_named_time), Role::Time);
        design.assign_largest(design.list_open_axes(is_time_grid), Role::Time);
        design.assign_largest(design.list_open_axes(|column| column.has_hint(&[Hint::Trial])), Role::Identifier);
        if let Some(time) = design.find_column(Role::Time) {
            // The key omits the trial if the times count from the start of the session.
            let is_trial =
                |column: &RecordColumn| column.has_hint(&[Hint::Trial]) && has_session_times(time, &column.groups);
            design.assign_largest(design.list_unassigned(is_trial), Role::Identifier);
        }
        let is_recording = has_hint(&[Hint::Trial]) || design.has_role(Role::Time) && !has_hint(&[Hint::Sample]);
        if is_recording || has_hint(NEURON_HINTS) {
            design.feature_kind = Some(FeatureKind::Neurons);
        }
    }
    if design.feature_kind == Some(FeatureKind::Neurons) {
        design.assign_largest(design.list_open_axes(|column| column.has_hint(NEURON_HINTS)), Role::Feature);
        design.assign_largest(design.list_open_axes(|column| column.has_hint(&[Hint::Cell])), Role::Feature);
        // A "sample" of a recording is a time bin if another axis has the labels.
        if design.has_role(Role::Feature) && has_hint(&[Hint::Sample]) {
            design.assign_largest(design.list_open_axes(|column| design.has_labels(column)), Role::Identifier);
        }
    }
    design.assign_largest(design.list_open_axes(|column| column.has_hint(ROW_HINTS)), Role::Identifier);
    if design.has_role(Role::Feature) || !list_feature_candidates(design).is_empty() {
        return true;
    }
    // The key omits the neuron if each trial number belongs to one neuron.
    design.assign_largest(
        design.list_unassigned(|column| column.has_hint(NEURON_HINTS) && !column.groups.is_unique()),
        Role::Feature,
    );
    design.has_role(Role::Feature)
}

fn is_named_time(column: &RecordColumn) -> bool {
    column.has_hint(&[Hint::Time]) && (column.is_numeric() || has_numbered_bins(column))
}

fn has_numbered_bins(column: &RecordColumn) -> bool {
    column.level_count() >= MIN_BIN_COUNT && column.parse_numbered_texts().is_some()
}

fn list_feature_candidates(design: &Design) -> Vec<usize> {
    design.list_open_axes(|column| column.hint.is_none() && !column.is_unnamed())
}

/// Assigns the features and then the cells or trials, or asks for the features.
pub fn assign_remaining_axes(design: &mut Design) -> Result<()> {
    if !design.has_role(Role::Feature) {
        let index = select_feature(design)?;
        design.roles[index] = Some(Role::Feature);
    }
    let kind = design.feature_kind.or_else(|| infer_feature_kind(design));
    design.feature_kind = Some(kind.ok_or_else(|| {
        let message = "The table does not show whether its values are of genes or of neurons. Set features=genes or \
                       features=neurons.";
        let fixes =
            ["genes", "neurons"].map(|kind| SuggestedFix::set_key(format!("They are {kind}"), "features", kind));
        make_question((message.into(), fixes.into()))
    })?);
    design.assign_largest(design.list_open_axes(|column| design.has_labels(column)), Role::Identifier);
    if design.feature_kind == Some(FeatureKind::Genes) {
        design.assign_largest(design.list_open_axes(|_| true), Role::Identifier);
        return Ok(());
    }
    assign_unnamed_time(design, MAX_CONDITION_LEVEL_COUNT);
    // A single axis beside the features and the time is the condition if the table has trial averages.
    let is_only_axis = design.list_open_axes(|_| true).len() == 1 && design.list_indices(&[Role::Label]).is_empty();
    let is_trial = |column: &RecordColumn| {
        // The link has made another column the features.
        let is_named = column.has_hint(NEURON_HINTS)
            && design.find_column(Role::Feature).is_some_and(|feature| feature.has_hint(ROW_HINTS));
        let is_counter = column.find_grid().is_some_and(|[start, step]| step == 1.0 && (start == 0.0 || start == 1.0));
        is_named
            || column.hint.is_none()
                && (is_counter && !is_only_axis || column.level_count() > MAX_CONDITION_LEVEL_COUNT)
    };
    design.assign_largest(design.list_open_axes(is_trial), Role::Identifier);
    Ok(())
}

/// Assigns the time to an axis that has its name, varies within labeled trials, or has over `max_level_count` levels.
pub fn assign_unnamed_time(design: &mut Design, max_level_count: usize) {
    let trial = design.find_column(Role::Identifier);
    let has_labeled_trials = trial.is_some_and(|trial| design.has_labels(trial));
    let level_limit = if trial.is_some() { max_level_count } else { usize::MAX };
    let is_time = |column: &RecordColumn| {
        let is_grid = column.hint.is_none_or(|hint| hint == Hint::Sample) && column.find_grid().is_some();
        let is_sequence = is_grid || column.hint.is_none() && column.has_text_word(&["t"]) && has_numbered_bins(column);
        (is_named_time(column) || is_sequence && has_labeled_trials) && column.level_count() >= MIN_BIN_COUNT
            || is_grid && column.level_count() > level_limit
    };
    design.assign_largest(design.list_open_axes(is_time), Role::Time);
}

/// Adds the axes that subdivide the features, as unit numbers that restart on each channel or in each animal do.
pub fn assign_feature_parts(design: &mut Design) {
    let hints = if design.feature_kind == Some(FeatureKind::Genes) { &[Hint::Gene] } else { NEURON_HINTS };
    design.assign_role(design.list_open_axes(|column| column.has_hint(hints)), Role::Feature);
    // Animals and probes may share the names of channels and regions of interest.
    let is_neuron =
        |column: &&RecordColumn| !has_word(&column.name, CHANNEL_NOUNS) && !has_word(&column.name, &["roi"]);
    if design.feature_kind == Some(FeatureKind::Neurons) && design.list_columns(&[Role::Feature]).iter().any(is_neuron)
    {
        // A stimulus named "area" or "probe" restarts the trial numbers, which then determine no label.
        let has_labeled_trials = design.find_column(Role::Identifier).is_some_and(|trial| design.has_labels(trial));
        let is_group = |column: &RecordColumn| {
            column.hint.is_none()
                && (has_word(&column.name, ANIMAL_NOUNS)
                    || has_labeled_trials && has_word(&column.name, LOCATION_NOUNS))
        };
        design.assign_role(design.list_open_axes(is_group), Role::Feature);
    }
}

fn select_feature(design: &Design) -> Result<usize> {
    let (columns, mut candidates) = (design.columns, list_feature_candidates(design));
    candidates.sort_by_key(|&index| columns[index].level_count());
    let has_symbols = |&index: &usize| columns[index].level_count() >= MIN_BIN_COUNT && columns[index].has_symbols();
    let symbol_axes = candidates.iter().copied().filter(has_symbols).collect_vec();
    if symbol_axes.len() == 1 && design.feature_kind != Some(FeatureKind::Neurons) {
        return Ok(symbol_axes[0]);
    }
    let mut has_rows = design.has_role(Role::Identifier);
    let labeled_axes = candidates.iter().copied().filter(|&index| design.has_labels(&columns[index])).collect_vec();
    if let (&[labeled_axis], false) = (&labeled_axes[..], has_rows) {
        let min_mean_square = compute_mean_square(design, labeled_axis) / MAX_MEAN_SQUARE_RATIO;
        has_rows = candidates
            .iter()
            .any(|&index| index != labeled_axis && compute_mean_square(design, index) >= min_mean_square);
        candidates.retain(|&index| !has_rows || index != labeled_axis);
    }
    // Time bins are evenly spaced, and a condition has few levels.
    let is_irregular =
        |&index: &usize| columns[index].level_count() >= MIN_BIN_COUNT && columns[index].find_grid().is_none();
    let irregular_axis = candidates.iter().copied().filter(is_irregular).exactly_one().ok();
    match (&candidates[..], irregular_axis) {
        (&[index], _) => return Ok(index),
        (_, Some(index)) if has_rows && !design.has_role(Role::Time) => return Ok(index),
        (&[.., second, largest], _) if has_rows => {
            let [second_count, largest_count] = [second, largest].map(|index| columns[index].level_count());
            if second_count <= MAX_SMALL_AXIS_LEVEL_COUNT && largest_count >= 2 * second_count {
                return Ok(largest);
            }
        }
        _ => {}
    }
    let ask_for_kind = |kind: &str| {
        let (message, mut fixes) = design.ask_for_role(&candidates, "feature", &format!("names the {kind}"));
        if design.feature_kind.is_none() {
            fixes.iter_mut().for_each(|fix| fix.edits.push(("features".into(), Some(kind.into()))));
        }
        (message, fixes)
    };
    Err(make_question(match design.feature_kind {
        Some(FeatureKind::Genes) => ask_for_kind("genes"),
        Some(FeatureKind::Neurons) => ask_for_kind("neurons"),
        None => {
            let (message, _) = design.ask_for_role(&candidates, "feature", "names the neurons or genes");
            let fixes = [ask_for_kind("neurons").1, ask_for_kind("genes").1].concat();
            (format!("{message} Also set features=neurons or features=genes."), fixes)
        }
    }))
}

/// Returns the between-group mean square of the values along `axis`.
fn compute_mean_square(design: &Design, axis: usize) -> f64 {
    let groups = &design.columns[axis].groups;
    let values = design.find_column(Role::Value).into_iter().flat_map(RecordColumn::iter_numbers);
    let mut totals = vec![[0.0; 2]; groups.group_count];
    for (&code, value) in izip!(&groups.codes, values).filter(|(_, value)| value.is_finite()) {
        let [sum, count] = &mut totals[code as usize];
        (*sum, *count) = (*sum + value, *count + 1.0);
    }
    totals.retain(|&[_, count]| count > 0.0);
    let mean = totals.iter().map(|[sum, _]| sum).sum::<f64>() / totals.iter().map(|[_, count]| count).sum::<f64>();
    totals.iter().map(|[sum, count]| count * (sum / count - mean).powi(2)).sum::<f64>() / (totals.len() as f64 - 1.0)
}

fn infer_feature_kind(design: &Design) -> Option<FeatureKind> {
    let (feature, value) = (design.find_column(Role::Feature)?, design.find_column(Role::Value)?);
    let row = design.find_column(Role::Identifier);
    let is_recording = design.has_role(Role::Time) && !row.is_some_and(|row| row.has_hint(&[Hint::Sample]));
    if is_recording || has_word(&value.name, &["rate", "fr", "hz", "spike", "dff", "activity"]) {
        return Some(FeatureKind::Neurons);
    }
    let omits_zeros = value.is_integer() && value.iter_numbers().all(|number| number > 0.0);
    (omits_zeros || !feature.is_numeric() || row.is_some_and(|row| row.has_hint(ROW_HINTS)))
        .then_some(FeatureKind::Genes)
}
