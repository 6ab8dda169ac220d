//! The connection to the engine worker.

use futures::Stream;
use gloo::timers::callback::Timeout;
use leptos::prelude::*;
use serde::de::DeserializeOwned;
use unbraid_api::{
    apply::AppliedView,
    protocol::{ExportKind, Request, RunEvent, RunId},
    queries::Query,
};
use unbraid_core::{Error, Result};
use unbraid_rpc::{Attachment, Message, WorkerClient, WorkerRole};
use web_sys::Blob;

use crate::{
    browser::{assets::get_asset_url, files::Files},
    file_registry::FileSet,
};

/// WebAssembly memory never shrinks, so a worker that has read this many bytes is not reused for other files.
const MAX_REUSE_BYTE_COUNT: f64 = 50e6;
/// The time that a released worker has to complete the exports that save its last run.
const RELEASE_TIMEOUT_MS: u32 = 5_000;

struct EngineWorker {
    client: WorkerClient,
    /// The file set of the last run.
    file_set: FileSet,
}

impl EngineWorker {
    fn is_reusable(&self, file_set: &FileSet) -> bool {
        !self.client.has_failed()
            && (self.file_set.id == file_set.id || self.file_set.count_bytes() < MAX_REUSE_BYTE_COUNT)
    }
}

/// Every method sends its request immediately, so the worker receives requests in the order of the calls.
#[derive(Clone, Copy)]
pub struct EngineClient {
    /// `None` until the first run, and after a reset.
    worker: StoredValue<Option<EngineWorker>, LocalStorage>,
}

impl EngineClient {
    pub fn new() -> Self {
        Self { worker: StoredValue::new_local(None) }
    }

    /// Sends a `Run` or `Inspect` request with the files of `file_set` and `stored_fit`. It may spawn a worker.
    pub fn start_run(
        self,
        request: &Request,
        file_set: &FileSet,
        stored_fit: Option<Attachment>,
    ) -> Result<impl Stream<Item = Result<Message<RunEvent>>> + Unpin + use<>> {
        let mut worker = self.worker.write_value();
        let client = match worker.take().filter(|worker| worker.is_reusable(file_set)) {
            Some(worker) => worker.client,
            None => WorkerClient::spawn(&get_asset_url("worker.js"), WorkerRole::Engine)?,
        };
        let events = client.request_stream(request, file_set.files.iter().cloned().chain(stored_fit).collect());
        *worker = Some(EngineWorker { client, file_set: file_set.clone() });
        Ok(events)
    }

    /// Makes the next run spawn a new worker, in case this one does not respond. If `is_busy`, it is terminated now.
    pub fn release_worker(self, is_busy: bool) {
        let worker = self.worker.write_value().take();
        if !is_busy {
            Timeout::new(RELEASE_TIMEOUT_MS, move || drop(worker)).forget();
        }
    }

    /// Sends a request that has no response. It does nothing if there is no worker.
    pub fn send_notification(self, request: &Request) {
        if let Some(worker) = &*self.worker.read_value() {
            worker.client.send_notification(request);
        }
    }

    pub fn send_query<Q: Query>(self, run_id: RunId, query: Q) -> impl Future<Output = Result<Q::Response>> + use<Q> {
        let response = self.send_request(&Request::Query(run_id, query.into()), vec![]);
        async { Ok(response.await?.payload) }
    }

    pub fn request_export(self, run_id: RunId, kind: ExportKind) -> impl Future<Output = Result<Blob>> + use<> {
        let response = self.send_request::<()>(&Request::Export(run_id, kind), vec![]);
        // Only a worker of another build responds without an attachment.
        async { Ok(response.await?.attachments.pop().ok_or(Error::LoadFailed)?.blob) }
    }

    /// Applies the model `model_index` to `files`. The future returns the view, with the JSON and the CSV of all rows.
    pub fn request_application(
        self,
        run_id: RunId,
        model_index: usize,
        files: Files,
    ) -> impl Future<Output = Result<(AppliedView, [Blob; 2])>> + use<> {
        let response = self.send_request(&Request::Apply(run_id, model_index), files);
        async {
            let Message { payload, attachments } = response.await?;
            let attachments: [Attachment; 2] = attachments.try_into().map_err(|_| Error::LoadFailed)?;
            Ok((payload, attachments.map(|attachment| attachment.blob)))
        }
    }

    fn send_request<T: DeserializeOwned>(
        self,
        request: &Request,
        files: Files,
    ) -> impl Future<Output = Result<Message<T>>> + use<T> {
        let response = self.worker.read_value().as_ref().map(|worker| worker.client.request_response(request, files));
        async { response.ok_or(Error::Canceled)?.await }
    }
}
