//! The entry `models[].programs` of the report.

use serde::{Serialize, Serializer, ser::Error};
use unbraid_core::text::{format_count, pluralize};

use crate::result::RunResult;

/// The effects of a report take about 12 bytes each, and a browser parses the report as one string.
const MAX_EFFECT_VALUE_COUNT: usize = 10_000_000;

/// The programs of one model. They are computed during serialization, so only one model's effects are in memory.
pub struct ProgramEntries<'a> {
    pub result: &'a RunResult,
    pub model_index: usize,
}

#[derive(Serialize)]
struct ProgramEntry {
    #[serde(rename = "latent")]
    latent_index: usize,
    /// `None` past `MAX_EFFECT_VALUE_COUNT`.
    effect: Option<Vec<f32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stability: Option<f64>,
}

impl Serialize for ProgramEntries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { result, model_index } = *self;
        let (fit, latent_indices) = (&result.models[model_index].fit, list_reported_latents(result, model_index));
        let effects = if !latent_indices.is_empty() && model_index < count_models_with_effects(result) {
            Some(result.get_effects(model_index).map_err(S::Error::custom)?.compute_total_effects())
        } else {
            None
        };
        serializer.collect_seq(latent_indices.into_iter().map(|latent_index| ProgramEntry {
            latent_index,
            effect: effects.as_ref().map(|effects| effects.row(latent_index).to_vec()),
            stability: fit.summary.stability.get(latent_index).copied(),
        }))
    }
}

/// With a time axis, a latent has no single effect on a neuron, so there are no programs.
fn list_reported_latents(result: &RunResult, model_index: usize) -> Vec<usize> {
    if result.stage.data.bin_count() > 1 { vec![] } else { result.models[model_index].fit.list_active_latents() }
}

/// Returns the number of leading models whose effects the report holds. It is at least 1.
fn count_models_with_effects(result: &RunResult) -> usize {
    let (feature_count, mut value_count) = (result.stage.data.dataset.feature_names.len(), 0);
    let is_within_limit = |&model_index: &usize| {
        value_count += list_reported_latents(result, model_index).len() * feature_count;
        value_count <= MAX_EFFECT_VALUE_COUNT
    };
    (0..result.models.len()).take_while(is_within_limit).count().max(1)
}

/// Returns the report's note for a sweep that has too many effects.
pub fn describe_omitted_effects(result: &RunResult) -> Option<String> {
    let model_count = count_models_with_effects(result);
    (model_count < result.models.len()).then(|| {
        format!(
            "Only the first {} of this report have their programs' effects, since the limit is {} values. Export the \
             programs of the others as CSV, or use fewer genes (genes).",
            pluralize(model_count, "model"),
            format_count(MAX_EFFECT_VALUE_COUNT)
        )
    })
}
