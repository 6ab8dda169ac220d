//! Obtains the folds of a run from its saved fit, from the previous run, or from the host's workers.

use std::{
    cell::{Cell, RefCell},
    future::ready,
    rc::Rc,
    sync::Arc,
};

use futures::FutureExt;
use itertools::Itertools;
use serde::de::IgnoredAny;
use unbraid_analysis::predict::{PredictionSet, PredictionTask};
use unbraid_api::{device::Device, link::Link, protocol::RunEvent};
use unbraid_core::{
    Result,
    progress::{CallbackSink, JobUpdate},
};
use unbraid_data::Dataset;

use super::{
    fold_host::FOLD_UNIT_COUNT,
    fold_links::{format_fold_links, remove_conflicting_settings},
    plan::FoldPlan,
};
use crate::{
    context::RunContext,
    fold::{Fold, FoldJob},
    job::{Job, JobEvent},
    methods::estimator::FitInput,
    stages::cache::StageCache,
};

/// Keyed by the folds' links, which do not depend on the level that the main run holds out.
pub type FoldCache = StageCache<Vec<String>, Vec<Fold>>;

/// The evaluated run whose settings the folds repeat.
pub struct MainRun<'a> {
    /// The link before preprocessing and fitting resolved their settings.
    pub requested_link: &'a Link,
    pub loaded_dataset: &'a Dataset,
    pub input: FitInput<'a>,
    pub task: &'a PredictionTask,
    /// The predictions of the first model.
    pub predictions: &'a PredictionSet,
}

/// Returns a fold for each level of `plan`, in order.
pub async fn collect_folds(
    context: &mut RunContext<'_>,
    plan: &FoldPlan,
    main_run: MainRun<'_>,
    cache: &FoldCache,
) -> Result<Rc<Vec<Fold>>> {
    if let Some(saved_folds) = main_run.input.saved_fit.map(|saved_fit| &saved_fit.manifest.folds)
        && saved_folds.iter().map(|fold| &fold.level).eq(&plan.levels)
        && saved_folds.iter().all(|fold| serde_json::from_str::<IgnoredAny>(&fold.predictions_json).is_ok())
    {
        return Ok(Rc::new(saved_folds.clone()));
    }
    let fold_links = format_fold_links(plan, main_run.requested_link, &context.link);
    let folds = match cache.get_or_evict(&fold_links) {
        Some(folds) => folds,
        None => {
            let folds = compute_folds(context, plan, &main_run, &fold_links).await?;
            cache.insert(fold_links, folds)
        }
    };
    remove_conflicting_settings(&mut context.link, &folds);
    cache.add_alias(format_fold_links(plan, &context.link, &context.link));
    Ok(folds)
}

async fn compute_folds(
    context: &RunContext<'_>,
    plan: &FoldPlan,
    &MainRun { loaded_dataset, input, task, predictions, .. }: &MainRun<'_>,
    fold_links: &[String],
) -> Result<Vec<Fold>> {
    // A worker receives a copy of the data set with each job, so the parts that only plots use are omitted.
    let dataset = Arc::new(Dataset { embedding: None, splicing_layers: None, ..loaded_dataset.clone() });
    let main_level = context.link.get(&format!("hold.{}", plan.factor_name));
    let (mut folds, mut jobs) = (Vec::new(), Vec::new());
    for (level, link) in plan.levels.iter().zip(fold_links) {
        if main_level == Some(level) {
            folds.push(Fold::new(level, &context.link, loaded_dataset, &input.stage.data, task, predictions));
        } else {
            jobs.push(FoldJob { dataset: dataset.clone(), level: level.clone(), link: link.clone() });
        }
    }
    let mut folds = run_fold_jobs(context, jobs, folds).await?;
    folds.sort_by_cached_key(|fold| plan.levels.iter().position(|level| *level == fold.level));
    Ok(folds)
}

/// Returns `finished_folds`, followed by the results of `jobs` in the order of their completion.
async fn run_fold_jobs(context: &RunContext<'_>, jobs: Vec<FoldJob>, finished_folds: Vec<Fold>) -> Result<Vec<Fold>> {
    let (host, fold_count, unit_count) =
        (context.host, finished_folds.len() + jobs.len(), jobs.len() * FOLD_UNIT_COUNT);
    let format_stage_name =
        |finished_count: usize| format!("Cross-validating: {} of {fold_count}", fold_count.min(finished_count + 1));
    context.start_stage(&format_stage_name(finished_folds.len())).await;
    host.send_event(RunEvent::Progress(0.0));
    let (folds, completed_unit_count) = (RefCell::new(finished_folds), Cell::new(0));
    let on_update = |update| match update {
        JobUpdate::Progress(increment) => {
            completed_unit_count.update(|count| count + increment);
            host.send_event(RunEvent::Progress(completed_unit_count.get() as f64 / unit_count as f64));
        }
        JobUpdate::Event(JobEvent::Fold(fold)) => {
            folds.borrow_mut().push(fold);
            host.send_event(RunEvent::StageRenamed(format_stage_name(folds.borrow().len())));
        }
        JobUpdate::Event(_) => {}
    };
    match context.device_selection.device {
        Device::Cpu => host.run_jobs(jobs.into_iter().map(Job::Fold).collect_vec(), Device::Cpu, &on_update).await?,
        // Only the engine reaches the GPU worker, so it prepares one fold at a time, and yields through `host`.
        Device::Webgpu => {
            let sink = CallbackSink::new(on_update, || ready(()).boxed_local());
            for job in jobs {
                job.run_fold(&sink, Some(host)).await?;
            }
        }
    }
    Ok(folds.into_inner())
}
