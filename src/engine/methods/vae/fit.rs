//! Trains a sweep of VAEs, or restores it from a saved run.

use std::{rc::Rc, sync::Arc};

use futures::future::LocalBoxFuture;
use itertools::izip;
use ndarray::{Array2, Axis};
use unbraid_analysis::covariates::{remove_covariates, resolve_covariates};
use unbraid_api::{config::VaeConfig, factor::Factor};
use unbraid_core::{Error, Result, limits};
use unbraid_data::PreprocessedData;
use unbraid_formats::make_corruption_error;
use unbraid_nn::vae::{Architecture, TrainJob, TrainOutput, VaeInputs};

use super::{
    additive::{ProgramSpace, fit_feature_layer},
    description::describe_training,
    input_transform::InputTransform,
    model::{FEATURE_WEIGHTS_NAME, VaeModel},
    train::train_sweep,
};
use crate::{
    archive::SavedFit,
    context::RunContext,
    methods::estimator::{Estimator, FitInput, FitOutput, ModelFit},
    stages::preprocess::ReferenceSize,
};

fn build_architecture(config: &VaeConfig, input_count: usize) -> Architecture {
    Architecture {
        input_count,
        hidden_width: config.hidden_width,
        latent_count: config.latent_count,
        is_regularized: config.is_paper_preset,
        is_additive: config.is_additive,
    }
}

impl Estimator for VaeConfig {
    fn get_reference_size(&self, _: &PreprocessedData) -> Option<ReferenceSize> {
        Some(ReferenceSize::for_unsupervised(self.latent_count, self.pc_count))
    }

    fn check_limits(&self, input: FitInput) -> Result<()> {
        if self.pc_count == 0 && (self.is_additive || !self.covariate_names.is_empty()) {
            let requirer = if self.is_additive { "the additive VAE" } else { "a covariate" };
            return Err(Error::link("pcs", format!("is 0, but {requirer} needs principal components, such as pcs=50")));
        }
        resolve_covariates(&input.stage.data, &self.covariate_names)?;
        let feature_count = input.stage.data.dataset.matrix.column_count();
        let input_count = if self.pc_count == 0 { feature_count } else { self.pc_count.min(feature_count) };
        let (architecture, model_count) = (build_architecture(self, input_count), input.config.sweep.len());
        limits::SWEEP_MODEL_LIMIT.check_size([model_count, self.restart_count])?;
        limits::WEIGHT_LIMIT.check_size([(model_count * self.restart_count) as u64, architecture.weight_count()])?;
        if self.is_additive {
            limits::WEIGHT_LIMIT.check_size([model_count, architecture.decoder_width(), feature_count])?;
        }
        limits::BATCH_VALUE_LIMIT.check_size([self.schedule.batch_size, architecture.max_layer_width()])?;
        input.check_latent_limit(self.latent_count * self.restart_count)
    }

    fn fit_models<'a>(
        &'a self,
        context: &'a mut RunContext,
        input: FitInput<'a>,
    ) -> LocalBoxFuture<'a, Result<FitOutput>> {
        Box::pin(async move {
            let (data, pca) = (&input.stage.data, input.stage.get_any_pca()?);
            let space = self.is_additive.then(|| ProgramSpace::new(data, &pca, self.pc_count));
            let (transform, vae_inputs) = match &space {
                Some(space) => InputTransform::from_weights(&pca, &space.input_weights),
                None => InputTransform::fit_transform(data, &pca, self),
            };
            let (architecture, transform) = (build_architecture(self, transform.input_count()), Rc::new(transform));
            let vae_inputs = Arc::new(vae_inputs);
            let untrained_model = context.needs_references.then(|| {
                VaeModel::new(architecture, architecture.initialize_weights(input.config.seed()), transform.clone())
            });
            let untrained_latent = untrained_model.transpose()?.map(|model| model.encode_inputs(&vae_inputs));

            let (transform, outputs) = match input.saved_fit {
                Some(saved_fit) => restore_sweep(saved_fit, self, data)?,
                None => {
                    let covariates = resolve_covariates(data, &self.covariate_names)?;
                    if self.is_additive {
                        context.start_stage("Finding the neighbors").await;
                    }
                    let template = build_job(self, data, vae_inputs, space.as_ref(), &covariates);
                    let mut outputs = train_sweep(context, input, self, template).await?;
                    for output in outputs.iter_mut().filter(|_| self.is_additive) {
                        fit_feature_layer(output, architecture, transform.clone(), data, &covariates)?;
                        context.host.yield_now().await;
                    }
                    (transform, outputs)
                }
            };
            let architecture = build_architecture(self, transform.input_count());
            let mut description = space
                .as_ref()
                .map_or_else(|| transform.describe_inputs(data, &pca, self), ProgramSpace::describe_inputs);
            description.extend(describe_training(input, self, architecture, context.device_selection.device));
            let build_fit = |TrainOutput { summary, weights, latent }| {
                Ok(ModelFit {
                    summary,
                    latent,
                    model: Box::new(VaeModel::new(architecture, weights, transform.clone())?),
                })
            };
            Ok(FitOutput {
                fits: outputs.into_iter().map(build_fit).collect::<Result<_>>()?,
                reference_latents: untrained_latent.map(|latent| ("untrained".into(), latent)).into_iter().collect(),
                notes: space.and_then(|space| space.describe_missing_signal()).into_iter().collect(),
                description,
                ..FitOutput::default()
            })
        })
    }
}

fn restore_sweep(
    saved_fit: &SavedFit,
    config: &VaeConfig,
    data: &PreprocessedData,
) -> Result<(Rc<InputTransform>, Vec<TrainOutput>)> {
    let feature_count = data.feature_means.len();
    let outputs = saved_fit.extract_models([data.row_splits.len(), config.latent_count])?;
    let transform = InputTransform::from_tensors(&saved_fit.tensors, feature_count).filter(|transform| {
        let layer_shape = (build_architecture(config, transform.input_count()).decoder_width() + 1, feature_count);
        let expected_shape = config.is_additive.then_some(layer_shape);
        outputs.iter().all(|output| output.weights.get(FEATURE_WEIGHTS_NAME).map(Array2::dim) == expected_shape)
    });
    Ok((Rc::new(transform.ok_or_else(|| make_corruption_error("the saved model does not fit the data"))?), outputs))
}

/// Returns the training job without its models. The targets have no effect of `covariates`, so the encoder learns to
/// ignore them without seeing their levels, and can encode rows of other levels.
fn build_job(
    config: &VaeConfig,
    data: &PreprocessedData,
    inputs: Arc<VaeInputs>,
    space: Option<&ProgramSpace>,
    covariates: &[Factor],
) -> TrainJob {
    let (mut fit_targets, program_settings) = space.map(|space| space.compute_targets(covariates)).unzip();
    if let (None, [_, ..], VaeInputs::Components(scores)) = (space, covariates, &*inputs) {
        fit_targets = Some(remove_covariates(scores.select(Axis(0), &data.fit_rows).view(), covariates));
    }
    let targets = fit_targets.map(|fit_targets| {
        let mut targets = Array2::zeros(inputs.dim());
        izip!(&data.fit_rows, fit_targets.outer_iter()).for_each(|(&row, target)| targets.row_mut(row).assign(&target));
        Arc::new(VaeInputs::Components(targets))
    });
    TrainJob {
        objective: config.objective,
        architecture: build_architecture(config, inputs.dim().1),
        schedule: config.schedule,
        inputs,
        targets,
        program_settings: program_settings.map(Arc::new),
        fit_rows: data.get_fit_row_splits(),
        models: vec![],
        timing_duration: None,
    }
}
