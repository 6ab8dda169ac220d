//! The runs that are saved in the browser. The list changes only when a transaction has committed, in any tab.

use std::sync::Arc;

use futures::future::OptionFuture;
use js_sys::{Promise, WeakMap};
use leptos::{ev, prelude::*, task::spawn_local};
use unbraid_api::{link::Link, protocol::ExportKind, views::RunSummary};
use unbraid_core::Error;
use unbraid_rpc::Attachment;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::Blob;

use super::{
    run::{Run, SelectedModel},
    saved_pins::PinState,
    saved_run_builder::build_entry,
    ui_state::UiState,
};
use crate::{
    browser::{
        files::Files,
        web_storage::{BroadcastChannel, get_session_item, request_persistence, set_session_item},
    },
    client::EngineClient,
    storage::{Database, FIT_FILE_NAME, NewRun, Record, StoredRun, read_database, remove_data_copies, update_database},
};

const DATA_FILE_NAME: &str = "data.unbraid";
const CHANNEL_NAME: &str = "unbraid-store";

/// A deletion in this tab, which can be undone until the page is closed.
#[derive(Clone)]
pub struct DeletedRun {
    /// `None` if all runs were deleted.
    pub run: Option<Arc<StoredRun>>,
    records: Vec<Record>,
}

impl DeletedRun {
    pub fn key(&self) -> Option<&str> {
        Some(&self.run.as_ref()?.key)
    }
}

#[derive(Clone, Copy)]
pub struct SavedRuns {
    /// The result of this tab's last transaction.
    pub database: RwSignal<Database, LocalStorage>,
    pub deletions: RwSignal<Vec<DeletedRun>, LocalStorage>,
    pub pins: PinState,
    /// Whether the browser has agreed not to evict the store. It is `None` until a run is saved.
    pub is_persistent: RwSignal<Option<bool>>,
    /// The key of each blob that `find_fit` or `find_files` has returned.
    blob_keys: StoredValue<WeakMap, LocalStorage>,
    /// Resolves when the last `save_run` has ended.
    pending_save: StoredValue<Promise, LocalStorage>,
    has_started_loading: StoredValue<bool>,
    channel: StoredValue<BroadcastChannel, LocalStorage>,
    client: EngineClient,
    ui_state: UiState,
}

pub fn use_saved_runs() -> SavedRuns {
    expect_context()
}

impl SavedRuns {
    pub fn new(client: EngineClient, ui_state: UiState) -> Self {
        let saved_runs = Self {
            database: RwSignal::new_local(Database::default()),
            deletions: RwSignal::new_local(Vec::new()),
            pins: PinState::default(),
            is_persistent: RwSignal::default(),
            blob_keys: StoredValue::new_local(WeakMap::new()),
            pending_save: StoredValue::new_local(Promise::resolve(&JsValue::NULL)),
            has_started_loading: StoredValue::new(false),
            channel: StoredValue::new_local(BroadcastChannel::new(CHANNEL_NAME)),
            client,
            ui_state,
        };
        let reload_entries = move || spawn_local(saved_runs.load_entries());
        let handler = Closure::<dyn Fn()>::new(reload_entries).into_js_value();
        saved_runs.channel.read_value().set_onmessage(handler.unchecked_ref());
        // A tab of release 0.1.0 does not broadcast its changes.
        window_event_listener(ev::focus, move |_| reload_entries());
        saved_runs
    }

    fn get_cached_runs(self) -> Vec<Arc<StoredRun>> {
        self.database.read_untracked().runs.clone()
    }

    /// Commits `update` and notifies the other tabs. If that fails, warns that `action` did, and returns false.
    async fn commit_change(self, action: &str, update: &mut dyn FnMut(&mut Database)) -> bool {
        let is_update_committed =
            update_database(self.get_cached_runs(), update).await.map(|database| self.database.set(database)).is_ok();
        if is_update_committed {
            self.channel.read_value().post_message("");
        } else {
            self.ui_state.show_warning(format!(
                "Could not {action}: the browser's store is full or refused the write. Delete some saved runs, or \
                 use Download run."
            ));
        }
        is_update_committed
    }

    /// Reads the list once the run that is being saved is stored. The list stays as it is if the store is unavailable.
    pub async fn load_entries(self) {
        self.has_started_loading.set_value(true);
        _ = JsFuture::from(self.pending_save.get_value()).await;
        if let Ok(database) = read_database(self.get_cached_runs()).await {
            self.database.set(database);
        }
    }

    /// Reads the list, unless the run in the URL has started to.
    pub async fn load_initial_entries(self) {
        if !self.has_started_loading.get_value() {
            self.load_entries().await;
        }
    }

    pub async fn rename_run(self, key: String, name: String) {
        self.commit_change("rename the run", &mut |database| database.rename_run(&key, &name)).await;
    }

    /// Deletes `run`, and its dataset unless another run uses it. `None` deletes all runs.
    pub async fn delete_runs(self, run: Option<Arc<StoredRun>>) {
        let (key, mut records) = (run.as_ref().map(|run| run.key.as_str()), Vec::new());
        match key {
            Some(key) => self.pins.unpin(key, None),
            None => self.pins.models.write().clear(),
        }
        if self.commit_change("delete", &mut |database| records = database.delete_runs(key)).await
            && !records.is_empty()
        {
            let mut deletions = self.deletions.write();
            deletions.retain(|deletion| key.is_some() && deletion.key() != key);
            deletions.push(DeletedRun { run, records });
        }
    }

    pub async fn undo_deletion(self, key: Option<String>) {
        let has_key = |deletion: &DeletedRun| deletion.key() == key.as_deref();
        let Some(deletion) = self.deletions.read_untracked().iter().find(|deletion| has_key(deletion)).cloned() else {
            return;
        };
        if self.commit_change("undo the deletion", &mut |database| database.restore_records(&deletion.records)).await {
            self.deletions.write().retain(|deletion| !has_key(deletion));
        }
    }

    /// Saves the results of the run of `model`, which the engine computed from `files`. `is_navigation` is whether the
    /// URL started it: then it is not added again if this tab has saved it before, because the user has deleted it.
    pub async fn save_run(self, model: Arc<SelectedModel>, files: Files, is_navigation: bool) {
        let RunSummary { link, is_restored, .. } = &model.run.summary;
        let is_fit_stored = *is_restored && self.database.read_untracked().has_fit(link);
        let fit_export = (!is_fit_stored).then(|| self.client.request_export(model.run.id, ExportKind::FitArchive));
        let save_promise = future_to_promise(async move {
            match OptionFuture::from(fit_export).await.transpose() {
                Ok(fit) => self.write_run(&model, fit, &files, is_navigation).await,
                Err(Error::Canceled) => {}
                Err(error) => self.ui_state.show_warning(format!("This run could not be saved. {error}")),
            }
            Ok(JsValue::NULL)
        });
        self.pending_save.set_value(save_promise.clone());
        _ = JsFuture::from(save_promise).await;
        if self.is_persistent.get_untracked().is_none() && !self.database.read_untracked().runs.is_empty() {
            self.is_persistent.set(Some(false));
            self.is_persistent.set(Some(request_persistence().await.is_ok_and(|result| result.is_truthy())));
        }
    }

    async fn write_run(self, model: &SelectedModel, fit: Option<Blob>, files: &[Attachment], is_navigation: bool) {
        let data_file = files.iter().find(|file| file.name == DATA_FILE_NAME);
        let source_data_key = data_file.and_then(|file| self.blob_keys.read_value().get(&file.blob).as_string());
        let RunSummary { link, is_restored, .. } = &model.run.summary;
        let new_run = NewRun { entry: build_entry(model), fit, is_restored: *is_restored, source_data_key };
        let run_key = Link::parse(link).format_run_key();
        let can_add_run = !is_navigation || !matches!(get_session_item(&run_key), Ok(Some(_)));
        if self.commit_change("save this run", &mut |database| database.save_run(&new_run, can_add_run)).await {
            _ = set_session_item(&run_key, "");
        }
    }

    /// Stores the dataset of the finished `run`, for every saved run that uses it.
    pub async fn store_data(self, run: Arc<Run>) {
        match self.client.request_export(run.id, ExportKind::DataArchive).await {
            Ok(blob) => {
                self.commit_change("store the data", &mut |database| database.put_data(&run.summary.link, &blob)).await;
            }
            Err(error) => self.ui_state.show_warning(format!("The data could not be stored. {error}")),
        }
    }

    /// Deletes every copy of the data of the run `key`, also from the records that Undo restores.
    pub async fn remove_data(self, key: String) {
        for deletion in self.deletions.write().iter_mut() {
            remove_data_copies(&mut deletion.records, &key);
            let database = self.database.read_untracked();
            deletion.records.retain(|record| !database.get_run(&key).is_some_and(|run| run.uses_data(&record.key)));
        }
        self.commit_change("remove the data", &mut |database| database.remove_data(&key)).await;
    }

    /// Returns the stored fit of the run that `link` requests, as of the last `load_entries`.
    pub fn find_fit(self, link: &Link) -> Option<Attachment> {
        self.create_attachment(FIT_FILE_NAME, self.database.read_untracked().find_fit(link)?)
    }

    /// Returns a fit and the dataset of `link`, if that is stored. It is the fit that `link` requests, or else that
    /// of another run of the same data.
    pub fn find_files(self, link: &Link) -> Option<Files> {
        let database = self.database.read_untracked();
        let [fit, data] = database.find_fit_and_data(link)?;
        Some(vec![self.create_attachment(FIT_FILE_NAME, fit)?, self.create_attachment(DATA_FILE_NAME, data)?])
    }

    fn create_attachment(self, file_name: &str, record: &Record) -> Option<Attachment> {
        let attachment = Attachment { name: file_name.into(), blob: record.value.clone().dyn_into().ok()? };
        self.blob_keys.read_value().set(&attachment.blob, &(&record.key).into());
        Some(attachment)
    }
}
