//! Adapts callback-based browser APIs to futures.

use js_sys::{Function, Promise};
use wasm_bindgen_futures::JsFuture;

/// Calls `start_operation` with a success callback and an error callback, and returns a future of the first call.
pub fn wait_for_callback(mut start_operation: impl FnMut(&Function, &Function)) -> JsFuture {
    JsFuture::from(Promise::new(&mut |resolve, reject| start_operation(&resolve, &reject)))
}
