//! PCA and probabilistic PCA.

use futures::future::LocalBoxFuture;
use unbraid_analysis::linear::ProbabilisticPca;
use unbraid_api::{config::PcaConfig, device::DeviceSelection};
use unbraid_core::{Result, text::pluralize, training::FitSummary};
use unbraid_data::PreprocessedData;

use super::estimator::{Estimator, FitInput, FitOutput, ModelFit};
use crate::{context::RunContext, stages::preprocess::ReferenceSize};

impl Estimator for PcaConfig {
    fn get_reference_size(&self, _: &PreprocessedData) -> Option<ReferenceSize> {
        Some(ReferenceSize::for_unsupervised(self.latent_count, 0))
    }

    fn check_limits(&self, input: FitInput) -> Result<()> {
        input.check_latent_limit(self.latent_count)
    }

    fn fit_models<'a>(
        &'a self,
        context: &'a mut RunContext,
        input: FitInput<'a>,
    ) -> LocalBoxFuture<'a, Result<FitOutput>> {
        Box::pin(async move {
            context.set_device(DeviceSelection::cpu("because PCA is too small a job to gain from the GPU"));
            let (pca, mut summary) = (input.stage.get_any_pca()?, FitSummary::new(input.config.sweep[0]));
            let projection = if self.is_probabilistic {
                let model = ProbabilisticPca::fit(&pca, self.latent_count, input.config.seed())?;
                (summary.kl, summary.objective_curve) = (model.kl_per_latent, model.objective_history);
                model.projection
            } else {
                pca.projection.truncate_latents(self.latent_count)
            };
            let fit = ModelFit::from_projection(projection, summary, &input.stage.data);
            let description = vec![pca.describe_fit(&input.stage.data), describe_fit(self, &fit, pca.variances.len())];
            Ok(FitOutput { fits: vec![fit], description, ..FitOutput::default() })
        })
    }
}

/// `pc_count` is the number of principal components that were computed.
fn describe_fit(config: &PcaConfig, ModelFit { summary, latent, .. }: &ModelFit, pc_count: usize) -> String {
    if !config.is_probabilistic {
        return format!("The leading {} served as latents.", pluralize(latent.ncols(), "principal component"));
    }
    format!(
        "Probabilistic PCA (Tipping and Bishop 1999) with {} was fitted in the span of the leading {}, by {} of EM \
         from random weights (seed {}).",
        pluralize(latent.ncols(), "latent"),
        pluralize(pc_count, "principal component"),
        pluralize(summary.objective_curve.len(), "iteration"),
        summary.hyperparameters.seed
    )
}
