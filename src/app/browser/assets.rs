//! URLs of the site's static files.

use leptos::prelude::document;

/// Returns the URL of `file_name` in the directory of this build. Each build has its own directory, so a page never
/// loads a file of another build.
pub fn get_asset_url(file_name: &str) -> String {
    let script = document().query_selector("script[type=module][src]").ok().flatten();
    script.and_then(|script| script.get_attribute("src")).unwrap_or_default().replace("main.js", file_name)
}
