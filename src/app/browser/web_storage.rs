//! The browser APIs that accompany IndexedDB: persistence, Web Storage and messages between tabs.

use js_sys::Function;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// Asks the browser not to evict the site's storage. It throws outside a secure context.
    #[wasm_bindgen(catch, js_namespace = ["navigator", "storage"], js_name = persist)]
    pub async fn request_persistence() -> Result<JsValue, JsValue>;

    #[wasm_bindgen(catch, js_namespace = sessionStorage, js_name = getItem)]
    pub fn get_session_item(key: &str) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(catch, js_namespace = sessionStorage, js_name = setItem)]
    pub fn set_session_item(key: &str, value: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(catch, js_namespace = localStorage, js_name = getItem)]
    pub fn get_local_item(key: &str) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(catch, js_namespace = localStorage, js_name = setItem)]
    pub fn set_local_item(key: &str, value: &str) -> Result<(), JsValue>;

    pub type BroadcastChannel;

    #[wasm_bindgen(constructor)]
    pub fn new(name: &str) -> BroadcastChannel;

    #[wasm_bindgen(method, js_name = postMessage)]
    pub fn post_message(this: &BroadcastChannel, message: &str);

    #[wasm_bindgen(method, setter)]
    pub fn set_onmessage(this: &BroadcastChannel, handler: &Function);
}
