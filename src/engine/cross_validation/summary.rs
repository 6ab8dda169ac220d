//! A finished cross-validation: its tables, its notes and its sentences of the methods paragraph.

use std::rc::Rc;

use itertools::Itertools;
use sha2::{Digest, Sha256};
use unbraid_analysis::predict::PredictionTask;
use unbraid_api::cross_validation::CrossValidationView;
use unbraid_core::text::pluralize;

use super::{
    comparison::PREDICTION_METRICS,
    plan::{FoldPlan, LevelSize, MIN_GROUP_ROW_COUNT},
};
use crate::fold::Fold;

/// `r2` depends on the predicted mean of every feature.
const FINGERPRINT_METRIC_KEYS: [&str; 2] = ["r2", "mse_deg"];

pub struct CrossValidation {
    pub(super) folds: Rc<Vec<Fold>>,
    pub view: CrossValidationView,
    /// The sentences of the methods paragraph.
    pub description: Vec<String>,
}

impl CrossValidation {
    /// `task` and `model_count` are those of the main run.
    pub fn new(
        plan: FoldPlan,
        folds: Rc<Vec<Fold>>,
        task: &PredictionTask,
        model_count: usize,
        row_noun: &str,
    ) -> Self {
        let FoldPlan { factor_name, skipped_levels, .. } = plan;
        let mut notes = Vec::new();
        if !skipped_levels.is_empty() {
            notes.push(format!(
                "Cross-validation skipped {} with fewer than {MIN_GROUP_ROW_COUNT} source or target {row_noun}s: {}.",
                pluralize(skipped_levels.len(), "level"),
                skipped_levels.iter().map(LevelSize::format_row_counts).join(", ")
            ));
        }
        if model_count > 1 {
            notes.push("Cross-validation used the settings of the first model of the sweep.".into());
        }
        let mut description = vec![
            format!(
                "The prediction was cross-validated over {} of {factor_name}: the target {row_noun}s of each level \
                 were held out in turn, and preprocessing, the model and the predictions were fitted again without \
                 them.",
                pluralize(folds.len(), "level")
            ),
            "Scores were averaged over the levels, and methods were compared by their paired differences (log \
             ratios for the error), with 95 % t intervals that are approximate because the folds share fitted data."
                .into(),
        ];
        description.extend_from_slice(&notes);
        let view = CrossValidationView {
            factor_name,
            target_row_counts: folds.iter().map(|fold| (fold.level.clone(), fold.target_row_count)).collect(),
            unmeasured_target: (!task.is_target_measured()).then(|| task.target.name.clone()),
            metrics: (PREDICTION_METRICS.iter())
                .filter_map(|metric| Some((metric.key.into(), metric.build_table(&folds)?)))
                .collect(),
            notes,
        };
        Self { folds, view, description }
    }

    pub fn get_folds(&self) -> &[Fold] {
        &self.folds
    }

    pub fn update_fingerprint(&self, hasher: &mut Sha256) {
        for scores in self.folds.iter().flat_map(|fold| fold.methods.values()) {
            let values = FINGERPRINT_METRIC_KEYS.iter().filter_map(|&key| scores.metrics.get(key));
            values.for_each(|value| hasher.update(value.to_le_bytes()));
        }
    }
}
