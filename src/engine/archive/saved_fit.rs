//! The fit part of a saved run. Scores, predictions and linear fits are not stored, since they are fast to recompute.
//! The predictions of a cross-validation are stored in place of its models.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_api::{
    config::parse_choice, device::Device, link::Link, report::DpcaResult, settings::is_example, views::DatasetSummary,
};
use unbraid_core::{Result, training::FitSummary};
use unbraid_data::Dataset;
use unbraid_formats::make_corruption_error;
use unbraid_math::TensorMap;
use unbraid_nn::vae::TrainOutput;

use crate::fold::Fold;

pub const FORMAT_VERSION: u32 = 1;

/// The content of `run.json`.
#[derive(Serialize, Deserialize)]
pub struct RunManifest {
    version: u32,
    link: String,
    pub sha: String,
    pub device: Device,
    models: Vec<FitSummary>,
    pub dpca: Option<DpcaResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Fold>,
}

impl RunManifest {
    pub fn new(link: String, sha: String, device: Device, dpca: Option<DpcaResult>, folds: Vec<Fold>) -> Self {
        Self { version: FORMAT_VERSION, link, sha, device, models: vec![], dpca, folds }
    }
}

pub struct SavedFit {
    pub manifest: RunManifest,
    /// The content of `model.safetensors`: the shared tensors, then each model's, prefixed with its index.
    pub tensors: TensorMap,
}

impl SavedFit {
    pub fn add_model(&mut self, summary: FitSummary, weights: TensorMap, latent: Array2<f32>) {
        let model_index = self.manifest.models.len();
        let model_tensors = weights.into_iter().chain([("latent".into(), latent)]);
        self.tensors.extend(model_tensors.map(|(name, tensor)| (format!("{model_index}.{name}"), tensor)));
        self.manifest.models.push(summary);
    }

    /// Returns an error unless there is a model and the latents of each have `latent_shape`.
    pub fn extract_models(&self, latent_shape: [usize; 2]) -> Result<Vec<TrainOutput>> {
        let extract_model = |(model_index, summary): (usize, &FitSummary)| {
            let prefix = format!("{model_index}.");
            let mut weights: TensorMap = (self.tensors.iter())
                .filter_map(|(name, tensor)| Some((name.strip_prefix(&prefix)?.into(), tensor.clone())))
                .collect();
            let latent = weights.swap_remove("latent").filter(|latent| latent.shape() == latent_shape)?;
            Some(TrainOutput { summary: summary.clone(), latent, weights })
        };
        let models: Option<Vec<_>> = self.manifest.models.iter().enumerate().map(extract_model).collect();
        models
            .filter(|models| !models.is_empty())
            .ok_or_else(|| make_corruption_error("the saved latents do not fit the data"))
    }

    /// Whether this is a fit of `dataset`. Engine 1 fitted unmeasured values as zeros, which `sha` does not show.
    pub fn matches_dataset(&self, dataset: &Dataset, summary: &DatasetSummary) -> bool {
        let saved_link = Link::parse(&self.manifest.link);
        self.manifest.sha == summary.sha
            && summary.find_mismatched_hash(&saved_link).is_none()
            && !(saved_link.get("engine") == Some("1") && dataset.has_unmeasured_values())
    }

    /// Returns the saved run's link if `link` only names the data, and `link` otherwise. In both cases, `data` names an
    /// example only if the saved run is of that example.
    pub fn complete_link(&self, mut link: Link) -> Link {
        let mut saved_link = Link::parse(&self.manifest.link).migrate_version();
        if link.extract_fit_settings() != Link::default() {
            if is_example(link.get_or_default("data")) {
                link.set("data", saved_link.get_or_default("data"));
            }
            return link;
        }
        if let Some(url) = link.get("data").filter(|data_source| data_source.starts_with("https://")) {
            saved_link.set("data", url);
        }
        saved_link
    }

    /// Returns the link that made this fit, with its `engine`, and with the data source of `link`.
    pub fn format_restored_link(&self, link: &Link) -> String {
        let mut saved_link = Link::parse(&self.manifest.link);
        if saved_link.get("data") == link.get("data") {
            return self.manifest.link.clone();
        }
        for key in ["data", "sha", "hash"] {
            saved_link.set_values(key, link.get(key));
        }
        saved_link.canonicalize().to_string()
    }

    /// Whether `link` requests this fit.
    pub fn matches_link(&self, link: &Link) -> bool {
        link.matches_fit_settings(&Link::parse(&self.manifest.link))
            && parse_choice(link, "device").is_none_or(|device: Device| device == self.manifest.device)
    }
}
