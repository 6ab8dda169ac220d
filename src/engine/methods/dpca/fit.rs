//! Averages the trials, selects λ, fits dPCA and tests its components.

use futures::future::LocalBoxFuture;
use unbraid_analysis::linear::{Conditions, DpcaModel, TestPlan};
use unbraid_api::{
    config::{DpcaConfig, format_choice},
    device::DeviceSelection,
    protocol::RunEvent,
};
use unbraid_core::{Error, Result, SuggestedFix, training::FitSummary};
use unbraid_data::{BINNED_SAMPLE_SUFFIX, CellLabels, PreprocessedData};
use wasm_split_helpers::wasm_split;

use super::{
    description::describe_dpca,
    lambda_search::search_lambda,
    significance_test::{describe_significance_test, restore_significance_test, run_significance_test},
    variance_note::describe_explained_variance,
    workload::{RefitTask, select_refit_device},
};
use crate::{
    context::RunContext,
    methods::estimator::{DpcaFit, Estimator, FitInput, FitOutput, ModelFit},
    stages::preprocess::ReferenceSize,
};

/// PCA of the single trials is a reference only up to this many non-zero values.
const MAX_REFERENCE_VALUE_COUNT: usize = 20_000_000;
const AVERAGING_STAGE: &str = "Averaging the trials";
const LAMBDA_SEARCH_STAGE: &str = "Choosing λ by cross-validation";

impl Estimator for DpcaConfig {
    fn get_reference_size(&self, data: &PreprocessedData) -> Option<ReferenceSize> {
        let size =
            ReferenceSize { latent_count: self.component_count, pc_count: self.component_count, includes_nmf: false };
        (data.dataset.matrix.nonzero_count() <= MAX_REFERENCE_VALUE_COUNT).then_some(size)
    }

    fn get_min_row_count(&self, data: &PreprocessedData) -> usize {
        if data.dataset.recording.is_some() { 1 } else { 3 }
    }

    fn uses_pca(&self) -> bool {
        false
    }

    fn fit_models<'a>(
        &'a self,
        context: &'a mut RunContext,
        input: FitInput<'a>,
    ) -> LocalBoxFuture<'a, Result<FitOutput>> {
        Box::pin(fit_and_describe(context, input, self))
    }
}

#[wasm_split(extras, fallible, return_wrapper(let future = _; { future.await } -> Result<FitOutput>))]
fn fit_and_describe<'a>(
    context: &'a mut RunContext<'_>,
    input: FitInput<'a>,
    requested_config: &'a DpcaConfig,
) -> LocalBoxFuture<'a, Result<FitOutput>> {
    Box::pin(async move {
        context.start_stage(AVERAGING_STAGE).await;
        let data = &input.stage.data;
        let config = &resolve_sample_column(context, data, requested_config);
        let dpca = fit_dpca(context, input, config).await?;
        let projection = dpca.model.build_projection(data, false, usize::MAX);
        Ok(FitOutput {
            fits: vec![ModelFit::from_projection(projection, FitSummary::new(input.config.sweep[0]), data)],
            notes: collect_notes(data, requested_config, &dpca),
            description: describe_dpca(data, config, &dpca, context.device_selection.device)?,
            dpca: Some(dpca),
            ..FitOutput::default()
        })
    })
}

async fn fit_dpca(context: &mut RunContext<'_>, input: FitInput<'_>, config: &DpcaConfig) -> Result<DpcaFit> {
    let data = &input.stage.data;
    let conditions = Conditions::new(data, config)?;
    context.link.set("noise", format_choice(conditions.noise_model));
    let needs_search = !config.is_probabilistic && config.lambda.is_none() && conditions.has_repeated_trials();
    require_repeated_trials(&conditions, data, needs_search, config.shuffle_count)?;
    let saved_result = input.saved_fit.and_then(|saved_fit| saved_fit.manifest.dpca.as_ref());
    let is_test_required = saved_result.is_none() && config.shuffle_count > 0;
    let test_plan = is_test_required.then(|| TestPlan::new(data, &conditions, config)).transpose()?;
    let mut model = DpcaModel::new(conditions).await?;
    let mut component_counts = None;
    if needs_search && saved_result.is_none() {
        context.start_stage(LAMBDA_SEARCH_STAGE).await;
        component_counts = Some(model.estimate_component_counts(config.component_count).await?);
    }
    let search_task = component_counts.as_deref().map(RefitTask::LambdaSearch);
    let shuffle_count = config.shuffle_count;
    let test_task = test_plan.as_ref().map(|plan| RefitTask::SignificanceTest { plan, shuffle_count });
    let tasks = Vec::from_iter(search_task.into_iter().chain(test_task));
    if !tasks.is_empty() {
        select_refit_device(context, input.config.device, &model, &tasks).await;
        // A timing has its own stage.
        let stage_name = if search_task.is_some() { LAMBDA_SEARCH_STAGE } else { AVERAGING_STAGE };
        context.host.send_event(RunEvent::StageRenamed(stage_name.into()));
    } else if saved_result.is_none() {
        context.set_device(DeviceSelection::cpu("because a single fit is made there, in double precision"));
    }

    let (lambda, lambda_curve) = if let Some(component_counts) = &component_counts {
        search_lambda(context, &model, config.seed, component_counts).await?
    } else {
        let saved_lambda = saved_result.filter(|_| !config.is_probabilistic).map(|result| result.lambda);
        (saved_lambda.or(config.lambda).unwrap_or_else(|| model.default_lambda()), vec![])
    };
    model.fit(lambda, config.component_count).await?;
    if config.is_probabilistic {
        model.fit_generative_model();
    }
    let mut view = model.build_view(data).await?;
    view.result.lambda_curve = lambda_curve;
    if let Some(saved_result) = saved_result {
        view.result = restore_significance_test(view.result, saved_result);
        view.result.lambda_curve.clone_from(&saved_result.lambda_curve);
    } else if let Some(plan) = test_plan {
        view = run_significance_test(context, &model.conditions, &plan, config, lambda, view).await?;
    }
    Ok(DpcaFit { model, view })
}

/// Returns `config` with the column of replicates that the design implies, unless the link specifies `sample`.
/// If a link of engine 1 specifies a binned column, the resolved link selects the bins explicitly.
fn resolve_sample_column(context: &mut RunContext<'_>, data: &PreprocessedData, config: &DpcaConfig) -> DpcaConfig {
    let mut config = config.clone();
    if config.sample_column.is_none()
        && let Some(labels) = CellLabels::new(data)
        && let Some(column_name) = labels.find_replicate_column()
    {
        context.link.set("sample", column_name);
        config.sample_column = Some(column_name.into());
    } else if context.link.get("engine") == Some("1")
        && let Some(column_name) = &mut config.sample_column
        && data.dataset.find_column(column_name, "sample").is_ok_and(|column| column.is_binned())
    {
        column_name.push_str(BINNED_SAMPLE_SUFFIX);
        context.link.set("sample", column_name.as_str());
    }
    config
}

fn require_repeated_trials(
    conditions: &Conditions,
    data: &PreprocessedData,
    needs_search: bool,
    shuffle_count: usize,
) -> Result<()> {
    if shuffle_count > 0 {
        let fixes = vec![SuggestedFix::set_key("Turn the significance test off", "shuffles", 0)];
        if !conditions.has_repeated_trials() {
            let message = "The significance test needs repeated trials, and this data has one mean for each condition. Set shuffles to 0.";
            return Err(Error::Fixable { message: message.into(), fixes });
        }
        conditions.require_min_trials(data, 2, "The significance test requires at least 2.", fixes)?;
    }
    if needs_search {
        let fixes = vec![SuggestedFix::set_key("Fix λ at 1e-5", "lambda", "1e-5")];
        conditions.require_min_trials(data, 2, "Cross-validation requires at least 2.", fixes)?;
    }
    Ok(())
}

fn collect_notes(data: &PreprocessedData, config: &DpcaConfig, DpcaFit { model, view }: &DpcaFit) -> Vec<String> {
    let mut notes = vec![describe_explained_variance(&view.result, data.dataset.get_axis_nouns()[0])];
    notes.extend(data.rare_conditions.note.iter().chain(&model.conditions.notes).cloned());
    if config.lambda.is_none() && !config.is_probabilistic && !model.conditions.has_repeated_trials() {
        notes.push("Without repeated trials λ cannot be cross-validated, so a small default was used.".into());
    }
    notes.extend(describe_significance_test(&model.conditions, &view.result));
    notes
}
