//! The worker's end of the transport.

use gloo::events::EventListener;
use serde::{Serialize, de::DeserializeOwned};
use unbraid_core::Result;
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

use crate::envelope::{Attachment, Envelope, Message};

unsafe extern "C" {
    fn __wasm_call_ctors();
}

pub fn get_worker_scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

/// Sends the responses to one request.
#[derive(Clone, Copy)]
pub struct Responder {
    request_id: u32,
}

impl Responder {
    pub fn send_response(self, payload: &impl Serialize) {
        self.send_with_attachments(payload, vec![]);
    }

    pub fn send_with_attachments(self, payload: &impl Serialize, attachments: Vec<Attachment>) {
        Envelope::new(self.request_id, payload, attachments)
            .post_message(|message, buffers| get_worker_scope().post_message_with_transfer(message, buffers));
    }
}

/// Passes every request to `handle_request`, and tells the client that the worker is ready. Call it once, from `main`.
pub fn serve_requests<R: DeserializeOwned>(handle_request: impl Fn(Result<Message<R>>, Responder) + 'static) {
    // SAFETY: no static constructor has run yet. Without this call, the linker reruns them on every call into the module.
    unsafe { __wasm_call_ctors() };
    std::panic::set_hook(Box::new(|panic_info| {
        gloo::console::error!(panic_info.to_string());
        _ = get_worker_scope().post_message(&"an internal error".into());
    }));
    EventListener::new(&get_worker_scope(), "message", move |event| {
        let envelope = Envelope::from_js_value(event.unchecked_ref::<MessageEvent>().data());
        let envelope = envelope.expect("a client sends only envelopes");
        let responder = Responder { request_id: envelope.request_id };
        handle_request(envelope.decode(), responder);
    })
    .forget();
    _ = get_worker_scope().post_message(&"".into());
}
