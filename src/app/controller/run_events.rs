//! Sends one run to the engine, and applies its events to the state.

use std::sync::Arc;

use futures::{StreamExt, future::OptionFuture};
use leptos::{prelude::*, task::spawn_local};
use unbraid_api::{
    import::ImportPreview,
    link::Link,
    protocol::{ExportKind, Request, RunEvent, RunId, RunRequest},
    queries::GetModel,
    share::compare_with_link,
    views::{DatasetSummary, PlotSample, RunSummary},
};
use unbraid_core::{Error, Result};
use unbraid_rpc::Message;
use web_sys::Blob;

use super::{
    file_resolver::{RunFiles, RunTrigger},
    progress::ProgressEstimator,
    services::Services,
    training_monitor::TrainingMonitor,
};
use crate::{
    state::{DpcaState, ImportState, Run, RunStatus, SelectedModel},
    storage::{read_timing_cache, write_timing_cache},
};

/// The JSON that a run returns to its caller.
#[derive(Clone, Copy, PartialEq)]
pub enum RunOutput {
    None,
    Report,
    /// The description of the data. The run ends before fitting.
    Inspection,
}

pub struct RunEventHandler {
    services: Services,
    run_id: RunId,
    files: RunFiles,
    trigger: RunTrigger,
    progress_estimator: ProgressEstimator,
    training_monitor: TrainingMonitor,
}

impl RunEventHandler {
    pub fn new(services: Services, run_id: RunId, files: RunFiles, trigger: RunTrigger) -> Self {
        let (progress_estimator, training_monitor) = (ProgressEstimator::new(), TrainingMonitor::new());
        Self { services, run_id, files, trigger, progress_estimator, training_monitor }
    }

    /// Processes the run of `link` to its end. Returns `Error::Canceled` as soon as another run has become active.
    pub async fn process_run(
        mut self,
        link: &Link,
        output: RunOutput,
        is_method_offered: bool,
    ) -> Result<Option<Blob>> {
        self.ensure_run_active()?;
        let (file_set, stored_fit) = (self.files.file_set.clone(), self.files.stored_fit.clone());
        let run_request = RunRequest {
            link: link.to_string(),
            file_set_id: file_set.id,
            has_stored_fit: stored_fit.is_some(),
            is_method_offered,
            timing_cache: read_timing_cache(),
        };
        let request = match output {
            RunOutput::Inspection => Request::Inspect(run_request),
            RunOutput::None | RunOutput::Report => Request::Run(self.run_id, run_request),
        };
        let mut events = self.services.client.start_run(&request, &file_set, stored_fit)?;
        loop {
            let Message { payload: event, mut attachments } = events.next().await.ok_or(Error::Canceled)??;
            self.ensure_run_active()?;
            match event {
                RunEvent::Finished(Ok(Some(summary))) => return self.finish_run(*summary, output).await,
                RunEvent::Finished(Ok(None)) => {
                    self.services.run_state.set_status(self.run_id, RunStatus::Idle);
                    return Ok(attachments.pop().map(|file| file.blob));
                }
                RunEvent::Finished(Err(error)) => {
                    if matches!(error, Error::File { .. } | Error::Data(_)) {
                        self.services.file_registry.write_value().deactivate_unreadable_file_set(file_set.id);
                    }
                    return Err(error);
                }
                RunEvent::InputPreviewed(preview) => self.apply_preview(*preview, output, is_method_offered),
                RunEvent::DataPreprocessed { link: canonical_link, plot_sample } => {
                    let resolved_link = Link::parse(&canonical_link);
                    self.services.file_registry.write_value().record_inferences(file_set.id, link, &resolved_link);
                    self.apply_plot_sample(&canonical_link, *plot_sample);
                }
                event => self.apply_event(event),
            }
        }
    }

    fn ensure_run_active(&self) -> Result<()> {
        self.services.run_state.ensure_run_active(self.run_id)
    }

    fn apply_event(&mut self, event: RunEvent) {
        let (run_state, run_id) = (self.services.run_state, self.run_id);
        match event {
            RunEvent::StageStarted(stage) => {
                self.progress_estimator = ProgressEstimator::new();
                run_state.update_run(run_id, |run| (run.status, run.progress) = (RunStatus::Running(stage), None));
            }
            RunEvent::StageRenamed(stage) => run_state.update_run(run_id, |run| run.status = RunStatus::Running(stage)),
            RunEvent::DataLoaded(dataset) => self.apply_dataset(dataset.into()),
            RunEvent::DeviceSelected { link, selection } => {
                self.apply_canonical_link(&link);
                run_state.update_run(run_id, |run| run.device_selection = Some(selection));
            }
            RunEvent::Progress(fraction) => {
                let progress = self.progress_estimator.record_progress(fraction);
                run_state.update_run(run_id, |run| run.progress = Some(progress));
            }
            RunEvent::Checkpoint { model_index, checkpoint, latent } => {
                let step_count = run_state.link.read_untracked().get_or_default("steps").trim().parse::<f64>();
                let step_count = step_count.ok().map(|step_count| step_count as usize);
                if let Some(plot_sample) = run_state.plot_sample.get_untracked()
                    && let Some(snapshot) = self.training_monitor.record_checkpoint(
                        model_index,
                        checkpoint,
                        latent,
                        plot_sample,
                        step_count,
                    )
                {
                    run_state.update_run(run_id, |run| run.training_snapshot = Some(snapshot));
                }
            }
            RunEvent::DpcaUpdated(view) => run_state.update_run(run_id, |run| {
                let create_state = |plot_sample| Arc::new(DpcaState { plot_sample, view: *view, notes: vec![] });
                run.partial_dpca = run.plot_sample.clone().map(create_state);
            }),
            RunEvent::TimingCacheChanged(json) => write_timing_cache(&json),
            RunEvent::BenchmarkUpdated(_)
            | RunEvent::InputPreviewed(_)
            | RunEvent::DataPreprocessed { .. }
            | RunEvent::Finished(_) => {}
        }
    }

    fn apply_canonical_link(&self, canonical_link: &str) {
        self.services.link_sync.apply_canonical_link(canonical_link);
    }

    /// The preview opens if reading has failed, or if the user has just opened tables.
    fn apply_preview(&self, mut preview: ImportPreview, output: RunOutput, is_method_offered: bool) {
        let (run_state, file_set_id) = (self.services.run_state, self.files.file_set.id);
        let previous_import = run_state.import.get_untracked().filter(|import| import.file_set_id == file_set_id);
        let has_failed = preview.has_failed;
        if has_failed || previous_import.is_none() {
            let is_opened_by_user = output == RunOutput::None && self.trigger != RunTrigger::Navigation;
            run_state.is_import_preview_open.set(has_failed || is_opened_by_user && preview.has_table_files);
        }
        // The user needs the previous tables to revert the change that has failed.
        if let Some(previous_import) = previous_import.as_ref().filter(|_| has_failed && preview.tables.is_empty()) {
            preview = ImportPreview { has_failed, ..previous_import.preview.clone() };
        }
        let import = ImportState { file_set_id, is_method_offered, preview };
        let import = previous_import.filter(|previous_import| **previous_import == import).unwrap_or(Arc::new(import));
        run_state.update_run(self.run_id, |run| (run.import, run.has_read_failed) = (Some(import), has_failed));
    }

    /// Removes the results of any other dataset. An equal `dataset` keeps the existing `Arc`, so that its views
    /// are not rebuilt.
    fn apply_dataset(&self, dataset: Arc<DatasetSummary>) {
        let Services { run_state, file_registry, .. } = self.services;
        file_registry.write_value().record_dataset(self.files.file_set.id, &dataset);
        if run_state.dataset.get_untracked().as_ref() != Some(&dataset) {
            run_state.clear_results();
            run_state.update_run(self.run_id, |run| (run.dataset, run.plot_sample) = (Some(dataset), None));
        }
    }

    /// The previous results stay visible only if they have the same panels as this run.
    fn apply_plot_sample(&self, canonical_link: &str, plot_sample: PlotSample) {
        let (run_state, is_dpca) = (self.services.run_state, Link::parse(canonical_link).get_method().is_dpca());
        self.apply_canonical_link(canonical_link);
        if run_state.finished_run.get_untracked().is_some_and(|run| run.link.get_method().is_dpca() != is_dpca) {
            run_state.clear_results();
        }
        run_state.update_run(self.run_id, |run| {
            if run.plot_sample.as_deref() != Some(&plot_sample) {
                run.plot_sample = Some(Arc::new(plot_sample));
            }
        });
    }

    async fn finish_run(&self, summary: RunSummary, output: RunOutput) -> Result<Option<Blob>> {
        let Services { run_state, saved_runs, client, .. } = self.services;
        self.apply_canonical_link(&summary.link);
        // Only a worker of another build finishes a run without sending its dataset and plot sample.
        let run = Arc::new(self.build_run(summary).ok_or(Error::LoadFailed)?);
        let report_response = (output == RunOutput::Report).then(|| client.request_export(run.id, ExportKind::Report));
        let model_response = client.send_query(run.id, GetModel { model_index: 0 });
        let report = OptionFuture::from(report_response).await.transpose()?;
        let model = Arc::new(SelectedModel { run, index: 0, view: model_response.await? });
        self.ensure_run_active()?;
        run_state.finish_run(model.clone());
        client.send_notification(&Request::Retain(self.run_id));
        let files = self.files.file_set.files.iter().chain(&self.files.stored_fit).cloned().collect();
        spawn_local(saved_runs.save_run(model, files, self.trigger == RunTrigger::Navigation));
        Ok(report)
    }

    fn build_run(&self, summary: RunSummary) -> Option<Run> {
        let (run_state, run_id) = (self.services.run_state, self.run_id);
        let plot_sample = run_state.plot_sample.get_untracked()?;
        let create_dpca_state =
            |view| Arc::new(DpcaState { plot_sample: plot_sample.clone(), view, notes: summary.notes.clone() });
        Some(Run {
            id: run_id,
            link: Link::parse(&summary.link),
            dataset: run_state.dataset.get_untracked()?,
            dpca: summary.dpca.clone().map(create_dpca_state),
            comparison: compare_with_link(&self.services.link_sync.get_original_link(), &summary),
            plot_sample,
            summary,
        })
    }
}
