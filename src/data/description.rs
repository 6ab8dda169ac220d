//! The sentences of the methods paragraph that describe preprocessing. A step that changed nothing has no sentence.

use itertools::Itertools;
use unbraid_api::config::{FactorLevels, PreprocessConfig, ValueScale};
use unbraid_core::{
    Result,
    text::{format_count_range, format_series, pluralize},
};

use crate::{
    column_edits::describe_column_edits,
    dataset::Dataset,
    missing_values::count_missing_values,
    preprocess::{DERIVED_BIN_COUNT, PreprocessedData},
    preprocess_recording::compute_kernel_radius,
    recording::Recording,
};

impl PreprocessedData {
    /// Describes how `config` converted `raw_dataset` to this data.
    pub fn describe_steps(&self, raw_dataset: &Dataset, config: &PreprocessConfig) -> Result<Vec<String>> {
        let mut sentences = Vec::from_iter(describe_spike_counting(raw_dataset));
        if raw_dataset.unmasked_sha.is_some() {
            let has_spike_times = !sentences.is_empty();
            let masked_values_text =
                if has_spike_times { "Unobserved time was" } else { "Values that only padded the array were" };
            sentences.push(format!("{masked_values_text} treated as missing."));
        }
        sentences.extend(describe_column_edits(&config.column_edits));
        sentences.extend(self.describe_row_selection(raw_dataset, config)?);
        if let (Some(raw_recording), Some(recording)) = (&raw_dataset.recording, &self.dataset.recording) {
            sentences.extend(describe_recording_steps(raw_recording, recording, config));
        }
        sentences.extend(self.describe_size());
        sentences.extend(self.describe_value_transforms(raw_dataset, &raw_dataset.filter_rows(config)?));
        sentences.extend_from_slice(&self.gene_selection_description);
        let held_out_count = self.row_splits.len() - self.fit_rows.len();
        if held_out_count > 0 {
            sentences.push(format!(
                "All fitting excluded the {} with {}.",
                pluralize(held_out_count, self.dataset.get_axis_nouns()[0]),
                format_levels(&config.held_out_levels)
            ));
        }
        Ok(sentences)
    }

    /// Returns `600 genes`, or `120 neurons in 45 time bins`.
    pub fn describe_features(&self) -> String {
        let feature_count_text = pluralize(self.dataset.feature_names.len(), self.dataset.get_axis_nouns()[1]);
        match self.bin_count() {
            1 => feature_count_text,
            bin_count => format!("{feature_count_text} in {}", pluralize(bin_count, "time bin")),
        }
    }

    /// Defines the factors that were not selected, if there are any.
    pub fn describe_derived_factors(&self) -> Option<String> {
        let definitions = self.factors[self.selected_factor_count..].iter().map(|factor| {
            let definition_text = if factor.name == "depth" { "sum" } else { "nonzero count" };
            format!("{} (the {definition_text} of the preprocessed values)", factor.name)
        });
        let definitions = format_series(definitions);
        (!definitions.is_empty()).then(|| {
            format!("The factors included {definitions}, discretized into {DERIVED_BIN_COUNT} equal-width bins.")
        })
    }

    fn describe_row_selection(&self, raw_dataset: &Dataset, config: &PreprocessConfig) -> Result<Vec<String>> {
        let ([row_noun, _], mut sentences) = (raw_dataset.get_axis_nouns(), Vec::new());
        let count_rows = |included_levels| {
            let config = PreprocessConfig { included_levels, ..PreprocessConfig::default() };
            raw_dataset.filter_rows(&config).map(|rows| rows.len())
        };
        let (measured_count, included_count) = (count_rows(vec![])?, count_rows(config.included_levels.clone())?);
        if raw_dataset.is_subsampled {
            sentences
                .push(format!("A random subset of {} was read.", pluralize(raw_dataset.row_names.len(), row_noun)));
        }
        if measured_count < raw_dataset.row_names.len() {
            let row_count_text = pluralize(raw_dataset.row_names.len() - measured_count, row_noun);
            sentences.push(format!("The analysis excluded {row_count_text} without any measured value."));
        }
        if included_count < measured_count {
            sentences.push(format!("Only {row_noun}s with {} were used.", format_levels(&config.included_levels)));
        }
        if self.row_splits.len() < included_count {
            sentences.push(format!("A random subset of the {} was drawn.", pluralize(included_count, row_noun)));
        }
        Ok(sentences)
    }

    fn describe_size(&self) -> Vec<String> {
        let row_count_text = pluralize(self.row_splits.len(), self.dataset.get_axis_nouns()[0]);
        let features_text = self.describe_features();
        let Some(recording) = &self.dataset.recording else {
            return vec![format!("The analyzed data comprised {row_count_text} and {features_text}.")];
        };
        // `is_simultaneous` may be inferred from the noise, which does not show how the neurons were recorded.
        let treatment_text = if recording.is_simultaneous {
            "whose trials were paired by index to preserve any noise correlations"
        } else {
            "treated as recorded separately"
        };
        let count_trials =
            |neuron| recording.trial_mask.column(neuron).iter().filter(|&&is_recorded| is_recorded).count();
        let trial_count_text = format_count_range((0..recording.trial_mask.ncols()).map(count_trials), "trial");
        let mut sentences = vec![format!(
            "The analyzed data comprised {features_text}, {treatment_text}, with {trial_count_text} per neuron."
        )];
        if recording.trial_mask.iter().contains(&false) {
            sentences.push(format!(
                "For analyses of single trials, each neuron was padded to {row_count_text} by resampling its \
                 recorded trials, from the same condition if it had any."
            ));
        }
        sentences
    }

    /// `raw_rows` are the rows of `raw_dataset` that this data contains.
    fn describe_value_transforms(&self, raw_dataset: &Dataset, raw_rows: &[usize]) -> Vec<String> {
        let ([row_noun, _], mut sentences) = (self.dataset.get_axis_nouns(), Vec::new());
        let factor_names = self.selected_factors().iter().map(|factor| &factor.name);
        let feature_factors = format_series(factor_names.filter(|name| raw_dataset.find_column(name, "").is_err()));
        if !feature_factors.is_empty() {
            sentences.push(format!("The values of {feature_factors} served as labels, and were set to 0 in the data."));
        }
        let missing_count = count_missing_values(&raw_dataset.matrix.select_rows(raw_rows));
        let imputed_count = self
            .normalization
            .as_ref()
            .and_then(|normalization| normalization.imputation.as_ref())
            .map_or(0, |imputation| imputation.imputed_count);
        if missing_count > imputed_count {
            sentences.push(format!("Zero replaced {}.", pluralize(missing_count - imputed_count, "missing value")));
        }
        sentences.extend(self.value_scale.map(|value_scale| match value_scale {
            ValueScale::Counts => format!(
                "Each {row_noun}'s counts were scaled to the median total of the fitted {row_noun}s, and transformed \
                 with log1p."
            ),
            ValueScale::Logged | ValueScale::Scaled => "The values were not normalized further.".into(),
        }));
        if imputed_count > 0 {
            sentences.push(format!(
                "A variant of regularized iterative PCA (Josse and Husson 2012) imputed {}, without using labels.",
                pluralize(imputed_count, "missing value")
            ));
        }
        sentences
    }
}

/// Formats `levels` as `type = B or T and condition = ctrl`.
fn format_levels(levels: &FactorLevels) -> String {
    format_series(levels.iter().map(|(name, _)| name).unique().map(|name| {
        let factor_levels = levels.iter().filter(|(other_name, _)| other_name == name).map(|(_, level)| level);
        format!("{name} = {}", factor_levels.unique().join(" or "))
    }))
}

fn describe_spike_counting(dataset: &Dataset) -> Option<String> {
    let options = dataset.read_options.to_link();
    let (bin_width, time_range, event) = (options.get("bin")?, options.get("span")?, options.get("event")?);
    let time_range = time_range.replace(',', " s to ");
    let mut sentence = format!("Spikes were counted in bins of {bin_width} s, from {time_range} s relative to {event}");
    if let Some(bins) = &dataset.recording.as_ref()?.observed_bins {
        sentence += &format!(", of which only the observed bins {} to {} were used", bins.start, bins.end - 1);
    }
    Some(sentence + ".")
}

fn describe_recording_steps(
    raw_recording: &Recording,
    recording: &Recording,
    config: &PreprocessConfig,
) -> Vec<String> {
    let mut sentences = Vec::new();
    let excluded_count = raw_recording.trial_mask.ncols() - recording.trial_mask.ncols();
    if excluded_count > 0 {
        sentences.push(format!(
            "The analysis excluded {} with fewer than {} in some condition.",
            pluralize(excluded_count, "neuron"),
            pluralize(config.min_trial_count, "trial")
        ));
    }
    let sigma = config.smoothing_sigma;
    if raw_recording.bin_count() > 1 && compute_kernel_radius(sigma) > 0 {
        let unit_noun = if sigma == 1.0 { "bin" } else { "bins" };
        sentences
            .push(format!("Activity was smoothed with a Gaussian kernel of standard deviation {sigma} {unit_noun}."));
    }
    if let (Some(first_time), Some(last_time)) = (recording.bin_times.first(), recording.bin_times.last())
        && recording.bin_count() < raw_recording.bin_count()
    {
        let [first_time, last_time] = [first_time, last_time].map(|&time| time as f32);
        sentences.push(format!("Only the bins at times {first_time} to {last_time} were used."));
    }
    sentences
}
