//! The sentences of the methods paragraph that describe a dPCA fit.

use itertools::Itertools;
use unbraid_analysis::linear::{Conditions, TestPlan, describe_test_method};
use unbraid_api::{
    config::{DpcaConfig, NoiseModel, format_choice},
    device::Device,
    report::DpcaResult,
};
use unbraid_core::{
    Result,
    text::{format_count_range, format_number, format_series, pluralize},
};
use unbraid_data::PreprocessedData;

use super::lambda_search::count_repeats;
use crate::methods::estimator::DpcaFit;

/// `config` has the resolved `sample_column`. `device` ran the refits, if there were any.
pub fn describe_dpca(
    data: &PreprocessedData,
    config: &DpcaConfig,
    DpcaFit { model, view }: &DpcaFit,
    device: Device,
) -> Result<Vec<String>> {
    let (conditions, result) = (&model.conditions, &view.result);
    let mut sentences = describe_condition_means(data, config, conditions);
    sentences.extend(describe_model(config, conditions, result));
    let is_significance_tested = !result.accuracy.is_empty();
    if is_significance_tested {
        let plan = TestPlan::new(data, conditions, config)?;
        sentences.extend(describe_test_method(conditions, &plan, result, data.dataset.get_axis_nouns()[0]));
    }
    if is_significance_tested || !result.lambda_curve.is_empty() {
        let device_name = if device == Device::Cpu { "the CPU" } else { "WebGPU" };
        sentences.push(format!("The fits to resampled data ran on {device_name} (seed {}).", config.seed));
    }
    Ok(sentences)
}

fn describe_condition_means(data: &PreprocessedData, config: &DpcaConfig, conditions: &Conditions) -> Vec<String> {
    let ([row_noun, _], mut sentences) = (data.dataset.get_axis_nouns(), Vec::new());
    let rare_conditions = &data.rare_conditions;
    if !rare_conditions.descriptions.is_empty() {
        sentences.push(format!(
            "For having fewer than {} per condition, demixed PCA and its scores excluded {}.",
            pluralize(rare_conditions.min_trial_count, row_noun),
            format_series(&rare_conditions.descriptions)
        ));
    }
    let sample_column = config.sample_column.as_ref().filter(|name| !name.is_empty());
    if let Some(name) = sample_column {
        sentences.push(format!(
            "The {row_noun}s of each {name} were averaged within each condition, and these pseudobulk samples served \
             as trials."
        ));
    }

    let (sessions, is_imputed) = (&conditions.trials.sessions, &conditions.design.is_imputed);
    let trial_counts = (sessions.iter().flat_map(|session| session.condition_trials.iter().zip(is_imputed)))
        .filter_map(|(trials, &is_imputed)| (!is_imputed).then_some(trials.len()));
    let trial_count_text =
        format_count_range(trial_counts, if sample_column.is_some() { "pseudobulk sample" } else { row_noun });
    let mut sample_size_text =
        format!("{trial_count_text} per {}", if sessions.len() > 1 { "neuron and condition" } else { "condition" });
    if sessions.len() == 1 {
        let row_count = conditions.row_conditions.iter().flatten().count();
        sample_size_text += &format!(", and {} in total", pluralize(row_count, row_noun));
    }
    let imputed_count = is_imputed.iter().filter(|&&is_imputed| is_imputed).count();
    let mut design_text = pluralize(is_imputed.len() - imputed_count, "condition");
    if !conditions.factors.is_empty() {
        design_text += &format!(" of {}", conditions.factors.iter().map(|factor| &factor.name).join(" × "));
    }
    let means_text = if data.measured_matrix.is_some() { "Means of the measured values" } else { "Means" };
    sentences.push(format!("{means_text} were computed for {design_text}, from {sample_size_text}."));
    if imputed_count > 0 {
        sentences.push(format!(
            "The means of {} were imputed by least squares from the lower-order terms.",
            pluralize(imputed_count, "further condition")
        ));
    }
    sentences
}

fn describe_model(config: &DpcaConfig, conditions: &Conditions, result: &DpcaResult) -> Vec<String> {
    let component_count_text = pluralize(result.component_group.len(), "component");
    let groups_text =
        format!("{} ({})", pluralize(result.group_variance.len(), "group"), result.group_variance.keys().join(", "));
    // Without repeated trials, the noise covariance is 0 under every model.
    let noise_penalty = if conditions.noise_model == NoiseModel::None || !conditions.has_repeated_trials() {
        "no noise covariance".into()
    } else {
        format!("a {} noise covariance", format_choice(conditions.noise_model))
    };
    if config.is_probabilistic {
        return vec![format!(
            "Probabilistic demixed PCA (after Brendel et al. 2011) with {component_count_text} and {groups_text} of \
             terms was fitted to these means by {} of EM, initialized by demixed PCA (Kobak et al. 2016) with \
             {noise_penalty}.",
            pluralize(result.objective_curve.len(), "iteration")
        )];
    }
    let rounded_lambda = format_number(result.lambda);
    let lambda_text = if !result.lambda_curve.is_empty() {
        format!(
            "{rounded_lambda}, selected from {} by cross-validation over {}",
            pluralize(result.lambda_curve.len(), "value"),
            pluralize(count_repeats(conditions), "train/test split")
        )
    } else if config.lambda.is_none() {
        format!("{rounded_lambda}, the default without repeated trials")
    } else if rounded_lambda.parse() == Ok(result.lambda) {
        rounded_lambda
    } else {
        format!("{:e}", result.lambda)
    };
    vec![
        format!(
            "Demixed PCA (Kobak et al. 2016) with {component_count_text} and {groups_text} of terms was fitted to \
             these means."
        ),
        format!("It used {noise_penalty}, and a ridge penalty of (λ‖X‖²)² with λ = {lambda_text}."),
    ]
}
