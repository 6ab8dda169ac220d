//! A worker, as seen from the thread that started it.
//!
//! Besides envelopes, a worker posts strings: an empty one when it is ready, and the cause when it has failed. It
//! also posts `{ lockName }`, the name of a Web Lock that it holds until it ends.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use futures::{
    Stream, StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
};
use gloo::events::{EventListener, EventListenerOptions};
use js_sys::Reflect;
use serde::{Serialize, de::DeserializeOwned};
use unbraid_core::{Error, Result};
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, MessageEvent, Worker, WorkerOptions, WorkerType};

use crate::envelope::{Attachment, Envelope, Message};

/// The id of a request that gets no response.
const NOTIFICATION_ID: u32 = 0;

// web-sys has Web Locks only among its unstable APIs.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = ["navigator", "locks"], js_name = request)]
    fn request_lock(name: &str, on_granted: JsValue);
}

/// `www/worker.js` selects a WebAssembly module by the role's name.
#[derive(Clone, Copy, PartialEq)]
pub enum WorkerRole {
    Engine,
    CpuJobs,
    GpuJobs,
}

impl WorkerRole {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Engine => "engine",
            Self::CpuJobs => "cpu",
            Self::GpuJobs => "gpu",
        }
    }
}

struct Connection {
    worker: Worker,
    is_ready: bool,
    pending_envelopes: Vec<Envelope>,
    last_request_id: u32,
    response_senders: BTreeMap<u32, UnboundedSender<Result<Envelope>>>,
    fatal_error: Option<Error>,
}

impl Connection {
    fn send_envelope(&mut self, envelope: Envelope) {
        if self.is_ready {
            envelope.post_message(|message, buffers| self.worker.post_message_with_transfer(message, buffers));
        } else {
            self.pending_envelopes.push(envelope);
        }
    }

    fn handle_message(&mut self, data: JsValue) {
        match data.as_string().as_deref() {
            Some("") => {
                self.is_ready = true;
                std::mem::take(&mut self.pending_envelopes)
                    .into_iter()
                    .for_each(|envelope| self.send_envelope(envelope));
            }
            None if let Some(envelope) = Envelope::from_js_value(data) => {
                if let Some(sender) = self.response_senders.get(&envelope.request_id) {
                    _ = sender.unbounded_send(Ok(envelope));
                }
            }
            cause => self.handle_crash(cause),
        }
    }

    fn handle_crash(&mut self, cause: Option<&str>) {
        // A panic reports its own cause first. Only a failed allocation traps without one.
        let cause = cause.filter(|cause| !cause.contains("unreachable")).unwrap_or("the browser ran out of memory");
        self.fail_requests(if self.is_ready { Error::WorkerCrashed(cause.into()) } else { Error::LoadFailed });
    }

    /// Ends every open request with the first failure of this connection.
    fn fail_requests(&mut self, error: Error) {
        let error = self.fatal_error.get_or_insert(error);
        self.response_senders.values().for_each(|sender| _ = sender.unbounded_send(Err(error.clone())));
    }
}

/// Fails `connection` when its worker releases the lock `lock_name`, which detects an end that raises no error event.
fn fail_on_lock_release(connection: Rc<RefCell<Connection>>, lock_name: &str) {
    let error = Error::WorkerCrashed("the browser ended its worker, possibly for lack of memory".into());
    request_lock(lock_name, Closure::once_into_js(move || connection.borrow_mut().fail_requests(error)));
}

/// Dropping the client terminates the worker.
pub struct WorkerClient {
    connection: Rc<RefCell<Connection>>,
    _listeners: [EventListener; 2],
}

impl WorkerClient {
    pub fn spawn(script_url: &str, role: WorkerRole) -> Result<Self> {
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        options.set_name(role.as_str());
        let worker = Worker::new_with_options(script_url, &options).map_err(|_| Error::LoadFailed)?;
        let connection = Rc::new(RefCell::new(Connection {
            worker: worker.clone(),
            is_ready: false,
            pending_envelopes: vec![],
            last_request_id: NOTIFICATION_ID,
            response_senders: BTreeMap::new(),
            fatal_error: None,
        }));
        let message_listener = EventListener::new(&worker, "message", {
            let connection = connection.clone();
            move |event| {
                let data = event.unchecked_ref::<MessageEvent>().data();
                match data.is_object().then(|| Reflect::get(&data, &"lockName".into()).ok()?.as_string()).flatten() {
                    Some(lock_name) => fail_on_lock_release(connection.clone(), &lock_name),
                    None => connection.borrow_mut().handle_message(data),
                }
            }
        });
        let cancelable = EventListenerOptions::enable_prevent_default();
        let error_listener = EventListener::new_with_options(&worker, "error", cancelable, {
            let connection = connection.clone();
            move |event| {
                event.prevent_default();
                connection.borrow_mut().handle_crash(event.dyn_ref().map(ErrorEvent::message).as_deref());
            }
        });
        Ok(Self { connection, _listeners: [message_listener, error_listener] })
    }

    pub fn has_failed(&self) -> bool {
        self.connection.borrow().fatal_error.is_some()
    }

    /// Sends a request that gets no response.
    pub fn send_notification(&self, request: &impl Serialize) {
        self.connection.borrow_mut().send_envelope(Envelope::new(NOTIFICATION_ID, request, vec![]));
    }

    /// Sends `request` immediately, and returns the stream of its responses.
    pub fn request_stream<R: Serialize, T: DeserializeOwned>(
        &self,
        request: &R,
        attachments: Vec<Attachment>,
    ) -> impl Stream<Item = Result<Message<T>>> + Unpin + use<R, T> {
        let (sender, receiver) = unbounded();
        let mut connection = self.connection.borrow_mut();
        connection.response_senders.retain(|_, sender| !sender.is_closed());
        connection.last_request_id += 1;
        let request_id = connection.last_request_id;
        connection.response_senders.insert(request_id, sender);
        if let Some(error) = connection.fatal_error.clone() {
            connection.fail_requests(error);
        }
        connection.send_envelope(Envelope::new(request_id, request, attachments));
        receiver.map(|envelope| envelope?.decode())
    }

    /// Sends `request` immediately, and returns its one response, which the worker encodes as a `Result<T>`.
    pub fn request_response<R: Serialize, T: DeserializeOwned>(
        &self,
        request: &R,
        attachments: Vec<Attachment>,
    ) -> impl Future<Output = Result<Message<T>>> + use<R, T> {
        let mut responses = self.request_stream::<R, Result<T>>(request, attachments);
        async move {
            let Message { payload, attachments } = responses.next().await.ok_or(Error::Canceled)??;
            Ok(Message { payload: payload?, attachments })
        }
    }
}

impl Drop for WorkerClient {
    fn drop(&mut self) {
        let mut connection = self.connection.borrow_mut();
        connection.worker.terminate();
        connection.fail_requests(Error::Canceled);
    }
}
