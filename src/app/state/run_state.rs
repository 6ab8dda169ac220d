//! The link, the active run and the last finished run, as signals.

use std::sync::Arc;

use leptos::prelude::*;
use unbraid_api::{
    device::DeviceSelection,
    link::Link,
    protocol::RunId,
    share::Comparison,
    views::{DatasetSummary, PlotSample},
};
use unbraid_core::{Error, Result};

use super::{
    active_run::{ActiveRun, ImportState, Progress, RunStatus, TrainingSnapshot},
    application::Application,
    run::{DpcaState, Run, SelectedModel},
};
use crate::lessons;

/// A memo that notifies its subscribers only when the `Arc` points to a different value.
type ArcSlice<T> = Memo<Option<Arc<T>>>;

/// Two values hold everything about runs: the active run, and the selected model of the last finished run. The
/// memos are read-only slices of them.
#[derive(Clone, Copy)]
pub struct RunState {
    /// The settings that the controls show. Its `device` is the requested device, while the URL has the resolved one.
    pub link: RwSignal<Link>,

    active_run: RwSignal<ActiveRun>,
    pub status: Memo<RunStatus>,
    pub progress: Memo<Option<Progress>>,
    pub is_paused: Memo<bool>,
    pub device_selection: Memo<Option<DeviceSelection>>,
    pub import: ArcSlice<ImportState>,
    pub has_read_failed: Memo<bool>,
    pub is_import_preview_open: RwSignal<bool>,
    /// The dataset that the controls configure. A result panel reads the one in [`Run`] instead.
    pub dataset: ArcSlice<DatasetSummary>,
    /// The sample that the controls configure. A result panel reads the one in [`Run`] instead.
    pub plot_sample: ArcSlice<PlotSample>,
    pub training_snapshot: ArcSlice<TrainingSnapshot>,
    /// Whether the page shows a partial result of the active run: `training_snapshot`, or `dpca` during its test.
    pub has_preview: Memo<bool>,

    pub selected_model: RwSignal<Option<Arc<SelectedModel>>>,
    /// The run of `selected_model`.
    pub finished_run: ArcSlice<Run>,
    /// The partial result of a significance test if there is one, and otherwise the result of `finished_run`.
    pub dpca: ArcSlice<DpcaState>,
    /// It may be of an earlier model, so a view reads [`Self::get_application`] instead.
    pub latest_application: RwSignal<Option<Arc<Application>>>,
}

pub fn use_run_state() -> RunState {
    expect_context()
}

pub fn create_arc_slice<T: ?Sized + Send + Sync + 'static>(
    get_slice: impl Fn() -> Option<Arc<T>> + Send + Sync + 'static,
) -> ArcSlice<T> {
    Memo::new_with_compare(
        move |_| get_slice(),
        |old_value, new_value| {
            let to_pointer = |value: &Option<Arc<T>>| value.as_ref().map(|value| Arc::as_ptr(value).addr());
            old_value.map(to_pointer) != new_value.map(to_pointer)
        },
    )
}

impl RunState {
    pub fn new() -> Self {
        let active_run = RwSignal::new(ActiveRun::default());
        let selected_model = RwSignal::new(None::<Arc<SelectedModel>>);
        Self {
            link: RwSignal::default(),
            active_run,
            status: Memo::new(move |_| active_run.read().status.clone()),
            progress: Memo::new(move |_| active_run.read().progress),
            is_paused: Memo::new(move |_| active_run.read().is_paused),
            device_selection: Memo::new(move |_| active_run.read().device_selection.clone()),
            import: create_arc_slice(move || active_run.read().import.clone()),
            has_read_failed: Memo::new(move |_| active_run.read().has_read_failed),
            is_import_preview_open: RwSignal::new(false),
            dataset: create_arc_slice(move || active_run.read().dataset.clone()),
            plot_sample: create_arc_slice(move || active_run.read().plot_sample.clone()),
            training_snapshot: create_arc_slice(move || active_run.read().training_snapshot.clone()),
            has_preview: Memo::new(move |_| {
                active_run.with(|run| run.training_snapshot.is_some() || run.partial_dpca.is_some())
            }),
            selected_model,
            latest_application: RwSignal::default(),
            finished_run: create_arc_slice(move || Some(selected_model.get()?.run.clone())),
            dpca: create_arc_slice(move || {
                active_run.read().partial_dpca.clone().or_else(|| selected_model.get()?.run.dpca.clone())
            }),
        }
    }

    /// Returns whether the link's `hide` or its lesson hides the panel or control with this `key`.
    pub fn is_hidden(self, key: &str) -> bool {
        let link = self.link.read();
        link.pairs().any(|pair| pair == ("hide", key)) || lessons::is_hidden(&link, key)
    }

    pub fn is_running(self) -> bool {
        self.status.read().is_running()
    }

    pub fn is_done(self) -> bool {
        *self.status.read() == RunStatus::Done
    }

    /// Returns the finished run if its result is latents, and not demixed components.
    pub fn get_latent_run(self) -> Option<Arc<Run>> {
        self.finished_run.get().filter(|run| run.dpca.is_none())
    }

    /// Returns whether the finished run is of cells, whose latents are gene programs.
    pub fn has_programs(self) -> bool {
        self.finished_run.get().is_some_and(|run| run.has_programs())
    }

    /// Returns the comparison of the finished run with its link's `expect`, until another run starts.
    pub fn get_comparison(self) -> Option<Comparison> {
        let run = self.finished_run.get()?;
        run.comparison.clone().filter(|_| self.is_done())
    }

    /// Replaces the active run with a new one in `status`, and returns its id.
    pub fn begin_run(self, status: RunStatus) -> RunId {
        let mut active_run = self.active_run.write();
        *active_run = active_run.create_successor(status);
        active_run.id
    }

    pub fn get_active_run_id(self) -> RunId {
        self.active_run.read_untracked().id
    }

    pub fn is_active(self, run_id: RunId) -> bool {
        self.get_active_run_id() == run_id
    }

    /// Returns `Error::Canceled` if the run `run_id` has been replaced.
    pub fn ensure_run_active(self, run_id: RunId) -> Result<()> {
        if self.is_active(run_id) { Ok(()) } else { Err(Error::Canceled) }
    }

    /// Applies `update` to the active run if its id is `run_id`.
    pub fn update_run(self, run_id: RunId, update: impl FnOnce(&mut ActiveRun)) {
        if self.is_active(run_id) {
            update(&mut self.active_run.write());
        }
    }

    pub fn set_status(self, run_id: RunId, status: RunStatus) {
        self.update_run(run_id, |run| run.status = status);
    }

    /// Marks the run of `model` as done, and replaces the previous results with it.
    pub fn finish_run(self, model: Arc<SelectedModel>) {
        self.update_run(model.run.id, |run| run.finish_with_status(RunStatus::Done));
        self.selected_model.set(Some(model));
    }

    /// Ends the run `run_id` with `error`, unless its status already explains why it stopped.
    pub fn fail_run(self, run_id: RunId, error: &Error) {
        if self.status.read_untracked().is_running() {
            self.update_run(run_id, |run| run.finish_with_status(RunStatus::Failed(error.clone())));
        }
    }

    pub fn set_paused(self, is_paused: bool) {
        self.active_run.write().is_paused = is_paused;
    }

    /// Removes the finished run.
    pub fn clear_results(self) {
        self.selected_model.set(None);
    }

    /// Returns whether `run_id` is the id of `finished_run`, without tracking it.
    pub fn is_finished_run(self, run_id: RunId) -> bool {
        self.selected_model.read_untracked().as_ref().is_some_and(|model| model.run.id == run_id)
    }

    /// Returns the latest application, unless another model has been selected since it started.
    pub fn get_application(self) -> Option<Arc<Application>> {
        let model = self.selected_model.get()?;
        self.latest_application.get().filter(|application| Arc::ptr_eq(&application.model, &model))
    }
}
