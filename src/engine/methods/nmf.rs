//! Non-negative matrix factorization.

use std::cell::Cell;

use futures::future::LocalBoxFuture;
use unbraid_analysis::{model::Model, nmf::NmfJob};
use unbraid_api::{config::NmfConfig, device::DeviceSelection};
use unbraid_core::{Result, bail, text::pluralize, training::FitSummary};
use unbraid_data::PreprocessedData;

use super::estimator::{Estimator, FitInput, FitOutput, ModelFit};
use crate::{
    context::RunContext,
    job::{Job, JobEvent},
    stages::preprocess::ReferenceSize,
};

const ITERATION_COUNT: usize = 40;
/// The components are fitted on a sample within both of these limits.
const MAX_SAMPLE_ROW_COUNT: usize = 20_000;
const MAX_SAMPLE_VALUE_COUNT: usize = 4_000_000;

impl Estimator for NmfConfig {
    fn get_reference_size(&self, _: &PreprocessedData) -> Option<ReferenceSize> {
        Some(ReferenceSize::for_unsupervised(self.latent_count, 0))
    }

    fn check_limits(&self, input: FitInput) -> Result<()> {
        if !input.stage.data.is_non_negative {
            bail!(
                "NMF (method=nmf) requires values of at least 0, but the data has negative values, as after centering. \
                 Use counts or log counts (matrix), or choose another method."
            );
        }
        input.check_latent_limit(self.latent_count)
    }

    fn fit_models<'a>(
        &'a self,
        context: &'a mut RunContext,
        input: FitInput<'a>,
    ) -> LocalBoxFuture<'a, Result<FitOutput>> {
        Box::pin(async move {
            context.set_device(DeviceSelection::cpu("because NMF is too small a job to gain from the GPU"));
            context.start_stage("Factorizing").await;
            let data = &input.stage.data;
            let (matrix, rows) =
                (&data.dataset.matrix, &data.fit_rows[..data.fit_rows.len().min(MAX_SAMPLE_ROW_COUNT)]);
            let sample_rows = NmfJob::select_sample(matrix, rows, MAX_SAMPLE_VALUE_COUNT);
            let job = NmfJob {
                matrix: matrix.select_rows(sample_rows),
                max_component_count: self.latent_count,
                iteration_count: ITERATION_COUNT,
            };
            let fitted_model = Cell::new(None);
            let store_model = |event| {
                if let JobEvent::Nmf(model) = event {
                    fitted_model.set(Some(model));
                }
            };
            context.run_jobs(job.count_units(), |_| vec![Job::Nmf(job.clone())], store_model).await?;
            let model = fitted_model.take().expect("a finished job has sent its model");
            let description = vec![describe_fit(data, model.components.nrows(), sample_rows.len())];
            let (summary, latent) = (FitSummary::new(input.config.sweep[0]), model.encode(matrix));
            let fits = vec![ModelFit { summary, latent, model: Box::new(model) }];
            Ok(FitOutput { fits, description, ..FitOutput::default() })
        })
    }
}

fn describe_fit(data: &PreprocessedData, component_count: usize, sample_size: usize) -> String {
    let [row_noun, _] = data.dataset.get_axis_nouns();
    format!(
        "A non-negative matrix factorization (NMF) with {} was fitted to {}{} by minimizing the squared error, with \
         {ITERATION_COUNT} iterations of hierarchical alternating least squares (Cichocki and Phan 2009) with \
         extrapolation (Ang and Gillis 2019) from an NNDSVD start (Boutsidis and Gallopoulos 2008). Each {row_noun}'s \
         non-negative least-squares coefficients on the components served as its latents.",
        pluralize(component_count, "component"),
        if sample_size < data.fit_rows.len() { "a random " } else { "" },
        pluralize(sample_size, row_noun)
    )
}
