//! The link in the URL fragment, and the session history.

use leptos::prelude::window;
use unbraid_api::link::Link;
use wasm_bindgen::JsValue;

pub fn read_link() -> Link {
    Link::parse(&window().location().hash().unwrap_or_default())
}

/// Returns the page's URL with `link` as its fragment.
pub fn format_url(link: &Link) -> String {
    let current_url = window().location().href().unwrap_or_default();
    format!("{}#{link}", current_url.split('#').next().unwrap_or_default())
}

/// Adds a history entry for `link`, unless it is the current link.
pub fn push_link(link: &Link) {
    if read_link() != *link
        && let Ok(history) = window().history()
    {
        _ = history.push_state_with_url(&JsValue::NULL, "", Some(&format_url(link)));
    }
}

/// Replaces the current history entry. Its state stores `original_link`, the link that first started its run.
pub fn replace_link(link: &Link, original_link: &Link) {
    if let Ok(history) = window().history() {
        _ = history.replace_state_with_url(&original_link.to_string().into(), "", Some(&format_url(link)));
    }
}

/// Returns the `original_link` that [`replace_link`] stored in the current history entry.
pub fn read_original_link() -> Option<Link> {
    Some(Link::parse(&window().history().ok()?.state().ok()?.as_string()?))
}
