//! A finished run and its selected model. These values are immutable and self-contained, so a view that reads one of
//! them cannot mix two runs.

use std::sync::Arc;

use itertools::Itertools;
use unbraid_api::{
    link::Link,
    protocol::RunId,
    report::find_best_latent,
    settings::SettingSpec,
    share::Comparison,
    views::{DatasetSummary, DpcaView, ModelSummary, ModelView, PlotSample, RunSummary},
};

/// A finished run. It stays on the page until the next one finishes.
pub struct Run {
    pub id: RunId,
    /// The parsed form of `summary.link`.
    pub link: Link,
    pub dataset: Arc<DatasetSummary>,
    pub plot_sample: Arc<PlotSample>,
    pub summary: RunSummary,
    pub dpca: Option<Arc<DpcaState>>,
    /// The comparison with the `expect` of the link that started the run.
    pub comparison: Option<Comparison>,
}

/// dPCA's result, during or after its significance test.
pub struct DpcaState {
    pub plot_sample: Arc<PlotSample>,
    pub view: DpcaView,
    /// The notes of the run, which are empty until it finishes.
    pub notes: Vec<String>,
}

/// The model of a finished run that the panels show.
pub struct SelectedModel {
    pub run: Arc<Run>,
    /// The index in `run.summary.models`.
    pub index: usize,
    pub view: ModelView,
}

impl Run {
    pub fn has_programs(&self) -> bool {
        self.dataset.has_programs()
    }

    /// Formats the objective's hyperparameters of `model` that apply to the run's method, such as "β 4, C 2".
    pub fn format_hyperparameters(&self, model: &ModelSummary) -> String {
        let hyperparameters = model.fit.hyperparameters;
        [
            ("beta", "β", hyperparameters.beta),
            ("capacity", "C", hyperparameters.capacity),
            ("gamma", "γ", hyperparameters.gamma),
        ]
        .into_iter()
        .filter(|(key, ..)| SettingSpec::find(key).is_some_and(|setting| self.link.is_applicable(setting)))
        .map(|(_, symbol, value)| format!("{symbol} {value}"))
        .join(", ")
    }

    /// Formats the hyperparameters and the seed of `model`, such as "β 4, seed 1".
    pub fn format_model_label(&self, model: &ModelSummary) -> String {
        format!("{}, seed {}", self.format_hyperparameters(model), model.fit.hyperparameters.seed)
    }
}

impl SelectedModel {
    pub fn model_summary(&self) -> &ModelSummary {
        &self.run.summary.models[self.index]
    }

    pub fn latent_count(&self) -> usize {
        self.view.latent.ncols()
    }

    /// Returns all latent indices: the best latent of each selected factor, then the others by descending KL.
    pub fn rank_latents(&self) -> Vec<usize> {
        let summary = self.model_summary();
        let kl = &summary.fit.kl;
        // η² is weighted by the variance of the posterior means that a latent's KL implies, because a latent with
        // little variance shows little of any factor.
        let compute_weight = |latent: usize| kl.get(latent).map_or(1.0, |kl| 1.0 - (-2.0 * kl).exp());
        let mut ranking = Vec::new();
        for factor in self.run.plot_sample.selected_factors() {
            let Some(eta2) = summary.scores.eta2.get(&factor.name) else { continue };
            let weighted_eta2: Vec<_> = eta2
                .iter()
                .enumerate()
                .map(|(latent, &eta2)| if ranking.contains(&latent) { -1.0 } else { eta2 * compute_weight(latent) })
                .collect();
            if let Some((latent, score)) = find_best_latent(&weighted_eta2, kl)
                && score >= 0.0
            {
                ranking.push(latent);
            }
        }
        let mut remaining_latents: Vec<_> =
            (0..self.latent_count()).filter(|latent| !ranking.contains(latent)).collect();
        let get_kl = |latent: usize| kl.get(latent).copied().unwrap_or_default();
        remaining_latents.sort_by(|&left, &right| get_kl(right).total_cmp(&get_kl(left)));
        [ranking, remaining_latents].concat()
    }
}
