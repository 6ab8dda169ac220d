//! Downloads a file with progress reports.

use std::ops::ControlFlow;

use gloo::events::EventListener;
use unbraid_core::{Error, Result};
use wasm_bindgen::prelude::*;
use web_sys::{Blob, ProgressEvent, XmlHttpRequest, XmlHttpRequestResponseType};

use super::callback::wait_for_callback;

/// Downloads `url`. `on_progress` receives the downloaded fraction if the size is known, and can abort the download.
///
/// This uses `XMLHttpRequest` because the Fetch API reports progress only if the body is streamed through this module.
pub async fn fetch_blob(url: &str, on_progress: impl Fn(Option<f64>) -> ControlFlow<()> + 'static) -> Result<Blob> {
    let to_network_error = |_| {
        Error::Data(
            "The file could not be fetched: its server does not let other pages read it (CORS), or cannot be reached."
                .into(),
        )
    };
    let request = XmlHttpRequest::new().map_err(to_network_error)?;
    request.open("GET", url).map_err(to_network_error)?;
    request.set_response_type(XmlHttpRequestResponseType::Blob);
    let _progress_listener = EventListener::new(&request, "progress", {
        let request = request.clone();
        move |event| {
            let event: &ProgressEvent = event.unchecked_ref();
            if on_progress(event.length_computable().then(|| event.loaded() / event.total())).is_break() {
                _ = request.abort();
            }
        }
    });
    request.send().map_err(to_network_error)?;
    _ = wait_for_callback(|on_load_end, _| request.set_onloadend(Some(on_load_end))).await;
    match request.status().map_err(to_network_error)? {
        0 => Err(to_network_error(JsValue::NULL)),
        200..300 => request.response().map(JsCast::unchecked_into).map_err(to_network_error),
        status => {
            Err(Error::Data(format!("The file could not be fetched: its server responded with status {status}.")))
        }
    }
}
