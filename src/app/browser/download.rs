//! Saves blobs to the user's disk.

use gloo::{file::ObjectUrl, timers::callback::Timeout};
use leptos::prelude::document;
use unbraid_api::file_name::format_file_name;
use wasm_bindgen::JsCast;
use web_sys::{Blob, HtmlAnchorElement};

/// The browser reads an object URL asynchronously after the click, and reports no completion.
const OBJECT_URL_LIFETIME_MS: u32 = 60_000;

/// Downloads `blob` as a file that is named after `run_name` and `title`.
pub fn save_blob(run_name: &str, title: &str, extension: &str, blob: &Blob) {
    let url = ObjectUrl::from(blob.clone());
    let anchor: HtmlAnchorElement = document().create_element("a").expect("`a` is a valid tag name").unchecked_into();
    anchor.set_href(&url);
    anchor.set_download(&format_file_name(run_name, title, extension));
    anchor.click();
    Timeout::new(OBJECT_URL_LIFETIME_MS, move || drop(url)).forget();
}
