//! The commands that controls and panels call.

use std::sync::Arc;

use leptos::{prelude::*, task::spawn_local};
use unbraid_api::{
    config::RunConfig,
    link::Link,
    methods::{MethodSpec, OFFERED_CELL_METHOD},
    protocol::{ExportKind, Request, RunId},
    queries::GetModel,
};
use unbraid_core::{Error, Result};
use unbraid_rpc::Attachment;
use web_sys::Blob;

use super::{
    apply::apply_selected_model,
    file_resolver::{RunOptions, RunTrigger, resolve_files},
    gene_sets::extract_gene_sets,
    run_events::{RunEventHandler, RunOutput},
    services::Services,
    view_keys::is_benchmark_link,
};
use crate::{
    browser::{files::Files, location},
    client::EngineClient,
    file_registry::contains_archive,
    lessons,
    state::{Run, RunState, RunStatus, SavedRuns, SelectedModel, UiState},
    storage::FIT_FILE_NAME,
};

#[derive(Clone, Copy)]
pub struct RunController {
    pub(super) services: Services,
    pub(super) ui_state: UiState,
    select_model_action: Action<(Arc<Run>, usize), ()>,
    /// The method that the user last selected with a control. A canonical link names a method even if there is none.
    chosen_method: StoredValue<Option<&'static MethodSpec>>,
}

pub fn use_controller() -> RunController {
    expect_context()
}

fn read_location() -> Link {
    lessons::expand_link(location::read_link())
}

/// Discards the result of `run`, which reports its error through the run's status.
fn spawn_run(run: impl Future<Output = Result<Option<Blob>>> + 'static) {
    spawn_local(async { _ = run.await });
}

impl RunController {
    pub fn new(run_state: RunState, ui_state: UiState, saved_runs: SavedRuns, client: EngineClient) -> Self {
        let select_model_action = Action::new_local(move |(run, index): &(Arc<Run>, usize)| {
            let (response, run, index) =
                (client.send_query(run.id, GetModel { model_index: *index }), run.clone(), *index);
            async move {
                match response.await {
                    _ if !run_state.is_finished_run(run.id) => {}
                    Ok(view) => run_state.selected_model.set(Some(Arc::new(SelectedModel { run, index, view }))),
                    Err(_) => {
                        // The notification returns the menu to the model that is still selected.
                        run_state.selected_model.notify();
                        ui_state.show_warning("That run is no longer in memory. Open it again from the saved runs.");
                    }
                }
            }
        });
        Self {
            services: Services::new(run_state, saved_runs, client),
            ui_state,
            select_model_action,
            chosen_method: StoredValue::new(None),
        }
    }

    /// Restores or starts the run in the URL. If only its view keys differ from the active run's, or if it opens the
    /// benchmark, updates only the view.
    pub fn apply_location(self) {
        let (link, options) = (read_location(), RunOptions { trigger: RunTrigger::Navigation, ..Default::default() });
        if is_benchmark_link(&link) {
            self.services.link_sync.apply_tab(&link);
        } else if !self.services.link_sync.try_apply_view_keys(&link) {
            spawn_run(self.execute_run(link, options, RunOutput::None));
        }
    }

    /// Adds a history entry for `link`, and starts its run.
    pub fn open_link(self, link: Link, options: RunOptions) {
        spawn_run(self.open_and_execute(link, options, RunOutput::None));
    }

    /// Applies `edit` to the current link, and starts the resulting run.
    pub fn edit_link(self, edit: impl FnOnce(&mut Link)) {
        let previous_link = self.services.run_state.link.get_untracked();
        let mut link = self.get_editable_link();
        edit(&mut link);
        if link.get_method() != previous_link.get_method() {
            self.chosen_method.set_value(Some(link.get_method()));
        }
        lessons::close_if_resolved_setting_changed(&mut link, &previous_link);
        self.open_link(link, RunOptions::default());
    }

    /// Changes one setting, and starts the resulting run. An empty `value` restores the default.
    pub fn set_setting(self, key: &str, value: String) {
        self.edit_link(|link| link.edit_setting(key, Some(value).filter(|value| !value.is_empty()).as_slice()));
    }

    /// Runs the current link again.
    pub fn restart_run(self) {
        self.edit_link(|_| ());
    }

    /// Opens the example or URL `data`. A URL is downloaded after the user confirms it.
    pub fn open_dataset(self, data: &str) {
        self.open_link(self.create_dataset_link(data), RunOptions::default());
    }

    /// Downloads and opens `url` without confirmation.
    pub fn open_url(self, url: &str) {
        self.open_link(self.create_dataset_link(url), RunOptions { is_download_allowed: true, ..Default::default() });
    }

    /// Starts the download that [`RunStatus::AwaitingConfirmation`] waits for.
    pub fn confirm_download(self) {
        self.reopen_location(RunOptions { is_download_allowed: true, ..Default::default() });
    }

    /// Opens `files`, with the current link if its run is waiting for data, and otherwise as a new dataset.
    pub fn open_files(self, files: Files) {
        let files = extract_gene_sets(files, self.services.run_state, self.ui_state);
        if files.is_empty() {
            return;
        }
        if self.is_waiting_for_files() {
            return self.reopen_location(RunOptions { files, ..Default::default() });
        }
        if let Some(model) = untrack(|| self.get_model_awaiting_file()).filter(|_| !contains_archive(&files)) {
            return spawn_local(self.restore_with_files(model, files));
        }
        let mut link = self.create_dataset_link("file");
        // A method that was only offered for the previous file may not suit this one.
        if self.is_method_only_offered(&link) || contains_archive(&files) {
            link.remove_keys(&["method"]);
        }
        let is_method_offered = !self.chosen_method.get_value().is_some_and(MethodSpec::is_default);
        self.open_link(link, RunOptions { files, is_method_offered, ..Default::default() });
    }

    /// Returns whether `link` has the method that is offered for cells, and the user has not chosen it.
    pub(super) fn is_method_only_offered(self, link: &Link) -> bool {
        link.get("method") == Some(OFFERED_CELL_METHOD) && self.chosen_method.get_value() != Some(link.get_method())
    }

    /// Applies the selected model to `files`, and shows the result or the error in its panel.
    pub fn apply_to_files(self, files: Files) {
        if !files.is_empty() {
            let json = self.apply_model(files);
            spawn_local(async { _ = json.await });
        }
    }

    /// As [`Self::apply_to_files`]. The future returns the JSON of `unbraid.apply`.
    pub fn apply_model(self, files: Files) -> impl Future<Output = Result<Blob>> {
        apply_selected_model(self.services, files)
    }

    /// Returns the selected model while its `.h5ad` export is waiting for the original file.
    pub fn get_model_awaiting_file(self) -> Option<Arc<SelectedModel>> {
        let run_state = self.services.run_state;
        let run_id = self.ui_state.run_awaiting_file.get()?;
        run_state.selected_model.get().filter(|model| run_state.is_done() && model.run.id == run_id)
    }

    /// Opens the run of `model` with its original `files`. The fit comes from the worker, since the store may lack it.
    async fn restore_with_files(self, model: Arc<SelectedModel>, files: Files) {
        let fit = self.export_run(&model.run, ExportKind::FitArchive).await;
        if self.services.run_state.is_active(model.run.id) {
            let fit = fit.ok().map(|blob| Attachment { name: FIT_FILE_NAME.into(), blob });
            let options = RunOptions { files, fit, trigger: RunTrigger::Reopening, ..Default::default() };
            if self.execute_run(read_location(), options, RunOutput::None).await.is_ok() && model.index > 0 {
                self.select_model(model.index);
            }
        }
    }

    /// Restores the saved run with this `link`.
    pub fn open_saved_run(self, link: Link) {
        self.open_link(self.add_view_keys(link), RunOptions { trigger: RunTrigger::Reopening, ..Default::default() });
    }

    /// Opens the run of the lesson `key`, with the settings in the link fragment `overrides`.
    pub fn open_lesson(self, key: &str, overrides: &str) {
        let mut link = Link::parse(overrides);
        link.set("lesson", key);
        link.set_values("hide", self.services.run_state.link.read_untracked().get_values("hide"));
        self.open_link(lessons::expand_link(link), RunOptions::default());
    }

    /// Removes `key`, such as `lesson`, from the link. The active run continues.
    pub fn remove_view_key(self, key: &str) {
        let mut link = read_location();
        link.remove_keys(&[key]);
        location::push_link(&link);
        self.apply_location();
    }

    pub fn set_paused(self, is_paused: bool) {
        self.services.run_state.set_paused(is_paused);
        self.services.client.send_notification(&Request::Pause(is_paused));
    }

    /// Ends dPCA's significance test with the shuffles that are complete.
    pub fn stop_test(self) {
        self.services.client.send_notification(&Request::StopTest);
    }

    /// Cancels the active run and clears the results. The dataset and the settings remain. The worker is replaced, so
    /// that this recovers from one that does not respond.
    pub fn reset_run(self) {
        self.services.client.release_worker(untrack(|| self.services.run_state.is_running()));
        self.begin_run(RunStatus::Idle);
        self.services.run_state.clear_results();
    }

    /// Selects the model with this `index` in the finished run.
    pub fn select_model(self, index: usize) {
        if let Some(run) = self.services.run_state.finished_run.get_untracked() {
            self.select_model_action.dispatch_local((run, index));
        }
    }

    /// Requests a file of `run`. The request is sent before the future is polled.
    pub fn export_run(self, run: &Run, kind: ExportKind) -> impl Future<Output = Result<Blob>> + use<> {
        self.services.client.request_export(run.id, kind)
    }

    /// Returns `link` with the page's current view keys.
    pub fn add_view_keys(self, link: Link) -> Link {
        self.services.link_sync.add_view_keys(link)
    }

    /// Adds a history entry for `link`, and then does as [`Self::execute_run`].
    pub fn open_and_execute(
        self,
        link: Link,
        options: RunOptions,
        output: RunOutput,
    ) -> impl Future<Output = Result<Option<Blob>>> {
        location::push_link(&link);
        self.execute_run(link, options, output)
    }

    /// Starts the run of the current history entry again, with the data that `options` provides.
    fn reopen_location(self, options: RunOptions) {
        let options = RunOptions { trigger: RunTrigger::Reopening, ..options };
        spawn_run(self.execute_run(read_location(), options, RunOutput::None));
    }

    /// Replaces the active run with the run of `link`, before the future is polled. The future returns the JSON that
    /// `output` requests.
    fn execute_run(
        self,
        mut link: Link,
        options: RunOptions,
        output: RunOutput,
    ) -> impl Future<Output = Result<Option<Blob>>> {
        let (services, trigger, is_method_offered) = (self.services, options.trigger, options.is_method_offered);
        if !options.files.is_empty() && !contains_archive(&options.files) {
            link.replace_example_with_files();
        }
        let run_id = self.begin_run(RunStatus::Running("Starting".into()));
        let original_link = location::read_original_link().filter(|_| trigger != RunTrigger::Edit);
        let controls_link = services.link_sync.set_active_link(&link, original_link.unwrap_or_else(|| link.clone()));
        let run = async move {
            RunConfig::from_link(&link)?;
            let files = resolve_files(services, run_id, &link, options).await?;
            // A stored fit is of the device in the URL, which may not be the requested one.
            let link = if files.stored_fit.is_some() { link } else { controls_link };
            RunEventHandler::new(services, run_id, files, trigger).process_run(&link, output, is_method_offered).await
        };
        async move { run.await.inspect_err(|error| services.run_state.fail_run(run_id, error)) }
    }

    /// Returns the controls' link without the keys that describe one result, which an edit invalidates.
    pub(super) fn get_editable_link(self) -> Link {
        let mut link = self.services.run_state.link.get_untracked().migrate_version();
        link.remove_keys(&["engine", "expect"]);
        link
    }

    fn begin_run(self, status: RunStatus) -> RunId {
        self.services.client.send_notification(&Request::Cancel);
        self.services.run_state.begin_run(status)
    }

    fn is_waiting_for_files(self) -> bool {
        match &*self.services.run_state.status.read_untracked() {
            RunStatus::AwaitingConfirmation(_)
            | RunStatus::DownloadFailed(..)
            | RunStatus::Failed(Error::FileRequired | Error::OriginalFileRequired) => true,
            RunStatus::Failed(Error::Fixable { fixes, .. }) => fixes.iter().any(|fix| fix.edits_key("sha")),
            // Without an open file, the run is still searching the store for one.
            RunStatus::Running(_) => {
                self.services.run_state.link.read_untracked().get("data") == Some("file")
                    && self.services.file_registry.read_value().get_active_files().is_empty()
            }
            _ => false,
        }
    }

    /// Returns a link to the dataset `data`, with those current settings that also apply to another dataset.
    fn create_dataset_link(self, data: &str) -> Link {
        let (current_link, mut link) = (self.services.run_state.link.read_untracked(), Link::default());
        link.set("data", data);
        let is_dataset_recording =
            self.services.run_state.dataset.get_untracked().is_some_and(|dataset| dataset.is_recording);
        let should_keep_method = !current_link.get_method().is_default() && !is_dataset_recording && data != "memory";
        for key in ["device", "hide"].into_iter().chain(should_keep_method.then_some("method")) {
            link.set_values(key, current_link.get_values(key));
        }
        link
    }
}
