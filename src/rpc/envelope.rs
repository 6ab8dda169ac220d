//! The wire format: a request id, a payload in postcard encoding, and files that the browser passes by reference.

use js_sys::{Array, Uint8Array};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_wasm_bindgen::preserve;
use unbraid_core::{Error, Result};
use wasm_bindgen::JsValue;
use web_sys::Blob;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    #[serde(with = "preserve")]
    pub blob: Blob,
}

/// A decoded request or response.
pub struct Message<T> {
    pub payload: T,
    pub attachments: Vec<Attachment>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub request_id: u32,
    #[serde(with = "preserve")]
    payload: Uint8Array,
    attachments: Vec<Attachment>,
}

impl Envelope {
    pub fn new(request_id: u32, payload: &impl Serialize, attachments: Vec<Attachment>) -> Self {
        let bytes = postcard::to_vec(payload).expect("every sequence in a payload has a known length");
        Self { request_id, payload: bytes.as_slice().into(), attachments }
    }

    pub fn from_js_value(value: JsValue) -> Option<Self> {
        serde_wasm_bindgen::from_value(value).ok()
    }

    /// Calls `post_message` with the message and the list of buffers to transfer instead of copy.
    pub fn post_message(&self, post_message: impl FnOnce(&JsValue, &JsValue) -> Result<(), JsValue>) {
        let message = serde_wasm_bindgen::to_value(self).expect("an envelope converts to a JavaScript object");
        post_message(&message, &Array::of1(&self.payload.buffer())).expect("bytes and blobs can be cloned");
    }

    /// Fails only if the sender is of another build.
    pub fn decode<T: DeserializeOwned>(self) -> Result<Message<T>> {
        let payload = postcard::from_bytes(&self.payload.to_vec()).map_err(|_| Error::LoadFailed)?;
        Ok(Message { payload, attachments: self.attachments })
    }
}

pub fn create_blob(bytes: &[u8], mime_type: &str) -> Blob {
    gloo::file::Blob::new_with_options(bytes, Some(mime_type)).into()
}
