//! Assigns preprocessed rows to dPCA's conditions and sessions, and validates the result.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use ndarray::{Array1, Array2, s};
use unbraid_api::{
    config::{DpcaConfig, NoiseModel},
    factor::{Combinations, Factor},
};
use unbraid_core::{
    Error, Result, SuggestedFix, bail, limits,
    text::{format_list, pluralize},
    training::Split,
};
use unbraid_data::{PreprocessedData, Recording};
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};

use super::{
    design::Design,
    moments::Moments,
    ridge_problem::RidgeProblem,
    trials::{Session, Trials},
};

/// The maximum number of simultaneously recorded features for which the default noise model is [`NoiseModel::Full`].
const MAX_FULL_NOISE_FEATURES: usize = 1_000;

/// The data of a dPCA fit. A condition is one combination of factor levels.
pub struct Conditions {
    /// The factors, restricted to the levels that occur in the fit rows.
    pub factors: Vec<Factor>,
    /// The condition of each row, or `None` if the row is held out or unlabeled.
    pub row_conditions: Vec<Option<usize>>,
    pub design: Arc<Design>,
    pub trials: Arc<Trials>,
    pub(super) moments: Moments,
    /// The result of [`Moments::compute_mean_covariance`].
    pub(super) mean_covariance: Option<Array2<f64>>,
    pub noise_model: NoiseModel,
    /// Warnings about the design, for the report.
    pub notes: Vec<String>,
}

impl Conditions {
    pub fn new(data: &PreprocessedData, config: &DpcaConfig) -> Result<Self> {
        let (dataset, bin_count) = (&data.dataset, data.bin_count());
        let factors = data.list_fitted_factors();
        if factors.is_empty() && bin_count == 1 {
            bail!("Demixed PCA requires a factor with at least 2 levels. Select a label column, or use PCA or a VAE.");
        }
        let (combinations, feature_count) = (Combinations::from_factors(&factors), dataset.feature_names.len());
        limits::COMBINATION_LIMIT.check_size(combinations.0.iter().copied())?;
        limits::CONDITION_MEAN_LIMIT.check_size([combinations.combination_count(), bin_count, feature_count])?;
        let get_condition = |row: usize| {
            combinations
                .encode_levels(factors.iter().map(|factor| factor.get_level(row)))
                .filter(|_| data.row_splits[row] != Split::HeldOut)
        };
        let row_conditions = (0..data.row_splits.len()).map(get_condition).collect_vec();
        let mut condition_rows = vec![Vec::new(); combinations.combination_count()];
        for (row, &condition) in row_conditions.iter().enumerate() {
            if let Some(condition) = condition {
                condition_rows[condition].push(row);
            }
        }
        let is_imputed = condition_rows.iter().map(Vec::is_empty).collect_vec();
        if !is_imputed.contains(&false) {
            bail!("No {} has a label in every selected factor. Select fewer factors.", dataset.get_axis_nouns()[0]);
        }

        let sample_column = config.sample_column.as_deref().filter(|name| !name.is_empty());
        let trials = match (sample_column, &dataset.recording) {
            (Some(_), Some(_)) => {
                return Err(Error::link("sample", "applies only to cells; a recording already has a trial axis"));
            }
            (Some(column_name), None) => {
                build_pseudobulk_trials(&dataset.matrix, &condition_rows, &dataset.find_sample_column(column_name)?)?
            }
            (None, Some(recording)) if !recording.is_simultaneous || recording.trial_mask.iter().contains(&false) => {
                build_sequential_trials(&dataset.matrix, &condition_rows, recording)
            }
            (None, _) => build_simultaneous_trials(dataset.matrix.clone(), &condition_rows, bin_count),
        };
        let has_repeated_trials =
            trials.sessions.iter().flat_map(|session| &session.condition_trials).any(|trials| trials.len() > 1);
        let noise_model = config.noise_model.unwrap_or(match &dataset.recording {
            _ if !has_repeated_trials => NoiseModel::None,
            Some(recording)
                if recording.is_simultaneous
                    && trials.sessions.len() == 1
                    && feature_count <= MAX_FULL_NOISE_FEATURES =>
            {
                NoiseModel::Full
            }
            _ => NoiseModel::Diagonal,
        });
        if noise_model == NoiseModel::Full && trials.sessions.len() > 1 {
            let message = "is \"full\", which requires neurons that were recorded together in every trial; use \"diagonal\" or \"none\"";
            return Err(Error::link("noise", message));
        }
        let factor_names = factors.iter().map(|factor| factor.name.clone()).collect_vec();
        let design =
            Design::new(&factor_names, combinations, bin_count, is_imputed, &config.groups, &config.time_splits)?;
        let is_primal = RidgeProblem::is_primal(&design, feature_count, noise_model);
        limits::DPCA_RANK_LIMIT.check_size([if is_primal { feature_count } else { design.point_count() }])?;

        let (mut moments, mut notes) = (Moments::new(&trials, &design, noise_model), Vec::new());
        let mut measured_matrix = data.measured_matrix.clone();
        if let Some(matrix) = &mut measured_matrix {
            if let Some(column_name) = sample_column {
                let samples = dataset.find_sample_column(column_name)?;
                *matrix = build_pseudobulk_trials(matrix, &condition_rows, &samples)?.matrix;
            }
            notes.extend(moments.restrict_to_measured_values(matrix, &trials, &design));
        }
        let mean_covariance =
            moments.compute_mean_covariance(&trials, measured_matrix.as_ref().unwrap_or(&trials.matrix));
        let (design, trials) = (Arc::new(design), Arc::new(trials));
        let mut conditions =
            Self { factors, row_conditions, design, trials, moments, mean_covariance, noise_model, notes };
        conditions.require_min_trials(data, 1, "Demixed PCA requires at least 1.", vec![])?;
        conditions.notes.extend(conditions.describe_imputed_conditions());
        conditions.notes.extend(conditions.describe_nested_factors());
        Ok(conditions)
    }

    /// Returns a note that lists the imputed conditions, if there are any.
    fn describe_imputed_conditions(&self) -> Option<String> {
        let (count_text, formatted_names) = self.summarize_conditions(|condition| self.design.is_imputed[condition])?;
        Some(format!(
            "Imputed from the lower-order terms and excluded from tests: {count_text} without data, too rare or \
             held out, {formatted_names}."
        ))
    }

    /// Returns a note if one factor is nested in another, which confounds their effects.
    fn describe_nested_factors(&self) -> Option<String> {
        let is_nested = |inner_factor: &Factor, outer_factor: &Factor| {
            inner_factor.name != outer_factor.name
                && inner_factor.count_level_pairs(outer_factor) <= inner_factor.levels.len()
        };
        let (Factor { name: inner_name, .. }, Factor { name: outer_name, .. }) = self
            .factors
            .iter()
            .cartesian_product(&self.factors)
            .find(|(inner_factor, outer_factor)| is_nested(inner_factor, outer_factor))?;
        Some(format!(
            "Each level of {inner_name} has only one level of {outer_name}, so their effects are confounded. Use only \
             one of them as a factor."
        ))
    }

    /// Returns a note that lists the measured conditions with too few trials to hold one out, if there are any.
    pub fn describe_untested_conditions(&self) -> Option<String> {
        let testable_mask = self.trials.compute_testable_mask();
        let (count_text, formatted_names) =
            self.summarize_conditions(|condition| !testable_mask[condition] && !self.design.is_imputed[condition])?;
        Some(format!(
            "Fitted, but excluded from the significance test: {count_text} with a single trial, {formatted_names}."
        ))
    }

    /// Returns the formatted count and an abbreviated list of the conditions that match `predicate`, if any does.
    fn summarize_conditions(&self, predicate: impl Fn(usize) -> bool) -> Option<(String, String)> {
        let names = (0..self.design.condition_count())
            .filter(|&condition| predicate(condition))
            .map(|condition| format!("({})", self.describe_condition(condition)))
            .collect_vec();
        (!names.is_empty()).then(|| (pluralize(names.len(), "combination"), format_list(&names)))
    }

    /// Returns the name of `condition`'s level of each factor.
    pub fn get_level_names(&self, condition: usize) -> Vec<String> {
        self.factors
            .iter()
            .zip(self.design.combinations.decode_levels(condition))
            .map(|(factor, level)| factor.levels[level].clone())
            .collect()
    }

    /// Returns a label such as `stimulus=3, decision=left`.
    pub fn describe_condition(&self, condition: usize) -> String {
        self.factors
            .iter()
            .zip(self.get_level_names(condition))
            .map(|(factor, level_name)| format!("{}={level_name}", factor.name))
            .join(", ")
    }

    /// Returns the measured or imputed mean of `condition`, in the column order of the preprocessed matrix.
    pub fn get_condition_mean(&self, condition: usize) -> Array1<f64> {
        let point_range = condition * self.design.bin_count..(condition + 1) * self.design.bin_count;
        self.moments.means.slice(s![point_range, ..]).t().iter().copied().collect()
    }

    /// Returns the number of entries of `X`.
    pub fn value_count(&self) -> usize {
        self.design.point_count() * self.trials.feature_count
    }

    /// Returns the approximate number of multiply-adds in one fit.
    pub fn estimate_fit_operations(&self) -> f64 {
        self.value_count() as f64 * self.design.point_count().min(self.trials.feature_count) as f64
    }

    pub fn has_repeated_trials(&self) -> bool {
        self.moments.trial_counts.iter().any(|&trial_count| trial_count > 1.0)
    }

    /// Returns an error if a separately recorded neuron has under `min_trial_count` trials in a measured condition.
    ///
    /// `requirement_text` is a sentence that states what needs the trials. The error suggests the `min-trials`
    /// setting, then `fixes`.
    pub fn require_min_trials(
        &self,
        data: &PreprocessedData,
        min_trial_count: usize,
        requirement_text: &str,
        mut fixes: Vec<SuggestedFix>,
    ) -> Result<()> {
        let sessions = &self.trials.sessions;
        if sessions.len() <= 1 {
            return Ok(());
        }
        let find_invalid_condition = |session: &Session| {
            (session.condition_trials.iter().zip(&self.design.is_imputed))
                .position(|(trials, &is_imputed)| !is_imputed && trials.len() < min_trial_count)
        };
        let violations = sessions
            .iter()
            .enumerate()
            .filter_map(|(neuron, session)| Some((neuron, find_invalid_condition(session)?)))
            .collect_vec();
        let Some((&(neuron, condition), other_violations)) = violations.split_first() else { return Ok(()) };
        let format_neuron = |neuron: usize| {
            let name = &data.dataset.feature_names[neuron];
            if name.starts_with("neuron") { name.clone() } else { format!("neuron {name}") }
        };
        let mut message = format!(
            "{} has {} for {}. {requirement_text}",
            format_neuron(neuron),
            pluralize(sessions[neuron].condition_trials[condition].len(), "trial"),
            self.describe_condition(condition)
        );
        if !other_violations.is_empty() {
            let formatted_neurons = format_list(other_violations.iter().map(|&(neuron, _)| format_neuron(neuron)));
            message += &format!(" Other neurons with too few trials: {formatted_neurons}.");
        }
        let fix_text = fixes
            .iter()
            .map(|fix| format!(", or {}", fix.label.replacen(char::is_uppercase, &fix.label[..1].to_lowercase(), 1)))
            .join("");
        message += &format!(" Set min-trials={min_trial_count} to exclude such neurons{fix_text}.");
        let label = format!("Exclude {}", pluralize(violations.len(), "neuron"));
        fixes.insert(0, SuggestedFix::set_key(label, "min-trials", min_trial_count));
        Err(Error::Fixable { message, fixes }.with_file_name(&data.dataset.title))
    }
}

/// Returns one trial for each sample in each condition: the mean of its cells. Unlabeled cells form one extra sample.
fn build_pseudobulk_trials(
    matrix: &CsrMatrix,
    condition_rows: &[Vec<usize>],
    sample_factor: &Factor,
) -> Result<Trials> {
    let mut builder = CsrMatrixBuilder::new(matrix.column_count(), 0);
    let (mut pseudobulk_rows, mut row_samples) = (Vec::new(), Vec::new());
    for rows in condition_rows {
        let mut rows_by_sample = IndexMap::<_, Vec<_>>::new();
        rows.iter().for_each(|&row| rows_by_sample.entry(sample_factor.get_level(row)).or_default().push(row));
        for sample_rows in rows_by_sample.values() {
            builder.add_row(matrix.compute_measured_means(sample_rows).iter().map(|&mean| mean as f32).enumerate())?;
        }
        let start_row = row_samples.len();
        row_samples.extend(rows_by_sample.keys().map(|level| level.unwrap_or(sample_factor.levels.len())));
        pseudobulk_rows.push((start_row..row_samples.len()).collect());
    }
    Ok(Trials { row_samples, ..build_simultaneous_trials(builder.build(), &pseudobulk_rows, 1) })
}

/// Returns trials with one session for all features.
fn build_simultaneous_trials(matrix: CsrMatrix, condition_rows: &[Vec<usize>], bin_count: usize) -> Trials {
    let feature_count = matrix.column_count() / bin_count;
    let session = Session::new(&matrix, 0..feature_count, bin_count, condition_rows, |_| true);
    Trials { matrix, feature_count, sessions: vec![session], row_samples: vec![], sample_cycle: vec![] }
}

/// Returns trials with one session per neuron, without the missing trials that `recording.trial_mask` excludes.
fn build_sequential_trials(matrix: &CsrMatrix, condition_rows: &[Vec<usize>], recording: &Recording) -> Trials {
    let (feature_count, bin_count) = (recording.trial_mask.ncols(), recording.bin_count());
    let build_session = |neuron| {
        Session::new(matrix, neuron..neuron + 1, bin_count, condition_rows, |row| recording.trial_mask[[row, neuron]])
    };
    let sessions = (0..feature_count).map(build_session).collect();
    Trials { matrix: matrix.clone(), feature_count, sessions, row_samples: vec![], sample_cycle: vec![] }
}
