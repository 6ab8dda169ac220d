//! Runs the stages in order. A stage is repeated only if its configuration or an earlier stage has changed.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use itertools::Itertools;
use unbraid_api::{
    config::{LoadConfig, PreprocessConfig, RunConfig},
    device::DeviceSelection,
    link::Link,
    protocol::RunEvent,
    report::Timings,
};
use unbraid_core::{Error, Result, bail};
use unbraid_data::Dataset;
use unbraid_formats::File;
use wasm_split_helpers::wasm_split;
use web_time::Instant;

use crate::{
    context::RunContext,
    cross_validation::{
        CrossValidation, FoldCache, FoldPlan, MainRun, collect_folds, find_suggested_factor, resolve_main_level,
    },
    evaluate::{Evaluation, evaluate_models},
    fold::count_fold_values,
    host::Host,
    methods::{estimator::FitInput, get_estimator},
    prepare_fit::prepare_fit,
    report_json::serialize_data_report,
    result::{RunResult, compute_fingerprint},
    stages::{
        cache::StageCache,
        load::{LoadedData, RunInput, SourceId},
        preprocess::PreprocessStage,
        preview::preview_failure,
    },
    timing::{FoldWorkload, TimingCache},
};

#[derive(Default)]
pub struct Engine {
    load_cache: StageCache<(SourceId, LoadConfig), LoadedData>,
    preprocess_cache: StageCache<PreprocessConfig, PreprocessStage>,
    fold_cache: FoldCache,
    timing_cache: Rc<TimingCache>,
    /// The time that the cached preprocessing and its PCA took to compute.
    preparation_seconds: f64,
}

impl Engine {
    /// Adds the timings in `json`, the payload of a `RunEvent::TimingCacheChanged`. Any other text is ignored.
    pub fn import_timings(&mut self, json: &str) {
        self.timing_cache.merge_json(json);
    }

    /// Loads and preprocesses the data, and returns the report's `data` entry as JSON.
    pub async fn inspect(&mut self, host: &dyn Host, input: RunInput<'_>) -> Result<Vec<u8>> {
        let mut context = RunContext::new(host, input.parse_link());
        let loaded_data = self.load_data(&mut context, input).await?;
        match self.preprocess_data(&mut context, &loaded_data.dataset).await {
            Err(error @ Error::Link { .. }) => Err(error),
            stage => {
                let stage = stage.inspect(|stage| send_plot_sample(&context, stage));
                Ok(serialize_data_report(&loaded_data, &context.link, stage.as_deref()))
            }
        }
    }

    /// Loads the data, and returns the link of `input` with the method that is offered first for that data.
    pub async fn add_offered_method(&mut self, host: &dyn Host, input: RunInput<'_>) -> Result<String> {
        let loaded_data = self.load_data(&mut RunContext::new(host, input.parse_link()), input).await?;
        Ok(loaded_data.add_offered_method(Link::parse(input.link)).to_string())
    }

    pub async fn run(&mut self, host: &dyn Host, input: RunInput<'_>) -> Result<RunResult> {
        self.restore_or_run(host, input, None).await
    }

    /// As [`Self::run`], but restores the fit in the archive `fit_file` if it is the one that the link requests.
    pub async fn restore_or_run(
        &mut self,
        host: &dyn Host,
        input: RunInput<'_>,
        fit_file: Option<&File>,
    ) -> Result<RunResult> {
        let (mut context, mut stage_start) = (RunContext::new(host, input.parse_link()), Instant::now());
        let mut measure_stage = || std::mem::replace(&mut stage_start, Instant::now()).elapsed().as_secs_f64();
        let loaded_data = self.load_data(&mut context, input).await?;
        require_named_axes(&loaded_data.dataset)?;
        let load_seconds = measure_stage();

        let (requested_link, pause_change_count) = (context.link.clone(), host.count_pause_changes());
        let stage = self.preprocess_data(&mut context, &loaded_data.dataset).await?;
        let stored_fit = loaded_data.read_fit(fit_file).await?;
        // A cross-validated run's link omits the settings that its folds resolved differently.
        let saved_fit = stored_fit.iter().chain(&loaded_data.saved_fit).find(|fit| {
            fit.matches_link(&context.link) || !fit.manifest.folds.is_empty() && fit.matches_link(&requested_link)
        });
        context.restored_link = saved_fit.map(|saved_fit| saved_fit.format_restored_link(&context.link));
        send_plot_sample(&context, &stage);
        let config = RunConfig::from_link(&context.link)?;
        let estimator = get_estimator(&config.method);
        let fold_plan = (config.cross_validation_factor.as_ref())
            .map(|factor_name| FoldPlan::new(&stage.data, &config, factor_name))
            .transpose()?;
        if let Some(saved_fit) = saved_fit {
            let reason = "when this saved run was made".into();
            context.set_device(DeviceSelection { device: saved_fit.manifest.device, reason });
        }
        let fit_input = FitInput { stage: &stage, config: &config, saved_fit };
        let task = prepare_fit(&context, fit_input).await?;
        let reference_size = estimator.get_reference_size(&stage.data);
        let preprocess_seconds = measure_stage();
        if host.count_pause_changes() == pause_change_count {
            self.preparation_seconds = self.preparation_seconds.max(preprocess_seconds);
        }
        context.timing_cache = self.timing_cache.clone();
        context.fold_workload = FoldWorkload {
            fold_count: fold_plan.as_ref().map_or(0, |plan| plan.levels.len() - 1),
            parallel_count: host.count_parallel_jobs(count_fold_values(&loaded_data.dataset)),
            preparation_seconds: self.preparation_seconds,
        };

        let fit_future = estimator.fit_models(&mut context, fit_input);
        let mut fit_output = stage.prefetch_references_during(host, reference_size, fit_future).await?;
        let fit_description = std::mem::take(&mut fit_output.description);
        let fit_seconds = measure_stage();

        let Evaluation { models, dpca, references, mut notes } =
            evaluate_models(&context, fit_input, fit_output, reference_size, task.as_ref()).await?;
        let mut cross_validation = None;
        if let (Some(plan), Some(task), Some(predictions)) = (fold_plan, &task, &models[0].predictions) {
            let loaded_dataset = &loaded_data.dataset;
            let main_run =
                MainRun { requested_link: &requested_link, loaded_dataset, input: fit_input, task, predictions };
            let result = cross_validate(&mut context, plan, main_run, &self.fold_cache, models.len()).await?;
            notes.extend_from_slice(&cross_validation.insert(result).view.notes);
        }
        Ok(RunResult {
            link: context.format_link(),
            device_selection: context.device_selection,
            timings: Timings { load_seconds, preprocess_seconds, fit_seconds, evaluate_seconds: measure_stage() },
            fingerprint: compute_fingerprint(&models, dpca.as_ref(), cross_validation.as_ref()),
            is_restored: saved_fit.is_some(),
            embeddings: Default::default(),
            suggested_cross_validation_factor: task
                .as_ref()
                .and_then(|task| find_suggested_factor(&stage.data, &config, task)),
            cross_validation,
            loaded_data,
            stage,
            task,
            models,
            effect_cache: Default::default(),
            dpca,
            references,
            notes,
            fit_description,
        })
    }

    async fn load_data(&mut self, context: &mut RunContext<'_>, input: RunInput<'_>) -> Result<Rc<LoadedData>> {
        let (config, source_id) = (RunConfig::from_link(&context.link)?, input.get_source_id(&context.link));
        let cache_key = (source_id.clone(), config.load.clone());
        self.load_cache.evict_value_if(|loaded_data| loaded_data.conflicts_with_subset(config.preprocess.subset_size));
        let loaded_data = match self.load_cache.get_or_evict(&cache_key) {
            Some(loaded_data) => loaded_data,
            None => {
                (self.preprocess_cache, self.fold_cache) = Default::default();
                context.start_stage("Reading the data").await;
                let mut tables = Vec::new();
                let result = LoadedData::load(&context.link, &config, input.files, &mut tables).await;
                let loaded_data = result.inspect_err(|error| {
                    context.host.send_event(RunEvent::InputPreviewed(Box::new(preview_failure(tables, error))));
                })?;
                let resolved_link = context.link.clone().with_overrides(&loaded_data.dataset.read_options.to_link());
                let resolved_config = RunConfig::from_link(&resolved_link)?.load;
                let loaded_data = self.load_cache.insert(cache_key, loaded_data);
                self.load_cache.add_alias((source_id, resolved_config));
                loaded_data
            }
        };
        context.host.send_event(RunEvent::InputPreviewed(Box::new(loaded_data.preview.clone())));
        // A saved run may add its edits to the link.
        let resolved_link = loaded_data.resolve_link(&context.link);
        let summary = loaded_data.summarize_with_edits(resolved_link.as_ref().unwrap_or(&context.link));
        context.host.send_event(RunEvent::DataLoaded(Box::new(summary)));
        context.link = resolved_link?;
        Ok(loaded_data)
    }

    async fn preprocess_data(
        &mut self,
        context: &mut RunContext<'_>,
        dataset: &Dataset,
    ) -> Result<Rc<PreprocessStage>> {
        resolve_main_level(dataset, &mut context.link)?;
        let config = RunConfig::from_link(&context.link)?;
        let stage = match self.preprocess_cache.get_or_evict(&config.preprocess) {
            Some(stage) => stage,
            None => {
                self.preparation_seconds = 0.0;
                context.start_stage("Preparing the rows").await;
                self.preprocess_cache
                    .insert(config.preprocess.clone(), PreprocessStage::new(dataset, &config.preprocess)?)
            }
        };
        stage.resolve_link(&mut context.link, &config);
        self.preprocess_cache.add_alias(RunConfig::from_link(&context.link)?.preprocess);
        Ok(stage)
    }
}

#[wasm_split(extras, fallible, return_wrapper(let future = _; { future.await } -> Result<CrossValidation>))]
fn cross_validate<'a>(
    context: &'a mut RunContext<'_>,
    plan: FoldPlan,
    main_run: MainRun<'a>,
    fold_cache: &'a FoldCache,
    model_count: usize,
) -> LocalBoxFuture<'a, Result<CrossValidation>> {
    Box::pin(async move {
        let (task, [row_noun, _]) = (main_run.task, main_run.loaded_dataset.get_axis_nouns());
        let folds = collect_folds(context, &plan, main_run, fold_cache).await?;
        Ok(CrossValidation::new(plan, folds, task, model_count, row_noun))
    })
}

fn send_plot_sample(context: &RunContext, stage: &PreprocessStage) {
    let plot_sample = Box::new(stage.data.to_plot_sample());
    context.host.send_event(RunEvent::DataPreprocessed { link: context.format_link(), plot_sample });
}

fn require_named_axes(dataset: &Dataset) -> Result<()> {
    if dataset.read_options.has_inferred_axes {
        bail!(
            "\"{}\" holds an array of {}, and does not name its axes. Name each one (axis): neuron, time, trial or a factor.",
            dataset.title,
            dataset.read_options.shape.iter().join(" × ")
        );
    }
    Ok(())
}
